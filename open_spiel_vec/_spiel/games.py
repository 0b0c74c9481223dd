"""What the layers above the public API may ask about a game: their one way into `_spiel`."""

import re

import pyspiel

from open_spiel_vec._core.options import TensorKind
from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import facts, identity, loading, own_game, playable, specs
from open_spiel_vec._spiel.catalog.open_moves import OPEN_MOVES


def load(game_string: str) -> Game:
    """It raises UnsupportedGameError, with a suggestion for an unknown name."""
    facts.of(game := loading.load(game_string))  # The caller may go on to make states.
    return game


def tensor_kinds(game: Game) -> list[TensorKind]:
    kinds: list[TensorKind] = ["information_state", "observation"]
    return [kind for kind in kinds if getattr(game.get_type(), f"provides_{kind}_tensor")]


@loading.once_a_game
def require_playable(game: Game) -> None:
    """The checks of `make`, for those who make states with no pool. A game may lack tensors."""
    facts.of(game)
    playable.check(game, specs.of_game(game, None) if tensor_kinds(game) else None)


def require_explorable(game: Game) -> None:
    """For those who try every move. A pool leaves it to its caller to avoid one that fails."""
    require_playable(game)
    playable.check(game, None, tries_moves=True)


def names() -> list[str]:
    """Of every registered game, OpenSpiel's Python games included."""
    loading.import_bundled_games()
    return sorted(pyspiel.registered_names())


def are_same(one: Game, other: Game) -> bool:
    """Whether they have the same rules, however their strings were spelled."""
    return identity.of(one) == identity.of(other)


def is_all_cpp(game: Game) -> bool:
    return facts.of(game).is_all_cpp


def has_secrets(game: Game) -> bool:
    """Whether its states hold something that a player may not see."""
    admits = game.get_type().information != pyspiel.GameType.Information.PERFECT_INFORMATION
    return admits or any(record.has_secrets for record in facts.of(game).records)


def hides_randomness(game: Game) -> bool:
    """Whether some of its luck comes from a generator inside it, and is in no history."""
    return facts.of(game).hides_randomness


def seat_text(state: pyspiel.State, seat: int | None) -> str:
    """What that seat may be shown. With no seat, the whole state."""
    game = state.get_game()
    if seat is not None and "describe" in own_methods(game):
        return str(state.observation_string(seat))
    if seat is None or not has_secrets(game):
        return str(getattr(state, "debug_string", state.__str__)())  # Chess draws its board there.
    kind = game.get_type()
    # The string that goes with its tensor. The other one names the word in python_hangman.
    recalls = kind.provides_information_state_tensor
    if recalls and kind.provides_information_state_string and not own_game.found_in(game):
        text = state.information_state_string(seat)
    elif kind.provides_observation_string:
        text = state.observation_string(seat)
    else:
        return str((state.information_state_tensor if recalls else state.observation_tensor)(seat))
    for record in facts.of(game).records:
        if record.telltale_line:
            text = re.sub(f"(?m)^{record.telltale_line}\n", "", text)
    return str(text)


def shows_turns(game: Game) -> bool:
    """Whether every seat is known to see who moves."""
    return not has_secrets(game) or game.get_type().short_name in OPEN_MOVES


def shows_move(state: pyspiel.State, action: int) -> bool:
    """Whether every seat is known to see the move that is made here."""
    is_open = OPEN_MOVES.get((game := state.get_game()).get_type().short_name)
    return is_open(state, action) if is_open else not has_secrets(game)


def own_methods(game: Game) -> frozenset[str]:
    """Those that the author of `rules.game` wrote, such as "redeal". Empty for other games."""
    return game.methods if isinstance(game, own_game.OwnGame) else frozenset()


def declared_symmetries(game: Game) -> list[own_game.Symmetry]:
    """The pairs (cells, actions) that the author of `rules.game` gave. Empty for other games."""
    return list(game.symmetries) if isinstance(game, own_game.OwnGame) else []
