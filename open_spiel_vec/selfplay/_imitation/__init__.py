"""Imitation: a network learns to predict the moves and results of recorded games."""

from open_spiel_vec.selfplay._imitation.actor import Actor
from open_spiel_vec.selfplay._imitation.learner import Learner


class Imitation(Learner):
    def actor(self) -> Actor:
        return Actor(self.policy, self.settings, self.setup)
