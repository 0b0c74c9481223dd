"""Lets a run finish its update and save before a signal ends it."""

import contextlib
import errno
import math
import os
import signal
import threading
import time
from collections.abc import Iterator

SIGNALS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]
BROKEN_PIPE = 13  # SIGPIPE, which Python turns into an error, and Windows lacks.
PATIENCE_SECONDS = 5.0  # Schedulers kill soon after they ask, so a longer update is cut short.


class Stop:
    def __init__(self) -> None:
        self.signal, self.deadline = 0, math.inf

    def note(self, number: int) -> None:
        # Ctrl-C ends the reader of a pipe too, and then it is the cause.
        if number and self.signal in (0, BROKEN_PIPE):
            self.signal = number
            self.deadline = min(self.deadline, time.perf_counter() + PATIENCE_SECONDS)

    @contextlib.contextmanager
    def noting_signals(self, second_interrupt_aborts: bool) -> Iterator[None]:
        def note(number: int, frame: object) -> None:
            if second_interrupt_aborts and number == self.signal == signal.SIGINT:
                raise KeyboardInterrupt
            self.note(number)

        with contextlib.ExitStack() as stack:
            for number in SIGNALS * (threading.current_thread() is threading.main_thread()):
                before = signal.getsignal(number)
                if before is not None and (before != signal.SIG_IGN or number == signal.SIGINT):
                    signal.signal(number, note)  # One that nohup ignores stays ignored.
                    stack.callback(signal.signal, number, before)
            yield

    def deliver(self) -> None:
        """Does what the signal would have done, had it not been put off."""
        if self.signal == BROKEN_PIPE:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        if self.signal == signal.SIGINT and not callable(signal.getsignal(signal.SIGINT)):
            raise KeyboardInterrupt
        if self.signal:
            signal.raise_signal(self.signal)
