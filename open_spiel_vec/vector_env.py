"""The drop-in for OpenSpiel's SyncVectorEnv."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

from numpy.typing import ArrayLike
from open_spiel.python.rl_environment import TimeStep

from open_spiel_vec._core.options import Options, Seed
from open_spiel_vec._core.protocols import Environment, Source, State
from open_spiel_vec._drop_in.actions import Outputs
from open_spiel_vec._drop_in.proxy import EnvProxy
from open_spiel_vec._drop_in.session import Flags, Session, StepResult
from open_spiel_vec._engines.planning import recipes
from open_spiel_vec._engines.python.reach import Change
from open_spiel_vec._pool.front import Front
from open_spiel_vec._spiel import environments, specs
from open_spiel_vec.errors import UsageError

__all__ = ["AsyncVectorEnv"]

_FIXED_OPTIONS = {"players": "all", "autoreset": "next_step", "packed": False, "record": False}


def _options(given: dict[str, object]) -> Options:
    known = {field.name for field in dataclasses.fields(Options)}
    if unknown := sorted(set(given) - known):
        raise UsageError(f"unknown option {unknown[0]!r}; the options are {sorted(known)}")
    for name, value in _FIXED_OPTIONS.items():
        if given.get(name) not in (None, value):
            raise UsageError(
                f"AsyncVectorEnv always has {name}={value!r}, as SyncVectorEnv does. "
                f"Use step(..., reset_if_done=True), or make()."
            )
    chosen: dict[str, Any] = {"backend": "process", **given, **_FIXED_OPTIONS}
    return Options(**chosen)


class AsyncVectorEnv(Front):
    """SyncVectorEnv's interface and values, with the games in worker processes.

    Args:
        envs: A list of Environments or of functions that make them, a game string or a Game.
        num_envs: 1 by default, or the length of the list.
        as_lists: A TimeStep's `info_state` is lists of floats, and not an array of shape [P, D].
        **options: Those of `make`, but for `players`, `autoreset`, `packed` and `record`. The
            backend is "process" by default; with a few cheap envs, "auto" is faster.

    Raises:
        UnsupportedGameError, UsageError, WorkerError: As `make` does.
    """

    def __init__(
        self, envs: Source, num_envs: int | None = None, *, as_lists: bool = False, **options: Any
    ) -> None:
        recipe = recipes.for_source(envs, num_envs, _options(options))
        self._session = Session(recipe, isinstance(recipe, recipes.EnvsRecipe), as_lists)
        self._pool = self._session.pool
        twins: Sequence[Environment | None]
        if isinstance(recipe, recipes.GameRecipe):
            twins = [environments.build(recipe.game, specs.kind_of(self.spec))] * len(self)
        else:
            twins = [
                env if environments.looks_like_env(env) else None
                for env in cast(Sequence[Environment], envs)
            ]
        self.envs = [EnvProxy(self._session, index, twin) for index, twin in enumerate(twins)]
        self._observation_spec = self.envs[0].observation_spec()

    @property
    def num_players(self) -> int:
        return self.spec.num_players

    def observation_spec(self) -> dict[str, Any]:
        return dict(self._observation_spec)

    def _change(self, change: Change, indices: ArrayLike | None) -> list[object]:
        return self._session.change(change, indices)

    def reset(
        self,
        envs_to_reset: Flags | None = None,
        *,
        seed: Seed = None,
        states: Sequence[State | None] | None = None,
    ) -> list[TimeStep]:
        """Resets the flagged envs, and returns a TimeStep for every env.

        Args:
            envs_to_reset: A flag for each env, or None for all.
            seed: Restarts the random streams of those that are reset.
            states: A `pyspiel.State` to start from, or None, for each env that is reset.

        Raises:
            UsageError: A step is in flight, or a state is terminal or of another game.
        """
        return self._session.reset(envs_to_reset, seed, states)

    def step(self, step_outputs: Outputs, reset_if_done: bool = False) -> StepResult:
        """Steps every env.

        Args:
            step_outputs: For each env, an action or anything that has one as `.action`. A
                simultaneous game takes a list of them for each env.
            reset_if_done: Begins a new episode at once in each env that ends.

        Returns:
            TimeSteps, rewards, done flags, and the TimeSteps from before any reset.

        Raises:
            IllegalActionError: An action is not legal. No env has moved.
            UsageError: The number or type of the outputs is wrong, or a step is in flight.
        """
        return self._session.step(step_outputs, reset_if_done)

    def step_async(self, step_outputs: Outputs, reset_if_done: bool = False) -> None:
        """Starts `step`, with its arguments and errors. `step_wait` returns its result."""
        self._session.step_async(step_outputs, reset_if_done)

    def step_wait(self, timeout: float | None = None) -> StepResult:
        """What `step` returns.

        Args:
            timeout: The most seconds to wait.

        Raises:
            TimeoutError: The time ran out. Nothing is lost.
            UsageError: No step is pending.
        """
        return self._session.step_wait(timeout)
