"""The positions that AlphaZero has searched, packed, with their targets."""

import numpy as np

from open_spiel_vec import Batch, Spec
from open_spiel_vec.search import SearchResult

_MOST_ACTIONS = 96  # A policy keeps only its likeliest, or a chess row would be mostly zeros.
_REVISED_MOVES = 64


def _row_types(spec: Spec) -> dict[str, tuple[tuple[int, ...], str]]:
    kept, players = (min(spec.num_actions, _MOST_ACTIONS),), (spec.num_players,)
    return {
        "views": ((spec.packed_size,), "u1"),
        "masks": ((-(-spec.num_actions // 8),), "u1"),
        "seats": ((), "i2"),
        "actions": (kept, "i2"),  # Read as unsigned, which safetensors may lack.
        "weights": (kept, "f2"),
        "targets": (players, "f4"),
    }


def row_bytes(spec: Spec) -> int:
    return sum(np.empty(*each).nbytes for each in _row_types(spec).values())


class Replay:
    """A ring of moves, each with a row for every env.

    A value's target is a TD(lambda) return over the search's own values. It is revised as the
    episode goes on, so no position waits for the ending, and none is lost to a truncation.
    """

    def __init__(self, spec: Spec, num_envs: int, steps: int, gamma: float, trace: float) -> None:
        self._length, self._gamma, self._trace = max(1, steps // num_envs), gamma, trace
        self._spec = spec
        self._rows = {
            name: np.zeros((self._length, num_envs, *shape), dtype)
            for name, (shape, dtype) in _row_types(spec).items()
        }
        # For the latest moves: the search's value, and a target as `base + carry * the next one`.
        self._recent = np.zeros((0, 3, num_envs, spec.num_players), np.float32)
        self._moves = 0

    def add(self, before: Batch, found: SearchResult, actions: np.ndarray, after: Batch) -> None:
        kept = self._rows["actions"].shape[-1]
        likeliest = np.argpartition(-found.policy, kept - 1, axis=1)[:, :kept]
        weights = np.take_along_axis(found.policy, likeliest, axis=1)
        views, masks = before.info_state, before.legal_mask
        if views.dtype != np.uint8:
            views, masks = self._spec.pack(views), np.packbits(masks, axis=1, bitorder="little")
        row = {
            "views": views,
            "masks": masks,
            "seats": before.current_player,
            "actions": likeliest,
            "weights": weights / weights.sum(axis=1, keepdims=True),
        }
        for name, values in row.items():
            self._rows[name][self._moves % self._length] = values
        # What follows a random move says nothing of the position before it.
        trace = self._trace * ((actions == found.actions) & ~after.truncated)[:, None]
        base = (1 - trace) * found.values + trace * after.rewards
        carry = np.broadcast_to(trace * self._gamma * ~after.terminated[:, None], base.shape)
        newest = np.stack([found.values, base, carry], dtype=np.float32)[None]
        self._recent = np.concatenate([self._recent, newest])[-min(_REVISED_MOVES, self._length) :]
        self._moves += 1
        self._revise()

    def _revise(self) -> None:
        target = None
        for age, (searched, base, carry) in enumerate(self._recent[::-1], 1):
            target = np.where(carry, searched, base) if target is None else base + carry * target
            self._rows["targets"][(self._moves - age) % self._length] = target

    def _window(self) -> int:
        """Early play is soon outdated, so only the later part of a run is ever drawn from."""
        return min(self._length, max(min(self._moves, 16), self._moves // 3))

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        moves = (self._moves - 1 - rng.integers(self._window(), size=count)) % self._length
        envs = rng.integers(self._rows["seats"].shape[1], size=count)
        rows = {name: column[moves, envs] for name, column in self._rows.items()}
        return rows | {"actions": rows["actions"].view(np.uint16).astype(np.int64)}

    def state(self) -> dict[str, np.ndarray]:
        places = np.arange(self._moves - self._window(), self._moves) % self._length
        rows = {name: column[places] for name, column in self._rows.items()}
        return rows | {"recent": self._recent, "moves": np.array([self._moves])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._recent, self._moves = state["recent"], int(state["moves"][0])
        places = np.arange(self._moves - len(state["seats"]), self._moves) % self._length
        for name, column in self._rows.items():
            column[places] = state[name]
