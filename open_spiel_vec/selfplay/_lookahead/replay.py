"""The latest positions, each as the bits of its features, with their targets."""

from typing import Any

import numpy as np
import torch

from open_spiel_vec.selfplay._lookahead.record import Lists, Minibatch

_KEPT_SHARE = 0.25  # Early play is soon outdated, so only the later part of a run is kept.
Rows = dict[str, np.ndarray]


def row_bytes(features: int, players: int) -> int:
    return 8 * -(-features // 64) + 32 + 4 * players


class Replay:
    def __init__(
        self, size: int, inputs: Any, feature_names: np.ndarray, action_names: np.ndarray
    ) -> None:
        self._inputs = inputs
        self._size, self._feature_names, self._action_names = size, feature_names, action_names
        self._rows = {
            "features": np.zeros((size, -(-feature_names.shape[1] // 64)), np.int64),
            "viewers": np.zeros(size, np.int64),
            "actions": np.zeros(size, np.int64),
            "draws": np.zeros((size, 2), np.int64),
            "targets": np.zeros((size, action_names.shape[1]), np.float32),
            "freedoms": np.zeros(size, np.float32),
        }
        self._added = self._held = 0

    def __len__(self) -> int:
        return self._held

    def _latest(self, count: int) -> np.ndarray:
        return np.arange(self._added - count, self._added) % self._size

    def add(self, rows: Rows) -> None:
        count = len(rows["viewers"])
        self._added += count
        wanted = max(count, int(self._added * _KEPT_SHARE))
        self._held = min(self._held + count, wanted, self._size)
        places = self._latest(kept := min(count, self._size))
        for name, column in self._rows.items():
            column[places] = rows[name].reshape(count, *column.shape[1:])[count - kept :]

    def sample(self, count: int, rng: np.random.Generator, device: torch.device) -> Minibatch:
        """Each row is turned by one of the game's symmetries."""
        places = (self._added - 1 - rng.integers(len(self), size=count)) % self._size
        turns = rng.integers(len(self._feature_names), size=count)
        bits = self._rows["features"].view(np.uint64)
        lists = self._inputs.list(bits, places, self._feature_names, turns)
        viewers, actions = self._rows["viewers"][places], self._rows["actions"][places]
        actions = np.where(actions < 0, actions, self._action_names[turns, viewers, actions])
        later = (self._rows[name].take(places, axis=0) for name in ("draws", "targets", "freedoms"))
        parts = (*lists, (viewers, actions, *later))
        features, patterns, rest = ([torch.from_numpy(x).to(device) for x in xs] for xs in parts)
        return Minibatch(Lists(*features), Lists(*patterns), *rest)

    def state(self) -> Rows:
        rows = {name: column[self._latest(len(self))] for name, column in self._rows.items()}
        return rows | {"added": np.array([self._added])}

    def restore(self, states: list[Rows], index: int, count: int) -> None:
        """Takes its share of the memories of the ranks that saved, who may have been others."""
        own = states[index] if len(states) == count else None
        if own is None:
            ages = np.concatenate([np.linspace(0, 1, len(each["viewers"])) for each in states])
            share = ages.argsort(kind="stable")[index::count]
            own = {name: np.concatenate([x[name] for x in states])[share] for name in self._rows}
            own["added"] = np.sum([each["added"] for each in states], axis=0) // count
        self._added = int(own["added"][0]) - len(own["viewers"])
        self.add(own)
