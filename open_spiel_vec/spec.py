"""What a pool's arrays hold, worked out from the game's metadata."""

import dataclasses
import math
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec import _catalog, _machine
from open_spiel_vec.errors import UnsupportedGameError, UsageError

__all__ = ["Spec"]

_MAX_SIZE = 2**24
_BOARD_GAMES = frozenset({"chess", "connect_four", "go", "hex", "othello", "tic_tac_toe"})
# A poker observation ends with each player's stake, which is at most this.
_HIGHEST_STAKES = {"kuhn_poker": 2, "leduc_poker": 13}
_CHESS_CLOCK_PLANE = 15


@dataclasses.dataclass(frozen=True)
class Spec:
    num_players: int
    num_actions: int
    info_state_size: int
    info_state_shape: tuple[int, ...]
    observation_type: str
    """Either "observation" or "information_state"."""
    is_simultaneous: bool
    min_utility: float
    max_utility: float
    low: np.ndarray = dataclasses.field(compare=False, repr=False)
    """float32 [D]: no element of a tensor is below it."""
    high: np.ndarray = dataclasses.field(compare=False, repr=False)
    """float32 [D]: no element of a tensor is above it."""


def _check_sizes(name: str, players: int, actions: int, size: int) -> None:
    if min(players, actions, size) <= 0:
        raise UnsupportedGameError(
            f"{name} declares {players} players, {actions} actions and a tensor of {size} "
            f"values; none of them may be empty"
        )
    if max(actions, size) > _MAX_SIZE:
        needed = _machine.format_bytes(4 * size * (players + 1) + actions)
        raise UnsupportedGameError(
            f"{name} declares a tensor of {size:,} values and {actions:,} actions, so each env "
            f"would need {needed} of memory. The limit is {_MAX_SIZE:,} of either; "
            f"try another observation_type or smaller parameters."
        )


def _choose_tensor(game: Any, wanted: str | None) -> str:
    game_type = game.get_type()
    provided = {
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


def _unbounded(size: int) -> dict[str, Any]:
    return {"low": np.full(size, -np.inf, np.float32), "high": np.full(size, np.inf, np.float32)}


def _known_bounds(game: Any, kind: str, shape: tuple[int, ...]) -> dict[str, Any]:
    name = game.get_type().short_name
    if name not in {*_BOARD_GAMES, *_HIGHEST_STAKES} or not _catalog.is_all_cpp(game):
        return _unbounded(math.prod(shape))
    low, high = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    if name == "chess":
        high[_CHESS_CLOCK_PLANE] = 100 / 101
    elif name in _HIGHEST_STAKES and kind == "observation":
        low[-game.num_players() :], high[-game.num_players() :] = 1, _HIGHEST_STAKES[name]
    return {"low": low.ravel(), "high": high.ravel()}


def of_game(game: Any, observation_type: str | None) -> Spec:
    name = game.get_type().short_name
    kind = _choose_tensor(game, observation_type)
    try:
        shape = tuple(getattr(game, f"{kind}_tensor_shape")())
        players, actions = game.num_players(), game.num_distinct_actions()
        utilities = game.min_utility(), game.max_utility()
    except Exception as error:
        raise UnsupportedGameError(f"{name} cannot state its sizes: {error}") from error
    size = math.prod(shape) if shape else 0
    _check_sizes(name, players, actions, size)
    simultaneous = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    bounds = _known_bounds(game, kind, shape)
    return Spec(players, actions, size, shape, kind, simultaneous, *utilities, **bounds)


def of_custom_env(env: Any, inner: Any) -> Spec:
    """A subclass or wrapper may change anything, so its word outranks the `inner` Environment's."""
    observed = env.observation_spec()
    shape = tuple(int(length) for length in np.ravel(observed["info_state"]))
    size, players = math.prod(shape), int(env.num_players)
    actions = int(np.prod(observed["legal_actions"]))
    _check_sizes(type(env).__name__, players, actions, size)
    kind = "observation" if getattr(inner or env, "use_observation", True) else "information_state"
    utilities = -math.inf, math.inf
    if isinstance(game := getattr(inner, "_game", None), pyspiel.Game):
        utilities = game.min_utility(), game.max_utility()
        own_shape = tuple(getattr(game, f"{kind}_tensor_shape")())
        shape = own_shape if math.prod(own_shape) == size else shape
    simultaneous = not getattr(env, "is_turn_based", True)
    return Spec(players, actions, size, shape, kind, simultaneous, *utilities, **_unbounded(size))


def with_bounds(spec: Spec, low: Any, high: Any) -> Spec:
    """Puts the user's bounds in place of ours, where given."""
    bounds: dict[str, Any] = {}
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
    return dataclasses.replace(spec, **bounds)
