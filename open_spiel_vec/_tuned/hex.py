"""Hex. A stone's plane says which edges it reaches."""

import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import HALF_TURN, Symmetries, of_cells, places
from open_spiel_vec._tuned.tuning import Tuning, is_observation


def _serves(game: pyspiel.Game, spec: Spec) -> bool:
    has_other_form = any(map(game.get_parameters().get, ("plain_obs_tensor", "swap")))
    return is_observation(game, spec) and not has_other_form


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    views, actions = of_cells(HALF_TURN, spec)
    views[1] = views[1].reshape(9, -1)[[0, 2, 1, 3, 4, 5, 7, 6, 8]].ravel()  # The edges swap.
    return Symmetries(views, actions)


def _colour_swap(game: pyspiel.Game, spec: Spec) -> Symmetries | None:
    _, rows, columns = shape = spec.info_state_shape
    if rows != columns:
        return None
    return Symmetries(places(shape)[::-1].swapaxes(1, 2).ravel(), places(shape[1:]).T.ravel())


TUNING = Tuning(("hex",), _serves, _symmetries, _colour_swap)
