"""Finds the rank that raised, died or froze, and sees that all the others end."""

import contextlib
import json
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import NamedTuple

import psutil
import torch.distributed as dist

from open_spiel_vec import UnsupportedGameError, UsageError, VecError, WorkerError
from open_spiel_vec._runs.errors import REPEATED, CheckpointError, DivergenceError

_TICK_SECONDS = 0.25
_GRACE_SECONDS = 3
_KEY = "verdict"
_PASSED_ON = {
    kind.__name__: kind
    for kind in (UsageError, UnsupportedGameError, CheckpointError, DivergenceError)
}


class Process(NamedTuple):
    host: str
    pid: int
    born: float

    @classmethod
    def own(cls) -> "Process":
        return cls(socket.gethostname(), os.getpid(), psutil.Process().create_time())

    def kill_if_here(self) -> None:
        with contextlib.suppress(psutil.Error):
            found = psutil.Process(self.pid)
            if self.host == socket.gethostname() and found.create_time() == self.born:
                found.kill()


class Verdict(NamedTuple):
    """The first failure that anyone noticed. All ranks report that one."""

    author: int
    message: str
    kind: str = ""
    details: str = ""
    frozen: int | None = None

    @classmethod
    def on_error(cls, rank: int, error: BaseException) -> "Verdict":
        if (kind := type(error).__name__) in _PASSED_ON:
            return cls(rank, f"rank {rank}: {error}", kind)
        details = "" if isinstance(error, OSError) else "".join(traceback.format_exception(error))
        return cls(rank, f"rank {rank} raised {kind}: {error}", details=details)

    @classmethod
    def read(cls, store: dist.Store) -> "Verdict | None":
        return cls(*json.loads(store.get(_KEY))) if store.check([_KEY]) else None

    def post(self, store: dist.Store) -> "Verdict":
        """Returns the one that stands."""
        return Verdict(*json.loads(store.compare_set(_KEY, "", json.dumps(self))))

    def as_error(self) -> VecError:
        if self.kind:
            return _PASSED_ON[self.kind](self.message)
        return WorkerError(self.message, remote_traceback=self.details)


class Watch:
    """Ranks count their signs of life in the store. Being slow is no fault, but silence is."""

    def __init__(self, store: dist.Store, rank: int, processes: list[Process], timeout: float):
        self._store, self._rank, self._processes, self._timeout = store, rank, processes, timeout
        self._keys = [f"pulses{each}" for each in range(len(processes))]
        self._silent_ticks = [0] * len(processes)
        """Ticks, since a clock would run on while the whole job is suspended."""
        self._pulses, self._is_waiting, self._closed = 0, False, threading.Event()
        self._verdict: Verdict | None = None

    def pulse(self) -> None:
        self._pulses += 1
        if self._verdict:
            raise self._verdict.as_error()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self.pulse()
        self._is_waiting = True
        try:
            yield
        except RuntimeError:  # A connection broke, and torch does not say whose.
            for _ in range(int(_GRACE_SECONDS / _TICK_SECONDS)):
                time.sleep(_TICK_SECONDS * (not self._verdict))
            verdict = Verdict(
                self._rank, f"rank {self._quietest()} was killed or lost its connection"
            )
            raise self._declare(verdict).as_error() from None
        finally:
            self._is_waiting = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        # The store may freeze with its host, so the thread that judges never waits on it.
        threads = [threading.Thread(target=x, daemon=True) for x in (self._listen, self._judge)]
        for each in threads:
            each.start()
        try:
            yield
        except BaseException as error:
            verdict = self._declare(Verdict.on_error(self._rank, error))
            if verdict.author == self._rank and not verdict.details:
                raise verdict.as_error() from None
            if verdict.author == self._rank:
                error.add_note(f"This was raised on rank {self._rank}.")
                raise
            repeated = verdict.as_error()
            if self._processes[verdict.author].host == socket.gethostname():
                repeated.add_note(REPEATED)
            raise repeated from None
        finally:
            self._closed.set()
            for each in threads:
                each.join(_TICK_SECONDS)

    def _quietest(self) -> int:
        others = [each for each in range(len(self._keys)) if each != self._rank]
        return max(others, key=self._silent_ticks.__getitem__)

    def _declare(self, verdict: Verdict) -> Verdict:
        def post() -> None:
            with contextlib.suppress(RuntimeError):
                self._verdict = verdict.post(self._store)

        if not self._verdict:
            (poster := threading.Thread(target=post, daemon=True)).start()
            poster.join(1)
        self._verdict = self._verdict or verdict
        return self._verdict

    def _listen(self) -> None:
        with contextlib.suppress(RuntimeError):  # Without the store, all others fall silent.
            heard, told = [b"%d" % self._store.add(key, 0) for key in self._keys], 0
            while not self._closed.wait(_TICK_SECONDS) and not self._verdict:
                if self._is_waiting or told != (told := self._pulses):
                    self._store.add(self._keys[self._rank], 1)
                before, heard = heard, self._store.multi_get(self._keys)
                for rank in range(len(heard)):
                    self._silent_ticks[rank] *= before[rank] == heard[rank]
                self._verdict = self._verdict or Verdict.read(self._store)

    def _judge(self) -> None:
        seen = 0
        while not self._verdict:
            if self._closed.wait(_TICK_SECONDS):
                return
            if self._is_waiting or seen != (seen := self._pulses):  # All may be busy alike.
                for rank in range(len(self._keys)):
                    self._silent_ticks[rank] += 1
            quietest = self._quietest()
            if self._is_waiting and self._silent_ticks[quietest] * _TICK_SECONDS > self._timeout:
                message = (
                    f"rank {quietest} froze: it made no progress for {self._timeout:g} seconds. "
                    f"If it was only busy, as in a long on_update, raise --rank_timeout."
                )
                self._declare(Verdict(self._rank, message, frozen=quietest))
        verdict = self._verdict
        if verdict.frozen not in (None, self._rank):
            self._processes[verdict.frozen].kill_if_here()  # Its launcher would wait for it.
        if not self._closed.wait(_GRACE_SECONDS):  # This rank is stuck where no error can reach.
            if verdict.author == self._rank:
                print(f"open-spiel-vec: {verdict.message}", file=sys.stderr, flush=True)
            os._exit(1)
