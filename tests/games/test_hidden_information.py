"""The kernels of dark hex, phantom tic-tac-toe, liar's dice and goofspiel, beside pyspiel."""

import pyspiel
import pytest
from exactness import compare, kinds_of, played_by
from helpers import NEXT_ENGINE, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
GAMES = {
    "dark_hex": 600,
    "dark_hex(gameversion=adh)": 600,
    "dark_hex(obstype=reveal-numturns,num_rows=2,num_cols=3)": 400,
    "dark_hex(gameversion=adh,obstype=reveal-numturns,board_size=4)": 400,
    "dark_hex(num_rows=9,num_cols=8)": 500,
    "phantom_ttt": 600,
    "phantom_ttt(gameversion=abrupt)": 600,
    "phantom_ttt(obstype=reveal-numturns)": 400,
    "phantom_ttt(gameversion=abrupt,obstype=reveal-numturns)": 400,
    "liars_dice": 400,
    "liars_dice(numdice=2,dice_sides=5)": 400,
    "liars_dice(numdice=5)": 400,
    "liars_dice(numdice=3,dice_sides=4,bidding_rule=reset-quantity)": 400,
    "liars_dice(numdice=31,dice_sides=1)": 100,
    "goofspiel": 200,
    "goofspiel(num_cards=2)": 100,
    "goofspiel(num_cards=4,players=3,points_order=descending)": 300,
    "goofspiel(num_cards=5,imp_info=true,points_order=ascending,returns_type=total_points)": 200,
    "goofspiel(num_cards=6,players=4,imp_info=true,egocentric=true,num_turns=4)": 200,
    "goofspiel(num_cards=3,players=10,imp_info=true)": 100,
    "goofspiel(num_cards=64,players=3,num_turns=9,returns_type=point_difference)": 60,
}


@pytest.mark.parametrize(("game", "plies"), GAMES.items())
def test_random_play_matches(game, plies):
    for kind in kinds_of(pyspiel.load_game(game)):
        for packed in (False, True):
            assert compare(game, plies // 2, 2, seed=int(packed), packed=packed, kind=kind)


@pytest.mark.parametrize("game", ["dark_hex", "phantom_ttt", "liars_dice(numdice=2)", "goofspiel"])
def test_runs_and_snapshots_are_those_of_the_bridge(game):
    kernel, bridge = (
        osv.make(game, 20, engine=name, seed=3, backend="inline", packed=True)
        for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel, 17) == run_of(bridge, 17)
    env, oracle = followed(game, 20, engine="kernel", backend="inline")
    oracle.reset(states=bridge.get_states())
    oracle.play(5)
    assert set(played_by(env)) == {"kernel"}


def test_the_longest_phantom_game_keeps_its_count_of_turns_inside_the_tensor():
    game = "phantom_ttt(obstype=reveal-numturns)"
    env = osv.make(game, engine="kernel", observation_type="observation", autoreset="disabled")
    env.reset()
    for cell in [0, 0, 1, 1, 2, 2, 4, 4, 3, 3, 5, 5, 7, 7, 6, 6, 8]:
        batch = env.step([cell])
    assert batch.terminated[0] and not batch.final_info_state[0, :, 27:].any()


@pytest.mark.parametrize(
    "game",
    ["dark_hex(board_size=12)", "liars_dice(numdice=6)", "goofspiel(num_cards=65,num_turns=2)"],
)
def test_larger_games_go_to_the_bridge(game):
    assert osv.make(game).engine == NEXT_ENGINE
