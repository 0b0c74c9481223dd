"""The worker's side of the conversation, for a process or a Ray actor alike."""

import os
import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from open_spiel_vec._backends.remote import messages
from open_spiel_vec._backends.remote.messages import Attach, Build, Extras, Load, Run
from open_spiel_vec._core.calls import Raised, Writes
from open_spiel_vec._core.contracts import Engine, Recipe
from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.protocols import Game
from open_spiel_vec._core.table import Table
from open_spiel_vec._spiel import pickling
from open_spiel_vec._system import native
from open_spiel_vec.errors import (
    EnvFailure,
    Unsendable,
    UnsupportedGameError,
    UsageError,
    WorkerError,
)

MapTensors = Callable[[Layout, str | None], dict[str, np.ndarray]]
StepServer = Any
"""That of games/python/wire.cc."""


class Host:
    """Without `map_tensors`, tensors travel in the replies."""

    _recipe: Recipe
    _engine: Engine

    def __init__(self, recipe: Recipe | None, map_tensors: MapTensors | None) -> None:
        if recipe:
            self._recipe = recipe
        self._map_tensors = map_tensors
        self._known_games: list[Game] = []
        self._table: Table | None = None
        self._clock = getattr(native.module(), "clock", time.perf_counter)

    def handle(self, message: bytes) -> bytes:
        try:
            return self._reply(messages.DONE, *self._answer(message))
        except Exception as error:
            return self._complaint(error)

    def serve_steps(self, server: StepServer) -> bytes | None:
        """Lets C++ answer steps until another message waits. Returns the reply to a failure."""
        if not self._table or self._engine.block is None or self._recipe.options.record:
            return server.linger()
        try:
            return server.serve(self._engine.block, self._table.arrays, self._table.piped())
        except Exception as error:
            return self._complaint(error)

    def _reply(self, status: int, *parts: bytes) -> bytes:
        return b"".join((messages.REPLY_HEAD.pack(status, self._clock()), *parts))

    def _complaint(self, error: Exception) -> bytes:
        if isinstance(error, Unsendable | UnsupportedGameError | UsageError):
            return self._reply(messages.REFUSED, pickle.dumps(error))
        if isinstance(error, EnvFailure):
            failure = error.as_worker_error(self._recipe.first_id)
        else:
            failure = WorkerError(f"a worker raised {error!r}", (), None, traceback.format_exc())
        return self._reply(messages.FAILED, pickle.dumps(failure))

    def _answer(self, message: bytes) -> list[bytes]:
        if message.startswith(messages.STEP):
            assert self._table
            ids, actions = messages.unpack_step(message, self._table.legal_bits.shape[1:-1])
            self._engine.step(self._table, ids, actions)
            return self._rows(self._table, ids, "rows", None)
        answer: object = None
        match request := pickle.loads(memoryview(message)[messages.REQUEST_HEAD :]):
            case Run():
                return self._run(request)
            case Load():
                self._load(request)
                answer = os.getpid()
            case Build(generation):
                self._engine = self._recipe.build(generation)
                answer = self._engine.description
            case Attach():
                self._attach(request)
        return [pickle.dumps(Extras({}, answer))]

    def _load(self, request: Load) -> None:
        try:
            if request.registrations:
                pickling.loads(request.registrations, into_main=True).apply()
            if request.recipe:
                self._recipe = pickling.loads(request.recipe, into_main=True)
        except Exception as error:
            raise Unsendable(f"a worker could not unpickle them: {error!r}") from error
        self._known_games = self._recipe.known_games()

    def _attach(self, request: Attach) -> None:
        first, count = self._recipe.first_id, self._recipe.num_envs
        whole = self._map_tensors(*request) if self._map_tensors else {}
        own = {name: array[first : first + count] for name, array in whole.items()}
        self._engine.fit(request.layout)
        self._table = Table(request.layout._replace(num_envs=count), own)
        self._codec = messages.RowCodec(self._table, carries_tensors=not self._map_tensors)

    def _rows(self, table: Table, ids: np.ndarray, writes: Writes, answer: object) -> list[bytes]:
        parts = [] if writes == "nothing" else self._codec.pack(ids, writes)
        if table.notes or answer:
            extras, table.notes = Extras(table.notes, answer), {}
            try:
                parts.append(pickle.dumps(extras))
            except Exception:  # The slower pickler knows more types.
                parts.append(self._dumps(extras))
        return parts

    def _run(self, request: Run) -> list[bytes]:
        assert self._table
        ids = np.array(request.ids, np.int32)
        try:
            call = pickling.loads(request.call, self._known_games, into_main=True)
        except Exception as error:
            if not request.runs_users_code:
                raise
            answers: Sequence[object] = [Raised(error, traceback.format_exc())] * len(ids)
        else:
            answers = call.run(self._engine, self._table, ids)
        return self._rows(self._table, ids, request.writes, list(map(self._pickled, answers)))

    def _dumps(self, value: object) -> bytes:
        return pickling.dumps(value, self._known_games, to_parent=True)

    def _pickled(self, answer: object) -> bytes:
        try:
            data = self._dumps(answer)
            if isinstance(answer, Raised):  # Many exceptions pickle but do not unpickle.
                pickling.loads(data, self._known_games)
        except Exception as error:
            if isinstance(answer, Raised):
                answer = Raised(WorkerError(f"an env raised {answer.error!r}"), answer.trace)
            else:
                answer = Raised(UsageError(f"the result cannot be pickled: {error}"))
            data = pickle.dumps(answer)
        return data

    def close(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()
