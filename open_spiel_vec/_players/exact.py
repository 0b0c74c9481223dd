"""Judges a run exactly, in a game that is small enough."""

import os

from open_spiel.python.policy import Policy

from open_spiel_vec import UsageError
from open_spiel_vec._players.kinds import RunPlayer
from open_spiel_vec._players.resolving import resolve
from open_spiel_vec._spiel import traits


def exploitability(folder: str | os.PathLike[str] | Policy) -> float | None:
    """Computes exactly how much a best response gains on a run's stochastic policy.

    Args:
        folder: The run, or its `load_policy`.

    Returns:
        NashConv over the number of players. None unless the game is small and turn-based.

    Raises:
        CheckpointError: The folder holds no sound run.
    """
    from open_spiel.python.algorithms import exploitability as best_responses  # A slow import.

    if not isinstance(player := resolve(folder, "a player"), RunPlayer):
        raise UsageError(f"exploitability needs a run, not {folder!r}")
    if traits.why_unlisted(game := player.policy.game):
        return None
    return float(best_responses.nash_conv(game, player.policy)) / int(game.num_players())
