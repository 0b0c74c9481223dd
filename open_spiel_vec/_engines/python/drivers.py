"""The two ways in which the Python engine drives one Environment."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from open_spiel_vec._core.protocols import (
    CHANCE,
    SIMULTANEOUS,
    TERMINAL,
    Environment,
    State,
    TimeStep,
)
from open_spiel_vec._spiel import environments, facts, seeding, states, viewers
from open_spiel_vec._spiel.dealer import Dealer
from open_spiel_vec._spiel.private import Inside

Action = Any
"""An integer, or in a simultaneous game a list of them."""


class Driver(abc.ABC):
    """Holds one env at a decision or at its end. `player` is TERMINAL at the end."""

    time_step: TimeStep | None = None
    """What the env's own methods last returned, if they are called."""

    def __init__(self, env: Environment, simultaneous: bool) -> None:
        self.env = env
        self.inside = environments.inside(env)
        self.simultaneous = simultaneous
        self.player = TERMINAL
        self.dealer: Dealer | None = None
        self.began_as_usual = False

    @property
    def state(self) -> State | None:
        return self.inside.state if self.inside else None

    def seed(self, key: int, afresh: bool) -> None:
        sampler = self.inside.sampler if self.inside else None
        is_ours = seeding.is_default(sampler)
        can_seed = hasattr(self.env, "seed") and (sampler is None or hasattr(sampler, "seed"))
        if can_seed and not (is_ours and isinstance(self, StateDriver)):
            self.env.seed(key >> 32)
        if is_ours and self.inside:
            self.inside.sampler = seeding.StreamSampler(key)
            game = self.dealer.game if self.dealer else environments.game_of(self.env)
            if afresh and game and facts.of(game).hides_randomness:
                self.dealer = Dealer(game)

    def _deal_own_game(self) -> None:
        inside, dealer = self.inside, self.dealer
        if dealer and inside and isinstance(sampler := inside.sampler, seeding.StreamSampler):
            dealer.leave(inside.state.history() if inside.state else ())
            inside.game = dealer.game_for(dealer.seed_for(sampler.draw()))

    def _own_copy(self, inside: Inside, start: State) -> State:
        """A clone would go on drawing from the generator in the Game of whoever made it."""
        game = self.dealer.game if self.dealer else inside.game
        if facts.of(game).hides_randomness and (position := states.position_of(start, game)):
            if self.dealer:
                self.dealer.leave(inside.state.history() if inside.state else ())
            return states.build(game, position)
        return start.clone()

    @abc.abstractmethod
    def begin(self, start: State | None = None) -> None: ...

    @abc.abstractmethod
    def carry_on(self, time_step: TimeStep | None = None) -> None:
        """Goes on from wherever the env was left by someone else."""

    @abc.abstractmethod
    def play(self, action: Action) -> Sequence[float]:
        """Returns the rewards."""

    @abc.abstractmethod
    def rewards(self) -> Sequence[float]: ...

    @abc.abstractmethod
    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        """Writes those players' tensors one after another, from `out[at]` on."""

    @abc.abstractmethod
    def legal_actions(self, player: int) -> list[int]: ...


class StateDriver(Driver):
    """Steps a plain Environment's state, and keeps the Environment up to date."""

    inside: Inside
    _held: State

    def __init__(self, env: Environment, simultaneous: bool, viewer: viewers.Viewer) -> None:
        super().__init__(env, simultaneous)
        self.viewer = viewer
        self._set_from, self._tensor, _ = viewer

    def begin(self, start: State | None = None) -> None:
        inside = self.inside
        if start is None and self.dealer:
            self._deal_own_game()
        state = inside.game.new_initial_state() if start is None else self._own_copy(inside, start)
        inside.state = self._held = state
        inside.should_reset = False
        self._settle(state)
        self.began_as_usual = start is None

    def carry_on(self, time_step: TimeStep | None = None) -> None:
        state = self.inside.state
        assert state is not None
        self._held, self.began_as_usual, self.inside.should_reset = state, False, False
        self._settle(state)

    def _settle(self, state: State) -> None:
        while (player := state.current_player()) == CHANCE:
            state.apply_action(seeding.draw_outcome(self.inside.sampler, state))
        if player == TERMINAL or state.is_terminal():
            player = TERMINAL
            self.inside.should_reset = True
        self.player = player

    def play(self, action: Action) -> Sequence[float]:
        state = self._held
        if self.player == SIMULTANEOUS:
            state.apply_actions(action)
        else:
            state.apply_action(action[self.player] if self.simultaneous else action)
        self._settle(state)
        return state.rewards()

    def rewards(self) -> Sequence[float]:
        return self._held.rewards()

    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        for player in players:
            self._set_from(self._held, player)
            out[at : (at := at + size)] = self._tensor

    def legal_actions(self, player: int) -> list[int]:
        return self._held.legal_actions(player)


class EnvDriver(Driver):
    """Calls the env's own `reset` and `step`."""

    _last: TimeStep

    def _take(self, time_step: TimeStep) -> None:
        self.time_step = self._last = time_step
        player = time_step.observations["current_player"]
        self.player = TERMINAL if time_step.last() else int(player)

    def begin(self, start: State | None = None) -> None:
        self._deal_own_game()
        self._take(self.env.reset())  # Also before a start position, for a wrapper's own counters.
        if start is not None and self.inside:
            self.inside.state = self._own_copy(self.inside, start)
            self.carry_on()

    def carry_on(self, time_step: TimeStep | None = None) -> None:
        if time_step is None:
            if self.inside:
                self.inside.resolve_chance()
            has_own = hasattr(self.env, "get_time_step")
            asked = self.inside.env if self.inside and not has_own else self.env
            time_step = asked.get_time_step()
        self._take(time_step)

    def play(self, action: Action) -> Sequence[float]:
        self._take(self.env.step(action if self.simultaneous else [action]))
        return self.rewards()

    def rewards(self) -> Sequence[float]:
        rewards = self._last.rewards
        return [0.0] * self.env.num_players if rewards is None else np.ravel(rewards).tolist()

    def write_views(self, players: Sequence[int], out: memoryview, at: int, size: int) -> None:
        for player in players:
            view = np.ravel(self._last.observations["info_state"][player])
            viewers.fill(np.asarray(out[at : (at := at + size)]), view)

    def legal_actions(self, player: int) -> list[int]:
        return list(self._last.observations["legal_actions"][player])
