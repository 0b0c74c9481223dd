"""The bytes that pass between a pool and its workers. Steps and their rows are never pickled."""

import struct

import numpy as np

from open_spiel_vec._table import SMALL_FIELDS, Rows, Table

# Requests begin with one of these, padded so that the arrays after it are aligned.
LOAD, BUILD, ATTACH, STEP, CALL = (word.ljust(8) for word in b"load build attach step call".split())
REQUEST_HEAD = 8
# Replies begin with a status and the time at which the work finished.
DONE, FAILED, REFUSED = range(3)
# Rows follow, and then at most one pickle: a call's results, or the envs' own TimeSteps.
REPLY_HEAD = struct.Struct("<qd")
# The engine methods after which rows go back, and whether tensors changed too.
WRITES_TENSORS = {"reset": True, "change": False, "adopt": False}


def pack_step(ids: np.ndarray, actions: np.ndarray) -> bytes:
    return b"".join((STEP, actions.tobytes(), ids.tobytes()))


def unpack_step(message: bytes, seats: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    action_bytes = 8 * (seats[0] if seats else 1)
    count = (len(message) - REQUEST_HEAD) // (action_bytes + 4)
    actions = np.ndarray((count, *seats), np.int64, message, REQUEST_HEAD)
    return np.ndarray(count, np.int32, message, REQUEST_HEAD + count * action_bytes), actions


def _ended(table: Table, ids: np.ndarray) -> np.ndarray:
    return ids[table.terminated[ids] | table.truncated[ids]]


def pack_rows(table: Table, ids: np.ndarray, rows: Rows, with_tensors: bool) -> list[bytes]:
    parts = [getattr(table, name)[rows].tobytes() for name in SMALL_FIELDS]
    if with_tensors:  # Masks stay behind, since the legal bits say the same.
        parts.append(table.info_state[rows].tobytes())
        parts.append(table.final_info_state[_ended(table, ids)].tobytes())
    return parts


def unpack_rows(table: Table, ids: np.ndarray, rows: Rows, with_tensors: bool, reply: bytes) -> int:
    """Returns where the rows end in `reply`."""

    def read(array: np.ndarray, into: Rows, count: int, at: int) -> int:
        array[into] = values = np.ndarray((count, *array.shape[1:]), array.dtype, reply, at)
        return at + values.nbytes

    at, count = REPLY_HEAD.size, len(ids)
    for name in SMALL_FIELDS:
        at = read(getattr(table, name), rows, count, at)
    if with_tensors:
        at = read(table.info_state, rows, count, at)
        ended = _ended(table, ids)
        at = read(table.final_info_state, ended, len(ended), at)
        octets = table.legal_bits[rows].view(np.uint8)
        table.legal_mask[rows] = np.unpackbits(octets, -1, table.layout.num_actions, "little")
    return at
