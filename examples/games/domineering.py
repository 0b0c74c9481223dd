"""A board game with symmetries. Player 0 lays dominoes upright, and player 1 lays them flat.

Whoever has no room for one loses.
"""

import numpy as np

from open_spiel_vec import rules

SIZE = 6
# An action is a domino: its player, the line that it lies along, and its place on that line.
ACTIONS = np.arange(2 * SIZE * (SIZE - 1)).reshape(2, SIZE, SIZE - 1)
CELLS = np.arange(3 * SIZE * SIZE).reshape(3, SIZE, SIZE)
UPSIDE_DOWN = CELLS[:, ::-1], np.stack([ACTIONS[0, :, ::-1], ACTIONS[1, ::-1]])
MIRRORED = CELLS[:, :, ::-1], np.stack([ACTIONS[0, ::-1], ACTIONS[1, :, ::-1]])


@rules.helper
def covered(player, line, place):
    if player == 0:
        return (place, line), (place + 1, line)
    return (line, place), (line, place + 1)


@rules.game(
    "domineering",
    players=2,
    actions=ACTIONS.size,
    tensor_shape=CELLS.shape,
    max_moves=SIZE * SIZE // 2,
    utility=(-1, 1),
    zero_sum=True,
    binary=True,
    symmetries=[UPSIDE_DOWN, MIRRORED],
)
class Domineering:
    position = np.dtype([("board", "i1", (SIZE, SIZE)), ("mover", "i1"), ("stuck", "?")])

    def reset(self):
        pass

    def turn(self, legal):
        for line in range(SIZE):
            for place in range(SIZE - 1):
                one, other = covered(self.mover, line, place)
                legal[ACTIONS[self.mover, line, place]] = self.board[one] + self.board[other] == 0
        self.stuck = not legal.any()
        return rules.TERMINAL if self.stuck else self.mover

    def apply(self, action):
        one, other = covered(self.mover, action // (SIZE - 1) % SIZE, action % (SIZE - 1))
        self.board[one] = self.board[other] = self.mover + 1
        self.mover = 1 - self.mover

    def returns(self, out):
        if self.stuck:
            out[self.mover], out[1 - self.mover] = -1, 1

    def observe(self, player, out):
        for row in range(SIZE):
            for column in range(SIZE):
                out[0, row, column] = self.board[row, column] != 0
        out[1 + self.mover] = 1

    def __str__(self):
        rows = [f"{i + 1} " + " ".join(".|-"[c] for c in row) for i, row in enumerate(self.board)]
        return "\n".join(["  " + " ".join("abcdefgh"[:SIZE]), *rows])

    def action_name(self, action):
        cells = covered(*np.unravel_index(action, ACTIONS.shape))
        return "".join(f"{'abcdefgh'[column]}{row + 1}" for row, column in cells)
