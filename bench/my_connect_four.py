"""Connect four as one would first write it, with OpenSpiel's tensor. own_game.py times it."""

# mypy: ignore-errors

import numpy as np

from open_spiel_vec import rules

ROWS, COLUMNS = 6, 7


@rules.helper
def run_length(board, row, column, down, across):
    """How many discs like the one at (row, column) follow it in that direction."""
    disc, count = board[row, column], 0
    row, column = row + down, column + across
    while 0 <= row < ROWS and 0 <= column < COLUMNS and board[row, column] == disc:
        row, column, count = row + down, column + across, count + 1
    return count


@rules.game(
    "my_connect_four",
    players=2,
    actions=COLUMNS,
    tensor_shape=(3, ROWS, COLUMNS),
    max_moves=ROWS * COLUMNS,
    utility=(-1, 1),
    zero_sum=True,
    binary=True,
)
class ConnectFour:
    position = np.dtype([("board", "i1", (ROWS, COLUMNS)), ("moves", "i1"), ("won", "?")])

    def reset(self):
        self.board[:] = 2  # Empty.

    def turn(self, legal):
        if self.won or self.moves == ROWS * COLUMNS:
            return rules.TERMINAL
        for column in range(COLUMNS):
            legal[column] = self.board[ROWS - 1, column] == 2
        return self.moves % 2

    def apply(self, action):
        row = 0
        while self.board[row, action] != 2:
            row += 1
        self.board[row, action] = self.moves % 2
        self.moves += 1
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            ahead = run_length(self.board, row, action, down, across)
            if ahead + run_length(self.board, row, action, -down, -across) >= 3:
                self.won = True

    def returns(self, out):
        if self.won:
            out[self.moves % 2], out[1 - self.moves % 2] = -1, 1

    def observe(self, player, out):
        for row in range(ROWS):
            for column in range(COLUMNS):
                out[self.board[row, column], row, column] = 1
