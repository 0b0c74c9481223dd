"""The arrays that engines write, with one row for each env."""

import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from open_spiel_vec._core.fields import FIELDS, LENT, PIPED, Layout
from open_spiel_vec._core.protocols import TERMINAL
from open_spiel_vec._system import native

_CACHE_LINE = 64
_PAGE = 4096
_NOTHING = np.empty(0)
(_OF_ENDINGS,) = (field.name for field in FIELDS if field.only_endings)
_COPIED = {
    field.name: np.dtype(field.result_dtype or field.dtype)
    for field in FIELDS
    if not field.is_lent and not field.only_endings
}

Rows: TypeAlias = slice | np.ndarray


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
        self.recycles = self._nbytes >= _PAGE
        self.kept: list[np.ndarray] = []
        # Measured, since the references that a call itself adds differ between Python versions.
        array = np.empty(0).view()
        self._unused_count = sys.getrefcount(array.base)

    def take(self) -> np.ndarray:
        if not self.recycles:
            return np.empty(self._shape, self._dtype)
        for array in self.kept:
            if sys.getrefcount(array.base) == self._unused_count:
                return array.view()
        owner = np.empty(self._nbytes + _CACHE_LINE, np.uint8)
        array = np.ndarray(self._shape, self._dtype, owner, -owner.ctypes.data % _CACHE_LINE)
        self.kept[:] = [array, *self.kept[: self._KEPT - 1]]
        return array.view()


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
        compiled = native.module()
        self._twin = compiled and compiled.TableTwin(
            self.arrays, self._recyclers, _COPIED, _OF_ENDINGS
        )
        """It does the same for all the rows at once, in games/python/table.cc."""

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> np.ndarray: ...

    def _put(self, name: str, array: np.ndarray) -> None:
        self.arrays[name] = array
        setattr(self, name, array)

    def piped(self) -> dict[str, np.ndarray]:
        return {field.name: self.arrays[field.name] for field in PIPED}

    def ended(self, ids: np.ndarray, rows: Rows) -> np.ndarray:
        """Those of the `ids` whose episodes have just ended."""
        found = (self.terminated[rows] | self.truncated[rows]).nonzero()[0]
        return found if isinstance(rows, slice) and not rows.start else ids[found]

    def read(self, ids: np.ndarray, rows: Rows, copy: bool) -> dict[str, np.ndarray]:
        """Those rows of every field. Without `copy`, the lent ones may change with the table."""
        arrays, results = self.arrays, self._copy_out(ids, rows)
        if not isinstance(rows, slice):
            for name in self._recyclers:
                results[name] = arrays[name].take(ids, 0)
        elif not copy or len(ids) < self.layout.num_envs:
            for name in self._recyclers:
                results[name] = arrays[name][rows].copy() if copy else arrays[name][rows]
        elif self._is_fixed:
            for name, recycler in self._recyclers.items():
                results[name] = recycler.take()
                results[name][...] = arrays[name]
        else:
            self._is_lent = True
            for name in self._recyclers:
                results[name] = arrays[name]
        return results

    def _copy_out(self, ids: np.ndarray, rows: Rows) -> dict[str, np.ndarray]:
        """The fields that are never lent."""
        arrays, is_run = self.arrays, isinstance(rows, slice)
        if is_run and len(ids) == self.layout.num_envs and self._twin:
            results: dict[str, np.ndarray] = self._twin.copy_out()
            return results
        results = {_OF_ENDINGS: arrays[_OF_ENDINGS].take(self.ended(ids, rows), 0)}
        for name, dtype in _COPIED.items():
            chosen = arrays[name][rows] if is_run else arrays[name].take(ids, 0)
            results[name] = chosen.astype(dtype, copy=is_run)
        return results

    def begin_step(self, given: object, all_ids: np.ndarray) -> np.ndarray | None:
        """Checks and copies the usual actions for every row, and prepares. None for any others."""
        if not self._twin:
            return None
        actions: np.ndarray | None = self._twin.begin_step(self, given, all_ids, self._is_lent)
        self._is_lent &= actions is None
        return actions

    def prepare(self, *, every_row: bool) -> None:
        """Comes before any write, and moves the table off the arrays that it has lent."""
        if not self._is_lent:
            return
        kept_bits = None if every_row else self.legal_bits  # Only these are read twice.
        arrays, attributes = self.arrays, vars(self)
        for name, recycler in self._recyclers.items():
            arrays[name] = attributes[name] = _NOTHING  # So that unused memory can come back.
            arrays[name] = attributes[name] = recycler.take()
        if kept_bits is not None:
            self.legal_bits[...] = kept_bits
        self._is_lent = False

    def release(self) -> None:
        """Lets go of all memory. Results that a user holds keep their own part of it alive."""
        self._twin = None
        self._recyclers.clear()
        for name in self.arrays:
            self._put(name, _NOTHING)
