"""A run's episodes: counts the finished ones, and stores the others for a resumed run."""

import json
import time

import numpy as np
import torch

from open_spiel_vec import Batch, BatchEnv, Snapshot, UsageError
from open_spiel_vec.selfplay._network import Groups


class Tally:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._returns: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []

    def step(self, env: BatchEnv, actions: np.ndarray) -> Batch:
        started = time.perf_counter()
        batch = env.step(actions)
        self._seconds += time.perf_counter() - started
        ended = batch.terminated | batch.truncated
        self._returns.append(batch.episode_returns[ended, 0])
        self._lengths.append(batch.episode_lengths[ended])
        return batch

    def metrics(self) -> dict[str, float]:
        metrics = {"env_seconds": self._seconds, "episodes": sum(map(len, self._lengths))}
        if metrics["episodes"]:
            metrics["first_seat_return"] = float(np.concatenate(self._returns).mean())
            metrics["episode_length"] = float(np.concatenate(self._lengths).mean())
        return metrics


def save(env: BatchEnv) -> Groups:
    """Empty for envs that cannot be captured without pickle, which a checkpoint never runs."""
    try:
        stored = {"snapshot": env.snapshot().__getstate__(), "layout": env.spec.packed_layout}
        text = json.dumps(stored, separators=(",", ":"))
    except (UsageError, TypeError):
        return {}
    return {"envs": {"json": torch.tensor(np.frombuffer(text.encode(), np.uint8))}}


def restore(env: BatchEnv, groups: Groups) -> Batch | None:
    """None if there are no episodes to carry on, or OpenSpiel has since changed the game."""
    if "envs" not in groups:
        return None
    stored = json.loads(groups["envs"]["json"].numpy().tobytes())
    if stored["layout"] != env.spec.packed_layout:
        return None
    snapshot = Snapshot.__new__(Snapshot)
    try:
        snapshot.__setstate__(stored["snapshot"])
        return env.restore(snapshot)
    except UsageError:
        return None
