"""Random moves in any kind of game. A move is a list, with one action for each who moves."""

import random
from collections.abc import Sequence

import pyspiel

import open_spiel_vec as osv


class Fault(osv.VecError):
    """The game breaks a promise."""


def options_in(state: pyspiel.State) -> list[list[int]]:
    """The legal actions of each player who is to move."""
    if state.is_simultaneous_node():
        return list(map(state.legal_actions, range(state.num_players())))
    return [state.legal_actions()]


def draw(state: pyspiel.State, rng: random.Random) -> list[int]:
    if state.is_chance_node():
        return rng.choices(*zip(*state.chance_outcomes(), strict=True))
    return [rng.choice(legal or [0]) for legal in options_in(state)]


def apply(state: pyspiel.State, move: Sequence[int]) -> None:
    state.apply_actions(move) if state.is_simultaneous_node() else state.apply_action(move[0])
