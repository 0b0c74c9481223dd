"""A compiled engine, whose envs may be guests of the Python engine for a while.

An env becomes a guest when the user changes its Environment, or starts it from a position that the
compiled rules cannot hold. It comes back when its next episode begins, if it is still plain.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from open_spiel_vec._core.contracts import Description, UnbuiltState
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import Autoreset, EngineName, Options
from open_spiel_vec._core.protocols import Environment, State
from open_spiel_vec._core.table import Table, select
from open_spiel_vec._engines.compiled import CompiledEnvs
from open_spiel_vec._engines.planning import choice
from open_spiel_vec._engines.python.reach import Reachable, ReachableEngine
from open_spiel_vec._spiel import environments, identity, private, seeding, specs, stored
from open_spiel_vec._spiel.private import Inside
from open_spiel_vec.snapshot import Episode


class MixedEngine(Reachable):
    """`envs` are the user's Environments. With none, each is built when it is first needed."""

    def __init__(
        self,
        description: Description,
        compiled: CompiledEnvs,
        make_python: Callable[[], ReachableEngine],
        options: Options,
        envs: Sequence[Environment] = (),
    ) -> None:
        self.description, self.compiled = description, compiled
        self.block = compiled.block
        self._make_python, self._envs = make_python, envs
        self._autoreset, self._records = options.autoreset, options.record
        self._guests: dict[int, object] = {}
        """Each with the sampler that it left with."""
        for i, env in enumerate(envs):
            compiled.set_stream(i, seeding.stream_of(Inside(env).sampler), afresh=True)

    @functools.cached_property
    def _python(self) -> ReachableEngine:
        python = self._make_python()
        python.fit(self._layout)
        python.set_autoreset(self._autoreset)
        return python

    def fit(self, layout: Layout) -> None:
        self._layout = layout
        self.compiled.fit(layout)

    def set_autoreset(self, autoreset: Autoreset) -> None:
        self._autoreset = autoreset
        self.compiled.block.set_autoreset(autoreset)
        if "_python" in vars(self):
            self._python.set_autoreset(autoreset)

    def follow_callers_envs(self) -> None:
        self.is_watching = bool(self._envs)
        for i in range(len(self._envs)):
            self._watch(i)

    def _watch(self, i: int) -> None:
        if self.is_watching:
            private.watch(self._envs[i], functools.partial(self._send_away, i))

    def _mirror(self, i: int, *, with_position: bool = True) -> None:
        """Makes the env's Environment stand where the compiled env does."""
        python, compiled = self._python, self.compiled
        if self._envs:
            private.unwatch(self._envs[i])
        if i not in python.drivers:
            kind = specs.kind_of(compiled.spec)
            python.admit(
                i, self._envs[i] if self._envs else environments.build(compiled.game, kind)
            )
        python.load(i, *compiled.hand_over(i, with_position))

    def _send_away(self, i: int, *, with_position: bool = True) -> None:
        if i not in self._guests:
            self._mirror(i, with_position=with_position)
            self._guests[i], self.block = Inside(self._python.environment(i)).sampler, None

    def _take_back(self, i: int) -> None:
        del self._guests[i]
        self._watch(i)
        self.block = None if self._guests else self.compiled.block

    def _may_come_back(self, i: int) -> bool:
        env, compiled = self._python.environment(i), self.compiled
        if choice.why_only_python(env):
            return False
        inside = Inside(env)
        return (
            (inside.sampler is self._guests[i] or isinstance(inside.sampler, seeding.StreamSampler))
            and environments.tensor_kind(env) == compiled.spec.observation_type
            and identity.of(inside.game) == identity.of(compiled.game)
        )

    def _bring_back_beginners(self, ids: np.ndarray) -> None:
        python = self._python
        for i in ids.tolist():
            is_new = python.is_at_first_view(i) and python.drivers[i].began_as_usual
            if is_new and self._may_come_back(i) and self.compiled.load(i, python.episode(i)):
                self._take_back(i)

    def _are_guests(self, ids: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self._guests.__contains__, ids.tolist()), bool, len(ids))

    def environment(self, i: int) -> Environment:
        if self.is_watching:  # The caller may keep what it reads, and that is the real thing.
            self._send_away(i)
        elif i not in self._guests:
            self._mirror(i)
        return self._python.environment(i)

    def holder(self, ids: np.ndarray) -> ReachableEngine:
        for i in ids.tolist():
            self._send_away(i)
        return self._python

    def played_by(self, env: int) -> EngineName:
        return "python" if env in self._guests else self.description.engine

    def seed(self, env: int, key: int, afresh: bool = True) -> None:
        if env in self._guests:
            self._python.seed(env, key, afresh)
        else:
            self.compiled.set_stream(env, key, afresh)

    def reset(self, table: Table, ids: np.ndarray, starts: Sequence[State | None]) -> None:
        if not self._guests and not any(start is not None for start in starts):
            self.compiled.block.reset(table.arrays, ids)
            return
        is_given = np.array([start is not None for start in starts])
        for i, start in zip(ids.tolist(), starts, strict=True):
            if start is not None and i not in self._guests and not self.compiled.begin_at(i, start):
                self._send_away(i, with_position=False)
        away = self._are_guests(ids)
        self.compiled.block.reset(table.arrays, ids[~away & ~is_given])
        self.compiled.block.show(table.arrays, ids[~away & is_given])
        if away.any():
            self._python.reset(table, ids[away], list(itertools.compress(starts, away)))
            self._bring_back_beginners(ids[away])

    def step(self, table: Table, ids: np.ndarray, actions: np.ndarray) -> None:
        if self._guests and (away := self._are_guests(ids)).any():
            self._python.step(table, ids[away], actions[away])
            self._bring_back_beginners(ids[away])
            ids, actions = ids[~away], actions[~away]
        self.compiled.block.step(table.arrays, ids, actions)
        if self._records:
            self.note_endings(table, ids)

    def note_endings(self, table: Table, ids: np.ndarray) -> None:
        for i in table.ended(ids, select(ids)).tolist() if self._records else ():
            table.notes[i] = self.compiled.block.final_history(i)

    def load(self, env: int, episode: Episode) -> None:
        if env in self._guests and self._may_come_back(env):
            self._take_back(env)
        if env in self._guests or not self.compiled.load(env, episode):
            self._send_away(env, with_position=False)
            self._python.load(env, episode)

    def capture(self, table: Table, ids: np.ndarray) -> Sequence[Episode]:
        if not self._guests or not self._are_guests(ids).any():
            return self.compiled.capture(table, ids)
        return [
            (self._python if i in self._guests else self.compiled).episode(i) for i in ids.tolist()
        ]

    def check_restorable(self, ids: np.ndarray) -> None:
        if self._guests:
            self._python.check_restorable(ids[self._are_guests(ids)])

    def check_stored(self, env: int, episode: Episode) -> None:
        stored.check(self.compiled.game, episode, self.compiled.is_known_legal)

    def restore(
        self, table: Table, ids: np.ndarray, episodes: Sequence[Episode], picks: np.ndarray
    ) -> None:
        has_guests = self._guests and self._are_guests(ids).any()
        if not has_guests and self.compiled.restore_copies(table, ids, episodes, picks):
            return
        found = {pick: episodes[pick] for pick in set(picks.tolist())}  # This may refuse.
        for i, pick in zip(ids.tolist(), picks.tolist(), strict=True):
            self.load(i, found[pick])
        away = self._are_guests(ids)
        self.compiled.block.show(table.arrays, ids[~away])
        if away.any():
            self._python.show_at_rest(table, ids[away])

    def get_state(self, env: int) -> State | UnbuiltState | None:
        return (self._python if env in self._guests else self.compiled).get_state(env)

    def close(self) -> None:
        if self._guests:
            self._python.close()
