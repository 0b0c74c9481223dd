"""The network in C++, against torch on pyspiel's own tensors."""

import json
import random
import sys

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, needs_build, run
from training import torch

import open_spiel_vec as osv
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._networks.luck import Luck
from open_spiel_vec._runs import building
from open_spiel_vec._runs.planner import Planner
from open_spiel_vec.search._lookahead import Orders
from open_spiel_vec.selfplay._lookahead.replay import Replay

pytestmark = needs_build
JUDGED = [
    *("chess", "backgammon", "connect_four", "pentago", "pig(players=3,winscore=9)"),
    *("hex(board_size=5)", "gomoku(size=7)", "quoridor(board_size=4)", "antichess"),
    *("ultimate_tic_tac_toe", "dots_and_boxes(num_rows=3)"),  # Turns of several moves.
]


def random_network(name, width=72):
    with osv.make(name, observation_type="observation") as env:
        game, spec = pyspiel.load_game(name), env.spec
    network = building.build(Incremental, spec, game, {"width": width}, 0)
    with torch.no_grad(), building.seeded(0, torch.device("cpu")):
        for weights in (network.of_kind, network.of_entry, network.bias, network.patterns.weight):
            weights.normal_(0, 0.03)
    return game, spec, network


def positions(game, count, seed=0):
    rng, state, found = random.Random(seed), game.new_initial_state(), []
    while len(found) < count:
        if state.is_terminal():
            state = game.new_initial_state()
        elif state.is_player_node():
            found.append(state.clone())
        state.apply_action(rng.choice(state.legal_actions()))
    return found


@torch.no_grad()
def value_after(network, spec, state, action, moves=3):
    """For the mover, in a game that pays at its end."""
    mover, child = state.current_player(), state.child(action)
    if moves > 1 and child.current_player() == mover:
        return max(value_after(network, spec, child, x, moves - 1) for x in child.legal_actions())
    name = state.get_game().get_type().short_name
    while name == "antichess" and len(child.legal_actions()) == 1:
        child.apply_action(child.legal_actions()[0])
    if name in ("pig", "yacht") and child.is_chance_node():
        outcomes = child.chance_outcomes()
        return sum(p * value_of(network, spec, child.child(x), mover, -1) for x, p in outcomes)
    return value_of(network, spec, child, mover, action)


def value_of(network, spec, child, mover, action):
    if child.is_terminal():
        return child.returns()[mover]
    viewer = mover if child.is_chance_node() else child.current_player()
    last = torch.tensor([action if child.is_chance_node() else -1])
    views = torch.tensor([child.observation_tensor(viewer)])
    values = network.values(views, torch.tensor([viewer]), last)
    return float(values[0, mover]) * max(spec.max_utility, -spec.min_utility)


def compiled_values(name, engine="auto", width=72):
    """Each state is judged after all its other moves, so the first layer was updated often."""
    game, spec, network = random_network(name, width)
    states, planner = positions(game, 80), Planner(game, spec, network, 1.0)
    with osv.make(name, len(states), observation_type="observation", engine=engine) as env:
        env.reset(states=states)
        return states, planner.in_pool(env, np.arange(len(states)), Orders()), network, spec


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("name", "width"),
    [*((name, 72) for name in JUDGED), ("pig(players=3,winscore=9)", 256), ("connect_four", 300)],
)
def test_looking_one_move_ahead_finds_the_move_that_torch_likes_best(name, width):
    """Only in antichess are so many moves forced that it plays them before it judges. In pig
    the tensor does not show a roll, so it judges what chance makes of it."""
    states, choices, network, spec = compiled_values(name, width=width)
    checked = 0
    for state, choice in zip(states, choices, strict=True):
        actions = state.legal_actions()
        children = [state.child(action) for action in actions]
        if spec.num_players > 2 and any(x.is_terminal() for x in children):
            continue
        values = {action: value_after(network, spec, state, action) for action in actions}
        assert choice.value == pytest.approx(values[choice.action], abs=2e-3)
        assert choice.value == pytest.approx(max(values.values()), abs=2e-3)
        checked += 1
    assert checked > 40 and np.std([each.value for each in choices]) > 4e-3


@pytest.mark.sanitized
@pytest.mark.parametrize(("dice", "judged"), [(2, range(37, 38)), (4, range(40, 90))])
def test_a_throw_of_dice_is_judged_by_its_outcomes_or_by_a_sample_of_them(dice, judged):
    game, spec, network = random_network(f"yacht(num_dice={dice})")
    planner, errors, throw_all = Planner(game, spec, network, 1.0), [], 2**dice - 1
    for state in [each for each in positions(game, 6) if throw_all in each.legal_actions()]:
        (choice,) = planner.in_states([state], Orders(allowed=[[throw_all]]))
        assert len(state.child(throw_all).chance_outcomes()) == 6**dice and choice.judged in judged
        errors.append(choice.value - value_after(network, spec, state, throw_all))
    assert errors and np.abs(errors).max() < 3e-3


@pytest.mark.sanitized
def test_a_kernel_and_the_bridge_choose_alike():
    on_kernel, on_bridge = (compiled_values("backgammon", x)[1] for x in ("kernel", "bridge"))
    assert on_kernel == on_bridge


@pytest.mark.long
def test_every_instruction_set_gives_the_same_bits():
    ours = [list(each) for each in compiled_values("othello")[1]]
    script = (
        "import json, test_incremental as t; print(json.dumps(t.compiled_values('othello')[1]))"
    )
    for simd in ("portable", "avx2"):
        folders = [str(ROOT / each) for each in ("", "tests", "tests/networks")]
        command = [sys.executable, "-c", f"import sys; sys.path[:0] = {folders}; {script}"]
        assert json.loads(run(command, env={"OPEN_SPIEL_VEC_SIMD": simd}).stdout) == ours


def test_huge_weights_do_not_overflow():
    game, spec, network = random_network("connect_four")
    with torch.no_grad():
        network.own.abs_().mul_(1e4)
        network.patterns.weight.abs_().mul_(1e6)
        network.hidden.weight.abs_().mul_(1e-7)
    states = positions(game, 30)
    choices = Planner(game, spec, network, 1.0).in_states(states, Orders())
    for state, choice in zip(states, choices, strict=True):
        wanted = value_after(network, spec, state, choice.action)
        assert choice.value == pytest.approx(wanted, abs=2e-3)


def test_a_shape_means_the_same_wherever_it_stands():
    game, _, network = random_network("go(board_size=9)")

    def of_stones(*cells):
        state = game.new_initial_state()
        for cell in cells:
            state = state.child(cell).child(81) if cell != cells[-1] else state.child(cell)
        seen = torch.tensor([state.observation_tensor(0)])[:, network.entries]
        return network.patterns((seen >= network.lows) & (seen < network.highs))

    assert torch.allclose(of_stones(30, 31), of_stones(49, 50), atol=1e-6)
    apart = of_stones(30) + of_stones(31)
    assert not torch.allclose(of_stones(30, 31), apart, atol=1e-3)


def test_the_learner_sees_the_patterns_that_torch_finds_in_the_tensor():
    game, _, network = random_network("othello")
    views = torch.tensor([each.observation_tensor() for each in positions(game, 40)])
    seen, zeros = views[:, network.entries], np.zeros(40, np.int64)
    is_on = ((seen >= network.lows) & (seen < network.highs)).numpy()
    words = np.packbits(np.pad(is_on, [(0, 0), (0, 64)]), axis=1, bitorder="little").view(np.int64)
    replay = Replay(40, network.compiled_features(), *(x[:1] for x in network.renamings()))
    places = np.arange(80.0).reshape(40, 2) // 2
    unread = {"viewers": zeros, "actions": zeros, "draws": places, "freedoms": zeros}
    replay.add({"features": words, "targets": places, **unread})
    batch = replay.sample(64, np.random.default_rng(0), torch.device("cpu"))
    rows, offsets, holders, starts = batch.patterns
    sums = torch.nn.functional.embedding_bag(rows, network.patterns.table(), offsets, mode="sum")
    wanted = network.patterns(torch.tensor(is_on)[batch.targets[:, 0].long()])
    assert torch.allclose(sums, wanted, atol=1e-5) and wanted.std() > 0.05
    owners = np.repeat(np.arange(64), np.diff(offsets, append=len(rows)))
    held = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(rows)))
    assert sorted(np.c_[rows, owners].tolist()) == np.c_[held, holders].tolist()


@pytest.mark.parametrize(
    ("name", "are_alike"), [("y(board_size=5)", True), ("clobber", True), ("amazons", False)]
)
def test_seats_that_see_from_their_own_side_learn_from_each_other(name, are_alike):
    game, _, network = random_network(name)
    views = torch.tensor([each.observation_tensor() for each in positions(game, 8)])
    network.values(views, torch.zeros(8, dtype=torch.int64))[:, 0].sum().backward()
    assert network.hidden.weight.grad[32:].any() == are_alike


@pytest.mark.parametrize("count", [1, 6, 100])
def test_luck_is_zero_on_average_whatever_its_weights(count):
    luck, units = Luck(8, 2, 3, 100), torch.rand(1, 8).expand(count, -1)
    torch.nn.init.normal_(luck.output.weight), torch.nn.init.normal_(luck.output.bias)
    each = luck(units, torch.ones(count).long(), torch.tensor([(i, count) for i in range(count)]))
    assert each.mean(dim=0).abs().max() < 1e-5 and (each.abs().max() > 0.1) == (count > 1)


def test_its_size_can_be_found_without_memory():
    game, spec, network = random_network("othello")
    with torch.device("meta"):
        hollow = building.construct(Incremental, spec, game, {"width": 72})
    assert [x.shape for x in hollow.parameters()] == [x.shape for x in network.parameters()]


def test_the_last_tile_of_2048_is_a_win_and_no_end_to_put_off():
    game, spec, network = random_network("2048(max_tile=32)")
    with torch.no_grad():
        network.output.weight.zero_()
        network.output.bias.fill_(0.5 / network.gain)  # Playing on is worth more than the merge.

    def wins(state, action):
        return 32 in state.child(action).observation_tensor(0)

    states = [x for x in positions(game, 1500) if any(wins(x, a) for a in x.legal_actions())]
    choices = Planner(game, spec, network, 1.0).in_states(states, Orders())
    assert len(states) > 20 and all(map(wins, states, [each.action for each in choices]))


def test_each_tile_of_2048_is_a_feature_of_its_own():
    network = random_network("2048")[2]
    ranges = [x[network.entries == 0] for x in (network.lows, network.highs)]
    on = [((ranges[0] <= 2**n) & (2**n < ranges[1])).nonzero().item() for n in range(1, 14)]
    assert len(set(on)) == 13


def test_black_sees_chess_as_white_sees_the_mirrored_board():
    game, _, network = random_network("chess")
    white = game.new_initial_state("r3k2r/pp3pp1/2n5/8/3P4/8/PPP2Q2/R3K2R w Kq - 3 9")
    black = game.new_initial_state("r3k2r/ppp2q2/8/3p4/8/2N5/PP3PP1/R3K2R b Qk - 3 9")
    views = [
        torch.tensor(x.observation_tensor(0))[network.orders[x.current_player()]].view(20, 64)
        for x in (white, black)
    ]
    assert (views[0] != views[1]).any(dim=1).nonzero().tolist() == [[14]]  # Whose turn it is.
    assert white.legal_actions() == black.legal_actions()


def test_the_search_knows_when_chess_is_over():
    """It asks the kernel in a quicker way than stepping does."""
    game, spec, network = random_network("chess")
    states, moves, rng = [], [], random.Random(0)
    for fen in ["7k/7p/5K2/8/8/2Q5/P7/8 w", "8/p1r5/2q5/8/8/1k6/7P/K7 b"] * 200:
        state = game.new_initial_state(f"{fen} - - 80 1")
        while not (child := state.child(move := rng.choice(state.legal_actions()))).is_terminal():
            state = child
        states.append(state), moves.append(move)
    orders = Orders(allowed=[[move] for move in moves])
    values = [x.value for x in Planner(game, spec, network, 1.0).in_states(states, orders)]
    assert values == [value_after(network, spec, *x) for x in zip(states, moves, strict=True)]
    assert {0, 1} <= set(values)


def test_both_seats_of_backgammon_see_one_game():
    game, _, network = random_network("backgammon")
    states, rng = [game.new_initial_state().child(first) for first in (8, 9)], random.Random(0)
    assert [each.current_player() for each in states] == [0, 1]
    while not states[0].is_terminal():
        if states[0].is_chance_node():
            roll = rng.choice(states[0].legal_actions())
            states = [each.child(roll) for each in states]
            continue
        seats, named = [each.current_player() for each in states], []
        for state, seat in zip(states, seats, strict=True):
            named.append({int(network.action_names[seat, a]): a for a in state.legal_actions()})
        views = [
            torch.tensor(x.observation_tensor(p))[network.orders[p]]
            for x, p in zip(states, seats, strict=True)
        ]
        assert named[0].keys() == named[1].keys() and views[0].equal(views[1])
        name = rng.choice(sorted(named[0]))
        states = [state.child(own[name]) for state, own in zip(states, named, strict=True)]
