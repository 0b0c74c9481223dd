"""All that a pool asks of engines but to step. A backend runs a Call wherever the envs live."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from open_spiel_vec._core.contracts import Engine, UnbuiltState
from open_spiel_vec._core.options import Autoreset
from open_spiel_vec._core.protocols import State
from open_spiel_vec._core.table import Table
from open_spiel_vec.snapshot import Episode

Answer = TypeVar("Answer")
Writes = Literal["nothing", "positions", "rows"]
"""What a call changes in the table. "positions" is all but the tensors and masks."""
Keys = Sequence[int | None]
"""For each env, the key of a new random stream, or None to keep its own."""


class Raised(NamedTuple):
    """An answer that is an exception for the caller. The pool goes on."""

    error: BaseException
    trace: str = ""


class Call(abc.ABC, Generic[Answer]):
    writes: ClassVar[Writes] = "nothing"
    runs_users_code: ClassVar[bool] = False
    """Then it may kill a worker, or fail to unpickle, through no fault of ours."""

    def part(self, places: list[int]) -> Self:
        """The same call for the envs at those places among its ids."""
        return self

    @abc.abstractmethod
    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[Answer | Raised]:
        """One answer for each env, or none at all. UsageError means that nothing changed."""


def _reseed(engine: Engine, ids: np.ndarray, keys: Keys, afresh: bool) -> None:
    for env, key in zip(ids.tolist(), keys, strict=False):
        if key is not None:
            engine.seed(env, key, afresh)


def _pick(values: Sequence[Answer], places: list[int]) -> list[Answer]:
    return [values[place] for place in places] if values else []


@dataclasses.dataclass(frozen=True)
class Reset(Call[None]):
    starts: Sequence[State | None] = ()
    keys: Keys = ()
    writes = "rows"

    def part(self, places: list[int]) -> Self:
        return type(self)(_pick(self.starts, places), _pick(self.keys, places))

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        _reseed(engine, ids, self.keys, afresh=True)
        engine.reset(table, ids, self.starts or [None] * len(ids))
        return ()


@dataclasses.dataclass(frozen=True)
class Restore(Call[None]):
    episodes: Sequence[Episode]
    picks: np.ndarray
    keys: Keys = ()
    writes = "rows"

    def part(self, places: list[int]) -> Self:
        used, picks = np.unique(self.picks[places], return_inverse=True)
        episodes = _pick(self.episodes, used.tolist())
        return type(self)(episodes, picks.astype(np.int32), _pick(self.keys, places))

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        engine.restore(table, ids, self.episodes, self.picks)
        _reseed(engine, ids, self.keys, afresh=False)
        return ()


class CheckRestorable(Call[None]):
    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        engine.check_restorable(ids)
        return ()


@dataclasses.dataclass(frozen=True)
class CheckStored(Call[None]):
    episodes: Sequence[Episode]

    def part(self, places: list[int]) -> Self:
        return type(self)(_pick(self.episodes, places))

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        for env, episode in zip(ids.tolist(), self.episodes, strict=True):
            engine.check_stored(env, episode)
        return ()


class Capture(Call[Episode]):
    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[Episode]:
        return engine.capture(table, ids)


@dataclasses.dataclass(frozen=True)
class Inherit(Call[None]):
    """Takes over the totals of a dead worker's episodes, which the next step cuts short."""

    episodes: Sequence[Episode]

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        for env, episode in zip(ids.tolist(), self.episodes, strict=True):
            engine.load(env, episode)
        return ()


class GetStates(Call[State | UnbuiltState | None]):
    def run(
        self, engine: Engine, table: Table, ids: np.ndarray
    ) -> Sequence[State | UnbuiltState | None]:
        return list(map(engine.get_state, ids.tolist()))


@dataclasses.dataclass(frozen=True)
class SetAutoreset(Call[None]):
    autoreset: Autoreset

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        engine.set_autoreset(self.autoreset)
        return ()
