"""Ways to turn a board, or to swap its colours, as orders of a tensor's entries and the actions."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from open_spiel_vec import Spec

Turn = Callable[[np.ndarray], np.ndarray]
"""Acts on the last two axes."""
_MOST_COMBINED = 64
MIRROR: list[Turn] = [lambda x: x, lambda x: x[..., ::-1]]
HALF_TURN: list[Turn] = [lambda x: x, lambda x: x[..., ::-1, ::-1]]
OBLONG = [*MIRROR, HALF_TURN[1], lambda x: x[..., ::-1, :]]


def also_transposed(turns: list[Turn]) -> list[Turn]:
    def transposed(turn: Turn) -> Turn:
        return lambda x: turn(x).swapaxes(-1, -2)

    return [*turns, *map(transposed, turns)]


SQUARE = also_transposed(OBLONG)


class Symmetries(NamedTuple):
    """Where each entry of a turned view or mask comes from.

    A game's symmetries are [K, D] and [K, A], and the first does nothing. Its colour swap is [D]
    and [A], and makes the second seat's view and actions look like the first seat's.
    """

    views: np.ndarray
    actions: np.ndarray


def places(shape: Sequence[int]) -> np.ndarray:
    return np.arange(np.prod(shape)).reshape(shape)


def turned(turns: Sequence[Turn], shape: Sequence[int]) -> np.ndarray:
    return np.stack([turn(places(shape)).ravel() for turn in turns])


def of_cells(turns: Sequence[Turn], spec: Spec) -> Symmetries:
    """The actions are the cells, and any after those, such as a pass, stay as they are."""
    cells = turned(turns, spec.info_state_shape[1:])
    others = np.tile(np.arange(cells.shape[1], spec.num_actions), (len(turns), 1))
    return Symmetries(turned(turns, spec.info_state_shape), np.hstack([cells, others]))


def of_planes(order: Sequence[int], spec: Spec) -> Symmetries:
    """A colour swap that only puts the planes in that order."""
    views = places(spec.info_state_shape)[list(order)]
    return Symmetries(views.ravel(), np.arange(spec.num_actions))


def combined(given: Sequence[Iterable[np.ndarray]], spec: Spec) -> Symmetries:
    """Those pairs of orders, and what they make together."""
    found = [(np.arange(spec.info_state_size), np.arange(spec.num_actions))]
    for views, actions in found:  # It grows meanwhile.
        for cells, moves in given:
            new = views[cells], actions[moves]
            is_known = any(all(map(np.array_equal, new, old)) for old in found)
            if not is_known and len(found) <= max(_MOST_COMBINED, len(given)):
                found.append(new)
    return Symmetries(*map(np.stack, zip(*found, strict=True)))
