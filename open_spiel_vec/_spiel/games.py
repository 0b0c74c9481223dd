"""What the layers above the public API may ask about a game: their one way into `_spiel`."""

import pyspiel

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import facts, identity, loading, own_game


def load(game_string: str) -> Game:
    """It raises UnsupportedGameError, with a suggestion for an unknown name."""
    facts.of(game := loading.load(game_string))  # The caller may go on to make states.
    return game


def names() -> list[str]:
    """Of every registered game, OpenSpiel's Python games included."""
    loading.import_bundled_games()
    return sorted(pyspiel.registered_names())


def are_same(one: Game, other: Game) -> bool:
    """Whether they have the same rules, however their strings were spelled."""
    return identity.of(one) == identity.of(other)


def has_secrets(game: Game) -> bool:
    """Whether its states hold something that a player may not see."""
    admits = game.get_type().information != pyspiel.GameType.Information.PERFECT_INFORMATION
    return admits or any(record.has_secrets for record in facts.of(game).records)


def declared_symmetries(game: Game) -> list[own_game.Symmetry]:
    """The pairs (cells, actions) that the author of `rules.game` gave. Empty for other games."""
    return list(game.symmetries) if isinstance(game, own_game.OwnGame) else []
