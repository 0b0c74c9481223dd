"""Keeps track of which envs are busy, for BatchEnv and AsyncVectorEnv alike."""

import collections
import functools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from open_spiel_vec import _checks, _options, _placement
from open_spiel_vec._contracts import Raised
from open_spiel_vec._table import Rows, Table, select
from open_spiel_vec.backends.base import TICK
from open_spiel_vec.engines.recipes import BaseRecipe
from open_spiel_vec.errors import EnvFailure, IllegalActionError, UsageError, WorkerError

Result = TypeVar("Result")
_Params = ParamSpec("_Params")
_Return = TypeVar("_Return")
_IDLE, _BUSY, _UNSTARTED = range(3)


class _NotReady(Exception):
    """Tells our own time-out apart from one that a signal handler raised in mid-call."""


def _exclusive(
    method: Callable[Concatenate[Any, _Params], _Return],
) -> Callable[Concatenate[Any, _Params], _Return]:
    """One call at a time. A call cut off part-way closes the pool, so it is never out of step."""

    @functools.wraps(method)
    def guarded(pool: "Pool[Any]", /, *args: _Params.args, **kwargs: _Params.kwargs) -> _Return:
        if pool._lock.locked():
            raise UsageError("another call on this pool is running; use one thread at a time")
        with pool._lock:
            if pool._closed:
                raise UsageError(f"this pool is closed{pool._closed_by}; make a new one")
            try:
                return method(pool, *args, **kwargs)
            except (UsageError, IllegalActionError):
                raise
            except _NotReady as late:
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

    return guarded


class Pool(Generic[Result]):
    """`read(table, ids, rows)` turns finished rows into a result."""

    def __init__(self, recipe: BaseRecipe, read: Callable[[Table, np.ndarray, Rows], Result]):
        try:
            self.backend = _placement.start_backend(recipe)
        except EnvFailure as failure:
            raise failure.as_worker_error() from failure.__cause__
        self.table = self.backend.table
        self.description = self.backend.description
        self.num_envs = recipe.num_envs
        self.all_ids = np.arange(self.num_envs, dtype=np.int32)
        self.num_pending = 0
        self._all_rows = slice(0, self.num_envs)
        self._read = read
        self._status = np.full(self.num_envs, _UNSTARTED, np.uint8)
        self._all_started = False
        self._ready: collections.deque[np.ndarray] = collections.deque()
        self._num_ready = 0
        self._lock = threading.Lock()
        self._closed = False
        self._closed_by = ""

    def _idle_ids(self, given: Any, action: str, *, started: bool) -> np.ndarray:
        ids = self.all_ids if given is None else _checks.env_ids(given, self.num_envs)
        if self.num_pending or (started and not self._all_started):
            status = self._status.take(ids).tobytes()
            if _BUSY in status:
                raise UsageError(
                    f"cannot {action}: env {ids[status.index(_BUSY)]} has a step in flight. "
                    f"Take its result first, with recv or step_wait."
                )
            if started and _UNSTARTED in status:
                env = ids[status.index(_UNSTARTED)]
                raise UsageError(f"cannot {action}: env {env} has not started; call reset first")
        return ids

    def _mark_started(self, ids: np.ndarray) -> None:
        if not self._all_started:
            self._status[ids] = _IDLE
            self._all_started = _UNSTARTED not in self._status

    @_exclusive
    def reset(self, env_ids: Any, seed: Any, states: Any) -> Result:
        ids = self._idle_ids(env_ids, "reset", started=False)
        seed = None if seed is None else _options.integer("seed", seed, 0)
        states = _checks.start_states(states, ids, self.description.game_ids)
        if len(ids):
            self.table.prepare(every_row=False)
            self.backend.call("reset", ids, states, seed)
            self._mark_started(ids)
        return self._read(self.table, ids, select(ids))

    @_exclusive
    def step(self, actions: Any, read_both: Callable[[Table], Any] | None = None) -> Any:
        """With `read_both`, engines may reset ended envs at once, and it reads the table."""
        ids, table = self._idle_ids(None, "step", started=True), self.table
        actions = _checks.legal_actions(actions, ids, table)
        table.prepare(every_row=True)
        self.backend.step(ids, actions, read_both is not None)
        return read_both(table) if read_both else self._read(table, ids, self._all_rows)

    @_exclusive
    def send(self, actions: Any, env_ids: Any) -> None:
        ids = self._idle_ids(env_ids, "send", started=True)
        actions = _checks.legal_actions(actions, ids, self.table)
        if len(ids):
            self.table.prepare(every_row=len(ids) == self.num_envs)
            self.backend.send(ids, actions)
            self._status.put(ids, _BUSY)
            self.num_pending += len(ids)

    @_exclusive
    def recv(self, batch_size: Any, timeout: Any, *, in_env_order: bool = False) -> Result:
        wanted = 1 if batch_size is None else _options.integer("batch_size", batch_size, 1)
        left = math.inf if timeout is None else _options.seconds("timeout", timeout)
        if wanted > self.num_pending:
            raise UsageError(
                f"cannot wait for {wanted} results, since {self.num_pending} steps are pending; "
                f"send first"
            )
        deadline = time.monotonic() + left
        if batch_size is None and self._num_ready:
            self._collect(0, 0)
        while self._num_ready < wanted:
            self._collect(min(left, TICK), wanted - self._num_ready)
            if self._num_ready < wanted and (left := deadline - time.monotonic()) <= 0:
                raise _NotReady(
                    f"{self._num_ready} of {wanted} results were ready after {timeout} s. "
                    f"Nothing is lost: ask again."
                )
        ids = self._take(self._num_ready if batch_size is None else wanted)
        if in_env_order:
            ids = np.sort(ids)
        rows = select(ids)
        self._status[rows] = _IDLE
        self.num_pending -= len(ids)
        return self._read(self.table, ids, rows)

    def _collect(self, timeout: float, wanted: int) -> None:
        if self._closed:
            raise UsageError("the pool was closed during this call")
        for ids in self.backend.collect(timeout, wanted):
            self._ready.append(ids)
            self._num_ready += len(ids)

    def _take(self, count: int) -> np.ndarray:
        self._num_ready -= count
        taken = []
        while count:
            ids = self._ready.popleft()
            if len(ids) > count:
                self._ready.appendleft(ids[count:])
                ids = ids[:count]
            taken.append(ids)
            count -= len(ids)
        return taken[0] if len(taken) == 1 else np.concatenate(taken)

    @_exclusive
    def reread(self, env_ids: Any) -> Result:
        """The rows that idle envs last gave."""
        ids = self._idle_ids(env_ids, "read", started=True)
        return self._read(self.table, ids, select(ids))

    @_exclusive
    def adopt(self) -> None:
        """Lets envs be stepped without a reset: in mid-episode they go on, and the rest begin."""
        ids = self.all_ids[self._status == _UNSTARTED]
        if len(ids) and self.description.engine == "python":
            self.backend.call("adopt", ids, [None] * len(ids))
        self._mark_started(ids)

    def get_states(self, env_ids: Any) -> list[Any]:
        ids, states = self._call("get_states", "get states", env_ids, None)
        for env, state in zip(ids, states, strict=True):
            if state is None:
                raise UsageError(
                    f"env {env} has no pyspiel state: it was never reset, lost its episode with "
                    f"a restarted worker, or holds no rl_environment.Environment"
                )
        return states

    def read_envs(self, env_ids: Any, function: Callable[..., Any], *args: Any) -> list[Any]:
        """`function(env, *args)` for each Environment, where that changes none."""
        return self._call("read", "reach an env", env_ids, None, function, *args)[1]

    def change_envs(self, env_ids: Any, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self._call("change", "reach an env", env_ids, args, function)[1]

    def _call(
        self, method: str, action: str, env_ids: Any, each: Any, *args: Any
    ) -> tuple[list[int], list[Any]]:
        ids, results = self._call_engines(method, action, env_ids, each, args)
        for env, result in zip(ids, results, strict=True):
            if isinstance(result, Raised):
                if isinstance(result.error, WorkerError):
                    result.error.env_ids = result.error.env_ids or [env]
                result.error.add_note(f"Raised in env {env}. {result.trace}".strip())
                raise result.error
        return ids, results

    @_exclusive
    def _call_engines(
        self, method: str, action: str, env_ids: Any, each: Any, args: Sequence[Any]
    ) -> tuple[list[int], list[Any]]:
        if method != "get_states" and self.description.engine != "python":
            raise UsageError(
                f"the {self.description.engine} engine holds no Environment objects; "
                f'make the pool with engine="python"'
            )
        ids = self._idle_ids(env_ids, action, started=False)
        if not len(ids):
            return [], []
        if method == "change":
            self.table.prepare(every_row=False)
        results = self.backend.call(method, ids, [each] * len(ids), *args)
        if method == "change":
            self._mark_started(ids[self.table.legal_bits[ids].reshape(len(ids), -1).any(axis=1)])
        return ids.tolist(), results

    def close(self) -> None:
        self._closed = self.backend.halted = True
        if not self._lock.acquire(timeout=1):
            self.backend.abandon()  # The call that is running finishes the job when it returns.
            return
        try:
            self.backend.close()
        finally:
            self._lock.release()
