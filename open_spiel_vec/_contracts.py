"""What engines and backends know of each other. Ids count from the start of a block."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from open_spiel_vec._options import Options
from open_spiel_vec._table import Layout, Table
from open_spiel_vec.spec import Spec


class Description(NamedTuple):
    engine: str
    spec: Spec
    game_ids: list[str | None]
    """Each env's `_catalog.identity`, or None if it cannot start from a pyspiel state."""


class Raised(NamedTuple):
    """An exception that belongs to the caller of an attribute call. The pool goes on."""

    error: BaseException
    trace: str


class Engine(abc.ABC):
    """Raises EnvFailure when an env fails."""

    description: Description
    block: Any = None
    """A compiled engine's C++ block, which threads can step without the GIL."""

    @abc.abstractmethod
    def step(
        self, table: Table, ids: np.ndarray, actions: np.ndarray, may_reset: bool = False
    ) -> None:
        """The caller has checked that the actions are legal.

        `may_reset` allows this one step to act as under "same_step", which saves a round trip.
        """

    @abc.abstractmethod
    def reset(self, table: Table, ids: np.ndarray, states: Sequence[Any], seed: int | None) -> None:
        """`states` holds a start position, or None, for each id."""

    @abc.abstractmethod
    def inherit(self, table: Table, ids: np.ndarray, episodes: Sequence[Any]) -> None:
        """Takes over each (ended, length, returns) from a dead worker; the next step cuts it."""

    @abc.abstractmethod
    def get_states(self, table: Table, ids: np.ndarray, unused: Sequence[Any]) -> list[Any]:
        """A copy of each env's state, or None if it has none."""

    def close(self) -> None:  # noqa: B027
        """Called in workers only: envs in the user's own process are the user's to close."""


class Recipe(Protocol):
    """Builds the engine for some consecutive envs, wherever they are to run."""

    options: Options
    num_envs: int
    first_id: int

    def part(self, start: int, stop: int) -> "Recipe": ...

    def known_games(self) -> list[Any]:
        """Games that a worker holds too, so that they need not be sent again."""

    def needs_registrations(self) -> bool: ...

    def build(self, generation: int = 0) -> Engine: ...

    def combine(self, parts: Sequence[Description]) -> tuple[Description, Layout]:
        """Checks that the parts agree, and that their arrays fit in memory."""
