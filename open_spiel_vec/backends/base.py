"""What every backend offers the pool. Ids are int32 arrays of distinct, idle envs."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from open_spiel_vec._contracts import Description
from open_spiel_vec._table import Table

# How often a waiting caller looks for a dead worker, a missed deadline or `close`.
TICK = 0.05


class Backend(abc.ABC):
    name: str
    description: Description
    table: Table
    restarts = 0
    halted = False
    """Set from any thread, to make a waiting call give up."""

    @abc.abstractmethod
    def step(self, ids: np.ndarray, actions: np.ndarray, may_reset: bool) -> None:
        """Steps every env, and returns when all their rows are in the table."""

    @abc.abstractmethod
    def send(self, ids: np.ndarray, actions: np.ndarray) -> None: ...

    @abc.abstractmethod
    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        """The sent envs whose rows have arrived, oldest first. There may be under `wanted`."""

    @abc.abstractmethod
    def call(self, method: str, ids: np.ndarray, per_env: Sequence[Any], *args: Any) -> list[Any]:
        """Runs `engine.method(table, ids, per_env, *args)` wherever those envs live."""

    def worker_pids(self) -> list[int]:
        return []

    def close(self) -> None:  # noqa: B027
        pass

    def abandon(self) -> None:  # noqa: B027
        """Does as much of `close` as is safe while another call is still running."""
