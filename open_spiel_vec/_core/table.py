"""The arrays that engines write, with one row for each env."""

import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from open_spiel_vec._core.fields import FIELDS, LENT, PIPED, Layout
from open_spiel_vec._core.protocols import TERMINAL

_CACHE_LINE = 64
_PAGE = 4096
_NOTHING = np.empty(0)

Rows = slice | np.ndarray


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
    """Hands out arrays of one shape, and uses each one's memory again once nothing refers to it.

    A new array would cost a page fault for every 4 KB written, more than a kernel's whole step.

    Users never say that they have finished with a result, so the reference count has to. Each
    array is a view of an owner that only this class holds. NumPy makes that owner the base of all
    further views, and torch, JAX and memoryviews keep the array that they wrap alive. So an owner
    with no more references than a new one can be reached by nobody else.
    """

    _KEPT = 3

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape, self._dtype = shape, dtype
        self._nbytes = math.prod(shape) * dtype.itemsize
        self._owners: list[tuple[np.ndarray, int]] = []
        # Measured, since the references that a call itself adds differ between Python versions.
        self._unused_count = self._references((np.empty(0), 0))

    @staticmethod
    def _references(entry: tuple[np.ndarray, int]) -> int:
        return sys.getrefcount(entry[0])

    def take(self) -> np.ndarray:
        if self._nbytes < _PAGE:
            return np.empty(self._shape, self._dtype)
        for entry in self._owners:
            if self._references(entry) == self._unused_count:
                break
        else:
            owner = np.empty(self._nbytes + _CACHE_LINE, np.uint8)
            entry = owner, -owner.ctypes.data % _CACHE_LINE
            self._owners = [entry, *self._owners[: self._KEPT - 1]]
        return np.ndarray(self._shape, self._dtype, *entry)


class Table:
    """Each field is an attribute, and an entry of `arrays`.

    With `borrowed`, which may hold arrays in shared memory, no array is ever swapped.
    """

    def __init__(self, layout: Layout, borrowed: Mapping[str, np.ndarray] | None = None) -> None:
        self.layout = layout
        self.arrays: dict[str, np.ndarray] = {}
        self.notes: dict[int, Any] = {}
        """What an engine has to say of a row that no array can hold. The reader removes it."""
        self._is_fixed = borrowed is not None
        self._is_lent = False
        self._recyclers = {field.name: Recycler(*layout.array_type(field)) for field in LENT}
        for field in FIELDS:
            array = (borrowed or {}).get(field.name)
            self._put(
                field.name, Recycler(*layout.array_type(field)).take() if array is None else array
            )
        for field in PIPED:
            self.arrays[field.name].fill(0)
        self.current_player.fill(TERMINAL)

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> np.ndarray: ...

    def _put(self, name: str, array: np.ndarray) -> None:
        self.arrays[name] = array
        setattr(self, name, array)

    def piped(self) -> dict[str, np.ndarray]:
        return {field.name: self.arrays[field.name] for field in PIPED}

    def ended(self, ids: np.ndarray, rows: Rows) -> np.ndarray:
        """Those of the `ids` whose episodes have just ended."""
        return ids.compress(self.terminated[rows] | self.truncated[rows])

    def read(self, ids: np.ndarray, rows: Rows, ended: np.ndarray, copy: bool) -> dict[str, Any]:
        """Those rows of every field. Without `copy`, the lent ones may change with the table."""
        is_run, is_whole = isinstance(rows, slice), len(ids) == self.layout.num_envs
        results = {}
        for name, _, _, _, is_lent, only_endings, dtype in FIELDS:
            array = self.arrays[name]
            if only_endings:
                array = array.take(ended, 0)
            elif not is_run:
                array = array.take(ids, 0).astype(dtype or array.dtype, copy=False)
            elif not is_lent:
                array = array if is_whole else array[rows]
                array = array.astype(dtype) if dtype else array.copy()
            elif copy and is_whole:
                array = self._lend(name)
            else:
                array = array[rows].copy() if copy else array[rows]
            results[name] = array
        return results

    def _lend(self, name: str) -> np.ndarray:
        """A whole field, as an array that will never change."""
        if not self._is_fixed:
            self._is_lent = True
            return self.arrays[name]
        copied = self._recyclers[name].take()
        copied[...] = self.arrays[name]
        return copied

    def prepare(self, *, every_row: bool) -> None:
        """Comes before any write, and moves the table off the arrays that it has lent."""
        if not self._is_lent:
            return
        kept_bits = None if every_row else self.legal_bits  # Only these are read twice.
        for name, recycler in self._recyclers.items():
            self._put(name, _NOTHING)  # If the result is gone too, the same memory comes back.
            self._put(name, recycler.take())
        if kept_bits is not None:
            self.legal_bits[...] = kept_bits
        self._is_lent = False

    def release(self) -> None:
        """Lets go of all memory. Results that a user holds keep their own part of it alive."""
        self._recyclers.clear()
        for name in self.arrays:
            self._put(name, _NOTHING)
