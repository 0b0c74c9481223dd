"""Turns rows into the TimeSteps that `rl_environment` would have returned."""

from typing import Any

import numpy as np
from open_spiel.python.rl_environment import StepType, TimeStep

from open_spiel_vec import _legal
from open_spiel_vec._table import TERMINAL, Rows, Table

_FIRST, _MID, _LAST = StepType.FIRST, StepType.MID, StepType.LAST
_new = tuple.__new__  # Skips the Python frame of a namedtuple's own constructor.


def _as_array(info_state: Any) -> Any:
    """float32 where that loses nothing. A custom env's ragged views stay as they are."""
    try:
        exact = np.asarray(info_state)
    except ValueError:
        return info_state
    if exact.dtype.kind not in "fiub":
        return info_state
    rounded = exact.astype(np.float32)
    return rounded if np.array_equal(rounded, exact, equal_nan=True) else exact


class TimeStepReader:
    def __init__(self, as_lists: bool) -> None:
        self._as_lists = as_lists
        self.discounts: list[list[float]] = []
        self.must_ask: set[int] = set()
        """Envs whose last row is not what `get_time_step` would give now."""

    def from_env(self, time_step: Any) -> Any:
        """An env's own TimeStep, with its tensors in the form that the user chose."""
        if self._as_lists or not isinstance(time_step, TimeStep):
            return time_step
        observations = time_step.observations.copy()
        observations["info_state"] = _as_array(observations["info_state"])
        return time_step._replace(observations=observations)

    def __call__(self, table: Table, ids: np.ndarray, rows: Rows) -> list[Any]:
        envs, num_players = ids.tolist(), table.layout.num_players
        players = table.current_player[rows].tolist()
        flat, offsets = (array.tolist() for array in _legal.as_lists(table.legal_bits[rows]))
        views = table.info_state[rows]
        # One copy each, so that a kept TimeStep does not keep the whole batch alive.
        views = views.tolist() if self._as_lists else list(map(np.ndarray.copy, views))
        columns = zip(
            envs,
            views,
            players,
            table.rewards[rows].tolist(),
            table.episode_lengths[rows].tolist(),
            table.terminated[rows].tolist(),
            strict=True,
        )
        simultaneous, seats = table.layout.simultaneous, range(num_players)
        discounts, must_ask, time_steps = self.discounts, self.must_ask, []
        must_ask.difference_update(envs)
        for row, (env, view, player, rewards, length, terminated) in enumerate(columns):
            if simultaneous:
                at = row * num_players
                legal = [flat[offsets[at + seat] : offsets[at + seat + 1]] for seat in seats]
            else:
                legal = [[], []] if num_players == 2 else [[] for _ in seats]
                if player >= 0:
                    legal[player] = flat[offsets[row] : offsets[row + 1]]
            observations = {
                "info_state": view,
                "legal_actions": legal,
                "current_player": player,
                "serialized_state": [],
            }
            fields: tuple[Any, ...]
            if terminated:
                fields = observations, rewards, [0.0] * num_players, _LAST
            elif player == TERMINAL and table.truncated[env]:
                observations["truncated"] = True
                fields = observations, rewards, discounts[env].copy(), _LAST
            elif length:
                fields = observations, rewards, discounts[env].copy(), _MID
            else:
                fields = observations, None, None, _FIRST
                must_ask.add(env)
            time_steps.append(_new(TimeStep, fields))
        if table.time_steps:
            self._put_own_in_place(table, envs, time_steps)
        return time_steps

    def _put_own_in_place(self, table: Table, envs: list[int], time_steps: list[Any]) -> None:
        for row, env in enumerate(envs):
            if (own := table.time_steps.pop(env, None)) is not None:
                if table.truncated[env]:
                    observations = {**own.observations, **time_steps[row].observations}
                    observations["info_state"] = own.observations["info_state"]
                    own = own._replace(observations=observations, step_type=_LAST)
                time_steps[row] = self.from_env(own)
                self.must_ask.add(env)
