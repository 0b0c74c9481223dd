"""Builds engines from what the user passed to `make`: a game, or a list of envs."""

import abc
import copy
import dataclasses
import functools
import math
import typing
from collections.abc import Sequence
from typing import Any, Self

import pyspiel

from open_spiel_vec._core.contracts import Description, Engine
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import EngineName, Options
from open_spiel_vec._core.protocols import Environment, Game, Source
from open_spiel_vec._engines.compiled import CompiledEnvs
from open_spiel_vec._engines.mixed import MixedEngine
from open_spiel_vec._engines.planning import choice, sizing, travel, trial, vetting
from open_spiel_vec._engines.python.reach import ReachableEngine
from open_spiel_vec._spiel import environments, facts, identity, loading, playable, seeding, specs
from open_spiel_vec._system.arguments import integer
from open_spiel_vec.errors import EnvFailure, UsageError, warn_once


class BaseRecipe(abc.ABC):
    python_engine: type[ReachableEngine] = ReachableEngine

    def __init__(self, num_envs: int, options: Options) -> None:
        self.num_envs = num_envs
        self.options = options
        self.first_id = 0

    def part(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.first_id, part.num_envs = start, stop - start
        return part

    def combine(self, parts: Sequence[Description]) -> tuple[Description, Layout]:
        options = self.options
        common = vetting.common_spec([part.spec for part in parts])
        spec = specs.with_bounds(common, options.low, options.high)
        layout = sizing.layout(spec, self.num_envs, options)
        slowest = min((part.engine for part in parts), key=typing.get_args(EngineName).index)
        sizing.check_memory(layout, options, slowest)
        for part in parts:
            for warning in part.warnings:
                warn_once(warning)
        game_ids = [game_id for part in parts for game_id in part.game_ids]
        return Description(slowest, spec, game_ids), layout

    def _engine(
        self, description: Description, game: Game | None, envs: Sequence[Environment]
    ) -> Engine:
        """`envs` may be empty if a compiled engine serves."""
        options = self.options
        make_python = functools.partial(self.python_engine, description, options, self.first_id)
        if game is not None and description.engine != "python":
            block = CompiledEnvs(game, description.spec, description.engine, self.num_envs, options)
            return MixedEngine(description, block, make_python, options, envs)
        engine = make_python()
        for i, env in enumerate(envs):
            engine.admit(i, env)
        return engine

    def _seed(self, engine: Engine, seed: int, generation: int) -> None:
        first = self.options.first_env_id + self.first_id
        keys = seeding.env_keys(seed, range(first, first + self.num_envs), generation)
        for env, key in enumerate(keys):
            engine.seed(env, key)

    @abc.abstractmethod
    def games(self) -> list[Game]:
        """The distinct games that are known before any factory has run."""

    def known_games(self) -> list[Game]:
        return [game for game in self.games() if not facts.of(game).hides_randomness]

    def wants_own_process(self) -> bool:
        return any(facts.of(game).wants_own_process for game in self.games())

    @abc.abstractmethod
    def needs_registrations(self) -> bool: ...

    @abc.abstractmethod
    def build(self, generation: int = 0) -> Engine: ...

    @abc.abstractmethod
    def seconds_per_step(self) -> float:
        """About what one env's step costs; infinite if finding out could do harm."""

    @abc.abstractmethod
    def why_not_threads(self) -> str: ...

    def why_inseparable(self) -> str:
        return ""

    def why_unsendable(self) -> str:
        return ""


class GameRecipe(BaseRecipe):
    """Many envs of one game."""

    def __init__(self, game: Game, num_envs: int, options: Options) -> None:
        super().__init__(num_envs, options)
        vetting.check_needs_no_environment(game)
        self.game = game
        self.seed = seeding.fresh_seed() if options.seed is None else options.seed
        self.spec = specs.of_game(game, options.observation_type)
        self.engine = choice.for_game(game, self.spec, options.engine).engine
        self._layout = sizing.layout(self.spec, num_envs, options)

    def check_memory(self) -> None:
        weigh = functools.partial(trial.bytes_per_env, self._sample, self._layout)
        state_bytes = int if self.wants_own_process() else weigh
        sizing.check_memory(self._layout, self.options, self.engine, state_bytes)

    def games(self) -> list[Game]:
        return [self.game]

    def wants_own_process(self) -> bool:
        return self.engine != "kernel" and super().wants_own_process()  # No kernel spins.

    def needs_registrations(self) -> bool:
        known = facts.of(self.game)
        return len(known.records) > 1 and not known.is_all_cpp

    def build(self, generation: int = 0) -> Engine:
        # Asked again, since twixt's sizes, and what is built, may be different in this process.
        game, spec = self.game, specs.of_game(self.game, self.options.observation_type)
        playable.check(game, spec)
        name, warnings = choice.for_game(game, spec, self.options.engine)
        description = Description(name, spec, [identity.of(game)] * self.num_envs, warnings)
        count = self.num_envs if name == "python" else 0
        envs = [environments.build(game, specs.kind_of(spec)) for _ in range(count)]
        engine = self._engine(description, game, envs)
        self._seed(engine, self.seed, generation)
        return engine

    def _sample(self, count: int) -> Engine:
        return self.part(0, count).build()

    def seconds_per_step(self) -> float:
        return trial.seconds_per_step(self._sample, self._layout)

    def why_not_threads(self) -> str:
        if self.engine == "python":
            return "the Python engine holds the GIL"
        is_safe = self.engine == "kernel" or facts.of(self.game).is_thread_safe
        return "" if is_safe else f"{self.game} is not known to be safe across threads"


class EnvsRecipe(BaseRecipe):
    """The user's own Environments, or factories for them."""

    def __init__(self, items: Sequence[Any], options: Options) -> None:
        super().__init__(len(items), options)
        self.items = list(items)
        vetting.check_items(self.items)

    def part(self, start: int, stop: int) -> Self:
        part = super().part(start, stop)
        part.items = self.items[start:stop]
        return part

    def _ready_made(self) -> list[Environment]:
        return list(filter(environments.looks_like_env, self.items))

    def games(self) -> list[Game]:
        found = map(environments.game_of, self._ready_made())
        return list({id(game): game for game in found if game is not None}.values())

    def needs_registrations(self) -> bool:
        is_plain = all(map(environments.is_plain, self.items))
        return not (is_plain and all(facts.of(game).is_all_cpp for game in self.games()))

    def build(self, generation: int = 0) -> Engine:
        envs, options = [], self.options
        for index, item in enumerate(self.items):
            try:
                envs.append(item if environments.looks_like_env(item) else item())
            except Exception as error:
                raise EnvFailure(index, error) from error
        spec, game_ids = vetting.describe(envs, self.first_id, options)
        sizing.layout(spec, self.num_envs, options)
        game = choice.common_game(envs, self.first_id, options)
        name, warnings = choice.for_game(game, spec, options.engine) if game else choice.PYTHON
        engine = self._engine(Description(name, spec, game_ids, warnings), game, envs)
        if generation or options.seed is not None:
            seed = seeding.fresh_seed() if options.seed is None else options.seed
            self._seed(engine, seed, generation)
        return engine

    def _as_game(self) -> GameRecipe | None:
        """A pool that would cost what this one does, if all of its envs are plain."""
        if not all(map(environments.is_plain, self.items)) or not vetting.can_deal(self.games()[0]):
            return None
        game = choice.common_game(self.items, self.first_id, self.options)
        options = dataclasses.replace(
            self.options,
            engine=self.options.engine if game else "python",
            observation_type=environments.tensor_kind(self.items[0]),
        )
        return GameRecipe(self.items[0].game, self.num_envs, options)

    def seconds_per_step(self) -> float:
        like = self._as_game()
        return like.seconds_per_step() if like else math.inf

    def why_not_threads(self) -> str:
        like = self._as_game()
        return like.why_not_threads() if like else "custom envs and factories need the GIL"

    def why_inseparable(self) -> str:
        return travel.why_inseparable(self._ready_made(), self.options.seed is not None)

    def why_unsendable(self) -> str:
        return travel.why_unsendable(self._ready_made(), self.options.seed is not None)


def for_source(source: Source, num_envs: int | None, options: Options) -> BaseRecipe:
    if num_envs is not None:
        num_envs = integer("num_envs", num_envs, 1)
    if isinstance(source, list | tuple):
        if not source or num_envs not in (None, len(source)):
            wanted = "at least one" if num_envs is None else f"num_envs={num_envs}"
            raise UsageError(f"the list holds {len(source)} envs, but needs {wanted}")
        return EnvsRecipe(source, options)
    game = loading.load(source) if isinstance(source, str) else source
    if not isinstance(game, pyspiel.Game):
        raise UsageError(
            f"expected a game string, a pyspiel.Game, or a list of Environments or of functions "
            f"that make them, not {type(source).__name__}"
        )
    recipe = GameRecipe(game, num_envs or 1, options)
    recipe.check_memory()
    return recipe
