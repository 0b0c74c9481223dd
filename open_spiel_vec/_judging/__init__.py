"""Private. How well a player plays: matches, ratings and exact best responses."""

from open_spiel_vec._judging.evaluation import Contest, evaluate
from open_spiel_vec._judging.exact import Judge, best_response, exploitability
from open_spiel_vec._judging.matches import (
    MOST_EPISODE_STEPS,
    Arena,
    SeatResult,
    choose,
    margins,
    record,
    resignations,
    scores,
)
from open_spiel_vec._judging.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._judging.round_robin import Tournament, tournament

__all__ = [
    "MOST_EPISODE_STEPS",
    "Arena",
    "Contest",
    "Judge",
    "PlayerArgument",
    "SeatResult",
    "Tournament",
    "best_response",
    "choose",
    "evaluate",
    "exploitability",
    "margins",
    "record",
    "resignations",
    "resolve",
    "scores",
    "tournament",
    "with_manner",
]
