"""Residual networks, which map views and seats to logits and values."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.selfplay._network import Sizes, quiet
from open_spiel_vec.selfplay._settings import AlphaZeroSettings, is_board

_PATTERNS, _PATTERN_SIZE = 32, 4
_HEAD_PLANES, _HEAD_UNITS = 4, 128
_VALUE_GAIN = 0.04  # One point is a small share of the largest return.
_BLOCK_GAIN = 0.1  # Blocks that start near the identity train well with no normalization.


def _scaled(layer: nn.Linear | nn.Conv2d, gain: float = 1.0) -> nn.Module:
    with torch.no_grad():
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu").mul_(gain)
    return layer


def _by_cell(features: Tensor) -> Tensor:
    """[B, cells, channels], which costs no copy with the channels last in memory."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


class _Dense(nn.Module):
    """On a board, one convolution first finds small patterns, wherever they lie."""

    def __init__(self, shape: tuple[int, ...], outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.patterns, inputs = None, math.prod(shape)
        if is_board(shape):
            self.patterns = _scaled(nn.Conv2d(shape[0], _PATTERNS, _PATTERN_SIZE, padding=1))
            inputs = _PATTERNS * math.prod(side + 3 - _PATTERN_SIZE for side in shape[1:])
        self.stem = _scaled(nn.Linear(inputs, width))
        self.inner = nn.ModuleList(_scaled(nn.Linear(width, width)) for _ in range(depth))
        self.outer = nn.ModuleList(
            _scaled(nn.Linear(width, width), _BLOCK_GAIN) for _ in range(depth)
        )
        self.head = quiet(nn.Linear(width, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.patterns:
            inputs = _by_cell(self.patterns(inputs).relu_())
        features = self.stem(inputs.flatten(1)).relu_()
        for inner, outer in zip(self.inner, self.outer, strict=True):
            features = outer(inner(features).relu_().square()).add_(features)
        return self.head(features)


class _Convolutional(nn.Module):
    """The last `per_cell` outputs for each cell come from that cell's own features."""

    def __init__(
        self, shape: tuple[int, ...], outputs: int, width: int, depth: int, per_cell: int
    ) -> None:
        super().__init__()

        def layer(inputs: int, gain: float = 1.0) -> nn.Module:
            return _scaled(nn.Conv2d(inputs, width, 3, padding=1), gain)

        self.stem = layer(shape[0])
        self.inner = nn.ModuleList(layer(width) for _ in range(depth))
        self.outer = nn.ModuleList(layer(width, _BLOCK_GAIN) for _ in range(depth))
        cells, planes = math.prod(shape[1:]), _HEAD_PLANES * (1 if per_cell else 4)
        self.summary = nn.Sequential(
            *(_scaled(nn.Linear(width, planes)), nn.ReLU(inplace=True), nn.Flatten()),
            *(_scaled(nn.Linear(planes * cells, _HEAD_UNITS)), nn.ReLU(inplace=True)),
        )
        self.head = quiet(nn.Linear(_HEAD_UNITS, outputs - cells * per_cell))
        self.cell_head = quiet(nn.Linear(width, per_cell)) if per_cell else None

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.stem(inputs).relu_()
        for inner, outer in zip(self.inner, self.outer, strict=True):
            features = outer(inner(features).relu_()).add_(features).relu_()
        cells = _by_cell(features)
        outputs = self.head(self.summary(cells))
        if self.cell_head is None:
            return outputs
        return torch.cat([self.cell_head(cells).flatten(1), outputs], dim=1)


class Residual(nn.Module):
    """PPO's, with one block that the actor and the critic share."""

    centre: Tensor

    def __init__(self, sizes: Sizes, width: int) -> None:
        super().__init__()
        self.num_players, size = sizes.num_players, math.prod(sizes.info_state_shape)
        # Where most inputs are nearly always on, their sum would drown the few that change.
        self.register_buffer("centre", torch.zeros(size))
        self.trunk = _Dense((size + sizes.num_players,), 1 + sizes.num_actions, width, 1)

    def forward(self, views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
        is_seat = nn.functional.one_hot(seats, self.num_players).to(views.dtype)
        outputs = self.trunk(torch.cat([views - self.centre, is_seat], dim=1))
        return outputs[:, 1:], outputs[:, 0] * _VALUE_GAIN


class ResNet(nn.Module):
    """AlphaZero's. It values every seat, in shares of the game's largest return.

    With `swap`, the second seat sees the board as if it were the first, and is told its seat
    apart. Otherwise each seat has its own first layer, since most games show all the same planes.
    """

    def __init__(
        self, spec: Spec, settings: AlphaZeroSettings, swap: tuple[np.ndarray, np.ndarray] | None
    ) -> None:
        super().__init__()
        self.spec, shape, actions = spec, spec.info_state_shape, spec.num_actions
        self.is_binary = "byte" not in spec.packed_layout and "float" not in spec.packed_layout
        self.swaps = swap is not None
        for name, order in zip(("view_order", "action_order"), swap or (), strict=False):
            self.register_buffer(name, torch.tensor(order))
        inputs = (shape[0] + 1 if self.swaps else shape[0] * spec.num_players, *shape[1:])
        sizes = inputs, actions + spec.num_players, settings.width, settings.depth
        if settings.network == "mlp":
            self.trunk: nn.Module = _Dense(*sizes)
        elif len(shape) == 3:
            per_cell, others = divmod(actions, math.prod(shape[1:]))
            go_by_cell = others <= 1 and (per_cell == 1 or self.swaps)
            self.trunk = _Convolutional(*sizes, per_cell * go_by_cell)
        else:
            raise UsageError(f"network='conv' needs planes, not a tensor of {shape}")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _as_first_seat(self, rows: Tensor, is_second: Tensor, order: str) -> Tensor:
        return rows.lerp(rows.gather(1, self.get_buffer(order).expand_as(rows)), is_second)

    def forward(self, views: Tensor, seats: Tensor) -> tuple[Tensor, Tensor]:
        shape, players = self.spec.info_state_shape, self.spec.num_players
        if (
            not self.is_binary
        ):  # Zeros and ones stay as they are, and 2048's tiles become exponents.
            views = (views.abs() + 1).log2().copysign(views)
        is_seat = nn.functional.one_hot(seats, players).to(views.dtype)
        if self.swaps:
            seat_plane = is_seat[:, 1:].expand(-1, math.prod(shape[1:]))
            inputs = torch.cat(
                [self._as_first_seat(views, is_seat[:, 1:], "view_order"), seat_plane], 1
            )
        else:
            inputs = (is_seat[:, :, None] * views[:, None, :]).flatten(1)
        if len(shape) == 3:
            inputs = inputs.unflatten(1, (-1, *shape[1:]))
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        logits, values = self.trunk(inputs).float().split([self.spec.num_actions, players], dim=1)
        if self.swaps:
            logits = self._as_first_seat(logits, is_seat[:, 1:], "action_order")
        # The first value is the mover's, so that what is learnt in one seat serves all.
        places = (torch.arange(players, device=seats.device) - seats[:, None]) % players
        return logits, values.gather(1, places)
