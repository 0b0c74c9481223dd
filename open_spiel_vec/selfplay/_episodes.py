"""A run's episodes: counts the finished ones, and stores the others for a resumed run."""

import collections
import json
import time
from typing import Any

import numpy as np
import torch

from open_spiel_vec import Batch, BatchEnv, Spec, UsageError, snapshot
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._system import headers
from open_spiel_vec._system.packing import Packing

_REPACKED_ROWS = 4096


class Tally:
    def __init__(self) -> None:
        self._sums: dict[str, float] = collections.defaultdict(float)

    def step(self, env: BatchEnv, actions: np.ndarray) -> Batch:
        started, sums = time.perf_counter(), self._sums
        batch = env.step(actions)
        sums["env_seconds"] += time.perf_counter() - started
        ended = (batch.terminated | batch.truncated).nonzero()[0]
        sums["steps"] += len(env)
        sums["episodes"] += len(ended)
        sums["first_seat_return"] += float(batch.episode_returns[ended, 0].sum())
        sums["episode_length"] += float(batch.episode_lengths[ended].sum())
        return batch

    def add(self, sums: dict[str, float]) -> None:
        """For steps that were not made in a pool."""
        for name, value in sums.items():
            self._sums[name] += value

    def take(self) -> dict[str, float]:
        sums, self._sums = self._sums, collections.defaultdict(float)
        return dict(sums)


def save(env: BatchEnv) -> Groups:
    """Empty for envs that cannot be captured without pickle, which a checkpoint never runs."""
    try:
        stored = {"snapshot": snapshot.to_json(env.snapshot()), "layout": env.spec.packed_layout}
    except UsageError:
        return {}
    text = json.dumps(stored | {"open_spiel": headers.version()}, separators=(",", ":"))
    return {"envs": {"json": torch.tensor(np.frombuffer(text.encode(), np.uint8))}}


def repacked(views: np.ndarray, groups: Groups, spec: Spec) -> np.ndarray:
    """Rows that were saved beside those envs. An edit to an own game may change their layout."""
    layout = _stored(groups)["layout"] if "envs" in groups else spec.packed_layout
    if layout == spec.packed_layout:
        return views
    parts = np.array_split(views, 1 + len(views) // _REPACKED_ROWS)
    return np.concatenate([spec.pack(Packing.parse(layout).unpack(each)) for each in parts])


def _stored(groups: Groups) -> Any:
    return json.loads(groups["envs"]["json"].numpy().tobytes())


def restore(env: BatchEnv, groups: Groups) -> Batch | None:
    """None if there are no episodes to carry on, or OpenSpiel has since changed the game."""
    if "envs" not in groups:
        return None
    stored = _stored(groups)
    if stored["layout"] != env.spec.packed_layout:
        return None
    try:
        return env.restore(snapshot.from_json(stored["snapshot"]))
    except UsageError:
        if stored.get("open_spiel", "2.0.2") == headers.version():
            raise
        return None
