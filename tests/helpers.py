"""Envs and small tools that several test files use."""

import dataclasses
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from open_spiel.python import rl_environment
from oracle import Oracle

import open_spiel_vec as osv
from open_spiel_vec._system import native

ROOT = Path(__file__).parent.parent
ON_WINDOWS = sys.platform == "win32"
needs_build = pytest.mark.skipif(not native.module(), reason="the C++ is not built")
needs_bridge = pytest.mark.skipif(not native.bridge(), reason="the bridge is not built")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals or limits")
_NEEDS = {"bridge": needs_bridge, "kernel": needs_build}
ENGINES = ["python", *(pytest.param(name, marks=mark) for name, mark in _NEEDS.items())]


def _marks(engine, backend):
    if engine == "python":
        return [pytest.mark.portable] * (backend == "process")
    in_process = [pytest.mark.sanitized] * (backend != "process")
    return [_NEEDS[engine], *in_process, *[pytest.mark.threaded] * (backend == "thread")]


PAIRINGS = [
    pytest.param(
        {"engine": engine, "backend": backend, "num_workers": 2},
        id=f"{engine}-{backend}",
        marks=_marks(engine, backend),
    )
    for engine in ("python", "bridge", "kernel")
    for backend in ("inline", "thread", "process")
    if (engine, backend) != ("python", "thread")
]
ANY_GAME_PAIRINGS = [pairing for pairing in PAIRINGS if "kernel" not in pairing.id]
NEXT_ENGINE = "bridge" if native.bridge() else "python"  # Where no kernel serves.
BRIDGE_PLAYED_OUT = "bridge(use_double_dummy_result=false)"
KERNEL_GAMES = [
    BRIDGE_PLAYED_OUT if name == "bridge" else name
    for name in (native.module().kernel_names() if native.module() else [])
]
SMALL_GO = "go(board_size=3)"


def followed(game, num_envs, **options):
    """A pool and the oracle that follows it."""
    env = osv.make(game, num_envs, **options)
    names = "autoreset", "max_episode_steps", "players", "record"
    known = {name: options[name] for name in names if name in options}
    return env, Oracle(env, game, **known)


def fields(batch):
    names = [field.name for field in dataclasses.fields(batch) if field.name[0] != "_"]
    return {name: getattr(batch, name) for name in [*names, "legal_actions", "legal_offsets"]}


def as_bytes(batch):
    return {name: array.tobytes() for name, array in fields(batch).items()}


def run_of(env, steps=30):
    rng = np.random.default_rng(0)
    batches = [env.reset()]
    for _ in range(steps):
        batches.append(env.step(batches[-1].sample_actions(rng)))
    return list(map(as_bytes, batches))


def play(env, batch, steps, seed=0):
    """Every row of so many random steps on from `batch`, as bytes."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(steps):
        batch = env.step(batch.sample_actions(rng))
        rows.append(as_bytes(batch))
    return rows, batch


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def open_files():
    process = psutil.Process()
    return process.num_handles() if ON_WINDOWS else process.num_fds()


def wait_until(condition, seconds=5):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def kill(pid):
    psutil.Process(pid).kill()
    assert wait_until(lambda: is_gone(pid))


def script_command(tmp_path, source):
    path = tmp_path / "script.py"
    path.write_text(textwrap.dedent(source))
    return [sys.executable, str(path)]


def run(command, timeout=100, env=None, **kwargs):
    variables = {**os.environ, **(env or {})}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, env=variables, **kwargs
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class UnpicklableError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")
        self.lock = (x for x in ())


class Scripted(rl_environment.Environment):
    """Takes `delay` seconds over a step, and fails in the way that `fault` names."""

    def __init__(self, game="tic_tac_toe", delay=0.0):
        super().__init__(game)
        self.delay = delay
        self.fault = None

    def fail(self, fault):
        if fault == "raise":
            raise UnpicklableError("scripted", "failure")
        if fault == "segfault":
            import faulthandler

            faulthandler.disable()
            faulthandler._read_null() if ON_WINDOWS else signal.raise_signal(signal.SIGSEGV)
        if fault == "exit":
            sys.exit(3)
        if fault == "freeze":
            time.sleep(600)

    def step(self, actions):
        time.sleep(self.delay)
        self.fail(self.fault)
        return super().step(actions)

    def reset(self):
        self.fail(self.fault)
        return super().reset()
