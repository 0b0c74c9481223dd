"""The checks that test_ray.py runs on a real cluster, inside its own network namespace."""

import runpy

import numpy as np
import pytest
import ray
from beside_sync import play_beside_sync
from helpers import ROOT, SMALL_GO, followed, is_gone, kill, run_of, wait_until
from open_spiel.python import rl_environment
from ray_cluster import two_nodes

import open_spiel_vec as osv


@pytest.fixture(scope="module")
def cluster():
    with pytest.raises(osv.UsageError, match=r"ray\.init"):
        osv.make("go", backend="ray")
    with two_nodes() as both:
        yield both


@pytest.mark.parametrize(("game", "engine"), [("leduc_poker", "auto"), ("goofspiel", "python")])
def test_a_seed_gives_the_same_run_as_inline(cluster, game, engine):
    with osv.make(game, 5, seed=0, engine=engine, backend="ray") as env:
        assert run_of(env) == run_of(osv.make(game, 5, seed=0, backend="inline"))
        pids, snapshot = env.worker_pids, env.snapshot()
    options = {"packed": True, "record": True, "autoreset": "next_step"}
    env, oracle = followed(game, 5, engine=engine, backend="ray", **options)
    with env:
        env.restore(snapshot)
        oracle.play(15)
    assert len(pids) == 2 and wait_until(lambda: all(map(is_gone, pids)))


def test_the_drop_in_and_attribute_calls_reach_both_nodes(cluster):
    class Located(rl_environment.Environment):
        def node(self):
            return ray.get_runtime_context().get_node_id()

    play_beside_sync(lambda: rl_environment.Environment("leduc_poker"), 3, 20, backend="ray")
    with osv.make([lambda: Located("go")] * 2, backend="ray") as env:
        assert len(set(env.env_method("node"))) == 2


def test_the_example(cluster, capsys):
    runpy.run_path(str(ROOT / "examples/ray_cluster.py"))
    assert "on 2 actors" in capsys.readouterr().out


def test_first_ready_stepping_survives_the_loss_of_an_actor_and_of_a_node(cluster):
    env, oracle = followed(SMALL_GO, 4, backend="ray", max_restarts=2)
    rng = np.random.default_rng(0)

    def play():
        for _ in range(10):
            idle = sorted(set(range(4)) - set(oracle.sent))
            oracle.send([oracle.legal_actions(i, rng) for i in idle], idle)
            oracle.recv(3)
        oracle.recv(1)

    with env:
        oracle.reset()
        play()
        pids = env.worker_pids
        cluster[0].remove_node(cluster[1], allow_graceful=False)
        assert wait_until(lambda: any(map(is_gone, pids)), 20)
        oracle.lost |= {0, 1} if is_gone(pids[0]) else {2, 3}
        play()
        kill(env.worker_pids[0])
        oracle.lost |= {0, 1}
        play()
        assert env.restarts == 2 and not oracle.lost
        assert env.get_states([3])[0].history() == oracle.episodes[3].state.history()
