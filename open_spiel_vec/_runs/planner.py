"""Plays a run that looks ahead, which needs positions where other runs need only views."""

from collections.abc import Sequence

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, Spec, make
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec.search import _lookahead, _roots
from open_spiel_vec.search._lookahead import Choice, Orders


class Planner:
    """It holds a copy of the weights, as they were when it was made."""

    def __init__(
        self, game: pyspiel.Game, spec: Spec, network: Incremental, discount: float
    ) -> None:
        self._game, self._spec, self._stakes = game, spec, network.stakes
        self._model = network.compiled(discount)
        self._own: BatchEnv | None = None
        self._source: tuple[BatchEnv, _roots.RootSource] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """C++ cannot be pickled, so a copy of its policy makes another."""
        return type(None), ()

    def in_pool(self, env: BatchEnv, ids: np.ndarray, orders: Orders) -> list[Choice]:
        """Somebody must be to move in each of those envs."""
        if env.spec.observation_type != self._spec.observation_type:
            return self.in_states(env.get_states(ids), orders)
        if self._source is None or self._source[0] is not env:
            game = _roots.searchable_copy(self._game)
            self._source = env, _roots.RootSource(env, game, needs_origins=False)
        roots = self._source[1].read(np.asarray(ids, np.int32))
        return _lookahead.choose(self._model, self._stakes, roots, orders)

    def in_states(self, states: Sequence[pyspiel.State], orders: Orders) -> list[Choice]:
        if self._own is None or len(self._own) < len(states):
            kind = self._spec.observation_type
            self._own = make(self._game, len(states), backend="inline", observation_type=kind)
            self._own.reset()
        self._own.reset(env_ids=(ids := np.arange(len(states))), states=list(states))
        return self.in_pool(self._own, ids, orders)
