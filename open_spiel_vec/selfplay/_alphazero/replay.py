"""The positions that AlphaZero has searched, packed, with their targets."""

import collections
from typing import NamedTuple

import numpy as np

from open_spiel_vec import Batch, Spec
from open_spiel_vec.selfplay._alphazero.settings import Settings

_MOST_ACTIONS = 96  # A policy keeps only its likeliest, or a wide game's row would be mostly zeros.
_REVISED_MOVES = 64
_FEWEST_MOVES = 16


class Move(NamedTuple):
    """What was thought of each env's position."""

    actions: np.ndarray
    estimates: np.ndarray
    """Each seat's value, and then any forecasts."""
    is_searched: np.ndarray
    policy: np.ndarray
    """One row for each that was searched."""
    lengths: np.ndarray
    """What the move counts for, in how far a target looks ahead."""


def _row_types(spec: Spec, forecasts: int) -> dict[str, tuple[tuple[int, ...], str]]:
    kept = (min(spec.num_actions, _MOST_ACTIONS),)
    return {
        "views": ((spec.packed_size,), "u1"),
        "masks": ((-(-spec.num_actions // 8),), "u1"),
        "seats": ((), "i2"),
        "actions": (kept, "i2"),  # Read as unsigned, which safetensors may lack.
        "weights": (kept, "f2"),
        "targets": ((spec.num_players + forecasts,), "f4"),
    }


def row_bytes(spec: Spec, forecasts: int = 0) -> int:
    return sum(np.empty(*each).nbytes for each in _row_types(spec, forecasts).values())


class Replay:
    """A ring of rows, to which each move adds one for every env that was searched.

    A value's target is a TD(lambda) return over the search's own values. It is revised as the
    episode goes on, so no position waits for the ending, and none is lost to a truncation. So is
    a forecast's, over the network's own forecasts. The envs may grow in number.
    """

    def __init__(self, spec: Spec, size: int, settings: Settings, forecasts: int) -> None:
        self._spec, self._size = spec, size
        self._trace, self._share = settings.td_lambda, settings.replay_share
        self._rows = {
            name: np.zeros((size, *shape), dtype)
            for name, (shape, dtype) in _row_types(spec, forecasts).items()
        }
        is_value = np.arange(self._rows["targets"].shape[1]) < spec.num_players
        self._discounts = np.where(is_value, settings.gamma, 1)
        self._recent = collections.deque[tuple[np.ndarray, np.ndarray]](maxlen=_REVISED_MOVES)
        """For each of the latest moves, [envs, 3, targets]: the estimate, and a target as
        `base + carry * the next one`. And then which of the envs have a row."""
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

    def add(
        self, before: Batch, move: Move, actions: np.ndarray, after: Batch, payoffs: np.ndarray
    ) -> None:
        """`actions` were played, and `payoffs` are what they brought towards each target."""
        kept = self._rows["actions"].shape[-1]
        likeliest = np.argpartition(-move.policy, kept - 1, axis=1)[:, :kept]
        weights = np.take_along_axis(move.policy, likeliest, axis=1)
        weights /= weights.sum(axis=1, keepdims=True).clip(1e-30)
        views, masks = before.info_state[move.is_searched], before.legal_mask[move.is_searched]
        if views.dtype != np.uint8:
            views, masks = self._spec.pack(views), np.packbits(masks, axis=1, bitorder="little")
        seats = before.current_player[move.is_searched].clip(0)  # Chance may end an episode alone.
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
        wanted = max(_FEWEST_MOVES * len(before), int(self._added * self._share))
        self._held = min(self._held, wanted)
        # What follows a random move says nothing of the position before it.
        goes_on = (actions == move.actions) & ~after.truncated
        trace = (self._trace**move.lengths * goes_on)[:, None]
        base = (1 - trace) * move.estimates + trace * payoffs
        carry = trace * self._discounts * ~after.terminated[:, None]
        terms = np.stack([move.estimates, base, carry], axis=1, dtype=np.float32)
        self._recent.append((terms, move.is_searched))
        self._revise()

    def _revise(self) -> None:
        later, targets = None, []
        for terms, is_searched in reversed(self._recent):
            estimates, base, carry = terms.swapaxes(0, 1)
            if later is None:
                later = np.where(carry, estimates, base)
            else:
                later = base + carry * later[: len(terms)]
            targets.append(later[is_searched])
        revised = np.concatenate(targets[::-1])[-self._held :]
        self._rows["targets"][self._places(len(revised))] = revised

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        places = (self._added - 1 - rng.integers(len(self), size=count)) % self._size
        rows = {name: column[places] for name, column in self._rows.items()}
        return rows | {"actions": rows["actions"].view(np.uint16).astype(np.int64)}

    def state(self) -> dict[str, np.ndarray]:
        rows = {name: column[self._places(len(self))] for name, column in self._rows.items()}
        nothing = np.zeros((0, 3, len(self._discounts)), np.float32), np.zeros(0, bool)
        terms, is_searched = map(np.concatenate, zip(nothing, *self._recent, strict=True))
        return rows | {
            "recent": terms,
            "recent_searched": is_searched,
            "recent_counts": np.array([len(each) for each, _ in self._recent], np.int64),
            "added": np.array([self._added]),
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._added = int(state["added"][0]) - len(state["seats"])
        self._append({name: state[name] for name in self._rows})
        ends = state.get("recent_counts", np.zeros(0, int)).cumsum()
        if len(ends):
            is_searched = state.get("recent_searched", np.ones(ends[-1], bool))
            parts = (np.split(each, ends[:-1]) for each in (state["recent"], is_searched))
            self._recent.extend(zip(*parts, strict=True))


class Record(NamedTuple):
    """What AlphaZero's actor hands to its learner."""

    replay: Replay
    new_rows: int


def deal_out(states: list[dict[str, np.ndarray]], index: int, count: int) -> dict[str, np.ndarray]:
    """One of `count` shares of some memories' rows, oldest first, for envs that start anew."""
    ages = np.concatenate([np.linspace(0, 1, len(each["seats"])) for each in states])
    own = ages.argsort(kind="stable")[index::count]
    names = "views", "masks", "seats", "actions", "weights", "targets"
    rows = {name: np.concatenate([each[name] for each in states])[own] for name in names}
    return rows | {"added": np.sum([each["added"] for each in states], axis=0) // count}
