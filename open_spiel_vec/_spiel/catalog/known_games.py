"""One record for each of OpenSpiel's games, of what its source says and its metadata does not."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec._core.options import TensorKind
from open_spiel_vec._core.protocols import Game, Parameters
from open_spiel_vec._spiel.catalog import layouts, limits, spellings
from open_spiel_vec._spiel.catalog.layouts import bits

Bounds = Callable[[Game, TensorKind, np.ndarray], None]
"""Raises or lowers an array of ones to the tensor's highest values. Its lowest are zeros."""


def _rng_seed(params: Parameters) -> str | None:
    return "rng_seed"


def _seed_if_listed(params: Parameters) -> str | None:
    return "rng_seed" if "rng_seed" in params else None


def _hanabi_seed(params: Parameters) -> str | None:
    return "seed" if params.get("random_start_player") else None


def _never(params: Parameters) -> bool:
    return False


def _unless(*names: str) -> Callable[[Parameters], bool]:
    return lambda params: not any(map(params.get, names))


def _zero_to_one(game: Game, kind: TensorKind, high: np.ndarray) -> None:
    pass


def _chess_bounds(game: Game, kind: TensorKind, high: np.ndarray) -> None:
    high[15] = 100 / 101  # The clock's plane.


def _stakes_up_to(highest: int) -> Bounds:
    def bounds(game: Game, kind: TensorKind, high: np.ndarray) -> None:
        if kind == "observation":
            high[-game.num_players() :] = highest

    return bounds


def _unless_turn_based(inner: Game) -> str:
    is_joint = inner.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    return "has no joint moves; put turn_based_simultaneous_game inside it" if is_joint else ""


def _unless_dealt_to_each(inner: Game) -> str:
    state = inner.new_initial_state()
    for _ in range(inner.num_players()):
        if not state.is_chance_node():
            return "needs a game that begins with one chance event for each player"
        state.apply_action(state.legal_actions()[0])
    return ""


class Record(NamedTuple):
    """The defaults are the careful answers, which an unknown game gets."""

    observation: layouts.Layout = layouts.floats
    information_state: layouts.Layout = layouts.floats
    wraps: bool = False
    """Its tensors are those of the game inside it, after any zeros and ones of its own."""
    bounds: Bounds | None = None
    """Trainers store their spaces and compare them on loading, so a game's bounds never change."""
    is_cpp: bool = False
    is_thread_safe: bool = False
    """Its states share no mutable data through the Game or a global."""
    observer: Literal["exact", "unknown", "keeps_values", "none"] = "unknown"
    """Whether one observer can serve all envs, or may show values from the states before."""
    seed: Callable[[Parameters], str | None] = _seed_if_listed
    """The parameter that seeds a generator inside the Game, if one is in use."""
    remembers_endings: bool = False
    """The Game fixes something about each ending when that is first reached."""
    has_secrets: bool = False
    """Its states hold something that no player is shown, though it claims perfect information."""
    resamples: Callable[[Parameters], bool] = _never
    """Whether `resample_from_infostate` deals as chance would, by nothing that the seat cannot see.
    In other games it keeps some hidden cards or moves, or crashes."""
    telltale_line: str = ""
    """The pattern of a line in a seat's text that gives away what its tensor hides."""
    has_partners: bool = False
    """With four seats, those that face each other are partners for the whole game."""
    is_contest: bool = False
    """Its returns have no fixed sum, and yet the aim is to outscore the others."""
    may_spin: bool = False
    """Some parameters make it loop for ever in C++, where Ctrl-C cannot reach."""
    one_size: bool = False
    """A global holds its board's size, so a process can play only one."""
    largest_board: int | None = None
    """Its states point into a global table, which moves when a larger board is first used."""
    from_data: bool = False
    """Games with other rules can have the same name and parameters."""
    starts_from_text: bool = False
    """A state can say, as text for `new_initial_state`, where its play began."""
    can_be_set_up: bool = False
    """A user can give a state a dealer, mover or score that its moves and tensors do not show."""
    hidden_defaults: spellings.Amendment = spellings.nothing
    """The values that it takes, in place of the listed defaults, for what is not typed."""
    plain_form: spellings.Amendment = spellings.nothing
    """One way of writing the values that mean the same."""
    why_fatal: limits.Limit | None = None
    """For parameters on which it kills or hangs the process instead of raising."""
    why_cannot_wrap: Callable[[Game], str] | None = None
    """For a wrapper that loads around any game, and then fails or crashes on some."""


_python = functools.partial(Record, observer="exact")
_cpp = functools.partial(Record, observer="exact", is_cpp=True)
_threaded = functools.partial(_cpp, is_thread_safe=True)

_hex = functools.partial(
    _threaded, hidden_defaults=spellings.square_board, plain_form=spellings.unused("board_size")
)

UNKNOWN = Record()
UNKNOWN_CPP = _cpp(from_data=True)
PAYOFF_TABLE = _cpp(bits, bits, from_data=True)
OWN = Record(is_thread_safe=True, observer="exact")
"""Of a game that was written with `open_spiel_vec.rules`."""
OWN_BINARY = OWN._replace(observation=bits, information_state=bits, bounds=_zero_to_one)
RECORDS = {
    "2048": _threaded(),
    "add_noise": _cpp(wraps=True, remembers_endings=True),
    "amazons": _threaded(bits),
    "antichess": _threaded(layouts.antichess, plain_form=spellings.unused("fen")),
    "backgammon": _threaded(layouts.small_integers),
    "banqi": _threaded(bits),
    "bargaining": _threaded(
        bits, bits, why_fatal=limits.at_least(max_turns=0), resamples=_unless("prob_end")
    ),
    "battleship": _threaded(
        information_state=bits,
        is_contest=True,
        plain_form=spellings.lists_of_numbers("ship_sizes", "ship_values"),
    ),
    "blackjack": _threaded(bits),
    "blotto": _threaded(bits, bits, why_fatal=limits.blotto),
    "breakthrough": _threaded(bits),
    "bridge": _cpp(bits, bits, has_partners=True, can_be_set_up=True),
    "bridge_uncontested_bidding": _cpp(information_state=bits, seed=_rng_seed),
    "cached_tree": _cpp(wraps=True, why_cannot_wrap=_unless_turn_based),
    "capture_the_flag": _threaded(bits),
    "catch": _threaded(bits, starts_from_text=True, why_fatal=limits.at_least(rows=1)),
    "checkers": _threaded(bits),
    "chess": _threaded(layouts.chess, bounds=_chess_bounds, starts_from_text=True),
    "chinese_checkers": _threaded(bits),
    "cliff_walking": _threaded(bits, bits),
    "clobber": _threaded(bits),
    "coin_game": _threaded(why_fatal=limits.at_least(players=1)),
    "colored_trails": _cpp(bits, bits),
    "connect_four": _threaded(
        bits, bounds=_zero_to_one, starts_from_text=True, why_fatal=limits.at_least(rows=1)
    ),
    "coop_box_pushing": _threaded(bits),
    "coop_to_1p": _threaded(bits, why_cannot_wrap=_unless_dealt_to_each),
    "coordinated_mp": _threaded(),
    "crazy_eights": _threaded(bits, is_contest=True),
    "crazyhouse": _threaded(layouts.crazyhouse, starts_from_text=True),
    "cribbage": _threaded(has_partners=True, is_contest=True),
    "crossword": _cpp(),
    "cursor_go": _threaded(layouts.cursor_go),
    "dark_chess": _threaded(layouts.dark_chess, hidden_defaults=spellings.first_board),
    "dark_hex": _hex(bits, bits, telltale_line=r"\d+"),  # Both players' tries.
    "dark_hex_ir": _hex(bits, bits),
    "deep_sea": _threaded(bits),
    "dots_and_boxes": _threaded(bits),
    "dou_dizhu": _threaded(bits),
    "efg_game": _threaded(information_state=bits, from_data=True, observer="none"),
    "einstein_wurfelt_nicht": _threaded(bits),
    "euchre": _threaded(information_state=bits, has_partners=True),
    "first_sealed_auction": _threaded(bits, bits, why_fatal=limits.at_least(players=1)),
    "gin_rummy": _threaded(bits),
    "go": _threaded(layouts.go, bounds=_zero_to_one, hidden_defaults=spellings.moves_per_point(2)),
    "go_fish": _threaded(plain_form=spellings.go_fish, why_fatal=limits.go_fish),
    "gomoku": _cpp(bits),
    "goofspiel": _threaded(bits, bits, plain_form=spellings.goofspiel),
    "hanabi": _threaded(
        bits,
        seed=_hanabi_seed,
        hidden_defaults=spellings.standard_hanabi,
        plain_form=spellings.unused("seed"),
        why_fatal=limits.hanabi,
    ),
    "havannah": _threaded(bits, largest_board=91, why_fatal=limits.at_least(board_size=1)),
    "hearts": _threaded(information_state=bits, is_contest=True),
    "hex": _hex(bits, bounds=_zero_to_one, why_fatal=limits.hex_board),
    "hive": _threaded(bits),
    "kriegspiel": _cpp(layouts.kriegspiel, hidden_defaults=spellings.first_board),
    "kuhn_poker": _threaded(
        layouts.small_stakes, bits, bounds=_stakes_up_to(2), resamples=_unless()
    ),
    "laser_tag": _threaded(bits, is_contest=True),
    "latent_ttt": _threaded(bits),
    "leduc_poker": _threaded(
        layouts.small_stakes, bits, bounds=_stakes_up_to(13), resamples=_unless("suit_isomorphism")
    ),
    "lewis_signaling": _threaded(bits, bits, plain_form=spellings.lists_of_numbers("payoffs")),
    "liars_dice": _threaded(bits, bits),
    "liars_dice_ir": _threaded(plain_form=spellings.unused("recall_length", "rollout_length")),
    "lines_of_action": _threaded(bits),
    "maedn": _threaded(layouts.maedn),
    "mancala": _threaded(layouts.mancala),
    "markov_soccer": _threaded(bits),
    "matching_pennies_3p": _threaded(bits, bits),
    "matrix_bos": _threaded(bits, bits, from_data=True),
    "matrix_brps": _threaded(bits, bits, from_data=True),
    "matrix_cd": _threaded(bits, bits, from_data=True),
    "matrix_coordination": _threaded(bits, bits, from_data=True),
    "matrix_mp": _threaded(bits, bits, from_data=True),
    "matrix_nfg": _threaded(bits, bits, from_data=True),
    "matrix_pd": _threaded(bits, bits, from_data=True),
    "matrix_rps": _threaded(bits, bits, from_data=True),
    "matrix_rpsw": _threaded(bits, bits, from_data=True),
    "matrix_sh": _threaded(bits, bits, from_data=True),
    "matrix_shapleys_game": _threaded(bits, bits, from_data=True),
    "mean_field_lin_quad": _python(),
    "mfg_crowd_modelling": _cpp(bits),
    "mfg_crowd_modelling_2d": _cpp(bits),
    "mfg_dynamic_routing": _cpp(),
    "mfg_garnet": _cpp(bits),
    "misere": _threaded(wraps=True),
    "mnk": _threaded(bits),
    "morpion_solitaire": _threaded(),
    "negotiation": _cpp(bits, seed=_rng_seed, why_fatal=limits.negotiation),
    "nfg_game": _threaded(from_data=True),
    "nim": _threaded(bits, plain_form=spellings.lists_of_numbers("pile_sizes")),
    "nine_mens_morris": _threaded(bits),
    "normal_form_extensive_game": _threaded(from_data=True),
    "oh_hell": _threaded(information_state=bits, is_contest=True),
    "oshi_zumo": _threaded(bits, why_fatal=limits.at_least(size=0)),
    "othello": _threaded(bits, bounds=_zero_to_one),
    "oware": _threaded(layouts.oware),
    "pathfinding": _threaded(bits, plain_form=spellings.unused("players")),
    "pentago": _threaded(bits),
    "phantom_go": _threaded(layouts.phantom_go, hidden_defaults=spellings.moves_per_point(4)),
    "phantom_ttt": _threaded(bits, bits),
    "phantom_ttt_ir": _threaded(),
    "pig": _threaded(bits, why_fatal=limits.at_least(winscore=0)),
    "python_ant_foraging": _python(layouts.ant_foraging),
    "python_block_dominoes": _python(layouts.small_integers, layouts.small_integers),
    "python_dynamic_routing": _python(layouts.road_sections, observer="keeps_values"),
    "python_hangman": _python(bits, has_secrets=True),
    "python_iterated_prisoners_dilemma": _python(),
    "python_kuhn_poker": _python(layouts.small_stakes, bits),
    "python_liars_poker": _python(layouts.small_integers, layouts.liars_poker),
    "python_mfg_crowd_avoidance": _python(bits),
    "python_mfg_crowd_modelling": _python(bits),
    "python_mfg_dynamic_routing": _python(bits),
    "python_mfg_periodic_aversion": _python(bits),
    "python_mfg_predator_prey": _python(bits),
    "python_team_dominoes": _python(
        layouts.small_integers, layouts.small_integers, has_partners=True
    ),
    "python_tic_tac_toe": _python(bits),
    "quoridor": _threaded(layouts.quoridor, hidden_defaults=spellings.walls),
    "rbc": _threaded(bits, hidden_defaults=spellings.first_board),
    "repeated_game": _threaded(bits, bits),
    "repeated_leduc_poker": _threaded(layouts.small_stakes, bits, telltale_line="Cards .*"),
    "repeated_poker": _threaded(may_spin=True),
    "restricted_nash_response": _threaded(wraps=True),
    "sheriff": _threaded(
        information_state=bits, why_fatal=limits.at_least(max_bribe=0, max_items=0, num_rounds=0)
    ),
    "shogi": _threaded(layouts.shogi),
    "skat": _threaded(bits),
    "snake": _threaded(bits, is_contest=True),
    "social_deduction": _threaded(is_contest=True),
    "solitaire": _threaded(bits),
    "spades": _threaded(bits, has_partners=True, is_contest=True, can_be_set_up=True),
    "start_at": _threaded(wraps=True),
    "stones_and_gems": _cpp(
        layouts.stones_and_gems, seed=_rng_seed, why_fatal=limits.stones_and_gems
    ),
    "tarok": _cpp(seed=_rng_seed),
    "tic_tac_toe": _threaded(bits, bounds=_zero_to_one, starts_from_text=True),
    "tiny_bridge_2p": _threaded(bits, bits),
    "tiny_bridge_4p": _threaded(bits, bits, has_partners=True),
    "tiny_hanabi": _threaded(bits, bits, plain_form=spellings.lists_of_numbers("payoff")),
    "trade_comm": _threaded(bits, bits, why_fatal=limits.at_least(num_items=0)),
    "turn_based_simultaneous_game": _threaded(wraps=True),
    "twixt": _cpp(bits, one_size=True),
    "ultimate_tic_tac_toe": _threaded(bits),
    "universal_poker": _threaded(
        layouts.any_stakes,
        layouts.sized_bets,
        may_spin=True,
        plain_form=spellings.universal_poker,
        why_fatal=limits.universal_poker,
    ),
    "xiangqi": _threaded(bits),
    "y": _threaded(bits, largest_board=181, why_fatal=limits.at_least(board_size=1)),
    "yacht": _threaded(layouts.yacht, why_fatal=limits.yacht),
    "zerosum": _threaded(wraps=True),
}
