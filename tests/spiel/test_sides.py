"""Who is whose partner, by pyspiel's returns."""

import itertools
import random

import numpy as np
import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import rules
from open_spiel_vec._spiel import games, traits

FACING = ((0, 2), (1, 3))


def random_returns(game, rng):
    state = game.new_initial_state()
    while not state.is_terminal():
        state.apply_action(rng.choice(state.legal_actions()))
    return state.returns()


@pytest.mark.parametrize(
    "name",
    [
        *("euchre", "spades", "bridge(use_double_dummy_result=false)", "tiny_bridge_4p"),
        *("python_team_dominoes", "cribbage(players=4)", "misere(game=euchre())"),
        *("cribbage(players=3)", "hearts", "skat", "dou_dizhu", "oh_hell(players=4)"),
    ],
)
def test_partners_are_the_seats_that_always_end_alike(name):
    game, rng = games.load(name), random.Random(0)
    returns = np.array([random_returns(game, rng) for _ in range(30)]).T
    for one, other in itertools.combinations(range(game.num_players()), 2):
        are_partners = any({one, other} <= set(side) for side in traits.sides(game))
        assert are_partners == np.array_equal(returns[one], returns[other])


class OneMove:
    position = np.dtype([("moves", "i1")])

    def reset(self):
        self.moves = 0

    def turn(self, legal):
        legal[:] = True
        return rules.TERMINAL if self.moves else 0

    def apply(self, action):
        self.moves += 1

    def returns(self, out):
        out[:] = 0

    def observe(self, player, out):
        out[0] = self.moves


def declared(name, **options):
    sizes = {"players": 4, "actions": 2, "tensor_shape": (1,), "max_moves": 1, "utility": (0, 1)}
    rules.game(name, **sizes, **options)(OneMove)
    return pyspiel.load_game(name)


def test_an_own_game_declares_its_sides_and_keeps_its_digest():
    plain, paired = declared("no_sides"), declared("two_sides", sides=[[3, 1], np.array([0, 2])])
    assert traits.sides(plain) == ((0,), (1,), (2,), (3,))
    assert traits.sides(paired) == traits.sides(games.load("misere(game=two_sides())")) == FACING
    assert plain.digest == paired.digest and not traits.is_cooperative(paired)
    assert traits.is_cooperative(declared("one_side", sides=[range(4)]))


@pytest.mark.parametrize(
    "sides", [[(0, 2)], [(0, 1), (1, 2, 3)], [0, 1, 0, 1], 2, [(0, 1, 2, 3), ()], [(0, 2), "13"]]
)
def test_sides_must_hold_each_seat_once(sides):
    with pytest.raises(osv.UsageError, match="sides"):
        declared("bad_sides", sides=sides)
