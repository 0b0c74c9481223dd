"""The Python engine as SyncVectorEnv drives envs, keeping TimeSteps that rows cannot hold."""

from collections.abc import Sequence

import numpy as np
from open_spiel.python import rl_environment

from open_spiel_vec._core import protocols
from open_spiel_vec._core.calls import Call
from open_spiel_vec._core.contracts import Engine
from open_spiel_vec._core.protocols import Environment, State
from open_spiel_vec._core.table import Rows, Table
from open_spiel_vec._engines.python.drivers import Action, Driver, EnvDriver, StateDriver
from open_spiel_vec._engines.python.reach import Reachable, ReachableEngine
from open_spiel_vec._spiel import environments, facts, private
from open_spiel_vec.errors import EnvFailure


def has_own_time_steps(env: Environment) -> bool:
    """Whether they may hold more than rows do, or hold it in another order."""
    if not environments.is_plain(env):
        return True
    inside = private.Inside(env)
    return inside.includes_full_state or facts.of(inside.game).has_observer("unknown")


def _waits_for_reset(driver: Driver) -> bool | None:
    return private.should_reset(driver.inside.env if driver.inside else driver.env)


class _SteppedDriver(EnvDriver):
    def begin_by_stepping(self) -> None:
        self._deal_own_game()
        self._take(self.env.step([0] * (self.env.num_players if self.simultaneous else 1)))


class _ObservedDriver(StateDriver):
    """Builds a plain Environment's own TimeStep, but reads its tensors through a viewer."""

    def _note(self, is_first: bool) -> None:
        state, players = self._held, range(self.env.num_players)
        views = []
        for player in players:
            self.viewer.set_from(state, player)
            views.append(self.viewer.tensor.tolist())
        observations = {
            "info_state": views,
            "legal_actions": list(map(state.legal_actions, players)),
            "current_player": state.current_player(),
            "serialized_state": [],
        }
        kinds = rl_environment.StepType
        if is_first:
            self.time_step = rl_environment.TimeStep(observations, None, None, kinds.FIRST)
            return
        if hasattr(state, "last_info"):
            observations["info"] = state.last_info
        rewards, is_last = list(state.rewards()[: len(players)]), state.is_terminal()
        discounts = [0.0] * len(players) if is_last else [*self.inside.discounts]
        kind = kinds.LAST if is_last else kinds.MID
        self.time_step = rl_environment.TimeStep(observations, rewards, discounts, kind)

    def begin(self, start: State | None = None) -> None:
        super().begin(start)
        self._note(is_first=True)

    def carry_on(self, time_step: protocols.TimeStep | None = None) -> None:
        super().carry_on()
        self._note(is_first=False)

    def play(self, action: Action) -> Sequence[float]:
        rewards = super().play(action)
        self._note(is_first=False)
        return rewards


class TimeStepEngine(ReachableEngine):
    def _driver_for(self, env: Environment) -> Driver:
        if not has_own_time_steps(env):
            return super()._driver_for(env)
        if environments.is_plain(env) and not private.Inside(env).includes_full_state:
            return _ObservedDriver(env, self._spec.is_simultaneous, self._viewer_for(env))
        return _SteppedDriver(env, self._spec.is_simultaneous)

    def _begin_by_stepping(self, driver: Driver) -> None:
        if isinstance(driver, _SteppedDriver) and _waits_for_reset(driver):
            driver.begin_by_stepping()
        else:
            driver.begin()

    def _write_views(self, field: np.ndarray, envs: list[int]) -> None:
        super()._write_views(field, [i for i in envs if self.drivers[i].time_step is None])

    def _show(self, table: Table, envs: list[int], rows: Rows) -> None:
        self._write_views(table.info_state, envs)
        self._write_legality(table, envs, rows)
        for i in envs:
            if (own := self.drivers[i].time_step) is not None:
                table.notes[i] = own

    def adopt(self, table: Table, ids: np.ndarray) -> None:
        for i in ids.tolist():
            driver = self.drivers[i]
            waits = _waits_for_reset(driver)
            if self._ended[i] and waits is not None and not waits:
                try:
                    driver.carry_on()
                except Exception as error:
                    raise EnvFailure(i, error) from error
                self._note_beginning(i)
        self._write_positions(table, ids)


class Adopt(Call[None]):
    """Carries on the episodes that envs were in when the user handed them over."""

    writes = "positions"

    def run(self, engine: Engine, table: Table, ids: np.ndarray) -> Sequence[None]:
        assert isinstance(engine, Reachable)
        holder = engine.holder(ids)
        assert isinstance(holder, TimeStepEngine)
        holder.adopt(table, ids)
        return ()
