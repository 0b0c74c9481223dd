"""Checks the arguments of a call before any env moves."""

import operator
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyspiel

from open_spiel_vec._core.calls import Keys
from open_spiel_vec._core.options import Seed
from open_spiel_vec._core.protocols import State
from open_spiel_vec._core.table import Table, select
from open_spiel_vec._spiel import facts, identity, playable, seeding, states
from open_spiel_vec._system import bits
from open_spiel_vec._system.arguments import integer, ordered
from open_spiel_vec.errors import IllegalActionError, UsageError
from open_spiel_vec.snapshot import Snapshot, damaged

_INT64 = np.iinfo(np.int64)


def _integers(name: str, given: Any) -> np.ndarray:
    """An integer array, or an object array if some values are too large for one."""
    if type(given) is not np.ndarray:
        ordered(name, given)
    elif given.dtype.kind == "i":
        return given
    try:
        array = np.asarray(given)
        if array.ndim > 1 and isinstance(given, list | tuple):
            for row in given:
                ordered("each row", row)
        if array.dtype.kind in "iu":
            return array
        if not array.size:
            return array.astype(np.int64)
        if array.dtype != bool and (array.dtype == object or isinstance(given, list | tuple)):
            values = [operator.index(value) for value in np.asarray(given, object).flat]
            return np.array(values, object).reshape(array.shape)
        problem = f"got {array.dtype}"
    except Exception as error:
        problem = str(error)
    raise UsageError(f"{name} must be integers, in an array, a list or a CPU tensor: {problem}")


def env_ids(given: object, num_envs: int) -> np.ndarray:
    array = cast(np.ndarray, given)
    if type(given) is np.ndarray and array.dtype == np.int32 and array.ndim == 1:
        rows = select(array)  # A Batch's own ids are often a run, which needs no other check.
        if isinstance(rows, slice) and rows.start >= 0 and rows.stop <= num_envs:
            return array.copy()
    ids = _integers("env ids", given)
    if ids.ndim > 1:
        raise UsageError(f"env ids must be a flat list, not of shape {ids.shape}")
    listed = ids.reshape(-1).tolist() if ids.size <= 64 else None  # Faster than NumPy for a few.
    if ids.size:
        lowest, highest = (min(listed), max(listed)) if listed else (ids.min(), ids.max())
        if lowest < 0 or highest >= num_envs:
            unknown = lowest if lowest < 0 else highest
            raise UsageError(f"there is no env {unknown}; the ids run from 0 to {num_envs - 1}")
    ids = ids.astype(np.int32).reshape(-1)
    if (len(set(listed)) < len(listed)) if listed else (ids.size and np.bincount(ids).max() > 1):
        raise UsageError(f"env id {np.bincount(ids).argmax()} is repeated")
    return ids


def legal_actions(given: object, ids: np.ndarray, table: Table) -> np.ndarray:
    """A private int64 copy of the actions, in which seats that cannot move hold 0."""
    array = _integers("actions", given)
    shape = (len(ids), *table.legal_bits.shape[1:-1])
    if array.shape != shape:
        if shape[1:] != (1,) or array.shape != shape[:1]:
            each = "player of each env" if len(shape) > 1 else "env"
            raise UsageError(
                f"actions must have shape {shape}, one for each {each}, not {array.shape}"
            )
        array = array.reshape(shape)
    fitting = array.clip(_INT64.min, _INT64.max) if array.dtype.kind == "O" else array
    actions = fitting.astype(np.int64, order="C")
    index = bits.first_illegal(table.legal_bits, ids, actions)
    if index < 0:
        return actions
    row, *seat = map(int, np.unravel_index(index, shape))
    env = int(ids[row])
    player = seat[0] if seat else int(table.current_player[env])
    allowed = bits.as_lists(table.legal_bits[(env, *seat)][None])[0].tolist()
    raise IllegalActionError(env, player, int(array.flat[index]), allowed)


def start_states(given: object, ids: np.ndarray, game_ids: np.ndarray) -> list[State | None]:
    """Empty if none are given."""
    if given is None:
        return []
    if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(ids):
        raise UsageError(f"states must be a list of {len(ids)}: one for each env that is reset")
    starts = list(given)
    for row, (env, state) in enumerate(zip(ids.tolist(), given, strict=True)):
        if state is None:
            continue
        if not isinstance(state, pyspiel.State):
            raise UsageError(
                f"the start for env {env} must be a pyspiel.State, such as "
                f"game.new_initial_state(fen), not a {type(state).__name__}"
            )
        if game_ids[env] is None:
            raise UsageError(f"env {env} holds no rl_environment.Environment to take a state")
        if (found := identity.of(game := state.get_game())) != game_ids[env]:
            raise UsageError(
                f"the state for env {env} is from another game: {found}, not {game_ids[env]}"
            )
        playable.check_start(state, f"the state for env {env}")
        if state.is_terminal():
            raise UsageError(f"the state for env {env} is terminal, so no episode can start there")
        if facts.of(game).hides_randomness and not (state.history() or states.root_text(state)):
            starts[row] = None  # It has yet to be dealt, which is for the env's own stream to do.
    return starts


def keys(seed: Seed, ids: np.ndarray, first_env_id: int) -> Keys:
    """Empty if there is no seed."""
    if seed is None:
        return []
    if not isinstance(ordered("seeds", seed), list | tuple) and not np.ndim(cast(int, seed)):
        return seeding.env_keys(integer("seed", seed, 0), (first_env_id + i for i in ids.tolist()))
    seeds = cast(Sequence[int | None], seed)
    if len(seeds) != len(ids):
        raise UsageError(f"seed must be one integer, or a list of {len(ids)}: one for each env")
    return [None if x is None else seeding.env_keys(integer("seed", x, 0), [0])[0] for x in seeds]


def snapshot(given: object, ids: np.ndarray, game_ids: np.ndarray) -> Snapshot:
    if not isinstance(given, Snapshot):
        raise UsageError(f"expected a Snapshot, not a {type(given).__name__}")
    if not hasattr(given, "_picks"):
        raise damaged("it is empty")
    if len(given) != len(ids):
        raise UsageError(
            f"the snapshot holds {len(given)} envs, but {len(ids)} are to be restored; pass "
            f"env_ids, or index the snapshot, as in snapshot[[0] * {len(ids)}]"
        )
    theirs, ours = given._game_ids[given._picks], game_ids[ids]
    for row in (theirs != ours).nonzero()[0].tolist():
        if not identity.is_stored_as(ours[row], theirs[row]):
            is_edited = identity.differ_in_own_rules(ours[row], theirs[row])
            cause = "was made with other rules of that name" if is_edited else "is of another game"
            raise UsageError(
                f"the snapshot for env {ids[row]} {cause}: {theirs[row]}, not {ours[row]}"
            )
    return given
