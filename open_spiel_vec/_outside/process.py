"""An engine's process, which we talk to in lines and which never outlives its use."""

import collections
import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import NoReturn

from open_spiel_vec import UsageError, WorkerError

_LINES_KEPT, _LONGEST_LINE = 6, 2**16
_GRACE_SECONDS = 1


def _kill(child: "subprocess.Popen[str]") -> None:
    """Its whole group, since the command may be a script that starts the real engine."""
    with contextlib.suppress(OSError):
        if sys.platform != "win32" and hasattr(os, "killpg"):
            os.killpg(child.pid, signal.SIGKILL)
        else:
            child.kill()


def _end(child: "subprocess.Popen[str]", owner: int) -> None:
    if os.getpid() == owner:  # A forked worker has only a copy of this object.
        _kill(child)
        child.wait()
        for pipe in filter(None, (child.stdin, child.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()


def _collect(child: "subprocess.Popen[str]", said: collections.deque[str]) -> None:
    assert child.stderr
    with child.stderr as lines:
        said.extend(filter(None, map(str.strip, lines)))


class Process:
    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self._name, self._timeout = f"the engine `{shlex.join(command)}`", timeout
        try:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot start {self._name}: {error}") from None
        self._end = weakref.finalize(self, _end, self._child, os.getpid())
        self._said = collections.deque[str](maxlen=_LINES_KEPT)
        self._logged = collections.deque[str](maxlen=_LINES_KEPT)
        self._is_late = self._is_busy = False
        self._log = threading.Thread(target=_collect, args=(self._child, self._logged), daemon=True)
        self._log.start()

    @contextlib.contextmanager
    def deadline(self) -> Iterator[None]:
        """At the deadline the process is killed, which ends a blocked write as well as a read."""

        def expire() -> None:
            self._is_late = True
            _kill(self._child)

        timer = threading.Timer(min(self._timeout, threading.TIMEOUT_MAX), expire)
        timer.daemon = self._is_busy = True
        timer.start()
        try:
            yield
            self._is_busy = False
        finally:
            timer.cancel()

    def send(self, *lines: str) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # The next read reports its death, and its last words.
            print(*lines, sep="\n", file=self._child.stdin, flush=True)

    def read(self) -> str:
        assert self._child.stdout
        if line := self._child.stdout.readline(_LONGEST_LINE):
            self._said.extend(filter(None, [line.strip()]))
            return line.strip()
        if self._is_late:
            self.fail(f"gave no answer in {self._timeout:g} seconds, which is its `timeout`")
        code = self._wait()
        self.fail("closed its output" if code is None else f"ended with exit code {code}", code)

    def _wait(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_GRACE_SECONDS)
        return self._child.returncode

    def fail(self, fault: str, exitcode: int | None = None) -> NoReturn:
        self._end()
        self._log.join(_GRACE_SECONDS)
        words = "".join(f"\n  {line[:200]}" for line in [*self._said, *self._logged.copy()])
        ending = f"It last said:{words}" if words else "It said nothing."
        raise WorkerError(f"{self._name} {fault}. {ending}", exitcode=exitcode)

    def close(self) -> None:
        try:
            if self._end.alive and not self._is_busy:
                self.send("quit")
                self._wait()
        finally:
            self._end()
