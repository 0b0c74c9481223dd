"""A run's episodes: counts the finished ones, and stores the others for a resumed run."""

import collections
import json
import time

import numpy as np
import torch

from open_spiel_vec import Batch, BatchEnv, UsageError, snapshot
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._system import headers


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


def restore(env: BatchEnv, groups: Groups) -> Batch | None:
    """None if there are no episodes to carry on, or OpenSpiel has since changed the game."""
    if "envs" not in groups:
        return None
    stored = json.loads(groups["envs"]["json"].numpy().tobytes())
    if stored["layout"] != env.spec.packed_layout:
        return None
    try:
        return env.restore(snapshot.from_json(stored["snapshot"]))
    except UsageError:
        if stored.get("open_spiel", "2.0.2") == headers.version():
            raise
        return None
