"""Starts one worker process, under any start method."""

import contextlib
import multiprocessing
import operator
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from open_spiel_vec._backends.remote.process import switchboard, worker
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._spiel import pickling
from open_spiel_vec._system import spawning
from open_spiel_vec.errors import Unsendable

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_FORK_UNSAFE_MODULES = ("torch", "jax", "tensorflow", "ray", "grpc")
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


def fork_is_safe() -> bool:
    return (
        sys.platform == "linux"
        and "fork" in multiprocessing.get_all_start_methods()
        and threading.active_count() == 1
        and not any(module in sys.modules for module in _FORK_UNSAFE_MODULES)
    )


class _Unpickles:
    """Arrives as `function(*args)`."""

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self._reduced = function, args

    def __reduce__(self) -> tuple[object, ...]:
        return self._reduced


def _target_for_fresh_process() -> object:
    """`worker.serve`, after what must happen before the worker imports NumPy."""
    first = [_Unpickles(signal.signal, signal.SIGINT, signal.SIG_IGN)]
    first += [_Unpickles(os.putenv, name, "1") for name in _THREAD_COUNTS]
    return _Unpickles(operator.getitem, [*first, worker.serve], -1)


class _Parcel:
    """Pickles the recipe while the process starts, the only time when a Queue or Lock allows it.

    The bytes stay here and go by pipe later, since `start` could block for ever on a large write.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.pickled: bytes | None = None
        self._error: Exception | None = None

    def __reduce__(self) -> tuple[object, ...]:
        try:
            self.pickled = pickling.dumps(self._recipe)
        except Exception as error:
            self._error = error
        if sys.platform != "win32":  # There the worker already runs, and would print a traceback.
            self.require_sent()
        return type(None), ()

    def require_sent(self) -> None:
        if isinstance(self._error, Unsendable):
            raise self._error
        if self._error:
            raise Unsendable(str(self._error)) from self._error


@contextlib.contextmanager
def _interrupts_deferred(start_method: str) -> Iterator[None]:
    """The worker inherits the mask, so Ctrl-C cannot reach it before it ignores that."""
    if sys.platform == "win32" or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # multiprocessing's own helpers must start outside the mask.
    from multiprocessing import forkserver, resource_tracker

    if start_method != "fork":
        (forkserver if start_method == "forkserver" else resource_tracker).ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Child:
    """A worker process, and the parent's ends of its pipes."""

    line: Connection
    side_channel: Connection
    """Carries the shared memory's descriptor."""

    def __init__(self) -> None:
        self.process: Any = None
        self._ends: list[Connection] = []
        _children.add(self)

    def start(self, recipe: Recipe, start_method: str, spin_seconds: float) -> bytes | None:
        context: Any = multiprocessing.get_context(start_method)
        with contextlib.ExitStack() as stack:
            theirs = []
            for duplex in (True, True, False):
                their_end, our_end = context.Pipe(duplex)
                self._ends.append(our_end)
                theirs.append(stack.enter_context(their_end))
            self.line, self.side_channel, _ = self._ends
            switchboard.widen(self.line)
            switchboard.widen(theirs[0])
            parcel = _Parcel(recipe)
            if start_method == "fork":
                process = context.Process(target=worker.serve, args=(*theirs, spin_seconds, recipe))
            else:
                stack.enter_context(spawning.without_main())
                process = context.Process(
                    target=_target_for_fresh_process(), args=(*theirs, spin_seconds, parcel)
                )
            with _interrupts_deferred(start_method):
                process.start()
                self.process = process
        if sys.platform == "win32":
            from open_spiel_vec._backends.remote.process import windows_job

            windows_job.adopt(process.sentinel)
            parcel.require_sent()
        return parcel.pickled

    def close_pipes(self) -> None:
        for end in self._ends:
            end.close()


def _disown_workers() -> None:
    """In a fork, our pipes would hide the parent's death, and our exit would wait for its pool."""
    for child in list(_children):
        child.close_pipes()
        multiprocessing.process._children.discard(child.process)  # type: ignore[attr-defined]
    _children.clear()


if sys.platform != "win32" and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)
