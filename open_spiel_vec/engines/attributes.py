"""Lets the user reach the Environments of the Python engine."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from open_spiel_vec._contracts import Raised
from open_spiel_vec._table import TERMINAL, Table, select
from open_spiel_vec.engines import drivers
from open_spiel_vec.engines.python import PythonEngine
from open_spiel_vec.errors import EnvFailure


def look_up(env: Any, name: str) -> tuple[bool, Any]:
    """Whether the attribute is a method, and its value if it is not."""
    value = getattr(env, name)
    return (True, None) if inspect.ismethod(value) else (False, value)


def call_method(env: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return getattr(env, name)(*args, **kwargs)


def discounts(env: Any) -> list[float] | None:
    return getattr(drivers.find_environment(env), "_discounts", None)


def current_time_step(env: Any) -> Any:
    """None if the env has no episode, as after a restart."""
    has_none = getattr(drivers.find_environment(env), "_state", True) is None
    return None if has_none else env.get_time_step()


def _position(driver: drivers.Driver) -> tuple[Any, int]:
    state = getattr(driver.inner, "_state", None)
    return state, 0 if state is None else len(state.history())


class ReachableEngine(PythonEngine):
    def read(
        self, table: Table, ids: np.ndarray, unused: Sequence[Any], function: Any, *args: Any
    ) -> list[Any]:
        """`function(env, *args)` for each env, where that changes none."""
        return [_attempt(function, self._drivers[i].env, *args) for i in ids.tolist()]

    def change(
        self, table: Table, ids: np.ndarray, arguments: Sequence[Any], function: Any
    ) -> list[Any]:
        """`function(env, *its arguments)` for each env. The next step respects what it did."""
        results = []
        for i, args in zip(ids.tolist(), arguments, strict=True):
            before = _position(self._drivers[i])
            results.append(_attempt(function, self._drivers[i].env, *args))
            moved_by = args[0] if function is call_method else None
            try:
                self._follow(i, before, moved_by, results[-1])
            except Exception as error:
                raise EnvFailure(i, error) from error
        self._write_position(table, ids)
        return results

    def _follow(self, i: int, before: tuple[Any, int], method: str | None, result: Any) -> None:
        old = self._drivers[i]
        driver = self._drivers[i] = self._driver_for(i, old.env)
        driver.load_seeded = old.load_seeded
        state, length = _position(driver)
        is_new = state is not before[0]
        if is_new and state is not None:  # The caller, or another env, may hold it too.
            driver.inner._state = state.clone()
        stepped = method in ("reset", "step") and hasattr(result, "step_type")
        if stepped or (state is not None and (is_new or length != before[1])):
            driver.adopt(result if stepped else None)
            if is_new or not self._exists[i] or (stepped and result.first()):
                self._note_beginning(i)
            else:
                self._lengths[i] += 1
                self._returns[i] += driver.rewards()
            self._ended[i] = stepped and result.last()
        elif self._exists[i]:
            sets_state = method == "set_state" and hasattr(old.env, "get_time_step")
            driver.adopt(None if sets_state and state is None else old.time_step)
            self._ended[i] = self._ended[i] and not (sets_state and driver.player != TERMINAL)
        if self._ended[i]:
            driver.player = TERMINAL

    def adopt(self, table: Table, ids: np.ndarray, unused: Sequence[Any]) -> list[Any]:
        """Carries on the episodes that envs were in when the user handed them over."""
        for i in ids.tolist():
            driver = self._drivers[i]
            if self._ended[i] and not getattr(driver.inner or driver.env, "_should_reset", True):
                try:
                    driver.adopt()
                except Exception as error:
                    raise EnvFailure(i, error) from error
                self._note_beginning(i)
        self._write_position(table, ids)
        return [None] * len(ids)

    def _write_position(self, table: Table, ids: np.ndarray) -> None:
        """Leaves tensors and masks alone: the user may still be reading them."""
        envs, rows = ids.tolist(), select(ids)
        self._write_legality(table, envs, rows)
        table.episode_lengths[rows] = [self._lengths[i] for i in envs]
        table.episode_returns[rows] = self._returns[rows]
        table.terminated[rows] = table.truncated[rows] = False


def _attempt(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        return Raised(error, traceback.format_exc())
