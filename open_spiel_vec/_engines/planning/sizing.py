"""Lays a pool's arrays out, and refuses a pool that would not fit in memory."""

from collections.abc import Callable

from open_spiel_vec._core.fields import FIELDS, LENT, Layout
from open_spiel_vec._core.options import EngineName, Options
from open_spiel_vec._system import machine
from open_spiel_vec.errors import UsageError
from open_spiel_vec.spec import Spec

# For Python's small objects, which a trial cannot count.
_PYTHON_BYTES_PER_ENV, _COMPILED_BYTES_PER_ENV = 2048, 192
# A pool that would fit even with states of this size is not worth a trial.
_HUGE_STATE_BYTES = 2**20
_FEW_ENVS = 64


def layout(spec: Spec, num_envs: int, options: Options) -> Layout:
    if spec.is_simultaneous and options.players == "current":
        raise UsageError("a simultaneous game has no current player; use players='all'")
    return Layout(
        num_envs=num_envs,
        num_players=spec.num_players,
        num_actions=spec.num_actions,
        tensor_size=spec.info_state_size,
        simultaneous=spec.is_simultaneous,
        all_views=spec.is_simultaneous or options.players == "all",
        packing=spec._packing if options.packed else None,
    )


def check_memory(
    rows: Layout, options: Options, engine: EngineName, state_bytes: Callable[[], int] = int
) -> None:
    count = rows.num_envs
    needed = rows.nbytes(*FIELDS) + 2 * rows.nbytes(*LENT) * options.copy
    needed += count * (_PYTHON_BYTES_PER_ENV if engine == "python" else _COMPILED_BYTES_PER_ENV)
    if count > _FEW_ENVS and needed + count * _HUGE_STATE_BYTES > machine.available_memory():
        needed += count * state_bytes()
    machine.require_memory(needed, f"{count:,} envs")
