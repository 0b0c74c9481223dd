"""Steps a compiled engine's envs on the C++ threads of games/python/threads.cc."""

import os
import sys

import numpy as np

from open_spiel_vec._backends.inline import InlineBackend
from open_spiel_vec._core.contracts import Recipe
from open_spiel_vec._system import native
from open_spiel_vec.errors import UsageError

_forks = 0
"""Differs in a forked child. Asking for the process's id would add a system call to each step."""


def _count_fork() -> None:
    global _forks
    _forks += 1


if sys.platform != "win32" and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


class ThreadBackend(InlineBackend):
    name = "thread"

    def __init__(self, recipe: Recipe, num_workers: int) -> None:
        super().__init__(recipe)
        self.num_threads = num_workers
        self._in_flight = self._sent = 0
        self._tickets = np.zeros(recipe.num_envs, np.int64)
        self._block, self._records = self._engine.block, recipe.options.record
        self._start()

    def _start(self) -> None:
        self._started_at_fork = _forks
        compiled = native.module()
        assert compiled
        self._threads = compiled.Threads(self._block, self.num_threads)

    def _restart_after_fork(self) -> None:
        """A fork copies the games but not the threads."""
        if self._in_flight:
            raise UsageError(
                "this process was forked with steps in flight, so its copy of the envs is "
                "half stepped; call recv before forking, or make a new pool here"
            )
        self._start()

    def step(self, ids: np.ndarray, actions: np.ndarray) -> None:
        if self._started_at_fork != _forks:
            self._restart_after_fork()
        if self._engine.block is None:  # For now, some envs need the GIL.
            return super().step(ids, actions)
        self._threads.run(self.table.arrays, ids, actions)
        if self._records:
            self._engine.note_endings(self.table, ids)

    def send(self, ids: np.ndarray, actions: np.ndarray) -> None:
        if self._started_at_fork != _forks:
            self._restart_after_fork()
        if self._engine.block is None:
            return super().send(ids, actions)
        self._in_flight += len(ids)
        self._tickets.put(ids, np.arange(self._sent, self._sent + len(ids)))
        self._sent += len(ids)
        self._threads.send(self.table.arrays, ids, actions)

    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        if self._started_at_fork != _forks:
            self._restart_after_fork()
        stepped_here = super().collect(timeout, wanted)
        ids = self._threads.collect(0 if stepped_here else timeout, wanted)
        # Threads finish neighbouring chunks in any order, and rows in order need no gathering.
        ids = ids.take(self._tickets.take(ids).argsort(kind="stable"))
        self._in_flight -= len(ids)
        if self._records:
            self._engine.note_endings(self.table, ids)
        return [ids, *stepped_here] if len(ids) else stepped_here

    def close(self) -> None:
        if threads := vars(self).pop("_threads", None):
            threads.stop()
        self._block = None
        super().close()
