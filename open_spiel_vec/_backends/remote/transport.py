"""How RemoteBackend starts, reaches and stops workers, which it knows by index."""

import abc

import numpy as np

from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import BackendName
from open_spiel_vec._core.table import Table

# A worker's index with: a whole reply, b"" if part of a message moved, or None if it has gone.
Event = tuple[int, bytes | None]


class Transport(abc.ABC):
    """No method may block on a worker, except up to its `timeout`."""

    name: BackendName
    pickles_envs: bool
    carries_tensors: bool
    shares_clock: bool

    @abc.abstractmethod
    def launch(self, index: int, recipe: Recipe) -> bytes | None:
        """Starts a worker, and returns the pickled recipe unless the worker already has it."""

    @abc.abstractmethod
    def boot_limit(self, step_limit: float) -> float:
        """The seconds that a worker may take to start and to import what the envs need."""

    def allocate(self, layout: Layout, edges: list[int]) -> Table:
        """Worker `i` hosts the envs from `edges[i]` to `edges[i + 1]`."""
        return Table(layout, borrowed={})

    def share(self, index: int) -> str | None:
        """Gives the worker access to the table's tensors, and returns their address."""
        return None

    @abc.abstractmethod
    def post(self, index: int, message: bytes, written: int) -> None:
        """`written` is how much of it `step_directly` has sent."""

    def step_directly(self, actions: np.ndarray, timeout: float) -> list[tuple[int, int]] | None:
        """Steps all workers, which are idle, without Python. None if it has no way to.

        Returns those whose rows it did not get, each with how much it sent them.
        """
        return None

    @abc.abstractmethod
    def poll(self, timeout: float) -> list[Event]: ...

    def has_died(self, index: int) -> bool:
        """Catches the deaths that `poll` can miss."""
        return False

    def pid(self, index: int) -> int | None:
        return None

    @abc.abstractmethod
    def kill(self, index: int, has_died: bool) -> tuple[int | None, str]:
        """Returns the exit code, and words for how the worker ended."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def abandon(self) -> None:
        """Kills the workers. Safe while another thread is in any other method."""
