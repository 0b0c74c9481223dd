"""The rules of an episode in Python. games/block_loop.h has the same rules in C++."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec import _catalog, _legal, _seeding
from open_spiel_vec._contracts import Description, Engine
from open_spiel_vec._options import Options
from open_spiel_vec._table import TERMINAL, Rows, Table, select
from open_spiel_vec.engines import drivers
from open_spiel_vec.errors import EnvFailure


def _flat(tensors: np.ndarray) -> memoryview:
    """Writing a row through this takes a third of the time that NumPy's indexing does."""
    return tensors.reshape(-1).data


class PythonEngine(Engine):
    def __init__(
        self, envs: Sequence[Any], description: Description, options: Options, first_id: int
    ) -> None:
        self.description = description
        self._spec = description.spec
        self._options = options
        self._first_id = first_id
        self._step_limit = options.step_limit
        self._players = tuple(range(self._spec.num_players))
        self._viewers: dict[tuple[str | None, str], drivers.Viewer] = {}
        self._drivers = [self._driver_for(i, env) for i, env in enumerate(envs)]
        self._exists = [False] * len(envs)  # False before a reset, and in an inherited episode.
        self._ended = [True] * len(envs)  # The ending was reported; the env waits for a reset.
        self._lengths = [0] * len(envs)
        self._returns = np.zeros((len(envs), self._spec.num_players))

    def _driver_for(self, i: int, env: Any) -> drivers.Driver:
        simultaneous = self._spec.is_simultaneous
        if not drivers.is_plain(env) or (
            self._options.wants_time_steps
            and (env._include_full_state or not _catalog.is_all_cpp(env._game))
        ):
            return drivers.EnvDriver(env, simultaneous)
        kind = "observation" if env.use_observation else "information_state"
        key = self.description.game_ids[i], kind
        if key not in self._viewers:
            self._viewers[key] = drivers.make_viewer(env._game, kind, self._spec.info_state_size)
        return drivers.StateDriver(env, simultaneous, self._viewers[key])

    def seed(self, ids: Sequence[int], seed: int, generation: int = 0) -> None:
        keys = _seeding.env_keys(seed, [self._first_id + i for i in ids], generation)
        for i, key in zip(ids, keys, strict=True):
            try:
                self._drivers[i].seed(key)
            except Exception as error:
                raise EnvFailure(i, error) from error

    def reset(self, table: Table, ids: np.ndarray, states: Sequence[Any], seed: int | None) -> None:
        envs, rows = ids.tolist(), select(ids)
        if seed is not None:
            self.seed(envs, seed)
        for i, start in zip(envs, states, strict=True):
            try:
                self._drivers[i].begin(start)
            except Exception as error:
                raise EnvFailure(i, error) from error
            self._note_beginning(i)
        for field in (table.rewards, table.episode_returns, table.episode_lengths):
            field[rows] = 0
        table.terminated[rows] = table.truncated[rows] = False
        self._show(table, envs, rows)

    def _note_beginning(self, i: int) -> None:
        self._exists[i], self._ended[i], self._lengths[i] = True, False, 0
        self._returns[i] = 0

    def step(
        self, table: Table, ids: np.ndarray, actions: np.ndarray, may_reset: bool = False
    ) -> None:
        envs, rows = ids.tolist(), select(ids)
        all_drivers, exists, ended, lengths = (
            self._drivers,
            self._exists,
            self._ended,
            self._lengths,
        )
        limit, players = self._step_limit, self._spec.num_players
        nothing = [0.0] * players
        rewards: list[float] = []
        endings = []
        try:
            for i, action in zip(envs, actions.tolist(), strict=True):
                driver = all_drivers[i]
                if ended[i]:
                    self._step_ended(i)
                    earned: Sequence[float] = nothing
                elif driver.player != TERMINAL:
                    earned = driver.play(action)
                    lengths[i] += 1
                    if driver.player == TERMINAL or lengths[i] >= limit:
                        endings.append(i)
                else:  # Over before anyone moved, or inherited.
                    earned = driver.rewards() if exists[i] else nothing
                    endings.append(i)
                rewards += earned if len(earned) == players else self._fitted(earned)
            table.rewards[rows] = earnings = np.array(rewards, np.float64).reshape(-1, players)
            table.episode_returns[rows] = self._returns[rows] = self._returns[rows] + earnings
            table.episode_lengths[rows] = [lengths[i] for i in envs]
            table.terminated[rows] = table.truncated[rows] = False
            if endings:
                finals = _flat(table.final_info_state)
                resets = self._options.autoreset == "same_step" or (
                    may_reset and drivers.EnvDriver not in map(type, all_drivers)
                )
                for i in endings:
                    self._end(table, finals, i, resets)
        except Exception as error:
            raise EnvFailure(i, error) from error
        self._show(table, envs, rows)

    def _fitted(self, rewards: Sequence[float]) -> Sequence[float]:
        if len(rewards) < self._spec.num_players:
            raise ValueError(f"{len(rewards)} rewards for {self._spec.num_players} players")
        return rewards[: self._spec.num_players]

    def _step_ended(self, i: int) -> None:
        if self._options.autoreset != "disabled":
            driver = self._drivers[i]
            driver.begin_by_stepping() if self._options.wants_time_steps else driver.begin()
            self._note_beginning(i)

    def _end(self, table: Table, finals: memoryview, i: int, resets: bool) -> None:
        driver, size = self._drivers[i], self._spec.info_state_size
        by_the_rules = self._exists[i] and driver.player == TERMINAL
        (table.terminated if by_the_rules else table.truncated)[i] = True
        self._ended[i] = True
        driver.player = TERMINAL
        if not self._exists[i]:
            table.final_info_state[i] = 0
        elif driver.time_step is None or not self._options.wants_time_steps:
            driver.write_views(self._players, finals, i * len(self._players) * size, size)
        if resets:
            driver.begin()
            self._note_beginning(i)

    def _show(self, table: Table, envs: list[int], rows: Rows) -> None:
        views, size, players = _flat(table.info_state), self._spec.info_state_size, self._players
        all_views, keeps_time_steps = table.layout.all_views, self._options.wants_time_steps
        all_drivers, exists, row_size = self._drivers, self._exists, len(players) * size
        try:
            for i in envs:
                driver = all_drivers[i]
                if keeps_time_steps and driver.time_step is not None:
                    table.time_steps[i] = driver.time_step
                elif all_views and exists[i]:
                    driver.write_views(players, views, i * row_size, size)
                elif driver.player >= 0:
                    driver.write_views((driver.player,), views, i * size, size)
                else:
                    table.info_state[i] = 0
        except Exception as error:
            raise EnvFailure(i, error) from error
        mask = self._write_legality(table, envs, rows)
        if not keeps_time_steps:
            table.legal_mask[rows] = mask.reshape(-1, *table.legal_mask.shape[1:])

    def _write_legality(self, table: Table, envs: list[int], rows: Rows) -> np.ndarray:
        """Writes what the next actions are checked against, and returns a mask for each seat."""
        simultaneous, all_drivers = self._spec.is_simultaneous, self._drivers
        flat = array.array("I")  # Unsigned, so that a negative action raises.
        counts, movers = [], []
        try:
            for i in envs:
                driver = all_drivers[i]
                movers.append(mover := driver.player)
                if simultaneous:
                    for player in self._players:
                        flat.fromlist(
                            legal := [] if mover == TERMINAL else driver.legal_actions(player)
                        )
                        counts.append(len(legal))
                elif mover == TERMINAL:
                    counts.append(0)
                elif mover >= 0 and (legal := driver.legal_actions(mover)):
                    flat.fromlist(legal)
                    counts.append(len(legal))
                else:
                    raise ValueError("the game is not over but has no legal action")
        except Exception as error:
            raise EnvFailure(i, error) from error
        seats, actions = np.arange(len(counts)).repeat(counts), np.frombuffer(flat, np.uintc)
        padded = np.zeros((len(counts), 64 * table.legal_bits.shape[-1]), bool)
        mask = padded[:, : self._spec.num_actions]
        try:
            mask[seats, actions] = True
        except IndexError:
            raise EnvFailure(
                envs[seats[actions.argmax()] * len(envs) // len(counts)],
                f"legal action {actions.max()} is outside the game's num_distinct_actions",
            ) from None
        table.legal_bits[rows] = _legal.pack(padded).reshape(-1, *table.legal_bits.shape[1:])
        table.current_player[rows] = movers
        return mask

    def inherit(self, table: Table, ids: np.ndarray, episodes: Sequence[Any]) -> None:
        for i, episode in zip(ids.tolist(), episodes, strict=True):
            self._ended[i], self._lengths[i], self._returns[i] = episode

    def get_states(self, table: Table, ids: np.ndarray, unused: Sequence[Any]) -> list[Any]:
        inners = [self._drivers[i].inner if self._exists[i] else None for i in ids.tolist()]
        states = [getattr(inner, "_state", None) for inner in inners]
        return [state.clone() if isinstance(state, pyspiel.State) else None for state in states]

    def close(self) -> None:
        for driver in self._drivers:
            if hasattr(driver.env, "close"):
                driver.env.close()
