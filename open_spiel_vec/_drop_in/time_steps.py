"""Turns rows into the TimeSteps that `rl_environment` would have returned."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from open_spiel.python.rl_environment import StepType, TimeStep

from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.protocols import TERMINAL
from open_spiel_vec._core.table import Rows, Table
from open_spiel_vec._drop_in import views
from open_spiel_vec._system import bits, native


class Built(NamedTuple):
    time_steps: list[TimeStep]
    rewards: list[Sequence[float] | None]
    dones: list[bool]
    after_reset: list[TimeStep | None]
    """What SyncVectorEnv gives after resetting those that are done; None if the rows cannot say."""


class _Builder:
    """games/python/time_steps.cc does the same several times faster."""

    def __init__(self, layout: Layout, as_lists: bool) -> None:
        self._layout, self._as_lists = layout, as_lists

    def _observations(
        self, seen: np.ndarray, legal: list[list[int]], mover: int
    ) -> dict[str, object]:
        return {
            "info_state": seen.tolist() if self._as_lists else seen.view(views.Views).copy(),
            "legal_actions": list(map(list, legal)),
            "current_player": mover,
            "serialized_state": [],
        }

    def build(
        self,
        arrays: dict[str, np.ndarray],
        ids: np.ndarray,
        discounts: list[list[float]],
        after_reset: bool,
    ) -> Built:
        players, built = range(self._layout.num_players), Built([], [], [], [])
        actions, offsets = (each.tolist() for each in bits.as_lists(arrays["legal_bits"][ids]))
        lists = (actions[start:stop] for start, stop in itertools.pairwise(offsets))
        names = "current_player", "rewards", "terminated", "truncated", "is_first"
        columns = zip(ids.tolist(), *(arrays[name][ids].tolist() for name in names), strict=True)
        for env, mover, rewards, terminated, truncated, is_first in columns:
            if self._layout.simultaneous:
                legal = [next(lists) for _ in players]
            else:
                own = next(lists)
                legal = [own if player == mover else [] for player in players]
            seen, after = (arrays["info_state"][env], legal, mover), None
            if terminated or truncated:
                last = self._observations(
                    arrays["final_info_state"][env], [[]] * len(players), TERMINAL
                )
                last |= {"truncated": True} if truncated else {}
                kept = [*discounts[env]] if truncated else [0.0] * len(players)
                step = TimeStep(last, rewards, kept, StepType.LAST)
                if after_reset and is_first:
                    after = TimeStep(self._observations(*seen), None, None, StepType.FIRST)
            elif is_first:
                step = TimeStep(self._observations(*seen), None, None, StepType.FIRST)
            else:
                step = TimeStep(self._observations(*seen), rewards, [*discounts[env]], StepType.MID)
                if after_reset:
                    again = self._observations(*seen)
                    after = TimeStep(again, [*rewards], [*discounts[env]], StepType.MID)
            built.time_steps.append(step)
            built.rewards.append(step.rewards)
            built.dones.append(step.last())
            built.after_reset.append(after)
        return built


class TimeStepReader:
    def __init__(self, layout: Layout, as_lists: bool) -> None:
        self.discounts = [[1.0] * layout.num_players] * layout.num_envs
        self._as_lists = as_lists
        self._build = _Builder(layout, as_lists).build
        if compiled := native.module():
            sizes = layout.num_envs, layout.num_players, layout.tensor_size, layout.num_actions
            types = None if as_lists else views.Views, TimeStep, StepType
            self._build = compiled.TimeStepBuilder(*sizes, layout.simultaneous, *types).build

    def read(self, table: Table, ids: np.ndarray, rows: Rows, after_reset: bool = False) -> Built:
        built = self._build(table.arrays, ids, self.discounts, after_reset)
        if table.notes:
            self._put_own_in_place(table, ids, built)
        return built

    def read_with_resets(self, table: Table, ids: np.ndarray, rows: Rows) -> Built:
        return self.read(table, ids, rows, True)

    def from_env(self, own: TimeStep, from_rows: TimeStep | None = None) -> TimeStep:
        """An env's own TimeStep, with its tensors in the form that the user chose.

        The env knows nothing of truncation, which `from_rows` tells it of.
        """
        if from_rows:
            cut = {**own.observations, **from_rows.observations}
            cut["info_state"] = own.observations["info_state"]
            own = own._replace(observations=cut, step_type=StepType.LAST)
        if self._as_lists or not isinstance(own, TimeStep):
            return own
        observations = own.observations.copy()
        observations["info_state"] = views.from_lists(observations["info_state"])
        return own._replace(observations=observations)

    def _put_own_in_place(self, table: Table, ids: np.ndarray, built: Built) -> None:
        time_steps, rewards, dones, after_reset = built
        for row, env in enumerate(ids.tolist()):
            if (own := table.notes.pop(env, None)) is not None:
                own = self.from_env(own, time_steps[row] if table.truncated[env] else None)
                time_steps[row], rewards[row] = own, own.rewards
                dones[row] = own.step_type == StepType.LAST
                if after_reset:
                    after_reset[row] = None
