"""A search of your own game rests on nothing that was only guessed about it."""

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from own_games import COUNTING, needs_numba, run_file
from searching import Projection, as_lists, exact_returns, standing_at

import open_spiel_vec as osv
from open_spiel_vec import rules, search, selfplay

pytestmark = needs_build
SLOW = [needs_numba, pytest.mark.long]
DOORS, RARE_DOOR, KNOCKS = 50, 7, 4


def register_rare_fine():
    @rules.game(
        "rare_fine",
        players=1,
        actions=DOORS,
        tensor_shape=(KNOCKS + 2,),
        max_moves=KNOCKS + 1,
        utility=(-1, 1),
        chance_outcomes=2,
    )
    class RareFine:
        """One path in 125,000 pays -1. A move later it offers 1 at once, or 2 after a toss."""

        position = np.dtype([("knocks", "i1"), ("stage", "i1"), ("score", "i1")])

        def reset(self):
            self.stage = 0

        def turn(self, legal):
            legal[: DOORS if self.knocks < KNOCKS else 2] = True
            return (0, rules.CHANCE, rules.TERMINAL)[self.stage]

        def chance(self, out):
            out[:] = 0.5

        def apply(self, action):
            if self.stage == 1:
                self.score, self.stage = self.score + 2, 2
            elif self.knocks == KNOCKS:
                self.score, self.stage = self.score + (action == 0), 2 - action
            elif action == RARE_DOOR:
                self.knocks += 1
                self.score = -1 if self.knocks >= KNOCKS - 1 else 0
            else:
                self.stage = 2

        def returns(self, out):
            out[0] = self.score

        def observe(self, player, out):
            out[self.knocks] = 1


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize("engine", ["python", pytest.param("kernel", marks=SLOW)])
def test_a_reward_on_a_rare_path_gives_no_false_proof(engine, algorithm):
    register_rare_fine()
    guessed = pyspiel.load_game("rare_fine").get_type().reward_model
    assert guessed == pyspiel.GameType.RewardModel.TERMINAL
    paths = [[RARE_DOOR] * KNOCKS, [RARE_DOOR] * (KNOCKS - 2)]
    with standing_at("rare_fine", *paths, engine=engine, backend="inline") as env:
        options = {"algorithm": algorithm, "simulations": 2000, "noise": False, "seed": 0}
        found = search.Searcher(env, **options).run(details=True)
        best = [exact_returns(state)[0] - state.returns()[0] for state in env.get_states()]
    assert found.actions[0] == 1 and best == [2, 1]
    for value, exact, is_proven in zip(found.values[:, 0], best, found.is_proven, strict=True):
        assert value == exact or not is_proven


@pytest.mark.parametrize("simulations", [8, 100])
def test_a_rival_is_not_taken_for_a_partner_where_zero_sum_was_left_out(tmp_path, simulations):
    torch = pytest.importorskip("torch")
    from open_spiel_vec._networks import evaluator

    class KnowsTheMoversValue(torch.nn.Linear):
        """As PPO would learn it: whoever is a multiple of 3 from the goal loses."""

        memory_size, reads_lists = 0, False

        def forward(self, views, seats):
            values = 0.9 - 1.8 * (views.argmax(dim=1) % 3 == 0)
            return torch.zeros(len(views), 2), values[:, None] * torch.eye(2)[seats]

    path = tmp_path / "counting.py"
    longer = COUNTING.replace("GOAL = 6", "GOAL = 60").replace("max_moves=9", "max_moves=60")
    path.write_text(longer.replace("(8,)", "(62,)"))
    run_file(path)
    counts = [count for count in range(12) if count % 3]
    with standing_at("counting", *([0] * x for x in counts), engine="python") as env:
        game = pyspiel.load_game("counting")
        judge = evaluator.Evaluator(game, env.spec, KnowsTheMoversValue(1, 1), False)
        found = search.Searcher(env, judge, simulations=simulations, noise=False).run()
    assert found.actions.tolist() == [2 - count % 3 for count in counts]


@needs_numba
def test_a_search_deals_your_own_game_anew():
    game, rest = pyspiel.load_game("high_card"), [0, 1, 2, 3, 5, 6, 8, 9, 11]
    hands = [[4, *x[:3], 7, *x[3:6], 10, *x[6:]] for x in (rest, rest[::-1])]
    for plays_out in (True, False):
        results = []
        for deal in hands:
            with standing_at("high_card", deal, backend="inline") as env:
                evaluate = None if plays_out else Projection(env.spec)
                results.append(as_lists(search.Searcher(env, evaluate, seed=0).run()))
        assert results[0] == results[1] and sum(results[0]["visits"][0]) > 90
    assert selfplay.evaluate("mcts", game=game, episodes=300).pooled.mean_return.low > 0


def test_your_own_game_without_redeal_is_refused(tmp_path):
    path = tmp_path / "counting.py"
    path.write_text(COUNTING.replace("max_moves=9", "max_moves=9, hidden_information=True"))
    run_file(path)
    refusal = pytest.raises(osv.UnsupportedGameError, match="needs Numba and `redeal`")
    with osv.make("counting", engine="python") as env, refusal:
        search.Searcher(env)
