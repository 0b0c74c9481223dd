"""The bytes that pass between a pool and its workers. Steps and their rows are never pickled."""

import pickle
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from open_spiel_vec._core.calls import Writes
from open_spiel_vec._core.fields import SHARED, Layout
from open_spiel_vec._core.table import Rows, Table, select

# Requests begin with one of these, padded so that the arrays after it are aligned.
# games/python/wire.cc reads and writes steps too.
STEP, PICKLED = b"step    ", b"pickled "
REQUEST_HEAD = 8
# Replies begin with a status and the time at which the work finished.
DONE, FAILED, REFUSED = range(3)
# Rows follow, and then the pickled Extras, if there are any.
REPLY_HEAD = struct.Struct("<qd")


class Load(NamedTuple):
    """Answered with the worker's process id."""

    registrations: bytes | None
    recipe: bytes | None


class Build(NamedTuple):
    """Answered with the engine's Description."""

    generation: int


class Attach(NamedTuple):
    layout: Layout
    address: str | None


class Run(NamedTuple):
    """Answered with a pickle for each env, so that one that fails spoils no other."""

    call: bytes
    ids: list[int]
    writes: Writes
    runs_users_code: bool


Message = Load | Build | Attach | Run


class Extras(NamedTuple):
    notes: dict[int, object]
    answer: object


def pack(message: Message) -> bytes:
    return PICKLED + pickle.dumps(message)


def pack_step(ids: np.ndarray, actions: np.ndarray) -> bytes:
    return b"".join((STEP, actions.tobytes(), ids.tobytes()))


def unpack_step(message: bytes, seats: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    action_bytes = 8 * (seats[0] if seats else 1)
    count = (len(message) - REQUEST_HEAD) // (action_bytes + 4)
    actions = np.ndarray((count, *seats), np.int64, message, REQUEST_HEAD)
    return np.ndarray(count, np.int32, message, REQUEST_HEAD + count * action_bytes), actions


class RowCodec:
    """Moves a table's rows into and out of replies."""

    def __init__(self, table: Table, carries_tensors: bool) -> None:
        self._table = table
        self._carries_tensors = carries_tensors
        self._arrays = list(table.piped().values())
        # Consecutive rows are plain bytes, which copy several times faster than through NumPy.
        self._bytes = [(array.data.cast("B"), array[:1].nbytes) for array in self._arrays]

    def _carried(self, ids: np.ndarray, rows: Rows) -> Iterator[tuple[str, Rows, int]]:
        """What takes the place of shared memory. No masks: the legal bits say the same."""
        for field in SHARED:
            if field.only_endings:
                yield field.name, (ended := self._table.ended(ids, rows)), len(ended)
            elif field.name != "legal_mask":
                yield field.name, rows, len(ids)

    def pack(self, ids: np.ndarray, writes: Writes) -> list[Any]:
        rows, table = select(ids), self._table
        parts: list[Any]
        if isinstance(rows, slice):
            parts = [data[rows.start * size : rows.stop * size] for data, size in self._bytes]
        else:
            parts = [array.take(ids, 0) for array in self._arrays]
        if writes == "rows" and self._carries_tensors:
            for name, chosen, _ in self._carried(ids, rows):
                parts.append(table.arrays[name][chosen])
        return parts

    def unpack(self, reply: bytes, ids: np.ndarray, rows: Rows, writes: Writes) -> int:
        """Returns where the rows end in `reply`."""
        at, count, table = REPLY_HEAD.size, len(ids), self._table
        if isinstance(rows, slice):
            source, first = memoryview(reply), rows.start
            for data, size in self._bytes:
                data[first * size : (first + count) * size] = source[at : (at := at + count * size)]
        else:
            for array in self._arrays:
                at = _read_into(array, rows, count, reply, at)
        if writes == "rows" and self._carries_tensors:
            for name, chosen, length in self._carried(ids, rows):
                at = _read_into(table.arrays[name], chosen, length, reply, at)
            octets = table.legal_bits[rows].view(np.uint8)
            if not table.layout.packing:
                octets = np.unpackbits(octets, -1, bitorder="little")
            table.legal_mask[rows] = octets[..., : table.legal_mask.shape[-1]]
        return at


def _read_into(array: np.ndarray, rows: Rows, count: int, reply: bytes, at: int) -> int:
    array[rows] = values = np.ndarray((count, *array.shape[1:]), array.dtype, reply, at)
    return at + values.nbytes
