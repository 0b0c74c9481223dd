"""What kind of game it is."""

import pyspiel

from open_spiel_vec import make


def load(name: str) -> pyspiel.Game:
    make(name).close()  # It finds OpenSpiel's Python games too, and explains any refusal.
    return pyspiel.load_game(name)


def are_same(one: pyspiel.Game, other: pyspiel.Game) -> bool:
    is_namesake = one.get_type().short_name == other.get_type().short_name
    return bool(is_namesake and one.get_parameters() == other.get_parameters())


def has_hidden_information(game: pyspiel.Game) -> bool:
    """Whether good play may have to be random."""
    kind = game.get_type()
    return bool(
        kind.information != pyspiel.GameType.Information.PERFECT_INFORMATION
        or kind.dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    )


def is_cooperative(game: pyspiel.Game) -> bool:
    """Whether there is nobody to beat, in a team or alone."""
    kind = game.get_type()
    return bool(game.num_players() == 1 or kind.utility == pyspiel.GameType.Utility.IDENTICAL)
