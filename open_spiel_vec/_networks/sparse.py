"""Layers whose work grows with the inputs that are set, and with the actions that are legal."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec
from open_spiel_vec._system import bits

_MANY_INPUTS = 256
_MOST_SET_SHARE = 1 / 8  # Above this, a product of matrices is faster.


def _sums(table: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    return nn.functional.embedding_bag(rows, table, offsets, mode="sum", include_last_offset=True)


def is_bits(spec: Spec) -> bool:
    return spec.packed_layout.endswith(f": {spec.info_state_size} bit")


@functools.cache
def _factors(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=count) | 1


def _as_words(*columns: np.ndarray, kind: str) -> np.ndarray:
    octets = [column.view(np.uint8) for column in columns]
    missing = -sum(each.shape[1] for each in octets) % np.dtype(kind).itemsize
    return np.hstack([*octets, np.zeros((len(octets[0]), missing), np.uint8)]).view(kind)


def distinct(seats: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each distinct input, by a 64-bit hash, and each row's place among those."""
    words = _as_words(*columns, kind="<u2")  # The top bits of wider words would cancel too often.
    keys, places = np.unique(words @ _factors(words.shape[1]) + seats, return_inverse=True)
    rows = np.empty(len(keys), np.int64)
    rows[places] = np.arange(len(places))
    return rows, places


def listed(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The legal actions of packed masks, end to end, and where each row's begin."""
    return bits.as_lists(_as_words(masks, kind="<u8"))


class SetInputs:
    """A batch's inputs that are 1, as lists on the CPU. Input D + p stands for seat p."""

    def __init__(self, inputs: np.ndarray, offsets: np.ndarray, size: int) -> None:
        self._inputs, self._offsets, self._size = inputs, offsets, size
        self.by_row = torch.from_numpy(inputs), torch.from_numpy(offsets).int()

    @classmethod
    def of(cls, packed: np.ndarray, seats: np.ndarray, spec: Spec) -> "SetInputs | None":
        """None unless the packed rows are all bits, and few of many are set."""
        width, size = spec.info_state_size, spec.info_state_size + spec.num_players
        if width < _MANY_INPUTS or not is_bits(spec):
            return None
        if np.unpackbits(packed[:: len(packed) // 16 + 1]).mean() > _MOST_SET_SHARE:
            return None
        octets, places = np.zeros((len(packed), 8 * -(-size // 64)), np.uint8), width + seats
        octets[:, : packed.shape[1]] = packed
        octets[np.arange(len(packed)), places // 8] |= (1 << places % 8).astype(np.uint8)
        return cls(*bits.as_lists(octets.view("<u8")), size)

    @functools.cached_property
    def by_input(self) -> tuple[Tensor, Tensor]:
        """The rows in which each input is set, and where each input's begin."""
        rows = np.arange(len(self._offsets) - 1, dtype=np.int32).repeat(np.diff(self._offsets))
        narrow = self._inputs.astype(np.min_scalar_type(self._size))  # Two bytes sort by radix.
        offsets = np.append(0, np.bincount(self._inputs, minlength=self._size).cumsum())
        return torch.from_numpy(rows[narrow.argsort(kind="stable")]), torch.tensor(offsets).int()


class _SumOfRows(torch.autograd.Function):
    """The gradient is a second sum of rows, which is far quicker than `embedding_bag`'s own."""

    @staticmethod
    def forward(context: Any, table: Tensor, inputs: SetInputs) -> Tensor:
        context.inputs = inputs
        return _sums(table.detach(), *inputs.by_row)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _sums(gradient.contiguous(), *context.inputs.by_input), None


class FirstLayer(nn.Linear):
    """A linear layer that also takes lists."""

    weight: nn.Parameter

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        if inputs >= _MANY_INPUTS:  # Each input's weights then lie together in memory.
            self.weight = nn.Parameter(self.weight.detach().T.contiguous().T)

    def forward(self, inputs: Tensor | SetInputs) -> Tensor:
        if isinstance(inputs, Tensor):
            return super().forward(inputs)
        return _SumOfRows.apply(self.weight.T, inputs).add_(self.bias)


def with_seat(info_state: Tensor | SetInputs, players: Tensor, count: int) -> Tensor | SetInputs:
    """The inputs of a `FirstLayer`: the tensor, and then one for each seat."""
    if isinstance(info_state, SetInputs):
        return info_state
    return torch.cat([info_state, nn.functional.one_hot(players, count)], dim=1)


def some_outputs(layer: nn.Linear, features: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`layer(features)[rows, columns]`, with no work on the rest."""
    products = features.index_select(0, rows) * layer.weight.index_select(0, columns)
    return products.sum(dim=1) + layer.bias.index_select(0, columns)
