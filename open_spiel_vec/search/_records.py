"""What a search gives to its evaluator, and what it returns."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True, eq=False)
class Leaves:
    """N positions that await a value, in the form of the pool's rows. They are yours to keep."""

    info_state: np.ndarray
    """float32 [N, D] for the player to move, or [N, P, D] for all players; or packed."""
    legal_mask: np.ndarray
    """bool [N, A], or packed."""
    current_player: np.ndarray
    """int32 [N]: always a player, since chance and endings need no evaluator."""
    env_ids: np.ndarray
    """int32 [N]: whose tree each leaf is in."""
    memory: np.ndarray | None = None
    """float32 [N, M]: what each mover has kept so far, for an `evaluate` with a `memory_size`."""

    def __len__(self) -> int:
        return len(self.env_ids)


Evaluate = Callable[[Leaves], tuple[ArrayLike, ...]]
"""Gives logits [N, A], each seat's return from there on [N, P], and with memory the new one."""


@dataclasses.dataclass(frozen=True, eq=False)
class SearchResult:
    """One row for each env that was searched. An ended env has action -1, and zeros elsewhere."""

    env_ids: np.ndarray
    """int32 [B]"""
    actions: np.ndarray
    """int64 [B]"""
    policy: np.ndarray
    """float32 [B, A]: the improved policy, which is the training target."""
    visits: np.ndarray
    """int32 [B, A]: with those of a subtree that was kept."""
    values: np.ndarray
    """float32 [B, P]: each seat's return from here on, if the mover follows `policy`."""
    action_values: np.ndarray | None = None
    """float32 [B, A]: each move's return to the mover, or NaN if it was not tried. This and the
    fields below need `run(details=True)`."""
    priors: np.ndarray | None = None
    """float32 [B, A]: each move's probability before the search, with any noise of PUCT."""
    lines: list[list[int]] | None = None
    """The chosen action and the best play after it, with the outcomes of any chance."""
    is_proven: np.ndarray | None = None
    """bool [B]: whether `solve` found the exact value."""

    def __len__(self) -> int:
        return len(self.env_ids)
