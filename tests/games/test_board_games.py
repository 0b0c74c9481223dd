"""The kernels of breakthrough, checkers and battleship, beside pyspiel."""

import pytest
from exactness import compare
from helpers import NEXT_ENGINE, needs_build

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]


def battleship(width, height, sizes, shots, more=""):
    values = ";".join(f"{0.1 + index * 0.7:.1f}" for index, _ in enumerate(sizes.split(";")))
    ships = f"ship_sizes=[{sizes}],ship_values=[{values}],num_shots={shots}"
    return f"battleship(board_width={width},board_height={height},{ships}{more})"


@pytest.mark.parametrize(
    ("game", "plies", "returns"),
    [
        ("breakthrough", 1_600, {-1, 1}),
        ("breakthrough(rows=6,columns=5)", 800, {-1, 1}),
        ("breakthrough(rows=5,columns=2)", 600, {-1, 1}),  # Often won by taking every piece.
        ("breakthrough(rows=2,columns=32)", 20, {1}),
        ("breakthrough(rows=21,columns=3)", 1_000, set()),
        ("checkers", 2_000, {-1, 1}),
        ("checkers(egocentric=true)", 600, set()),
        ("battleship", 480, set()),
        # On crowded boards, many places would leave no room for a later ship.
        (battleship(3, 3, "2;3;1;3", 9, ",allow_repeated_shots=false"), 800, set()),
        (battleship(5, 2, "1;2;4;3", 30, ",loss_multiplier=0.3"), 800, set()),
        (battleship(2, 7, "2;2;6", 4, ",loss_multiplier=-2.0"), 400, set()),
        (battleship(10, 9, "1;9;10", 90, ",allow_repeated_shots=false"), 760, set()),
    ],
)
def test_random_play_matches(game, plies, returns):
    endings = compare(game, plies // 2, 2) + compare(game, plies // 2, 2, seed=1, packed=True)
    assert endings and endings.keys() >= returns


def test_checkers_is_drawn_after_forty_moves_without_a_jump():
    def avoid_jumps(state, rng):
        actions = rng.permutation(state.legal_actions())
        return min(actions, key=lambda a: any(b % 2 for b in state.child(a).legal_actions()))

    assert compare("checkers", 1_500, 3, choose=avoid_jumps)[0] > 0


@pytest.mark.parametrize(
    "game",
    ["breakthrough(rows=9)", "checkers(rows=10,columns=10)", battleship(4, 4, "1;" * 10 + "1", 2)],
)
def test_larger_games_go_to_the_bridge(game):
    assert osv.make(game).engine == NEXT_ENGINE
