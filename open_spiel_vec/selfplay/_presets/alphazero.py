"""AlphaZero's tuned numbers. docs/alphazero.md says which games get which preset."""

import math

from open_spiel_vec._tuned.tuning import Values, with_network
from open_spiel_vec.selfplay._alphazero import replay
from open_spiel_vec.selfplay._presets.task import SHORT, Family, Task

_MOST_REPLAY_BYTES = 2**27  # Every checkpoint holds it.


def _resnet(task: Task, name: str, width: int, depth: int, rate: float) -> Values:
    swaps = task.swaps_colours
    return with_network(name, width=width, depth=depth, swap_colours=swaps, learning_rate=rate)


def _dense(task: Task) -> Values:
    return {
        **_resnet(task, "conv_resnet", 32, 2, 0.01),
        **_resnet(task, "resnet", 160, 2, 0.012),
        "random_moves": min(20, task.length // 2),
        "replay_steps": min(1_000_000, _MOST_REPLAY_BYTES // replay.row_bytes(task.spec)),
        "td_lambda": 0.97 if task.length > 150 else 0.8,  # So that endings reach the middle game.
    }


def _short_search(task: Task) -> Values:
    return _dense(task) | {"num_envs": 256, "batch_steps": 1024, "minibatch_size": 256}


def _cells(task: Task) -> Values:
    return _short_search(task) | {"network": "conv_resnet"}


def _gpu(task: Task) -> Values:
    return _dense(task) | {
        **_resnet(task, "conv_resnet", 128, 6, 0.003),
        **_resnet(task, "resnet", 512, 3, 0.003),
        "network": "conv_resnet" if task.is_on_board else "resnet",
        "num_envs": 4096,
        "batch_steps": 16384,
        "simulations": 32,
    }


def _choose(task: Task) -> str:
    """On a CPU, convolutions earn their cost only where the actions are moves on cells."""
    if task.is_on_board and task.spec.num_actions >= math.prod(task.spec.info_state_shape[1:]):
        return "cells"
    return "short_game" if task.length < SHORT else "dense"


FAMILY = Family(
    _choose, {"dense": _dense, "short_game": _short_search, "cells": _cells, "gpu": _gpu}
)
