"""AsyncVectorEnv as a drop-in for SyncVectorEnv."""

import random
import warnings

import numpy as np
import pyspiel
import pytest
from beside_sync import assert_same, choose, play_beside_sync, seeded
from exactness import played_by
from helpers import NEXT_ENGINE, Scripted, needs_bridge, needs_build
from open_spiel.python import rl_agent, rl_environment
from open_spiel.python.algorithms import tabular_qlearner
from open_spiel.python.environments import catch
from open_spiel.python.games import kuhn_poker as python_kuhn
from open_spiel.python.vector_env import SyncVectorEnv

import open_spiel_vec as osv
from open_spiel_vec._system import native

Environment = rl_environment.Environment


class Shaped(Environment):
    def get_time_step(self):
        time_step = super().get_time_step()
        time_step.observations["info"] = {"moves": self.get_state.move_number()}
        return time_step._replace(rewards=[reward + 0.1 for reward in time_step.rewards])


class Counting:
    """Only looks like an Environment, and adds a value that float32 would round."""

    def __init__(self):
        self.wrapped, self.calls = Environment("kuhn_poker"), 0

    def __getattr__(self, name):
        return getattr(self.wrapped, name)

    def _mark(self, time_step):
        self.calls += 1
        time_step.observations["info_state"][0][0] = self.calls / 10
        return time_step

    def reset(self):
        return self._mark(self.wrapped.reset())

    def step(self, actions):
        return self._mark(self.wrapped.step(actions))


class ReversedState(python_kuhn.KuhnPokerState):
    last_info = "kept"

    def _legal_actions(self, player):
        return super()._legal_actions(player)[::-1]


class Reversed(python_kuhn.KuhnPokerGame):
    """A user's own game, with what rows cannot hold."""

    def new_initial_state(self):
        return ReversedState(self)


class LastOutcome:
    def seed(self, seed):
        pass

    def __call__(self, state):
        return state.legal_actions()[-1]


BUILDERS = {
    "chess": lambda: Environment("chess"),
    "leduc": lambda: Environment("leduc_poker", discount=0.9),
    "doubles": lambda: Environment("deep_sea"),
    "simultaneous": lambda: Environment("oshi_zumo", coins=4),
    "goofspiel": lambda: Environment("goofspiel", num_cards=3),
    "hidden-generator": lambda: Environment("negotiation"),
    "full-state": lambda: Environment("kuhn_poker", include_full_state=True),
    "observation": lambda: Environment(
        "kuhn_poker", observation_type=rl_environment.ObservationType.OBSERVATION
    ),
    "own-sampler": lambda: Environment("leduc_poker", chance_event_sampler=LastOutcome()),
    "subclass": lambda: Shaped("kuhn_poker"),
    "wrapper": Counting,
    "python": lambda: Environment(python_kuhn.KuhnPokerGame()),
    "own-python": lambda: Environment(Reversed()),
}
ON_COMPILED_ENGINES = {
    **dict.fromkeys(["chess", "leduc", "observation", "goofspiel"], "kernel"),
    **dict.fromkeys(["doubles", "simultaneous"], NEXT_ENGINE),
}


@pytest.mark.parametrize("kind", BUILDERS)
def test_every_value_matches_sync_vector_env(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Using the slower")
        envs = play_beside_sync(BUILDERS[kind], 5, 60, num_workers=2)
    engine = ON_COMPILED_ENGINES.get(kind, "python") if native.module() else "python"
    assert (envs.engine, envs.backend) == (engine, "process")


@needs_build
@pytest.mark.parametrize("backend", ["inline", "thread"])
@pytest.mark.parametrize(
    "game", ["2048", "hanabi", pytest.param("pig(winscore=8)", marks=needs_bridge)]
)
def test_seeded_samplers_deal_as_in_sync_past_the_end_of_their_words(game, backend):
    assert play_beside_sync(lambda: Environment(game), 2, 400, backend=backend).engine != "python"


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_an_env_that_is_reached_in_mid_episode_is_in_the_right_state(backend):
    sync, rng = SyncVectorEnv(seeded(BUILDERS["leduc"], 3)), random.Random(0)
    with osv.AsyncVectorEnv(seeded(BUILDERS["leduc"], 3), backend=backend) as envs:
        envs.reset()
        current = sync.reset()
        for step in range(40):
            ours, theirs = envs.envs[step % 3], sync.envs[step % 3]
            if step % 4 == 0:
                assert ours.get_state.history() == theirs.get_state.history()
            elif step % 7 == 0:
                ours.seed(step), theirs.seed(step)
            elif step == 18:
                ours._discounts = theirs._discounts = [0.5, 0.25]
            elif step == 25:
                ours._chance_event_sampler = theirs._chance_event_sampler = LastOutcome()
            outputs = [rl_agent.StepOutput(choose(each, rng, False), None) for each in current]
            expected = sync.step(outputs, True)
            result, current = envs.step(outputs, True), expected[0]
            assert_same(result[0], current), assert_same(result[3], expected[3])
        assert not hasattr(envs.envs[0], "absent")
        envs.reset()
        assert played_by(envs) == [envs.engine, "python", envs.engine]


@pytest.mark.parametrize("as_lists", [False, True])
def test_the_two_lists_of_a_step_share_nothing_that_can_change(as_lists):
    sync = SyncVectorEnv([Environment("tic_tac_toe")])
    with osv.AsyncVectorEnv("tic_tac_toe", 1, as_lists=as_lists, backend="inline") as envs:
        envs.reset(), sync.reset()
        after, _, _, (before,) = envs.step([4], reset_if_done=True)
    before.observations["info_state"][0][0] = 7
    before.observations["legal_actions"][1].clear()
    before.observations["serialized_state"].append(1)
    before.observations["mine"], before.rewards[0], before.discounts[0] = 1, 5, 5
    assert_same(after, [sync.envs[0].step([4])])


@pytest.mark.parametrize("build", [Environment, Shaped])
def test_openspiels_q_learner_builds_the_same_table(build):
    def keys(envs):
        np.random.seed(0)
        agents = [tabular_qlearner.QLearner(player, 121) for player in range(2)]
        (time_step,) = envs.reset()
        for _ in range(40):
            (time_step,) = envs.step([agents[time_step.current_player()].step(time_step)])[0]
        return list(agents[0]._q_values)

    with osv.AsyncVectorEnv([build("hex")], backend="inline") as envs:
        ours, views = keys(envs), envs.reset()[0].observations["info_state"]
    assert len(ours) == 20 and ours == keys(SyncVectorEnv([build("hex")]))
    assert type(views + 1) is np.ndarray and type(views.sum()) is np.float32


def test_an_env_with_no_game_inside():
    theirs = catch.Environment(seed=1)
    with osv.AsyncVectorEnv([catch.Environment(seed=1)]) as envs:
        assert_same(envs.reset(), [theirs.reset()])
        for _ in range(12):
            assert_same(envs.step([0])[0], [theirs.step([0])])


def test_envs_in_mid_episode_carry_on_and_fresh_ones_begin():
    def prepared():
        envs = seeded(BUILDERS["leduc"], 3)
        envs[0].reset()
        envs[1].reset(), envs[1].step([1])
        return envs

    outputs = [rl_agent.StepOutput(action=1, probs=None)] * 3
    sync = SyncVectorEnv(prepared())
    with osv.AsyncVectorEnv(prepared()) as envs:
        for _ in range(6):
            assert_same(envs.step(outputs)[0], sync.step(outputs)[0])


def test_changing_a_time_step_changes_no_other():
    sync = SyncVectorEnv([Environment("tic_tac_toe")])
    with osv.AsyncVectorEnv("tic_tac_toe", 1) as envs:
        envs.reset(), sync.reset()
        observations = envs.step([4])[0][0].observations
        observations["info_state"][...] = 7
        observations["legal_actions"][1].clear()
        sync.envs[0].step([4])
        assert_same(envs.reset([False]), sync.reset([False]))


def test_as_lists_gives_the_keys_that_tabular_agents_use():
    with osv.AsyncVectorEnv([Environment("tic_tac_toe")], as_lists=True) as envs:
        assert repr(envs.reset()[0]) == repr(Environment("tic_tac_toe").reset())


@needs_build
def test_a_compiled_engine_gives_the_same_time_steps():
    sync = SyncVectorEnv([Environment("chess") for _ in range(2)])
    with osv.AsyncVectorEnv("chess", 2, engine="kernel", backend="thread") as envs:
        assert_same(envs.reset(), sync.reset())
        assert_same(envs.reset([True, False]), sync.reset([True, False]))
        outputs = [rl_agent.StepOutput(action=2426, probs=None)] * 2
        assert_same(envs.step(outputs, True)[0], sync.step(outputs, True)[0])


def test_envs_reaches_the_real_environments():
    with osv.AsyncVectorEnv([lambda: Environment("tic_tac_toe")] * 2) as envs:
        assert envs.envs[0].is_turn_based and envs.envs[0]._game.num_distinct_actions() == 9
        envs.reset()
        envs.envs[1].step([4])
        envs.envs[1].label = "second"
        assert envs.envs[1].get_state.history() == [4] and envs.get_attr("label", 1) == ["second"]
        assert envs.reset([True, False])[1].observations["current_player"] == 1
        with pytest.raises(rl_environment.IllegalActionError):
            envs.step([4, 4])


def test_step_async_times_out_without_losing_the_step():
    with osv.AsyncVectorEnv([Scripted(), Scripted(delay=0.5)], num_workers=2) as envs:
        envs.reset()
        with pytest.raises(osv.UsageError, match="step_async"):
            envs.step_wait()
        envs.step_async(np.array([0, 1]))
        with pytest.raises(TimeoutError):
            envs.step_wait(0.05)
        with pytest.raises(osv.UsageError, match="in flight"):
            envs.reset([True, False])
        theirs = [Environment("tic_tac_toe") for _ in range(2)]
        expected = [(env.reset(), env.step([i]))[1] for i, env in enumerate(theirs)]
        assert_same(envs.step_wait()[0], expected)


def test_a_truncated_episode_is_last_but_keeps_its_discount():
    with osv.AsyncVectorEnv("tic_tac_toe", 1, max_episode_steps=1, backend="inline") as envs:
        envs.reset()
        (last,), _, dones, _ = envs.step([0])
        assert dones == [True] and last.discounts == [1.0, 1.0] and last.observations["truncated"]
        assert envs.step([None])[0][0].first()


def test_a_shared_sampler_deals_as_it_does_in_sync():
    def sharing():
        sampler = rl_environment.ChanceEventSampler(0)
        return [Environment("leduc_poker", chance_event_sampler=sampler) for _ in range(4)]

    with pytest.warns(RuntimeWarning, match="share one chance sampler"):
        envs = osv.AsyncVectorEnv(sharing(), num_workers=2)
    assert_same(envs.reset(), SyncVectorEnv(sharing()).reset())


def test_openspiels_ppo_learns_the_same_weights():
    torch = pytest.importorskip("torch")
    from open_spiel.python.pytorch import ppo

    def train(vector_env):
        torch.manual_seed(0), np.random.seed(0)
        envs = vector_env(seeded(lambda: Environment(pyspiel.load_game("catch")), 4))
        shape, game = envs.observation_spec()["info_state"], envs.envs[0]._game
        agent = ppo.PPO(
            shape,
            game.num_distinct_actions(),
            1,
            num_envs=4,
            steps_per_batch=16,
            agent_fn=ppo.PPOAgent,
        )
        time_steps = envs.reset()
        for _ in range(3):
            for _ in range(16):
                outputs = agent.step(time_steps)
                time_steps, rewards, dones, _ = envs.step(outputs, reset_if_done=True)
                agent.post_step(rewards, dones)
            agent.learn(time_steps)
        return torch.nn.utils.parameters_to_vector(agent.parameters())

    assert torch.equal(train(osv.AsyncVectorEnv), train(SyncVectorEnv))
