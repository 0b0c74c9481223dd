"""get_attr, set_attr and env_method."""

import pickle
import threading

import numpy as np
import pyspiel
import pytest
from beside_sync import seeded
from exactness import played_by
from helpers import Scripted, followed, needs_build
from open_spiel.python import rl_environment
from oracle import Episode, Oracle

import open_spiel_vec as osv

GAME = pyspiel.load_game("tic_tac_toe")


@pytest.fixture(params=["inline", "process"])
def backend(request):
    return request.param


@pytest.mark.parametrize("build", [rl_environment.Environment, Scripted])
def test_the_next_step_respects_a_change_of_state(backend, build):
    with osv.make([build(GAME) for _ in range(3)], backend=backend, autoreset="next_step") as env:
        oracle = Oracle(env, GAME, "next_step")
        oracle.reset()
        for actions in ([0, 0, 0], [3, 3, 3], [1, 1, 1], [4, 4, 4], [2, 8, 8]):
            batch = oracle.step(actions)
        assert batch.terminated.tolist() == [True, False, False]
        position = GAME.new_initial_state().child(8)
        env.env_method("set_state", position, indices=[0, 2])
        assert env.env_method("reset", indices=1)[0].first()
        starts = [position.clone(), GAME.new_initial_state(), position.clone()]
        oracle.episodes = dict(enumerate(map(Episode, starts)))
        with pytest.raises(osv.IllegalActionError):
            env.step([8, 0, 0])
        oracle.step([0, 0, 1])
        assert position.history() == [8]


def test_seeding_an_environment_means_what_it_does_in_openspiel(backend):
    theirs = rl_environment.Environment("hearts")
    theirs.seed(7)
    theirs.reset()
    with osv.make("hearts", 2, seed=0, engine="python", backend=backend) as env:
        env.env_method("seed", seed=7, indices=[1])
        env.reset()
        other, seeded = (state.history() for state in env.get_states())
    assert seeded == theirs.get_state.history() != other


@pytest.mark.parametrize("front", [osv.make, osv.AsyncVectorEnv])
def test_only_the_chosen_envs_are_reached_and_errors_leave_the_pool_alive(front, backend):
    with front([Scripted] * 3, backend=backend) as env:
        env.reset()
        env.set_attr("delay", 0.001, indices=np.array([2, 0]))
        assert env.get_attr("delay", [1, 2, 0]) == [0, 0.001, 0.001]
        with pytest.raises(AttributeError, match="absent"):
            env.get_attr("absent")
        with pytest.raises(Exception, match="scripted failure"):
            env.env_method("fail", "raise")
        if backend == "process":
            with pytest.raises(osv.UsageError, match="pickle"):
                env.set_attr("delay", threading.Lock())
            env.set_attr("make_lock", lambda: threading.Lock())
            with pytest.raises(osv.UsageError, match="pickle"):
                env.env_method("make_lock")
        env.step([0, 1, 2])
        assert [state.history() for state in env.get_attr("get_state")] == [[0], [1], [2]]


@needs_build
@pytest.mark.parametrize("backend", ["inline", "thread", "process"])
def test_a_changed_env_leaves_its_compiled_engine_for_one_episode(backend):
    env, oracle = followed("tic_tac_toe", 3, backend=backend, num_workers=2)
    with env:
        oracle.play(2)
        assert [state.history() for state in env.get_attr("get_state")] == [
            episode.state.history() for episode in oracle.episodes.values()
        ]
        assert played_by(env) == ["kernel"] * 3
        position = GAME.new_initial_state().child(8)
        env.env_method("set_state", position, indices=1)
        oracle.episodes[1] = Episode(position.clone())
        assert played_by(env) == ["kernel", "python", "kernel"]
        rng = np.random.default_rng(0)
        for _ in range(12):
            oracle.send([oracle.legal_actions(i, rng) for i in range(3)], range(3))
            oracle.recv(3)
        assert played_by(env) == ["kernel"] * 3


def test_on_the_inline_backend_the_callers_own_objects_move():
    ours, theirs = (seeded(lambda: rl_environment.Environment("leduc_poker"), 2) for _ in range(2))
    with osv.make(ours, backend="inline") as env:
        for _ in range(3):
            env.reset(), env.step([1, 2])
            for action, own, reference in zip([1, 2], ours, theirs, strict=True):
                reference.reset(), reference.step([action])
                assert own.get_state.history() == reference.get_state.history()
            ours[0].seed(9), theirs[0].seed(9)
        env.reset(), theirs[1].reset()
    assert pickle.loads(pickle.dumps(ours[1])).get_state.history() == theirs[1].get_state.history()


def test_a_subclass_starts_from_a_position():
    with osv.make([Scripted] * 2) as env:
        oracle = Oracle(env, GAME)
        oracle.reset(states=[GAME.new_initial_state().child(4), None])
        oracle.step([0, 4])
