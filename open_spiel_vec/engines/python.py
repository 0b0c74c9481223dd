"""The rules of an episode in Python. games/block_loop.h has the same rules in C++."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec import _catalog, _legal, _seeding
from open_spiel_vec._contracts import Description, Engine
from open_spiel_vec._options import Options
from open_spiel_vec._table import TERMINAL, Table, select
from open_spiel_vec.engines import drivers
from open_spiel_vec.errors import EnvFailure


class PythonEngine(Engine):
    def __init__(
        self, envs: Sequence[Any], description: Description, options: Options, first_id: int
    ) -> None:
        self.description = description
        self._spec = description.spec
        self._options = options
        self._first_id = first_id
        self._viewers: dict[tuple[str | None, bool], drivers.Viewer] = {}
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
        key = self.description.game_ids[i], env._use_observation
        if key not in self._viewers:
            self._viewers[key] = drivers.make_viewer(env._game, env._use_observation)
        return drivers.StateDriver(env, simultaneous, self._viewers[key])

    def seed(self, ids: Sequence[int], seed: int, generation: int = 0) -> None:
        keys = _seeding.env_keys(seed, [self._first_id + i for i in ids], generation)
        for i, key in zip(ids, keys, strict=True):
            try:
                self._drivers[i].seed(key)
            except Exception as error:
                raise EnvFailure(i, error) from error

    def reset(
        self, table: Table, ids: np.ndarray, states: Sequence[Any], seed: int | None
    ) -> None:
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

    def step(self, table: Table, ids: np.ndarray, actions: np.ndarray) -> None:
        envs, rows = ids.tolist(), select(ids)
        all_drivers, exists, ended, lengths = self._drivers, self._exists, self._ended, self._lengths
        limit, players = self._options.step_limit, self._spec.num_players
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
                if len(earned) < players:
                    raise ValueError(f"{len(earned)} rewards for {players} players")
                rewards += earned if len(earned) == players else earned[:players]
            table.rewards[rows] = np.array(rewards, np.float64).reshape(-1, players)
            self._returns[rows] += table.rewards[rows]
            table.episode_returns[rows] = self._returns[rows]
            table.episode_lengths[rows] = [lengths[i] for i in envs]
            table.terminated[rows] = table.truncated[rows] = False
            for i in endings:
                self._end(table, i)
        except Exception as error:
            raise EnvFailure(i, error) from error
        self._show(table, envs, rows)

    def _step_ended(self, i: int) -> None:
        if self._options.autoreset != "disabled":
            driver = self._drivers[i]
            driver.begin_by_stepping() if self._options.wants_time_steps else driver.begin()
            self._note_beginning(i)

    def _end(self, table: Table, i: int) -> None:
        driver = self._drivers[i]
        by_the_rules = self._exists[i] and driver.player == TERMINAL
        (table.terminated if by_the_rules else table.truncated)[i] = True
        self._ended[i] = True
        driver.player = TERMINAL
        if not self._options.wants_time_steps:
            self._write_all_views(table.final_info_state, i)
        if self._options.autoreset == "same_step":
            driver.begin()
            self._note_beginning(i)

    def _write_all_views(self, out: np.ndarray, i: int) -> None:
        driver, exists = self._drivers[i], self._exists[i]
        for player in range(self._spec.num_players):
            out[i, player] = self._checked(driver.view(player)) if exists else 0

    def _checked(self, view: Any) -> Any:
        if len(view) != self._spec.info_state_size:
            raise ValueError(f"a tensor has {len(view)} values, not {self._spec.info_state_size}")
        return view

    def _show(self, table: Table, envs: list[int], rows: Any) -> None:
        views, size = table.info_state, self._spec.info_state_size
        all_views, keeps_time_steps = table.layout.all_views, self._options.wants_time_steps
        try:
            for i in envs:
                driver = self._drivers[i]
                if keeps_time_steps and driver.time_step is not None:
                    table.time_steps[i] = driver.time_step
                elif all_views:
                    self._write_all_views(views, i)
                elif driver.player >= 0:
                    view = driver.view(driver.player)
                    views[i] = view if len(view) == size else self._checked(view)
                else:
                    views[i] = 0
        except Exception as error:
            raise EnvFailure(i, error) from error
        table.legal_mask[rows] = self._write_legality(table, envs, rows)

    def _write_legality(self, table: Table, envs: list[int], rows: Any) -> np.ndarray:
        """Writes what the next actions are checked against, and returns it as a mask."""
        num_actions, players = self._spec.num_actions, range(self._spec.num_players)
        simultaneous = self._spec.is_simultaneous
        movers = [self._drivers[i].player for i in envs]
        lists: list[Sequence[int]] = []
        try:
            for i, mover in zip(envs, movers, strict=True):
                legal_actions = self._drivers[i].legal_actions
                if simultaneous:
                    lists += [() if mover == TERMINAL else legal_actions(p) for p in players]
                elif mover == TERMINAL:
                    lists.append(())
                elif mover >= 0 and (legal := legal_actions(mover)):
                    lists.append(legal)
                else:
                    raise ValueError("the game is not over but has no legal action")
            flat = np.fromiter(itertools.chain.from_iterable(lists), np.int64)
        except Exception as error:
            raise EnvFailure(i, error) from error
        owners = np.arange(len(lists)).repeat(list(map(len, lists)))
        if flat.size and flat.view(np.uint64).max() >= num_actions:
            worst = flat.view(np.uint64).argmax()
            raise EnvFailure(
                envs[owners[worst] * len(envs) // len(lists)],
                f"legal action {flat[worst]} is outside the game's num_distinct_actions",
            )
        mask = np.zeros((len(lists), 64 * table.legal_bits.shape[-1]), bool)
        mask[owners, flat] = True
        mask = mask.reshape(len(envs), *table.legal_bits.shape[1:-1], -1)
        table.legal_bits[rows] = _legal.pack(mask)
        table.current_player[rows] = movers
        return mask[..., :num_actions]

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
