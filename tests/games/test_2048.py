"""The 2048 kernel beside pyspiel, steered into each ending and each way to merge."""

import itertools
import pickle

import numpy as np
import pyspiel
import pytest
from exactness import compare, played_by
from helpers import NEXT_ENGINE, as_bytes, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
UP, RIGHT, DOWN, LEFT = range(4)
CELLS = np.arange(16).reshape(4, 4)
# The cells of each line, from the wall that the tiles slide towards.
LINES = {
    UP: CELLS.T.tolist(),
    RIGHT: CELLS[:, ::-1].tolist(),
    DOWN: CELLS[::-1].T.tolist(),
    LEFT: CELLS.tolist(),
}


def lines(board, direction):
    return [[board[cell] for cell in line] for line in LINES[direction]]


def runs(line):
    """The lengths of the runs of equal tiles, once the gaps have closed."""
    return [len(list(run)) for _, run in itertools.groupby(filter(None, line))]


class Merger:
    """Takes the most points, and notes which rules came into play."""

    def __init__(self):
        self.reached = set()

    def __call__(self, state, rng):
        board, legal = state.observation_tensor(0), state.legal_actions()
        children = {action: state.child(action) for action in legal}
        action = max(legal, key=lambda each: children[each].rewards()[0] + rng.random())
        merges = [runs(line) for line in lines(board, action)]
        happened = {
            "two pairs": [2, 2] in merges,
            "three alike": any(3 in each for each in merges),
            "four alike": [4] in merges,
            "full board plays on": all(board),
            "ends before the new tile": children[action].is_terminal(),
        }
        for direction in set(LINES) - set(legal):
            could_merge = any(max(runs(line), default=0) > 1 for line in lines(board, direction))
            happened[f"merge refused towards {direction}"] = could_merge
        self.reached |= {name for name, did in happened.items() if did}
        return action


@pytest.mark.parametrize("packed", [False, True])
def test_every_way_to_merge_matches(packed):
    merger = Merger()
    endings = compare("2048", 10_000, num_envs=8, choose=merger, packed=packed)
    assert merger.reached == {
        "two pairs",
        "three alike",
        "four alike",
        "full board plays on",
        *(f"merge refused towards {direction}" for direction in LINES),
    }
    assert endings  # No game reached 2048, so these boards were stuck.


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("max_tile", [8, 128])
def test_reaching_max_tile_ends_the_game_at_once(max_tile, packed):
    merger = Merger()
    compare(f"2048(max_tile={max_tile})", 1_000, num_envs=4, choose=merger, packed=packed)
    assert "ends before the new tile" in merger.reached


@pytest.mark.parametrize("max_tile", [3, 10])
def test_a_tile_that_cannot_be_made_leaves_a_limit_on_moves(max_tile):
    game = f"2048(max_tile={max_tile})"
    _, oracle = followed(game, 8, engine="kernel", autoreset="disabled", seed=0)
    # Four times max_tile, of which chance takes two at the start and then every other one.
    assert oracle.play(2 * max_tile - 1).terminated.all()
    assert oracle.endings == 8


@pytest.mark.parametrize("max_tile", [1, 2, 4, 2048, 2**29 - 1])
def test_random_play_is_the_bridges(max_tile):
    """With the smallest, chance can end a game, even before the first move."""
    options = {"seed": 0, "players": "all", "backend": "inline"}
    kernel, bridge = (
        osv.make(f"2048(max_tile={max_tile})", 64, engine=name, **options)
        for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel) == run_of(bridge)


def corner_game(game):
    """The positions of a game in which chance helps, by laying fours in the first free cell."""
    state = game.new_initial_state()
    while not state.is_terminal():
        yield state
        legal = state.legal_actions()
        liked = legal[1:] if state.is_chance_node() else [DOWN, LEFT, RIGHT, UP]
        state = state.child(next(action for action in liked if action in legal))


def test_starts_from_every_position_of_a_game():
    starts = list(corner_game(pyspiel.load_game("2048")))[:200]
    env, oracle = followed("2048", len(starts), engine="kernel", autoreset="disabled", seed=0)
    batch = oracle.reset(states=starts)
    assert set(played_by(env)) == {"kernel"}
    for seed in range(3):
        batch = oracle.step(batch.sample_actions(seed))


@pytest.mark.parametrize("pickled", [False, True])
def test_a_snapshot_plays_on_in_another_pool(pickled):
    env, other = (osv.make("2048", 64, engine="kernel", seed=seed) for seed in (0, 1))
    run_of(env, steps=60)
    snapshot = env.snapshot()
    batch = other.restore(pickle.loads(pickle.dumps(snapshot)) if pickled else snapshot)
    assert set(played_by(other)) == {"kernel"}
    for seed in range(60):
        actions = batch.sample_actions(seed)
        batch = other.step(actions)
        assert as_bytes(batch) == as_bytes(env.step(actions))


def test_a_limit_that_overflows_goes_to_the_bridge():
    assert osv.make(f"2048(max_tile={2**30 + 100})").engine == NEXT_ENGINE
