"""Residual networks, whose hidden layers learn by Muon."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from open_spiel_vec import Spec
from open_spiel_vec._networks.base import (
    Network,
    by_seat,
    hidden_matrices,
    in_seats_block,
    quiet,
    scaled,
    split_head,
)
from open_spiel_vec._networks.plain import require_planes
from open_spiel_vec._networks.symmetries import Symmetries

_PATTERNS, _PATTERN_SIZE = 32, 4
_HEAD_PLANES, _HEAD_UNITS = 4, 128
_VALUE_GAIN = 0.04  # One point is a small share of the largest return.
_BLOCK_GAIN = 0.1  # Blocks that start near the identity train well with no normalization.


def is_board(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and min(shape[1:]) >= 5


def _by_cell(features: Tensor) -> Tensor:
    """[B, cells, channels], which costs no copy with the channels last in memory."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


class _Dense(nn.Module):
    """On a board, one convolution first finds small patterns, wherever they lie."""

    def __init__(self, shape: tuple[int, ...], outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.patterns, inputs = None, math.prod(shape)
        if is_board(shape):
            self.patterns = scaled(nn.Conv2d(shape[0], _PATTERNS, _PATTERN_SIZE, padding=1))
            inputs = _PATTERNS * math.prod(side + 3 - _PATTERN_SIZE for side in shape[1:])
        self.stem = scaled(nn.Linear(inputs, width))
        self.inner = nn.ModuleList(scaled(nn.Linear(width, width)) for _ in range(depth))
        self.outer = nn.ModuleList(
            scaled(nn.Linear(width, width), _BLOCK_GAIN) for _ in range(depth)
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
            return scaled(nn.Conv2d(inputs, width, 3, padding=1), gain)

        self.stem = layer(shape[0])
        self.inner = nn.ModuleList(layer(width) for _ in range(depth))
        self.outer = nn.ModuleList(layer(width, _BLOCK_GAIN) for _ in range(depth))
        cells, planes = math.prod(shape[1:]), _HEAD_PLANES * (1 if per_cell else 4)
        self.summary = nn.Sequential(
            *(scaled(nn.Linear(width, planes)), nn.ReLU(inplace=True), nn.Flatten()),
            *(scaled(nn.Linear(planes * cells, _HEAD_UNITS)), nn.ReLU(inplace=True)),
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


class Residual(Network):
    """Dense blocks on centred inputs, for games in which a seat's tensor says most of it."""

    centre: Tensor

    def __init__(self, spec: Spec, width: int = 128, depth: int = 1) -> None:
        super().__init__()
        self.num_players, self.num_actions = spec.num_players, spec.num_actions
        # Where most inputs are nearly always on, their sum would drown the few that change.
        self.register_buffer("centre", torch.zeros(spec.info_state_size))
        inputs, outputs = (x + spec.num_players for x in (spec.info_state_size, spec.num_actions))
        self.trunk = _Dense((inputs,), outputs, width, depth)

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return hidden_matrices(self)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        if self.training:  # The first minibatch fixes it.
            self.centre.copy_(self.centre.where(self.centre.any(), info_state.detach().mean(dim=0)))
        is_seat = nn.functional.one_hot(players, self.num_players).to(info_state.dtype)
        outputs = self.trunk(torch.cat([info_state - self.centre, is_seat], dim=1))
        logits, values = split_head(outputs, self.num_actions, players)
        return logits, values * _VALUE_GAIN


class ResNet(Network):
    """For games that show all seats the same tensor.

    With `swap_colours`, the second seat sees the board as if it were the first, and is told its
    seat apart. Otherwise each seat has its own first layer.
    """

    is_convolutional = False

    def __init__(
        self, spec: Spec, width: int = 160, depth: int = 2, swap_colours: Symmetries | None = None
    ) -> None:
        super().__init__()
        self.spec, shape = spec, spec.info_state_shape
        self.is_binary = "byte" not in spec.packed_layout and "float" not in spec.packed_layout
        self.swaps = bool(swap_colours)
        for name, order in zip(("view_order", "action_order"), swap_colours or (), strict=False):
            self.register_buffer(name, torch.tensor(order))
        inputs = (shape[0] + 1 if self.swaps else shape[0] * spec.num_players, *shape[1:])
        outputs = spec.num_actions + spec.num_players
        self.trunk: nn.Module
        if self.is_convolutional:
            require_planes(spec)
            per_cell, others = divmod(spec.num_actions, math.prod(shape[1:]))
            go_by_cell = others <= 1 and (per_cell == 1 or self.swaps)
            self.trunk = _Convolutional(inputs, outputs, width, depth, per_cell * go_by_cell)
        else:
            self.trunk = _Dense(inputs, outputs, width, depth)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _as_first_seat(self, rows: Tensor, is_second: Tensor, order: str) -> Tensor:
        return rows.lerp(rows.gather(1, self.get_buffer(order).expand_as(rows)), is_second)

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return hidden_matrices(self)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        views, shape, count = info_state, self.spec.info_state_shape, self.spec.num_players
        if not self.is_binary:  # Zeros and ones stay, and powers of two become exponents.
            views = (views.abs() + 1).log2().copysign(views)
        is_second = players[:, None].to(views.dtype)
        if self.swaps:
            seat_plane = is_second.expand(-1, math.prod(shape[1:]))
            views = self._as_first_seat(views, is_second, "view_order")
            inputs = torch.cat([views, seat_plane], dim=1)
        else:
            inputs = in_seats_block(views, players, count)
        if len(shape) == 3:
            inputs = inputs.unflatten(1, (-1, *shape[1:]))
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        logits, values = self.trunk(inputs).float().split([self.spec.num_actions, count], dim=1)
        if self.swaps:
            logits = self._as_first_seat(logits, is_second, "action_order")
        return logits, by_seat(values, players)


class ConvResNet(ResNet):
    is_convolutional = True
