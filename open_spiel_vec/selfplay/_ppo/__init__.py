"""Masked PPO, with one network playing every seat."""

from open_spiel_vec.selfplay._ppo.actor import Actor
from open_spiel_vec.selfplay._ppo.learner import Learner


class PPO(Learner):
    """Masked PPO. A subclass may override `loss` and extend `Settings`: docs/own-network.md."""

    def actor(self) -> Actor:
        return Actor(self.network, self.settings, self.setup)
