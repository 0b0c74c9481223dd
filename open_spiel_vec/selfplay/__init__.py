"""Self-play training and rating. Whatever touches a network needs the `train` extra."""

import importlib
from typing import TYPE_CHECKING

from open_spiel_vec._judging import Tournament, best_response, evaluate, exploitability, tournament
from open_spiel_vec._outside.engines import gtp, uci
from open_spiel_vec._pages import Page, view
from open_spiel_vec._players import Decisions, decisions
from open_spiel_vec._runs.errors import CheckpointError, DivergenceError
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay._rollout import RolloutBuffer

if TYPE_CHECKING:
    from open_spiel_vec._networks.base import Network
    from open_spiel_vec._players.run_bot import load_bot
    from open_spiel_vec._runs.policy import load_evaluator, load_policy
    from open_spiel_vec.selfplay._alphazero import AlphaZero
    from open_spiel_vec.selfplay._lookahead import Lookahead
    from open_spiel_vec.selfplay._ppo import PPO
    from open_spiel_vec.selfplay._run.entry import train
    from open_spiel_vec.selfplay._run.request import Update

__all__ = [
    "PPO",
    "AlphaZero",
    "CheckpointError",
    "Decisions",
    "DivergenceError",
    "Lookahead",
    "Network",
    "Page",
    "RolloutBuffer",
    "Tournament",
    "Update",
    "best_response",
    "decisions",
    "evaluate",
    "exploitability",
    "gtp",
    "load_bot",
    "load_evaluator",
    "load_policy",
    "tournament",
    "train",
    "uci",
    "view",
]
_NEEDING_TORCH = {
    "AlphaZero": "selfplay._alphazero",
    "Lookahead": "selfplay._lookahead",
    "Network": "_networks.base",
    "PPO": "selfplay._ppo",
    "Update": "selfplay._run.request",
    "load_bot": "_players.run_bot",
    "load_evaluator": "_runs.policy",
    "load_policy": "_runs.policy",
    "train": "selfplay._run.entry",
}


def __getattr__(name: str) -> object:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f"open_spiel_vec.{_NEEDING_TORCH[name]}"), name)
