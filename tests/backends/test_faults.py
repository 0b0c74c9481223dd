"""Workers that die, raise or freeze, with and without restarts."""

import logging
import os
import sys
import threading
import time

import numpy as np
import pyspiel
import pytest
from helpers import (
    ENGINES,
    ON_WINDOWS,
    ROOT,
    Scripted,
    followed,
    is_gone,
    kill,
    run,
    run_of,
)
from oracle import Oracle

import open_spiel_vec as osv

FAULTS = {
    "raise": "scripted failure",
    "segfault": "access violation" if ON_WINDOWS else "SIGSEGV",
    "exit": "code 3",
    "freeze": "timed out",
}


@pytest.fixture(params=[osv.make, pytest.param(osv.AsyncVectorEnv, marks=pytest.mark.drop_in)])
def front(request):
    return request.param


@pytest.mark.parametrize("when", ["idle", "mid-step"])
def test_a_killed_worker_is_reported_while_another_is_stuck(front, when):
    env = front([Scripted(delay=600) for _ in range(4)], num_workers=2)
    env.reset()
    pids = env.worker_pids
    if when == "idle":
        kill(pids[1])
    else:
        threading.Timer(0.2, kill, [pids[1]]).start()
    started = time.monotonic()
    words, exitcode = ("code 15", 15) if ON_WINDOWS else ("SIGKILL", -9)
    with pytest.raises(osv.WorkerError, match=f"envs 2 to 3.*{words}") as info:
        env.step([0] * 4)
    assert time.monotonic() - started < 2.2
    assert (info.value.env_ids, info.value.exitcode) == ([2, 3], exitcode)
    assert all(map(is_gone, pids))
    with pytest.raises(osv.UsageError, match="closed after WorkerError"):
        env.reset()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("call", ["reset", "step"])
@pytest.mark.portable
def test_a_fault_is_named(front, fault, call):
    env = front([Scripted] * 2, num_workers=2, step_timeout=1)
    env.reset()
    env.set_attr("fault", fault, 1)
    with pytest.raises(osv.WorkerError, match=FAULTS[fault]) as info:
        env.reset() if call == "reset" else env.step([0, 0])
    assert info.value.env_ids == [1]
    assert ("in fail" in info.value.remote_traceback) == (fault == "raise")


def test_an_exception_in_process_is_a_worker_error_too():
    env = osv.make([Scripted] * 2, backend="inline")
    env.set_attr("fault", "raise", 1)
    with pytest.raises(osv.WorkerError, match=r"env 1 raised .*scripted failure"):
        env.reset()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_construction_leaves_no_process(front, fault):
    with pytest.raises(osv.WorkerError, match=FAULTS[fault]) as info:
        front([Scripted, lambda: Scripted().fail(fault)], num_workers=2, step_timeout=0.5)
    assert info.value.env_ids == [1]


@pytest.mark.skipif("universal_poker" not in pyspiel.registered_names(), reason="lacks the game")
@pytest.mark.parametrize("engine", ENGINES[:2])
def test_a_game_that_spins_in_cpp_times_out(engine):
    game = "universal_poker(blind=100 100,stack=100 100)"
    with pytest.raises(osv.WorkerError, match="timed out"):
        osv.make(game, 1, engine=engine, step_timeout=0.5).reset()


def test_a_caller_who_is_slow_to_ask_causes_no_time_out():
    with osv.make("chess", 4096, step_timeout=1) as env:
        env.send(env.reset().sample_actions(0))
        time.sleep(1.5)
        assert len(env.recv(4096)) == 4096


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("autoreset", ["same_step", "next_step", "disabled"])
def test_a_restart_truncates_that_workers_envs_alone(engine, autoreset, caplog):
    options = {"engine": engine, "autoreset": autoreset, "num_workers": 2, "max_restarts": 1}
    env, oracle = followed("othello", 4, **options)
    rng = np.random.default_rng(0)
    batch = oracle.play(5)
    kill(env.worker_pids[0])
    oracle.lost |= {0, 1}
    with caplog.at_level(logging.WARNING):
        for _ in range(4):
            batch = oracle.step(batch.sample_actions(rng))
    assert env.restarts == 1 and oracle.endings == 2 and "Restarting worker 0" in caplog.text
    kill(env.worker_pids[0])
    with pytest.raises(osv.WorkerError, match="max_restarts"):
        env.step(batch.sample_actions(rng))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.portable
def test_every_fault_can_be_survived_in_first_ready_stepping(fault):
    with osv.make([Scripted] * 4, num_workers=2, step_timeout=1, max_restarts=1) as env:
        oracle = Oracle(env, "tic_tac_toe")
        oracle.play(2)
        env.set_attr("fault", fault, 3)
        oracle.lost |= {2, 3}
        rng = np.random.default_rng(0)
        for _ in range(2):
            for ids in ([2, 3], [1], [0]):
                oracle.send([oracle.legal_actions(i, rng) for i in ids], ids)
            oracle.recv(4)
        assert env.restarts == 1 and oracle.endings == 2


def test_the_drop_in_reports_a_restart_as_truncated_not_as_a_draw():
    with osv.AsyncVectorEnv("tic_tac_toe", 2, num_workers=2, max_restarts=1) as envs:
        envs.reset()
        kill(envs.worker_pids[1])
        time_steps, _, dones, unreset = envs.step([0, 0], reset_if_done=True)
        assert dones == [False, True] and time_steps[1].first()
        assert unreset[1].observations["truncated"] and unreset[1].discounts == [1.0, 1.0]


@pytest.mark.parametrize("seed", [None, 0])
def test_a_restart_replays_no_deal(seed):
    envs = [Scripted("hearts")]
    envs[0].seed(0)
    with osv.make(envs, seed=seed, max_restarts=2) as env:
        deals = set()
        for _ in range(3):
            deals.add(env.reset().info_state.tobytes())
            kill(env.worker_pids[0])
        assert len(deals) == 3


def test_a_start_that_fails_once_is_tried_again(tmp_path):
    def flaky():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            os._exit(1)
        return Scripted("kuhn_poker")

    with osv.make([flaky], seed=0, max_restarts=1) as env:
        assert run_of(env) == run_of(osv.make("kuhn_poker", seed=0)) and env.restarts == 1


def test_a_method_that_kills_its_worker_is_not_repeated():
    with osv.make([Scripted], max_restarts=3) as env:
        env.reset()
        with pytest.raises(osv.WorkerError, match="code 3"):
            env.env_method("fail", "exit")
        assert env.restarts == 1 and env.step([0]).truncated.all()


@pytest.mark.long
def test_a_short_soak():
    command = [sys.executable, ROOT / "tests/soak.py", "--minutes=0.05", "--cycles=3"]
    assert "rows matched pyspiel" in run(command).stdout
