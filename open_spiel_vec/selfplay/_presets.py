"""Every tuned number, under a name. docs/selfplay.md says which games get which preset."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pyspiel

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks import symmetries
from open_spiel_vec._networks.residual import is_board
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.selfplay._alphazero import replay
from open_spiel_vec.selfplay._settings import Settings

_MOST_BATCH_VALUES = 2**25  # In the views and logits of one update.
_MOST_REPLAY_BYTES = 2**27  # Every checkpoint holds it.
_SHORT = 20
Values = dict[str, object]


class Task(NamedTuple):
    """All that a preset may depend on. No setting is among it, so none can change another."""

    game: pyspiel.Game
    spec: Spec
    faces_frozen: bool

    @property
    def length(self) -> int:
        return int(self.game.max_game_length())

    @property
    def depth(self) -> float:
        """From 1/4 to 1, which leduc_poker reaches. Play cycles faster in a shallow game."""
        return min(max(self.length, 2), 8) / 8

    @property
    def is_on_board(self) -> bool:
        return is_board(self.spec.info_state_shape)

    @property
    def fits_table(self) -> bool:
        return traits.needs_bluffing(self.game) and not traits.why_unlisted(self.game)


def _ppo_network(task: Task) -> Values:
    if not task.is_on_board:
        return {"network": "mlp", "width": 128}
    sizes = {"num_envs": 128, "batch_steps": 4096, "epochs": 1, "minibatches": 16}
    # Convolutions want a steady count of rows.
    return {"network": "conv", "width": 32, "merge_positions": False, **sizes}


def _open_game(task: Task) -> Values:
    """Short games get more entropy: a player who only meets good moves cannot punish bad ones."""
    length = max(40, task.length)
    entropy = max(0.02, 20 / length)
    return _ppo_network(task) | {
        "normalize_advantages": True,
        "gamma": 1 - 2 / length,
        "gae_lambda": min(0.95, 1 - 12 / length),
        "entropy_start": entropy,
        "entropy_end": 0.6 * entropy,
    }


def _short_game(task: Task) -> Values:
    tuned = {"entropy_start": 0.4, "entropy_end": 0.3, "minibatches": 8, "learning_rate": 3e-3}
    return _ppo_network(task) | tuned


def _bluffing(task: Task) -> Values:
    """The last policy cycles round the equilibrium, so it is held back and averaged."""
    return _ppo_network(task) | {
        "batch_steps": int(min(4096 if task.is_on_board else 8192, 8192 * task.depth)),
        "epochs": 1 if task.is_on_board else 2,
        "gae_lambda": 0.7 if task.length < _SHORT else 0.95,
        "entropy_start": 0.012,
        "entropy_end": 0.002,
        "barrier": 0.003 * task.depth,  # A deeper tree has more rare lines to keep in play.
        "magnet": 0.04 / task.depth,
        "average_from": 0.2,
    }


def _bluffing_table(task: Task) -> Values:
    return _bluffing(task) | {
        "network": "table",
        "epochs": 1,
        "minibatches": 4,
        "learning_rate": 5e-3,
        "cool_after": 5e5,  # Large steps get a short run far, but their noise spoils a long one.
        "num_envs": 2048,
        "gae_lambda": 0.6,
        "fade_after": 1e7,
        "magnet": 0.02 / task.depth**3,
    }


def _team(task: Task) -> Values:
    return _ppo_network(task) | {"normalize_advantages": True, "gamma": 0.99, "num_envs": 256}


def _signalling(task: Task) -> Values:
    return _team(task) | {
        "network": "residual",
        "width": 128,
        "num_envs": 512,
        "batch_steps": 4096,
        "epochs": 1,
        "minibatches": 2,
        "learning_rate": 4e-3,
        "max_gradient_norm": 0.0,
        "gamma": 0.97,
        "gae_lambda": 0.8,
        "entropy_end": 0.005,
        "value_weight": 300.0,
        "first_penalty": 1.0,  # In hanabi, losing the whole score would teach never to play a card.
    }


def _exploiter(task: Task) -> Values:
    return _ppo_network(task) | {"entropy_start": 0.012, "entropy_end": 0.0, "epochs": 2}


def _exploiter_table(task: Task) -> Values:
    return _exploiter(task) | {
        "network": "table",
        "epochs": 1,
        "minibatches": 4,
        "gae_lambda": 0.85,
        "entropy_start": 0.008,
        "barrier": 0.0003,
    }


def _for_ppo(task: Task) -> str:
    game = task.game
    if traits.is_cooperative(game):
        keeps_score = traits.is_turn_based(game) and not traits.pays_at_end(game)
        must_signal = game.num_players() > 1 and games.has_secrets(game)
        return "signalling" if keeps_score and must_signal else "team"
    if task.faces_frozen:
        return "exploiter_table" if task.fits_table else "exploiter"
    if traits.needs_bluffing(game):
        return "bluffing_table" if task.depth == 1 and task.fits_table else "bluffing"
    return "short_game" if task.length < _SHORT else "open_game"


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


def _gpu(task: Task) -> Values:
    on_board = {"network": "conv_resnet", "width": 128, "depth": 6}
    sizes = {"num_envs": 4096, "batch_steps": 16384, "simulations": 32, "learning_rate": 0.003}
    return _dense(task) | sizes | (on_board if task.is_on_board else {"width": 512, "depth": 3})


def _for_alphazero(task: Task) -> str:
    """On a CPU, convolutions earn their cost only where the actions are moves on cells."""
    if task.is_on_board and task.spec.num_actions >= math.prod(task.spec.info_state_shape[1:]):
        return "cells"
    return "short_game" if task.length < _SHORT else "dense"


class Family(NamedTuple):
    choose: Callable[[Task], str]
    presets: dict[str, Callable[[Task], Values]]


_UNTUNED = Family(lambda task: "default", {"default": lambda task: {}})
FAMILIES = {
    "ppo": Family(
        _for_ppo,
        {
            "open_game": _open_game,
            "short_game": _short_game,
            "bluffing": _bluffing,
            "bluffing_table": _bluffing_table,
            "team": _team,
            "signalling": _signalling,
            "exploiter": _exploiter,
            "exploiter_table": _exploiter_table,
        },
    ),
    "alphazero": Family(
        _for_alphazero,
        {"dense": _dense, "short_game": _short_search, "cells": _cells, "gpu": _gpu},
    ),
}


def find(algorithm: str, name: str | None, task: Task, plain: Settings) -> tuple[str, Values]:
    """The preset of that name, or else the one that suits the task, as changes to `plain`."""
    family = FAMILIES.get(algorithm, _UNTUNED)
    name = family.choose(task) if name is None else name
    if not isinstance(name, str) or name not in family.presets:
        raise UsageError(f"preset must be one of {list(family.presets)} here, not {name!r}")
    values = family.presets[name](task)
    sized = {**vars(plain), **values}
    steps, envs = sized["batch_steps"], sized["num_envs"]
    # An update's time and memory grow with the tensor and the actions, so wide games get less.
    row = task.spec.info_state_size + task.spec.num_actions
    while steps * row > _MOST_BATCH_VALUES and steps > 64:
        steps, envs = steps // 2, max(envs // 2, 8)
    return name, values | {"batch_steps": steps, "num_envs": envs}
