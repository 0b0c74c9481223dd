"""AlphaZero: a network learns the policies and values that a search with it finds."""

from open_spiel_vec.selfplay._alphazero.learner import AlphaZero

__all__ = ["AlphaZero"]
