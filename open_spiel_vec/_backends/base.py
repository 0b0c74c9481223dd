"""What every backend offers the pool. Ids are int32 arrays of distinct, idle envs."""

import abc
from collections.abc import Sequence

import numpy as np

from open_spiel_vec._core.calls import Answer, Call, Raised
from open_spiel_vec._core.contracts import Description, NativeBlock
from open_spiel_vec._core.options import BackendName
from open_spiel_vec._core.table import Table

# How often a waiting caller looks for a dead worker, a missed deadline or `close`.
TICK = 0.05


class Backend(abc.ABC):
    name: BackendName
    description: Description
    table: Table
    restarts, num_threads = 0, 1
    halted = False
    """Set from any thread, to make a waiting call give up."""

    @abc.abstractmethod
    def step(self, ids: np.ndarray, actions: np.ndarray) -> None:
        """Steps every env, and returns when all their rows are in the table."""

    @abc.abstractmethod
    def send(self, ids: np.ndarray, actions: np.ndarray) -> None: ...

    @abc.abstractmethod
    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        """The sent envs whose rows have arrived, oldest first. There may be under `wanted`."""

    @abc.abstractmethod
    def call(self, call: Call[Answer], ids: np.ndarray) -> Sequence[Answer | Raised]:
        """Runs it wherever those envs live."""

    def own_block(self) -> NativeBlock | None:
        """One in this process that holds all the envs, which the user cannot reach."""
        return None

    def worker_pids(self) -> list[int]:
        return []

    @abc.abstractmethod
    def close(self) -> None:
        """Frees all that it holds. It may be called again."""

    def abandon(self) -> None:  # noqa: B027
        """Does as much of `close` as is safe while another call is still running."""
