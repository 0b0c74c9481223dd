"""Private. Who chooses actions, and how well. Only a run among the players needs torch.

The layers above use just the names below.
"""

from open_spiel_vec._players.evaluation import Contest, evaluate
from open_spiel_vec._players.exact import exploitability
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.matches import (
    MOST_EPISODE_STEPS,
    Arena,
    SeatResult,
    choose,
    margins,
    scores,
)
from open_spiel_vec._players.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._players.round_robin import Tournament, tournament
from open_spiel_vec._players.turns import Decisions, decisions, some_of

__all__ = [
    "MOST_EPISODE_STEPS",
    "Arena",
    "Contest",
    "Decisions",
    "Player",
    "PlayerArgument",
    "RunPlayer",
    "SeatResult",
    "Tournament",
    "choose",
    "decisions",
    "evaluate",
    "exploitability",
    "margins",
    "resolve",
    "scores",
    "some_of",
    "tournament",
    "with_manner",
]
