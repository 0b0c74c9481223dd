"""What we know about OpenSpiel's games that their own metadata does not say."""

import difflib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import pyspiel

from open_spiel_vec.errors import UnsupportedGameError

# C++ games whose states share no mutable data through the Game or a global. A game that is in
# neither list still gets the bridge, but never threads.
_THREAD_SAFE = frozenset(
    """2048 amazons antichess backgammon banqi bargaining battleship blackjack blotto breakthrough
    capture_the_flag catch checkers chess chinese_checkers cliff_walking clobber coin_game
    connect_four coop_box_pushing coop_to_1p coordinated_mp crazy_eights crazyhouse cribbage
    cursor_go dark_chess dark_hex dark_hex_ir deep_sea dots_and_boxes dou_dizhu efg_game
    einstein_wurfelt_nicht euchre first_sealed_auction gin_rummy go go_fish goofspiel hanabi
    havannah hearts hex hive kuhn_poker laser_tag latent_ttt leduc_poker lewis_signaling liars_dice
    liars_dice_ir lines_of_action maedn mancala markov_soccer matching_pennies_3p matrix_bos
    matrix_brps matrix_cd matrix_coordination matrix_mp matrix_pd matrix_rps matrix_rpsw matrix_sh
    matrix_shapleys_game misere mnk morpion_solitaire nfg_game nim nine_mens_morris
    normal_form_extensive_game oh_hell oshi_zumo othello oware pathfinding pentago phantom_go
    phantom_ttt phantom_ttt_ir pig quoridor rbc repeated_game repeated_leduc_poker repeated_poker
    restricted_nash_response sheriff shogi skat snake social_deduction solitaire spades start_at
    tic_tac_toe tiny_bridge_2p tiny_bridge_4p tiny_hanabi trade_comm turn_based_simultaneous_game
    ultimate_tic_tac_toe universal_poker xiangqi y yacht zerosum""".split()  # noqa: SIM905
)
CPP_GAMES = _THREAD_SAFE | frozenset(
    """add_noise bridge bridge_uncontested_bidding cached_tree colored_trails crossword gomoku
    kriegspiel mfg_crowd_modelling mfg_crowd_modelling_2d mfg_dynamic_routing mfg_garnet
    negotiation stones_and_gems tarok twixt""".split()  # noqa: SIM905
)
# Some parameters make these loop for ever in C++, where Ctrl-C cannot reach.
_MAY_SPIN = frozenset({"universal_poker", "repeated_poker"})
# Two pools of this game with different boards would corrupt each other's globals.
_ONE_PER_PROCESS = frozenset({"twixt"})
_BUNDLED_PYTHON_GAMES = ("open_spiel.python.games", "open_spiel.python.mfg.games")

Parameters = dict[str, Any]


def parameters(game: Any) -> Parameters:
    return {**game.get_parameters(), "name": game.get_type().short_name}


def _levels(params: Parameters) -> Iterator[Parameters]:
    """A game's parameters, then those of each game that it wraps."""
    yield params
    for value in params.values():
        if isinstance(value, dict):
            yield from _levels(value)


def names(game: Any) -> set[str]:
    return {level["name"] for level in _levels(parameters(game)) if "name" in level}


def has_loadable_name(game: Any) -> bool:
    registered = pyspiel.registered_names()
    return all(
        level.get("name") in registered
        and (level["name"] not in ("efg_game", "nfg_game") or level.get("filename"))
        for level in _levels(parameters(game))
    )


def is_written_in_python(game_or_state: Any) -> bool:
    return type(game_or_state).__module__.partition(".")[0] != "pyspiel"


def is_all_cpp(game: Any) -> bool:
    wrapped = names(game) - {game.get_type().short_name}
    return not is_written_in_python(game) and wrapped <= CPP_GAMES


def is_thread_safe(game: Any) -> bool:
    return names(game) <= _THREAD_SAFE and not hides_randomness(game)


def may_spin(game: Any) -> bool:
    return bool(names(game) & _MAY_SPIN)


def wants_own_process(game: Any) -> bool:
    return bool(names(game) & (_MAY_SPIN | _ONE_PER_PROCESS))


def is_mean_field(game: Any) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD)


def _seed_parameter(level: Parameters) -> str | None:
    if "rng_seed" in level:
        return "rng_seed"
    return "seed" if level.get("name") == "hanabi" and level.get("random_start_player") else None


def hides_randomness(game: Any) -> bool:
    """Whether the Game holds a generator, so that its episodes depend on those before them."""
    levels = _levels(parameters(game))
    return any(_seed_parameter(level) or level.get("name") == "add_noise" for level in levels)


def _with_seed(params: Parameters, seed: int) -> Parameters:
    seeded = {k: _with_seed(v, seed) if isinstance(v, dict) else v for k, v in params.items()}
    if name := _seed_parameter(params):
        seeded[name] = seed
    return seeded


def from_parameters(params: Parameters) -> Any:
    return pyspiel.load_game(params["name"], {k: v for k, v in params.items() if k != "name"})


def seeded_loader(game: Any) -> Callable[[int], Any] | None:
    """For one env of a game that hides randomness: turns a draw into the next episode's Game."""
    if not hides_randomness(game):
        return None
    params = parameters(game)
    if not any(map(_seed_parameter, _levels(params))):
        # add_noise fixes each ending's noise on its first visit, so an env keeps one Game.
        own_game = functools.cache(lambda: from_parameters(params))
        return lambda draw: own_game()
    # 30 bits, because one game counts upwards from its seed in an int.
    return lambda draw: from_parameters(_with_seed(params, draw >> 34))


def scratch_copy(game: Any) -> Any:
    """A Game on which to make states without drawing from the generator inside `game`."""
    load_seeded = seeded_loader(game)
    return load_seeded(0) if load_seeded else game


def identity(game: Any) -> str:
    """Equal for games with the same rules, however their strings were spelled or seeded."""

    def spell(params: Parameters) -> str:
        shown = {k: spell(v) if isinstance(v, dict) else v for k, v in sorted(params.items())}
        name = shown.pop("name", "")
        return f"{name}({','.join(f'{key}={value}' for key, value in shown.items())})"

    params = {**game.get_type().parameter_specification, **parameters(game)}
    return (
        f"{spell(_with_seed(params, 0))} with {game.num_players()} players "
        f"and {game.num_distinct_actions()} actions"
    )


def import_bundled_games() -> None:
    for module in _BUNDLED_PYTHON_GAMES:
        importlib.import_module(module)


def load(game_string: str) -> Any:
    try:
        if game_string.count("(") != game_string.count(")"):
            raise ValueError("its brackets do not match")
        levels = _levels(pyspiel.game_parameters_from_string(game_string))
        wanted = {level["name"] for level in levels if "name" in level} or {game_string}
        if wanted - set(pyspiel.registered_names()):
            import_bundled_games()
        known = pyspiel.registered_names()
        unknown = sorted(wanted - set(known))
        if not unknown:
            return pyspiel.load_game(game_string)
    except Exception as error:
        raise UnsupportedGameError(f"cannot load {game_string!r}: {error}") from error
    close = difflib.get_close_matches(unknown[0].lower(), known)
    hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
    raise UnsupportedGameError(
        f"there is no game {unknown[0]!r}. {hint}`open-spiel-vec games` lists them all."
    )
