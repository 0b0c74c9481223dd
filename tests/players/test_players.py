"""Every kind of player, wherever a player is taken."""

import sys
from types import SimpleNamespace

import numpy as np
import pyspiel
import pytest
from exact_values import exact_return
from helpers import ROOT, run
from open_spiel.python import policy, rl_environment
from training import TINY, torch

import open_spiel_vec as osv
from open_spiel_vec import adapters, selfplay
from open_spiel_vec._players import RunPlayer
from open_spiel_vec.cli import main

pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.usefixtures("quick")
Gym = adapters.gymnasium.GymnasiumVectorEnv
KUHN, RUN = pyspiel.load_game("kuhn_poker"), ROOT / "tests/data/run-v1"


class FirstBot(pyspiel.Bot):
    def __init__(self, player):
        super().__init__()
        self.player = player

    def step(self, state):
        return state.legal_actions(self.player)[0]


class FirstActor(torch.nn.Module):
    def act(self, decisions):
        return torch.from_numpy(decisions.legal_mask.argmax(axis=1))


def first_players(game):
    """Each plays its lowest legal action."""
    return {
        "function": lambda views, masks: masks.argmax(axis=1),
        "bots": FirstBot,
        "actor": FirstActor(),
        "probabilities": SimpleNamespace(
            probabilities=lambda turn: turn.legal_mask.cumsum(axis=1) == 1
        ),
        "policy": policy.FirstActionPolicy(game),
    }


def exact_returns(ours, theirs, game=KUHN):
    return [exact_return(game, ours, theirs, seat) for seat in (0, 1)]


def assert_near(results, exact):
    for result, expected in zip(results, exact, strict=True):
        mean, low, high = result.mean_return
        assert abs(mean - expected) <= high - low < 0.3


@pytest.mark.parametrize("kind", ["function", "bots", "actor", "policy", "probabilities"])
@pytest.mark.parametrize("name", ["kuhn_poker", "goofspiel(num_cards=3)"])
def test_each_kind_earns_its_exact_return_on_either_side(name, kind):
    game = pyspiel.load_game(name)
    player = first_players(game)[kind]
    first, uniform = policy.FirstActionPolicy(game), policy.UniformRandomPolicy(game)
    for ours, theirs, exact in [
        (player, "random", exact_returns(first, uniform, game)),
        ("random", player, exact_returns(uniform, first, game)),
    ]:
        assert_near(selfplay.evaluate(ours, theirs, game=name, episodes=400), exact)


def test_a_compiled_policy_samples_by_its_weights():
    solver = pyspiel.CFRSolver(KUHN)
    for _ in range(50):
        solver.evaluate_and_update_policy()
    ours = solver.tabular_average_policy()
    exact = exact_returns(
        policy.pyspiel_policy_to_python_policy(KUHN, ours), first := policy.FirstActionPolicy(KUHN)
    )
    assert_near(selfplay.evaluate(ours, first, episodes=2000), exact)


def test_a_run_is_asked_once_for_all_its_envs(monkeypatch):
    loaded, sizes = selfplay.load_policy(RUN), []
    loaded.network.register_forward_hook(lambda net, inputs, _: sizes.append(len(inputs[0])))
    assert selfplay.evaluate(loaded, episodes=500) == selfplay.evaluate(RUN, episodes=500)
    assert sizes[0] == 500 and len(sizes) <= 4


@pytest.mark.parametrize("observation_type", [None, "observation"])
@pytest.mark.parametrize("source", ["kuhn_poker", KUHN, [lambda: rl_environment.Environment(KUHN)]])
def test_an_adapter_plays_a_run_on_the_runs_own_tensor(source, observation_type):
    if isinstance(source, list) and observation_type:
        source = [
            rl_environment.Environment(KUHN, observation_type=rl_environment.ObservationType(0))
        ]
        observation_type = None
    loaded, seen = selfplay.load_policy(RUN, greedy=True), set()
    options = {"observation_type": observation_type, "backend": "inline"}
    envs = Gym(source, opponent=loaded, seat=1, **options)
    for seed in range(12):
        envs.reset(seed=seed)
        *deal, action = envs.call("get_state")[0].history()
        state = KUHN.new_initial_state().child(deal[0]).child(deal[1])
        assert loaded.action_probabilities(state)[action] == 1
        seen.add(deal[0])
    assert len(seen) == 3


@pytest.mark.parametrize("opponent", [RUN, str(RUN), "mcts"])
def test_an_adapters_seed_repeats_its_opponents_luck(opponent):
    envs = adapters.sb3.SB3VecEnv("kuhn_poker", 64, opponent=opponent, seat=1)

    def views(seed):
        envs.seed(seed)
        return envs.reset().tolist()

    assert views(1) == views(1) != views(2)


@pytest.mark.parametrize("game", ["tic_tac_toe", "oshi_zumo(coins=3)"])
def test_an_actor_is_told_its_seats_and_envs(game):
    calls = []

    class Spy:
        def act(self, decisions):
            calls.append(decisions)
            return decisions.legal_mask.argmax(axis=1)

    envs = Gym(game, 16, opponent=Spy(), seed=0)
    info = envs.reset()[1]
    envs.step(info["action_mask"].argmax(axis=1))
    assert all((turn.players == 1 - info["seat"][turn.env_ids]).all() for turn in calls)
    assert calls[-1].env_ids.tolist() == list(range(16)) and len(set(calls[-1].players)) == 2


def test_a_model_with_some_other_act_is_still_called():
    class Model:
        def act(self, observation):
            raise AssertionError

        def __call__(self, views, masks):
            return masks.argmax(axis=1)

    assert Gym("tic_tac_toe", opponent=Model(), seat=1).reset()[1]["action_mask"].argmax() == 1


@pytest.mark.parametrize("player", [RUN, policy.UniformRandomPolicy(KUHN)])
@pytest.mark.parametrize("game", ["leduc_poker", "kuhn_poker(players=3)"])
def test_a_player_of_another_game_is_refused_by_name(player, game, tmp_path):
    for use in (
        lambda: selfplay.evaluate("random", player, game=game),
        lambda: selfplay.tournament({"a": "random", "b": player}, game=game),
        lambda: selfplay.train(game, tmp_path / "run", opponent=player),
        lambda: Gym(game, opponent=player),
        lambda: Gym([rl_environment.Environment(game)], opponent=player, backend="inline"),
    ):
        with pytest.raises(
            selfplay.CheckpointError, match=rf"another game: kuhn_poker.* not {game[:10]}"
        ):
            use()
    assert not (tmp_path / "run").exists()


def test_mistakes_are_named():
    for arguments, options, words in [
        (["random"], {}, "names a game"),
        ([None], {"game": "go"}, "one player"),
        ([3], {"game": "go"}, "the player must be"),
        (["random", "mcts"], {"game": "matrix_pd"}, "take turns"),
        (["random"], {"game": "go", "search": True}, "only a run"),
        ([lambda views, masks: np.zeros(len(views))], {"game": "go"}, "integers"),
        ([SimpleNamespace(probabilities=lambda x: ~x.legal_mask)], {"game": "go"}, "above zero"),
        ([SimpleNamespace(probabilities=lambda x: [1])], {"game": "go"}, r"shape \(2, 362\)"),
        ([lambda a, b, c: 0], {"game": "go"}, "the player must be"),
    ]:
        with pytest.raises(osv.UsageError, match=words):
            selfplay.evaluate(*arguments, episodes=2, **options)
    with pytest.raises(selfplay.CheckpointError, match="holds no run"):
        selfplay.evaluate(RUN, "mtcs")


def test_a_team_is_judged_with_itself(tmp_path):
    selfplay.train("tiny_hanabi", tmp_path, steps=64, **TINY)
    greedy = selfplay.load_policy(tmp_path, greedy=True)
    exact = exact_returns(greedy, greedy, greedy.game)
    assert_near(selfplay.evaluate(tmp_path, episodes=6000), exact)
    loaded, uniform = selfplay.load_policy(tmp_path), policy.UniformRandomPolicy(greedy.game)
    exact = exact_returns(loaded, uniform, greedy.game)
    assert_near(selfplay.evaluate(tmp_path, "random", greedy=False, episodes=4000), exact)


def test_players_that_are_no_runs_need_no_torch():
    source = """
import sys
from types import SimpleNamespace
sys.modules.update(torch=None, matplotlib=None)
import open_spiel_vec.adapters._versus
assert 'open_spiel_vec.selfplay' not in sys.modules
from open_spiel_vec import selfplay
print(selfplay.evaluate("mcts", game="tic_tac_toe", episodes=20)[0].win.mean)
"""
    assert float(run([sys.executable, "-c", source]).stdout) > 0.8


@pytest.mark.parametrize(
    ("game", "is_greedy"), [("tic_tac_toe", True), ("kuhn_poker", False), ("euchre", True)]
)
def test_one_rule_for_greed_holds_wherever_a_run_plays(game, is_greedy, tmp_path, monkeypatch):
    selfplay.train(game, run := tmp_path / "run", steps=64, **TINY)
    chose_best, act = [], RunPlayer.act

    def noted(player, turn, fractions):
        actions = act(player, turn, fractions)
        chose_best.extend(actions == player.weights(turn).argmax(axis=1))
        return actions

    monkeypatch.setattr(RunPlayer, "act", noted)
    loaded, against = selfplay.load_policy(run), {"opponent": run, "steps": 128, **TINY}
    for use in (
        lambda: selfplay.evaluate(run, episodes=20),
        lambda: selfplay.evaluate(loaded, run, episodes=20),
        lambda: selfplay.evaluate("random", loaded, episodes=20),
        lambda: selfplay.tournament({"a": run, "b": loaded}, episodes=20),
        lambda: selfplay.train(game, tmp_path / "exploiter", **against),
        lambda: Gym(game, 20, opponent=run, seat=1, seed=0).reset(),
        lambda: [main(["play", str(run), f"--seed={seed}"]) for seed in range(4)],
    ):
        chose_best.clear()
        use()
        assert len(chose_best) > 5 and all(chose_best) == is_greedy
    assert selfplay.evaluate(loaded, episodes=50) == selfplay.evaluate(run, episodes=50)
    chose_best.clear()
    selfplay.evaluate(selfplay.load_policy(run, greedy=not is_greedy), episodes=20)
    assert all(chose_best) != is_greedy
