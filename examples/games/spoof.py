"""Three players and hidden information.

Each hides up to two coins in a fist, and then each in turn guesses the total. No two may make the
same guess. Whoever is right wins 1 from each of the others.
"""

import numpy as np

from open_spiel_vec import rules

PLAYERS, COINS = 3, 2
TOTALS = PLAYERS * COINS + 1


@rules.game(
    "spoof",
    players=PLAYERS,
    actions=TOTALS,
    tensor_shape=(PLAYERS + 2, TOTALS),
    max_moves=2 * PLAYERS,
    utility=(-1, PLAYERS - 1),
    zero_sum=True,
    hidden_information=True,
    binary=True,
)
class Spoof:
    position = np.dtype([("coins", "i1", PLAYERS), ("guesses", "i1", PLAYERS), ("moves", "i1")])

    def reset(self):
        pass

    def turn(self, legal):
        for action in range(TOTALS):
            legal[action] = self.moves >= PLAYERS or action <= COINS
        for player in range(self.moves - PLAYERS):
            legal[self.guesses[player]] = False
        return self.moves % PLAYERS if self.moves < 2 * PLAYERS else rules.TERMINAL

    def apply(self, action):
        chosen = self.coins if self.moves < PLAYERS else self.guesses
        chosen[self.moves % PLAYERS] = action
        self.moves += 1

    def returns(self, out):
        for player in range(PLAYERS):
            if self.moves == 2 * PLAYERS and self.guesses[player] == self.coins.sum():
                out -= 1
                out[player] += PLAYERS

    def observe(self, player, out):
        """All that the player has seen and done, and nothing of the other fists."""
        for guesser in range(self.moves - PLAYERS):
            out[guesser, self.guesses[guesser]] = 1
        if self.moves > player:
            out[PLAYERS, self.coins[player]] = 1
        out[PLAYERS + 1, player] = 1
