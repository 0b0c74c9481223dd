"""Copies a pool's positions into the fastest form that the compiled trees can walk from."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import EngineName, Options
from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._core.table import Table
from open_spiel_vec._engines.compiled import CompiledEnvs, SavedEnvs
from open_spiel_vec._engines.planning import choice
from open_spiel_vec._spiel import facts, specs, states, viewers
from open_spiel_vec._system import native
from open_spiel_vec.batch_env import BatchEnv
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.snapshot import Episode


def why_unsearchable(game: Game) -> str:
    kind = game.get_type()
    if kind.dynamics != pyspiel.GameType.Dynamics.SEQUENTIAL:
        return "its players do not take turns"
    if kind.information != pyspiel.GameType.Information.PERFECT_INFORMATION:
        return "it has imperfect information, and a search would see what is hidden"
    is_sampled = kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    if is_sampled or facts.of(game).takes_seed:
        return "it hides its chance in a generator, so the same moves do not give the same position"
    if game.num_distinct_actions() > 2**16:
        return f"it has more than {2**16:,} actions"
    return ""


def game_of(env: BatchEnv) -> Game:
    """Raises UnsupportedGameError unless it is one that can be searched."""
    game_ids = set(env._pool.description.game_ids)
    if len(game_ids) > 1 or None in game_ids:
        raise UnsupportedGameError("a search needs a pool whose envs all hold one pyspiel game")
    game = (env._pool.games or env.get_attr("game", 0))[0]
    if reason := why_unsearchable(game):
        raise UnsupportedGameError(f"cannot search {game}: {reason}")
    facts.check_globals(game)
    return states.scratch_copy(game)  # Reaching an ending may change a Game.


class Roots(NamedTuple):
    """As games/python/search.cc reads it."""

    positions: Any
    """Copies in C++, or a list with a pyspiel state or None for each."""
    origins: np.ndarray
    """int64: equal where two histories count from the same start."""
    is_thread_safe: bool = False
    observe: Any = None


def _origin(episode: Episode) -> int:
    return hash(episode.position.root) if episode.position and episode.position.root else 0


class RootSource:
    def __init__(self, env: BatchEnv, game: Game, needs_origins: bool) -> None:
        self._env, self._game, self._needs_origins = env, game, needs_origins
        self._stand_ins: dict[EngineName, CompiledEnvs] = {}
        self._engines: list[EngineName] = []
        known = facts.of(game)
        if not known.hides_randomness:
            best = env.engine
            if best == "python":
                best = choice.for_game(game, env.spec, "auto").engine
            self._engines += ["kernel"] if best == "kernel" else []
            self._engines += ["bridge"] if known.is_all_cpp and native.bridge() else []

    def read(self, ids: np.ndarray) -> Roots:
        episodes = self._env.snapshot(ids)._episodes
        origins, is_safe = np.zeros(len(ids), np.int64), facts.of(self._game).is_thread_safe
        if isinstance(episodes, SavedEnvs):
            for row in episodes.origins if self._needs_origins else ():
                origins[row] = _origin(episodes[row])
            return Roots(episodes.saved, origins, is_safe)
        # They come from another process or from the Python engine, as their moves.
        origins[:] = list(map(_origin, episodes))
        for engine in self._engines:
            if (saved := self._replay(engine, episodes)) is not None:
                return Roots(saved, origins, is_safe)
        return Roots(list(map(self._state, episodes)), origins, observe=self._observe)

    @functools.cached_property
    def _table(self) -> Table:
        spec = self._env.spec
        sizes = spec.num_players, spec.num_actions, spec.info_state_size
        return Table(Layout(len(self._env), *sizes, False, False))

    def _replay(self, engine: EngineName, episodes: Sequence[Episode]) -> Any:
        """None if that engine cannot hold one of the positions."""
        if engine not in self._stand_ins:
            env = self._env
            self._stand_ins[engine] = CompiledEnvs(
                self._game, env.spec, engine, len(env), Options()
            )
        envs = self._stand_ins[engine]
        if not all(envs.load(i, each._replace(stream=None)) for i, each in enumerate(episodes)):
            return None
        return envs.block.save(self._table.arrays, np.arange(len(episodes), dtype=np.int32))

    def _state(self, episode: Episode) -> State | None:
        if episode.ended or episode.position is None:
            return None
        return states.build(self._game, episode.position._replace(seed=None))

    @functools.cached_property
    def _viewer(self) -> viewers.Viewer:
        spec = self._env.spec
        return viewers.make(self._game, specs.kind_of(spec), spec.info_state_size)

    def _observe(self, state: State, player: int) -> np.ndarray:
        self._viewer.set_from(state, player)
        return np.asarray(self._viewer.tensor, np.float32).ravel()
