"""The example games: as pyspiel games, and on every engine and backend with those as the oracle."""

import copy
import gc
import pickle

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, followed, needs_build, play, run_of
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import cfr, exploitability, mcts
from own_games import (
    EXAMPLES,
    OWN_PAIRINGS,
    define_counting,
    needs_numba,
    run_file,
)

import open_spiel_vec as osv
from open_spiel_vec import rules, search

IN_PROCESS = [pairing for pairing in OWN_PAIRINGS if "process" not in pairing.id]


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_is_an_ordinary_pyspiel_game(name):
    game = pyspiel.load_game(name)
    pyspiel.random_sim_test(game, num_sims=3, serialize=True, verbose=False)
    pays_early = game.get_type().reward_model == pyspiel.GameType.RewardModel.REWARDS
    assert pays_early == (name in ("shut_the_box", "undercut"))


def test_the_guide_shows_the_example():
    code = (ROOT / "examples/games/take_away.py").read_text().partition('"""\n\n')[2]
    assert f"```python\n{code}```" in (ROOT / "docs/own-game.md").read_text()


def test_a_state_outlives_its_game_and_can_be_pickled():
    state = pyspiel.load_game("take_away").new_initial_state().child(2)
    gc.collect()
    for twin in (pickle.loads(pickle.dumps(state)), copy.deepcopy(state), state.clone()):
        twin.apply_action(0)
        assert twin.history() == [2, 0] and "17 left" in str(twin) and "18 left" in str(state)


def test_openspiels_mcts_finds_the_winning_move():
    game, rng = pyspiel.load_game("take_away"), np.random.RandomState(0)
    state = game.new_initial_state()
    for _ in range(5):
        state.apply_action(2)
    bot = mcts.MCTSBot(game, 2, 200, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)
    assert state.action_to_string(bot.step(state)) == "take2"


def test_openspiels_cfr_sees_only_what_observe_shows(tmp_path):
    """Matching pennies, played in turn, in which the first coin is hidden."""
    define_counting(
        tmp_path,
        ("players=2", "players=2, hidden_information=True, zero_sum=True"),
        ("self.count < GOAL", "self.count < 8"),
        ("action + 1", "action + 4"),
        ("self.count >= GOAL", "self.count >= 8"),
        ("= -1, 1", "= (-1, 1) if self.count == 9 else (1, -1)"),
        ("out[self.count] = 1", "out[self.mover] = 1"),
    )
    game = pyspiel.load_game("counting")
    solver = cfr.CFRSolver(game)
    for _ in range(5):
        solver.evaluate_and_update_policy()
    assert len(solver.average_policy().state_lookup) == 2
    assert exploitability.exploitability(game, solver.average_policy()) == pytest.approx(0)


@pytest.mark.parametrize("pairing", IN_PROCESS)
@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("options", [{"players": "all"}, {"packed": True, "record": True}], ids=str)
def test_every_row_is_that_of_plain_python(pairing, name, options):
    env, oracle = followed(name, 4, autoreset="next_step", **options, **pairing)
    with env:
        assert (env.engine, env.backend) == (pairing["engine"], pairing["backend"])
        oracle.play(24)
        assert oracle.endings >= 4
        assert (env.spec.packed_size < env.spec.info_state_size) == (name != "undercut")


@pytest.mark.parametrize("pairing", OWN_PAIRINGS)
def test_seeds_snapshots_and_start_positions_serve_everywhere(pairing):
    with osv.make("shut_the_box", 5, seed=3, engine="python", backend="inline") as reference:
        expected = run_of(reference, 9)
        stored = pickle.dumps(reference.snapshot())
    env, oracle = followed("shut_the_box", 5, seed=3, autoreset="same_step", **pairing)
    with env:
        assert (env.engine, env.backend) == (pairing["engine"], pairing["backend"])
        assert run_of(env, 9) == expected
        runs = [play(env, env.restore(s), 9)[0] for s in (env.snapshot(), pickle.loads(stored))]
        assert runs[0] == runs[1]
    env, oracle = followed("take_away", 2, **{**pairing, "backend": "inline"})
    with env:
        oracle.reset(states=[oracle.game.new_initial_state().child(2), None])
        assert oracle.step([0, 0]).info_state.argmax(axis=1).tolist() == [17, 20]


class Corners:
    """What the examples lack, and where NumPy's and Numba's arithmetic would differ."""

    seat = np.dtype([("last", "u1"), ("before", "u1")])
    position = np.dtype([("count", "i1"), ("size", "f4"), ("seats", seat, 2)])

    def reset(self):
        pass

    def turn(self, legal):
        legal[0, 60:], legal[1, ::9] = True, self.count != 2  # A seat with no move.
        if self.count >= 6:
            return rules.TERMINAL
        return 1 if self.count == 3 else rules.SIMULTANEOUS

    def apply(self, action):
        self.count += 1 + action % 2

    def apply_joint(self, actions):
        self.count += 1 + actions[1] % 2
        self.size += 0.1
        for player in range(2):
            self.seats[player].before = self.seats[player].last
            self.seats[player].last = actions[player]

    def returns(self, out):
        out[0] = 1 + self.count * 100 * self.size  # Something is earned before the first move.
        out[1] = self.seats[1].last - self.seats[0].before

    def observe(self, player, out):
        self.count -= player  # This must not last.
        out[player, self.count] = self.size


@needs_numba
@needs_build
def test_the_rarer_corners_agree():
    declare = rules.game(
        "corners",
        players=2,
        actions=70,
        tensor_shape=(2, 9),
        max_moves=6,
        utility=(-9999, 9999),
        simultaneous=True,
    )
    declare(Corners)
    pyspiel.random_sim_test(pyspiel.load_game("corners"), 3, serialize=False, verbose=False)
    env, oracle = followed("corners", 8, engine="kernel", autoreset="next_step")
    with env:
        oracle.reset()
        rng = np.random.default_rng(0)
        for _ in range(20):
            batch = oracle.step([oracle.legal_actions(i, rng) for i in range(8)])
            for i in np.flatnonzero(batch.terminated):
                assert batch.episode_returns[i] == pytest.approx(oracle.episodes[i].state.returns())
        assert oracle.endings > 8


@needs_numba
@needs_build
def test_connect_four_written_this_way_is_openspiels():
    run_file(ROOT / "bench/my_connect_four.py")
    with osv.make("my_connect_four", 64) as ours, osv.make("connect_four", 64) as theirs:
        assert ours.engine == "kernel" and run_of(ours, 100) == run_of(theirs, 100)


@needs_build
@pytest.mark.parametrize("pairing", IN_PROCESS)
def test_the_search_solves_it(pairing):
    game = pyspiel.load_game("take_away")
    state = game.new_initial_state()
    for _ in range(4):
        state.apply_action(2)
    with osv.make(game, 3, **pairing) as env:
        env.reset(states=[state, state.child(1), state.child(2)])
        result = search.Searcher(env, simulations=400, noise=False, seed=0).run()
    assert result.actions.tolist() == [0, 2, 1]


@needs_build
def test_playouts_count_rewards_that_random_play_from_the_start_never_meets(tmp_path):
    define_counting(
        tmp_path,
        ("GOAL = 6", "GOAL = 50"),
        ("(8,), max_moves=9, utility=(-1, 1)", "(99,), max_moves=99, utility=(0, 20)"),
        ("step = stride(action)", "step = 1 if action or self.count >= 30 else GOAL"),
        ("self.count >= GOAL", "30 < self.count <= GOAL"),
        ("out[self.mover], out[1 - self.mover] = -1, 1", "out[0] = self.count - 30"),
    )
    state = pyspiel.load_game("counting").new_initial_state()
    assert state.get_game().get_type().reward_model == pyspiel.GameType.RewardModel.TERMINAL
    for _ in range(30):
        state.apply_action(1)
    with osv.make("counting", 1, engine="python") as env:
        env.reset(states=[state])
        assert search.Searcher(env, simulations=2).run().values.tolist() == [[20, 0]]


def test_workers_can_load_it_by_name_and_wrap_it():
    factories = [lambda: rl_environment.Environment("misere(game=take_away())")]
    with osv.make(factories, backend="process", start_method="spawn") as env:
        env.reset()
        for _ in range(7):
            batch = env.step([2])
    assert batch.rewards.tolist() == [[-1, 1]]


@needs_numba
@needs_build
def test_the_drop_in_gives_openspiels_time_steps():
    theirs = [rl_environment.Environment("shut_the_box") for _ in range(3)]
    for seed, env in enumerate(theirs):
        env.seed(seed)
    ours = copy.deepcopy(theirs)
    with osv.AsyncVectorEnv(ours, backend="inline") as vector:
        assert vector.engine == "kernel"
        steps = vector.reset()
        np.testing.assert_equal(steps, [env.reset() for env in theirs])
        actions = [each.observations["legal_actions"][0][0] for each in steps]
        expected = [env.step([action]) for env, action in zip(theirs, actions, strict=True)]
        np.testing.assert_equal(vector.step(actions)[0], expected)
