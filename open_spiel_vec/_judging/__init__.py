"""Private. How well a player plays: matches, ratings and exact best responses."""

from open_spiel_vec._judging.evaluation import Contest, evaluate
from open_spiel_vec._judging.exact import Judge, best_response, exploitability
from open_spiel_vec._judging.matches import (
    MOST_EPISODE_STEPS,
    Arena,
    choose,
    record,
    resignations,
)
from open_spiel_vec._judging.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._judging.results import Match, Results, SeatResult, margins, of_sides, scores
from open_spiel_vec._judging.round_robin import Tournament, tournament

__all__ = [
    "MOST_EPISODE_STEPS",
    "Arena",
    "Contest",
    "Judge",
    "Match",
    "PlayerArgument",
    "Results",
    "SeatResult",
    "Tournament",
    "best_response",
    "choose",
    "evaluate",
    "exploitability",
    "margins",
    "of_sides",
    "record",
    "resignations",
    "resolve",
    "scores",
    "tournament",
    "with_manner",
]
