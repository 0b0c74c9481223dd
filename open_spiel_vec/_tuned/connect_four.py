"""Connect four."""

import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import MIRROR, Symmetries, of_planes, turned
from open_spiel_vec._tuned.tuning import Tuning


def _symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    return Symmetries(turned(MIRROR, spec.info_state_shape), turned(MIRROR, [spec.num_actions]))


def _colour_swap(game: pyspiel.Game, spec: Spec) -> Symmetries:
    is_from_mover = game.get_parameters().get("egocentric_obs_tensor")
    return of_planes([0, 1, 2] if is_from_mover else [1, 0, 2], spec)


TUNING = Tuning(("connect_four",), symmetries=_symmetries, colour_swap=_colour_swap)
