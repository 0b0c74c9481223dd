"""What the engines may ask of a game that was written with `open_spiel_vec.rules`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import loading
from open_spiel_vec._spiel.catalog import known_games

Symmetry = tuple[np.ndarray, np.ndarray]
"""Entry i of a turned tensor comes from `cells[i]`, and of a turned mask from `actions[i]`."""
Sides = tuple[tuple[int, ...], ...]
"""The seats of each side. Every seat is in one, and both levels ascend."""


class CompiledRules(NamedTuple):
    """As games/python/own_game.cc reads it."""

    advance: int
    observe: int
    """The addresses of the two functions that games/own/called_rules.h declares."""
    position_bytes: int
    draws: int
    """How many numbers `redeal` takes, or 0 if the game has none."""
    chance_outcomes: int
    max_moves: int
    max_chance_events: int
    utility: tuple[float, float]
    zero_sum: bool
    binary: bool
    tolerance: float
    explain: Callable[[Sequence[int], int, Sequence[float]], str]
    """Says what goes wrong after these moves, with a redeal after so many by these draws."""


class OwnGame(pyspiel.Game):
    is_binary: bool
    methods: frozenset[str]
    """The author's. With `redeal`, its states have `resample_from_infostate`."""
    digest: str
    """Changes with the rules, but not with their comments, layout or file."""
    symmetries: list[Symmetry]
    sides: Sides
    """Empty if the author gave none."""
    loader: Callable[..., "OwnGame"]
    """What `pyspiel.register_game` takes, in a form that needs none of the author's files."""

    def why_not_compiled(self) -> str:
        """Why Numba is not to be had here, if it is not."""
        raise NotImplementedError

    def compiled(self) -> CompiledRules:
        """Raises UnsupportedGameError for code that Numba cannot compile."""
        raise NotImplementedError


def found_in(game: Game) -> list[OwnGame]:
    """The game itself if it is a user's own, or else those of them that it wraps."""
    if isinstance(game, OwnGame):
        return [game]
    _, *inner = loading.levels(loading.parameters(game))
    unknown = [level for level in inner if level["name"] not in known_games.RECORDS]
    loaded = map(
        loading.from_parameters, unknown if unknown and loading.can_load_again(game) else ()
    )
    return [each for each in loaded if isinstance(each, OwnGame)]


def digest_of(game: Game) -> str:
    """Of a user's own rules, also inside a wrapper. It is empty for any other game."""
    return " ".join(each.digest for each in found_in(game))


def is_stored_as(found: str, stored: str) -> bool:
    """Of two texts that hold digests. A stored one may lack the part that follows a plus."""
    return stored in (found, re.sub(r"(?<=[0-9a-f]{16})\+[0-9a-f]{16}", "", found))
