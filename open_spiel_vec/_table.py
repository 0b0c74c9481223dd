"""The arrays that engines write, with one row for each env."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

TERMINAL = -4
TENSOR_FIELDS = ("info_state", "legal_mask", "final_info_state")
SMALL_FIELDS = (
    "legal_bits",
    "rewards",
    "episode_returns",
    "current_player",
    "episode_lengths",
    "terminated",
    "truncated",
)
_CACHE_LINE = 64

Rows = slice | np.ndarray


class Layout(NamedTuple):
    num_envs: int
    num_players: int
    num_actions: int
    tensor_size: int
    simultaneous: bool
    all_views: bool

    def fields(self) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """Shapes and types, in the order of `Rows` in games/block.h."""
        players, size = self.num_players, self.tensor_size
        seats = (players,) if self.simultaneous else ()
        row_types = {
            "info_state": ((players, size) if self.all_views else (size,), "f4"),
            "legal_mask": ((*seats, self.num_actions), "?"),
            "final_info_state": ((players, size), "f4"),
            "legal_bits": ((*seats, -(-self.num_actions // 64)), "u8"),
            "rewards": ((players,), "f8"),  # Doubles, since TimeSteps must not round them.
            "episode_returns": ((players,), "f8"),
            "current_player": ((), "i4"),
            "episode_lengths": ((), "i4"),
            "terminated": ((), "?"),
            "truncated": ((), "?"),
        }
        return {
            name: ((self.num_envs, *shape), np.dtype(dtype))
            for name, (shape, dtype) in row_types.items()
        }

    def nbytes(self, *names: str) -> int:
        fields = self.fields()
        return sum(math.prod(fields[n][0]) * fields[n][1].itemsize for n in names or fields)


def select(ids: np.ndarray) -> Rows:
    """A slice if the `ids` run in order without gaps, because that indexes in place."""
    count = len(ids)
    if count:
        first = ids.item(0)
        if ids.item(-1) - first == count - 1 and (
            count < 3 or ids.tobytes() == np.arange(first, first + count, dtype=ids.dtype).tobytes()
        ):
            return slice(first, first + count)
    return ids


class Recycler:
    """Hands out arrays of one shape, and takes each back once nothing refers to it.

    A new array would cost a page fault for every 4 KB written, more than a kernel's whole step.
    """

    _KEPT = 3

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape, self._dtype = shape, dtype
        self._nbytes = math.prod(shape) * dtype.itemsize
        self._owners: list[tuple[np.ndarray, int]] = []
        self._unused_count = self._references((np.empty(0), 0))

    @staticmethod
    def _references(entry: tuple[np.ndarray, int]) -> int:
        return sys.getrefcount(entry[0])

    def take(self) -> np.ndarray:
        if self._nbytes < 4096:
            return np.empty(self._shape, self._dtype)
        for entry in self._owners:
            if self._references(entry) == self._unused_count:
                break
        else:
            owner = np.empty(self._nbytes + _CACHE_LINE, np.uint8)
            entry = owner, -owner.ctypes.data % _CACHE_LINE
            self._owners = [entry, *self._owners[: self._KEPT - 1]]
        # NumPy makes the owner the base of every view of this array, so the count sees them all.
        return np.ndarray(self._shape, self._dtype, *entry)


class Table:
    """With `borrowed`, which may hold arrays in shared memory, no array is ever swapped."""

    info_state: np.ndarray
    legal_mask: np.ndarray
    final_info_state: np.ndarray
    legal_bits: np.ndarray
    rewards: np.ndarray
    episode_returns: np.ndarray
    current_player: np.ndarray
    episode_lengths: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    def __init__(self, layout: Layout, borrowed: Mapping[str, np.ndarray] | None = None) -> None:
        self.layout = layout
        self._is_fixed = borrowed is not None
        self._is_lent = False
        fields = layout.fields()
        self._recyclers = {
            name: Recycler(*fields[name]) for name in ("info_state", "legal_mask", "legal_bits")
        }
        for name, field in fields.items():
            array = (borrowed or {}).get(name)
            setattr(self, name, Recycler(*field).take() if array is None else array)
        for name in SMALL_FIELDS:
            getattr(self, name).fill(0)
        self.current_player.fill(TERMINAL)
        # The TimeSteps of envs whose own `step` ran, for AsyncVectorEnv.
        self.time_steps: dict[int, Any] = {}

    def arrays(self) -> tuple[np.ndarray, ...]:
        return (
            self.info_state,
            self.legal_mask,
            self.final_info_state,
            self.legal_bits,
            self.rewards,
            self.episode_returns,
            self.current_player,
            self.episode_lengths,
            self.terminated,
            self.truncated,
        )

    def give_away(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every env's tensor, mask and legal bits, as arrays that will never change."""
        if not self._is_fixed:
            self._is_lent = True
            return self.info_state, self.legal_mask, self.legal_bits
        views, mask, bits = (recycler.take() for recycler in self._recyclers.values())
        views[...], mask[...], bits[...] = self.info_state, self.legal_mask, self.legal_bits
        return views, mask, bits

    def prepare(self, *, every_row: bool) -> None:
        """Comes before any write, and moves the table off the arrays that it gave away."""
        if not self._is_lent:
            return
        kept_bits = None if every_row else self.legal_bits  # Only these are read twice.
        del self.info_state, self.legal_mask, self.legal_bits
        views, mask, bits = self._recyclers.values()
        self.info_state, self.legal_mask, self.legal_bits = views.take(), mask.take(), bits.take()
        if kept_bits is not None:
            self.legal_bits[...] = kept_bits
        self._is_lent = False
