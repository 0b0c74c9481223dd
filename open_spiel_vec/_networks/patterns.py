"""A board's windows, which are a few cells each. What stands in one is a pattern.

Windows of one shape share their patterns' weights, so what is learnt in one place serves in all.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from open_spiel_vec._networks.features import Features

Shape = list[tuple[int, int]]
_CROSS: Shape = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
_BLOCK: Shape = [(0, 0), (0, 1), (1, 0), (1, 1)]
_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
_MOST_STATES, _MOST_CELLS = 48, 1024
_GAIN = 2
_UNITS = 32  # As in games/nets/network.h.


class Board(NamedTuple):
    """For a tensor whose shape does not show it. The tensor begins with planes of these cells."""

    cells: int
    planes: int
    """The first marks the empty cells, and each other one a kind of piece."""
    windows: Sequence[tuple[object, list[int]]]
    """Each one's kind and cells. Those of one kind share their weights."""


def _board(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of the tensor's planes. It is one cell if they form no board."""
    if len(shape) == 2 and shape[0] < (side := math.isqrt(shape[1])) and side**2 == shape[1]:
        return side, side
    is_board = len(shape) == 3 or (len(shape) == 2 and max(shape) <= 2 * min(shape))
    return (shape[-2], shape[-1]) if is_board and math.prod(shape[-2:]) <= _MOST_CELLS else (1, 1)


def _shapes(states: int) -> list[Shape]:
    """The more that a cell can hold, the smaller they are, so that each pattern is seen often."""
    if not 1 < states <= _MOST_STATES:
        return []
    length = 4 if states <= 3 else 3 if states <= 6 else 2
    lines = [[(i * down, i * right) for i in range(length)] for down, right in _DIRECTIONS]
    return lines + ([_CROSS] if states <= 4 else [_BLOCK] if states <= 9 else [])


def _windows(shapes: list[Shape], rows: int, columns: int) -> Iterator[tuple[object, list[int]]]:
    """Each one's shape and cells. Only a cross may be cut by the edge."""
    for shape, row, column in itertools.product(shapes, range(rows), range(columns)):
        kept = [(y, x) for y, x in shape if 0 <= row + y < rows and 0 <= column + x < columns]
        if len(kept) == len(shape) or (shape is _CROSS and len(kept) > 1):
            yield tuple(kept), [(row + y) * columns + column + x for y, x in kept]


def _digits(planes: np.ndarray, lows: np.ndarray) -> np.ndarray:
    """What each feature puts in its cell, from 1 on. A flat plane's one entry puts nothing."""
    _, kinds = np.unique(np.stack([planes, lows]), axis=1, return_inverse=True)
    is_piece = np.bincount(kinds) > 1
    return np.asarray((is_piece.cumsum() * is_piece)[kinds])


class Patterns(nn.Module):
    """games/nets/patterns.h says how a window finds its row of weights."""

    links: Tensor
    """[L, 3]: a feature, a window that it lies in, and its step there. The windows are in order."""
    first_rows: Tensor
    last_rows: Tensor
    shares: Tensor
    """Smaller for a row that many windows have at once, and 0 for that of an empty window."""

    def __init__(
        self,
        views: np.ndarray,
        shape: tuple[int, ...],
        features: Features,
        width: int,
        board: Board | None,
    ) -> None:
        super().__init__()
        rows, columns = _board(shape)
        count = board.cells if board else rows * columns
        planes, cells = np.divmod(features.entries, count)
        if board:
            digits = np.where(planes < board.planes, planes, 0)
        else:
            digits = _digits(planes, features.lows)
        states = int(digits.max()) + 1
        held = [np.flatnonzero((cells == cell) & (digits > 0)) for cell in range(count)]
        windows = board.windows if board else _windows(_shapes(states), rows, columns)
        links: list[tuple[int, int, int]] = []
        ranges, of_shape, size = [], dict[object, tuple[int, int]](), 1
        for index, (kind, window) in enumerate(windows):
            if kind not in of_shape:
                of_shape[kind] = size, (size := size + states ** len(window)) - 1
            ranges.append(of_shape[kind])
            for place, cell in enumerate(window):
                links += [(f, index, digits[f] * states**place) for f in held[cell].tolist()]
        firsts, lasts = np.array(ranges, np.int64).reshape(-1, 2).T
        linked = np.array(links, np.int64).reshape(-1, 3)

        # In NumPy, since a network may be built on a device that holds no values.
        counts, some = np.zeros(size), views[:: len(views) // 128 + 1, features.entries]
        for is_on in (some >= features.lows) & (some < features.highs):
            codes = np.bincount(linked[:, 1], is_on[linked[:, 0]] * linked[:, 2], len(firsts))
            counts += np.bincount(np.minimum(firsts + codes.astype(int), lasts), minlength=size)
        shares = (_GAIN / (counts / len(some)).clip(1)).astype(np.float32)
        shares[firsts] = 0
        buffers = {"links": linked, "first_rows": firsts, "last_rows": lasts, "shares": shares}
        for name, value in buffers.items():
            self.register_buffer(name, torch.tensor(value))
        self.weight = nn.Parameter(torch.zeros(size, min(width, _UNITS)))

    def _rows(self, is_on: Tensor) -> Tensor:
        features, windows, steps = self.links.T.contiguous()
        starts = torch.searchsorted(
            windows, torch.arange(len(self.first_rows), device=steps.device)
        )
        # Each window sums whole columns of the batch, which is far quicker than a row at a time.
        columns = is_on.T.float().contiguous()
        codes = functional.embedding_bag(
            features, columns, starts, mode="sum", per_sample_weights=steps.float()
        )
        return (self.first_rows + codes.T.long()).minimum(self.last_rows)

    def table(self) -> Tensor:
        return self.weight * self.shares[:, None]

    def forward(self, is_on: Tensor) -> Tensor:
        """What they add to the first units, where those features are on."""
        if not len(self.first_rows):
            return self.weight.new_zeros(is_on.shape[0], self.weight.shape[1])
        return functional.embedding_bag(self._rows(is_on), self.table(), mode="sum")
