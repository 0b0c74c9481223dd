import numpy as np
import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import adapters

pytest.importorskip("torchrl")

import torch
from torchrl import collectors, envs

torch.set_num_threads(1)
Env = adapters.torchrl.TorchRLEnv
GAMES = ["tic_tac_toe", "kuhn_poker(players=3)", "oshi_zumo(coins=3)", "catch"]


@pytest.mark.parametrize("groups", list(envs.MarlGroupMapType))
@pytest.mark.parametrize("game", GAMES)
def test_it_passes_torchrls_own_check(game, groups):
    env = Env(game, 3, group_map=groups)
    envs.check_env_specs(env, break_when_any_done="both")
    env.close()


@pytest.mark.parametrize("name", ["tic_tac_toe", "oshi_zumo(coins=3)", "dots_and_boxes"])
def test_a_collectors_steps_replay_in_pyspiel(name):
    game, limit, ends = pyspiel.load_game(name), 8, 0
    env = Env(name, 4, max_episode_steps=limit)
    collector = collectors.Collector(env, frames_per_batch=120, total_frames=120)
    (data,) = collector
    for trail in data:
        state, moves = game.new_initial_state(), 0
        for step in trail:
            agents, legal = step["agents"], list(map(state.legal_actions, range(2)))
            assert step["current_player"] == state.current_player()
            assert agents["mask"].tolist() == list(map(bool, legal))
            allowed = [np.flatnonzero(mask).tolist() for mask in agents["action_mask"]]
            assert allowed == [each or [0] for each in legal]
            assert agents["observation"].tolist() == list(map(state.observation_tensor, range(2)))
            if state.is_simultaneous_node():
                state.apply_actions(agents["action"].tolist())
            else:
                state.apply_action(agents["action"][state.current_player()].item())
            after, moves = step["next"], moves + 1
            assert after["agents", "reward"][:, 0].tolist() == state.rewards()
            assert after["agents", "observation"][1].tolist() == state.observation_tensor(1)
            assert after["terminated"] == state.is_terminal()
            assert after["done"] == (state.is_terminal() or moves == limit)
            if after["done"]:
                state, moves, ends = game.new_initial_state(), 0, ends + 1
    collector.shutdown()
    assert ends >= 12


def test_ended_envs_wait_for_the_others_and_earn_nothing_more():
    env, totals = Env("tic_tac_toe", 16), 0
    data = env.reset()
    for _ in range(9):
        data = env.rand_step(data)
        totals, data = totals + data["next", "agents", "reward"].abs(), envs.step_mdp(data)
    assert data["done"].all() and totals.max() == 1 and not data["agents", "mask"].any()
    data = env.reset(data.set("_reset", torch.arange(16)[:, None] < 5))
    assert data["done"][:, 0].tolist() == [False] * 5 + [True] * 11


def test_a_seed_deals_as_make_does_through_a_transform():
    env = envs.TransformedEnv(Env("leduc_poker", 6), envs.StepCounter())
    env.set_seed(5)
    expected = osv.make("leduc_poker", 6, seed=5, players="all").reset().info_state
    assert np.array_equal(env.reset()["agents", "observation"], expected)
    assert env.rollout(30, break_when_any_done=False)["next", "done"].sum() > 20


def test_reset_takes_a_seed():
    env = envs.TransformedEnv(Env("hearts", 3), envs.StepCounter())
    env.set_seed(1)
    expected = osv.make("hearts", 3, seed=5, players="all").reset().info_state
    assert np.array_equal(env.reset(seed=np.int64(5))["agents", "observation"], expected)
    assert not np.array_equal(env.reset()["agents", "observation"], expected)


def test_set_seed_reaches_each_env_at_its_own_next_reset():
    env, flags = Env("hearts", 3), torch.tensor([[False], [True], [False]])
    data = env.reset()
    env.set_seed(5)
    data = env.reset(env.reset(data.set("_reset", flags)).set("_reset", ~flags))
    expected = osv.make("hearts", 3, seed=5, players="all").reset().info_state
    assert np.array_equal(data["agents", "observation"], expected)


def test_two_collectors_with_one_seed_agree():
    def collect(seed):
        # The first position has no chance in it, but the dice of that episode must be seeded too.
        collector = collectors.Collector(Env("pig(winscore=8)", 4), frames_per_batch=120)
        collector.set_seed(seed)
        torch.manual_seed(0)
        data = next(iter(collector))
        collector.shutdown()
        assert data["next", "done"].any()
        return data["agents", "observation"].tolist()

    assert collect(1) == collect(1) != collect(2)


def masking(env):
    return envs.TransformedEnv(
        env, envs.ActionMask(("agents", "action"), ("agents", "action_mask"))
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda env: env(),
        lambda env: env(device="cpu"),
        lambda env: masking(env()),
        lambda env: envs.TransformedEnv(env(), envs.StepCounter()),
        lambda env: masking(envs.SerialEnv(2, env)),
        lambda env: envs.SerialEnv(2, env),
        lambda env: envs.SerialEnv(2, [env, env]),
    ],
)
def test_torchrls_random_actions_are_legal(build):
    env = build(lambda **options: Env("tic_tac_toe", 3, **options))
    is_serial = isinstance(env, envs.TransformedEnv) and isinstance(env.base_env, envs.SerialEnv)
    agents = env.rollout(12, break_when_any_done=is_serial)["agents"]
    assert agents["action_mask"].gather(-1, agents["action"][..., None]).all()
    assert len(agents["action"].unique()) > 5
    if isinstance(
        env, envs.SerialEnv
    ):  # The recorded action is the one that was played: its cell is then taken.
        steps = env.rollout(3)
        taken = steps["next", "agents", "observation"][..., :9].gather(
            -1, steps["agents", "action"][..., None]
        )
        assert not taken[steps["agents", "mask"]].any()
    env.close()


def test_mistakes_are_named():
    for options in ({"group_map": {"a": ["player_0"]}}, {"packed": True}):
        with pytest.raises(osv.UsageError, match=next(iter(options))):
            Env("tic_tac_toe", **options)
    env = Env("tic_tac_toe", 2)
    for arguments in ({"seed": -1}, {"seed": {1, 2}}, {"options": {}}):
        with pytest.raises(osv.UsageError, match=next(iter(arguments))):
            env.reset(**arguments)
    data = env.reset()
    with pytest.raises(osv.UsageError, match="integers of shape"):
        env.step(data)
    with pytest.raises(osv.IllegalActionError):
        env.step(data.set(("agents", "action"), torch.full((2, 2), 9)))
