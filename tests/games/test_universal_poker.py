"""The poker kernel beside pyspiel, steered into all-ins, split pots and side pots."""

import numpy as np
import pyspiel
import pytest
from exactness import compare
from helpers import NEXT_ENGINE, needs_build

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
FOLD, CALL, POT, ALL_IN, HALF_POT = range(5)
HOLDEM = "numRounds=4,numBoardCards=0 3 1 1,numHoleCards=2"
UNEVEN = "numPlayers=4,blind=1 2 0 0,firstPlayer=3 1 1 1,stack=9 25 14 25"
LIMIT = "betting=limit,numPlayers=3,blind=1 2 1,raiseSize=2 4,maxRaises=2 3"


def poker(*parameters):
    return f"universal_poker({','.join(parameters)})"


def heads_up(betting, abstraction):
    game_string = getattr(pyspiel, f"hu{betting}_game_string", None)
    return game_string(abstraction) if game_string else poker()


class Gambler:
    """Seldom folds, raises by extreme amounts too, and notes how the hands end."""

    def __init__(self):
        self.reached, self.states = set(), {}

    def __call__(self, state, rng):
        self.states[id(state)] = state
        legal = state.legal_actions()
        return rng.choice([CALL] * 4 + [legal[0], legal[-1], legal[:3][-1], rng.choice(legal)])

    def endings(self):
        for state in filter(pyspiel.State.is_terminal, self.states.values()):
            table, returns = state.to_struct(), np.array(state.returns())
            spent = np.array(table.player_contributions)
            is_paid = returns > -spent
            happened = {
                "all in": (spent == table.starting_stacks).any(),
                "fold": "f" in table.betting_history,
                "split pot": len(set(returns[is_paid])) < is_paid.sum(),
                "side pot": len(set(spent[is_paid])) > 1,
                "part of a chip": (returns % 1).any(),
            }
            self.reached.update(name for name, is_so in happened.items() if is_so)
        return self.reached


GAMES = {
    poker(): (600, {"all in", "fold", "split pot"}),
    heads_up("nl", "fc"): (200, {"fold"}),
    heads_up("nl", "fcpa"): (300, {"all in", "fold"}),
    heads_up("nl", "fchpa"): (300, {"all in", "fold"}),
    heads_up("nl", "fullgame"): (100, {"all in"}),
    heads_up("lh", "fcpa"): (300, {"fold"}),
    heads_up("lh", "fchpa"): (100, set()),
    poker(LIMIT, "numRanks=3"): (600, {"split pot", "part of a chip"}),
    poker(UNEVEN, HOLDEM, "numRanks=5,bettingAbstraction=fullgame"): (
        1_000,
        {"all in", "fold", "split pot", "side pot", "part of a chip"},
    ),
    poker(UNEVEN, HOLDEM, "numRanks=13,numSuits=2,bettingAbstraction=fchpa"): (600, {"side pot"}),
    poker(
        "numPlayers=10,numHoleCards=3,numRanks=13,numBoardCards=2 5,maxRaises=2 9",
        f"blind={' '.join('1' * 10)},stack={' '.join(map(str, range(20, 120, 10)))}",
    ): (400, {"side pot"}),
}


@pytest.mark.parametrize("game", GAMES)
def test_steered_play_matches(game):
    gambler, (plies, wanted) = Gambler(), GAMES[game]
    for seed, kind in enumerate(["observation", "information_state"] * 2):
        assert compare(game, plies // 4, 2, seed, gambler, packed=seed > 1, kind=kind)
    assert gambler.endings() >= wanted


def test_a_round_has_room_for_only_so_many_raises():
    game = poker("bettingAbstraction=fullgame,blind=1 1,stack=200 200")

    def least_raise(state, rng):
        return next((action for action in state.legal_actions() if action > CALL), CALL)

    assert {abs(each) for each in compare(game, 400, 1, choose=least_raise)} - {0} == {127}


@pytest.mark.parametrize(
    ("game", "moves", "cause"),
    [
        (poker("blind=100 50,bettingAbstraction=fchpa"), [HALF_POT], "half the pot"),
        (poker("betting=limit"), [POT] * 30, "room for"),
    ],
)
def test_what_fails_in_pyspiel_fails_with_its_cause(game, moves, cause):
    env = osv.make(game, engine="kernel", backend="inline")
    env.reset()
    state, played = env.get_states()[0], []
    with pytest.raises(pyspiel.SpielError):
        for move in moves:
            played.append(move)
            state.apply_action(move)
            state.information_state_tensor(0)
    for move in played[:-1]:
        env.step([move])
    with pytest.raises(osv.WorkerError, match=cause):
        env.step(played[-1:])


@pytest.mark.parametrize("parameter", ["potSize=400", "boardCards=2c", "blind=100 1200"])
def test_subgames_and_blinds_that_are_all_in_go_to_the_bridge(parameter):
    assert osv.make(poker(parameter)).engine == NEXT_ENGINE
