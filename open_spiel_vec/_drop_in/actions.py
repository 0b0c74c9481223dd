"""Takes the actions out of what agents return."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from open_spiel_vec._core.table import Rows, Table
from open_spiel_vec._pool.pool import Pool
from open_spiel_vec._system import native
from open_spiel_vec._system.arguments import ordered
from open_spiel_vec.errors import UsageError

Outputs: TypeAlias = Sequence[object] | np.ndarray
"""For each env, an action or anything that has one as `.action`."""


def from_outputs(outputs: Outputs, pool: Pool) -> object:
    is_turn_based = not pool.description.spec.is_simultaneous
    if isinstance(outputs, np.ndarray) and outputs.dtype != object:
        return outputs
    ordered("step outputs", outputs)
    if not hasattr(outputs, "__len__") or len(outputs) != pool.num_envs:
        raise UsageError(f"expected a step output or action for each of the {pool.num_envs} envs")
    compiled = is_turn_based and type(outputs) is list and native.module()
    if compiled and (plain := compiled.plain_actions(outputs)) is not None:
        return plain
    actions = [getattr(output, "action", output) for output in outputs]
    if is_turn_based and set(map(type, actions)) == {int}:
        return actions
    return list(map(_bare, actions, pool.reread(_who_can_move, None, "step")))


def _who_can_move(table: Table, ids: np.ndarray, rows: Rows) -> list[bool | list[bool]]:
    return np.any(table.legal_bits, axis=-1).tolist()


def _bare(action: Any, can_move: bool | list[bool]) -> object:
    """A seat that cannot move may be given anything, such as None."""
    action = getattr(action, "action", action)
    if not isinstance(can_move, list):
        is_tensor = getattr(action, "shape", None) in ((), (1,))
        return 0 if not can_move else action.item() if is_tensor else action
    if not any(can_move):
        return [0] * len(can_move)
    ordered("an env's actions", action)
    actions = action if isinstance(action, list | tuple) or np.ndim(action) else [action]
    if len(actions) != len(can_move):
        raise UsageError(f"a simultaneous game needs {len(can_move)} actions for each env")
    return list(map(_bare, actions, can_move))
