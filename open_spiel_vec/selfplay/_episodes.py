"""A run's unfinished episodes as tensors, so that a resumed run carries them on."""

import json

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Batch, BatchEnv, Snapshot, UsageError
from open_spiel_vec.selfplay._rollout import RolloutBuffer

Groups = dict[str, dict[str, Tensor]]


def save(env: BatchEnv, buffer: RolloutBuffer) -> Groups:
    """Empty for envs that cannot be captured without pickle, which a checkpoint never runs."""
    try:
        stored = {"snapshot": env.snapshot().__getstate__(), "layout": env.spec.packed_layout}
        text = json.dumps(stored, separators=(",", ":"))
    except (UsageError, TypeError):
        return {}
    waiting = {name: torch.from_numpy(array) for name, array in buffer._waiting().items()}
    return {
        "envs": {"json": torch.tensor(np.frombuffer(text.encode(), np.uint8))},
        "waiting": waiting,
    }


def restore(env: BatchEnv, buffer: RolloutBuffer, groups: Groups) -> Batch | None:
    """None if there are no episodes to carry on, or OpenSpiel has since changed the game."""
    if "envs" not in groups:
        return None
    stored = json.loads(groups["envs"]["json"].numpy().tobytes())
    if stored["layout"] != env.spec.packed_layout:
        return None
    snapshot = Snapshot.__new__(Snapshot)
    try:
        snapshot.__setstate__(stored["snapshot"])
        batch = env.restore(snapshot)
    except UsageError:
        return None
    if waiting := groups.get("waiting"):
        buffer._resume({name: tensor.numpy() for name, tensor in waiting.items()})
    return batch
