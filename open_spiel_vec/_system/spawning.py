"""Starts fresh processes in a way that asks nothing of the user's script."""

import contextlib
import multiprocessing
import os
import sys
import threading
import types
from collections.abc import Iterator

_lock = threading.Lock()


@contextlib.contextmanager
def without_main() -> Iterator[None]:
    """A process that starts meanwhile does not run the script again, which then needs no guard.

    Starting it would also fix the global start method, which the user may yet want to set.
    """
    with _lock:
        main, method = sys.modules["__main__"], multiprocessing.get_start_method(allow_none=True)
        stand_in = types.ModuleType("__main__")
        vars(stand_in).update(vars(main), __spec__=None, __file__=None)
        sys.modules["__main__"] = stand_in
        try:
            yield
        finally:
            sys.modules["__main__"] = main
            if method is None:
                multiprocessing.set_start_method(None, force=True)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if sys.platform != "win32" and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
