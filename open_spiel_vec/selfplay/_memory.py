"""Refuses settings that cannot fit in memory, before anything is allocated."""

import math

import psutil
import pyspiel
import torch

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.selfplay import _evaluator, _replay
from open_spiel_vec.selfplay._settings import AlphaZeroSettings, AnySettings

# Three networks, the gradient, Adam's two moments, and a checkpoint of all but the gradient.
_BYTES_PER_WEIGHT = 4 * 11
_BYTES_PER_BLOCK = 2**20


def _require(needed: int, cause: str) -> None:
    if needed > (free := psutil.virtual_memory().available):
        raise UsageError(
            f"{cause} would need at least {needed // 2**20:,} MiB of memory, "
            f"and {free // 2**20:,} MiB are free"
        )


def check(settings: AnySettings, game: pyspiel.Game, spec: Spec, steps: int | None) -> None:
    width, shape = settings.width, spec.info_state_shape
    depth = settings.depth if isinstance(settings, AlphaZeroSettings) else 1
    size = f"width={width}" + f" with depth={depth}" * (depth > 1)
    # Far more would overflow in torch, or take long to lay out.
    _require(depth * (_BYTES_PER_WEIGHT * width**2 + _BYTES_PER_BLOCK), size)
    with torch.device("meta"):
        network = _evaluator.unseeded_network(settings, spec, game)
    _require(_BYTES_PER_WEIGHT * sum(each.numel() for each in network.parameters()), size)
    units = width * (math.prod(shape[1:]) if settings.network == "conv" else 1)
    if isinstance(settings, AlphaZeroSettings):
        rows = max(settings.replay_steps, settings.num_envs)
        _require(3 * rows * _replay.row_bytes(spec), f"replay_steps={settings.replay_steps}")
        in_flight = 4 * 3 * (math.prod(shape) + units + spec.num_actions)
        _require(settings.num_envs * in_flight, f"num_envs={settings.num_envs} with {size}")
        count = settings.minibatch_size
        _require(count * depth * in_flight, f"minibatch_size={count} with {size}")
        return
    batch = int(settings.batch_steps * settings.growth(steps or math.inf))
    rows = max(settings.num_envs, min(batch, steps or batch))
    stored = 2 * (4 * math.prod(shape) + spec.num_actions)
    in_flight = 4 * 3 * (units + spec.num_actions)
    _require(
        rows * stored + rows // settings.minibatches * in_flight,
        f"batch_steps={settings.batch_steps} with num_envs={settings.num_envs} and width={width}",
    )
