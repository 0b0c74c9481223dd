"""Runs AsyncVectorEnv beside OpenSpiel's SyncVectorEnv."""

import random
from types import SimpleNamespace

import numpy as np
from open_spiel.python.vector_env import SyncVectorEnv

import open_spiel_vec as osv


def plain(time_step):
    observations = dict(time_step.observations)
    observations["info_state"] = [np.ravel(view).tolist() for view in observations["info_state"]]
    return time_step._replace(observations=observations)


def assert_same(ours, theirs):
    assert list(map(plain, ours)) == list(map(plain, theirs))


def seeded(build, count):
    envs = [build() for _ in range(count)]
    for seed, env in enumerate(envs):
        env.seed(seed)
    return envs


def choose(time_step, rng, simultaneous):
    legal = time_step.observations["legal_actions"]
    if simultaneous:
        return [rng.choice(actions or [0]) for actions in legal]
    return 0 if time_step.last() else rng.choice(legal[time_step.current_player()])


def step_theirs(sync, actions, reset_if_done):
    if sync.envs[0].is_turn_based:
        return sync.step([SimpleNamespace(action=action) for action in actions], reset_if_done)
    unreset = [env.step(joint) for env, joint in zip(sync.envs, actions, strict=True)]
    dones = [time_step.last() for time_step in unreset]
    time_steps = sync.reset(dones) if reset_if_done else unreset
    return time_steps, [time_step.rewards for time_step in unreset], dones, unreset


def play_beside_sync(build, count, steps, **options):
    """Compares only at the end, so that a result which later changed would show."""
    sync, rng, kept = SyncVectorEnv(seeded(build, count)), random.Random(0), []
    with osv.AsyncVectorEnv(seeded(build, count), **options) as envs:
        assert envs.observation_spec() == sync.observation_spec()
        assert (len(envs), envs.num_players) == (len(sync), sync.num_players)
        kept.append((envs.reset(), sync.reset()))
        for _ in range(steps):
            if rng.random() < 0.1:
                flags = [rng.random() < 0.3 for _ in range(count)]
                kept.append((envs.reset(flags), sync.reset(flags)))
            actions = [choose(step, rng, envs.spec.is_simultaneous) for step in kept[-1][1]]
            reset_if_done = rng.random() < 0.5
            ours = envs.step([SimpleNamespace(action=action) for action in actions], reset_if_done)
            theirs = step_theirs(sync, actions, reset_if_done)
            assert ours[1:3] == theirs[1:3]
            kept += [(ours[3], theirs[3]), (ours[0], theirs[0])]
    for ours, theirs in kept:
        assert_same(ours, theirs)
    return envs
