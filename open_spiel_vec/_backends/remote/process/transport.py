"""Workers as processes of this machine, with tensors in shared memory."""

import contextlib
import errno
import os
import signal
import time
from multiprocessing import util
from typing import Any

import numpy as np

from open_spiel_vec._backends.remote.process import switchboard, worker
from open_spiel_vec._backends.remote.process.launch import Child
from open_spiel_vec._backends.remote.process.shared_memory import SharedTensors
from open_spiel_vec._backends.remote.transport import Event, Transport
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import StartMethod
from open_spiel_vec._core.table import Table
from open_spiel_vec._system import machine
from open_spiel_vec.errors import UsageError

_DESCRIPTORS_PER_WORKER = 5
_LEAST_BOOT_SECONDS = 30.0
_GRACE_SECONDS = 1.0
_ACCESS_VIOLATION = 0xC0000005  # The exit code of a segfault on Windows.
# Waking a sleeping core can cost more than a step, so workers look for a while before sleeping.
_SPIN_SECONDS = 1e-3


def _wait_for_exit(children: list[Child], seconds: float) -> None:
    """Polls, since `join` waits on a pipe that a worker's own children may hold open."""
    deadline = time.monotonic() + seconds
    for child in children:
        while child.process and child.process.is_alive() and time.monotonic() < deadline:
            time.sleep(0.002)


def _kill(children: list[Child]) -> None:
    for child in children:
        if child.process:
            child.process.kill()
    _wait_for_exit(children, 2 * _GRACE_SECONDS)


def _release(child: Child) -> None:
    child.close_pipes()
    process, child.process = child.process, None
    if process:
        with contextlib.suppress(ValueError):  # Even a kill can hang on a dead disk.
            process.close()


def _shut_down(
    children: dict[int, Child], board: switchboard.Switchboard, shared: list[SharedTensors]
) -> None:
    everyone = list(children.values())
    try:
        for index, child in children.items():
            if child.process:
                board.post(index, worker.STOP)
        _wait_for_exit(everyone, _GRACE_SECONDS)
    finally:
        _kill(everyone)
        for index, child in children.items():
            board.drop(index)
            _release(child)
        while shared:
            shared.pop().close()


def _describe_exit(exitcode: int | None) -> str:
    if exitcode == _ACCESS_VIOLATION:
        return f"crashed with an access violation (code {exitcode:#x})"
    if exitcode is None or exitcode >= 0:
        return f"exited with code {exitcode}"
    name = next((each.name for each in signal.Signals if each == -exitcode), "")
    hint = " The system does that when memory runs out." if name == "SIGKILL" else ""
    return f"was killed by signal {-exitcode} ({name}).{hint}"


class ProcessTransport(Transport):
    name = "process"
    carries_tensors = False
    shares_clock = True

    def __init__(self, start_method: StartMethod, num_workers: int) -> None:
        self.pickles_envs = start_method != "fork"
        self._start_method = start_method
        self._num_workers = num_workers
        self._owner = os.getpid()
        self._children: dict[int, Child] = {}
        self._shared: list[SharedTensors] = []
        self._spin_seconds = _SPIN_SECONDS * (num_workers <= machine.usable_cores())
        self._client: Any = None
        """A StepClient of games/python/wire.cc, for the present workers' descriptors."""
        self._board = switchboard.for_this_system()
        # Runs once: on close, on collection, or before multiprocessing's exit waits for children.
        state = self._children, self._board, self._shared
        self._shut_down = util.Finalize(self, _shut_down, state, exitpriority=20)

    def _explain(self, error: OSError) -> Exception:
        if error.errno not in (errno.EMFILE, errno.ENFILE):
            return error
        return UsageError(
            f"file descriptors ran out: {self._num_workers} workers need "
            f"{_DESCRIPTORS_PER_WORKER * self._num_workers + 10} free ones. Raise the limit "
            f"(ulimit -n) or lower num_workers."
        )

    def launch(self, index: int, recipe: Recipe) -> bytes | None:
        child = self._children[index] = Child()
        self._client = None
        try:
            return child.start(recipe, self._start_method, self._spin_seconds)
        except OSError as error:
            raise self._explain(error) from None
        finally:
            if child.process:
                self._board.open(index, child.line)

    def boot_limit(self, step_limit: float) -> float:
        return max(step_limit, _LEAST_BOOT_SECONDS)

    def allocate(self, layout: Layout, edges: list[int]) -> Table:
        try:
            self._shared.append(SharedTensors(layout))
        except OSError as error:
            raise self._explain(error) from None
        table = Table(layout, self._shared[0].arrays())
        self._edges, self._piped = edges, table.piped()
        return table

    def share(self, index: int) -> str | None:
        with self._children[index].side_channel as side_channel:
            return self._shared[0].share(side_channel)

    def post(self, index: int, message: bytes, written: int) -> None:
        self._board.post(index, message, written)

    def step_directly(self, actions: np.ndarray, timeout: float) -> list[tuple[int, int]] | None:
        if self._client is None:
            if not (compiled := worker.compiled_wire()):
                return None
            lines = [self._children[index].line.fileno() for index in range(self._num_workers)]
            self._client = compiled.StepClient(lines, self._edges, self._piped, self._spin_seconds)
        return self._client.step(actions, int(1000 * timeout))

    def poll(self, timeout: float) -> list[Event]:
        return self._board.poll(timeout)

    def has_died(self, index: int) -> bool:
        return not self._children[index].process.is_alive()

    def pid(self, index: int) -> int | None:
        process = self._children[index].process
        return process and process.pid

    def kill(self, index: int, has_died: bool) -> tuple[int | None, str]:
        child = self._children[index]
        if has_died:  # Its pipe closes a moment before it has an exit code.
            _wait_for_exit([child], _GRACE_SECONDS)
        _kill([child])
        exitcode = child.process.exitcode
        self._board.drop(index)
        _release(child)
        return exitcode, _describe_exit(exitcode)

    def close(self) -> None:
        self._client, self._piped = None, {}
        self._shut_down()

    def abandon(self) -> None:
        if self._owner == os.getpid():
            with contextlib.suppress(ValueError, AttributeError):  # The other thread closed first.
                _kill(list(self._children.values()))
