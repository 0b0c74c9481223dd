import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import adapters

pytest.importorskip("stable_baselines3")
Gym, SB3 = adapters.gymnasium.GymnasiumVectorEnv, adapters.sb3.SB3VecEnv
LOWEST = {"opponent": lambda views, masks: masks.argmax(axis=1), "engine": "python", "seat": 0}


def after(*moves):
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for move in moves:
        state.apply_action(move)
    return state


def legal(mask):
    return mask.nonzero()[0].tolist()


@pytest.mark.parametrize(
    ("move", "reached"),
    [
        (lambda envs: envs.env_method("set_state", after(4, 8), indices=1), (4, 8)),
        (lambda envs: envs.env_method("set_state", after(4), indices=1), (4, 0)),
        (lambda envs: envs.set_attr("_state", after(4, 8), indices=1), (4, 8)),
        (lambda envs: envs.env_method("step", [7], indices=1), (6, 0, 7, 1)),
        (lambda envs: envs.env_method("reset", indices=1), ()),
        (lambda envs: envs.env_method("seed", 3, indices=np.int64(1)), (6, 0)),
    ],
)
def test_sb3_follows_an_env_that_was_moved(move, reached):
    envs = SB3("tic_tac_toe", 2, **LOWEST)
    envs.reset()
    envs.step(np.array([6, 6]))
    move(envs)
    expected = [after(6, 0).legal_actions(), after(*reached).legal_actions()]
    assert list(map(legal, envs.action_masks())) == expected
    views, _, dones, (_, info) = envs.step(np.array([5, 5]))
    state = after(*reached, 5)
    seen = info["terminal_observation"] if dones[1] else views[1]
    assert seen.tolist() == state.child(state.legal_actions()[0]).observation_tensor(0)


def test_an_ending_that_follows_set_state_comes_with_the_next_step():
    envs = SB3("tic_tac_toe", 1, **LOWEST)
    envs.reset()
    envs.step(np.array([4]))
    envs.env_method("set_state", after(3, 0, 4, 1, 8))
    assert legal(envs.action_masks()[0]) == [0]
    views, rewards, dones, (info,) = envs.step(np.array([0]))
    assert dones[0] and rewards[0] == info["episode"]["r"] == -1 and info["episode"]["l"] == 1
    assert info["terminal_observation"].tolist() == after(3, 0, 4, 1, 8, 2).observation_tensor(0)
    assert views[0].tolist() == after().observation_tensor(0)


def test_a_simultaneous_game_is_followed():
    state = pyspiel.load_game("goofspiel(num_cards=4,points_order=descending)").new_initial_state()
    envs = Gym(state.get_game(), 2, seat=1, engine="python")
    envs.reset()
    state.apply_actions([0, 2])
    envs.call("set_state", state)
    views, info = envs.reset(options={"reset_mask": np.zeros(2, bool)})
    assert views[1].tolist() == state.information_state_tensor(1)
    assert legal(info["action_mask"][1]) == state.legal_actions(1)
    assert legal(envs.step([3, 3])[4]["action_mask"][1]) == [0, 1]


class Wrapper:
    """Has `set_state`, but no `get_time_step`."""

    def __init__(self):
        self.inner = rl_environment.Environment("tic_tac_toe")
        self.num_players = 2

    def __getattr__(self, name):
        if name not in ("reset", "step", "observation_spec", "set_state"):
            raise AttributeError(name)
        return getattr(self.inner, name)


def test_an_ended_env_goes_on_from_a_state_even_in_a_wrapper():
    envs = Gym([Wrapper()], **LOWEST)
    envs.reset()
    assert [envs.step([move])[2][0] for move in (3, 4, 5)] == [False, False, True]
    envs.call("set_state", after(4, 8))
    assert envs.step([2])[0][0].tolist() == after(4, 8, 2, 0).observation_tensor(0)


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_gymnasium_reaches_attributes(backend):
    envs = Gym("tic_tac_toe", 2, render_mode=None, backend=backend, num_workers=1, **LOWEST)
    envs.reset()
    envs.set_attr("tag", ["a", "b"])
    envs.set_attr("level", 3)
    assert envs.get_attr("tag") == envs.call("tag") == ("a", "b") and envs.call("level") == (3, 3)
    assert (
        envs.call("action_spec") == (rl_environment.Environment("tic_tac_toe").action_spec(),) * 2
    )
    assert envs.get_attr("render_mode") == (None, None)
    with pytest.raises(AttributeError, match="absent"):
        envs.get_attr("absent")
    with pytest.raises(ValueError, match="2 values"):
        envs.set_attr("tag", [1, 2, 3])
    envs.close()


@pytest.mark.parametrize("adapter", [Gym, SB3])
def test_the_only_render_mode_is_none(adapter):
    assert adapter("tic_tac_toe", render_mode=None).render_mode is None
    with pytest.raises(osv.UsageError, match="render_mode"):
        adapter("tic_tac_toe", render_mode="human")


def test_gymnasiums_spaces_sample_with_the_int8_mask():
    envs = Gym("tic_tac_toe", 4)
    info = envs.reset(seed=0)[1]
    for _ in range(12):
        assert np.array_equal(info["action_mask_int8"], info["action_mask"])
        info = envs.step(envs.action_space.sample(mask=tuple(info["action_mask_int8"])))[4]
