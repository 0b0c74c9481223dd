"""Lookahead's training and search, `algorithm="auto"`, `load_bot` and `seconds`."""

import functools
import json
import random
import time

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, needs_build
from open_spiel.python.algorithms import exploitability, minimax
from own_games import needs_numba, run_file
from training import (
    SMALL,
    assert_same_checkpoint,
    interrupt_at,
    logged_steps,
    rows_of,
    stored,
    torch,
)

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec._system import machine, native
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._lookahead.actor import Actor

pytestmark = [needs_build, pytest.mark.usefixtures("quick")]
QUIET = {"show_progress": False}
BRIEF = QUIET | {"steps": 3000, "algorithm": "lookahead"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @functools.cache
    def train(game, steps):
        selfplay.train(game, folder := tmp_path_factory.mktemp("run"), steps=steps, **QUIET)
        assert selfplay.load_policy(folder).run.algorithm == "lookahead"
        return folder

    return train


@pytest.mark.long
def test_it_learns_tic_tac_toe_so_that_no_reply_beats_it(trained):
    assert selfplay.exploitability(trained("tic_tac_toe", 1_000_000)) == pytest.approx(0, abs=1e-9)


def test_the_exact_judge_sees_the_moves_that_it_plays(trained):
    policy = selfplay.load_policy(trained("nim(pile_sizes=1;2;4)", 3000))
    wanted = exploitability.exploitability(policy.game, policy)
    assert selfplay.exploitability(policy) == pytest.approx(wanted)
    state = policy.game.new_initial_state()
    assert sorted(policy.action_probabilities(state).values())[-2:] == [0, 1]


def test_its_export_imitates_it_and_knows_who_has_won(trained):
    main(["export", str(folder := trained("tic_tac_toe", 150_000))])
    network = torch.export.load(folder / "policy.pt2").module()

    class Exported:
        def act(self, turn):
            inputs = turn.info_state, turn.legal_mask, turn.players
            return network(*map(torch.tensor, inputs))[0].argmax(dim=1).numpy()

    assert selfplay.evaluate(Exported(), game="tic_tac_toe").pooled.mean_return.low > 0.5
    state = pyspiel.load_game("tic_tac_toe").new_initial_state().child(4).child(1)
    view, masks = torch.tensor([state.observation_tensor(0)]), torch.ones(1, 9, dtype=torch.bool)
    assert network(view, masks, torch.tensor([0]))[1] > 0.5


@pytest.mark.parametrize(
    ("game", "steps", "least"),
    [
        ("backgammon", 120_000, 0.7),  # Chance, and turns of two moves.
        ("2048", 200_000, 2000),  # One player, and rewards on the way. Random play has 1,100.
        ("pig(players=3,winscore=20)", 40_000, 0.1),  # Random play has 0.
        ("dots_and_boxes", 20_000, 0.7),  # The bridge, and extra turns.
        pytest.param("chess", 1_000_000, 0.9, marks=pytest.mark.long),
    ],
)
def test_it_learns_each_kind_of_game(game, steps, least, trained):
    assert selfplay.evaluate(trained(game, steps), episodes=100).pooled.mean_return.mean > least


def test_each_of_three_seats_gets_its_own_value_of_one_position(trained):
    """The returns always add up to the same, so the targets must nearly do so."""
    name = "pig(players=3,winscore=20)"
    totals = stored(trained(name, 40_000))["replay"]["targets"].sum(dim=1)
    assert (totals - pyspiel.load_game(name).utility_sum()).abs().mean() < 0.3


def test_it_learns_which_rolls_are_lucky(trained):
    """In pig a one, which is the first outcome, loses the points of the turn."""
    policy = selfplay.load_policy(trained("pig(players=3,winscore=20)", 40_000))
    state, network, seats = policy.game.new_initial_state(), policy.network, torch.zeros(6).long()
    for action in (0, 5, 0, 4):
        state.apply_action(action)
    units = network._units(torch.tensor([state.observation_tensor(0)] * 6), seats, seats)
    own = network.luck(units, seats, torch.tensor([(face, 6) for face in range(6)]))[:, 0]
    assert own[0] < -0.05 and own[0] < own[1] < own[5]


def test_luck_does_not_make_it_too_sure(tmp_path):
    """Any roll but a one wins, and a one hands that same chance to the rival: 6 wins in 7."""
    selfplay.train("pig(winscore=2)", tmp_path, **BRIEF | {"steps": 40_000})
    policy, first = selfplay.load_policy(tmp_path), torch.zeros(1).long()
    rolling = torch.tensor([policy.game.new_initial_state().child(0).observation_tensor(0)])
    assert policy.network.values(rolling, first, first)[0, 0].item() == pytest.approx(
        5 / 7, abs=0.05
    )


@pytest.mark.parametrize(("game", "counts"), [("backgammon", {1, 36}), ("2048", {1})])
def test_only_fair_draws_count_as_luck(game, counts, tmp_path):
    selfplay.train(game, tmp_path, **BRIEF)
    drawn, count = stored(tmp_path)["replay"]["draws"].T.tolist()
    assert set(count) == counts and set(drawn) == set(range(max(counts)))


@pytest.mark.parametrize(("game", "hides"), [("yacht(num_dice=2)", True), ("backgammon", False)])
def test_it_learns_from_every_position_after_chance_where_moves_are_hidden(game, hides, tmp_path):
    """A row from before a move has its action, and one from before chance has none."""
    selfplay.train(game, tmp_path, **BRIEF)
    actions = stored(tmp_path)["replay"]["actions"]
    assert len(actions) > 100 and bool((actions >= 0).float().mean() > 0.49) == hides


def test_freedom_weighs_the_moves_that_each_seat_goes_on_to_have(tmp_path):
    name, plain = "connect_four(rows=4,columns=5)", {"random_moves": 0, "explorations": 0.0}
    selfplay.train(name, tmp_path, **BRIEF, **plain)
    replay = stored(tmp_path)["replay"]
    first = int((replay["features"] == 0).all(dim=1).nonzero()[0])  # The board is empty there.
    state, logs = pyspiel.load_game(name).new_initial_state(), []
    while not state.is_terminal():
        logs.append(np.log(len(state.legal_actions())))
        state.apply_action(int(replay["actions"][first + len(logs) - 1]))
    ahead = np.arange(len(logs))
    weights = (-1) ** ahead * 0.08**2 * (ahead + 1) * 0.92**ahead
    wanted = [weights[: len(logs) - move] @ logs[move:] for move in ahead]
    assert replay["freedoms"][first:][ahead].tolist() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("given", "wanted"), [({}, [0.7, 0.9, 0.5]), ({"td_lambda": 0.2}, [0.2, 0.2, 0.2])]
)
def test_targets_look_further_in_long_episodes_and_early_on(given, wanted, tmp_path, monkeypatch):
    manner, found = Actor._manner, []

    def noting(actor, length):
        found[:] = (manner(actor, each).td_lambda for each in (20, 320))
        with monkeypatch.context() as later:
            later.setitem(actor.setup.run.counters, "steps", 162_000_000)
            found.append(manner(actor, 320).td_lambda)
        return manner(actor, length)

    monkeypatch.setattr(Actor, "_manner", noting)
    selfplay.train("pig", tmp_path, **BRIEF | {"steps": 8}, **given)
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("game", "wanted"), [("amazons", 0.96), ("dots_and_boxes", 0.7), ("cliff_walking", 0.7)]
)
def test_targets_look_far_ahead_only_where_rivals_have_long_turns(game, wanted, tmp_path):
    selfplay.train(game, tmp_path, **BRIEF | {"steps": 8})
    assert selfplay.load_policy(tmp_path).run.settings["td_lambda"] == wanted


def test_a_round_that_the_clock_cut_short_does_not_size_the_next(tmp_path, monkeypatch):
    """It would seem to show that an episode takes one move."""
    start, is_late = Actor._start, [False]
    monkeypatch.setattr(Actor, "_start", lambda *given: [] if is_late[0] else start(*given))

    def cut_one_round(update):
        is_late[0] = update.steps > 1000 and len(set(seen)) == len(seen)
        seen.append(update.steps)

    seen = []
    selfplay.train("connect_four", tmp_path, on_update=cut_one_round, **BRIEF | {"steps": 9000})
    assert min(np.diff(seen)) == 0 and max(np.diff(seen)) < 1000


@needs_numba
def test_it_learns_an_own_game(trained):
    run_file(ROOT / "examples/games/domineering.py")
    results = selfplay.evaluate(trained("domineering", 20_000), episodes=100)
    assert results.pooled.mean_return.mean > 0.7


def test_its_search_makes_up_for_a_network_that_knows_nothing(tmp_path):
    selfplay.train("tic_tac_toe", tmp_path, **BRIEF | {"steps": 10})
    bot, rng = selfplay.load_bot(tmp_path, simulations=20_000), random.Random(0)
    game = pyspiel.load_game("tic_tac_toe")
    for _ in range(40):
        state = game.new_initial_state()
        for _ in range(4):
            state.apply_action(rng.choice(state.legal_actions()))
        best, after = (
            minimax.alpha_beta_search(game, each, maximizing_player_id=0)[0]
            for each in (state, state.child(bot.step(state)))
        )
        assert after == best


def test_a_resumed_run_on_other_cores_ends_like_one_that_never_stopped(tmp_path, monkeypatch):
    selfplay.train("connect_four", tmp_path / "whole", **BRIEF)
    stops = interrupt_at(logged_steps(tmp_path / "whole")[2])
    monkeypatch.setattr(machine, "usable_cores", lambda: 3)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("connect_four", tmp_path / "parts", on_update=stops, **BRIEF)
    selfplay.train(out=tmp_path / "parts", resume=True, algorithm="auto", **QUIET)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "parts")


@pytest.mark.long
def test_ranks_train_it_and_one_process_goes_on(tmp_path):
    selfplay.train("tic_tac_toe", tmp_path, ranks=2, **BRIEF | {"steps": 20_000})
    selfplay.train(out=tmp_path, resume=True, steps=40_000, **QUIET)
    assert selfplay.evaluate(tmp_path).pooled.mean_return.mean > 0.7


def test_it_starts_another_run_and_faces_one(trained, tmp_path):
    folder = trained("tic_tac_toe", 150_000)
    selfplay.train(out=tmp_path / "on", init=folder, steps=10, seed=1, **QUIET)
    assert selfplay.load_policy(tmp_path / "on").run.algorithm == "lookahead"
    assert selfplay.evaluate(tmp_path / "on").pooled.mean_return.mean > 0.8
    selfplay.train(out=tmp_path / "ppo", init=folder, algorithm="ppo", steps=64, **SMALL)
    selfplay.train("tic_tac_toe", tmp_path / "rival", opponent=folder, steps=640, **SMALL)
    assert np.mean([float(x["episode_length"]) for x in rows_of(tmp_path / "rival")]) < 8


CHANGES = {
    "freedom_weight": 0.1,
    **{"width": 9, "batch_steps": 100, "max_episode_steps": 3, "learning_rate": 0.05},
    **{"momentum": 0.3, "max_gradient_norm": 1e-4, "gamma": 0.5, "simulations": 300},
    **{"random_moves": 0, "explorations": 0.0, "noise": 5.0, "td_lambda": 0.1},
    **{"replay_steps": 16, "reuse": 4.0, "minibatch_size": 64, "widen_every": 50},
}


def test_it_starts_narrow_and_ends_by_looking_at_every_move(tmp_path, monkeypatch):
    """A random game of hex fills most of the board, and has over 20 moves a turn to choose from."""
    judged, collect = [], Actor._collect

    def noting(actor, *given):
        logged = collect(actor, *given)
        judged.append(actor._last["judged"] / actor._last["steps"])
        return logged

    monkeypatch.setattr(Actor, "_collect", noting)
    selfplay.train("hex(board_size=7)", tmp_path, **BRIEF | {"steps": 9000, "widen_every": 20})
    assert np.mean(judged[-3:]) > 4 * np.mean(judged[:3])


def test_each_setting_acts_or_is_refused(tmp_path):
    def weights(name, **change):
        selfplay.train("tic_tac_toe", tmp_path / name, **BRIEF | {"steps": 1500} | change)
        return stored(tmp_path / name)["policy"]["own"]

    usual, idle = weights("usual"), {"num_envs": 4, "depth": 2, "swap_colours": True}
    fields = vars(selfplay.Lookahead.Settings())
    assert fields.keys() == {*CHANGES, *idle, "network", "observation_type"}
    assert [k for k, x in CHANGES.items() if usual.equal(weights(k, **{k: x}))] == []
    for name, value in (idle | {"network": "mlp", "opponent": "random"}).items():
        with pytest.raises(osv.UsageError, match=name):
            weights("refused", **{name: value})


@pytest.mark.parametrize(
    ("game", "options", "algorithm"),
    [
        ("nim", {}, "lookahead"),
        ("nim", {"learning_rate": 0.01, "gamma": 0.9}, "lookahead"),
        ("nim", {"network": "mlp"}, "ppo"),
        ("nim", {"preset": "open_game"}, "ppo"),
        ("nim", {"opponent": "random"}, "ppo"),
        ("nim", {"clip": 0.1}, "ppo"),
        ("kuhn_poker", {}, "ppo"),
        ("matrix_rps", {}, "ppo"),
    ],
)
def test_auto_takes_lookahead_unless_the_call_or_the_game_needs_ppo(
    game, options, algorithm, tmp_path
):
    selfplay.train(game, tmp_path, steps=1, batch_steps=64, **QUIET, **options)
    assert json.loads((tmp_path / "settings.json").read_text())["algorithm"] == algorithm


def test_it_refuses_secrets_and_a_missing_compiler(tmp_path, monkeypatch):
    with pytest.raises(osv.UnsupportedGameError, match="imperfect information"):
        selfplay.train("kuhn_poker", tmp_path, **BRIEF)
    monkeypatch.setattr(native, "module", lambda: None)
    with pytest.raises(osv.UnsupportedGameError, match='algorithm="ppo"'):
        selfplay.train("python_tic_tac_toe", tmp_path, **BRIEF)


def test_seconds_make_each_kind_of_player_search_for_about_that_long(trained, tmp_path):
    selfplay.train("othello", tmp_path, steps=64, **SMALL)
    bots = [selfplay.load_bot(x, seconds=0.3) for x in (trained("othello", 1000), tmp_path)]
    state = pyspiel.load_game("othello").new_initial_state()
    for bot in [*bots, search.Bot("othello", seconds=0.3)]:
        began = time.monotonic()
        assert bot.step(state) in state.legal_actions()
        assert 0.05 < time.monotonic() - began < 5


def test_a_time_makes_a_run_search_in_a_match(tmp_path, capsys):
    selfplay.train("tic_tac_toe", tmp_path, **BRIEF | {"steps": 10})
    main(["eval", str(tmp_path), "--seconds=0.02", "--episodes=4", "--noexploitability"])
    assert "searches with 0.02 seconds" in capsys.readouterr().out
    for seconds in (0, -1, float("inf"), "1"):
        with pytest.raises(osv.UsageError, match="seconds"):
            selfplay.evaluate(tmp_path, seconds=seconds)


def test_a_bot_that_cannot_search_plays_its_policy_unless_it_is_given_a_limit(tmp_path):
    selfplay.train("phantom_ttt", tmp_path, steps=64, **SMALL)
    bots = [selfplay.load_bot(tmp_path, seed=seed) for seed in (0, 1)]
    state = pyspiel.load_game("phantom_ttt").new_initial_state()
    assert sum(pyspiel.evaluate_bots(state, bots, 0)) == 0 and state.is_terminal()
    with pytest.raises(osv.UnsupportedGameError, match="hidden"):
        selfplay.load_bot(tmp_path, simulations=10)


@pytest.mark.parametrize(("name", "turns"), [("2048", 1), ("tic_tac_toe", 8)])
def test_a_lone_player_does_not_learn_from_turned_boards(name, turns, tmp_path):
    selfplay.train(name, tmp_path, steps=8, show_progress=False)
    assert len(selfplay.load_policy(tmp_path).network.renamings()[0]) == turns
