"""Simultaneous moves, with a reward after each.

In each of five rounds, both players name a number from 1 to 5, and each scores the one they named.
But a player who is lower by exactly 1 scores both. The return is the difference of the scores.
"""

import numpy as np

from open_spiel_vec import rules

NUMBERS, ROUNDS = 5, 5
MOST = (2 * NUMBERS - 1) * ROUNDS


@rules.game(
    "undercut",
    players=2,
    actions=NUMBERS,
    tensor_shape=(ROUNDS + 2,),
    max_moves=ROUNDS,
    utility=(-MOST, MOST),
    zero_sum=True,
    simultaneous=True,
)
class Undercut:
    position = np.dtype([("lead", "i2"), ("round", "i1")])

    def reset(self):
        pass

    def turn(self, legal):
        legal[:] = True
        return rules.SIMULTANEOUS if self.round < ROUNDS else rules.TERMINAL

    def apply_joint(self, actions):
        first, second = actions[0] + 1, actions[1] + 1
        if abs(first - second) == 1:
            self.lead += (first + second) * (second - first)
        else:
            self.lead += first - second
        self.round += 1

    def returns(self, out):
        out[0], out[1] = self.lead, -self.lead

    def observe(self, player, out):
        out[self.round] = 1
        out[-1] = (self.lead if player == 0 else -self.lead) / MOST

    def action_name(self, action):
        return str(action + 1)
