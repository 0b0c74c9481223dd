"""What the actor hands to the learner."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor


class Lists(NamedTuple):
    """Which rows of a table each position has, in both directions."""

    rows: Tensor
    offsets: Tensor
    """Where each position's rows begin."""
    holders: Tensor
    starts: Tensor
    """Where each row's positions begin."""


@dataclasses.dataclass
class Minibatch:
    """B positions on the network's device."""

    features: Lists
    patterns: Lists
    players: Tensor
    actions: Tensor
    """What the search chose, by the first seat's names. It is -1 where there was no search."""
    draws: Tensor
    """[B, 2]: which of how many equally likely outcomes came next. Without such a draw, 0 of 1."""
    targets: Tensor
    """[B, K], with the viewer's first."""
    freedoms: Tensor
    """How many more moves the viewer went on to have. games/nets/self_play.cc has the measure."""

    def __len__(self) -> int:
        return len(self.players)


class Lessons(NamedTuple):
    """Positions of earlier rounds, to learn from while other threads play the next round."""

    minibatches: Iterable[Minibatch | None]
    finish_round: Callable[[], dict[str, float]]
    """Helps to play what is left. It returns the round's `spread`, and what else to log."""
