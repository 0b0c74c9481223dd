"""A card game for two sides, with secrets that a search can deal anew.

Four players get three of the cards 1 to 12, and partners sit opposite each other. Each plays one
card to a trick. The highest card wins it, and its player leads the next. A side scores the cards in
its tricks, less those in the other side's.
"""

import numpy as np

from open_spiel_vec import rules

PLAYERS, CARDS = 4, 12
TOTAL = CARDS * (CARDS + 1) // 2
NOBODY = -1


@rules.helper
def seat_of(self, place):
    """Who played the card at this place of `played`."""
    return self.holder[self.played[place]]


@rules.helper
def is_hidden(self, card, player):
    return self.holder[card] != player and not self.is_played[card]


@rules.game(
    "high_card",
    players=PLAYERS,
    actions=CARDS,
    tensor_shape=(2 + CARDS + PLAYERS, CARDS),
    max_moves=CARDS,
    utility=(-TOTAL, TOTAL),
    zero_sum=True,
    chance_outcomes=CARDS,
    hidden_information=True,
    binary=True,
    sides=[(0, 2), (1, 3)],
)
class HighCard:
    position = np.dtype(
        [
            ("holder", "i1", CARDS),  # Who was dealt each card.
            ("is_played", "?", CARDS),
            ("played", "i1", CARDS),  # The cards, in the order of their play.
            ("dealt", "i1"),
            ("moves", "i1"),
            ("mover", "i1"),
            ("points", "i1", 2),
        ]
    )

    def reset(self):
        self.holder[:] = NOBODY

    def turn(self, legal):
        if self.dealt < CARDS:
            return rules.CHANCE
        for card in range(CARDS):
            legal[card] = self.holder[card] == self.mover and not self.is_played[card]
        return self.mover if self.moves < CARDS else rules.TERMINAL

    def chance(self, out):
        for card in range(CARDS):
            if self.holder[card] == NOBODY:
                out[card] = 1 / (CARDS - self.dealt)

    def apply(self, action):
        if self.dealt < CARDS:
            self.holder[action] = self.dealt % PLAYERS
            self.dealt += 1
            return
        self.played[self.moves], self.is_played[action] = action, True
        self.moves += 1
        self.mover = (self.mover + 1) % PLAYERS
        if self.moves % PLAYERS == 0:
            trick = self.played[self.moves - PLAYERS : self.moves]
            self.mover = self.holder[trick.max()]
            self.points[self.mover % 2] += trick.sum() + PLAYERS

    def returns(self, out):
        if self.moves == CARDS:
            for player in range(PLAYERS):
                out[player] = self.points[player % 2] - self.points[1 - player % 2]

    def observe(self, player, out):
        """The seat, its hand, the card at each place, and what each seat from it on has played."""
        out[0, player] = 1
        for card in range(CARDS):
            out[1, card] = self.holder[card] == player and not self.is_played[card]
        for place in range(self.moves):
            out[2 + place, self.played[place]] = 1
            out[2 + CARDS + (seat_of(self, place) - player) % PLAYERS, self.played[place]] = 1

    def redeal(self, player, draws):
        """Each card that another still holds goes to one of the places that are left in hands."""
        places, left = np.zeros(PLAYERS, np.int64), 0
        for card in range(CARDS):
            if is_hidden(self, card, player):
                places[self.holder[card]] += 1
                left += 1
        for card in range(CARDS):
            if is_hidden(self, card, player):
                seat, place = 0, int(draws[card] * left)
                while place >= places[seat]:
                    seat, place = seat + 1, place - places[seat]
                self.holder[card] = seat
                places[seat] -= 1
                left -= 1

    def describe(self, player):
        hand = np.flatnonzero(~self.is_played & (self.holder == player)) + 1
        plays = [f"seat {seat_of(self, at)}: {self.played[at] + 1}" for at in range(self.moves)]
        tricks = [", ".join(plays[at : at + PLAYERS]) for at in range(0, self.moves, PLAYERS)]
        return "\n".join([*tricks, f"Seat {player} holds {' '.join(map(str, hand))}"])

    def action_name(self, action):
        return str(action + 1)
