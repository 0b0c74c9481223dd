"""The bytes that pass between a pool and its workers. Steps and their rows are never pickled."""

import struct
from typing import Any

import numpy as np

from open_spiel_vec._table import SMALL_FIELDS, Rows, Table, select

# Requests begin with one of these, padded so that the arrays after it are aligned.
LOAD, BUILD, ATTACH, CALL = b"load    ", b"build   ", b"attach  ", b"call    "
STEP, STEP_AND_RESET = b"step    ", b"step+   "
REQUEST_HEAD = 8
# Replies begin with a status and the time at which the work finished.
DONE, FAILED, REFUSED = range(3)
# Rows follow, and then at most one pickle: a call's results, or the envs' own TimeSteps.
REPLY_HEAD = struct.Struct("<qd")
# The engine methods after which rows go back, and whether tensors changed too.
WRITES_TENSORS = {"reset": True, "change": False, "adopt": False}


def pack_step(ids: np.ndarray, actions: np.ndarray, may_reset: bool = False) -> bytes:
    return b"".join((STEP_AND_RESET if may_reset else STEP, actions.tobytes(), ids.tobytes()))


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
        self._arrays = [getattr(table, name) for name in SMALL_FIELDS]
        # Consecutive rows are plain bytes, which copy several times faster than through NumPy.
        self._bytes = [(array.data.cast("B"), array[:1].nbytes) for array in self._arrays]

    def _ended(self, ids: np.ndarray) -> np.ndarray:
        return ids[self._table.terminated[ids] | self._table.truncated[ids]]

    def pack(self, ids: np.ndarray, wrote_tensors: bool) -> list[Any]:
        rows = select(ids)
        parts: list[Any]
        if isinstance(rows, slice):
            parts = [data[rows.start * size : rows.stop * size] for data, size in self._bytes]
        else:
            parts = [array.take(ids, 0) for array in self._arrays]
        if wrote_tensors and self._carries_tensors:  # No masks: the legal bits say the same.
            parts += self._table.info_state[rows], self._table.final_info_state[self._ended(ids)]
        return parts

    def unpack(self, reply: bytes, ids: np.ndarray, rows: Rows, wrote_tensors: bool) -> int:
        """Returns where the rows end in `reply`."""
        at, count, table = REPLY_HEAD.size, len(ids), self._table
        if isinstance(rows, slice):
            source, first = memoryview(reply), rows.start
            for data, size in self._bytes:
                data[first * size : (first + count) * size] = source[at : (at := at + count * size)]
        else:
            for array in self._arrays:
                at = _read_into(array, rows, count, reply, at)
        if wrote_tensors and self._carries_tensors:
            at = _read_into(table.info_state, rows, count, reply, at)
            ended = self._ended(ids)
            at = _read_into(table.final_info_state, ended, len(ended), reply, at)
            octets = table.legal_bits[rows].view(np.uint8)
            table.legal_mask[rows] = np.unpackbits(octets, -1, table.layout.num_actions, "little")
        return at


def _read_into(array: np.ndarray, rows: Rows, count: int, reply: bytes, at: int) -> int:
    array[rows] = values = np.ndarray((count, *array.shape[1:]), array.dtype, reply, at)
    return at + values.nbytes
