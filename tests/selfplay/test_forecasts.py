"""AlphaZero with networks that make forecasts: that for go, and a user's."""

import copy

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from training import SEARCHING, assert_same_checkpoint, interrupt_at, rows_of, stored, torch
from training import TINY_SEARCHING as TINY

from open_spiel_vec import UsageError, search, selfplay
from open_spiel_vec._system import native
from open_spiel_vec._tuned import go
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay import _precision
from open_spiel_vec.selfplay._run import planning, session

pytestmark = [needs_build, pytest.mark.usefixtures("quick")]
GAME = "go(board_size=4,komi=0.5)"


@pytest.fixture
def plan_for(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "run", lambda request, ranks, _: planning.new(request, ranks))
    return lambda **options: selfplay.train(GAME, tmp_path, **TINY | options)


def learner_of(plan):
    return plan.algorithm(plan.network, plan.settings, plan.setup)


def flat(network):
    return torch.cat([each.detach().flatten() for each in network.parameters()])


@pytest.fixture
def half_sure(monkeypatch):
    """Forecasts so firm that many moves get no search."""
    judge = go.Go.forecast

    def firmly(*arguments):
        logits, values, forecasts = judge(*arguments)
        return logits, values, 0.9 + forecasts / 100

    monkeypatch.setattr(go.Go, "forecast", firmly)


def check_one_game(learner):
    """Returns its searched moves, all its moves, and whether it had a winner."""
    actor, states = learner.actor(), []
    while not actor._batch.terminated[0]:
        (state,) = actor._env.get_states()
        learner.setup.run.counters["steps"] = state.move_number()
        states += [state] * (memory := actor.play(1, bool)).new_rows
    rows = memory.replay.state()
    assert learner.spec.unpack(rows["views"]).tolist() == [x.observation_tensor() for x in states]
    black, white, _, _ = learner.spec.unpack(
        learner.spec.pack(actor._batch.final_info_state[0, 0])
    ).reshape(4, -1)
    for targets in rows["targets"]:
        values, owners, winner = np.split(targets, [2, 18])
        assert values.tolist() == actor._batch.rewards[0].tolist()
        assert (owners * (black + white) == black - white).all()
        assert winner == np.sign(owners.sum() - 0.5)
        assert values[0] in (winner, 0)  # A repeated position is a draw.
    return len(states), state.move_number() + 1, bool(values[0])


@pytest.mark.usefixtures("half_sure")
def test_a_searched_position_learns_who_owns_each_point_when_its_game_ends(plan_for):
    """Rounding decides how one game goes, so the bounds are on several."""
    options = {"td_lambda": 1.0, "random_moves": 0, "random_share": 0.0, "replay_share": 1.0}
    options |= {"num_envs": 1, "batch_steps": 1}
    games = [check_one_game(learner_of(plan_for(seed=seed, **options))) for seed in range(5)]
    searched, moves, won = np.sum(games, axis=0)
    assert moves > 50 and won >= 2
    assert searched / moves == pytest.approx((1 - 0.9**2) / 0.35, abs=0.13)  # Its doubt's share.


def test_the_games_in_play_are_at_all_stages_even_as_envs_are_added(plan_for):
    learner = learner_of(plan_for(num_envs=64))
    actor = learner.actor()
    before = [state.history() for state in actor._env.get_states()]
    assert len(before) == 16 and len(set(map(len, before))) > 8
    actor._grow(32)
    assert [state.history() for state in actor._env.get_states()] == before * 2


def test_the_owners_turn_with_the_board(plan_for):
    learner = learner_of(plan_for())
    memory = learner.actor().play(32, bool).replay
    views = memory._rows["views"]
    memory._rows["targets"][:, 2:-1] = learner.spec.unpack(views)[:, :16]
    minibatch = learner._minibatch(memory, 64, np.random.default_rng(0))
    assert torch.equal(minibatch._target_forecasts[:, :-1], minibatch.info_state[:, :16])
    assert minibatch.info_state[:, :16].any()


@pytest.mark.usefixtures("half_sure")
def test_a_stopped_run_that_skips_searches_ends_with_the_same_weights(tmp_path):
    selfplay.train(GAME, tmp_path / "whole", steps=256, **TINY)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train(GAME, tmp_path / "cut", steps=256, on_update=interrupt_at(128), **TINY)
    assert not stored(tmp_path / "cut")["replay"]["recent_searched"].all()
    selfplay.train(out=tmp_path / "cut", resume=True, show_progress=False)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "cut")
    assert {"owner_term", "score_term", "winner_term"} < rows_of(tmp_path / "whole")[0].keys()


def test_a_lost_side_passes_and_does_not_fill_its_eyes(tmp_path):
    """A solver would put off the proven loss, by giving the whole board away."""
    name = "go(board_size=3,komi=9.5)"
    selfplay.train(name, tmp_path, steps=8, **TINY)
    policy, state = selfplay.load_policy(tmp_path), pyspiel.load_game(name).new_initial_state()
    for point in 1, 2, 3, 4, 5, 6, 7:
        state.apply_action(point)
        state.apply_action(9)
    assert search.Bot(name, policy.evaluator(), **policy.search_options()).step(state) == 9


@pytest.mark.parametrize(
    "options", [TINY | {"network": "conv_resnet"}, {"network": "go", "width": 4, "num_envs": 8}]
)
def test_other_networks_learn_go_and_ppo_takes_this_one(options, tmp_path):
    assert selfplay.train(GAME, tmp_path, steps=64, **options | {"show_progress": False}) >= 64
    assert "owner_term" not in rows_of(tmp_path)[0]


class FinalBoard(selfplay.Network):
    """Its forecasts do not depend on the position, so they should become the mean last board."""

    forecast_size = 9

    def __init__(self, spec):
        super().__init__()
        self.body, self.board = torch.nn.Linear(27, 11), torch.nn.Parameter(torch.zeros(9))

    def forecast(self, info_state, players):
        return *self.body(info_state).split([9, 2], dim=1), self.board.expand(len(players), -1)

    def outcome(self, info_state):
        return 1 - info_state[:, :9]


def test_a_users_forecasts_are_trained_beside_its_values(tmp_path):
    options = SEARCHING | {"network": FinalBoard, "learning_rate": 0.1, "td_lambda": 1.0}
    options |= {"random_moves": 0, "random_share": 0.0}
    selfplay.train("tic_tac_toe", tmp_path, steps=640, **options)
    assert {"forecast_term", "value_term"} < rows_of(tmp_path)[0].keys()
    assert 5 <= selfplay.load_policy(tmp_path).network.board.sum() <= 9.5  # The moves of a game.
    wrong = type("Wrong", (FinalBoard,), {"outcome": lambda self, info_state: info_state})
    with pytest.raises(UsageError, match=r"Wrong.outcome must return outcomes \[B, 9\]"):
        selfplay.train("tic_tac_toe", tmp_path / "wrong", **options | {"network": wrong})


def test_it_learns_on_another_device(plan_for, monkeypatch):
    plan, meta = plan_for(), torch.device("meta")
    here = learner_of(plan)
    memory = here.actor().play(32, bool).replay
    network, setup = copy.deepcopy(plan.network).to(meta), plan.setup._replace(device=meta)
    there = learner_of(plan._replace(network=network, setup=setup))
    monkeypatch.setattr(torch.Tensor, "equal", lambda *_: True)  # `meta` has no values.
    logged = there._backward(there._minibatch(memory, 8, np.random.default_rng(0)))
    assert all(each.is_meta for each in logged.values())


@pytest.mark.parametrize("network", ["go", "resnet"])
def test_in_bfloat16_an_update_goes_the_way_that_it_does_in_float32(network, plan_for, monkeypatch):
    plan, moves = plan_for(network=network), {}
    memory, before = learner_of(plan).actor().play(32, bool), flat(plan.network)
    for is_halved in False, True:
        monkeypatch.setattr(_precision, "is_halved", lambda _, answer=is_halved: answer)
        plan.setup.run.counters["updates"] = 0
        learner = learner_of(plan._replace(network=copy.deepcopy(plan.network)))
        assert learner.actor().play(32, bool).new_rows
        learner.learn(memory, bool)
        moves[is_halved] = flat(learner.network) - before
    assert moves[True].dtype == torch.float32 and not moves[True].equal(moves[False])
    assert torch.cosine_similarity(*moves.values(), dim=0) > 0.9
    assert 0.95 < moves[True].norm() / moves[False].norm() < 1.05


@pytest.mark.long
def test_an_export_needs_no_compiled_module(tmp_path, monkeypatch):
    selfplay.train(GAME, tmp_path, steps=32, **TINY)
    policy, rng = selfplay.load_policy(tmp_path), np.random.default_rng(0)
    states = [policy.game.new_initial_state()]
    while not (state := states[-1].child(rng.choice(states[-1].legal_actions()))).is_terminal():
        states.append(state)
    views = np.array([each.observation_tensor() for each in states], np.float32)
    masks = np.array([each.legal_actions_mask() for each in states], bool)
    seats = np.array([each.current_player() for each in states])
    expected = policy.weigh(views, seats, masks)
    main(["export", str(tmp_path)])
    monkeypatch.setattr(native, "module", None)
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    probabilities, _ = exported(*map(torch.tensor, (views, masks, seats)))
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
