"""Turns what the user passed to `make` into engines."""

import abc
import copy
import dataclasses
import time
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyspiel
from open_spiel.python import rl_environment

from open_spiel_vec import _catalog, _legal, _machine, _native, _options, _seeding, spec
from open_spiel_vec._contracts import Description, Engine
from open_spiel_vec._options import Options
from open_spiel_vec._table import Layout, Table
from open_spiel_vec.engines import compiled, drivers, vetting
from open_spiel_vec.engines.attributes import ReachableEngine
from open_spiel_vec.errors import EnvFailure, UnsupportedGameError, UsageError, warn

_ENGINE_BYTES_PER_ENV = 2048
_warned_of_no_build = False


class BaseRecipe(abc.ABC):
    def __init__(self, num_envs: int, options: Options) -> None:
        self.num_envs = num_envs
        self.options = options
        self.first_id = 0

    def part(self, start: int, stop: int) -> Self:
        part = copy.copy(self)
        part.first_id, part.num_envs = start, stop - start
        return part

    def _layout(self, game_spec: spec.Spec) -> Layout:
        if game_spec.is_simultaneous and self.options.players == "current":
            raise UsageError("a simultaneous game has no current player; use players='all'")
        return Layout(
            self.num_envs,
            game_spec.num_players,
            game_spec.num_actions,
            game_spec.info_state_size,
            game_spec.is_simultaneous,
            game_spec.is_simultaneous or self.options.players == "all",
        )

    def _check_memory(self, game_spec: spec.Spec) -> None:
        layout = self._layout(game_spec)
        results = 2 * layout.nbytes("info_state", "legal_mask", "legal_bits")
        needed = layout.nbytes() + results * self.options.copy
        needed += self.num_envs * _ENGINE_BYTES_PER_ENV
        _machine.require_memory(needed, f"{self.num_envs:,} envs")

    def combine(self, parts: Sequence[Description]) -> tuple[Description, Layout]:
        common = spec.with_bounds(
            vetting.common_spec([part.spec for part in parts]), self.options.low, self.options.high
        )
        self._check_memory(common)
        game_ids = [game_id for part in parts for game_id in part.game_ids]
        return Description(parts[0].engine, common, game_ids), self._layout(common)

    @abc.abstractmethod
    def games(self) -> list[Any]:
        """The distinct games that are known before any factory has run."""

    def known_games(self) -> list[Any]:
        return [game for game in self.games() if not _catalog.hides_randomness(game)]

    @abc.abstractmethod
    def needs_registrations(self) -> bool: ...

    @abc.abstractmethod
    def build(self, generation: int = 0) -> Engine: ...

    @abc.abstractmethod
    def seconds_per_step(self) -> float:
        """About what one env's step costs; infinite if finding out could do harm."""

    def wants_own_process(self) -> bool:
        return any(map(_catalog.wants_own_process, self.games()))

    def why_not_threads(self) -> str:
        return "the Python engine holds the GIL"

    def why_inseparable(self) -> str:
        """Why the envs would play differently in several processes, if they would."""
        return ""

    def why_unsendable(self) -> str:
        """Why pickling would change the envs without failing, if it would."""
        return ""


class GameRecipe(BaseRecipe):
    """Many envs of one game."""

    def __init__(self, game: Any, num_envs: int, options: Options) -> None:
        super().__init__(num_envs, options)
        if _catalog.is_mean_field(game):
            raise UnsupportedGameError(
                f"{game.get_type().short_name} is a mean-field game and needs a distribution. Pass "
                f"a list of rl_environment.Environment(game, mfg_distribution=..., "
                f"mfg_population=...) instead."
            )
        self.game = game
        self.seed = _seeding.fresh_seed() if options.seed is None else options.seed
        self.spec = spec.of_game(game, options.observation_type)
        self._check_memory(self.spec)
        self.engine = self._choose_engine()

    def _choose_engine(self) -> str:
        global _warned_of_no_build
        wanted = self.options.engine
        if wanted == "python":
            return wanted
        if not _catalog.is_all_cpp(self.game):
            reason = f"{self.game} is written in Python"
        elif _native.module() is None:
            reason = _native.why_missing()
            if wanted == "auto" and not _warned_of_no_build:
                _warned_of_no_build = True
                warn(f"Using the slower Python engine: {reason}")
        elif wanted == "bridge":
            return wanted
        elif not (reason := compiled.why_no_kernel(self.game, self.spec)):
            return "kernel"
        elif wanted == "auto":
            return "bridge"
        if wanted == "auto":
            return "python"
        raise UnsupportedGameError(f"engine={wanted!r} cannot serve, but 'auto' can: {reason}")

    def games(self) -> list[Any]:
        return [self.game]

    def needs_registrations(self) -> bool:
        wraps_games = len(_catalog.names(self.game)) > 1
        return wraps_games and not _catalog.is_all_cpp(self.game)

    def build(self, generation: int = 0) -> Engine:
        # Asked again here, since twixt reports the sizes of the first board in each process.
        self.spec = spec.of_game(self.game, self.options.observation_type)
        vetting.check_playable(self.game, self.spec)
        name = self.engine
        if name != "python" and _native.module() is None:  # On another machine of a cluster.
            name = self._choose_engine()
        description = Description(name, self.spec, [_catalog.identity(self.game)] * self.num_envs)
        engine: ReachableEngine | compiled.CompiledEngine
        if name == "python":
            kind = rl_environment.ObservationType[self.spec.observation_type.upper()]
            envs = [
                rl_environment.Environment(
                    self.game, chance_event_sampler=_seeding.StreamSampler(0), observation_type=kind
                )
                for _ in range(self.num_envs)
            ]
            engine = ReachableEngine(envs, description, self.options, self.first_id)
        else:
            layout = self._layout(self.spec)
            engine = compiled.CompiledEngine(
                self.game, description, layout, self.options, self.first_id
            )
        engine.seed(range(self.num_envs), self.seed, generation)
        return engine

    def why_not_threads(self) -> str:
        if self.engine == "python":
            return super().why_not_threads()
        is_safe = _catalog.is_thread_safe(self.game)
        return "" if is_safe else f"{self.game} is not known to be safe across threads"

    def seconds_per_step(self) -> float:
        sample = self.part(0, min(self.num_envs, 8))
        sample.options = dataclasses.replace(self.options, autoreset="same_step")
        engine, table = sample.build(), Table(sample._layout(self.spec))
        ids, rng = np.arange(sample.num_envs, dtype=np.int32), np.random.default_rng(0)
        times: list[float] = []
        try:
            engine.reset(table, ids, [None] * len(ids), None)
            while len(times) < 100 and sum(times) < 0.005:
                bits = table.legal_bits
                actions = _legal.pick(bits, rng.random(bits.size // bits.shape[-1])).clip(0)
                started = time.perf_counter()
                engine.step(table, ids, actions.reshape(bits.shape[:-1]))
                times.append(time.perf_counter() - started)
        except EnvFailure:
            return np.inf  # The real envs will report it properly.
        return float(np.mean(times[1:] or times)) / len(ids)


class EnvsRecipe(BaseRecipe):
    """The user's own Environments, or factories for them."""

    def __init__(self, items: Sequence[Any], options: Options) -> None:
        super().__init__(len(items), options)
        if options.engine in ("bridge", "kernel"):
            raise UnsupportedGameError(
                f"engine={options.engine!r} cannot serve a list of Environments, which only the "
                f"Python engine can hold; pass the game itself"
            )
        self.items = list(items)
        for index, item in enumerate(items):
            if not drivers.looks_like_env(item) and not callable(item):
                raise UsageError(
                    f"item {index} of the list must be an Environment or a function that makes "
                    f"one, not {type(item).__name__}"
                )
        vetting.check_distinct(list(filter(drivers.looks_like_env, items)))

    def part(self, start: int, stop: int) -> Self:
        part = super().part(start, stop)
        part.items = self.items[start:stop]
        return part

    def _inners(self) -> list[Any]:
        found = map(drivers.find_environment, filter(drivers.looks_like_env, self.items))
        return [env for env in found if env is not None and isinstance(env._game, pyspiel.Game)]

    def games(self) -> list[Any]:
        return list({id(env._game): env._game for env in self._inners()}.values())

    def needs_registrations(self) -> bool:
        is_plain = all(map(drivers.is_plain, self.items))
        return not (is_plain and all(map(_catalog.is_all_cpp, self.games())))

    def build(self, generation: int = 0) -> Engine:
        envs, specs, game_ids = [], [], []
        vetter = vetting.EnvVetter(self.options.observation_type)
        for index, item in enumerate(self.items):
            try:
                envs.append(item if drivers.looks_like_env(item) else item())
            except Exception as error:
                raise EnvFailure(index, error) from error
            env_spec, game_id = vetter.describe(envs[-1], self.first_id + index)
            specs.append(env_spec)
            game_ids.append(game_id)
        vetting.check_distinct(envs)
        description = Description("python", vetting.common_spec(specs), game_ids)
        self._layout(description.spec)
        engine = ReachableEngine(envs, description, self.options, self.first_id)
        seed = self.options.seed
        if generation or seed is not None:
            seed = _seeding.fresh_seed() if seed is None else seed
            engine.seed(range(self.num_envs), seed, generation)
        return engine

    def seconds_per_step(self) -> float:
        if not all(map(drivers.is_plain, self.items)):
            return np.inf
        first = self.items[0]
        kind = "observation" if first.use_observation else "information_state"
        options = dataclasses.replace(self.options, engine="python", observation_type=kind)
        return GameRecipe(first.game, self.num_envs, options).seconds_per_step()

    def why_inseparable(self) -> str:
        envs, seeded = self._inners(), self.options.seed is not None
        deterministic = pyspiel.GameType.ChanceMode.DETERMINISTIC
        samplers = [
            id(env._chance_event_sampler)
            for env in envs
            if env._game.get_type().chance_mode != deterministic
            and not (
                seeded and type(env._chance_event_sampler) is rl_environment.ChanceEventSampler
            )
        ]
        if len(set(samplers)) < len(samplers):
            return "several envs share one chance sampler"
        hiding = {id(game) for game in self.games() if _catalog.hides_randomness(game)}
        if not seeded and sum(id(env._game) in hiding for env in envs) > len(hiding):
            return "several envs share one Game, and the random generator inside it"
        return ""

    def why_unsendable(self) -> str:
        if self.options.seed is None and any(
            env._state is not None and _catalog.hides_randomness(env._game)
            for env in self._inners()
        ):
            return "an env has already drawn from the random generator inside its Game"
        return ""


def for_source(source: Any, num_envs: int | None, options: Options) -> BaseRecipe:
    if num_envs is not None:
        num_envs = _options.integer("num_envs", num_envs, 1)
    if isinstance(source, list | tuple):
        if not source or num_envs not in (None, len(source)):
            wanted = "at least one" if num_envs is None else f"num_envs={num_envs}"
            raise UsageError(f"the list holds {len(source)} envs, but needs {wanted}")
        return EnvsRecipe(source, options)
    game = _catalog.load(source) if isinstance(source, str) else source
    if not isinstance(game, pyspiel.Game):
        raise UsageError(
            f"expected a game string, a pyspiel.Game, or a list of Environments or of functions "
            f"that make them, not {type(source).__name__}"
        )
    return GameRecipe(game, num_envs or 1, options)
