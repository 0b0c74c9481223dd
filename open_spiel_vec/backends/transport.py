"""How RemoteBackend starts, reaches and stops workers, which it knows by index."""

import abc
from typing import Any

from open_spiel_vec._contracts import Recipe
from open_spiel_vec._table import Layout, Table

# A worker's index with: a whole reply, b"" if part of a message moved, or None if it has gone.
Event = tuple[int, bytes | None]


class Transport(abc.ABC):
    """No method may block on a worker, except `poll` up to its time-out."""

    name: str
    pickles_envs: bool
    carries_tensors: bool
    shares_clock: bool

    @abc.abstractmethod
    def launch(self, index: int, recipe: Recipe) -> bytes | None:
        """Starts a worker, and returns the pickled recipe unless the worker already has it."""

    @abc.abstractmethod
    def boot_limit(self, step_limit: float) -> float:
        """The seconds that a worker may take to start and to import what the envs need."""

    def allocate(self, layout: Layout) -> Table:
        return Table(layout, borrowed={})

    def share(self, index: int) -> Any:
        """Gives the worker access to the table's tensors, and returns their address."""
        return None

    @abc.abstractmethod
    def post(self, index: int, message: bytes) -> None: ...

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
