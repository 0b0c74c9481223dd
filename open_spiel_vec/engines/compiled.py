"""The bridge and the kernels, whose loop is in games/block_loop.h."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from open_spiel_vec import _catalog, _headers, _native, _seeding, _states
from open_spiel_vec._contracts import Description, Engine
from open_spiel_vec._options import Options
from open_spiel_vec._table import Layout, Table
from open_spiel_vec.spec import Spec

# Kernels copy rules that OpenSpiel may change, so they serve only versions they were checked on.
KERNELS_CHECKED_ON = ("2.0.2",)
_NO_ROOT = "unknown"


def kernel_parameters(game: Any, spec: Spec) -> dict[str, float]:
    params = {**game.get_type().parameter_specification, **game.get_parameters()}
    params["information_state"] = spec.observation_type == "information_state"
    return {name: float(value) for name, value in params.items() if isinstance(value, int | float)}


def why_no_kernel(game: Any, spec: Spec) -> str:
    name = game.get_type().short_name
    if _headers.version() not in KERNELS_CHECKED_ON:
        return f"no kernel has been checked against open_spiel {_headers.version()}"
    if not _native.module().has_kernel(name, kernel_parameters(game, spec)):
        return f"no kernel covers {game}"
    return ""


class CompiledEngine(Engine):
    def __init__(
        self, game: Any, description: Description, layout: Layout, options: Options, first_id: int
    ) -> None:
        self.description = description
        self._game = game
        self._first_id = first_id
        self._hides_randomness = _catalog.hides_randomness(game)
        loaders: dict[int, Any] = {}
        self._loaders = loaders
        load = (lambda env, draw: loaders[env](draw)) if self._hides_randomness else None
        self._starts: dict[int, Any] = {}
        native = _native.module()
        setup = native.Setup()
        for name, value in layout._asdict().items():
            setattr(setup, name, value)
        setup.information_state = description.spec.observation_type == "information_state"
        setup.autoreset = getattr(native.Autoreset, options.autoreset)
        setup.max_episode_steps = options.step_limit
        kernel = game.get_type().short_name if description.engine == "kernel" else None
        parameters = kernel_parameters(game, description.spec)
        self.block = native.Block(setup, game, load, kernel, parameters)

    def seed(self, ids: Sequence[int], seed: int, generation: int = 0) -> None:
        keys = _seeding.env_keys(seed, [self._first_id + i for i in ids], generation)
        for env, key in zip(ids, keys, strict=True):
            self.block.seed(env, key)
            if self._hides_randomness:
                self._loaders[env] = _catalog.seeded_loader(self._game)

    def step(
        self, table: Table, ids: np.ndarray, actions: np.ndarray, may_reset: bool = False
    ) -> None:
        self.block.step(table.arrays(), ids, actions)

    def reset(self, table: Table, ids: np.ndarray, states: Sequence[Any], seed: int | None) -> None:
        if seed is not None:
            self.seed(ids.tolist(), seed)
        chosen = [row for row, state in enumerate(states) if state is not None]
        self.block.reset(table.arrays(), np.delete(ids, chosen) if chosen else ids)
        for row in chosen:
            env, state = int(ids[row]), states[row].clone()
            self._starts[env] = state
            is_kernel = self.description.engine == "kernel"
            root = _states.find_root(state, self._game) if is_kernel else None
            root = _NO_ROOT if root is None else root
            self.block.start(table.arrays(), env, state, root, state.history())

    def inherit(self, table: Table, ids: np.ndarray, episodes: Sequence[Any]) -> None:
        for env, episode in zip(ids.tolist(), episodes, strict=True):
            self.block.inherit(env, *episode)

    def get_states(self, table: Table, ids: np.ndarray, unused: Sequence[Any]) -> list[Any]:
        return [self._replay(env) for env in ids.tolist()]

    def _replay(self, env: int) -> Any:
        exists, from_start, game_draw, moves = self.block.episode(env)
        if not exists:
            return None
        if from_start:
            return _states.play_on(self._starts[env].clone(), moves)
        game = self._loaders[env](game_draw) if self._hides_randomness else self._game
        return _states.replay(game, "", moves)
