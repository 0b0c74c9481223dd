"""Works out a Spec from a game's metadata and facts."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec._core.options import TensorKind
from open_spiel_vec._core.protocols import Environment, Game
from open_spiel_vec._spiel import environments, facts, loading
from open_spiel_vec._system import machine
from open_spiel_vec._system.packing import Packing, Run
from open_spiel_vec.errors import UnsupportedGameError, UsageError
from open_spiel_vec.spec import Spec

_MAX_SIZE = 2**24


def _check_sizes(name: str, players: int, actions: int, size: int) -> None:
    if min(players, actions, size) <= 0:
        raise UnsupportedGameError(
            f"{name} declares {players} players, {actions} actions and a tensor of {size} "
            f"values; none of them may be empty"
        )
    if max(actions, size) > _MAX_SIZE:
        needed = machine.format_bytes(4 * size * (players + 1) + actions)
        raise UnsupportedGameError(
            f"{name} declares a tensor of {size:,} values and {actions:,} actions, so each env "
            f"would need {needed} of memory. The limit is {_MAX_SIZE:,} of either; "
            f"try another observation_type or smaller parameters."
        )


def _choose_tensor(game: Game, wanted: TensorKind | None) -> TensorKind:
    game_type = game.get_type()
    provided: dict[TensorKind, bool] = {
        "information_state": game_type.provides_information_state_tensor,
        "observation": game_type.provides_observation_tensor,
    }
    kinds = [kind for kind, is_provided in provided.items() if is_provided]
    if not kinds:
        raise UnsupportedGameError(f"{game_type.short_name} provides no tensor")
    if wanted and wanted not in kinds:
        raise UnsupportedGameError(
            f"{game_type.short_name} has no {wanted} tensor; use observation_type={kinds[0]!r}"
        )
    return wanted or kinds[0]


def _shape(game: Game, kind: TensorKind) -> tuple[int, ...]:
    return tuple(getattr(game, f"{kind}_tensor_shape")())


def _unbounded(size: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full(size, -np.inf, np.float32), np.full(size, np.inf, np.float32)


def _bounds(game: Game, kind: TensorKind, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    if not (adjust := facts.of(game).own.bounds):
        return _unbounded(math.prod(shape))
    high = np.ones(shape, np.float32)
    adjust(game, kind, high)
    return np.zeros(high.size, np.float32), high.ravel()


def _runs(game: Game, kind: TensorKind) -> list[Run]:
    record, shape = facts.of(game).own, _shape(game, kind)
    if not record.wraps:
        return getattr(record, kind)(game, shape)
    inner = loading.from_parameters(loading.parameters(game)["game"])
    return [Run("bit", math.prod(shape) - math.prod(_shape(inner, kind))), *_runs(inner, kind)]


def _packing(game: Game, kind: TensorKind, size: int) -> Packing | None:
    """None, which keeps floats, where the record does not fit: the game is not the one it knows."""
    try:
        packing = Packing.of(_runs(game, kind))
    except Exception:
        return None
    return packing if packing.tensor_size == size else None


def of_game(game: Game, observation_type: TensorKind | None) -> Spec:
    name = game.get_type().short_name
    kind = _choose_tensor(game, observation_type)
    try:
        shape = _shape(game, kind)
        players, actions = game.num_players(), game.num_distinct_actions()
        utilities = game.min_utility(), game.max_utility()
    except Exception as error:
        raise UnsupportedGameError(f"{name} cannot state its sizes: {error}") from error
    size = math.prod(shape) if shape else 0
    _check_sizes(name, players, actions, size)
    sizes = players, actions, size, shape, kind, facts.is_simultaneous(game)
    return Spec(*sizes, *utilities, *_bounds(game, kind, shape), _packing(game, kind, size))


def of_custom_env(env: Environment) -> Spec:
    """A subclass or wrapper may change anything, so its word outranks the Environment's inside."""
    observed = env.observation_spec()
    shape = tuple(int(length) for length in np.ravel(observed["info_state"]))
    size, players = math.prod(shape), int(env.num_players)
    actions = int(np.prod(observed["legal_actions"]))
    _check_sizes(type(env).__name__, players, actions, size)
    inside = environments.inside(env)
    kind, utilities = environments.tensor_kind(inside.env if inside else env), (-math.inf, math.inf)
    if game := environments.game_of(env):
        utilities = game.min_utility(), game.max_utility()
        shape = own_shape if math.prod(own_shape := _shape(game, kind)) == size else shape
    simultaneous = not getattr(env, "is_turn_based", True)
    return Spec(players, actions, size, shape, kind, simultaneous, *utilities, *_unbounded(size))


def with_bounds(spec: Spec, low: ArrayLike | None, high: ArrayLike | None) -> Spec:
    """Puts the user's bounds in place of ours, where given."""
    bounds: dict[str, np.ndarray] = {}
    for name, given in (("low", low), ("high", high)):
        try:
            values = np.asarray(getattr(spec, name) if given is None else given, np.float32)
            if values.shape != (spec.info_state_size,):
                values = np.broadcast_to(values, spec.info_state_shape)
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"{name} must be a number, or an array of shape ({spec.info_state_size},) "
                f"or {spec.info_state_shape}: {error}"
            ) from None
        bounds[name] = values.flatten()
        bounds[name].flags.writeable = False
    if not (bounds["low"] <= bounds["high"]).all():
        raise UsageError("low must not exceed high anywhere, and neither may be NaN")
    return dataclasses.replace(spec, low=bounds["low"], high=bounds["high"])


def kind_of(spec: Spec) -> TensorKind:
    return "observation" if spec.observation_type == "observation" else "information_state"
