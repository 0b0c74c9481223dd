"""SyncVectorEnv's corners, on a pool."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from open_spiel.python.rl_environment import TimeStep

from open_spiel_vec._core import protocols
from open_spiel_vec._core.options import Autoreset, Seed
from open_spiel_vec._core.protocols import Environment
from open_spiel_vec._core.table import Rows, Table
from open_spiel_vec._drop_in import actions
from open_spiel_vec._drop_in.engine import Adopt, TimeStepEngine, has_own_time_steps
from open_spiel_vec._drop_in.time_steps import Built, TimeStepReader
from open_spiel_vec._engines.planning.recipes import BaseRecipe
from open_spiel_vec._engines.python.reach import Change, Read
from open_spiel_vec._pool import checks
from open_spiel_vec._pool.pool import Pool
from open_spiel_vec._spiel import environments
from open_spiel_vec._system.arguments import ordered
from open_spiel_vec.errors import UsageError

Flags: TypeAlias = Sequence[object] | np.ndarray
StepResult = tuple[list[TimeStep], list[Any], list[bool], list[TimeStep]]


def _habits(env: Environment) -> tuple[list[float] | None, bool]:
    inside = environments.inside(env)
    return inside.discounts if inside else None, has_own_time_steps(env)


def _present_time_step(env: Environment) -> protocols.TimeStep | None:
    """None if the env has no episode, as after a restart."""
    inside = environments.inside(env)
    return None if inside and inside.state is None else env.get_time_step()


class Session:
    """AsyncVectorEnv and its `envs` share one, so that neither keeps the pool in a cycle."""

    def __init__(self, recipe: BaseRecipe, holds_users_envs: bool, as_lists: bool) -> None:
        recipe.python_engine = TimeStepEngine
        self.pool = Pool(recipe)
        self._reader = TimeStepReader(self.pool.table.layout, as_lists)
        self._with_own_time_steps: set[int] = set()
        self._are_rows_stale = False
        """Envs have been changed since the last step, so their rows may be out of date."""
        self._has_adopted = False
        self._resets_if_done = False
        if holds_users_envs or self.pool.description.engine == "python":
            self._read_habits(None)

    def _read_habits(self, ids: np.ndarray | None) -> None:
        for env, (discounts, has_own) in self.pool.call(Read(_habits), ids).items():
            self._reader.discounts[env] = list(discounts or self._reader.discounts[env])
            own = self._with_own_time_steps
            own.add(env) if has_own else own.discard(env)

    def change(self, change: Change, indices: ArrayLike | None) -> list[object]:
        ids = None if indices is None else checks.env_ids(indices, self.pool.num_envs)
        self._are_rows_stale = True
        results = self.pool.call(change, ids)
        self._read_habits(ids)
        return list(results.values())

    def _adopt(self) -> None:
        """Lets envs be stepped without a reset: in mid-episode they go on, and the rest begin."""
        ids = self.pool.unstarted()
        self.pool.call(Adopt(), ids)
        self.pool.mark_started(ids)
        self._has_adopted = self._are_rows_stale = True

    def reset(self, flags: Flags | None, seed: Seed, states: object) -> list[TimeStep]:
        pool = self.pool
        if flags is None:
            time_steps = pool.reset(self._reader.read, None, seed, states)[0]
            self._has_adopted = True
            return time_steps
        if not hasattr(ordered("envs_to_reset", flags), "__len__") or len(flags) != pool.num_envs:
            raise UsageError(
                f"envs_to_reset must hold one flag for each of the {pool.num_envs} envs"
            )
        if pool.num_pending:
            raise UsageError("cannot reset with steps in flight; call step_wait first")
        if not self._has_adopted:
            self._adopt()
        return self._fill_in([None] * pool.num_envs, flags, seed, states)

    def _fill_in(
        self,
        time_steps: list[TimeStep | None],
        flags: Flags,
        seed: Seed = None,
        states: object = None,
    ) -> list[TimeStep]:
        """Replaces each None: by a reset where flagged, and else by the env's present TimeStep."""
        missing = [env for env, time_step in enumerate(time_steps) if time_step is None]
        chosen = [env for env in missing if flags[env]]
        found = self._present(rest) if (rest := [e for e in missing if not flags[e]]) else {}
        if chosen or seed is not None or states is not None:
            fresh = self.pool.reset(self._reader.read, chosen, seed, states)[0]
            found.update(zip(chosen, fresh, strict=True))
        for env, time_step in found.items():
            time_steps[env] = time_step
        return time_steps

    def _read_with_firsts(
        self, table: Table, ids: np.ndarray, rows: Rows
    ) -> tuple[list[TimeStep], list[bool]]:
        return self._reader.read(table, ids, rows)[0], table.is_first[rows].tolist()

    def _present(self, ids: list[int]) -> dict[int, TimeStep]:
        """What `get_time_step` gives, which is never FIRST."""
        from_rows, firsts = self.pool.reread(self._read_with_firsts, ids, "reset")
        found, is_first = (
            dict(zip(ids, from_rows, strict=True)),
            dict(zip(ids, firsts, strict=True)),
        )
        own, is_stale = self._with_own_time_steps, self._are_rows_stale
        asked = [env for env in ids if is_stale or is_first[env] or env in own]
        for env, answer in self.pool.call(Read(_present_time_step), asked).items() if asked else ():
            if answer is not None:
                is_cut = "truncated" in found[env].observations and not is_first[env]
                found[env] = self._reader.from_env(answer, found[env] if is_cut else None)
            elif not found[env].last():
                raise UsageError(f"env {env} has no episode to report; reset it too")
        return found

    def _prepare(self, outputs: actions.Outputs, reset_if_done: bool) -> object:
        """Returns the actions. Workers that reset ended envs at once save a round trip."""
        if not self._has_adopted:
            self._adopt()
        resets_at_once = reset_if_done and not self._with_own_time_steps
        autoreset: Autoreset = "same_step" if resets_at_once else "next_step"
        if autoreset != self.pool.options.autoreset:
            self.pool.set_autoreset(autoreset)
        return actions.from_outputs(outputs, self.pool)

    def step(self, outputs: actions.Outputs, reset_if_done: bool) -> StepResult:
        chosen = self._prepare(outputs, reset_if_done)
        read = self._reader.read_with_resets if reset_if_done else self._reader.read
        return self._finish(self.pool.step(read, chosen), reset_if_done)

    def step_async(self, outputs: actions.Outputs, reset_if_done: bool) -> None:
        self.pool.send(self._prepare(outputs, reset_if_done), None)
        self._resets_if_done = reset_if_done

    def step_wait(self, timeout: float | None) -> StepResult:
        pool, resets = self.pool, self._resets_if_done
        if not pool.num_pending:
            raise UsageError("no step is pending; call step_async first")
        read = self._reader.read_with_resets if resets else self._reader.read
        return self._finish(pool.recv(read, pool.num_envs, timeout, in_env_order=True), resets)

    def _finish(self, built: Built, reset_if_done: bool) -> StepResult:
        unreset, rewards, dones, after_reset = built
        self._are_rows_stale = False
        if not reset_if_done:
            return unreset, rewards, dones, unreset
        time_steps = after_reset if all(after_reset) else self._fill_in(after_reset, dones)
        return time_steps, rewards, dones, unreset
