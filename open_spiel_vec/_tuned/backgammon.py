"""Backgammon."""

import numpy as np
import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import Symmetries
from open_spiel_vec._tuned.tuning import Tuning

_POINTS, _BAR_AND_PASS = 24, (24, 25)


def _view_swap(game: pyspiel.Game, spec: Spec) -> Symmetries:
    """Each seat sees its own checkers first, but the second goes round the board the other way."""
    views = np.arange(spec.info_state_size)
    points = views[: 2 * _POINTS * 4].reshape(2, _POINTS, 4)
    points[:] = points[:, ::-1]
    places = [*reversed(range(_POINTS)), *_BAR_AND_PASS]
    actions = np.arange(spec.num_actions).reshape(2, len(places), len(places))
    return Symmetries(views, actions[:, places][:, :, places].ravel())


TUNING = Tuning(("backgammon",), view_swap=_view_swap)
