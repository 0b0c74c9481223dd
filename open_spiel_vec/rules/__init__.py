"""Your own game, written once in Python: an ordinary pyspiel game, and a compiled engine.

docs/own-game.md is the guide.
"""

from open_spiel_vec._core.protocols import CHANCE, SIMULTANEOUS, TERMINAL
from open_spiel_vec.errors import RulesError
from open_spiel_vec.rules._code import helper
from open_spiel_vec.rules._declaring import game

__all__ = ["CHANCE", "SIMULTANEOUS", "TERMINAL", "RulesError", "game", "helper"]
