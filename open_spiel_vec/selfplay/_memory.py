"""Refuses settings that cannot fit in memory, before anything is allocated."""

import math

import psutil
import torch

from open_spiel_vec import UsageError
from open_spiel_vec.selfplay import _network
from open_spiel_vec.selfplay._settings import Settings

# Three networks, the gradient, Adam's two moments, and a checkpoint of all but the gradient.
_BYTES_PER_WEIGHT = 4 * 11


def _require(needed: int, cause: str) -> None:
    if needed > (free := psutil.virtual_memory().available):
        raise UsageError(
            f"{cause} would need at least {needed // 2**20:,} MiB of memory, "
            f"and {free // 2**20:,} MiB are free"
        )


def check(settings: Settings, sizes: _network.Sizes, steps: int | None) -> None:
    width, shape = settings.width, sizes.info_state_shape
    _require(_BYTES_PER_WEIGHT * width**2, f"width={width}")  # Far more would overflow in torch.
    with torch.device("meta"):
        network = _network.KINDS[settings.network](sizes, width)
    _require(
        _BYTES_PER_WEIGHT * sum(each.numel() for each in network.parameters()), f"width={width}"
    )
    rows = max(settings.num_envs, min(settings.batch_steps, steps or settings.batch_steps))
    units = width * (math.prod(shape[1:]) if settings.network == "conv" else 1)
    stored = 2 * (4 * math.prod(shape) + sizes.num_actions)
    in_flight = 4 * 3 * (units + sizes.num_actions)
    _require(
        rows * stored + rows // settings.minibatches * in_flight,
        f"batch_steps={settings.batch_steps} with num_envs={settings.num_envs} and width={width}",
    )
