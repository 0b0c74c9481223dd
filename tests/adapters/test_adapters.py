from collections import UserDict

import numpy as np
import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import adapters, selfplay

gymnasium = pytest.importorskip("gymnasium")
Gym = adapters.gymnasium.GymnasiumVectorEnv
REPEATED_DILEMMA = "repeated_game(stage_game=matrix_pd(),num_repetitions=4)"


def lowest(observations, masks):
    return masks.argmax(axis=1)


def random_legal(masks, rng):
    return (masks * (1 + rng.random(masks.shape))).argmax(axis=1)


class LowestBot(pyspiel.Bot):
    """Plays from the state that it has been told of, to show that it is told everything."""

    def __init__(self, game, player):
        super().__init__()
        self.game, self.player = game, player

    def restart(self):
        self.state = self.game.new_initial_state()

    def inform_action(self, state, player, action):
        self.state.apply_action(action)

    def inform_actions(self, state, actions):
        self.state.apply_actions(actions)

    def step(self, state):
        assert self.state.history() == state.history()
        action = self.state.legal_actions(self.player)[0]
        if not state.is_simultaneous_node():
            self.state.apply_action(action)
        return action


class Reference(gymnasium.Env):
    """One learner against the lowest legal action, in plain pyspiel."""

    def __init__(self, game, seat, spaces):
        self.game, self.seat = game, seat
        self.observation_space, self.action_space = spaces
        recall = game.get_type().provides_information_state_tensor
        self.tensor = "information_state_tensor" if recall else "observation_tensor"

    def _run(self):
        state, reward = self.state, 0.0
        while state.current_player() >= 0 and state.current_player() != self.seat:
            state.apply_action(state.legal_actions()[0])
            reward += state.rewards()[self.seat]
        mask = np.zeros(self.action_space.n, bool)
        mask[state.legal_actions(self.seat)] = True
        return np.float32(getattr(state, self.tensor)(self.seat)), reward, {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        self.state = self.game.new_initial_state()
        view, self.early, info = self._run()
        return view, info

    def step(self, action):
        if self.state.is_simultaneous_node():
            self.state.apply_actions([action if p == self.seat else 0 for p in range(2)])
        else:
            self.state.apply_action(action)
        first, self.early = self.state.rewards()[self.seat] + self.early, 0
        view, later, info = self._run()
        return view, first + later, self.state.is_terminal(), False, info


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
@pytest.mark.parametrize("kind", ["policy", "bot"])
@pytest.mark.parametrize(
    ("name", "seat"),
    [
        ("dots_and_boxes", 1),
        ("tic_tac_toe", 0),
        (REPEATED_DILEMMA, 1),
        ("cliff_walking", 0),
    ],
)
def test_it_matches_gymnasiums_own_vector_env(name, seat, kind, mode):
    game, rng = pyspiel.load_game(name), np.random.default_rng(0)
    opponent = lowest if kind == "policy" else lambda player: LowestBot(game, player)
    ours = Gym(name, 4, opponent=opponent, seat=seat, autoreset_mode=mode)
    spaces = ours.single_observation_space, ours.single_action_space
    theirs = gymnasium.vector.SyncVectorEnv(
        [lambda: Reference(game, seat, spaces)] * 4, autoreset_mode=mode
    )
    (views, info), endings = ours.reset(seed=0), 0
    assert np.array_equal(views, theirs.reset()[0])
    for _ in range(40):
        actions = random_legal(info["action_mask"], rng)
        (*arrays, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        for array, other in zip(arrays, expected, strict=True):
            assert array.dtype == other.dtype and np.array_equal(array, other)
        assert arrays[0] in ours.observation_space
        assert np.array_equal(info["action_mask"], their_info["action_mask"])
        assert repr(info.get("final_obs")) == repr(their_info.get("final_obs"))
        endings += (ended := arrays[2]).sum()
        if mode.name == "DISABLED" and ended.any():
            with pytest.raises(osv.UsageError, match="reset_mask"):
                ours.step(actions)
            views, info = ours.reset(options={"reset_mask": ended})
            assert np.array_equal(views, theirs.reset(options={"reset_mask": ended})[0])
    assert endings > 4


def test_random_seats_and_opponents_repeat_for_a_seed_on_any_backend():
    def play(**options):
        envs = Gym("leduc_poker(players=3)", 30, **options)
        (views, info), trace = envs.reset(seed=4), []
        for _ in range(20):
            assert (views[np.arange(30), info["seat"]] == 1).all()  # The tensor names its player.
            views, rewards, *_, info = envs.step(lowest(views, info["action_mask"]))
            trace.append((views.tobytes(), rewards.tolist(), info["seat"].tolist()))
        envs.close()
        return trace

    trace = play(backend="inline")
    assert trace == play(backend="process", num_workers=2)
    assert {seats[0] for *_, seats in trace} == {0, 1, 2}


def test_gymnasiums_wrappers_work():
    wrappers, rng = gymnasium.wrappers.vector, np.random.default_rng(0)
    envs = wrappers.RecordEpisodeStatistics(Gym("tic_tac_toe", 64, seat=0), buffer_length=5000)
    wrapped = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
    _, info = wrapped.reset(seed=0)
    for _ in range(200):
        *_, info = wrapped.step(random_legal(info["action_mask"], rng))
    # Under random play, X wins 737 games in 1,260 and loses 363.
    assert np.mean(envs.return_queue) == pytest.approx(374 / 1260, abs=0.06)
    assert wrappers.DictInfoToList(envs).reset()[1][3]["action_mask"].all()


def test_bad_input_is_named_and_moves_nothing():
    for options, words in [
        ({"seat": 2}, "seat"),
        ({"packed": True}, "packed"),
        ({"observe_seat": "yes"}, "observe_seat"),
        ({"autoreset": 1}, "next_step"),
    ]:
        with pytest.raises(osv.UsageError, match=words):
            Gym("tic_tac_toe", 2, **options)
    with pytest.raises(selfplay.CheckpointError, match="opponent"):
        Gym("tic_tac_toe", 2, opponent="randm")
    envs = Gym("tic_tac_toe", 2, seat=1, opponent=lowest)
    envs.reset()
    with pytest.raises(osv.IllegalActionError, match="env 1"):
        envs.step([4, 0])
    for unordered in ({4: 0, 5: 0}, UserDict({4: 0, 5: 0}), {4, 5}):
        with pytest.raises(osv.UsageError, match="actions must be in a list"):
            envs.step(unordered)
    assert envs.step([4, 4])[4]["action_mask"].sum() == 12
    with pytest.raises(osv.UsageError, match="opponent must return 2"):
        Gym("tic_tac_toe", 2, seat=1, opponent=lambda views, masks: 0).reset()


def test_openspiels_own_bots_play():
    game = pyspiel.load_game("tic_tac_toe")
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    envs = Gym(
        game,
        4,
        seat=1,
        opponent=lambda: pyspiel.MCTSBot(game, evaluator, 2, 500, 10, True, 0, False),
    )
    (views, info), total = envs.reset(), 0
    for _ in range(8):
        views, rewards, *_, info = envs.step(lowest(views, info["action_mask"]))
        total += rewards.sum()
    assert total < -3


def test_sb3_sees_truncation_and_the_last_observation():
    pytest.importorskip("stable_baselines3")
    envs = adapters.sb3.SB3VecEnv(
        "tic_tac_toe", 1, seat=0, opponent=lowest, max_episode_steps=2, engine="python"
    )
    first = envs.reset()
    views, _, dones, (info,) = envs.step(np.array([4]))
    last = pyspiel.load_game("tic_tac_toe").new_initial_state().child(4).child(0)
    assert dones[0] and info["TimeLimit.truncated"] and np.array_equal(views, first)
    assert info["terminal_observation"].tolist() == last.observation_tensor(0)
    assert not envs.has_attr("absent")
    with pytest.raises(osv.UsageError, match="actions must be in a list"):
        envs.step(UserDict({4: 0}))
    with pytest.raises(osv.UsageError, match="indices must be in a list"):
        envs.get_attr("game", {0})
