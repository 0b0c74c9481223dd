"""The network for go, against what pyspiel does on the same boards."""

import functools

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from training import torch

import open_spiel_vec as osv
from open_spiel_vec._runs import building
from open_spiel_vec._system import native
from open_spiel_vec._tuned import go
from open_spiel_vec._tuned.go import board as go_board


def stones_of(state):
    """With 1 for the mover, or at the end for Black."""
    black, white, _, _ = np.reshape(state.observation_tensor(0), (4, -1))
    return (black - white) * (-1 if state.current_player() == 1 else 1)


@functools.cache
def random_states(name, games):
    """Nobody passes until they must, so that the boards get crowded."""
    game, rng, states = pyspiel.load_game(name), np.random.default_rng(0), []
    for _ in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            states.append(state)
            state = state.child(rng.choice(state.legal_actions()[:-1] or state.legal_actions()))
    return states


def read(states):
    stones = torch.tensor(np.array(list(map(stones_of, states))))
    planes, groups = go_board.Board(round(stones.shape[1] ** 0.5))(stones)
    return dict(zip(go_board.PLANES, planes.numpy().transpose(2, 0, 1), strict=True)), groups


def around(point, size):
    row, column = divmod(point, size)
    steps = [(row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)]
    return {y * size + x for y, x in steps if 0 <= y < size and 0 <= x < size}


def group_and_liberties(stones, point):
    size, group = round(len(stones) ** 0.5), [point]
    for each in group:
        group += [x for x in around(each, size) if stones[x] == stones[point] and x not in group]
    return group, {x for each in group for x in around(each, size) if not stones[x]}


def network_for(name):
    game = pyspiel.load_game(name)
    return building.build(go.Go, osv.make(name).spec, game, {"width": 4, "depth": 1}, 0)


def inputs_of(states):
    views = torch.tensor([state.observation_tensor(0) for state in states])
    return views, torch.tensor([max(0, state.current_player()) for state in states])


def test_the_planes_tell_what_each_move_would_do():
    states = random_states("go(board_size=5)", 3)
    planes, groups = read(states)
    for row, state in enumerate(states):
        stones, seen = stones_of(state), {name: each[row] for name, each in planes.items()}
        for point in range(25):
            group, liberties = group_and_liberties(stones, point)
            assert groups[row, point] == max(group)
            for side, colour in ("ours", 1), ("theirs", -1):
                for most in 1, 2, 3:
                    is_short = stones[point] == colour and len(liberties) <= most
                    assert seen[f"{side} with at most {most} liberties"][point] == is_short
        for point in state.legal_actions()[:-1]:
            after = stones_of(state.child(point))
            captures = np.abs(after).sum() <= np.abs(stones).sum()
            is_short = not captures and len(group_and_liberties(after, point)[1]) < 2
            assert (seen["we capture"][point], seen["we are short"][point]) == (captures, is_short)


@needs_build
@pytest.mark.parametrize(("size", "games"), [(2, 5), (3, 5), (7, 6), (19, 1)])
def test_torch_alone_reads_the_same(size, games, monkeypatch):
    states = random_states(f"go(board_size={size})", games)[:: 1 + size // 4]
    compiled = read(states)
    monkeypatch.setattr(native, "module", lambda: None)
    torch.testing.assert_close(read(states), compiled, rtol=0, atol=0, check_stride=False)


@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("go(board_size=5,komi=0.5)", 3),
        ("go(board_size=4,komi=2.0)", 6),
        ("go(board_size=19,handicap=2,komi=-2.5,max_game_length=60)", 1),
    ],
)
def test_a_pass_that_would_lose_the_count_is_ruled_out(name, games):
    network, states = network_for(name), random_states(name, games)[2:]
    logits, _ = network(*inputs_of(states))
    winners = network.outcome(inputs_of(states)[0])[:, -1]
    for state, passing, winner in zip(states, logits[:, -1], winners, strict=True):
        ending = state.clone()
        while not ending.is_terminal():
            ending.apply_action(ending.legal_actions()[-1])
        assert winner == ending.returns()[0]
        assert passing < -900 or ending.returns()[state.current_player()] >= 0


@pytest.mark.parametrize(
    ("rows", "may_pass", "eyes"),
    [
        ([".XXO.", "XXXOO", ".XXO.", "XXXOO", ".XXO."], True, [0, 10, 20]),
        ([".XXO.", "XXXOO", ".X.O.", "XXXOO", ".XXO."], False, [0, 10, 20]),  # A neutral point.
        (["O.XO.", "XXXOO", ".XXO.", "XXXOO", ".XXO."], False, [10, 20]),  # A dead stone.
        ([".X.O.", "XXXOO", "XXXOO", "XXXOO", "XXXXO"], True, [0]),  # Seki.
    ],
)
def test_a_leader_passes_only_once_the_board_is_settled(rows, may_pass, eyes):
    planes = [[x == colour for x in "".join(rows)] for colour in "XO. "]
    view = torch.tensor(planes).flatten()[None].float()
    logits, _ = network_for("go(board_size=5,komi=0.5)")(view, torch.tensor([0]))
    assert (logits[0, :-1] < -1500).nonzero().flatten().tolist() == eyes
    assert (logits[0, -1] > -900) == may_pass and logits[0, -1] > -1500


def test_it_refuses_another_game():
    with pytest.raises(osv.UsageError, match=r"needs the observations of go.*hex"):
        network_for("hex")
