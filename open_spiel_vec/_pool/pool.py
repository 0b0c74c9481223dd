"""Keeps track of which envs are busy, for BatchEnv and AsyncVectorEnv alike."""

import collections
import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec._backends.base import TICK
from open_spiel_vec._core import calls, options
from open_spiel_vec._core.calls import Answer, Call, Raised
from open_spiel_vec._core.contracts import UnbuiltState
from open_spiel_vec._core.options import Seed
from open_spiel_vec._core.protocols import State
from open_spiel_vec._core.table import Rows, Table, select
from open_spiel_vec._engines.planning.recipes import BaseRecipe
from open_spiel_vec._pool import checks, placement
from open_spiel_vec._pool.guard import Guarded, NotReady, exclusive
from open_spiel_vec._spiel import states
from open_spiel_vec._system import arguments
from open_spiel_vec.errors import EnvFailure, UnsupportedGameError, UsageError, WorkerError
from open_spiel_vec.snapshot import Episode, Snapshot

Result = TypeVar("Result")
Reader = Callable[[Table, np.ndarray, Rows], Result]
"""Turns the finished rows of those ids into a result."""
_IDLE, _BUSY, _UNSTARTED = range(3)


class Pool(Guarded):
    def __init__(self, recipe: BaseRecipe) -> None:
        try:
            super().__init__(placement.start_backend(recipe))
        except EnvFailure as failure:
            raise failure.as_worker_error() from failure.__cause__
        self.options, self.games = recipe.options, recipe.games()
        self.table = self.backend.table
        self.description = self.backend.description
        self.num_envs = recipe.num_envs
        self.all_ids = np.arange(self.num_envs, dtype=np.int32)
        self._all_rows = slice(0, self.num_envs)
        self._game_ids = np.array(self.description.game_ids, object)
        self._status = np.full(self.num_envs, _UNSTARTED, np.uint8)
        self._all_started = False
        self._ready: collections.deque[np.ndarray] = collections.deque()
        self._num_ready = 0

    def idle_ids(self, given: ArrayLike | None, action: str, *, started: bool) -> np.ndarray:
        ids = self.all_ids if given is None else checks.env_ids(given, self.num_envs)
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

    def mark_started(self, ids: np.ndarray) -> None:
        if not self._all_started:
            self._status[ids] = _IDLE
            self._all_started = _UNSTARTED not in self._status

    def unstarted(self) -> np.ndarray:
        return self.all_ids[self._status == _UNSTARTED]

    @exclusive
    def reset(
        self, read: Reader[Result], env_ids: ArrayLike | None, seed: Seed, starts: object
    ) -> Result:
        ids = self.idle_ids(env_ids, "reset", started=False)
        keys = checks.keys(seed, ids, self.options.first_env_id)
        return self._begin(
            read, calls.Reset(checks.start_states(starts, ids, self._game_ids), keys), ids
        )

    @exclusive
    def restore(
        self, read: Reader[Result], given: object, env_ids: ArrayLike | None, seed: Seed
    ) -> Result:
        ids = self.idle_ids(env_ids, "restore", started=False)
        keys = checks.keys(seed, ids, self.options.first_env_id)
        snapshot = checks.snapshot(given, ids, self._game_ids)
        if len(ids):
            self.backend.call(calls.CheckRestorable(), ids)
        if snapshot._unchecked:
            self._check_stored(snapshot, ids)
        return self._begin(read, calls.Restore(snapshot._episodes, snapshot._picks, keys), ids)

    def _check_stored(self, snapshot: Snapshot, ids: np.ndarray) -> None:
        """Has each episode checked once, where one of the envs that are to take it lives."""
        takers = dict(zip(snapshot._picks.tolist(), ids.tolist(), strict=True))
        if picks := sorted(snapshot._unchecked.intersection(takers)):
            check = calls.CheckStored([snapshot._episodes[pick] for pick in picks])
            self.backend.call(check, np.array([takers[pick] for pick in picks], np.int32))
            snapshot._unchecked.difference_update(picks)

    def _begin(self, read: Reader[Result], call: Call[None], ids: np.ndarray) -> Result:
        if len(ids):
            self.table.prepare(every_row=False)
            self.backend.call(call, ids)
            self.mark_started(ids)
        return read(self.table, ids, select(ids))

    @exclusive
    def snapshot(self, env_ids: ArrayLike | None) -> Snapshot:
        ids = self.idle_ids(env_ids, "take a snapshot", started=True)
        episodes = self.backend.call(calls.Capture(), ids) if len(ids) else []
        picks = np.arange(len(ids), dtype=np.int32)
        return Snapshot(cast(Sequence[Episode], episodes), self._game_ids[ids], picks)

    @exclusive
    def step(self, read: Reader[Result], actions: object) -> Result:
        ids, table = self.all_ids, self.table
        if self.num_pending or not self._all_started:
            self.idle_ids(None, "step", started=True)
        if (checked := table.begin_step(actions, ids)) is None:
            checked = checks.legal_actions(actions, ids, table)
            table.prepare(every_row=True)
        self.backend.step(ids, checked)
        return read(table, ids, self._all_rows)

    @exclusive
    def send(self, actions: object, env_ids: ArrayLike | None) -> None:
        ids = self.idle_ids(env_ids, "send", started=True)
        actions = checks.legal_actions(actions, ids, self.table)
        if len(ids):
            self.table.prepare(every_row=len(ids) == self.num_envs)
            self.backend.send(ids, actions)
            self._status.put(ids, _BUSY)
            self.num_pending += len(ids)

    @exclusive
    def recv(
        self,
        read: Reader[Result],
        batch_size: int | None,
        timeout: float | None,
        *,
        in_env_order: bool = False,
    ) -> Result:
        wanted = 1 if batch_size is None else arguments.integer("batch_size", batch_size, 1)
        left = math.inf if timeout is None else arguments.seconds("timeout", timeout)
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
                raise NotReady(
                    f"{self._num_ready} of {wanted} results were ready after {timeout} s. "
                    f"Nothing is lost: ask again."
                )
        ids = self._take(self._num_ready if batch_size is None else wanted)
        if in_env_order:
            ids = np.sort(ids)
        rows = select(ids)
        self._status[rows] = _IDLE
        self.num_pending -= len(ids)
        return read(self.table, ids, rows)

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

    @exclusive
    def reread(self, read: Reader[Result], env_ids: ArrayLike | None, action: str) -> Result:
        """The rows that idle envs last gave. A Batch may have taken their tensors."""
        ids = self.idle_ids(env_ids, action, started=True)
        return read(self.table, ids, select(ids))

    def set_autoreset(self, autoreset: options.Autoreset) -> None:
        self.call(calls.SetAutoreset(autoreset), None, "step")
        self.options.autoreset = autoreset  # For any worker that is restarted.

    def get_states(self, env_ids: ArrayLike | None) -> list[State]:
        built = []
        for env, state in self.call(calls.GetStates(), env_ids, "get states").items():
            if state is None:
                raise UsageError(
                    f"env {env} has no pyspiel state: it was never reset, lost its episode with "
                    f"a restarted worker, or holds no rl_environment.Environment"
                )
            try:
                built.append(states.build(*state) if isinstance(state, UnbuiltState) else state)
            except UnsupportedGameError as error:
                raise UsageError(f"cannot get the state of env {env}: {error}") from None
        return built

    def call(
        self, call: Call[Answer], env_ids: ArrayLike | None, action: str = "reach an env"
    ) -> dict[int, Answer]:
        """Each env's answer, in the order of `env_ids`."""
        answers = {}
        for env, answer in self._call(call, env_ids, action):
            if isinstance(answer, Raised):
                if isinstance(answer.error, WorkerError):
                    answer.error.env_ids = answer.error.env_ids or [env]
                answer.error.add_note(f"Raised in env {env}. {answer.trace}".strip())
                raise answer.error
            answers[env] = answer
        return answers

    @exclusive
    def _call(
        self, call: Call[Answer], env_ids: ArrayLike | None, action: str
    ) -> list[tuple[int, Answer | Raised]]:
        ids = self.idle_ids(env_ids, action, started=False)
        if not len(ids):
            return []
        if call.writes != "nothing":
            self.table.prepare(every_row=False)
        answers = self.backend.call(call, ids)
        if call.writes != "nothing":
            self.mark_started(ids[self.table.legal_bits[ids].reshape(len(ids), -1).any(axis=1)])
        return list(zip(ids.tolist(), answers, strict=False))
