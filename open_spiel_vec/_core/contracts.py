"""What an engine offers, wherever it runs. Ids count from the start of its block."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import Autoreset, EngineName, Options
from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._core.table import Table
from open_spiel_vec.snapshot import Episode, Position
from open_spiel_vec.spec import Spec

NativeBlock = Any
"""A Block of games/block/block.h."""


class Description(NamedTuple):
    engine: EngineName
    spec: Spec
    game_ids: list[str | None]
    """Each env's game's identity, or None if it holds no pyspiel game."""
    warnings: Sequence[str] = ()
    """Why a slower engine serves than could, for the user's own process to say."""


class UnbuiltState(NamedTuple):
    """A state as its moves, which are cheaper and safer to send. The caller's process builds it."""

    game: Game
    position: Position


class Engine(abc.ABC):
    """Raises EnvFailure when an env fails."""

    description: Description
    block: NativeBlock | None = None
    """While this is set, stepping it in C++ and then calling `note_endings` is just `step`."""
    is_watching = False
    """Whether a change to the caller's own Environments can unset `block` between calls."""

    @abc.abstractmethod
    def fit(self, layout: Layout) -> None:
        """Says, before any row is written, what the whole pool's rows are like."""

    @abc.abstractmethod
    def set_autoreset(self, autoreset: Autoreset) -> None: ...

    @abc.abstractmethod
    def seed(self, env: int, key: int, afresh: bool = True) -> None:
        """Restarts the env's stream. With `afresh`, a Game that remembers its past forgets it."""

    @abc.abstractmethod
    def reset(self, table: Table, ids: np.ndarray, starts: Sequence[State | None]) -> None: ...

    @abc.abstractmethod
    def step(self, table: Table, ids: np.ndarray, actions: np.ndarray) -> None:
        """The caller has checked that the actions are legal."""

    def note_endings(self, table: Table, ids: np.ndarray) -> None:  # noqa: B027
        """With `record`, puts the history of each episode that just ended in `table.notes`."""

    @abc.abstractmethod
    def load(self, env: int, episode: Episode) -> None:
        """Makes the env stand where `episode` says, and writes no row."""

    @abc.abstractmethod
    def capture(self, table: Table, ids: np.ndarray) -> Sequence[Episode]:
        """Raises UsageError for an env that it cannot capture."""

    @abc.abstractmethod
    def check_restorable(self, ids: np.ndarray) -> None:
        """Raises UsageError for an env that `restore` cannot take."""

    @abc.abstractmethod
    def check_stored(self, env: int, episode: Episode) -> None:
        """Raises UsageError unless the env's game could have played the episode."""

    @abc.abstractmethod
    def restore(
        self, table: Table, ids: np.ndarray, episodes: Sequence[Episode], picks: np.ndarray
    ) -> None:
        """Env `ids[i]` becomes `episodes[picks[i]]`, and its row is written."""

    @abc.abstractmethod
    def get_state(self, env: int) -> State | UnbuiltState | None:
        """A copy that shares nothing with the env, or None if it has no state."""

    def played_by(self, env: int) -> EngineName:
        """Whose rules play the env's present episode."""
        return self.description.engine

    def follow_callers_envs(self) -> None:  # noqa: B027
        """Says that the Environments are the caller's own objects, which it may look at."""

    def close(self) -> None:  # noqa: B027
        """Called in workers only: envs in the user's own process are the user's to close."""


class Recipe(Protocol):
    """Builds the engine for some consecutive envs, wherever they are to run."""

    options: Options
    num_envs: int
    first_id: int

    def part(self, start: int, stop: int) -> Self: ...

    def known_games(self) -> list[Game]:
        """Games that a worker holds too, so that they need not be sent again."""

    def needs_registrations(self) -> bool: ...

    def build(self, generation: int = 0) -> Engine: ...

    def combine(self, parts: Sequence[Description]) -> tuple[Description, Layout]:
        """Checks that the parts agree, and that their arrays fit in memory."""
