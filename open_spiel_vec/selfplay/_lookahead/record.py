"""What the actor hands to the learner."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor


@dataclasses.dataclass
class Minibatch:
    """B positions on the network's device, with their features listed in both directions."""

    features: tuple[Tensor, Tensor]
    """Those that are on, row after row, and where each row's begin."""
    holders: tuple[Tensor, Tensor]
    """The rows that have them, feature after feature, and where each feature's begin."""
    players: Tensor
    actions: Tensor
    """What the search chose, by the first seat's names. It is -1 where there was no search."""
    targets: Tensor
    """[B, K], with the viewer's first."""

    def __len__(self) -> int:
        return len(self.players)


class Lessons(NamedTuple):
    """Positions of earlier rounds, to learn from while other threads play the next round."""

    minibatches: Iterable[Minibatch | None]
    finish_round: Callable[[], dict[str, float]]
    """Helps to play what is left. It returns the round's `spread`, and what else to log."""
