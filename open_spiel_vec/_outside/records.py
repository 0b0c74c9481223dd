"""One game on its way to a file, or from one."""

import codecs
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import pyspiel

Ending = Literal["rules", "resignation", "cut"]
LATIN_1 = "open_spiel_vec.latin_1"
"""As `errors`, it reads what is no UTF-8 as Latin-1, which the standards of PGN and SGF name."""


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(LATIN_1, _as_latin_1)


class Record(NamedTuple):
    """A game to be written."""

    state: pyspiel.State
    """The last."""
    players: Sequence[str]
    returns: Sequence[float]
    ending: Ending


class Recorded(NamedTuple):
    """A game that was read. Players and returns are by seat."""

    start: pyspiel.State
    actions: list[int]
    """As in a history: with chance's, and one for each seat where they move at once.
    They stop where OpenSpiel ends the game, though people play on past an unclaimed draw."""
    last: pyspiel.State
    players: list[str]
    returns: list[float] | None
    """By the file's result, so also after a resignation. None if it gives no result."""
    result: str
    """In the file's own words."""
    place: str = ""


class Fault(NamedTuple):
    """A game that could not be read."""

    place: str
    cause: str


class Entry(NamedTuple):
    """A game that is parsed, but not yet played."""

    game: str
    """The game string that it names or implies."""
    replay: Callable[[pyspiel.Game], Recorded]
    """Raises ValueError if it is no legal game of that one."""
