"""Closing, exiting, signals, forks, threads and scarce resources."""

import contextlib
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from helpers import (
    Scripted,
    as_bytes,
    is_gone,
    needs_bridge,
    needs_build,
    needs_linux,
    open_files,
    run,
    script_command,
    wait_until,
)

import open_spiel_vec as osv

FRONTS = ["make", "AsyncVectorEnv"]
POOL = """
    import itertools, open_spiel_vec as osv
    from open_spiel.python import rl_environment
    class Spinning(rl_environment.Environment):
        def step(self, actions):
            sum(itertools.repeat(0))  # As a game that spins in C++, it never gives up the GIL.
    env = osv.{front}([lambda: Spinning("tic_tac_toe")] * 2, num_workers=2, start_method={method!r})
    env.reset()
    print(*env.worker_pids, flush=True)
"""


@contextlib.contextmanager
def script_with_pool(tmp_path, front, ending, method=None):
    source = POOL.format(front=front, method=method) + "    " + ending
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        script_command(tmp_path, source), start_new_session=True, **pipes
    ) as child:
        pids = [int(pid) for pid in child.stdout.readline().split()]
        try:
            assert len(pids) == 2, child.stderr.read()
            yield child, pids
        finally:
            for pid in [child.pid, *pids]:
                if not is_gone(pid):
                    psutil.Process(pid).kill()


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.portable
def test_close_from_another_thread_ends_a_stuck_step(front):
    env = getattr(osv, front)([Scripted(delay=600) for _ in range(2)])
    env.reset()
    pids, started = env.worker_pids, time.monotonic()
    closer = threading.Timer(0.2, env.close)
    closer.start()
    with pytest.raises(osv.UsageError, match="closed"):
        env.step([0, 0])
    closer.join()
    env.close()
    assert time.monotonic() - started < 5 and all(map(is_gone, pids))


def test_close_with_steps_in_flight_and_a_stopped_worker():
    env = osv.make("chess", 4096, backend="process", num_workers=2)
    pids, actions = env.worker_pids, env.reset().sample_actions(0)
    psutil.Process(pids[0]).suspend()
    env.send(actions)
    started = time.monotonic()
    env.close()
    assert time.monotonic() - started < 5 and all(map(is_gone, pids))


@pytest.mark.parametrize("front", FRONTS)
def test_dropping_a_pool_frees_its_workers_and_descriptors(front):
    getattr(osv, front)("chess", 2, backend="process").close()
    gc.collect()
    before = open_files()
    env = getattr(osv, front)("chess", 2, backend="process")
    pids = env.worker_pids
    del env
    assert all(map(is_gone, pids)) and wait_until(lambda: open_files() <= before)


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("ending", ["pass", "raise KeyError"])
@pytest.mark.portable
def test_the_interpreter_exits_cleanly_without_close(tmp_path, front, ending):
    send = "env.send([0, 0])" if front == "make" else "env.step_async([0, 0])"
    with script_with_pool(tmp_path, front, f"{send}; {ending}") as (child, pids):
        errors = child.communicate(timeout=5)[1]
        assert errors.endswith("KeyError\n") if "raise" in ending else errors == ""
        assert all(map(is_gone, pids))


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot end them")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_that_spin_in_cpp_die_with_a_killed_parent(tmp_path, method):
    with script_with_pool(tmp_path, "make", "env.step([0, 0])", method) as (child, pids):
        time.sleep(0.5)
        child.kill()
        assert wait_until(lambda: all(map(is_gone, pids)))


@needs_linux
@pytest.mark.parametrize("front", FRONTS)
def test_ctrl_c_prints_one_traceback(tmp_path, front):
    with script_with_pool(tmp_path, front, "env.step([0, 0])") as (child, pids):
        time.sleep(0.5)
        os.killpg(child.pid, signal.SIGINT)
        errors = child.communicate(timeout=5)[1]
        assert errors.count("Traceback") == 1 and errors.endswith("KeyboardInterrupt\n")
        assert all(map(is_gone, pids))


def test_after_an_interrupt_the_pool_is_clearly_closed():
    env = osv.make([Scripted(delay=600)], backend="process")
    env.reset()
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        env.step([0])
    with pytest.raises(osv.UsageError, match="closed after KeyboardInterrupt"):
        env.step([0])


@needs_linux
@pytest.mark.parametrize("backend", ["process", pytest.param("thread", marks=needs_build)])
def test_a_fork_of_the_users_program_leaves_the_pool_alone(tmp_path, backend):
    source = f"""
        import os, sys, warnings, open_spiel_vec as osv
        warnings.simplefilter("ignore", DeprecationWarning)
        env = osv.make("chess", 512, backend={backend!r}, num_workers=2)
        env.step([2426] * len(env.reset()))
        if os.fork() == 0:
            try:
                print(env.step([2426] * 512).episode_lengths.min(), flush=True)
            except osv.UsageError as error:
                print("fork" in str(error), flush=True)
            env.close()
            sys.exit()
        assert os.wait()[1] == 0
        print(env.step([2426] * 512).episode_lengths.min())
    """
    done = run(script_command(tmp_path, source))
    assert (done.stdout, done.stderr) == ("2\n2\n" if backend == "thread" else "True\n2\n", "")


def test_workers_start_after_torch_and_use_one_thread_each():
    torch = pytest.importorskip("torch")
    import threadpoolctl

    class Multiplying(Scripted):
        def threads(self):
            torch.ones(300, 300) @ torch.ones(300, 300)
            pools = threadpoolctl.threadpool_info()
            return {torch.get_num_threads(), *(pool["num_threads"] for pool in pools)}

    torch.ones(500, 500) @ torch.ones(500, 500)
    with osv.make([Multiplying], backend="process") as env:
        assert env.env_method("threads") == [{1}]


@pytest.mark.parametrize("backend", ["process", pytest.param("thread", marks=needs_build)])
def test_an_idle_pool_uses_no_cpu(backend):
    with osv.make("chess", 512, backend=backend, num_workers=2) as env:
        env.step(env.reset().sample_actions(0))
        time.sleep(0.3)
        processes = [psutil.Process(pid) for pid in [os.getpid(), *env.worker_pids]]
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(1)
        assert sum(sum(process.cpu_times()[:2]) for process in processes) - before < 0.1


@pytest.mark.parametrize(
    "backend", ["inline", "process", pytest.param("thread", marks=needs_bridge)]
)
def test_two_threads_get_correct_results_or_usage_error(backend):
    def step_until(env, count, results):
        while len(results) < count:
            with contextlib.suppress(osv.UsageError):
                results.append(env.step(np.zeros((64, 2), int)))

    game, shared, alone = "repeated_game(stage_game=matrix_pd(),num_repetitions=9999)", [], []
    with osv.make(game, 64, backend=backend) as env:
        env.reset()
        other = threading.Thread(target=step_until, args=(env, 200, shared))
        other.start()
        step_until(env, 200, shared)
        other.join()
        env.reset()
        step_until(env, len(shared), alone)
    shared.sort(key=lambda batch: batch.episode_lengths[0])
    assert list(map(as_bytes, shared)) == list(map(as_bytes, alone))


@needs_linux
def test_running_out_of_descriptors_names_the_remedy(tmp_path):
    source = """
        import multiprocessing, resource, open_spiel_vec as osv
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))
        try:
            osv.make("chess", 16, backend="process", num_workers=16)
        except osv.UsageError as error:
            print(error, multiprocessing.active_children())
    """
    assert (
        "need 90 free ones. Raise the limit (ulimit -n)"
        in run(script_command(tmp_path, source)).stdout
    )


@needs_linux
def test_small_shared_memory_works_or_is_refused(tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace here")
    source = """
        import os, open_spiel_vec as osv
        print(len(osv.make("chess", 2000, backend="process").reset()))
        del os.memfd_create
        try:
            osv.make("chess", 2000, backend="process")
        except osv.UnsupportedGameError as error:
            print(error)
        print(len(osv.make("chess", 20, backend="process").reset()))
    """
    shrink = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && TMPDIR=/dev/shm exec "$@"'
    done = run(["unshare", "-rm", "sh", "-c", shrink, "sh", *script_command(tmp_path, source)])
    large, refusal, small = done.stdout.splitlines()
    assert (large, small) == ("2000", "20") and "40.1 MB" in refusal and "--shm-size" in refusal


@pytest.mark.parametrize(
    ("game", "backend", "loop"),
    [
        pytest.param("chess", "inline", "step", marks=needs_build),
        pytest.param("chess", "thread", "step", marks=needs_build),
        pytest.param("hive", "thread", "send", marks=needs_bridge),
        ("chess", "process", "step"),
        ("python_tic_tac_toe", "inline", "step"),
    ],
)
def test_a_program_may_end_while_a_daemon_thread_steps(tmp_path, game, backend, loop):
    source = f"""
        import threading, open_spiel.python.games, open_spiel_vec as osv
        env, running = osv.make({game!r}, 1024, backend={backend!r}), threading.Event()
        def step(batch):
            return env.step(batch.sample_actions())
        def send(batch):
            return env.send(batch.sample_actions(), batch.env_ids) or env.recv(1024)
        def play():
            batch = env.reset()
            while True:
                batch = {loop}(batch)
                running.set()
        threading.Thread(target=play, daemon=True).start()
        running.wait()
    """
    for _ in range(3):
        assert run(script_command(tmp_path, source)).stderr == ""


@needs_linux
@pytest.mark.parametrize("front", FRONTS)
def test_close_frees_the_shared_memory_of_a_pool_that_is_still_held(front):
    def held():
        maps = psutil.Process().memory_maps(grouped=False)
        return psutil.Process().num_fds(), sum("memfd:open_spiel_vec" in each.path for each in maps)

    getattr(osv, front)("chess", 2, backend="process").close()
    gc.collect()
    before = held()
    env = getattr(osv, front)("chess", 2, backend="process")
    kept = env.reset(), env.step([2426] * 2)
    assert held()[1] == before[1] + 1
    env.close()
    assert held() == before and kept
