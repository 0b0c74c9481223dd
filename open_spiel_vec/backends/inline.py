"""Steps the envs in the caller's own thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from open_spiel_vec._contracts import Recipe
from open_spiel_vec._table import Table
from open_spiel_vec.backends.base import Backend


class InlineBackend(Backend):
    name = "inline"

    def __init__(self, recipe: Recipe) -> None:
        self._engine = recipe.build()
        self.description, layout = recipe.combine([self._engine.description])
        self.table = Table(layout)
        self._finished: list[np.ndarray] = []

    def step(self, ids: np.ndarray, actions: np.ndarray, may_reset: bool) -> None:
        self._engine.step(self.table, ids, actions, may_reset)

    def send(self, ids: np.ndarray, actions: np.ndarray) -> None:
        self._engine.step(self.table, ids, actions)
        self._finished.append(ids)

    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        finished, self._finished = self._finished, []
        return finished

    def call(self, method: str, ids: np.ndarray, per_env: Sequence[Any], *args: Any) -> list[Any]:
        return getattr(self._engine, method)(self.table, ids, per_env, *args) or []
