"""Self-play training. The rollout buffer needs only NumPy; the rest needs the `train` extra."""

import importlib
from typing import TYPE_CHECKING

from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay._errors import CheckpointError, DivergenceError
from open_spiel_vec.selfplay._rollout import Decisions, RolloutBuffer, decisions

if TYPE_CHECKING:
    from open_spiel_vec.selfplay._evaluation import evaluate, exploitability
    from open_spiel_vec.selfplay._policy import load_evaluator, load_policy
    from open_spiel_vec.selfplay._training import train

__all__ = [
    "CheckpointError",
    "Decisions",
    "DivergenceError",
    "RolloutBuffer",
    "decisions",
    "evaluate",
    "exploitability",
    "load_evaluator",
    "load_policy",
    "train",
]
_NEEDING_TORCH = {
    "evaluate": "_evaluation",
    "exploitability": "_evaluation",
    "load_evaluator": "_policy",
    "load_policy": "_policy",
    "train": "_training",
}


def __getattr__(name: str) -> object:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f"{__name__}.{_NEEDING_TORCH[name]}"), name)
