"""Lookahead: a small network learns from its own search."""

from open_spiel_vec.selfplay._lookahead.actor import Actor
from open_spiel_vec.selfplay._lookahead.learner import Learner


class Lookahead(Learner):
    """Temporal-difference learning over an alpha-beta search: docs/lookahead.md."""

    def actor(self) -> Actor:
        return Actor(self.policy, self.settings, self.setup)
