"""Spreads the envs over workers, and supervises them. A Transport says what a worker is."""

import collections
import dataclasses
import itertools
import logging
import math
import os
import pickle
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from open_spiel_vec._backends.base import TICK, Backend
from open_spiel_vec._backends.remote import messages
from open_spiel_vec._backends.remote.transport import Transport
from open_spiel_vec._core.calls import Answer, Call, Inherit, Raised, Writes
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._core.protocols import TERMINAL, Game
from open_spiel_vec._core.table import Rows, select
from open_spiel_vec._spiel import pickling
from open_spiel_vec._spiel.registry import Registrations
from open_spiel_vec.errors import UsageError, WorkerError
from open_spiel_vec.snapshot import Episode

_logger = logging.getLogger("open_spiel_vec")
# Building envs often imports modules, which a step's limit was not chosen to cover.
_LEAST_BUILD_SECONDS = 2.0


class Request(NamedTuple):
    kind: Literal["start", "inherit", "step", "send", "call", "change"]
    """A "change" runs the user's code on an env, and is not repeated after a restart."""
    message: bytes
    limit: float
    writes: Writes = "nothing"
    ids: np.ndarray = np.empty(0, np.int32)
    rows: Rows = slice(0)


@dataclasses.dataclass(eq=False)
class Worker:
    index: int
    start: int
    stop: int
    queue: collections.deque[Request] = dataclasses.field(default_factory=collections.deque)
    """What it has yet to answer, in order."""
    deadline: float = math.inf
    generation: int = 0
    pid: int = 0
    answer: Any = None
    """To its last request, of the type that `messages` names for that, or a refusal."""
    known_games: list[Game] = dataclasses.field(default_factory=list)

    def __str__(self) -> str:
        last = self.stop - 1
        envs = f"env {last}" if self.start == last else f"envs {self.start} to {last}"
        return f"worker {self.index} ({envs})"


class RemoteBackend(Backend):
    def __init__(self, recipe: Recipe, transport: Transport, num_workers: int) -> None:
        self.name = transport.name
        self._recipe = recipe
        self._transport = transport
        self._owner = os.getpid()
        self._limit = recipe.options.step_timeout or math.inf
        self._next_check = 0.0
        self._is_attached = False
        self._finished: list[np.ndarray] = []
        edges = [recipe.num_envs * i // num_workers for i in range(num_workers + 1)]
        self._workers = [Worker(i, *span) for i, span in enumerate(itertools.pairwise(edges))]
        self._worker_of = np.arange(num_workers).repeat(np.diff(edges))
        self._registrations = None
        try:
            if transport.pickles_envs and recipe.needs_registrations():
                self._registrations = Registrations.of_this_process().pickled()
            for worker in self._workers:
                self._launch(worker)
            self._await(self._workers)
            self.description, layout = recipe.combine([worker.answer for worker in self._workers])
            self.table = transport.allocate(layout, edges)
            self._codec = messages.RowCodec(self.table, transport.carries_tensors)
            self._is_attached = True
            for worker in self._workers:
                self._attach(worker)
            self._await(self._workers)
        except BaseException:
            transport.close()
            raise

    def _launch(self, worker: Worker) -> None:
        part = self._recipe.part(worker.start, worker.stop)
        worker.known_games = part.known_games()
        pickled = self._transport.launch(worker.index, part)
        load = messages.pack(messages.Load(self._registrations, pickled))
        self._post(worker, Request("start", load, self._transport.boot_limit(self._limit)))
        build = messages.pack(messages.Build(worker.generation))
        self._post(worker, Request("start", build, max(self._limit, _LEAST_BUILD_SECONDS)))

    def _attach(self, worker: Worker) -> None:
        address = self._transport.share(worker.index)
        attach = messages.pack(messages.Attach(self.table.layout, address))
        self._post(worker, Request("start", attach, max(self._limit, _LEAST_BUILD_SECONDS)))

    def _post(self, worker: Worker, request: Request, written: int = 0) -> None:
        if not worker.queue:
            worker.deadline = time.monotonic() + request.limit
        worker.queue.append(request)
        self._transport.post(worker.index, request.message, written)

    def _split(self, ids: np.ndarray) -> Iterator[tuple[Worker, Rows]]:
        """Each worker that hosts some of `ids`, and their positions in `ids`."""
        self._check_owner()
        if isinstance(run := select(ids), slice):
            first, last = self._worker_of.item(run.start), self._worker_of.item(run.stop - 1)
            for worker in self._workers[first : last + 1]:
                yield worker, slice(max(worker.start - run.start, 0), worker.stop - run.start)
            return
        owners = self._worker_of[ids]
        indices = sorted(set(owners.tolist()))
        for index in indices:
            positions = slice(None) if len(indices) == 1 else (owners == index).nonzero()[0]
            yield self._workers[index], positions

    def _check_owner(self) -> None:
        if self._owner != os.getpid():
            raise UsageError("this pool's workers belong to the process that made it, not a fork")

    def step(self, ids: np.ndarray, actions: np.ndarray) -> None:
        self._check_owner()
        is_quiet = not any(worker.queue for worker in self._workers)
        left = self._transport.step_directly(actions, TICK) if is_quiet else None
        if left is None:
            left = [(worker.index, 0) for worker in self._workers]
        for index, written in left:
            worker = self._workers[index]
            rows = slice(worker.start, worker.stop)
            message = messages.pack_step(ids[: worker.stop - worker.start], actions[rows])
            request = Request("step", message, self._limit, "rows", ids[rows], rows)
            self._post(worker, request, written)
        if left:
            self._await(self._workers)

    def send(self, ids: np.ndarray, actions: np.ndarray) -> None:
        for worker, positions in self._split(ids):
            own = ids[positions]
            message = messages.pack_step(own - worker.start, actions[positions])
            self._post(worker, Request("send", message, self._limit, "rows", own, select(own)))

    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        self._check_owner()
        self._pump(0 if self._finished else timeout)
        finished, self._finished = self._finished, []
        return finished

    def _call_request(self, worker: Worker, call: Call[Answer], ids: np.ndarray) -> Request:
        try:
            pickled = pickling.dumps(call, worker.known_games)
        except Exception as error:
            raise UsageError(f"cannot send that to a worker: {error}") from error
        own = (ids - worker.start).tolist()
        message = messages.pack(messages.Run(pickled, own, call.writes, call.runs_users_code))
        is_change = call.runs_users_code and call.writes != "nothing"
        kind: Literal["change", "call"] = "change" if is_change else "call"
        return Request(kind, message, self._limit, call.writes, ids, select(ids))

    def call(self, call: Call[Answer], ids: np.ndarray) -> Sequence[Answer | Raised]:
        places = {worker: np.arange(len(ids))[at].tolist() for worker, at in self._split(ids)}
        requests = [  # All are pickled first, so that a failure changes nothing.
            self._call_request(worker, call.part(at), ids[at]) for worker, at in places.items()
        ]
        if requests[0].kind == "change":
            self._pump(0)  # A worker that died while idle must not count against this call.
        for worker, request in zip(places, requests, strict=True):
            self._post(worker, request)
        self._await(list(places))
        answers: dict[int, Answer | Raised] = {}
        for worker, at in places.items():
            if isinstance(answer := worker.answer, UsageError):
                raise answer
            for place, pickled in zip(at, answer or (), strict=False):
                try:
                    answers[place] = pickling.loads(pickled, worker.known_games)
                except Exception as error:
                    answers[place] = Raised(error)
        return [answers[place] for place in sorted(answers)]

    def _await(self, workers: list[Worker]) -> None:
        for worker in workers:
            while worker.queue:
                self._pump(TICK)

    def _pump(self, timeout: float) -> None:
        if self.halted:
            raise UsageError("the pool was closed during this call")
        arrivals: list[tuple[float, np.ndarray]] = []
        failures: dict[Worker, WorkerError | None] = {}
        for index, reply in self._transport.poll(timeout):
            worker = self._workers[index]
            if worker in failures:
                continue
            if reply is None:
                failures[worker] = None
            elif reply and (error := self._accept(worker, reply, arrivals)):
                failures[worker] = error
            elif worker.queue:  # It answered, or at least some bytes moved.
                worker.deadline = time.monotonic() + worker.queue[0].limit
        if arrivals:
            arrivals.sort(key=lambda arrival: arrival[0])
            self._finished += [ids for _, ids in arrivals]
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + TICK
            for worker in self._workers:
                if self._transport.has_died(worker.index):
                    failures.setdefault(worker, None)
                elif worker.queue and now > worker.deadline:
                    failures.setdefault(worker, self._timed_out(worker))
        for worker, error in failures.items():
            self._recover(worker, error)

    def _accept(
        self, worker: Worker, reply: bytes, arrivals: list[tuple[float, np.ndarray]]
    ) -> WorkerError | None:
        status, finished_at = messages.REPLY_HEAD.unpack_from(reply)
        at = messages.REPLY_HEAD.size
        if status != messages.DONE:
            error = pickle.loads(reply[at:])
            if status == messages.REFUSED and not self._is_attached:
                raise error
            if isinstance(error, UsageError) and worker.queue[0].kind in ("call", "change"):
                worker.queue.popleft()
                worker.answer = error
                return None
            return error if isinstance(error, WorkerError) else WorkerError(str(error))
        kind, _, _, writes, ids, rows = worker.queue.popleft()
        if writes != "nothing":
            at = self._codec.unpack(reply, ids, rows, writes)
        if kind == "send":
            arrivals.append((finished_at if self._transport.shares_clock else 0, ids))
        worker.answer = None
        if at < len(reply):
            notes, worker.answer = pickling.loads(reply[at:], worker.known_games)
            for env, note in notes.items():
                self.table.notes[worker.start + env] = note
            if kind == "start" and isinstance(worker.answer, int):
                worker.pid = worker.answer
        return None

    def _timed_out(self, worker: Worker) -> WorkerError:
        request = worker.queue[0]
        doing = "while starting" if request.kind == "start" else "to answer"
        return WorkerError(
            f"{worker} timed out: it took over {request.limit:g} s {doing}, and was killed. "
            f"If it is only slow, raise step_timeout."
        )

    def _recover(self, worker: Worker, error: WorkerError | None) -> None:
        exitcode, cause = self._transport.kill(worker.index, has_died=error is None)
        if self.halted:
            raise UsageError("the pool was closed during this call")
        if error is None:
            error = WorkerError(f"{worker} {cause}")
        if not error.env_ids:
            error.env_ids = list(range(worker.start, worker.stop))
            error.exitcode = None if error.remote_traceback else exitcode
        allowed = self._recipe.options.max_restarts
        if self.restarts >= allowed:
            if allowed:
                error.add_note(f"All {allowed} of max_restarts have been used.")
            raise error
        self.restarts += 1
        _logger.warning("Restarting %s, %d of %d: %s", worker, self.restarts, allowed, error)
        self._restart(worker, error)

    def _restart(self, worker: Worker, error: WorkerError) -> None:
        """Queues the replacement's start-up, so that other workers' rows keep flowing."""
        interrupted = worker.queue[0] if worker.queue else None
        unanswered = [r for r in worker.queue if r.kind not in ("start", "inherit")]
        worker.queue.clear()
        worker.generation += self._is_attached
        self._launch(worker)
        if not self._is_attached:
            return
        self._attach(worker)
        table, ids = self.table, np.arange(worker.start, worker.stop, dtype=np.int32)
        ended = table.current_player[ids] == TERMINAL
        # Under same_step, a row that ended holds the totals of the episode before this one.
        carries_on = ended | ~(table.terminated[ids] | table.truncated[ids])
        lengths = table.episode_lengths[ids] * carries_on
        returns = table.episode_returns[ids] * carries_on[:, None]
        totals = zip(ended.tolist(), lengths.tolist(), returns.tolist(), strict=True)
        inherit = Inherit([Episode(None, *each) for each in totals])
        self._post(worker, self._call_request(worker, inherit, ids)._replace(kind="inherit"))
        for request in unanswered:
            if request is interrupted and request.kind == "change":  # It may be what killed it.
                self._await([worker])
                worker.answer = [pickle.dumps(Raised(error))] * len(request.ids)
            else:
                self._post(worker, request)

    def worker_pids(self) -> list[int]:
        return [self._transport.pid(worker.index) or worker.pid for worker in self._workers]

    def close(self) -> None:
        self._transport.close()
        self.table.release()
        vars(self).pop("_codec", None)

    def abandon(self) -> None:
        self._transport.abandon()
