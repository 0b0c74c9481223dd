"""Self-play training and rating. Whatever touches a network needs the `train` extra."""

import importlib
from typing import TYPE_CHECKING

from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay._errors import CheckpointError, DivergenceError
from open_spiel_vec.selfplay._evaluation import evaluate
from open_spiel_vec.selfplay._rollout import Decisions, RolloutBuffer, decisions
from open_spiel_vec.selfplay._tournament import Tournament, tournament

if TYPE_CHECKING:
    from open_spiel_vec.selfplay._exploitability import exploitability
    from open_spiel_vec.selfplay._policy import load_evaluator, load_policy
    from open_spiel_vec.selfplay._training import train

__all__ = [
    "CheckpointError",
    "Decisions",
    "DivergenceError",
    "RolloutBuffer",
    "Tournament",
    "decisions",
    "evaluate",
    "exploitability",
    "load_evaluator",
    "load_policy",
    "tournament",
    "train",
]
_NEEDING_TORCH = {
    "exploitability": "_exploitability",
    "load_evaluator": "_policy",
    "load_policy": "_policy",
    "train": "_training",
}


def __getattr__(name: str) -> object:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f"{__name__}.{_NEEDING_TORCH[name]}"), name)
