"""The snapshot format: both versions, JSON, and damage."""

import base64
import contextlib
import copy
import json
import pickle
import pickletools
import random

import open_spiel.python.games  # noqa: F401
import pyspiel
import pytest
from helpers import ENGINES, PAIRINGS, ROOT, as_bytes, play
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec.snapshot import from_json, to_json

VERSION_1 = json.loads((ROOT / "tests/data/snapshots-v1.json").read_text())
ODD_VALUES = [None, True, -2, 3, 2**31, 2**70, 0.5, "", "x", "é", b"x", [], [[]], [-5], [9999], {}]


def edited(game, **position):
    """Version 1 has no checksum, so it shows what the other checks catch."""
    stored = copy.deepcopy(VERSION_1[game])
    stored["envs"][0]["position"].update(position)
    return stored


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


@pytest.mark.parametrize(
    ("stored", "game"),
    [
        *((game, game) for game in VERSION_1),
        ("hanabi", "hanabi(players=2,colors=5)"),
        ("hanabi(players=2,hand_size=5)", "hanabi"),
        ("hex(board_size=5)", "hex(num_rows=5,num_cols=5)"),
        ("hex(num_rows=5,num_cols=5)", "hex(board_size=5)"),
        ("misere(game=hex(board_size=5))", "misere(game=hex(num_rows=5,num_cols=5))"),
        ("misere(game=go(board_size=5))", "misere(game=go(board_size=5,max_game_length=50))"),
        ("goofspiel(num_cards=9)", "goofspiel(num_cards=9,num_turns=9)"),
    ],
)
def test_version_1_restores_into_every_spelling(stored, game):
    env, snapshot = osv.make(game, backend="inline"), from_json(VERSION_1[stored])
    for each in (snapshot, from_json(to_json(snapshot))):
        env.restore(each)
        assert env.get_states()[0].history() == VERSION_1[stored]["envs"][0]["position"]["history"]


@pytest.mark.parametrize(
    ("stored", "game"),
    [("hanabi", "hanabi(max_life_tokens=2)"), ("hex(board_size=5)", "hex(board_size=5,swap=true)")],
)
def test_version_1_restores_into_no_other_game(stored, game):
    with pytest.raises(osv.UsageError, match="another game"):
        osv.make(game).restore(from_json(VERSION_1[stored]))


def test_json_keeps_all_and_needs_no_pickle():
    env = osv.make([rl_environment.Environment("leduc_poker")], backend="inline")
    batch = env.reset()
    stored = json.loads(json.dumps(to_json(env.snapshot())))
    expected = play(env, batch, 20)[0]
    assert play(env, env.restore(from_json(stored)), 20)[0] == expected

    changed = pyspiel.load_game("python_tic_tac_toe").new_initial_state()
    changed.board[1, 1] = "x"
    env = osv.make("python_tic_tac_toe", backend="inline")
    expected = as_bytes(env.reset(states=[changed]))
    assert as_bytes(env.restore(pickle.loads(pickle.dumps(env.snapshot())))) == expected
    with pytest.raises(osv.UsageError, match="only pickle"):
        to_json(env.snapshot())
    with pytest.raises(osv.UsageError, match="pickled state"):
        from_json(env.snapshot().__getstate__())


@pytest.mark.parametrize("game", ["python_tic_tac_toe", "chess"])
def test_no_root_in_json_is_unpickled(game, monkeypatch):
    pickled, calls = pickle.dumps({}), []
    text = f"history=\nmove_number=0\n__dict__={base64.b64encode(pickled).decode()}"
    env = osv.make(game, backend="inline")
    monkeypatch.setattr(pickle, "loads", calls.append)
    for root in (text, pickled):
        with pytest.raises(osv.UsageError, match="damaged"):
            env.restore(from_json(edited(game, root=root)))
    assert not calls


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_wrong_move_or_root_changes_no_env(pairing):
    with osv.make("chess", 2, **pairing) as env:
        env.step(env.reset().sample_actions(0))
        before = to_json(env.snapshot())
        for damage in [{"history": [3568]}, {"history": [99999]}, {"root": "8/8 w"}, {"seed": 1}]:
            stored = edited("chess", **damage)
            stored.update(envs=VERSION_1["chess"]["envs"] + stored["envs"], picks=[0, 1])
            snapshot = from_json(stored)
            for _ in range(2):
                with pytest.raises(osv.UsageError, match="damaged"):
                    env.restore(snapshot)
            assert to_json(env.snapshot()) == before
        assert env.restore(snapshot[[0, 0]]).episode_lengths.tolist() == [3, 3]


def test_a_joint_move_is_checked_whole():
    game = "goofspiel(num_cards=9)"
    history = VERSION_1[game]["envs"][0]["position"]["history"]
    for wrong in (history[:2], [history[0], 9, 0], history[:4] + history[1:3]):
        with pytest.raises(osv.UsageError, match="joint move"):
            osv.make(game).restore(from_json(edited(game, history=wrong)))


def test_no_flipped_bit_restores_other_rows():
    env = osv.make("chess", seed=0, backend="inline")
    env.step(env.reset().sample_actions(0))
    whole, expected = pickle.dumps(env.snapshot()), to_json(env.snapshot())
    rng, refusals = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(whole)
        data[rng.randrange(whole.index(b"version"), len(whole))] ^= 1 << rng.randrange(8)
        if [op.name for op in opcodes(data)] != [op.name for op in opcodes(whole)]:
            continue  # Pickle's own reader may do anything with a broken program.
        try:
            env.restore(pickle.loads(data))
        except (osv.UsageError, pickle.UnpicklingError, TypeError) as error:
            refusals += isinstance(error, osv.UsageError)
        assert to_json(env.snapshot()) == expected
    assert refusals > 800


@pytest.mark.parametrize("engine", ENGINES)
def test_any_value_anywhere_is_refused_or_plays(engine):
    env, rng = osv.make("chess", engine=engine, backend="inline"), random.Random(0)
    env.reset()
    for _ in range(400):
        stored, before = copy.deepcopy(VERSION_1["chess"]), to_json(env.snapshot())
        holder, key = rng.choice(list(places(stored)))
        if rng.random() < 0.1:
            del holder[key]
        else:
            holder[key] = rng.choice(ODD_VALUES)
        try:
            batch = env.restore(from_json(stored))
        except osv.UsageError:
            assert to_json(env.snapshot()) == before
        else:
            env.step(batch.sample_actions(0))
    for stored in ODD_VALUES:
        with pytest.raises(osv.UsageError, match="damaged"):
            from_json(stored)


def opcodes(data):
    with contextlib.suppress(ValueError):
        return [op for op, _, _ in pickletools.genops(bytes(data))]
    return []
