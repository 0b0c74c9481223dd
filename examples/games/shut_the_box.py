"""One player, chance, and rewards on the way.

Roll two dice, and shut open tiles from 1 to 9 that add up to the roll. Each tile earns its number.
The game ends with a roll that cannot be matched.
"""

import numpy as np

from open_spiel_vec import rules

TILES = 9
# An action is a set of tiles, with one bit for each.
SUMS = np.array([sum(t + 1 for t in range(TILES) if tiles >> t & 1) for tiles in range(2**TILES)])
SETS = np.flatnonzero((SUMS >= 2) & (SUMS <= 12))


@rules.game(
    "shut_the_box",
    players=1,
    actions=len(SETS),
    tensor_shape=(TILES + 13,),
    max_moves=TILES,
    utility=(0, 45),
    chance_outcomes=13,
    binary=True,
)
class ShutTheBox:
    position = np.dtype([("shut", "i2"), ("roll", "i1")])

    def reset(self):
        pass

    def turn(self, legal):
        if self.roll == 0:
            return rules.CHANCE
        for action, tiles in enumerate(SETS):
            legal[action] = SUMS[tiles] == self.roll and not tiles & self.shut
        return 0 if legal.any() else rules.TERMINAL

    def chance(self, out):
        for roll in range(2, 13):
            out[roll] = (6 - abs(roll - 7)) / 36

    def apply(self, action):
        if self.roll == 0:
            self.roll = action
        else:
            self.shut |= SETS[action]
            self.roll = 0

    def returns(self, out):
        out[0] = SUMS[self.shut]

    def observe(self, player, out):
        for tile in range(TILES):
            out[tile] = self.shut >> tile & 1
        out[TILES + self.roll] = 1

    def action_name(self, action):
        return "+".join(str(tile + 1) for tile in range(TILES) if SETS[action] >> tile & 1)
