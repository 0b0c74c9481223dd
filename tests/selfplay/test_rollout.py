"""The rollout buffer against a slow calculation, one episode and one player at a time."""

import collections
import sys

import numpy as np
import pytest
from helpers import run

import open_spiel_vec as osv
from open_spiel_vec.selfplay import RolloutBuffer, decisions

GAMMA, LAMBDA = 0.9, 0.8


def slow_advantage(trail, index, known):
    """`trail` lists one seat's decisions in one episode. Only the `known` have an outcome yet."""
    total, weight = 0.0, 1.0
    for decision in trail[index:]:
        if decision["key"] not in known:
            break
        total += weight * (decision["reward"] + GAMMA * decision["next_value"] - decision["value"])
        weight *= GAMMA * LAMBDA
    return total


@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
@pytest.mark.parametrize(
    ("game", "limit"),
    [
        ("leduc_poker(players=3)", None),
        ("dots_and_boxes", 9),
        ("hanabi", 7),
        ("2048", 15),
        ("repeated_game(stage_game=matrix_pd(),num_repetitions=5)", None),
        ("markov_soccer", 6),
    ],
)
def test_advantages_match_a_slow_calculation(game, limit, autoreset):
    env, rng = (
        osv.make(game, 6, seed=0, max_episode_steps=limit, autoreset=autoreset),
        np.random.default_rng(0),
    )
    players = env.spec.num_players
    buffer = RolloutBuffer(6, players, gamma=GAMMA, gae_lambda=LAMBDA)
    trails, where, known, taken = collections.defaultdict(list), [], set(), set()

    def settle(trail, next_value):
        if trail:
            trail[-1]["next_value"] = next_value
            known.add(trail[-1]["key"])

    batch = env.reset()
    for step in range(1, 201):
        turn = decisions(batch)
        values, keys = rng.normal(size=len(turn.rows)), len(where) + np.arange(len(turn.rows))
        buffer.add_decisions(turn.env_ids, turn.players, values, keys=keys)
        for i, player, value, key in zip(turn.env_ids, turn.players, values, keys, strict=True):
            trail = trails[i, player]
            settle(trail, value)
            where.append((trail, len(trail)))
            trail.append({"key": key, "value": value, "reward": 0.0})
        chosen = [rng.choice(np.flatnonzero(mask)) for mask in turn.legal_mask]
        env.send(turn.as_actions(chosen), batch.env_ids)
        batch = env.recv(int(rng.integers(1, 7)))

        finals = rng.normal(size=batch.final_info_state.shape[:2])
        buffer.add_outcomes(batch, finals)
        ended = np.flatnonzero(batch.terminated | batch.truncated).tolist()
        for row, i in enumerate(batch.env_ids):
            for player in range(players):
                if trails[i, player]:
                    trails[i, player][-1]["reward"] += batch.rewards[row, player]
                if row in ended:
                    bootstrap = finals[ended.index(row), player] if batch.truncated[row] else 0
                    settle(trails.pop((i, player)), bootstrap)

        if step % 13 == 0:
            assert len(buffer) == len(known - taken)
            rollout = buffer.take()
            assert set(rollout["keys"]) == known - taken
            taken |= known
            expected = [slow_advantage(*where[key], known) for key in rollout["keys"]]
            assert rollout["advantages"] == pytest.approx(expected, abs=1e-4)
            assert rollout["returns"] == pytest.approx(expected + rollout["values"], abs=1e-4)
    assert len(taken) > 300


def test_misuse_is_named():
    buffer, env = RolloutBuffer(1, 2), osv.make("chess", max_episode_steps=1)
    for arguments, words in [
        (([0], [0, 1], [0.0]), "one entry"),
        (([0, 0], [1, 1], [0.0, 0.0]), "twice"),
        (([0], [-4], [0.0]), "integers below"),
    ]:
        with pytest.raises(osv.UsageError, match=words):
            buffer.add_decisions(*arguments)
    with pytest.raises(osv.UsageError, match="final_values"):
        buffer.add_outcomes(env.step(env.reset().sample_actions()))


def test_optional_packages_are_imported_only_when_used_and_name_their_extra():
    source = """
import sys
sys.modules.update(torch=None, gymnasium=None, stable_baselines3=None, ray=None, jax=None)
import open_spiel_vec as osv
from open_spiel_vec import adapters, selfplay
selfplay.RolloutBuffer(1, 2)
uses = [lambda: selfplay.train, lambda: adapters.gymnasium, lambda: adapters.sb3]
uses += [lambda: adapters.torchrl, lambda: adapters.jax]
for use in [*uses, lambda: osv.make("go", backend="ray")]:
    try:
        use()
    except ImportError as error:
        print(error)
"""
    lines = run([sys.executable, "-c", source]).stdout.splitlines()
    extras = ["train", "gymnasium", "sb3", "torchrl", "jax", "ray"]
    for line, extra in zip(lines, extras, strict=True):
        assert f"open_spiel_vec[{extra}]" in line


@pytest.mark.parametrize("game", ["leduc_poker", "oshi_zumo(coins=3)"])
def test_packed_rows_give_the_same_decisions(game):
    def rollout(packed):
        env, rng = osv.make(game, 6, seed=0, packed=packed), np.random.default_rng(0)
        batch, buffer = env.reset(), RolloutBuffer(6, 2)
        for _ in range(12):
            turn = decisions(batch)
            fields = {"views": turn.info_state, "masks": turn.legal_mask}
            buffer.add_decisions(turn.env_ids, turn.players, rng.random(len(turn.rows)), **fields)
            buffer.add_outcomes(batch := env.step(batch.sample_actions(rng)))
        return buffer.take(), env.spec

    (floats, spec), (packed, _) = rollout(False), rollout(True)
    packed |= {"views": spec.unpack(packed["views"]), "masks": spec.unpack_mask(packed["masks"])}
    assert len(floats["views"]) > 30 and all(np.array_equal(floats[k], packed[k]) for k in floats)


@pytest.mark.parametrize("game", ["leduc_poker(players=3)", "oshi_zumo(coins=3)"])
def test_sequences_hold_each_seats_decisions_in_order(game):
    env, rng = osv.make(game, 5, seed=0), np.random.default_rng(0)
    flat, cut = (RolloutBuffer(5, env.spec.num_players) for _ in range(2))
    batch, episodes, made, seen = env.reset(), np.zeros(5, int), 0, set()
    for step in range(1, 61):
        turn = decisions(batch)
        keys, values = made + np.arange(len(turn.rows)), rng.random(len(turn.rows))
        made, batch = made + len(keys), env.step(batch.sample_actions(rng))
        for buffer in (flat, cut):
            fields = {"keys": keys, "views": turn.info_state, "episodes": episodes[turn.env_ids]}
            buffer.add_decisions(turn.env_ids, turn.players, values, **fields)
            buffer.add_outcomes(batch)
        episodes += batch.terminated
        if step % 15:
            continue
        rows, sequences = flat.take(), cut.take(sequence_length=4)
        order = sorted(
            range(len(rows["keys"])),
            key=lambda i: (rows["env_ids"][i], rows["players"][i], rows["keys"][i]),
        )
        real = ~sequences["is_padding"]
        assert real[:, 0].all() and (real[:, :-1] >= real[:, 1:]).all() and not real.all()
        for name, column in rows.items():
            assert np.array_equal(sequences[name][real], column[order])
            assert not sequences[name][~real].any()
        for name in ("env_ids", "players"):
            assert (sequences[name] == sequences[name][:, :1])[real].all()
        columns = (sequences[name][real] for name in ("is_first", "env_ids", "players", "episodes"))
        for is_first, *episode in zip(*columns, strict=True):
            assert is_first == (tuple(episode) not in seen)
            seen.add(tuple(episode))
    assert cut.take(sequence_length=4)["views"].shape == (0, 4, env.spec.info_state_size)


def test_a_refused_take_loses_nothing():
    buffer = RolloutBuffer(1, 1)
    assert buffer.take(sequence_length=2)["is_padding"].shape == (0, 2)
    for _ in range(2):
        buffer.add_decisions([0], [0], [0.0], is_first=[7])
    for length, words in [(0, "sequence_length"), (1.5, "sequence_length"), (2, "is_first")]:
        with pytest.raises(osv.UsageError, match=words):
            buffer.take(sequence_length=length)
    assert buffer.take()["is_first"].tolist() == [7]
