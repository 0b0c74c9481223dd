"""Lets the user reach the Environments."""

import abc
import dataclasses
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Generic

import numpy as np

from open_spiel_vec._core.calls import Answer, Call, Raised
from open_spiel_vec._core.contracts import Engine
from open_spiel_vec._core.protocols import TERMINAL, Environment, State
from open_spiel_vec._core.table import Table, select
from open_spiel_vec._engines.python.drivers import Driver
from open_spiel_vec._engines.python.engine import PythonEngine
from open_spiel_vec.errors import EnvFailure


class Reachable(Engine):
    @abc.abstractmethod
    def environment(self, i: int) -> Environment:
        """That env as it stands, to be read and not changed."""

    @abc.abstractmethod
    def holder(self, ids: np.ndarray) -> "ReachableEngine":
        """The engine that drives those envs' Environments from now on."""


@dataclasses.dataclass(frozen=True)
class Read(Call[Answer], Generic[Answer]):
    """`function(env, *args)` for each Environment, where that changes none."""

    function: Callable[..., Answer]
    args: tuple[object, ...] = ()
    runs_users_code = True

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[Answer | Raised]:
        assert isinstance(engine, Reachable)
        return [_attempt(self.function, engine.environment(i), *self.args) for i in ids.tolist()]


class Change(Call[object]):
    """Something done to each Environment, which the next step respects."""

    writes = "positions"
    runs_users_code = True
    method: str | None = None

    @abc.abstractmethod
    def apply(self, env: Environment) -> object: ...

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[object]:
        assert isinstance(engine, Reachable)
        return engine.holder(ids).change(table, ids, self)


@dataclasses.dataclass(frozen=True)
class SetAttribute(Change):
    name: str
    value: object

    def apply(self, env: Environment) -> None:
        setattr(env, self.name, self.value)


@dataclasses.dataclass(frozen=True)
class CallMethod(Change):
    args: tuple[object, ...]
    kwargs: dict[str, object]
    method: str = ""

    def apply(self, env: Environment) -> object:
        return getattr(env, self.method)(*self.args, **self.kwargs)


def _attempt(function: Callable[..., Answer], *args: object) -> Answer | Raised:
    try:
        return function(*args)
    except Exception as error:
        return Raised(error, traceback.format_exc())


def _position(driver: Driver) -> tuple[State | None, int]:
    state = driver.state
    return state, 0 if state is None else len(state.history())


class ReachableEngine(PythonEngine, Reachable):
    def environment(self, i: int) -> Environment:
        return self.drivers[i].env

    def holder(self, ids: np.ndarray) -> "ReachableEngine":
        return self

    def change(self, table: Table, ids: np.ndarray, change: Change) -> list[object]:
        results = []
        for i in ids.tolist():
            before = _position(self.drivers[i])
            results.append(_attempt(change.apply, self.drivers[i].env))
            try:
                self._follow(i, before, change.method, results[-1])
            except Exception as error:
                raise EnvFailure(i, error) from error
        self._write_positions(table, ids)
        return results

    def _follow(
        self, i: int, before: tuple[State | None, int], method: str | None, result: Any
    ) -> None:
        old = self.drivers[i]
        driver = self.drivers[i] = self._driver_for(old.env)
        driver.dealer = old.dealer
        state, length = _position(driver)
        is_new = state is not before[0]
        if is_new and driver.inside and state is not None:  # The caller may hold it too.
            driver.inside.state = state.clone()
        stepped = method in ("reset", "step") and hasattr(result, "step_type")
        if stepped or (state is not None and (is_new or length != before[1])):
            driver.carry_on(result if stepped else None)
            if is_new or not self._exists[i] or (stepped and result.first()):
                self._note_beginning(i)
            else:
                self._lengths[i] += 1
                self._returns[i] += driver.rewards()
            self._ended[i] = stepped and result.last()
        elif self._exists[i]:
            sets_state = method == "set_state" and hasattr(old.env, "get_time_step")
            driver.carry_on(None if sets_state and state is None else old.time_step)
            self._ended[i] = self._ended[i] and not (sets_state and driver.player != TERMINAL)
        if self._ended[i]:
            driver.player = TERMINAL

    def _write_positions(self, table: Table, ids: np.ndarray) -> None:
        """Leaves tensors and masks alone: the user may still be reading them."""
        envs, rows = ids.tolist(), select(ids)
        self._write_legality(table, envs, rows)
        self._write_totals(table, envs, rows)
