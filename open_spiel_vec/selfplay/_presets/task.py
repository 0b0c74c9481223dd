"""What a preset is made from."""

from collections.abc import Callable
from typing import NamedTuple

import pyspiel

from open_spiel_vec import Spec, _tuned
from open_spiel_vec._networks.residual import is_board
from open_spiel_vec._spiel import traits
from open_spiel_vec._tuned.tuning import Values

SHORT = 20


class Task(NamedTuple):
    """All that a preset may depend on. No setting is among it, so none can change another."""

    game: pyspiel.Game
    spec: Spec
    faces_frozen: bool

    @property
    def length(self) -> int:
        return int(self.game.max_game_length())

    @property
    def depth(self) -> float:
        """From 1/4 to 1, which 8 moves reach. Play cycles faster in a shallow game."""
        return min(max(self.length, 2), 8) / 8

    @property
    def is_on_board(self) -> bool:
        return is_board(self.spec.info_state_shape)

    @property
    def swaps_colours(self) -> bool:
        return _tuned.colour_swap(self.game, self.spec) is not None

    @property
    def fits_table(self) -> bool:
        return traits.needs_bluffing(self.game) and not traits.why_unlisted(self.game)


class Family(NamedTuple):
    choose: Callable[[Task], str]
    presets: dict[str, Callable[[Task], Values]]
