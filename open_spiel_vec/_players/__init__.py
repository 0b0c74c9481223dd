"""Private. Who chooses actions. Only a run among the players needs torch."""

from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.turns import Decisions, decisions, some_of

__all__ = ["Decisions", "Player", "RunPlayer", "decisions", "some_of"]
