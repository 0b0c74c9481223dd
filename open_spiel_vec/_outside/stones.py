"""Go and hex in the words of GTP. A colour is a seat: Black is 0, and White 1."""

import itertools
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyspiel
from sgfmill import boards, common

Stone = tuple[int, int]
"""A colour and an action."""
COLOURS = "BW"


class Board:
    def __init__(self, game: pyspiel.Game) -> None:
        self.game, self.is_go = game, game.get_type().short_name == "go"
        given = game.get_parameters()
        sides = ["board_size"] * 2 if self.is_go else ["num_cols", "num_rows"]
        self.columns, self.rows = (int(given[side]) for side in sides)
        self.size = [self.rows] if self.rows == self.columns else [self.columns, self.rows]
        self.last = self.rows * self.columns
        """The action that passes in go, and swaps in hex."""
        points = [divmod(action, self.columns) for action in range(self.last)]
        if self.is_go:
            self.names = [common.format_vertex(point) for point in [*points, None]]
        else:
            self.names = [f"{chr(ord('a') + x)}{y + 1}" for y, x in points] + ["swap-pieces"]
        self.actions = {name.lower(): action for action, name in enumerate(self.names)}
        self.actions |= {} if self.is_go else {"swap": self.last}
        self.handicap = self.stones(game.new_initial_state()) if self.is_go else []
        self.komi = float(given.get("komi", 0))

    def stones(self, state: pyspiel.State) -> list[Stone]:
        """Those on a go board."""
        planes = np.reshape(state.observation_tensor(0), (-1, self.last))[:2]
        return [(colour, action) for colour, action in np.argwhere(planes).tolist()]

    def repeating(self, state: pyspiel.State, seen: Collection[frozenset[Stone]]) -> set[int]:
        """The moves of go that would bring one of those boards back. OpenSpiel calls that a draw,
        and other programs call it illegal."""
        now, legal = frozenset(self.stones(state)), state.legal_actions()
        moves = {x for each in seen if len(added := each - now) == 1 for _, x in added}
        return {x for x in moves if x in legal and frozenset(self.stones(state.child(x))) in seen}

    def mirrored(self, stones: Iterable[Stone]) -> list[Stone]:
        """The same position of hex, for the other colour. Raises ValueError."""
        if self.rows != self.columns:
            raise ValueError("only a square board can be mirrored")
        return [(1 - colour, x % self.rows * self.rows + x // self.rows) for colour, x in stones]

    def margin(self, stones: Collection[Stone]) -> float:
        """Black's lead in go by area, with all those stones alive."""
        board = boards.Board(self.rows)
        points = ([divmod(x, self.rows) for c, x in stones if c == colour] for colour in (0, 1))
        board.apply_setup(*points, [])
        return float(board.area_score() - self.komi - len(self.handicap))

    def play(self, state: pyspiel.State, colour: int, action: int) -> None:
        """In go, the other colour passes first if it is that one's turn. Raises ValueError."""
        if self.is_go and state.current_player() == 1 - colour:
            state.apply_action(self.last)
        if state.is_terminal():
            raise ValueError("the game is already over")
        if state.current_player() != colour:
            raise ValueError("it is the other colour's turn")
        if action not in state.legal_actions():
            raise ValueError("it is illegal")
        state.apply_action(action)

    def set_up(self, stones: Sequence[Stone], mover: int) -> pyspiel.State:
        """OpenSpiel cannot place stones, so they are played, with the mover's opponent last."""
        state = self.game.new_initial_state()
        if not set(self.handicap) <= set(stones):
            raise ValueError(f"it lacks the handicap stones of {self.game}")
        added = [each for each in stones if each not in self.handicap]
        by_colour = ([x for x in added if x[0] == colour] for colour in (1 - mover, mover))
        for stone in reversed([x for pair in itertools.zip_longest(*by_colour) for x in pair if x]):
            self.play(state, *stone)
        if self.is_go and set(self.stones(state)) != set(stones):
            raise ValueError("some stones have no liberty")
        if state.current_player() == 1 - mover:
            if not self.is_go:
                raise ValueError("it is the other colour's turn")
            state.apply_action(self.last)
        return state
