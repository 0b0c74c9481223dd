"""Ways to turn a board, or to swap its colours, that leave its game the same."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._spiel import games

Turn = Callable[[np.ndarray], np.ndarray]
"""Acts on the last two axes."""
_MOST_COMBINED = 64
_MIRROR: list[Turn] = [lambda x: x, lambda x: x[..., ::-1]]
_HALF_TURN: list[Turn] = [lambda x: x, lambda x: x[..., ::-1, ::-1]]
_OBLONG = [*_MIRROR, _HALF_TURN[1], lambda x: x[..., ::-1, :]]


def _also_transposed(turns: list[Turn]) -> list[Turn]:
    def transposed(turn: Turn) -> Turn:
        return lambda x: turn(x).swapaxes(-1, -2)

    return [*turns, *map(transposed, turns)]


_SQUARE = _also_transposed(_OBLONG)


class Symmetries(NamedTuple):
    """For each, where every entry of the turned view or mask comes from. The first does nothing."""

    views: np.ndarray
    """[K, D]"""
    actions: np.ndarray
    """[K, A]"""


def _turned(turns: Sequence[Turn], shape: Sequence[int]) -> np.ndarray:
    places = np.arange(np.prod(shape)).reshape(shape)
    return np.stack([turn(places).ravel() for turn in turns])


def _placing(turns: Sequence[Turn]) -> Callable[[Spec], Symmetries]:
    """The actions are the cells, and any after those, such as a pass, stay as they are."""

    def symmetries(spec: Spec) -> Symmetries:
        cells = _turned(turns, spec.info_state_shape[1:])
        others = np.tile(np.arange(cells.shape[1], spec.num_actions), (len(turns), 1))
        return Symmetries(_turned(turns, spec.info_state_shape), np.hstack([cells, others]))

    return symmetries


def _connect_four(spec: Spec) -> Symmetries:
    return Symmetries(_turned(_MIRROR, spec.info_state_shape), _turned(_MIRROR, [spec.num_actions]))


def _hex(spec: Spec) -> Symmetries:
    views, actions = _placing(_HALF_TURN)(spec)
    # A stone's plane says which edge it reaches, and a half turn swaps the edges.
    views[1] = views[1].reshape(9, -1)[[0, 2, 1, 3, 4, 5, 7, 6, 8]].ravel()
    return Symmetries(views, actions)


def _breakthrough(spec: Spec) -> Symmetries:
    # By row, column, colour, direction from left to right, and whether it captures.
    moves = np.arange(spec.num_actions).reshape(*spec.info_state_shape[1:], 2, 3, 2)
    actions = np.stack([moves.ravel(), moves[:, ::-1, :, ::-1].ravel()])
    return Symmetries(_turned(_MIRROR, spec.info_state_shape), actions)


def _2048(spec: Spec) -> Symmetries:
    compass = np.array([[-1, 0, -1], [3, -1, 1], [-1, 2, -1]])  # Up, right, down and left.
    actions = [turn(compass)[[0, 1, 2, 1], [1, 2, 1, 0]] for turn in _SQUARE]
    return Symmetries(_turned(_SQUARE, spec.info_state_shape), np.stack(actions))


_OF_GAME: dict[str, Callable[[Spec], Symmetries]] = {
    "2048": _2048,
    "breakthrough": _breakthrough,
    "connect_four": _connect_four,
    "go": _placing(_SQUARE),
    "hex": _hex,
    "mnk": _placing(_OBLONG),
    "othello": _placing(_also_transposed(_HALF_TURN)),  # The others change the first position.
    "tic_tac_toe": _placing(_SQUARE),
}
# With these, the tensor or the actions have another form.
_UNUSUAL = {"hex": ("plain_obs_tensor", "swap")}


def _known_name(game: pyspiel.Game, spec: Spec) -> str | None:
    name = game.get_type().short_name
    if spec.observation_type != "observation":
        return None
    is_usual = not any(map(game.get_parameters().get, _UNUSUAL.get(name, ())))
    return name if name in _OF_GAME and is_usual else None


def _declared(game: pyspiel.Game, spec: Spec) -> Symmetries:
    """Those that the game's author gave, if any, and their combinations."""
    given = games.declared_symmetries(game)
    found = [(np.arange(spec.info_state_size), np.arange(spec.num_actions))]
    for views, actions in found:  # It grows meanwhile.
        for cells, moves in given:
            new = views[cells], actions[moves]
            is_known = any(all(map(np.array_equal, new, old)) for old in found)
            if not is_known and len(found) <= max(_MOST_COMBINED, len(given)):
                found.append(new)
    return Symmetries(*map(np.stack, zip(*found, strict=True)))


def of(game: pyspiel.Game, spec: Spec) -> Symmetries:
    if name := _known_name(game, spec):
        return _OF_GAME[name](spec)
    return _declared(game, spec)


def colour_swap(game: pyspiel.Game, spec: Spec) -> tuple[np.ndarray, np.ndarray] | None:
    """The orders that make the second seat's view and actions look like the first seat's."""
    views = np.arange(spec.info_state_size).reshape(spec.info_state_shape)
    actions: np.ndarray = np.arange(spec.num_actions)
    match _known_name(game, spec):
        case "othello":  # Its views are from the mover's side already.
            pass
        case "connect_four" if game.get_parameters().get("egocentric_obs_tensor"):
            pass
        case "connect_four" | "go":
            views[:2] = views[[1, 0]]
        case "mnk" | "tic_tac_toe":
            views = views[[0, 2, 1]]
        case "hex" if views.shape[1] == views.shape[2]:
            views, actions = views[::-1].swapaxes(1, 2), actions.reshape(views.shape[1:]).T
        case "breakthrough":
            views = views[[1, 0, 2], ::-1]
            actions = actions.reshape(*views.shape[1:], 2, -1)[::-1, :, ::-1]
        case _:
            return None
    return views.ravel(), actions.ravel()
