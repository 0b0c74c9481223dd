"""The backgammon kernel beside pyspiel, through each ending and rare rule."""

import pickle

import numpy as np
import pyspiel
import pytest
from exactness import compare, played_by
from helpers import NEXT_ENGINE, as_bytes, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
GAME = pyspiel.load_game("backgammon")
BAR, NO_MOVE, LOW_FIRST = 24, 25, 26 * 26


def starts(state, action):
    """Where an action's two checkers stand, from 0 for the point next to bearing off."""
    digits = action % 26, action // 26 % 26
    return [d if d >= BAR or state.current_player() else 23 - d for d in digits]


def lopsided(state, rng):
    """In a third of games the opener runs for home, and the other keeps its back checkers back."""
    opening, legal = state.history()[0], state.legal_actions()
    if opening % 3:
        return int(rng.choice(legal))
    runs = state.current_player() == opening % 2
    return (max if runs else min)(legal, key=lambda action: sum(starts(state, action)))


def events(state, action):
    player, (first, second) = state.current_player(), starts(state, action)
    low, high = state.observation_tensor(player)[-2:]
    die = high if action < LOW_FIRST else low
    if first == NO_MOVE:
        yield "blocked"
    elif second == NO_MOVE:
        yield "half a double" if low == high else "high alone" if die == high else "low alone"
    if first == BAR:
        yield "two enter" if second == BAR else "one enters"
    if first < die and low == high:
        yield "bear-off with a double"
    if first + 1 < die:
        yield "bear-off with a higher die"
    if first < 12 and (after := state.child(action)).is_terminal():
        view = after.observation_tensor(1 - player)
        on_bar, borne_off = view[192:194]
        far_back = any(view[:24] if player else view[72:96])
        yield "game" if borne_off else "backgammon" if on_bar or far_back else "gammon"
        if view[-1]:
            yield "ends within a double"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("scoring", "highest"), [("winloss_scoring", 1), ("enable_gammons", 2), ("full_scoring", 3)]
)
def test_steered_play_matches(scoring, highest, packed):
    reached = set()

    def choose(state, rng):
        action = lopsided(state, rng)
        reached.update(events(state, action))
        return action

    game, seed = f"backgammon(scoring_type={scoring})", 2 * highest + packed
    endings = compare(game, 4_000, num_envs=8, seed=seed, choose=choose, packed=packed)
    assert set(map(abs, endings)) == set(range(1, highest + 1))
    assert min(endings) < 0 < max(endings)
    assert reached == {
        *("game", "gammon", "backgammon", "ends within a double"),
        *("blocked", "high alone", "low alone", "half a double", "one enters", "two enter"),
        *("bear-off with a double", "bear-off with a higher die"),
    }


@pytest.mark.parametrize("turns", [0, 1, 7, 80])
def test_the_turn_limit_draws(turns):
    endings = compare(f"backgammon(max_player_turns={turns})", 200 + 20 * turns, num_envs=8)
    assert endings[0.0] > 0


@pytest.mark.parametrize("turns", [500, -1])
def test_random_play_is_the_bridges(turns):
    game, options = f"backgammon(max_player_turns={turns})", {"seed": 0, "players": "all"}
    kernel, bridge = (
        osv.make(game, 32, engine=name, **options) for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel, 200) == run_of(bridge, 200)


def test_starts_and_snapshots_from_every_point_of_a_game():
    rng, states = np.random.default_rng(0), [GAME.new_initial_state()]
    while not (state := states[-1]).is_terminal():
        states.append(state.child(rng.choice(state.legal_actions())))
    env, oracle = followed(GAME, len(states) - 1, engine="kernel", players="all")
    actions = oracle.reset(states=states[:-1]).sample_actions(rng)
    snapshot, expected = env.snapshot(), as_bytes(oracle.step(actions))
    for kept in (snapshot, pickle.loads(pickle.dumps(snapshot))):
        env.restore(kept)
        assert set(played_by(env)) == {"kernel"}
        assert as_bytes(env.step(actions)) == expected


def test_hyper_backgammon_goes_to_the_bridge():
    assert osv.make("backgammon(hyper_backgammon=true)").engine == NEXT_ENGINE
