"""The one place that touches OpenSpiel's private attributes."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import rl_environment

from open_spiel_vec._core.protocols import Environment, Game, State

CONSTANTS = frozenset(
    {"_game", "game", "name", "num_players", "_num_players", "is_turn_based", "use_observation"}
    | {"num_actions_per_step", "max_game_length", "observation_spec", "action_spec"}
)
"""What no step changes in an Environment."""
_MOVING = frozenset(
    {"_state", "_should_reset", "_chance_event_sampler", "__dict__", "__reduce_ex__"}
)


def _attribute(name: str) -> Any:
    return property(
        operator.attrgetter(f"env.{name}"), lambda inside, value: setattr(inside.env, name, value)
    )


class Inside:
    """The parts of a real `rl_environment.Environment`."""

    game: Game = _attribute("_game")
    state: State | None = _attribute("_state")
    sampler: Callable[[State], int] = _attribute("_chance_event_sampler")
    should_reset: bool = _attribute("_should_reset")
    discounts: list[float] = _attribute("_discounts")
    includes_full_state: bool = _attribute("_include_full_state")

    def __init__(self, env: rl_environment.Environment) -> None:
        self.env = env

    def resolve_chance(self) -> None:
        self.env._sample_external_events()


def is_real(env: object) -> bool:
    """False also for a subclass that only forwards to another Environment."""
    return isinstance(env, rl_environment.Environment) and "_game" in vars(env)


def should_reset(env: object) -> bool | None:
    """OpenSpiel's envs that hold no pyspiel game have this flag too. None if it has none."""
    return getattr(env, "_should_reset", None)


def generator(sampler: rl_environment.ChanceEventSampler) -> np.random.RandomState:
    return sampler._rng


def observation(game: Game, observer: object) -> tuple[Callable[[State, int], None], np.ndarray]:
    """A function of (state, player), and the buffer that it fills as the state's method would."""
    made = pyspiel._Observation(game, observer)
    return made.set_from, np.frombuffer(made, np.float32)


class _Watched(rl_environment.Environment):
    """An Environment whose game is being played elsewhere, until anyone looks at it."""

    def __getattribute__(self, name: str) -> Any:
        if name in _MOVING:
            unwatch(self)()
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        unwatch(self)()
        setattr(self, name, value)


def watch(env: Environment, bring_up_to_date: Callable[[], None]) -> None:
    """Has the function called, once, before the env's state is read or anything in it is set."""
    vars(env)["_bring_up_to_date"] = bring_up_to_date
    env.__class__ = _Watched


def unwatch(env: Environment) -> Callable[[], None]:
    """Makes a watched env an ordinary one again, and returns its function without calling it."""
    if type(env) is not _Watched:
        return lambda: None
    object.__setattr__(env, "__class__", rl_environment.Environment)
    return env.__dict__.pop("_bring_up_to_date")
