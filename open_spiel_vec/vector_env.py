"""The drop-in for OpenSpiel's SyncVectorEnv."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from open_spiel.python import rl_environment

from open_spiel_vec import _checks
from open_spiel_vec._front import Front
from open_spiel_vec._options import Options
from open_spiel_vec._pool import Pool
from open_spiel_vec._table import TERMINAL
from open_spiel_vec._time_steps import TimeStepReader
from open_spiel_vec.engines import attributes, drivers, recipes
from open_spiel_vec.errors import UsageError

__all__ = ["AsyncVectorEnv"]

StepResult = tuple[list[Any], list[Any], list[bool], list[Any]]
_FIXED_OPTIONS = {"players": "all", "autoreset": "next_step"}
# What no step can change, so that a local Environment may answer for the one in a worker.
_CONSTANTS = frozenset(
    {"_game", "game", "name", "num_players", "_num_players", "is_turn_based", "use_observation"}
    | {"num_actions_per_step", "max_game_length", "observation_spec", "action_spec"}
)


def _options(given: dict[str, Any]) -> Options:
    known = {field.name for field in dataclasses.fields(Options)} - {"wants_time_steps"}
    if unknown := sorted(set(given) - known):
        raise UsageError(f"unknown option {unknown[0]!r}; the options are {sorted(known)}")
    for name, value in _FIXED_OPTIONS.items():
        if given.get(name) not in (None, value):
            raise UsageError(
                f"AsyncVectorEnv always has {name}={value!r}, as SyncVectorEnv does. "
                f"Use step(..., reset_if_done=True), or make()."
            )
    chosen: dict[str, Any] = {"engine": "python", "backend": "process", **given, **_FIXED_OPTIONS}
    return Options(**chosen, wants_time_steps=True)


class _Reach:
    """Attribute calls, for the pool and for its `envs`, which must not keep the pool in a cycle."""

    def __init__(self, pool: Pool[list[Any]], reader: TimeStepReader) -> None:
        self.pool, self._reader = pool, reader

    def read_discounts(self, ids: list[int]) -> None:
        if self.pool.description.engine == "python":
            for env, found in zip(ids, self.pool.read_envs(ids, attributes.discounts), strict=True):
                self._reader.discounts[env] = list(found or self._reader.discounts[env])

    def change(self, indices: Any, function: Any, *args: Any) -> list[Any]:
        pool = self.pool
        ids = (
            pool.all_ids if indices is None else _checks.env_ids(indices, pool.num_envs)
        ).tolist()
        self._reader.must_ask.update(ids)
        results = pool.change_envs(ids, function, *args)
        self.read_discounts(ids)
        return results


class _EnvProxy:
    """Stands in for an Environment that lives in a worker."""

    def __init__(self, reach: _Reach, index: int, twin: Any) -> None:
        vars(self).update(_reach=reach, _index=index, _twin=twin)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _CONSTANTS and self._twin is not None:
            return getattr(self._twin, name)
        reach, index = self._reach, self._index
        ((is_method, value),) = reach.pool.read_envs(index, attributes.look_up, name)
        if is_method:
            return lambda *a, **kw: reach.change(index, attributes.call_method, name, a, kw)[0]
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        self._reach.change(self._index, setattr, name, value)


class AsyncVectorEnv(Front):
    """SyncVectorEnv's interface and values, with the games in worker processes.

    Takes what `make` takes. A TimeStep's `info_state` is an array of shape [P, D], or lists if
    `as_lists` is set.
    """

    _pool: Pool[list[Any]]

    def __init__(
        self, envs: Any, num_envs: int | None = None, *, as_lists: bool = False, **options: Any
    ) -> None:
        recipe = recipes.for_source(envs, num_envs, _options(options))
        self._reader = TimeStepReader(as_lists)
        self._pool = Pool(recipe, self._reader)
        self._reach = _Reach(self._pool, self._reader)
        self._has_adopted = False
        self._reset_if_done = False
        self._reader.discounts = [[1.0] * self.num_players] * len(self)
        if isinstance(recipe, recipes.GameRecipe):
            kind = rl_environment.ObservationType[self.spec.observation_type.upper()]
            twins = [rl_environment.Environment(recipe.game, observation_type=kind)] * len(self)
        else:
            twins = [env if drivers.looks_like_env(env) else None for env in envs]
            self._reach.read_discounts(list(range(len(self))))
        self.envs = [_EnvProxy(self._reach, index, twin) for index, twin in enumerate(twins)]
        self._observation_spec = self.envs[0].observation_spec()

    @property
    def num_players(self) -> int:
        return self.spec.num_players

    def observation_spec(self) -> dict[str, Any]:
        return dict(self._observation_spec)

    def _change(self, indices: Any, function: Any, *args: Any) -> list[Any]:
        return self._reach.change(indices, function, *args)

    def _adopt(self) -> None:
        if not self._has_adopted:
            self._pool.adopt()
            self._reader.must_ask.update(range(len(self)))
            self._has_adopted = True

    def reset(
        self,
        envs_to_reset: Sequence[Any] | None = None,
        *,
        seed: int | None = None,
        states: Sequence[Any] | None = None,
    ) -> list[Any]:
        """Resets the flagged envs, and returns a TimeStep for every env.

        `states` holds a start position, or None, for each env that is reset.
        """
        if envs_to_reset is None:
            time_steps = self._pool.reset(None, seed, states)
            self._has_adopted = True
            return time_steps
        if not hasattr(envs_to_reset, "__len__") or len(envs_to_reset) != len(self):
            raise UsageError(f"envs_to_reset must hold one flag for each of the {len(self)} envs")
        if self._pool.num_pending:
            raise UsageError("cannot reset with steps in flight; call step_wait first")
        self._adopt()
        return self._fill_in([None] * len(self), envs_to_reset, seed, states)

    def _fill_in(
        self, time_steps: list[Any], flags: Sequence[Any], seed: Any = None, states: Any = None
    ) -> list[Any]:
        """Replaces each None: by a reset where flagged, and else by the env's present TimeStep."""
        missing = [env for env, time_step in enumerate(time_steps) if time_step is None]
        chosen = [env for env in missing if flags[env]]
        asked = [env for env in missing if not flags[env] and env in self._reader.must_ask]
        found = self._ask(asked) if asked else {}
        if chosen or seed is not None or states is not None:
            found.update(zip(chosen, self._pool.reset(chosen, seed, states), strict=True))
        if rest := [env for env in missing if env not in found]:
            found.update(zip(rest, self._pool.reread(rest), strict=True))
        for env, time_step in found.items():
            time_steps[env] = time_step
        return time_steps

    def _ask(self, ids: list[int]) -> dict[int, Any]:
        """What `get_time_step` gives, which is never FIRST."""
        own = [None] * len(ids)
        if self.engine == "python":
            own = self._pool.read_envs(ids, attributes.current_time_step)
        answers = {}
        for env, row, time_step in zip(ids, self._pool.reread(ids), own, strict=True):
            is_over = self._pool.table.current_player[env] == TERMINAL
            if time_step is not None and not (is_over and "truncated" in row.observations):
                row = self._reader.from_env(time_step)
            elif row.first():
                if is_over:
                    raise UsageError(f"env {env} has no episode to report; reset it too")
                rewards, discounts = [0.0] * self.num_players, self._reader.discounts[env].copy()
                row = rl_environment.TimeStep(
                    row.observations, rewards, discounts, rl_environment.StepType.MID
                )
            answers[env] = row
        self._reader.must_ask.update(ids)
        return answers

    def _actions(self, step_outputs: Any) -> Any:
        if not self._has_adopted:
            self._adopt()
        if isinstance(step_outputs, np.ndarray) and step_outputs.dtype != object:
            return step_outputs
        if not hasattr(step_outputs, "__len__") or len(step_outputs) != len(self):
            raise UsageError(f"expected a step output or action for each of the {len(self)} envs")
        actions = [getattr(output, "action", output) for output in step_outputs]
        if not self.spec.is_simultaneous and set(map(type, actions)) == {int}:
            return actions
        can_move: Any = self._pool.table.legal_bits.any(axis=-1).tolist()
        return list(map(_bare, actions, can_move))

    def step(self, step_outputs: Any, reset_if_done: bool = False) -> StepResult:
        """Returns TimeSteps, rewards, done flags, and the TimeSteps from before any reset.

        Each output is an action or has one as `.action`. A simultaneous game takes a list of
        them for each env.
        """
        actions = self._actions(step_outputs)
        if not reset_if_done:
            return self._finish(self._pool.step(actions), None)
        return self._finish(*self._pool.step(actions, self._reader.before_and_after_reset))

    def step_async(self, step_outputs: Any, reset_if_done: bool = False) -> None:
        """Starts a step in every env. `step_wait` returns its result."""
        self._pool.send(self._actions(step_outputs), None)
        self._reset_if_done = reset_if_done

    def step_wait(
        self, timeout: float | None = None, *, reset_if_done: bool | None = None
    ) -> StepResult:
        """What `step` returns. After `timeout` seconds it raises TimeoutError and loses nothing."""
        if not self._pool.num_pending:
            raise UsageError("no step is pending; call step_async first")
        time_steps = self._pool.recv(len(self), timeout, in_env_order=True)
        resets = self._reset_if_done if reset_if_done is None else reset_if_done
        return self._finish(time_steps, [None] * len(self) if resets else None)

    def _finish(self, unreset: list[Any], after_reset: list[Any] | None) -> StepResult:
        last = rl_environment.StepType.LAST
        rewards = [time_step.rewards for time_step in unreset]
        dones = [time_step.step_type == last for time_step in unreset]
        time_steps = unreset if after_reset is None else self._fill_in(after_reset, dones)
        return time_steps, rewards, dones, unreset


def _bare(action: Any, can_move: Any) -> Any:
    """A seat that cannot move may be given anything, such as None."""
    action = getattr(action, "action", action)
    if not isinstance(can_move, list):
        is_tensor = getattr(action, "shape", None) in ((), (1,))
        return 0 if not can_move else action.item() if is_tensor else action
    if not any(can_move):
        return [0] * len(can_move)
    actions = action if isinstance(action, list | tuple) or np.ndim(action) else [action]
    if len(actions) != len(can_move):
        raise UsageError(f"a simultaneous game needs {len(can_move)} actions for each env")
    return list(map(_bare, actions, can_move))
