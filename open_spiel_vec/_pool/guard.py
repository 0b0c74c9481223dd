"""Lets one call at a time into a pool, and none from a daemon thread once the program is ending."""

import atexit
import functools
import multiprocessing.util  # noqa: F401  Its exit handler stops workers, so ours must go in later.
import threading
import weakref
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from open_spiel_vec._backends.base import Backend
from open_spiel_vec.errors import EnvFailure, IllegalActionError, UsageError

_Params = ParamSpec("_Params")
_Return = TypeVar("_Return")
_Pool = TypeVar("_Pool", bound="Guarded")
_pools: "weakref.WeakSet[Guarded]" = weakref.WeakSet()
_is_exiting = False


class NotReady(Exception):
    """Tells our own time-out apart from one that a signal handler raised in mid-call."""


class Guarded:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.num_pending = 0
        self._lock = threading.Lock()
        self._closed = False
        self._closed_by = ""
        _pools.add(self)
        atexit.unregister(_stop_daemons)
        atexit.register(_stop_daemons)  # The last to be registered runs first.

    def close(self) -> None:
        self._closed = self.backend.halted = True
        if not self._lock.acquire(timeout=1):
            self.backend.abandon()  # The call that is running finishes the job when it returns.
            return
        try:
            self.backend.close()
        finally:
            self._lock.release()


def _stop_daemons() -> None:
    """A thread that is still inside a game would crash when C++ frees that game's globals."""
    global _is_exiting
    _is_exiting = True
    for pool in list(_pools):
        if pool._lock.locked() or pool.num_pending:
            pool.close()


def _leave_if_daemon() -> None:
    if threading.current_thread().daemon:
        raise SystemExit from None  # The one exception that ends a thread without a word.


def exclusive(
    method: Callable[Concatenate[_Pool, _Params], _Return],
) -> Callable[Concatenate[_Pool, _Params], _Return]:
    """A call that is cut off part-way closes the pool, so that it is never out of step."""

    @functools.wraps(method)
    def guarded(pool: _Pool, /, *args: _Params.args, **kwargs: _Params.kwargs) -> _Return:
        if _is_exiting:
            _leave_if_daemon()
        if pool._lock.locked():
            raise UsageError("another call on this pool is running; use one thread at a time")
        with pool._lock:
            try:
                if pool._closed:
                    raise UsageError(f"this pool is closed{pool._closed_by}; make a new one")
                return method(pool, *args, **kwargs)
            except (UsageError, IllegalActionError):
                raise
            except NotReady as late:
                raise TimeoutError(*late.args) from None
            except BaseException as error:
                failure = error.as_worker_error() if isinstance(error, EnvFailure) else error
                first_line = str(failure).partition("\n")[0]
                pool._closed_by = f" after {type(failure).__name__} {first_line}".rstrip()
                pool._closed = True
                if failure is error:
                    raise
                raise failure from error.__cause__
            finally:
                if pool._closed:
                    pool.backend.close()
                if _is_exiting:
                    _leave_if_daemon()

    return guarded
