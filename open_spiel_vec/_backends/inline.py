"""Steps the envs in the caller's own thread."""

from collections.abc import Sequence

import numpy as np

from open_spiel_vec._backends.base import Backend
from open_spiel_vec._core.calls import Answer, Call, Raised
from open_spiel_vec._core.contracts import NativeBlock, Recipe
from open_spiel_vec._core.options import BackendName
from open_spiel_vec._core.table import Table


class InlineBackend(Backend):
    name: BackendName = "inline"

    def __init__(self, recipe: Recipe) -> None:
        self._engine = recipe.build()
        self.description, layout = recipe.combine([self._engine.description])
        self._engine.fit(layout)
        if self.name == "inline":  # Threads could be stepping an env just when it is looked at.
            self._engine.follow_callers_envs()
        self.table = Table(layout)
        self._finished: list[np.ndarray] = []

    def step(self, ids: np.ndarray, actions: np.ndarray) -> None:
        self._engine.step(self.table, ids, actions)

    def send(self, ids: np.ndarray, actions: np.ndarray) -> None:
        self._engine.step(self.table, ids, actions)
        self._finished.append(ids)

    def collect(self, timeout: float, wanted: int) -> list[np.ndarray]:
        finished, self._finished = self._finished, []
        return finished

    def call(self, call: Call[Answer], ids: np.ndarray) -> Sequence[Answer | Raised]:
        return call.run(self._engine, self.table, ids)

    def own_block(self) -> NativeBlock | None:
        engine = vars(self).get("_engine")
        return engine.block if engine and not engine.is_watching else None

    def close(self) -> None:
        vars(self).pop("_engine", None)
        self.table.release()
