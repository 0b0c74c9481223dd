"""The gin rummy kernel beside pyspiel, steered into what random play seldom reaches."""

import pickle

import numpy as np
import pyspiel
import pytest
from exactness import compare, played_by
from helpers import NEXT_ENGINE, as_bytes, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
GAME = pyspiel.load_game("gin_rummy")
UTILS = pyspiel.gin_rummy.GinRummyUtils(13, 4, 10)
Phase = pyspiel.gin_rummy.Phase
TAKE, DRAW, PASS, KNOCK = range(52, 56)
STYLES = ["knocks", "waits for gin", "waits for the wall", "takes every upcard", "puts back"]
# Eleven cards whose best arrangements tie and leave different cards, and whether they may knock.
TIES = {
    "As 2s 5s 4c 5c 6c 3d 5d Ah 2h 3h": True,
    "3s 5s 6s 7s Ac 5c 7c Ah 5h 6h 7h": False,
    "3s 4s 2c 5c 3d 4d 5d 2h 4h 5h 6h": True,
    "5s 3c 4c 5c 6c 2d 6d 2h 4h 5h 6h": False,
    "2s 4s 5s 6s 4c 5c 5d 3h 4h 5h 6h": True,
}


def cards(names):
    return UTILS.card_strings_to_card_ints(names.split())


def dealt(eleven, other=None):
    """Player 0 has just taken the upcard, which is the last of the eleven."""
    other = other or [card for card in range(52) if card not in eleven][-10:]
    state = GAME.new_initial_state()
    for action in [*eleven[:10], *other, eleven[10], TAKE]:
        state.apply_action(action)
    return state


def deadwood(hand):
    return set(hand).difference(*UTILS.best_meld_group(hand))


def move_in_style(state, rng):
    style = STYLES[state.history()[0] % len(STYLES)]
    phase, legal, player = state.current_phase(), state.legal_actions(), state.current_player()
    hand = state.hands()[player]
    if phase in (Phase.FIRST_UPCARD, Phase.DRAW):
        melds = style != "waits for the wall" and state.upcard() not in deadwood(
            [*hand, state.upcard()]
        )
        wanted = melds or style in ("takes every upcard", "puts back")
        return TAKE if wanted and TAKE in legal else legal[-1]
    if phase == Phase.DISCARD:
        if style in ("takes every upcard", "puts back"):
            return hand[-1] if style == "puts back" else hand[0]
        ready = style == "knocks" or (style == "waits for gin" and not state.deadwood()[player])
        if ready and KNOCK in legal:
            return KNOCK
        return max(deadwood(hand) or hand, key=UTILS.card_value)
    if len(hand) == 11:
        return min(legal, key=lambda card: UTILS.min_deadwood([c for c in hand if c != card]))
    if phase == Phase.WALL:
        return legal[-1]
    return int(rng.choice([action for action in legal if action != PASS] or legal))


def events(state, action):
    phase, player = state.current_phase(), state.current_player()
    if phase == Phase.FIRST_UPCARD and action == DRAW:
        yield "both pass"
    if phase == Phase.WALL:
        yield "wall knock" if action == KNOCK else "wall"
    if phase == Phase.LAYOFF and action < 52:
        yield "set lay-off" if completes_a_set(state, action) else "run lay-off"
    if phase not in (Phase.DRAW, Phase.DISCARD, Phase.LAYOFF):
        return
    if (after := state.child(action)).is_terminal():
        if phase != Phase.LAYOFF:
            yield "too many upcards" if phase == Phase.DRAW else "put back twice"
        elif after.returns()[player] > 0:
            yield "undercut"
        else:
            yield "knock" if after.deadwood()[1 - player] else "gin"


def completes_a_set(state, card):
    return 5 * (card % 13) + card // 13 in state.layed_melds()[1 - state.current_player()]


@pytest.mark.parametrize("packed", [False, True])
def test_steered_play_matches(packed):
    reached = set()

    def choose(state, rng):
        action = move_in_style(state, rng)
        reached.update(events(state, action))
        return action

    compare("gin_rummy", 5_000, num_envs=8, seed=int(packed), choose=choose, packed=packed)
    assert reached == {
        *("knock", "gin", "undercut", "set lay-off", "run lay-off", "both pass"),
        *("wall", "wall knock", "too many upcards", "put back twice"),
    }


def test_random_play_is_the_bridges():
    kernel, bridge = (
        osv.make(GAME, 16, engine=name, seed=0, players="all") for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel, 200) == run_of(bridge, 200)


def test_a_tie_between_arrangements_decides_the_knock():
    env, oracle = followed(GAME, len(TIES), engine="kernel")
    batch = oracle.reset(states=[dealt(cards(hand)) for hand in TIES])
    assert batch.legal_mask[:, KNOCK].tolist() == list(TIES.values())
    assert set(played_by(env)) == {"kernel"}


def test_hands_full_of_overlapping_melds():
    rng, states = np.random.default_rng(0), []
    for lowest in [*range(8)] * 8:
        close = [card for card in range(52) if lowest <= card % 13 < lowest + 6]
        picked = rng.permutation(close).tolist()
        states.append(dealt(picked[:11], picked[11:21]))
    states.append(dealt(list(range(11))))  # No hand has more melds.
    env, oracle = followed(GAME, len(states), engine="kernel", autoreset="disabled", players="all")
    batch = oracle.reset(states=states)
    for _ in range(20):
        batch = oracle.step(np.where(batch.legal_mask[:, KNOCK], KNOCK, batch.sample_actions(rng)))
    assert oracle.endings > 10 and set(played_by(env)) == {"kernel"}


def knocked(defender):
    """Player 0 has laid three melds and kept an ace, and player 1 is to lay off."""
    state = dealt(cards("5s 6s 7s Qc Qd Qh Kc Kd Kh Ac 9d"), cards(defender))
    melds = [56 + UTILS.meld_to_int(cards(meld)) for meld in ("5s 6s 7s", "Qc Qd Qh", "Kc Kd Kh")]
    for action in [KNOCK, *cards("9d"), *melds, PASS]:
        state.apply_action(action)
    return state


def test_a_run_takes_two_lay_offs_at_each_end():
    env, oracle = followed(GAME, 1, engine="kernel")
    oracle.reset(states=[knocked("2s 3s 4s 8s 9s Ts Ks 2c 4d 6h")])
    for card in cards("8s 4s 9s Ks 3s"):
        batch = oracle.step([card])
    assert batch.legal_actions.tolist() == [PASS] and played_by(env) == ["kernel"]


def test_equal_deadwood_is_no_undercut():
    state = knocked("2c 3c 4c 2d 3d 4d 2h 3h 4h Ad")
    melds = [56 + UTILS.meld_to_int(cards(f"2{suit} 3{suit} 4{suit}")) for suit in "cdh"]
    env, oracle = followed(GAME, 1, engine="kernel", autoreset="disabled")
    oracle.reset(states=[state])
    for action in [PASS, *melds, PASS]:
        batch = oracle.step([action])
        state.apply_action(action)
    assert state.returns() == [0, 0] and played_by(env) == ["kernel"]
    assert np.signbit(batch.rewards[0]).tolist() == np.signbit(state.returns()).tolist()


def test_starts_and_snapshots_from_every_point_of_a_game():
    rng, states = np.random.default_rng(0), [GAME.new_initial_state().child(0)]
    while not (state := states[-1]).is_terminal():
        chance = state.is_chance_node()
        action = rng.choice(state.legal_actions()) if chance else move_in_style(state, rng)
        states.append(state.child(action))
    assert any(state.knocked())
    env, oracle = followed(GAME, len(states) - 1, engine="kernel", players="all")
    actions = oracle.reset(states=states[:-1]).sample_actions(rng)
    snapshot, expected = env.snapshot(), as_bytes(oracle.step(actions))
    for kept in (snapshot, pickle.loads(pickle.dumps(snapshot))):
        env.restore(kept)
        assert set(played_by(env)) == {"kernel"}
        assert as_bytes(env.step(actions)) == expected


@pytest.mark.parametrize(
    "parameter",
    [
        *("oklahoma=true", "knock_card=5", "gin_bonus=20", "undercut_bonus=10"),
        *("num_ranks=10", "num_suits=3", "hand_size=7"),
    ],
)
def test_other_parameters_go_to_the_bridge(parameter):
    assert osv.make(f"gin_rummy({parameter})").engine == NEXT_ENGINE
