"""The ways of stepping a game that are timed."""

import contextlib
import random
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import observation, rl_agent, rl_environment, vector_env

import open_spiel_vec as osv
from open_spiel_vec._spiel import games
from open_spiel_vec.cli._timing.racing import Stepper


@contextlib.contextmanager
def arrays(
    game: str | pyspiel.Game | Sequence[object],
    num_envs: int,
    *,
    time_sampling: bool = True,
    **options: Any,
) -> Iterator[Stepper]:
    with osv.make(game, num_envs, seed=0, **options) as env:
        batch, rng = env.reset(), np.random.default_rng(0)

        def step() -> float | None:
            nonlocal batch
            actions = batch.sample_actions(rng)
            started = time.perf_counter()
            batch = env.step(actions)
            return None if time_sampling else time.perf_counter() - started

        size = batch.info_state[0].nbytes + batch.legal_mask[0].nbytes
        yield Stepper(step, num_envs, size, f"{env.engine}, {env.backend}")


@contextlib.contextmanager
def time_steps(game: str, num_envs: int, *, sync: bool, **options: Any) -> Iterator[Stepper]:
    """SyncVectorEnv or AsyncVectorEnv, driven as OpenSpiel's PPO example drives them."""
    loaded, choose = games.load(game), random.Random(0).choice
    envs = [rl_environment.Environment(loaded) for _ in range(num_envs)]
    vector = vector_env.SyncVectorEnv(envs) if sync else osv.AsyncVectorEnv(envs, **options)
    current = vector.reset()

    def step_turns() -> None:
        nonlocal current
        seen = [time_step.observations for time_step in current]
        legal = [each["legal_actions"][max(each["current_player"], 0)] or [0] for each in seen]
        outputs = [rl_agent.StepOutput(choose(actions), None) for actions in legal]
        current = vector.step(outputs, reset_if_done=True)[0]

    def step_jointly() -> None:
        nonlocal current
        joint = [[choose(own or [0]) for own in t.observations["legal_actions"]] for t in current]
        if sync:  # SyncVectorEnv.step cannot pass joint actions, so this is its loop.
            dones = [env.step(actions).last() for env, actions in zip(envs, joint, strict=True)]
            current = vector.reset(dones)
        else:
            current = vector.step(joint, reset_if_done=True)[0]

    with contextlib.nullcontext() if sync else vector:
        step = step_turns if envs[0].is_turn_based else step_jointly
        yield Stepper(step, num_envs, note="" if sync else f"{vector.engine}, {vector.backend}")


@contextlib.contextmanager
def lean_loop(game: str, num_envs: int) -> Iterator[Stepper]:
    """The serial loop over states that a careful user would write, for a turn-based game."""
    loaded, rng = games.load(game), random.Random(0)
    recall = loaded.get_type().provides_information_state_tensor
    observer = observation.make_observation(
        loaded, observation.INFO_STATE_OBS_TYPE if recall else None
    )
    states = [loaded.new_initial_state() for _ in range(num_envs)]
    legal: list[list[int]] = [[] for _ in states]
    views = np.zeros((num_envs, observer.tensor.size), np.float32)
    masks = np.zeros((num_envs, loaded.num_distinct_actions()), bool)
    rewards = np.zeros((num_envs, loaded.num_players()), np.float32)

    def settle(state: pyspiel.State) -> None:
        while state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])

    def step() -> None:
        masks[:] = False
        for i, state in enumerate(states):
            if legal[i]:
                state.apply_action(rng.choice(legal[i]))
            settle(state)
            rewards[i] = state.rewards()
            while state.is_terminal():
                state = states[i] = loaded.new_initial_state()
                settle(state)
            observer.set_from(state, state.current_player())
            views[i] = observer.tensor
            legal[i] = state.legal_actions()
            masks[i, legal[i]] = True

    yield Stepper(step, num_envs, views[0].nbytes + masks[0].nbytes)
