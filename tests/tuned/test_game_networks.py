"""The networks that know one game, against that game as pyspiel plays it."""

import numpy as np
import pyspiel
import pytest
from training import SMALL, assert_same_checkpoint, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks import base
from open_spiel_vec._runs import building
from open_spiel_vec._tuned import chess
from open_spiel_vec.cli import main


def built(name, game):
    network = building.build(
        building.find(name), osv.make(game).spec, pyspiel.load_game(game), {}, 0
    )
    torch.manual_seed(0)
    for each in network.parameters():  # The outputs would start near zero.
        each.data += torch.randn_like(each) / 10
    return network.requires_grad_(False)


def judged(network, states, tensor):
    views = torch.tensor([getattr(each, tensor)() for each in states])
    return network(views, torch.tensor([each.current_player() for each in states]))


@pytest.mark.parametrize(
    ("name", "turn"),
    [
        ("phantom_ttt", [2, 5, 8, 1, 4, 7, 0, 3, 6]),
        ("phantom_ttt(gameversion=abrupt)", [2, 1, 0, 5, 4, 3, 8, 7, 6]),
        ("dark_hex", range(8, -1, -1)),
        ("dark_hex(num_rows=4,num_cols=3,gameversion=adh)", range(11, -1, -1)),
    ],
)
def test_a_turned_game_is_played_alike_and_no_other_two_states_are(name, turn):
    game, network, rng = (
        pyspiel.load_game(name),
        built("hidden_board", name),
        np.random.default_rng(0),
    )
    states, twins = [], []
    for _ in range(40):
        state, twin = game.new_initial_state(), game.new_initial_state()
        while not state.is_terminal():
            states.append(state), twins.append(twin)
            action = rng.choice(state.legal_actions())
            state, twin = state.child(action), twin.child(turn[action])
        assert twin.is_terminal() and twin.returns() == state.returns()
    (logits, values), turned = (
        judged(network, x, "information_state_tensor") for x in (states, twins)
    )
    torch.testing.assert_close((logits, values), (turned[0][:, list(turn)], turned[1]))
    views = {(x.current_player(), *x.information_state_tensor()) for x in states}
    assert len(values.unique(dim=0)) > 0.6 * len(views)


FENS = [
    "r3k2r/1P4P1/2n2q2/3pP1b1/1B6/2N2Q2/1p4p1/R3K2R w KQkq d6 3 9",
    "r3k2r/1P4P1/2n2q2/1b6/3Pp1B1/2N2Q2/1p4p1/R3K2R b KQkq d3 3 9",
    "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1",
    "r3k2r/8/8/8/8/8/8/R3K2R b KQkq - 0 1",
]


@pytest.mark.parametrize("fen", FENS)
def test_a_chess_action_has_the_squares_of_pyspiels_move(fen):
    state, squares = pyspiel.load_game("chess").new_initial_state(fen), chess.squares_of_moves()
    for action in state.legal_actions():
        move = pyspiel.chess.action_to_move(action, state.board())
        ends = [8 * each.y + each.x for each in (move.from_square, move.to_square)]
        assert squares[:, action].tolist() == [x ^ 56 * (" b " in fen) for x in ends]


def test_chess_judges_both_colours_alike_and_the_legal_moves_alone():
    network, game = built("chess", "chess"), pyspiel.load_game("chess")
    states = [game.new_initial_state(fen) for fen in FENS[:2]]
    logits, values = judged(network, states, "observation_tensor")
    assert states[0].legal_actions() == states[1].legal_actions()
    torch.testing.assert_close((logits[0], values[0]), (logits[1], values[1].flip(0)))
    views = torch.tensor(
        [each.observation_tensor() for each in [states[0], game.new_initial_state()]]
    )
    asked = (
        views,
        torch.tensor([1, 1]),
        torch.arange(2).repeat(4674),
        torch.arange(4674).repeat_interleave(2),
    )
    torch.testing.assert_close(
        network.forward_legal(*asked), base.Network.forward_legal(network, *asked)
    )


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("chess", "dark_chess"),
        ("hidden_board", "hex"),
        ("hidden_board", "phantom_ttt(obstype=reveal-numturns)"),
    ],
)
def test_another_game_is_refused(name, game, tmp_path):
    with pytest.raises(osv.UsageError, match=f"network {name} .*cannot play"):
        selfplay.train(game, tmp_path / "run", network=name)


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize("game", ["chess", "dark_hex"])
def test_it_resumes_exactly_and_exports(game, tmp_path):
    options = {**SMALL, "steps": 192, "width": 4}
    selfplay.train(game, tmp_path / "whole", **options)
    selfplay.train(game, tmp_path / "cut", on_update=lambda x: x.steps == 64, **options)
    selfplay.train(out=tmp_path / "cut", resume=True)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "cut")
    main(["export", str(tmp_path / "cut")])
    policy, exported = (
        selfplay.load_policy(tmp_path / "cut"),
        torch.export.load(tmp_path / "cut/policy.pt2").module(),
    )
    with osv.make(game, 3, seed=0) as env:
        turn = selfplay.decisions(env.step(env.reset().sample_actions()))
    inputs = [torch.tensor(x) for x in (turn.info_state, turn.legal_mask, turn.players)]
    expected = policy.weigh(turn.info_state, turn.players, turn.legal_mask)
    np.testing.assert_allclose(exported(*inputs)[0], expected, atol=1e-6)
    assert exported.to("meta")(*(each.to("meta") for each in inputs))[0].is_meta
