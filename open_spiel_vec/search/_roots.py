"""Copies a pool's positions into the fastest form that the compiled trees can walk from."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import EngineName, Options
from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._core.table import Table
from open_spiel_vec._engines.compiled import CompiledEnvs, SavedEnvs
from open_spiel_vec._engines.planning import choice
from open_spiel_vec._pool import seam
from open_spiel_vec._spiel import facts, games, loading, specs, states, traits, viewers
from open_spiel_vec._system import native
from open_spiel_vec.batch_env import BatchEnv
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.snapshot import Episode


def _why_unsearchable(game: Game) -> str:
    kind = game.get_type()
    if kind.dynamics != pyspiel.GameType.Dynamics.SEQUENTIAL:
        return "its players do not take turns"
    is_sampled = kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    if is_sampled or facts.of(game).takes_seed:
        return "it hides its chance in a generator, so the same moves do not give the same position"
    if game.num_distinct_actions() > 2**16:
        return f"it has more than {2**16:,} actions"
    return ""


def searchable_copy(game: Game | None) -> Game:
    """Raises UnsupportedGameError unless the pool's game is one that can be searched."""
    if game is None:
        raise UnsupportedGameError("a search needs a pool whose envs all hold one pyspiel game")
    if reason := _why_unsearchable(game):
        raise UnsupportedGameError(f"cannot search {game}: {reason}")
    facts.check_globals(game)
    return states.scratch_copy(game)  # Reaching an ending may change a Game.


class Roots(NamedTuple):
    """As games/python/search.cc reads it."""

    positions: object
    """Copies in C++, or a list with a pyspiel state or None for each."""
    origins: np.ndarray
    """int64: equal where two histories count from the same start."""
    is_thread_safe: bool = False
    observe: Callable[[State, int], np.ndarray] | None = None
    have_paid: np.ndarray | None = None
    """bool: whether a game that was only seen to pay at its end has paid already."""
    redeal: Callable[[pyspiel.State, int, int], list[int]] | None = None


def _resampled(state: pyspiel.State, player: int, seed: int) -> list[int]:
    dealer = pyspiel.UniformProbabilitySampler(seed % 2**31, 0.0, 1.0)
    return list(state.resample_from_infostate(player, dealer).history())


def _origin(episode: Episode) -> int:
    return hash(episode.position.root) if episode.position and episode.position.root else 0


class RootSource:
    """Raises UnsupportedGameError for a game whose secrets nothing can deal anew."""

    def __init__(
        self, env: BatchEnv, game: Game, needs_origins: bool, is_bounded: bool = False
    ) -> None:
        self._env, self._game, self._needs_origins = env, game, needs_origins
        self._may_pay_early = is_bounded and bool(traits.rules_digest(game))
        self._has_secrets = games.has_secrets(game)
        self._stand_ins: dict[EngineName, CompiledEnvs] = {}
        self._engines: list[EngineName] = []
        known = facts.of(game)
        if not known.hides_randomness:
            best = env.engine
            # A user's own rules may not compile, so they are tried only if nothing else serves.
            if best != "kernel" and (self._has_secrets or (best == "python" and known.is_all_cpp)):
                best = choice.for_game(game, env.spec, "auto").engine
            self._engines += ["kernel"] if best == "kernel" else []
            self._engines += ["bridge"] if known.is_all_cpp and native.bridge() else []
        if self._has_secrets:
            can_redeal = "kernel" in self._engines and self._replay("kernel", []).can_redeal()
            self._engines = ["kernel"] if can_redeal else []
            if not can_redeal:
                self._require_resampler("nothing can deal anew what a seat does not know")

    def _require_resampler(self, reason: str) -> None:
        if not facts.of(game := self._game).own.resamples(loading.parameters(game)):
            hint = ". Your own game needs Numba and `redeal`" if traits.rules_digest(game) else ""
            raise UnsupportedGameError(
                f"cannot search {game}: it has imperfect information, and {reason}, so a search "
                f"would see what is hidden{hint}"
            )

    def read(self, ids: np.ndarray) -> Roots:
        episodes = seam.episodes(self._env, ids)
        origins, is_safe = np.zeros(len(ids), np.int64), facts.of(self._game).is_thread_safe
        have_paid = np.zeros(len(ids), bool)
        for row in range(len(ids)) if self._may_pay_early else ():
            have_paid[row] = self._has_paid(episodes, row)
        is_fit = not self._has_secrets or (self._engines and self._env.engine == "kernel")
        if isinstance(episodes, SavedEnvs) and is_fit:
            for row in episodes.origins if self._needs_origins else ():
                origins[row] = _origin(episodes[row])
            return Roots(episodes.saved, origins, is_safe, None, have_paid)
        # They come from another process or from another engine, as their moves.
        origins[:] = list(map(_origin, episodes))
        for engine in self._engines:
            if (saved := self._replay(engine, episodes)) is not None:
                return Roots(saved, origins, is_safe, None, have_paid)
        if self._has_secrets:
            self._require_resampler("a position does not follow from its history")
        positions = list(map(self._state, episodes))
        return Roots(positions, origins, False, self._observe, have_paid, _resampled)

    def _has_paid(self, episodes: Sequence[Episode], row: int) -> bool:
        if isinstance(episodes, SavedEnvs) and row not in episodes.origins:
            return any(episodes.saved.episode(row).returns)
        state = self._state(episodes[row])  # The episode may have begun in the middle of a game.
        return state is not None and any(state.returns())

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
