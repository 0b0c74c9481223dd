"""Private. Who chooses actions, and how well. Only a run among the players needs torch.

The layers above use just the names below.
"""

from open_spiel_vec._players import serving
from open_spiel_vec._players.evaluation import Contest, evaluate
from open_spiel_vec._players.exact import Judge, best_response, exploitability
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.matches import (
    MOST_EPISODE_STEPS,
    Arena,
    SeatResult,
    choose,
    margins,
    record,
    resignations,
    scores,
)
from open_spiel_vec._players.outside.engines import gtp, is_engine, share_cores, uci
from open_spiel_vec._players.outside.files import Ending
from open_spiel_vec._players.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._players.round_robin import Tournament, tournament
from open_spiel_vec._players.turns import Decisions, decisions, some_of

__all__ = [
    "MOST_EPISODE_STEPS",
    "Arena",
    "Contest",
    "Decisions",
    "Ending",
    "Judge",
    "Player",
    "PlayerArgument",
    "RunPlayer",
    "SeatResult",
    "Tournament",
    "best_response",
    "choose",
    "decisions",
    "evaluate",
    "exploitability",
    "gtp",
    "is_engine",
    "margins",
    "record",
    "resignations",
    "resolve",
    "scores",
    "serving",
    "share_cores",
    "some_of",
    "tournament",
    "uci",
    "with_manner",
]
