import hashlib
from collections import UserDict

import numpy as np
import pytest

import open_spiel_vec as osv
from open_spiel_vec import adapters

pytest.importorskip("gymnasium")
Gym = adapters.gymnasium.GymnasiumVectorEnv


def play(envs, steps=25, **reset):
    """[steps, num_envs, ...]: all that each env showed a learner who plays its lowest action."""
    (views, info), trace = envs.reset(**reset), []
    for _ in range(steps):
        trace.append(np.column_stack([views, info["seat"]]))
        views, *_, info = envs.step(info["action_mask"].argmax(axis=1))
    return np.array(trace)


@pytest.mark.parametrize("game", ["hearts", "leduc_poker(players=3)", "goofspiel(num_cards=4)"])
def test_each_seed_of_a_list_plays_as_a_single_env_with_that_seed(game):
    trace = play(Gym(game, 3), seed=[5, 5, 6])
    for env, seed in enumerate([5, 5, 6]):
        assert np.array_equal(trace[:, env], play(Gym(game, 1), seed=seed)[:, 0])
    assert not np.array_equal(trace[:, 0], trace[:, 2])


def test_none_leaves_a_stream_alone():
    def second(seed):
        envs = Gym("leduc_poker", 2)
        envs.reset(seed=[1, 2])
        return play(envs, seed=seed)[:, 1]

    assert np.array_equal(second([9, None]), second(None))


@pytest.mark.parametrize(
    ("game", "digest"),
    [("leduc_poker(players=3)", "6ce068654ba7"), ("goofspiel(num_cards=4)", "2505c8773337")],
)
def test_one_seed_gives_the_run_of_release_0_1(game, digest):
    envs = Gym(game, 5)
    envs.reset(seed=range(5))
    assert hashlib.sha256(play(envs, seed=7).tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize("first", [0, [1, 2, 3]])
def test_a_seeded_partial_reset_leaves_the_other_envs_alone(first):
    def after(seed, mask):
        envs = Gym("hearts", 3)
        envs.reset(seed=first)
        return play(envs, seed=seed, options={"reset_mask": np.array(mask)})

    traces = [after(seed, [False, True, False]) for seed in (8, 9, [4, 5, 6])]
    if first:  # Envs that were seeded together share their opponents' stream.
        traces.append(after(None, [False] * 3))
    for trace in traces[1:]:
        assert np.array_equal(trace[:, ::2], traces[0][:, ::2])
        assert not np.array_equal(trace[:, 1], traces[0][:, 1])
    assert np.array_equal(traces[2][:, 1], play(Gym("hearts", 1), seed=5)[:, 0])


def test_a_partial_reset_marks_only_its_envs():
    envs, mask = Gym("kuhn_poker", 3), np.array([False, True, False])
    envs.reset()
    info = envs.reset(seed=1, options={"reset_mask": mask})[1]
    assert all(np.array_equal(info[f"_{name}"], mask) for name in ("action_mask", "seat"))


@pytest.mark.parametrize(
    "seed",
    [
        [1, 2],
        [1, 2, 3, 4],
        [1, -2, 3],
        [1, 2.5, 3],
        [[1]] * 3,
        "123",
        {1, 2, 3},
        UserDict.fromkeys(range(3), 5),
    ],
)
def test_bad_seeds_are_named_and_change_nothing(seed):
    envs, nobody = Gym("hearts", 3), {"reset_mask": np.zeros(3, bool)}
    views = envs.reset()[0]
    with pytest.raises(osv.UsageError, match="seed"):
        envs.reset(seed=seed)
    assert np.array_equal(envs.reset(options=nobody)[0], views)
