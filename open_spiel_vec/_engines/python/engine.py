"""The rules of an episode in Python. games/block/loop.h has the same rules in C++."""

import array
from collections.abc import Callable, Sequence

import numpy as np
import pyspiel

from open_spiel_vec._core.contracts import Description, Engine, UnbuiltState
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import Autoreset, Options
from open_spiel_vec._core.protocols import TERMINAL, Environment, State
from open_spiel_vec._core.table import Rows, Table, select
from open_spiel_vec._engines.python import capturing
from open_spiel_vec._engines.python.drivers import Driver, EnvDriver, StateDriver
from open_spiel_vec._spiel import environments, facts, identity, states, stored, viewers
from open_spiel_vec._spiel.private import Inside
from open_spiel_vec._system import bits
from open_spiel_vec._system.packing import Packing
from open_spiel_vec.errors import EnvFailure, UsageError
from open_spiel_vec.snapshot import Episode


class PythonEngine(Engine):
    """It drives the envs that it has been given with `admit`."""

    def __init__(self, description: Description, options: Options, first_id: int) -> None:
        count = len(description.game_ids)
        self.description = description
        self.drivers: dict[int, Driver] = {}
        self._spec = description.spec
        self._first_id = first_id
        self._autoreset, self._step_limit = options.autoreset, options.step_limit
        self._records = options.record
        self._packing: Packing | None = None
        self._players = tuple(range(self._spec.num_players))
        self._viewers: dict[tuple[type, str, str], viewers.Viewer] = {}
        self._exists = [False] * count  # False before a reset, and in an inherited episode.
        self._ended = [True] * count  # The ending was reported; the env waits for a reset.
        self._lengths = [0] * count
        self._returns = np.zeros((count, self._spec.num_players))

    def admit(self, i: int, env: Environment) -> None:
        self.drivers[i] = self._driver_for(env)

    def _driver_for(self, env: Environment) -> Driver:
        if not environments.is_plain(env):
            return EnvDriver(env, self._spec.is_simultaneous)
        return StateDriver(env, self._spec.is_simultaneous, self._viewer_for(env))

    def _viewer_for(self, env: Environment) -> viewers.Viewer:
        game, kind = Inside(env).game, environments.tensor_kind(env)
        key = type(game), identity.of(game), kind
        viewer = self._viewers.get(key) or viewers.make(game, kind, self._spec.info_state_size)
        if viewer.is_shareable:
            self._viewers[key] = viewer
        return viewer

    def fit(self, layout: Layout) -> None:
        self._packing = layout.packing

    def set_autoreset(self, autoreset: Autoreset) -> None:
        self._autoreset = autoreset

    def seed(self, env: int, key: int, afresh: bool = True) -> None:
        try:
            self.drivers[env].seed(key, afresh)
        except Exception as error:
            raise EnvFailure(env, error) from error

    def reset(self, table: Table, ids: np.ndarray, starts: Sequence[State | None]) -> None:
        for i, start in zip(ids.tolist(), starts, strict=True):
            try:
                self.drivers[i].begin(start)
            except Exception as error:
                raise EnvFailure(i, error) from error
            self._note_beginning(i)
        self.show_at_rest(table, ids)

    def _note_beginning(self, i: int) -> None:
        self._exists[i], self._ended[i], self._lengths[i] = True, False, 0
        self._returns[i] = 0

    def is_at_first_view(self, i: int) -> bool:
        return not self._lengths[i] and self._exists[i] and not self._ended[i]

    def step(self, table: Table, ids: np.ndarray, actions: np.ndarray) -> None:
        envs, rows = ids.tolist(), select(ids)
        drivers, exists, ended, lengths = self.drivers, self._exists, self._ended, self._lengths
        limit, players = self._step_limit, self._spec.num_players
        nothing = [0.0] * players
        rewards: list[float] = []
        endings = []
        try:
            for i, action in zip(envs, actions.tolist(), strict=True):
                driver = drivers[i]
                if ended[i]:
                    if self._autoreset != "disabled":
                        self._begin_by_stepping(driver)
                        self._note_beginning(i)
                    earned: Sequence[float] = nothing
                elif driver.player != TERMINAL:
                    earned = driver.play(action)
                    lengths[i] += 1
                    if driver.player == TERMINAL or lengths[i] >= limit:
                        endings.append(i)
                else:  # Over before anyone moved, or inherited.
                    earned = driver.rewards() if exists[i] else nothing
                    endings.append(i)
                rewards.extend(earned if len(earned) == players else self._fitted(earned))
            table.rewards[rows] = earnings = np.array(rewards, np.float64).reshape(-1, players)
            table.episode_returns[rows] = self._returns[rows] = self._returns[rows] + earnings
            table.episode_lengths[rows] = [lengths[i] for i in envs]
            table.terminated[rows] = table.truncated[rows] = False
            if endings:
                self._write_views(table.final_info_state, endings)
            for i in endings:
                self._end(table, i)
        except EnvFailure:
            raise
        except Exception as error:
            raise EnvFailure(i, error) from error
        self._show(table, envs, rows)

    def _fitted(self, rewards: Sequence[float]) -> Sequence[float]:
        if len(rewards) < self._spec.num_players:
            raise ValueError(f"{len(rewards)} rewards for {self._spec.num_players} players")
        return rewards[: self._spec.num_players]

    def _begin_by_stepping(self, driver: Driver) -> None:
        driver.begin()

    def _end(self, table: Table, i: int) -> None:
        driver = self.drivers[i]
        by_the_rules = self._exists[i] and driver.player == TERMINAL
        (table.terminated if by_the_rules else table.truncated)[i] = True
        if self._records:
            state = driver.state if self._exists[i] else None
            table.notes[i] = [] if state is None else state.history()
        self._ended[i] = True
        driver.player = TERMINAL
        if self._autoreset == "same_step":
            driver.begin()
            self._note_beginning(i)

    def show_at_rest(self, table: Table, ids: np.ndarray) -> None:
        envs, rows = ids.tolist(), select(ids)
        table.rewards[rows] = 0
        self._write_totals(table, envs, rows)
        self._show(table, envs, rows)

    def _write_totals(self, table: Table, envs: list[int], rows: Rows) -> None:
        table.episode_lengths[rows] = [self._lengths[i] for i in envs]
        table.episode_returns[rows] = self._returns[rows]
        table.terminated[rows] = table.truncated[rows] = False

    def _show(self, table: Table, envs: list[int], rows: Rows) -> None:
        self._write_views(table.info_state, envs)
        mask = self._write_legality(table, envs, rows)
        if self._packing:
            mask = np.packbits(mask, axis=-1, bitorder="little")
        table.legal_mask[rows] = mask.reshape(-1, *table.legal_mask.shape[1:])

    def _write_views(self, field: np.ndarray, envs: list[int]) -> None:
        """Every player's view if the field has an axis for them, and otherwise the mover's."""
        drivers, exists, size = self.drivers, self._exists, self._spec.info_state_size
        everyone = self._players if field.ndim == 3 else ()
        floats, places = field, envs
        if self._packing:
            floats = np.empty((len(envs), *field.shape[1:-1], size), np.float32)
            places = list(range(len(envs)))
        flat = floats.reshape(-1).data  # Writing through this takes a third of NumPy's time.
        try:
            for i, at in zip(envs, places, strict=True):
                driver = drivers[i]
                if everyone and exists[i]:
                    driver.write_views(everyone, flat, at * len(everyone) * size, size)
                elif driver.player >= 0:
                    driver.write_views((driver.player,), flat, at * size, size)
                else:
                    floats[at] = 0
        except Exception as error:
            raise EnvFailure(i, error) from error
        if self._packing:
            field[envs] = _blaming(self._packing.pack, floats, envs)

    def _write_legality(self, table: Table, envs: list[int], rows: Rows) -> np.ndarray:
        """Writes what the next actions are checked against, and returns a mask for each seat."""
        simultaneous, drivers = self._spec.is_simultaneous, self.drivers
        flat = array.array("I")  # Unsigned, so that a negative action raises.
        counts, movers = [], []
        try:
            for i in envs:
                driver = drivers[i]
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
        table.legal_bits[rows] = bits.pack(padded).reshape(-1, *table.legal_bits.shape[1:])
        table.current_player[rows] = movers
        lengths, exists, ended = self._lengths, self._exists, self._ended
        table.is_first[rows] = [not lengths[i] and exists[i] and not ended[i] for i in envs]
        return mask

    def load(self, env: int, episode: Episode, state: State | None = None) -> None:
        try:
            capturing.load(self.drivers[env], episode, state)
        except Exception as error:
            raise EnvFailure(env, error) from error
        self._exists[env], self._ended[env] = episode.position is not None, episode.ended
        self._lengths[env], self._returns[env] = episode.length, episode.returns

    def episode(self, i: int) -> Episode:
        progress = Episode(None, self._ended[i], self._lengths[i], self._returns[i].tolist())
        try:
            return capturing.capture(self.drivers[i], progress, self._exists[i])
        except ValueError as error:
            raise UsageError(f"env {self._first_id + i} cannot be captured: {error}") from None

    def capture(self, table: Table, ids: np.ndarray) -> Sequence[Episode]:
        return list(map(self.episode, ids.tolist()))

    def check_restorable(self, ids: np.ndarray) -> None:
        for i in ids.tolist():
            if reason := capturing.why_not(self.drivers[i]):
                raise UsageError(f"env {self._first_id + i} cannot take a snapshot: {reason}")

    def check_stored(self, env: int, episode: Episode) -> None:
        driver = self.drivers[env]
        stored.check(driver.dealer.game if driver.dealer else Inside(driver.env).game, episode)

    def restore(
        self, table: Table, ids: np.ndarray, episodes: Sequence[Episode], picks: np.ndarray
    ) -> None:
        chosen = [episodes[pick] for pick in picks.tolist()]  # This may refuse.
        for i, episode in zip(ids.tolist(), chosen, strict=True):
            self.load(i, episode)
        self.show_at_rest(table, ids)

    def get_state(self, env: int) -> State | UnbuiltState | None:
        driver = self.drivers[env]
        state = driver.state if self._exists[env] else None
        if state is None or not isinstance(state, pyspiel.State):
            return None
        game = driver.dealer.game if driver.dealer else state.get_game()
        # A clone would draw from the env's own generator.
        if facts.of(game).takes_seed and (position := states.position_of(state, game)):
            return UnbuiltState(game, position)
        return state.clone()

    def close(self) -> None:
        for driver in self.drivers.values():
            if hasattr(driver.env, "close"):
                driver.env.close()


def _blaming(
    pack: Callable[[np.ndarray], np.ndarray], floats: np.ndarray, envs: list[int]
) -> np.ndarray:
    """Packs all rows at once, and looks for the env at fault only if there is one."""
    try:
        return pack(floats)
    except ValueError as error:
        if len(envs) == 1:
            raise EnvFailure(envs[0], error) from error
    return np.concatenate([_blaming(pack, floats[at, None], [i]) for at, i in enumerate(envs)])
