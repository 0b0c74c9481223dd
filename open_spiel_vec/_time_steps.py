"""Turns rows into the TimeSteps that `rl_environment` would have returned."""

import itertools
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


class _Positions:
    def __init__(self, table: Table, rows: Rows) -> None:
        self._layout = table.layout
        self.players: list[int] = table.current_player[rows].tolist()
        actions, offsets = _legal.as_lists(table.legal_bits[rows])
        self._actions: list[int] = actions.tolist()
        self._spans = list(itertools.pairwise(offsets.tolist()))

    def legal_lists(self) -> list[list[list[int]]]:
        """New lists on every call: for each row, each player's legal actions."""
        actions, count = self._actions, self._layout.num_players
        lists = [actions[start:stop] for start, stop in self._spans]
        if self._layout.simultaneous:
            return [lists[at : at + count] for at in range(0, len(lists), count)]
        movers = zip(self.players, lists, strict=True)
        if count == 2:
            return [[[], legal] if mover else [legal, []] for mover, legal in movers]
        return [
            [legal if seat == mover else [] for seat in range(count)] for mover, legal in movers
        ]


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
        envs = ids.tolist()
        time_steps = self._as_mid(table, envs, rows, _Positions(table, rows))
        self._mend(table, envs, rows, time_steps)
        return time_steps

    def before_and_after_reset(self, table: Table) -> tuple[list[Any], list[Any]]:
        """Reads a step that was allowed to reset. An env that must yet be reached has None."""
        envs, rows = list(range(table.layout.num_envs)), slice(None)
        positions = _Positions(table, rows)
        before = self._as_mid(table, envs, rows, positions)
        endings = self._mend(table, envs, rows, before)
        after = self._as_mid(table, envs, rows, positions)
        for env in self.must_ask:
            after[env] = None
        for env in endings:
            if positions.players[env] == TERMINAL:
                after[env] = None
            else:
                after[env] = _new(TimeStep, (after[env].observations, None, None, _FIRST))
                self.must_ask.add(env)
        return before, after

    def _views(self, views: np.ndarray) -> Any:
        if self._as_lists:
            return views.tolist()
        # A kept TimeStep should not keep a large batch alive.
        return views.copy() if views.nbytes < 2**16 else map(np.ndarray.copy, views)

    def _as_mid(self, table: Table, envs: list[int], rows: Rows, at: _Positions) -> list[Any]:
        discounts = self.discounts
        columns = zip(
            envs,
            self._views(table.info_state[rows]),
            at.legal_lists(),
            at.players,
            table.rewards[rows].tolist(),
            strict=True,
        )
        return [
            _new(TimeStep, (
                {
                    "info_state": views,
                    "legal_actions": legal,
                    "current_player": player,
                    "serialized_state": [],
                },
                rewards, [*discounts[env]], _MID,
            ))
            for env, views, legal, player, rewards in columns
        ]  # fmt: skip

    def _mend(self, table: Table, envs: list[int], rows: Rows, time_steps: list[Any]) -> list[int]:
        """Turns the few TimeSteps that are not MID into what they are. Returns the ended rows."""
        self.must_ask.difference_update(envs)
        ended = table.terminated[rows] | table.truncated[rows]
        endings = ended.nonzero()[0].tolist()
        for row in endings:
            observations, rewards, discounts, _ = time_steps[row]
            final = table.final_info_state[envs[row]]
            observations["info_state"] = final.tolist() if self._as_lists else final.copy()
            observations["legal_actions"] = [[] for _ in rewards]
            observations["current_player"] = TERMINAL
            if table.terminated[envs[row]]:
                discounts = [0.0] * len(rewards)
            else:
                observations["truncated"] = True
            time_steps[row] = _new(TimeStep, (observations, rewards, discounts, _LAST))
        if 0 in (lengths := table.episode_lengths[rows].tolist()):
            for row, length in enumerate(lengths):
                if not length and not ended[row]:
                    time_steps[row] = _new(TimeStep, (time_steps[row][0], None, None, _FIRST))
                    self.must_ask.add(envs[row])
        if table.time_steps:
            self._put_own_in_place(table, envs, time_steps)
        return endings

    def _put_own_in_place(self, table: Table, envs: list[int], time_steps: list[Any]) -> None:
        for row, env in enumerate(envs):
            if (own := table.time_steps.pop(env, None)) is not None:
                if table.truncated[env]:
                    observations = {**own.observations, **time_steps[row].observations}
                    observations["info_state"] = own.observations["info_state"]
                    own = own._replace(observations=observations, step_type=_LAST)
                time_steps[row] = self.from_env(own)
                self.must_ask.add(env)
