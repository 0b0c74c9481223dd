"""The life of a worker process."""

import contextlib
import functools
import os
import select
import signal
import sys
import threading
from multiprocessing.connection import Connection
from types import ModuleType

import numpy as np

from open_spiel_vec._backends.remote.host import Host
from open_spiel_vec._backends.remote.process.shared_memory import SharedTensors
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._system import native

STOP = b"stop"


def _die_with_parent(lifeline: Connection) -> None:
    """Only the parent holds the lifeline's other end, and it never writes."""
    if sys.platform == "linux" and hasattr(signal, "SIGKILL"):
        import fcntl

        # The kernel sends the signal, so this works while a game holds the GIL for ever.
        with contextlib.suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _leave_parent_state_behind() -> None:
    """A fork inherits thread pools that it cannot use, and a random stream that it must not."""
    import threadpoolctl

    threadpoolctl.threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    np.random.seed()


def compiled_wire() -> ModuleType | None:
    """The compiled module, if it can take over the Pipes of this system."""
    return native.module() if hasattr(select, "poll") else None


def serve(
    line: Connection,
    side_channel: Connection,
    lifeline: Connection,
    spin_seconds: float,
    recipe: Recipe | None,
) -> None:
    """`recipe` is given only under fork; otherwise it comes as the first message."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    if sys.platform != "win32" and hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    _die_with_parent(lifeline)
    if recipe is not None:
        _leave_parent_state_behind()
    host = Host(recipe, functools.partial(SharedTensors.receive, side_channel))
    compiled = compiled_wire()
    server = compiled and compiled.StepServer(line.fileno(), spin_seconds)
    with contextlib.suppress(EOFError, OSError):
        while (message := line.recv_bytes()) != STOP:
            line.send_bytes(host.handle(message))
            if server and (complaint := host.serve_steps(server)):
                line.send_bytes(complaint)
    host.close()
