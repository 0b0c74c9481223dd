"""AlphaZero's tuned numbers. docs/alphazero.md says which games get which preset."""

import math

from open_spiel_vec._networks import go, symmetries
from open_spiel_vec.selfplay._alphazero import replay
from open_spiel_vec.selfplay._presets.task import SHORT, Family, Task, Values

_MOST_REPLAY_BYTES = 2**27  # Every checkpoint holds it.


def _dense(task: Task) -> Values:
    return {
        "network": "resnet",
        "width": 160,
        "depth": 2,
        "swap_colours": symmetries.colour_swap(task.game, task.spec) is not None,
        "random_moves": min(20, task.length // 2),
        "replay_steps": min(1_000_000, _MOST_REPLAY_BYTES // replay.row_bytes(task.spec)),
        "td_lambda": 0.97 if task.length > 150 else 0.8,  # So that endings reach the middle game.
    }


def _short_search(task: Task) -> Values:
    return _dense(task) | {"num_envs": 256, "batch_steps": 1024, "minibatch_size": 256}


def _cells(task: Task) -> Values:
    return _short_search(task) | {"network": "conv_resnet", "width": 32, "learning_rate": 0.01}


def _go(task: Task) -> Values:
    size = task.spec.info_state_shape[-1]
    return _cells(task) | {
        "network": "go",
        "depth": min(max(size - 3, 2), 8),
        "swap_colours": False,
        "considered_moves": 8,
        "random_moves": size,
        "replay_steps": _MOST_REPLAY_BYTES // replay.row_bytes(task.spec, has_forecasts=True),
        "replay_share": 0.08,  # Forecasts learn from later ones, so stale targets slow them down.
        "td_lambda": 0.9,
        "learning_rate": 0.01 if size <= 7 else 0.007,
    }


def _gpu(task: Task) -> Values:
    on_board = {"network": "conv_resnet", "width": 128, "depth": 6}
    sizes = {"num_envs": 4096, "batch_steps": 16384, "simulations": 32, "learning_rate": 0.003}
    return _dense(task) | sizes | (on_board if task.is_on_board else {"width": 512, "depth": 3})


def _choose(task: Task) -> str:
    """On a CPU, convolutions earn their cost only where the actions are moves on cells."""
    if go.serves(task.game, task.spec):
        return "go"
    if task.is_on_board and task.spec.num_actions >= math.prod(task.spec.info_state_shape[1:]):
        return "cells"
    return "short_game" if task.length < SHORT else "dense"


FAMILY = Family(
    _choose, {"dense": _dense, "short_game": _short_search, "cells": _cells, "go": _go, "gpu": _gpu}
)
