"""Masked PPO, with one network playing every seat."""

from open_spiel_vec.selfplay._ppo.learner import PPO

__all__ = ["PPO"]
