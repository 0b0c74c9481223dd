"""The worker's side of the conversation, for a process or a Ray actor alike."""

import os
import pickle
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from open_spiel_vec import _pickling
from open_spiel_vec._contracts import Engine, Raised, Recipe
from open_spiel_vec._table import Layout, Table
from open_spiel_vec.backends import messages
from open_spiel_vec.errors import (
    EnvFailure,
    Unsendable,
    UnsupportedGameError,
    UsageError,
    WorkerError,
)

MapTensors = Callable[[Layout, Any], dict[str, np.ndarray]]


class Host:
    """Without `map_tensors`, tensors travel in the replies."""

    _table: Table

    def __init__(self, recipe: Recipe | None, map_tensors: MapTensors | None) -> None:
        self._recipe: Any = recipe
        self._map_tensors = map_tensors
        self._engine: Engine | None = None
        self._known_games: list[Any] = []

    def handle(self, message: bytes) -> bytes:
        try:
            status, parts = messages.DONE, self._answer(message)
        except EnvFailure as failure:
            error = failure.as_worker_error(self._recipe.first_id)
            status, parts = messages.FAILED, [pickle.dumps(error)]
        except (Unsendable, UnsupportedGameError, UsageError) as refusal:
            status, parts = messages.REFUSED, [pickle.dumps(refusal)]
        except Exception as other:
            error = WorkerError(f"a worker raised {other!r}", (), None, traceback.format_exc())
            status, parts = messages.FAILED, [pickle.dumps(error)]
        return b"".join((messages.REPLY_HEAD.pack(status, time.monotonic()), *parts))

    def _answer(self, message: bytes) -> list[bytes]:
        kind, body = message[: messages.REQUEST_HEAD], memoryview(message)[messages.REQUEST_HEAD :]
        if kind in (messages.STEP, messages.STEP_AND_RESET):
            assert self._engine
            ids, actions = messages.unpack_step(message, self._table.legal_bits.shape[1:-1])
            self._engine.step(self._table, ids, actions, kind == messages.STEP_AND_RESET)
            return self._rows(ids, wrote_tensors=True)
        if kind == messages.CALL:
            return self._call(*pickle.loads(body))
        if kind == messages.LOAD:
            self._load(*pickle.loads(body))
            return [pickle.dumps(os.getpid())]
        if kind == messages.BUILD:
            self._engine = self._recipe.build(pickle.loads(body))
            return [pickle.dumps(self._engine.description)]
        self._attach(*pickle.loads(body))
        return []

    def _load(self, registrations: bytes | None, recipe: bytes | None) -> None:
        try:
            if registrations:
                _pickling.loads(registrations, adopt=True).apply()
            if recipe:
                self._recipe = _pickling.loads(recipe, adopt=True)
        except Exception as error:
            raise Unsendable(f"a worker could not unpickle them: {error!r}") from error
        self._known_games = self._recipe.known_games()

    def _attach(self, layout: Layout, address: Any) -> None:
        first, count = self._recipe.first_id, self._recipe.num_envs
        whole = self._map_tensors(layout, address) if self._map_tensors else {}
        own = {name: array[first : first + count] for name, array in whole.items()}
        self._table = Table(layout._replace(num_envs=count), own)
        self._codec = messages.RowCodec(self._table, carries_tensors=not self._map_tensors)

    def _rows(self, ids: np.ndarray, wrote_tensors: bool) -> list[bytes]:
        table = self._table
        parts = self._codec.pack(ids, wrote_tensors)
        if table.time_steps:
            try:
                parts.append(pickle.dumps(table.time_steps))
            except Exception:  # The slower pickler knows more types.
                parts.append(self._dumps(table.time_steps))
            table.time_steps.clear()
        return parts

    def _call(self, method: str, envs: list[int], arguments: bytes) -> list[bytes]:
        ids = np.array(envs, np.int32)
        results: list[Any] | None
        try:
            unpickled = _pickling.loads(arguments, self._known_games, adopt=True)
        except Exception as error:
            if method not in ("read", "change"):
                raise
            results = [Raised(error, traceback.format_exc())] * len(ids)
        else:
            results = getattr(self._engine, method)(self._table, ids, *unpickled)
        writes = messages.WRITES_TENSORS.get(method)
        parts = [] if writes is None else self._rows(ids, writes)
        if results is not None:
            parts.append(pickle.dumps([self._pickled(result) for result in results]))
        return parts

    def _dumps(self, value: Any) -> bytes:
        return _pickling.dumps(value, self._known_games, to_parent=True)

    def _pickled(self, result: Any) -> bytes:
        try:
            data = self._dumps(result)
            if isinstance(result, Raised):  # Many exceptions pickle but do not unpickle.
                _pickling.loads(data, self._known_games)
        except Exception as error:
            if isinstance(result, Raised):
                result = Raised(WorkerError(f"an env raised {result.error!r}"), result.trace)
            else:
                result = Raised(UsageError(f"the result cannot be pickled: {error}"), "")
            data = pickle.dumps(result)
        return data

    def close(self) -> None:
        if self._engine:
            self._engine.close()
