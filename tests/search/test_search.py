"""What a search finds, judged by pyspiel."""

import numpy as np
import pyspiel
import pytest
from helpers import PAIRINGS, as_bytes, needs_build
from open_spiel.python import games  # noqa: F401
from searching import Projection, as_lists, blank, exact_returns, mid_game, standing_at

import open_spiel_vec as osv
from open_spiel_vec import search

pytestmark = [needs_build, pytest.mark.sanitized]
each_algorithm = pytest.mark.parametrize("algorithm", ["gumbel", "puct"])


def assert_exact(game, moves, plays_out, tolerance, **options):
    with mid_game(game, 4, moves) as env:
        evaluate = None if plays_out else blank(env.spec)
        # mctx's constants suit a network, and explore too little to find exact values.
        options = {"rescale_values": False, "pb_c_init": 2, "simulations": 20_000} | options
        found = search.Searcher(env, evaluate, noise=False, seed=0, **options).run()
        for state, action, values in zip(
            env.get_states(), found.actions, found.values, strict=True
        ):
            best, mover = exact_returns(state), state.current_player()
            assert exact_returns(state.child(action))[mover] >= best[mover] - 1e-9
            np.testing.assert_allclose(values, best - state.returns(), atol=tolerance)


@each_algorithm
@pytest.mark.parametrize("plays_out", [False, True])
@pytest.mark.parametrize("players", [2, 3])
def test_under_chance_it_nears_every_seats_exact_value(players, plays_out, algorithm):
    game = f"pig(players={players},winscore=4,horizon={3 + players},diceoutcomes=3)"
    assert_exact(game, players - 1, plays_out, 0.05, algorithm=algorithm, value_scale=0.02)


@each_algorithm
@pytest.mark.parametrize("plays_out", [False, True])
@pytest.mark.parametrize(
    ("game", "moves"),
    [
        ("dots_and_boxes(num_rows=1,num_cols=2)", 2),
        ("cliff_walking(height=2,width=3,horizon=4)", 1),
        ("python_tic_tac_toe", 4),
    ],
)
def test_solving_proves_exact_values(game, moves, plays_out, algorithm):
    options = {"algorithm": algorithm, "value_scale": 0, "pb_c_init": 50, "solve": True}
    assert_exact(game, moves, plays_out, 0, **options)


WINS_IN_ONE = [
    ("chess", ["f3", "e5", "g4"]),
    ("mnk(m=7,n=7,k=4)", [43, 21, 31, 37, 6, 24, 30, 22, 47]),
    ("hex", [cell for row in range(10) for cell in (11 * row, 11 * row + 5)]),
]


@each_algorithm
@pytest.mark.parametrize("simulations", [1, 10, 200])
@pytest.mark.parametrize(("game", "history"), WINS_IN_ONE)
def test_playouts_take_a_win_in_one_on_any_budget(game, history, simulations, algorithm):
    with standing_at(game, *[history] * 6) as env:
        options = {"algorithm": algorithm, "simulations": simulations, "seed": 0}
        state = env.get_states()[0]
        for noise in (False, True):
            for action in search.Searcher(env, noise=noise, **options).run().actions:
                assert state.child(action).returns()[state.current_player()] == 1


def test_puct_takes_a_win_in_one_that_its_kept_subtree_had_not_tried():
    game, history = WINS_IN_ONE[2]
    with standing_at(game, *[history[:-1]] * 8) as env:
        searcher = search.Searcher(env, algorithm="puct", simulations=4, noise=False, seed=0)
        env.step(searcher.run().actions)
        for state, action in zip(env.get_states(), searcher.run().actions, strict=True):
            wins = [each for each in state.legal_actions() if state.child(each).is_terminal()]
            assert action in wins or not wins


@each_algorithm
def test_playouts_find_the_one_move_of_many_that_stops_a_win(algorithm):
    with standing_at("mnk(m=5,n=5,k=4)", *[[0, 24, 1, 14, 2]] * 16) as env:
        state = env.get_states()[0]
        assert state.child(4).child(3).is_terminal()
        options = {"algorithm": algorithm, "simulations": 1000, "noise": False, "seed": 0}
        assert search.Searcher(env, **options).run().actions.tolist() == [3] * 16


def test_constants_follow_the_moves_and_the_budget_unless_they_are_given():
    def moves_tried(evaluate=None, simulations=200, **options):
        searcher = search.Searcher(
            env, evaluate, simulations=simulations, noise=False, seed=0, **options
        )
        return np.count_nonzero(searcher.run().visits, axis=1).mean()

    with mid_game("hex(board_size=7)", 8, 0) as env:
        assert moves_tried() == 49 and moves_tried(simulations=np.int64(40)) == 20
        assert moves_tried(max_num_considered_actions=np.int8(5)) == 5
        assert moves_tried(blank(env.spec)) == 16
        assert moves_tried(algorithm="puct") > 45
        assert moves_tried(algorithm="puct", pb_c_init=np.float32(1.25)) < 16


def test_solving_takes_a_win_that_the_prior_shuns():
    with standing_at("connect_four", [3, 0, 3, 0, 3, 1]) as env:
        shunning = np.where(np.arange(7) == 3, -40.0, 0)[None], np.zeros((1, 2))
        searchers = (search.Searcher(env, lambda _: shunning, solve=x) for x in (False, True))
        assert [searcher.run().actions[0] == 3 for searcher in searchers] == [False, True]


@each_algorithm
def test_solving_puts_off_a_loss_that_it_cannot_avoid(algorithm):
    with standing_at("tic_tac_toe", [0, 1, 4], [8, 7, 4]) as env:
        assert [exact_returns(state)[1] for state in env.get_states()] == [-1, -1]
        options = {"algorithm": algorithm, "simulations": 5000, "pb_c_init": 50, "solve": True}
        assert search.Searcher(env, blank(env.spec), **options).run().actions.tolist() == [8, 0]


@each_algorithm
def test_solving_does_not_count_on_a_blunder(algorithm):
    """If white passes, black would lose to the komi by passing too."""
    with standing_at("go(board_size=5)", ["B a1", "W e5", "B b1"]) as env:
        logits = np.where(np.arange(26) == 25, 3.0, 0)[None]
        options = {"algorithm": algorithm, "simulations": 30, "noise": False}
        values = [
            search.Searcher(env, lambda _: (logits, np.zeros((1, 2))), solve=solve, **options)
            .run()
            .values[0, 1]
            for solve in (False, True)
        ]
    assert values[0] > 0.01 and values[1] == 0


def test_a_third_repetition_is_a_draw_inside_the_tree():
    shuffle = ["Nf3", "Nf6", "Ng1", "Ng8"]
    with standing_at("chess", [*shuffle, *shuffle[:3]], shuffle[:3]) as env:
        retreat = env.get_states()[0].string_to_action("Ng8")

        def white_is_winning(leaves):
            return np.zeros((len(leaves), env.spec.num_actions)), np.tile([-1, 1], (len(leaves), 1))

        options = {"simulations": 40, "max_num_considered_actions": 40, "noise": False}
        found = search.Searcher(env, white_is_winning, **options).run()
    assert found.actions[0] == retreat
    np.testing.assert_allclose(found.values[:, 0], [0, -1], atol=0.1)


def test_a_repeated_go_board_is_a_draw_inside_the_tree():
    game, rng = pyspiel.load_game("go(board_size=2,max_game_length=99)"), np.random.default_rng(0)
    state = game.new_initial_state()
    while not (state.is_terminal() and state.history()[-1] != 4):  # Not ended by a pass.
        state = game.new_initial_state() if state.is_terminal() else state
        state.apply_action(rng.choice(state.legal_actions()))
    assert state.returns() == [0, 0]
    with standing_at(str(game), state.history()[:-1]) as env:
        mover = env.get_states()[0].current_player()
        losing = np.where(np.arange(2) == mover, -9.0, 9.0)
        found = search.Searcher(
            env,
            lambda leaves: (np.zeros((len(leaves), 5)), np.tile(losing, (len(leaves), 1))),
            simulations=len(env.get_states()[0].legal_actions()),
            noise=False,
        ).run()
    assert found.actions[0] == state.history()[-1]


@pytest.mark.parametrize("game", ["chess", "backgammon", "checkers", "python_tic_tac_toe"])
@pytest.mark.parametrize("options", [{}, {"packed": True, "players": "all"}])
def test_each_leaf_is_a_position_of_pyspiel(game, options):
    def next_decisions(state):
        for child in map(state.child, state.legal_actions()):
            yield from next_decisions(child) if child.is_chance_node() else [child]

    with mid_game(game, 3, 4, **options) as env:
        calls, spec = [], env.spec
        evaluate = lambda leaves: calls.append(leaves) or blank(spec)(leaves)  # noqa: E731
        search.Searcher(env, evaluate, simulations=1).run([2, 0])
        roots = env.get_states()
    assert calls[0].env_ids.tolist() == [2, 0] and len(calls) == 2
    for leaves in calls:
        views, masks = leaves.info_state, leaves.legal_mask
        if options:
            views, masks = spec.unpack(views), spec.unpack_mask(masks)
        rows = zip(leaves.env_ids, leaves.current_player, views, masks, strict=True)
        for env_id, mover, view, mask in rows:
            root = roots[env_id]
            assert any(
                state.current_player() == mover
                and state.legal_actions() == np.flatnonzero(mask).tolist()
                and view.ravel().tolist()
                == [
                    x for p in ((0, 1) if options else [mover]) for x in state.observation_tensor(p)
                ]
                for state in ([root] if leaves is calls[0] else next_decisions(root))
            )


@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize(("algorithm", "plays_out"), [("gumbel", True), ("puct", False)])
def test_a_seed_gives_one_result_on_every_pool_and_worker_count(pairing, algorithm, plays_out):
    def games_of(workers, seed=1, **options):
        with mid_game("backgammon", 9, 30, **options) as env:
            evaluate = None if plays_out else Projection(env.spec, sharpness=4)
            searcher = search.Searcher(
                env, evaluate, algorithm=algorithm, simulations=12, seed=seed, num_workers=workers
            )
            results = []
            for _ in range(3):
                results.append(searcher.run())
                env.step(results[-1].actions)
            return list(map(as_lists, results))

    expected = games_of(1)
    assert games_of(3, **pairing) == expected != games_of(1, seed=2)


@each_algorithm
def test_a_game_in_python_is_searched_as_its_twin_in_cpp(algorithm):
    results = []
    for game in ("tic_tac_toe", "python_tic_tac_toe"):
        with mid_game(game, 4, 2) as env:
            searcher = search.Searcher(env, algorithm=algorithm, simulations=30, seed=0)
            env.step(searcher.run().actions)
            results.append(as_lists(searcher.run()))
    assert results[0] == results[1]


@pytest.mark.parametrize("game", ["backgammon", "add_noise(game=nim(),epsilon=0.5,seed=1)"])
def test_it_moves_no_env_and_draws_none_of_their_dice(game):
    searched, alone, rng = mid_game(game, 4, 3), mid_game(game, 4, 3), np.random.default_rng(0)
    searcher = search.Searcher(searched, simulations=8, seed=int(rng.integers(9)))
    for _ in range(12):
        actions = searcher.run().actions
        assert as_bytes(searched.step(actions)) == as_bytes(alone.step(actions))


def test_an_ended_env_gets_no_action():
    with standing_at("tic_tac_toe", [0, 3, 1, 4], [], autoreset="disabled") as env:
        env.step([2, 2])
        found = search.Searcher(env, Projection(env.spec), simulations=9).run()
        assert found.actions[0] == -1 and found.visits.sum(axis=1).tolist() == [0, 9]
        assert not found.policy[0].any() and found.policy[1].sum() == pytest.approx(1)
        env.step(found.actions)
        assert len(search.Searcher(env).run([])) == 0


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_puct_keeps_the_subtree_of_the_moves_that_were_played(backend):
    with mid_game("connect_four", 6, 2, backend=backend) as env:
        evaluator = Projection(env.spec, sharpness=3)
        searcher = search.Searcher(env, evaluator, algorithm="puct", simulations=50, noise=False)
        first = searcher.run()
        assert as_lists(searcher.run()) == as_lists(first)
        env.step(first.actions)
        evaluator.calls.clear()
        kept = first.visits.max(axis=1) - 1
        assert (searcher.run().visits.sum(axis=1) == 50 + kept).all() and kept.all()
        assert len(evaluator.calls) <= 50
        env.reset([0])
        assert searcher.run([0]).visits.sum() == 50


def test_puct_keeps_nothing_of_another_start_position():
    game = pyspiel.load_game("chess")
    rook, queen = (game.new_initial_state(f"4k3/8/8/8/8/8/8/{x}3K3 w - - 0 1") for x in "RQ")
    with osv.make(game) as env:
        searcher = search.Searcher(env, blank(env.spec), algorithm="puct", noise=False)
        for later, is_kept in ((queen, False), (rook, True)):
            env.reset(states=[rook])
            action = int(searcher.run().actions[0])
            env.reset(states=[later.child(action)])
            assert (searcher.run().visits.sum() > 100) == is_kept


def test_a_kept_tree_that_outgrows_its_room_still_plays_whole_games():
    with mid_game("othello", 8, 0) as env:
        evaluator = Projection(env.spec, sharpness=40)
        searcher = search.Searcher(env, evaluator, algorithm="puct", simulations=16, noise=False)
        found, most = searcher.run(), 0
        for _ in range(70):
            batch, kept = env.step(found.actions), found.visits.max(axis=1) - 1
            found = searcher.run()
            visits = found.visits.sum(axis=1)
            assert (visits >= 16).all() and (visits <= 16 + kept * ~batch.terminated).all()
            assert not found.visits[~batch.legal_mask].any()
            most = max(most, visits.max())
    assert most > 4 * 16


@each_algorithm
def test_noise_draws_actions_by_the_prior(algorithm):
    prior = np.array([0.4, 0.3, 0.1, 0.1, 0.05, 0.05, 0.0])

    def evaluate(leaves):
        with np.errstate(divide="ignore"):
            return np.tile(np.log(prior), (len(leaves), 1)), np.zeros((len(leaves), 2))

    with mid_game("connect_four", 4000, 0) as env:
        simulations = 1 if algorithm == "gumbel" else 60
        found = search.Searcher(env, evaluate, algorithm=algorithm, simulations=simulations, seed=0)
        shares = np.bincount(found.run().actions, minlength=7) / 4000
    expected = prior if algorithm == "gumbel" else 0.75 * prior + 0.25 / 7
    np.testing.assert_allclose(shares, expected, atol=0.035)


@each_algorithm
def test_several_leaves_a_call_spend_the_same_simulations(algorithm):
    with standing_at("connect_four", [3, 0, 3, 0, 3, 1], [], [0, 1]) as env:
        evaluator, twin = (Projection(env.spec, sharpness=0.1) for _ in range(2))
        options = {"algorithm": algorithm, "simulations": 200, "noise": False}
        found = search.Searcher(env, evaluator, leaves_per_call=8, **options).run()
        alone = search.Searcher(env, twin, leaves_per_call=8, **options).run([2])
    assert (found.visits.sum(axis=1) == 200).all() and found.actions[0] == 3
    assert len(evaluator.calls) < 100
    assert found.policy[2].tolist() == alone.policy[0].tolist()


def test_a_bot_never_loses_at_tic_tac_toe_in_openspiels_own_loop():
    game = pyspiel.load_game("tic_tac_toe")
    bot = search.Bot(game, simulations=2000, seed=0)
    for seed in range(20):
        seat = seed % 2
        bots = [bot, pyspiel.make_uniform_random_bot(1 - seat, seed)][:: 1 - 2 * seat]
        assert pyspiel.evaluate_bots(game.new_initial_state(), bots, seed)[seat] >= 0


def test_a_bot_batches_its_leaves_and_gives_its_policy():
    game = pyspiel.load_game("breakthrough")
    evaluator, state = Projection(osv.make(game).spec), game.new_initial_state()
    policy, action = search.Bot(game, evaluator, simulations=128).step_with_policy(state)
    assert [each for each, _ in policy] == state.legal_actions() and dict(policy)[action] > 0
    assert sum(dict(policy).values()) == pytest.approx(1) and len(evaluator.calls) < 64
    with pytest.raises(osv.UsageError, match="a player is to move"):
        search.Bot("pig").step(pyspiel.load_game("pig").new_initial_state().child(0))
    with pytest.raises(osv.UsageError, match="game"):
        search.Bot("connect_four").step(state)
