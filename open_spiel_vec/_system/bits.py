"""Sets of legal actions, held as bits: the last axis is 64-bit words, lowest action first.

Each function has a compiled twin in games/python/bits.cc, which it uses where that is built.
"""

import numpy as np

from open_spiel_vec._system import native


def pack(mask: np.ndarray) -> np.ndarray:
    """`mask` is padded to a whole number of words."""
    return np.packbits(mask, axis=-1, bitorder="little").view("<u8")


def first_illegal(bits: np.ndarray, ids: np.ndarray, actions: np.ndarray) -> int:
    """The flat index of the first illegal action, or -1. Zeroes the actions of idle seats."""
    if compiled := native.module():
        return int(compiled.first_illegal(bits, ids, actions))
    sets = bits[ids].reshape(-1, bits.shape[-1])
    flat = actions.reshape(-1)
    idle = ~sets.any(axis=1)
    flat[idle] = 0
    in_range = flat.view(np.uint64) < 64 * sets.shape[1]
    safe = np.where(in_range, flat, 0)
    octets = sets.view(np.uint8)[np.arange(len(flat)), safe >> 3]
    allowed = idle | (in_range & ((octets >> (safe & 7)) & 1 == 1))
    return -1 if allowed.all() else int(allowed.argmin())


def as_lists(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every set's actions, ascending, end to end, and where each set begins."""
    if compiled := native.module():
        actions, offsets = compiled.list_legal(bits)
        return actions, offsets
    words = bits.reshape(-1)
    used = np.flatnonzero(words)
    found = np.flatnonzero(np.unpackbits(words[used].view(np.uint8), bitorder="little").view(bool))
    set_index, action = np.divmod(used[found >> 6] * 64 + (found & 63), 64 * bits.shape[-1])
    num_sets = words.size // bits.shape[-1]
    return action.astype(np.int32), np.searchsorted(set_index, np.arange(num_sets + 1))


def pick(bits: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """From each set, the action that lies `fraction` of the way through it, or -1."""
    if compiled := native.module():
        return compiled.pick_legal(bits, fractions)
    actions, offsets = as_lists(bits)
    counts = np.diff(offsets)
    ranks = np.minimum((fractions.ravel() * counts).astype(np.int64), counts - 1)
    places = np.where(counts > 0, offsets[:-1] + ranks, -1).reshape(fractions.shape)
    return np.append(actions, -1).astype(np.int64)[places]
