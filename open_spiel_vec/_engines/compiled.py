"""The bridge and the kernels, whose loop is in games/block/loop.h."""

import functools
import weakref
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, overload

import numpy as np

from open_spiel_vec._core.contracts import NativeBlock, UnbuiltState
from open_spiel_vec._core.fields import LENT, Layout
from open_spiel_vec._core.options import EngineName, Options
from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._core.table import Table
from open_spiel_vec._spiel import facts, specs, states, viewers
from open_spiel_vec._spiel.dealer import Dealer
from open_spiel_vec._spiel.own_game import OwnGame
from open_spiel_vec._system import native
from open_spiel_vec.errors import UsageError
from open_spiel_vec.snapshot import Episode, Position, Stream
from open_spiel_vec.spec import Spec

_CACHE_BYTES = 2**24  # About what a pool can count on keeping in the last-level cache.
Origin = Position | State
"""Where an episode began, if not at the usual start. A Position's history is left empty."""


def _loaded(module: ModuleType | None) -> ModuleType:
    assert module, "this engine was chosen although it is not built"
    return module


def make_block(
    game: Game,
    spec: Spec,
    name: EngineName,
    num_envs: int,
    options: Options,
    deal: Callable[[int, int], object] | None = None,
) -> NativeBlock | None:
    """None if no kernel covers the game's parameters."""
    compiled, wants_recall = _loaded(native.module()), spec.observation_type == "information_state"
    setup = compiled.Setup(
        num_envs=num_envs,
        num_players=spec.num_players,
        num_actions=spec.num_actions,
        tensor_size=spec.info_state_size,
        simultaneous=spec.is_simultaneous,
        all_views=spec.is_simultaneous or options.players == "all",
        record=options.record,
        autoreset=options.autoreset,
        max_episode_steps=options.step_limit,
        deal=deal,
    )
    if name == "bridge":
        return compiled.bridge_block(setup, _loaded(native.bridge()).rules(game, wants_recall))
    if isinstance(game, OwnGame):
        return compiled.own_block(setup, game.compiled())
    kind, given = game.get_type(), game.get_parameters()
    values = {
        key: value if isinstance(value, str) else float(value)
        for key, value in {**kind.parameter_specification, **given}.items()
        if not isinstance(value, dict)
    }
    return compiled.kernel_block(setup, kind.short_name, values, set(given), wants_recall)


def _episode(game: Game, held: Any, origin: Origin | None, stream: Stream) -> Episode:
    """`held` is an Episode of games/block/block.h."""
    position = None
    if held.exists:
        if not held.has_root or origin is None:
            origin = Position(())
        elif not isinstance(origin, Position) and not (origin := states.position_of(origin, game)):
            raise UsageError(
                "an env cannot be captured: neither its moves nor pickling give its start again"
            )
        position = origin._replace(history=held.history)
    return Episode(position, held.ended, held.length, held.returns, stream)


class SavedEnvs(Sequence[Episode]):
    """Copies in C++, which become Episodes only if they must leave it."""

    def __init__(self, engine: "CompiledEnvs", saved: Any, origins: dict[int, Origin]) -> None:
        self.saved, self.origins, self.game = saved, origins, engine.game
        self.observation_type = engine.spec.observation_type

    def __len__(self) -> int:
        return len(self.saved)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | Sequence[Episode]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        held, stream = self.saved.episode(index), self.saved.stream(index)
        return _episode(self.game, held, self.origins.get(index), stream)


class CompiledEnvs:
    """A C++ block, and what Python must keep beside it. It may be unable to hold a position."""

    def __init__(
        self, game: Game, spec: Spec, name: EngineName, num_envs: int, options: Options
    ) -> None:
        self.game, self.spec = game, spec
        self._is_kernel, self._copies = name == "kernel", options.copy
        self._hides_randomness = facts.of(game).hides_randomness
        self._origins: dict[int, Origin] = {}
        self._dealers: dict[int, Dealer] = {}
        self._dealt: State | None = None
        self._viewer: viewers.Viewer | None = None
        me = weakref.proxy(self)  # The collector cannot see a cycle that passes through C++.
        deal = (lambda env, draw: me._deal(env, draw)) if self._hides_randomness else None
        self.block: NativeBlock = make_block(game, spec, name, num_envs, options, deal)
        self.packs_directly = False

    def fit(self, layout: Layout) -> None:
        sets_of_rows = 2 if self._copies else 1
        self.block.set_streaming(sets_of_rows * layout.nbytes(*LENT) > _CACHE_BYTES)
        if layout.packing:
            self.packs_directly = self.block.set_packing(layout.packing.as_numbers())

    def set_stream(self, env: int, stream: Stream, afresh: bool) -> None:
        self.block.set_stream(env, stream)
        if self._hides_randomness and afresh:
            self._dealers[env] = Dealer(self.game)

    def _deal(self, env: int, draw: int) -> object:
        dealer = self._dealers[env]
        dealer.leave(self.block.episode(env).history)
        seed = dealer.seed_for(draw)
        self._origins[env] = Position((), "", seed)
        self._dealt = dealer.game_for(seed).new_initial_state()  # Alive until C++ has cloned it.
        return _loaded(native.bridge()).address(self._dealt)

    def _load(self, env: int, root: str | State, history: Sequence[int], episode: Episode) -> bool:
        if isinstance(root, str):
            address, played = root or None, 0
        else:
            address, played = _loaded(native.bridge()).address(root), len(root.history())
        progress = episode.ended, episode.length, episode.returns
        return bool(self.block.load(env, address, played, history, *progress))

    def begin_at(self, env: int, start: State) -> bool:
        """Writes no row. False if it cannot play on from there just as OpenSpiel would."""
        fresh = Episode(None, False, 0, [0.0] * self.spec.num_players)
        if self._hides_randomness:
            return False
        if not self._is_kernel:
            self._origins[env] = start = start.clone()
            return self._load(env, start, start.history(), fresh)
        root = states.root_text(start)
        self._origins[env] = Position((), root)
        # A state can be changed by other means than moves, so its history alone proves nothing.
        if start.is_chance_node() or facts.of(self.game).own.can_be_set_up:
            position = states.position_of(start, self.game)
            is_faithful = position is not None and position.root == root
            return is_faithful and self._load(env, root, start.history(), fresh)
        return self._load(env, root, start.history(), fresh) and self._shows(env, start)

    def _shows(self, env: int, state: State) -> bool:
        spec = self.spec
        if self._viewer is None:
            self._viewer = viewers.make(self.game, specs.kind_of(spec), spec.info_state_size)
        for player in range(spec.num_players):
            self._viewer.set_from(state, player)
            if self.block.observe(env, player) != self._viewer.tensor.tobytes():
                return False
        return True

    def load(self, env: int, episode: Episode) -> bool:
        """Writes no row. False if it cannot hold the position."""
        position, game = episode.position, self.game
        if episode.stream is not None:
            self.block.set_stream(env, episode.stream)
            if self._hides_randomness:
                self._dealers[env] = Dealer(game, episode.earlier, position is not None)
                game = self._dealers[env].game
        if position is None:
            return bool(self.block.load(env, None, 0, None, *episode[1:4]))
        self._origins[env] = position._replace(history=())
        root: str | bytes | State = position.root
        if not self._is_kernel:  # The loop's own replay would list the legal actions at each move.
            root = states.build(game, position)
        return not isinstance(root, bytes) and self._load(env, root, position.history, episode)

    @functools.cached_property
    def _spare(self) -> "CompiledEnvs":
        return CompiledEnvs(self.game, self.spec, "kernel", 1, Options())

    def is_known_legal(self, episode: Episode) -> bool:
        """A kernel checks each move that it loads, far faster than OpenSpiel can."""
        return self._is_kernel and self._spare.load(0, episode)

    def _episode(self, env: int, origin: Origin | None) -> Episode:
        held = self.block.episode(env)
        episode = _episode(self.game, held, origin, self.block.stream(env))
        if (dealer := self._dealers.get(env)) and held.exists:
            return episode._replace(earlier=dealer.earlier(held.history))
        return episode

    def episode(self, env: int) -> Episode:
        return self._episode(env, self._origins.get(env))

    def hand_over(self, env: int, with_position: bool) -> tuple[Episode, State | None]:
        """The env, with its state if that began from one that no Position may describe."""
        origin = self._origins.get(env)
        if not with_position:
            return self._episode(env, None)._replace(position=None), None
        if origin is None or isinstance(origin, Position):
            return self.episode(env), None
        state = self.get_state(env)
        return self._episode(env, None), None if isinstance(state, UnbuiltState) else state

    def capture(self, table: Table, ids: np.ndarray) -> Sequence[Episode]:
        if self._hides_randomness:  # Copies would share the generator inside their Game.
            return list(map(self.episode, ids.tolist()))
        found = enumerate(map(self._origins.get, ids.tolist() if self._origins else ()))
        origins = {index: origin for index, origin in found if origin is not None}
        return SavedEnvs(self, self.block.save(table.arrays, ids), origins)

    def restore_copies(
        self, table: Table, ids: np.ndarray, episodes: Sequence[Episode], picks: np.ndarray
    ) -> bool:
        """The fast way to restore. False, with nothing changed, if those are not such copies."""
        if not (
            isinstance(episodes, SavedEnvs)
            and episodes.observation_type == self.spec.observation_type
            and self.block.restore(table.arrays, ids, episodes.saved, picks)
        ):
            return False
        if origins := episodes.origins:
            pairs = zip(ids.tolist(), picks.tolist(), strict=True)
            self._origins.update({env: origins[pick] for env, pick in pairs if pick in origins})
        return True

    def get_state(self, env: int) -> State | UnbuiltState | None:
        held = self.block.episode(env)
        if not held.exists:
            return None
        origin = self._origins[env] if held.has_root else Position(())
        if not isinstance(origin, Position):
            return states.play_up_to(origin.clone(), self.game, held.history)
        position = origin._replace(history=held.history)
        if self._hides_randomness and not facts.of(self.game).takes_seed:
            return states.build(self._dealers[env].game, position)  # That Game knows its ending.
        return UnbuiltState(self.game, position)
