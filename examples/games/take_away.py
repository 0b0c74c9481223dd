"""Two players take one to three of 21 stones in turn. Whoever takes the last one wins."""

import numpy as np

from open_spiel_vec import rules


@rules.game(
    "take_away",
    players=2,
    actions=3,
    tensor_shape=(22,),
    max_moves=21,
    utility=(-1, 1),
    zero_sum=True,
    binary=True,
)
class TakeAway:
    position = np.dtype([("left", "i1"), ("mover", "i1")])

    def reset(self):
        self.left = 21

    def turn(self, legal):
        legal[: self.left] = True
        return self.mover if self.left else rules.TERMINAL

    def apply(self, action):
        self.left -= action + 1
        self.mover = 1 - self.mover

    def returns(self, out):
        if self.left == 0:
            out[self.mover], out[1 - self.mover] = -1, 1

    def observe(self, player, out):
        out[self.left] = 1

    def __str__(self):
        return f"{'o ' * self.left}({self.left} left)"

    def action_name(self, action):
        return f"take{action + 1}"
