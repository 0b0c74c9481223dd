"""The learner knows its seat, and hears of every episode."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment

from open_spiel_vec import adapters

pytest.importorskip("stable_baselines3")
Gym, SB3 = adapters.gymnasium.GymnasiumVectorEnv, adapters.sb3.SB3VecEnv
HEADS_UP = "universal_poker(betting=limit,blind=1 2,firstPlayer=1 1,raiseSize=2 2,maxRaises=1 1)"


def lowest(views, masks):
    return masks.argmax(axis=1)


@pytest.mark.parametrize(
    ("game", "options", "added"),
    [
        ("breakthrough", {}, 2),
        ("tic_tac_toe", {}, 2),
        ("matrix_bos", {}, 2),
        ("pig(players=3)", {}, 3),
        ("breakthrough", {"seat": 1}, 0),
        ("breakthrough", {"seat": 1, "observe_seat": np.True_}, 2),
        ("breakthrough", {"observe_seat": False}, 0),
        ("chess", {}, 0),  # A plane says whose turn it is.
        ("go(board_size=5)", {}, 0),
        ("othello", {}, 0),  # Each sees its own discs first.
        ("kuhn_poker", {}, 0),
        ("catch", {}, 0),
    ],
)
def test_the_seat_is_added_only_where_the_learner_could_not_tell_it(game, options, added):
    size = rl_environment.Environment(game).observation_spec()["info_state"][0]
    envs = Gym(game, 16, **options)
    views, info = envs.reset(seed=0)
    assert views in envs.observation_space and views.shape == (16, size + added)
    assert SB3(game, **options).observation_space == envs.single_observation_space
    if added:
        assert np.array_equal(views[:, size:], np.eye(added)[info["seat"]])


def test_ready_made_envs_get_the_space_of_their_game():
    for game in ("breakthrough", "kuhn_poker"):
        assert (
            Gym([rl_environment.Environment(game)]).observation_space == Gym(game).observation_space
        )


def test_an_episode_that_is_cut_before_the_learner_moves_is_truncated():
    envs = Gym("tic_tac_toe", 1, seat=1, max_episode_steps=1)
    assert envs.reset()[1]["action_mask"].sum() == 1
    _, _, terminated, truncated, _ = envs.step([0])
    assert truncated[0] and not terminated[0]


def test_sb3_shows_pyspiels_tensor_and_the_seat_in_every_observation_and_info():
    game, envs = pyspiel.load_game("tic_tac_toe"), SB3("tic_tac_toe", 1, opponent=lowest, seed=0)

    def seen(moves, seat):
        state = game.new_initial_state()
        for move in range(moves):
            state.apply_action(move)
        return [*state.observation_tensor(seat), seat == 0, seat == 1]

    views, seats = envs.reset(), set()
    for _ in range(8):
        seats.add(seat := envs.reset_infos[0]["seat"])
        for moves in range(seat, 7, 2):
            assert views[0].tolist() == seen(moves, seat)
            views, _, _, (info,) = envs.step(np.array([moves]))
            assert info["seat"] == seat
        assert info["terminal_observation"].tolist() == seen(7, seat)
    assert seats == {0, 1}


def folders_mean_return(state):
    """Of seat 1, who takes its lowest action, against uniform play."""
    if state.is_terminal():
        return state.returns()[1]
    actions = state.legal_actions()
    if state.is_chance_node() or state.current_player() == 1:  # It folds, so no card matters.
        return folders_mean_return(state.child(actions[0]))
    return np.mean([folders_mean_return(state.child(action)) for action in actions])


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_an_episode_that_ends_before_the_learner_moves_is_one_step(mode):
    envs = Gym(HEADS_UP, 60, seat=1, opponent=lowest, autoreset=mode, backend="inline")
    state = pyspiel.load_game(HEADS_UP).new_initial_state()
    while not state.is_terminal():
        assert state.current_player() != 1
        state.apply_action(state.legal_actions()[0])
    info = envs.reset()[1]
    for _ in range(2):
        assert info["action_mask"][:, 0].all() and info["action_mask"].sum() == 60
        _, rewards, terminated, truncated, info = envs.step(np.zeros(60, int))
        assert terminated.all() and not truncated.any() and (rewards == state.returns()[1]).all()
        if mode == "next_step":
            _, rewards, terminated, _, info = envs.step(np.zeros(60, int))
            assert not rewards.any() and not terminated.any()
        elif mode == "disabled":
            info = envs.reset()[1]


def test_sb3s_statistics_count_the_hands_that_the_opponent_gives_up():
    envs, returns = SB3(HEADS_UP, 1000, seat=1, seed=0, backend="inline"), {}
    envs.reset()
    while len(returns) < 1000:
        for env, info in enumerate(envs.step(envs.action_masks().argmax(axis=1))[3]):
            if "episode" in info:
                returns.setdefault(env, info["episode"]["r"])
    exact = folders_mean_return(pyspiel.load_game(HEADS_UP).new_initial_state())
    assert np.mean(list(returns.values())) == pytest.approx(exact, abs=0.2)
