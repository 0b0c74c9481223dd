"""The two ways in which the Python engine drives one Environment."""

import abc
import bisect
import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyspiel
from open_spiel.python import rl_environment

from open_spiel_vec import _catalog, _seeding
from open_spiel_vec._table import TERMINAL

_CHANCE, _SIMULTANEOUS = -1, -2


def find_environment(env: Any, depth: int = 8) -> Any:
    """The real Environment that `env` is or wraps, or None."""
    if isinstance(env, rl_environment.Environment) and "_game" in vars(env):
        return env
    for value in getattr(env, "__dict__", {}).values() if depth else ():
        if looks_like_env(value) and (inner := find_environment(value, depth - 1)):
            return inner
    return None


def looks_like_env(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "step") and hasattr(value, "reset")


def is_plain(env: Any) -> bool:
    """Whether stepping the env's state directly gives just what its own methods would."""
    return (
        type(env) is rl_environment.Environment
        and isinstance(env._game, pyspiel.Game)
        and not any(callable(getattr(type(env), name, None)) for name in vars(env))
        and not _catalog.is_mean_field(env._game)
    )


class Viewer(NamedTuple):
    """`set_from(state, player)` puts that player's tensor into `tensor`."""

    set_from: Callable[[Any, int], None]
    tensor: memoryview


def _fill(tensor: np.ndarray, values: Any) -> None:
    if len(values) != len(tensor):
        raise ValueError(f"a tensor has {len(values)} values, not {len(tensor)}")
    tensor[:] = values


def make_viewer(game: Any, observation_type: str, size: int) -> Viewer:
    """Reads an observer's buffer where it can, which spares building a list of floats."""
    # An efg_game's observer cannot be built, and prints an error when that is tried.
    if _catalog.is_all_cpp(game) and "efg_game" not in _catalog.names(game):
        game, recall = _catalog.scratch_copy(game), pyspiel.IIGObservationType(perfect_recall=True)
        with contextlib.suppress(Exception):
            kind = () if observation_type == "observation" else (recall,)
            observation = pyspiel._Observation(game, game.make_observer(*kind, {}))
            tensor = np.frombuffer(observation, np.float32)
            if tensor.size == size:
                return Viewer(observation.set_from, tensor.data)
    own, name = np.zeros(size, np.float32), f"{observation_type}_tensor"
    return Viewer(lambda state, player: _fill(own, getattr(state, name)(player)), own.data)


def _sample_as_openspiel(sampler: Any, state: Any) -> int:
    """Draws just what `RandomState.choice` would, at a tenth of its cost."""
    actions, probabilities = zip(*state.chance_outcomes(), strict=True)
    totals = list(itertools.accumulate(probabilities))
    if abs(totals[-1] - 1) > 1e-9 or min(probabilities) < 0:
        return int(sampler(state))
    whole = totals[-1]
    index = bisect.bisect_right(totals, sampler._rng.random_sample(), key=lambda t: t / whole)
    return int(actions[index])


class Driver(abc.ABC):
    """Holds one env at a decision or at its end. `player` is TERMINAL at the end."""

    time_step: Any = None

    def __init__(self, env: Any, simultaneous: bool) -> None:
        self.env = env
        self.inner = find_environment(env)
        self.simultaneous = simultaneous
        self.player = TERMINAL
        self.load_seeded: Callable[[int], Any] | None = None

    def seed(self, key: int) -> None:
        sampler = getattr(self.inner, "_chance_event_sampler", None)
        is_default = type(sampler) in (rl_environment.ChanceEventSampler, _seeding.StreamSampler)
        can_seed = hasattr(self.env, "seed") and (sampler is None or hasattr(sampler, "seed"))
        if can_seed and not (is_default and isinstance(self, StateDriver)):
            self.env.seed(key >> 32)
        if is_default:
            self.inner._chance_event_sampler = _seeding.StreamSampler(key)
            if isinstance(self.inner._game, pyspiel.Game):
                self.load_seeded = _catalog.seeded_loader(self.inner._game)

    def _deal_own_game(self) -> None:
        if self.load_seeded:
            sampler = self.inner._chance_event_sampler
            if isinstance(sampler, _seeding.StreamSampler):
                self.inner._game = self.load_seeded(sampler.draw())

    @abc.abstractmethod
    def begin(self, start: Any = None) -> None: ...

    def begin_by_stepping(self) -> None:
        """Begins the next episode as SyncVectorEnv does."""
        self.begin()

    @abc.abstractmethod
    def adopt(self, time_step: Any = None) -> None:
        """Carries on from wherever the env was left by someone else."""

    @abc.abstractmethod
    def play(self, action: Any) -> Sequence[float]:
        """Plays one action, or one for each player, and returns the rewards."""

    @abc.abstractmethod
    def rewards(self) -> Sequence[float]: ...

    @abc.abstractmethod
    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        """Writes those players' tensors one after another, from `out[at]` on."""

    @abc.abstractmethod
    def legal_actions(self, player: int) -> list[int]: ...


class StateDriver(Driver):
    """Steps a plain Environment's state, and keeps the Environment up to date."""

    def __init__(self, env: Any, simultaneous: bool, viewer: Viewer) -> None:
        super().__init__(env, simultaneous)
        self._set_from, self._tensor = viewer
        self._state: Any = None

    def begin(self, start: Any = None) -> None:
        if start is None:
            self._deal_own_game()
        self.env._state = self.env._game.new_initial_state() if start is None else start.clone()
        self.adopt()

    def adopt(self, time_step: Any = None) -> None:
        self._state = self.env._state
        self.env._should_reset = False
        self._settle(self._state)

    def _settle(self, state: Any) -> None:
        while (player := state.current_player()) == _CHANCE:
            sampler = self.env._chance_event_sampler
            is_default = type(sampler) is rl_environment.ChanceEventSampler
            outcome = _sample_as_openspiel(sampler, state) if is_default else sampler(state)
            state.apply_action(outcome)
        if player == TERMINAL or state.is_terminal():
            player = TERMINAL
            self.env._should_reset = True
        self.player = player

    def play(self, action: Any) -> Sequence[float]:
        state = self._state
        if self.player == _SIMULTANEOUS:
            state.apply_actions(action)
        else:
            state.apply_action(action[self.player] if self.simultaneous else action)
        self._settle(state)
        return state.rewards()

    def rewards(self) -> Sequence[float]:
        return self._state.rewards()

    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        for player in players:
            self._set_from(self._state, player)
            out[at : (at := at + size)] = self._tensor

    def legal_actions(self, player: int) -> list[int]:
        return self._state.legal_actions(player)


class EnvDriver(Driver):
    """Calls the env's own `reset` and `step`."""

    def _take(self, time_step: Any) -> None:
        self.time_step = time_step
        player = time_step.observations["current_player"]
        self.player = TERMINAL if time_step.last() else int(player)

    def begin(self, start: Any = None) -> None:
        self._deal_own_game()
        self._take(self.env.reset())  # Also before a start position, for a wrapper's own counters.
        if start is not None:
            self.inner._state = start.clone()
            self.adopt()

    def begin_by_stepping(self) -> None:
        if getattr(self.inner or self.env, "_should_reset", False):
            self._deal_own_game()
            self._take(self.env.step([0] * (self.env.num_players if self.simultaneous else 1)))
        else:
            self.begin()

    def adopt(self, time_step: Any = None) -> None:
        if time_step is None:
            if self.inner is not None:
                self.inner._sample_external_events()
            has_own = hasattr(self.env, "get_time_step")
            time_step = (self.env if has_own else self.inner).get_time_step()
        self._take(time_step)

    def play(self, action: Any) -> Sequence[float]:
        self._take(self.env.step(action if self.simultaneous else [action]))
        return self.rewards()

    def rewards(self) -> Sequence[float]:
        rewards = self.time_step.rewards
        return [0.0] * self.env.num_players if rewards is None else np.ravel(rewards).tolist()

    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        for player in players:
            view = np.ravel(self.time_step.observations["info_state"][player])
            _fill(np.asarray(out[at : (at := at + size)]), view)

    def legal_actions(self, player: int) -> list[int]:
        return list(self.time_step.observations["legal_actions"][player])
