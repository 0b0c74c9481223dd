"""Asks a player what it makes of positions."""

import contextlib
import math
from collections.abc import Collection

import numpy as np
import pyspiel

from open_spiel_vec import _judging, _players
from open_spiel_vec._pages.positions import Advice, move

_MOST_MOVES = 8
_LEAST_SHARE = 0.005


class Adviser(contextlib.ExitStack):
    """It has an env of its own, so that asking it disturbs no game."""

    def __init__(self, player: _players.Player) -> None:
        super().__init__()
        self._player, self.name = player, player.title or player.name
        self._game = ""

    def sit(self, game: pyspiel.Game) -> None:
        if self._game != str(game):
            self._game = ""
            self.close()
            arena = _judging.Arena(game, [self._player])
            self._env = self.enter_context(arena.pool(1, 0, [self._player]))
            self._game = str(game)

    def advise(self, state: pyspiel.State, seat: int, also: Collection[int] = ()) -> Advice:
        """Its likeliest moves, and `also` these. Its luck is fixed, so that tells no secret."""
        turn = _players.decisions(self._env.reset(states=[state]))
        turn = _players.some_of(turn, turn.players == seat)
        self._player.begin(turn.env_ids)
        weights, values = self._player.opinion(turn, np.array([0.5]))
        shares = weights[0] / weights[0].sum()
        best = np.argsort(-shares, kind="stable")[:_MOST_MOVES].tolist()
        moves = [
            move(state, seat, action) | {"share": round(float(shares[action]), 4)}
            for action in dict.fromkeys([*best, *also])
            if shares[action] >= _LEAST_SHARE or action in also
        ]
        value = math.nan if values is None else float(values[0])
        return Advice(
            seat=seat, moves=moves, value=round(value, 3) if math.isfinite(value) else None
        )
