"""The positions that AlphaZero has searched, packed, with their targets."""

import collections

import numpy as np

from open_spiel_vec import Batch, Spec
from open_spiel_vec.search import SearchResult

_MOST_ACTIONS = 96  # A policy keeps only its likeliest, or a chess row would be mostly zeros.
_REVISED_MOVES = 64
_FEWEST_MOVES = 16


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
    """A ring of rows, to which each move adds one for every env. The envs may grow in number.

    A value's target is a TD(lambda) return over the search's own values. It is revised as the
    episode goes on, so no position waits for the ending, and none is lost to a truncation.
    """

    def __init__(self, spec: Spec, size: int, gamma: float, trace: float) -> None:
        self._spec, self._size, self._gamma, self._trace = spec, size, gamma, trace
        self._rows = {
            name: np.zeros((size, *shape), dtype)
            for name, (shape, dtype) in _row_types(spec).items()
        }
        self._recent: collections.deque[np.ndarray] = collections.deque(maxlen=_REVISED_MOVES)
        """For each of the latest moves, [envs, 3, P]: the search's value, and a target as
        `base + carry * the next one`."""
        self._added = self._held = 0

    def __len__(self) -> int:
        return self._held

    def _places(self, count: int) -> np.ndarray:
        return np.arange(self._added - count, self._added) % self._size

    def _append(self, rows: dict[str, np.ndarray]) -> None:
        count = len(rows["seats"])
        self._added, self._held = self._added + count, min(self._held + count, self._size)
        places = self._places(kept := min(count, self._size))
        for name, values in rows.items():
            self._rows[name][places] = values[count - kept :]

    def add(self, before: Batch, found: SearchResult, actions: np.ndarray, after: Batch) -> None:
        kept = self._rows["actions"].shape[-1]
        likeliest = np.argpartition(-found.policy, kept - 1, axis=1)[:, :kept]
        weights = np.take_along_axis(found.policy, likeliest, axis=1)
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-30)
        views, masks = before.info_state, before.legal_mask
        if views.dtype != np.uint8:
            views, masks = self._spec.pack(views), np.packbits(masks, axis=1, bitorder="little")
        seats = before.current_player.clip(0)  # Chance alone may have ended an episode.
        self._append(
            {
                "views": views,
                "masks": masks,
                "seats": seats,
                "actions": likeliest,
                "weights": weights,
            }
        )
        # Early play is soon outdated, so only the later part of a run is kept.
        self._held = min(self._held, max(_FEWEST_MOVES * len(seats), self._added // 3))
        # What follows a random move says nothing of the position before it.
        trace = self._trace * ((actions == found.actions) & ~after.truncated)[:, None]
        base = (1 - trace) * found.values + trace * after.rewards
        carry = np.broadcast_to(trace * self._gamma * ~after.terminated[:, None], base.shape)
        self._recent.append(np.stack([found.values, base, carry], axis=1, dtype=np.float32))
        self._revise()

    def _revise(self) -> None:
        targets: list[np.ndarray] = []
        for move in reversed(self._recent):
            searched, base, carry = move.swapaxes(0, 1)
            if targets:
                targets.append(base + carry * targets[-1][: len(move)])
            else:
                targets.append(np.where(carry, searched, base))
        revised = np.concatenate(targets[::-1])[-self._held :]
        self._rows["targets"][self._places(len(revised))] = revised

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        places = (self._added - 1 - rng.integers(len(self), size=count)) % self._size
        rows = {name: column[places] for name, column in self._rows.items()}
        return rows | {"actions": rows["actions"].view(np.uint16).astype(np.int64)}

    def state(self) -> dict[str, np.ndarray]:
        rows = {name: column[self._places(len(self))] for name, column in self._rows.items()}
        nothing = np.zeros((0, 3, self._spec.num_players), np.float32)
        return rows | {
            "recent": np.concatenate([nothing, *self._recent]),
            "recent_counts": np.array(list(map(len, self._recent)), np.int64),
            "added": np.array([self._added]),
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._added = int(state["added"][0]) - len(state["seats"])
        self._append({name: state[name] for name in self._rows})
        ends = state.get("recent_counts", np.zeros(0, int)).cumsum()
        self._recent.extend(np.split(state["recent"], ends)[:-1] if len(ends) else ())


def deal_out(states: list[dict[str, np.ndarray]], index: int, count: int) -> dict[str, np.ndarray]:
    """One of `count` shares of some memories' rows, oldest first, for envs that start anew."""
    ages = np.concatenate([np.linspace(0, 1, len(each["seats"])) for each in states])
    own = ages.argsort(kind="stable")[index::count]
    names = "views", "masks", "seats", "actions", "weights", "targets"
    rows = {name: np.concatenate([each[name] for each in states])[own] for name in names}
    return rows | {"added": np.sum([each["added"] for each in states], axis=0) // count}
