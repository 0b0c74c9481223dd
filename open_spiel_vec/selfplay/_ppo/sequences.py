"""Deals a rollout into minibatches of whole sequences, for a network with memory."""

from collections.abc import Iterator

import numpy as np
import torch

from open_spiel_vec.selfplay._ppo.record import Rollout


def dealt(rollout: Rollout, parts: int) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Rows and counts, as `unrolled` takes them. A sequence is one seat's share of an episode."""
    seats = np.stack([rollout.positions.seats, rollout.columns["env_ids"]])
    order = np.lexsort(seats)  # It is stable, so each seat's rows stay in order of time.
    is_other_seat = np.diff(seats[:, order], prepend=-1).any(axis=0)
    starts = np.flatnonzero(rollout.columns["is_first"][order] | is_other_seat)
    lengths = np.diff(starts, append=len(order))
    for chosen in np.array_split(torch.randperm(len(starts)).numpy(), parts):
        chosen = chosen[np.argsort(-lengths[chosen], kind="stable")]
        steps = np.arange(lengths[chosen].max(initial=0))[:, None]
        is_held = steps < lengths[chosen]
        yield order[(starts[chosen] + steps)[is_held]], is_held.sum(axis=1).tolist()
