"""Several ranks, as real processes: their agreement, their launchers, and their faults."""

import contextlib
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
import ray_cluster
from helpers import ROOT, is_gone, needs_build, needs_linux, run, script_command, wait_until
from training import logged_steps, stored

from open_spiel_vec import selfplay

pytestmark = needs_linux
TRAIN = ["-m", "open_spiel_vec", "train", "kuhn_poker", "--num_envs=8", "--batch_steps=64"]
FAULTY = [*TRAIN, f"--import={ROOT / 'tests/selfplay/faults.py'}", "--algorithm=Faulty"]
FAULTY += ["--steps=256", "--rank_timeout=4", "--average_from=1"]
CAUSES = {
    "raise": "rank 1 raised KeyError: 'no such key'",
    "SIGKILL": "rank 1 was killed",
    "sleep": "rank 1 froze",
    "SIGSTOP": "rank 1 froze",
}
long = pytest.mark.long


def torchrun(*flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"
    return [sys.executable, "-m", "torch.distributed.run", *place, *flags]


@contextlib.contextmanager
def started(command, cwd=None, **variables):
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", **variables}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": env}
    with subprocess.Popen(command, cwd=cwd, start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(psutil.Error):
                for each in psutil.Process(child.pid).children(recursive=True):
                    each.kill()
            child.kill()


def family_of(child, folder):
    saved = folder / "checkpoint.safetensors"
    wait_until(lambda: saved.exists() or child.poll() is not None, 90)
    assert saved.exists(), child.communicate(timeout=1)[0]
    return psutil.Process(child.pid).children(recursive=True)


@needs_build
@pytest.mark.timeout(240)
def test_the_copies_stay_equal_in_every_kind_of_run(tmp_path):
    command = [*torchrun("--nproc-per-node=2"), ROOT / "tests/selfplay/rank_checks.py", tmp_path]
    path = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
    printed = run(command, 230, {"PYTHONPATH": path, "GLOO_SOCKET_IFNAME": "lo"}).stdout
    assert printed.count("passed") == 2


@needs_build
@pytest.mark.usefixtures("quick")
def test_a_run_resumes_with_fewer_ranks_and_keeps_every_ranks_memory(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/run-v3-alphazero-ranks", tmp_path / "run")
    before = [stored(folder)[name]["views"][2:] for name in ("replay", "replay.1")]
    selfplay.train(out=folder, resume=True, steps=128 + 4)  # Each loses its two oldest rows.
    kept = stored(folder)["replay"]["views"][:-4].tolist()
    assert sorted(kept) == sorted(before[0].tolist() + before[1].tolist())
    assert "replay.1" not in stored(folder)


@pytest.mark.long
def test_a_script_with_no_guard_trains_its_own_network_on_ranks(tmp_path):
    source = """
        import sys, torch
        from open_spiel_vec import selfplay

        class Mine(selfplay.Network):
            def __init__(self, spec):
                super().__init__()
                self.body = torch.nn.Linear(spec.info_state_size, 4)

            def forward(self, info_state, players):
                return self.body(info_state).split(2, dim=1)

        options = {"network": Mine, "ranks": 2, "steps": 64, "num_envs": 8, "average_from": 1}
        steps = selfplay.train("kuhn_poker", sys.argv[1], **options)
        print(steps, selfplay.load_policy(sys.argv[1]).steps)
    """
    assert run([*script_command(tmp_path, source), tmp_path / "run"]).stdout == "64 64\n"


@pytest.mark.parametrize("stop", ["SIGINT", pytest.param("SIGTERM", marks=long)])
def test_ranks_listen_on_loopback_alone_and_a_signal_saves_once(stop, tmp_path):
    command = [sys.executable, *TRAIN, f"--out={tmp_path}", "--ranks=2", "--steps=1e9"]
    with started(["env", "-u", "GLOO_SOCKET_IFNAME", *command]) as child:
        family = family_of(child, tmp_path)
        assert wait_until(
            lambda: (tmp_path / "metrics.csv").exists() and logged_steps(tmp_path), 60
        )
        sockets = [
            x for each in [psutil.Process(child.pid), *family] for x in each.net_connections()
        ]
        listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
        assert len(listening) >= 3 and set(listening) <= {"127.0.0.1", "::1"}
        number = getattr(signal, stop)  # A terminal signals all of them, and `kill` only one.
        (os.killpg if stop == "SIGINT" else os.kill)(child.pid, number)
        printed = child.communicate(timeout=60)[0]
    assert child.returncode == 128 + number and "Traceback" not in printed
    assert printed.count("--resume --ranks=2") == 1
    assert selfplay.load_policy(tmp_path).steps == logged_steps(tmp_path)[-1]
    assert wait_until(lambda: all(is_gone(each.pid) for each in family))


@pytest.mark.parametrize(
    ("launcher", "fault"),
    [
        pytest.param(launcher, fault, marks=[] if (launcher, fault) in usual else long)
        for usual in [[("ranks", "raise"), ("ranks", "SIGKILL"), ("torchrun", "sleep")]]
        for launcher in ("ranks", "torchrun")
        for fault in CAUSES
    ],
)
def test_a_fault_ends_every_rank_with_one_message(launcher, fault, tmp_path):
    command = [sys.executable, *FAULTY, "--ranks=2"]
    if launcher == "torchrun":
        command = [*torchrun("--nproc-per-node=2"), *FAULTY]
    with started([*command, f"--out={tmp_path}"], FAULT=fault) as child:
        family, began = family_of(child, tmp_path), time.monotonic()
        printed = child.communicate(timeout=60)[0]
    assert child.returncode == 1 and time.monotonic() - began < 30 and "leaked" not in printed
    if (launcher, fault) == ("torchrun", "raise"):  # There it comes through as it is.
        assert printed.count("This was raised on rank 1.") == 1 and "open-spiel-vec:" not in printed
    else:
        assert printed.count("open-spiel-vec:") == 1 and CAUSES[fault] in printed, printed
    assert wait_until(lambda: all(is_gone(each.pid) for each in family))
    assert selfplay.load_policy(tmp_path).steps == 0


@pytest.mark.long
def test_two_nodes_restart_after_a_kill_and_resume(tmp_path):
    launcher = torchrun("--nnodes=2", "--nproc-per-node=1", "--max-restarts=1")
    nodes = []
    for n in (0, 1):  # Each has a disk of its own.
        (home := tmp_path / str(n)).mkdir()
        command = [*launcher, f"--node-rank={n}", *FAULTY, "--resume", "--out=run"]
        nodes.append(started(command, home, FAULT="SIGKILL"))
    with nodes[0] as first, nodes[1] as second:
        printed = [each.communicate(timeout=100)[0] for each in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), printed
    assert printed[0].count("Training kuhn_poker") == 2 and "rank 1 was killed" in printed[0]
    assert logged_steps(tmp_path / "0/run") == [64, 128, 192, 256]
    assert not (tmp_path / "1/run").exists()


@long
@pytest.mark.timeout(300)
def test_the_ray_train_example(tmp_path):
    if not importlib.util.find_spec("pyarrow") or not ray_cluster.can_isolate():
        pytest.skip("needs ray[train], and `unshare --net` and `ip` to keep Ray off the network")
    command = [sys.executable, ROOT / "examples/ray_train.py", tmp_path]
    printed = run(ray_cluster.isolated(command), 280, ray_cluster.ENVIRONMENT).stdout
    assert float(printed.split()[-1]) < 0.1 and "envs.1" in stored(tmp_path / "kuhn")
