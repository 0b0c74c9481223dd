"""The positions of one game, and what of them each seat may be shown."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

import pyspiel

from open_spiel_vec._spiel import games

Viewer = int | None
"""A seat, or None for an onlooker who sees everything."""

_PREFIX = re.compile(r"^(player=\d+ move=|Player: \d+ Action: |\d+ - (?=\w+/|Pass))")


class Move(TypedDict):
    seat: int
    id: int
    name: str
    squares: NotRequired[str]
    """From and to, where the name does not give them."""
    share: NotRequired[float]


class Advice(TypedDict):
    seat: int
    moves: list[Move]
    value: float | None


class Frame(TypedDict):
    """A position as one viewer sees it."""

    text: str
    turn: list[int]
    last: list[Move]
    advice: list[Advice]


def plain_name(name: str) -> str:
    """Some games begin the name of each move with the mover or the id."""
    return _PREFIX.sub("", name.strip())


def move(state: pyspiel.State, seat: int, action: int) -> Move:
    named = Move(seat=seat, id=action, name=plain_name(state.action_to_string(seat, action)))
    if state.get_game().get_type().short_name == "chess":
        named["squares"] = pyspiel.chess.action_to_move(action, state.board()).to_lan()
    return named


def movers(state: pyspiel.State) -> list[int]:
    if state.is_simultaneous_node():
        return [seat for seat in range(state.num_players()) if state.legal_actions(seat)]
    return [state.current_player()] if state.is_player_node() else []


@dataclasses.dataclass
class Position:
    texts: dict[Viewer, str]
    turn: list[int]
    moves: list[Move] = dataclasses.field(default_factory=list)
    """Those that were made in it."""
    is_open: bool = True
    """Whether every seat saw them."""
    advice: dict[int, Advice] = dataclasses.field(default_factory=dict)

    def seen_by(self, viewer: Viewer) -> list[Move]:
        return [x for x in self.moves if self.is_open or viewer in (None, x["seat"])]


class Course:
    """A game so far, with a position wherever a seat moves and one at the end."""

    def __init__(self, game: pyspiel.Game) -> None:
        self.has_secrets = games.has_secrets(game)
        self.shows_turns = games.shows_turns(game)
        self.viewers: list[Viewer] = [*range(game.num_players() * self.has_secrets), None]
        self.positions: list[Position] = []

    def reach(self, state: pyspiel.State) -> Position:
        texts: dict[Viewer, str] = {None: str(state)}
        for seat in range(state.num_players() * self.has_secrets):
            texts[seat] = "" if state.is_chance_node() else games.seat_text(state, seat)
        self.positions.append(Position(texts, movers(state)))
        return self.positions[-1]

    def leave(self, state: pyspiel.State, actions: Sequence[int]) -> None:
        """The actions are about to be applied: the mover's, or one for each seat."""
        here, is_joint = self.positions[-1], state.is_simultaneous_node()
        here.moves = [move(state, seat, actions[seat * is_joint]) for seat in here.turn]
        here.is_open = games.shows_move(state, actions[0])

    def frames(self, viewer: Viewer, is_over: bool) -> Iterator[tuple[int, Frame]]:
        """Each with the number of its position, which may itself be a secret.

        Where turns are not seen, a seat gets only its own, so that it cannot count the others'.
        """
        viewer = viewer if self.has_secrets else None
        sees_turns = viewer is None or self.shows_turns
        last: list[Move] = []
        for ply, each in enumerate(self.positions):
            if sees_turns or viewer in each.turn or (is_over and each is self.positions[-1]):
                turn = [seat for seat in each.turn if sees_turns or seat == viewer]
                advice = [x for seat, x in each.advice.items() if viewer in (None, seat)]
                yield ply, Frame(text=each.texts[viewer], turn=turn, last=last, advice=advice)
                last = []
            last += each.seen_by(viewer)

    def every_view(self, is_over: bool) -> dict[str, object]:
        """For one who may see all. The plies keep their place when they change the view."""
        views, plies = {}, {}
        for viewer in self.viewers:
            numbered, key = dict(self.frames(viewer, is_over)), "all" if viewer is None else viewer
            views[key], plies[key] = list(numbered.values()), list(numbered)
        return {"views": views, "plies": plies}
