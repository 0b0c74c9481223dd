"""With secrets, a search knows only what the mover knows, and finds what pyspiel computes."""

import dataclasses
import random
import re

import numpy as np
import pyspiel
import pytest
import redealing
from helpers import BRIDGE_PLAYED_OUT, PAIRINGS, needs_build
from open_spiel.python import policy
from open_spiel.python.algorithms import expected_game_score
from searching import Projection, mid_game, standing_at

import open_spiel_vec as osv
from open_spiel_vec import _judging, search, selfplay
from open_spiel_vec._spiel import games, own_game
from open_spiel_vec.search._effort import Effort

pytestmark = [needs_build, pytest.mark.sanitized]
THREE_HANDED = "universal_poker(numPlayers=3,blind=1 1 1,stack=9 9 9,numRanks=3,numSuits=2)"
BY_KERNEL = [
    *("hearts", "spades", "oh_hell", "euchre", "skat", "dou_dizhu", BRIDGE_PLAYED_OUT),
    *("gin_rummy", "hanabi", "hanabi(players=3)", "kuhn_poker", "leduc_poker", "liars_dice"),
    *("universal_poker", THREE_HANDED),
]
BY_OPENSPIEL = ["kuhn_poker(players=3)", "leduc_poker(players=3)", "bargaining"]
FOLD, BET = 0, 1


def twin(state, seed):
    """Another deal, of which pyspiel confirms that it looks the same to the mover."""
    game, mover = state.get_game(), state.current_player()
    if any(games.are_same(game, pyspiel.load_game(name)) for name in BY_OPENSPIEL):
        other = state.resample_from_infostate(mover, pyspiel.UniformProbabilitySampler(seed, 0, 1))
    else:
        other = redealing.redealt(state, seed)
    assert redealing.knowledge(other, mover) == redealing.knowledge(state, mover)
    return other


@pytest.mark.parametrize("name", BY_KERNEL + BY_OPENSPIEL)
def test_deals_that_the_mover_cannot_tell_apart_give_the_same_result(name):
    states = list(redealing.decisions(pyspiel.load_game(name), 3))
    states = random.Random(0).sample(states, 6)
    twins = [twin(state, seed) for seed, state in enumerate(states)]
    assert [x.history() for x in states] != [x.history() for x in twins]
    with osv.make(name, len(states), backend="inline") as env:
        size = env.spec.info_state_size * env.spec.num_actions
        for evaluate in [None, Projection(env.spec) if size < 10**6 else None]:
            results = []
            for deals in (states, twins):
                env.reset(states=deals)
                searcher = search.Searcher(env, evaluate, simulations=6, seed=1)
                results.append(dataclasses.asdict(searcher.run(details=True)))
            np.testing.assert_equal(*results)
            for state, action in zip(states, results[0]["actions"], strict=True):
                assert action in state.legal_actions()


@pytest.mark.long
def test_every_other_game_with_secrets_is_refused():
    served = set()
    for name in sorted(games.names()):
        try:
            # Other tests may have registered games of their own.
            if games.has_secrets(game := games.load(name)) and not own_game.found_in(game):
                with osv.make(game, backend="inline") as env:
                    search.Searcher(env)
                    served.add(name)
        except osv.UnsupportedGameError:
            continue
    assert served == {*BY_KERNEL, *BY_OPENSPIEL}.intersection(games.names())


def moves_of_mcts(state):
    player = _judging.resolve("mcts", effort=Effort(20))
    with osv.make(state.get_game(), 40) as env:
        player.sit(env, state.get_game())
        batch = env.reset(states=[state] * 40)
        return player.act(selfplay.decisions(batch), np.arange(40) / 40).tolist()


def test_mcts_bids_alike_whether_the_undealt_cards_are_weak_or_strong():
    game = pyspiel.load_game("oh_hell(num_tricks_fixed=1,num_suits=1)")
    tricks, dealer, own, trump = 1, 2, 8, 6
    weak, strong = (
        moves_of_mcts(redealing.played(game, [tricks, dealer, own, *others, trump]))
        for others in ([0, 1], [11, 12])
    )
    assert weak == strong and len(set(weak)) == 2


def test_playouts_find_each_moves_value_over_the_deals_that_are_possible():
    game, histories = pyspiel.load_game("leduc_poker"), [[2, x, 1, 2] for x in (0, 1, 3, 4, 5)]
    states = [redealing.played(game, history) for history in histories]
    uniform = [policy.UniformRandomPolicy(game)] * 2
    with standing_at("leduc_poker", histories[0]) as env:
        found = search.Searcher(env, simulations=60_000, seed=0).run(details=True)
    for action in states[0].legal_actions():
        values = [expected_game_score.policy_value(x.child(action), uniform)[0] for x in states]
        assert found.action_values[0, action] == pytest.approx(np.mean(values), abs=0.2)
    assert not found.is_proven[0]


@pytest.mark.parametrize(("bets_with", "value"), [(0, 2), (2, -2)])
def test_worlds_are_weighed_by_what_the_others_did(bets_with, value):
    """In kuhn_poker a queen faces a bet, from a rival who bets with only one card."""

    def evaluate(leaves):
        is_first, cards = leaves.current_player == 0, leaves.info_state[:, 2:5].argmax(axis=1)
        logits = np.zeros((len(leaves), 2))
        logits[is_first, BET] = np.where(cards[is_first] == bets_with, 20, -20)
        return logits, np.zeros((len(leaves), 2))

    with standing_at("kuhn_poker", [0, 1, BET], [2, 1, BET]) as env:
        found = search.Searcher(env, evaluate, simulations=400, noise=False).run(details=True)
    np.testing.assert_allclose(found.action_values, [[-1, value]] * 2, atol=0.15)
    assert found.actions.tolist() == [BET if value > 0 else FOLD] * 2


def second_seat_bets(first_seats_logit, second_seats_logit, value=0):
    """For kuhn_poker. The logits are those of a bet or a call."""

    def evaluate(leaves):
        logits = np.zeros((len(leaves), 2))
        logits[:, BET] = np.where(leaves.current_player, second_seats_logit, first_seats_logit)
        return logits, np.tile([value, -value], (len(leaves), 1))

    return evaluate


@pytest.mark.parametrize("noise", [False, True])
def test_without_noise_a_clear_gain_overrules_the_network(noise):
    """A queen should call a rival who always bets. The network gives that 1%."""
    with standing_at("kuhn_poker", *[[1, x, FOLD, BET] for x in (0, 2)] * 20) as env:
        searcher = search.Searcher(env, second_seat_bets(-4.6, 20), noise=noise, seed=0)
        calls = searcher.run().policy[:, BET].mean()
    assert calls < 0.3 if noise else calls > 0.8


@pytest.mark.parametrize("noise", [False, True])
def test_a_mover_without_noise_counts_on_its_own_likeliest_moves(noise):
    """A king that passes meets a bet, which the network calls only a little more often than not."""
    called = redealing.played(pyspiel.load_game("kuhn_poker"), [2, 0, FOLD, BET, BET]).returns()[0]
    with standing_at("kuhn_poker", [2, 0]) as env:
        searcher = search.Searcher(env, second_seat_bets(0.1, 20, called), noise=noise, seed=0)
        value = searcher.run(details=True).action_values[0, FOLD]
    assert value < called - 0.5 if noise else value == pytest.approx(called)


def test_an_evaluator_that_wants_packed_leaves_gets_them_from_any_pool():
    results = []
    with mid_game("euchre", 3, 9) as env:
        for is_wanted in (False, True):
            evaluate = Projection(env.spec)
            evaluate.wants_packed = is_wanted
            found = search.Searcher(env, evaluate, simulations=12, seed=0).run(details=True)
            results.append(dataclasses.asdict(found))
            assert {x.info_state.dtype == np.uint8 for x in evaluate.calls} == {is_wanted}
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("pairing", [x for x in PAIRINGS if not re.match("[bp].*process", x.id)])
def test_the_engine_the_workers_and_packing_change_nothing(pairing):
    results = []
    for options, leaves in [({"backend": "inline"}, None), ({**pairing, "packed": True}, 3)]:
        with mid_game("euchre", 3, 9, **options) as env:
            sizes = {"num_workers": 2 if leaves else 1, "leaves_per_call": leaves}
            for evaluate in (None, Projection(env.spec)):
                found = search.Searcher(env, evaluate, simulations=12, seed=0, **sizes).run()
                results.append((found.actions.tolist(), found.policy.tolist()))
    assert results[:2] == results[2:]


def test_many_trees_take_turns_and_an_ended_env_gets_no_move():
    with osv.make("kuhn_poker", 300, seed=0, autoreset="disabled") as env:
        env.reset()
        env.step(np.arange(300) % 2)
        batch, evaluate = env.step(np.ones(300, int)), Projection(env.spec)
        found = search.Searcher(env, evaluate, simulations=64, seed=0).run()
    assert (found.actions < 0).tolist() == (batch.current_player < 0).tolist() == [0, 1] * 150
    assert 1000 < max(map(len, evaluate.calls)) <= 4096


@pytest.mark.parametrize(("game", "gain"), [("oh_hell", 2), ("euchre", 0.3), (THREE_HANDED, 0.3)])
def test_mcts_beats_random_play(game, gain):
    ours, random_play = (
        selfplay.evaluate(player, game=game, episodes=50, simulations=40).pooled.mean_return.mean
        for player in ("mcts", "random")
    )
    assert ours > random_play + gain


def test_a_runs_search_gains_against_the_run_and_stays_mixed(tmp_path):
    pytest.importorskip("torch")
    selfplay.train("kuhn_poker", tmp_path, steps=20_000, seed=0)
    run = selfplay.load_policy(tmp_path)
    searching, start = policy.TabularPolicy(run.game), run.game.new_initial_state()
    with osv.make("kuhn_poker", len(searching.states)) as env:
        env.reset(states=searching.states)
        searcher = search.Searcher(env, run.evaluator(), seed=0)
        searching.action_probability_array = np.mean([searcher.run().policy for _ in range(20)], 0)
        sure = search.Searcher(env, run.evaluator(), simulations=4000, seed=0).run()
    alone = expected_game_score.policy_value(start, [run, run])
    assert expected_game_score.policy_value(start, [searching, run])[0] > alone[0]
    assert expected_game_score.policy_value(start, [run, searching])[1] > alone[1]
    assert (sure.policy.min(axis=1) > 0.02).sum() >= 3
    match = selfplay.evaluate(tmp_path, search=True, episodes=300, simulations=20)
    assert match.pooled.mean_return.low > 0


@pytest.mark.parametrize("packed", [False, True])
def test_a_runs_evaluator_answers_as_its_network_does_on_sparse_rows(tmp_path, packed):
    pytest.importorskip("torch")
    selfplay.train("oh_hell", tmp_path, steps=64, num_envs=8, batch_steps=64, seed=0)
    run = selfplay.load_policy(tmp_path)
    with mid_game("oh_hell", 5, 6) as env, osv.make("oh_hell", 5, packed=packed) as other:
        states = env.get_states()
        other.reset(states=states)
        priors = search.Searcher(other, run.evaluator(), simulations=2).run(details=True).priors
    for state, row in zip(states, priors, strict=True):
        shares = run.action_probabilities(state)
        np.testing.assert_allclose(row[list(shares)], list(shares.values()), atol=1e-6)


def test_a_bot_plays_a_game_through_in_any_seat():
    game, rng = pyspiel.load_game("skat"), random.Random(0)
    bot, state = search.Bot(game, simulations=10, seed=0), game.new_initial_state()
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(rng.choice(state.legal_actions()))
            continue
        shares, action = bot.step_with_policy(state)
        assert [move for move, _ in shares] == state.legal_actions() and dict(shares)[action] > 0
        state.apply_action(action)


def test_bad_options_and_evaluations_are_refused():
    with mid_game("hearts", 2, 20) as env:
        with pytest.raises(osv.UsageError, match="needs perfect information"):
            search.Searcher(env, algorithm="puct")
        for part, cause in enumerate(["a NaN logit", "a NaN value"]):

            def evaluate(leaves, part=part):
                answer = [np.zeros((len(leaves), size)) for size in (52, 4)]
                answer[part] += np.nan if len(leaves) > 2 else 0
                return answer

            with pytest.raises(osv.UsageError, match=cause):
                search.Searcher(env, evaluate, simulations=30).run()


class FirstHand:
    """In spades it remembers the hand that a seat was dealt, and counts the seat's turns."""

    memory_size = 53

    def __init__(self, spec):
        self._plain, self.leaves = Projection(spec), 0

    def __call__(self, leaves):
        hands, dealt, turns = leaves.info_state[:, 58:110], *np.split(leaves.memory, [52], axis=1)
        has_bid = leaves.info_state[:, 1:2]
        dealt = np.where(turns == 0, hands, dealt)
        assert (dealt >= hands).all() and (dealt.sum(axis=1) == 13).all()
        np.testing.assert_equal(turns, has_bid + 13 - hands.sum(axis=1, keepdims=True))
        self.leaves += len(leaves)
        return *self._plain(leaves), np.hstack([dealt, turns + 1])


def test_each_seat_has_the_memory_of_its_own_world_and_none_of_the_true_deal():
    states = random.Random(0).sample(list(redealing.decisions(pyspiel.load_game("spades"), 3)), 9)
    with osv.make("spades", len(states), backend="inline") as env:
        results, evaluate = [], FirstHand(env.spec)
        for deals in (states, [twin(state, seed) for seed, state in enumerate(states)]):
            env.reset(states=deals)
            searcher = search.Searcher(env, evaluate, simulations=12, seed=1, leaves_per_call=5)
            results.append(dataclasses.asdict(searcher.run(details=True)))
    np.testing.assert_equal(*results)
    assert evaluate.leaves > 2000 and results[0]["visits"].any()


def test_a_search_with_memory_begins_with_the_policy_that_the_run_has(tmp_path):
    pytest.importorskip("torch")
    selfplay.train("skat", tmp_path, steps=9000, learning_rate=0.05, show_progress=False)
    run, states = selfplay.load_policy(tmp_path), []
    for state in redealing.decisions(run.game, 4):
        states += [state] * (len(state.history()) % 5 == 0)
    with osv.make("skat", len(states), backend="inline") as env:
        env.reset(states=states)
        found = search.Searcher(env, selfplay.load_evaluator(tmp_path), simulations=2)
        priors = found.run(details=True).priors
    for state, row in zip(states, priors, strict=True):
        wanted = run.action_probabilities(state)
        assert {action: row[action] for action in wanted} == pytest.approx(wanted, abs=1e-4)


def test_a_runs_network_sees_equal_leaves_once_unless_their_memories_differ(tmp_path):
    pytest.importorskip("torch")
    selfplay.train("skat", tmp_path, steps=9000, learning_rate=0.05, show_progress=False)
    run, sizes = selfplay.load_policy(tmp_path), []
    states = [x for x in redealing.decisions(run.game, 1) if len(x.history()) > 50][:3]
    with osv.make("skat", 3, packed=True) as env:
        batch, rows = env.reset(states=states), np.array([0, 1, 2, 1, 0, 0])
    memory = np.vstack([run.recall(x, x.current_player()) for x in states])[rows]
    memory[-1] = 0
    views, masks, seats = batch.info_state[rows], batch.legal_mask[rows], batch.current_player[rows]
    floats = run.spec.unpack(views), run.spec.unpack_mask(masks)
    run.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[1])))
    merged, plain = (
        run.evaluator()(search.Leaves(*each, seats, rows, memory))
        for each in ((views, masks), floats)
    )
    assert sizes == [4, 6]
    for ours, wanted in zip(merged, plain, strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-4)


@pytest.mark.parametrize(("game", "noise"), [("euchre", False), ("leduc_poker", True)])
def test_a_bot_draws_its_moves_only_if_its_run_does(game, noise, tmp_path):
    pytest.importorskip("torch")
    selfplay.train(game, tmp_path, steps=64, num_envs=8, batch_steps=64, seed=0)
    bot = search.Bot(game, selfplay.load_evaluator(tmp_path), simulations=4, seed=0)
    moves = map(bot.step_with_policy, redealing.decisions(pyspiel.load_game(game), 10))
    assert any(dict(shares)[x] < max(dict(shares).values()) for shares, x in moves) == noise


def test_memory_is_refused_where_a_position_has_no_past_to_go_through():
    with osv.make("tic_tac_toe") as env, pytest.raises(osv.UsageError, match="memory_size"):
        search.Searcher(env, FirstHand(env.spec))


def test_with_rivalry_a_move_is_worth_the_movers_lead():
    """In kuhn_poker a king faces a bet. Its lead is twice its return, since the sum is zero."""
    state = redealing.played(pyspiel.load_game("kuhn_poker"), [0, 2, BET])

    def evaluate(leaves):
        return np.zeros((len(leaves), 2)), np.zeros((len(leaves), 2))

    evaluate.rivalry = 1
    with standing_at("kuhn_poker", state.history()) as env:
        found = search.Searcher(env, evaluate, simulations=8).run(details=True)
    returns = [state.child(action).returns() for action in (FOLD, BET)]
    assert found.action_values[0].tolist() == [own - other for other, own in returns]


def test_a_large_search_believes_a_move_that_few_worlds_explain():
    """The rival always bids its own die, so to call it a liar loses in 99% of the worlds."""
    sides, liar = 25, 50

    def evaluate(leaves):
        logits, opens = np.zeros((len(leaves), liar + 1)), leaves.current_player == 0
        logits[opens, :sides] = 30 * leaves.info_state[opens, 2 : 2 + sides]
        logits[~opens, -2:] = 30
        return logits, np.zeros((len(leaves), 2))

    with standing_at(f"liars_dice(dice_sides={sides})", [2, 6, 2]) as env:
        found = search.Searcher(env, evaluate, simulations=2000, seed=0).run(details=True)
    assert found.action_values[0, liar] == pytest.approx(-1, abs=0.1)
