"""Learning from recorded games."""

import json
import random
import tracemalloc

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, needs_build
from training import SEARCHING, SMALL, assert_same_checkpoint, interrupt_at, rows_of, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import UsageError, selfplay
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._imitation import learner

pytestmark = pytest.mark.usefixtures("quick")
TINY = {"width": 8, "depth": 1, "batch_steps": 64, "minibatch_size": 32, "show_progress": False}


def record(path, name, count, choose=None):
    """Writes games by pyspiel alone. It returns each one's decisions, as the rows should be."""
    game, rng, lines, games = pyspiel.load_game(name), random.Random(0), [], []
    kind = (
        "information_state" if game.get_type().provides_information_state_tensor else "observation"
    )
    for _ in range(count):
        state, moves = game.new_initial_state(), []
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(rng.choice(state.legal_actions()))
                continue
            is_joint, joint = state.is_simultaneous_node(), []
            for seat in range(game.num_players()) if is_joint else [state.current_player()]:
                legal, view = state.legal_actions(seat), getattr(state, f"{kind}_tensor")(seat)
                joint.append(choose(state, rng) if choose else rng.choice(legal))
                moves.append((view, legal, seat, joint[-1], state.returns()))
            state.apply_actions(joint) if is_joint else state.apply_action(*joint)
        games.append([(*x[:4], np.subtract(state.returns(), x[4]).tolist()) for x in moves])
        lines.append(json.dumps({"game": name, "actions": state.history()}) + "\n")
    path.write_text("".join(lines))
    return games


@pytest.fixture
def handed(monkeypatch):
    """The records that the learner gets."""
    found, learn = [], learner.Learner.learn
    monkeypatch.setattr(learner.Learner, "learn", lambda *x: found.append(x[1]) or learn(*x))
    return found


def as_moves(rows, name):
    with osv.make(name) as env:
        views, masks = (
            env.spec.unpack(rows["view"].copy()),
            env.spec.unpack_mask(rows["mask"].copy()),
        )
    legal = [each.nonzero()[0].tolist() for each in masks]
    others = (rows[x].tolist() for x in ("seat", "action", "to_come"))
    return list(zip(views.tolist(), legal, *others, strict=True))


@pytest.mark.parametrize("name", ["leduc_poker", "goofspiel(num_cards=3)", "cliff_walking"])
def test_the_rows_are_pyspiels_decisions(name, tmp_path, handed):
    games = record(file := tmp_path / "a.jsonl", name, 6)
    selfplay.train(out=tmp_path / "run", records=file, held_out=0, steps=8, **TINY)
    assert as_moves(handed[0].taught, name) == [move for each in games for move in each]


def test_whole_games_are_held_out_with_their_copies_whatever_the_seed(tmp_path, handed):
    games = record(file := tmp_path / "a.jsonl", "othello", 12)
    file.write_text(file.read_text() * 2)
    for seed in (0, 1):
        selfplay.train(
            None, tmp_path / f"{seed}", records=file, seed=seed, steps=8, held_out=0.6, **TINY
        )
    assert all(map(np.array_equal, handed[0][:3], handed[1][:3]))
    parts = [as_moves(each, "othello") for each in handed[0][:3]]
    counts = [[part.count(each[20]) for part in parts] for each in games]
    assert all(parts) and all(sorted(each) == [0, 0, 2] for each in counts)


def test_it_predicts_a_rule_in_games_that_it_has_not_seen_and_self_play_goes_on(tmp_path, capsys):
    """Crosses take the centre, or the first free corner or cell. Noughts move at random."""

    def choose(state, rng):
        legal = state.legal_actions()
        return (
            rng.choice(legal)
            if state.current_player()
            else min(legal, key=lambda x: (x != 4, x % 2))
        )

    record(file := tmp_path / "a.jsonl", "tic_tac_toe", 400, choose)
    main(
        [
            "train",
            f"--records={file}",
            f"--out={(run := tmp_path / 'run')}",
            "--steps=12000",
            "--width=32",
        ]
    )
    share = float(rows_of(run)[-1]["held_out_accuracy"])
    printed = capsys.readouterr().err
    assert 0.4 < share < 0.75 and f"predicts {share:.1%}" in printed and "400 games" in printed
    state, policy = pyspiel.load_game("tic_tac_toe").new_initial_state(), selfplay.load_policy(run)
    assert policy.action_probabilities(state)[4] > 0.9
    values = policy.network(torch.tensor([state.observation_tensor()]), torch.tensor([0]))[1][0]
    assert values[0] > 0.3 > -0.3 > values[1]
    selfplay.train(out=tmp_path / "on", init=run, steps=64, learning_rate=0.0, **SMALL)
    torch.testing.assert_close(stored(tmp_path / "on")["policy"], stored(run)["policy"])


def test_a_network_that_learns_by_heart_does_not_play(tmp_path):
    record(file := tmp_path / "a.jsonl", "hex(board_size=3,plain_obs_tensor=true)", 30)
    options = {"network": "mlp", "learning_rate": 0.01, "held_out": 0.5, "batch_steps": 256}
    selfplay.train(None, tmp_path, records=file, steps=25_000, show_progress=False, **options)
    rows = rows_of(tmp_path)
    assert float(rows[-1]["policy_loss"]) < 1.1  # Guessing costs 1.7, as the moves are random.
    assert float(rows[-1]["held_out_loss"]) < 2.5


def test_bad_games_are_skipped_counted_and_listed(tmp_path, capsys):
    (folder := tmp_path / "games").mkdir()
    record(file := folder / "a.jsonl", "tic_tac_toe", 3)
    good = file.read_text()
    file.write_text(f'{good}{{"game": "tic_tac_toe", "actions": [4, 4]}}\nnonsense\n{good}')
    (folder / "empty.jsonl").touch()
    with pytest.warns(
        RuntimeWarning, match=r"skipped 3 .* game 4 of .*a.jsonl \(line 4\).*illegal"
    ):
        options = TINY | {"show_progress": True}
        selfplay.train(None, tmp_path / "run", records=[folder, file], steps=8, **options)
    assert "Records: 6 games" in capsys.readouterr().err
    _, second, third = (tmp_path / "run/skipped_games.txt").read_text().splitlines()
    assert "(line 5): it is no line of JSON" in second and "empty.jsonl holds no game" in third


@pytest.mark.parametrize(
    ("library", "name", "text", "network"),
    [
        ("chess", "a.pgn", '[Result "1-0"]\n\n1. e4 e5 1-0\n\n1. d4 *\n', "chess"),
        ("sgfmill", "a.sgf", "(;SZ[5]RE[B+R];B[cc];W[])(;SZ[5];B[bb])", "go"),
    ],
)
def test_resigned_and_unfinished_games(library, name, text, network, tmp_path, handed):
    pytest.importorskip(library)
    (file := tmp_path / name).write_text(text)
    selfplay.train(out=tmp_path / "run", records=file, held_out=0, steps=64, **TINY)
    rows, first = handed[0].taught, handed[0].taught["seat"][0]
    np.testing.assert_equal(rows["to_come"][:, first], [1, 1, np.nan])
    assert selfplay.load_policy(tmp_path / "run").run.network == network
    assert float(rows_of(tmp_path / "run")[-1]["policy_loss"]) < 5  # Go's network forbids the pass.


def test_a_resumed_run_ends_as_one_that_never_stopped(tmp_path):
    record(file := tmp_path / "a.jsonl", "tic_tac_toe", 30)
    options = {"records": file, "steps": 640, "held_out": 0.3, **TINY}
    selfplay.train(out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train(out=tmp_path / "cut", on_update=interrupt_at(320), **options)
    file.rename(moved := tmp_path / "b.jsonl")
    with pytest.raises(UsageError, match=r"no file or folder .*a\.jsonl"):
        selfplay.train(out=tmp_path / "cut", resume=True)
    selfplay.train(out=tmp_path / "cut", resume=True, records=moved, show_progress=False)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "cut")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"records": []}, "one or more files"),
        ({"records": 3}, "one or more files"),
        ({"records": "missing.pgn"}, "no file or folder"),
        ({"records": ROOT / "README.md"}, r"must name a .*\.jsonl file"),
        ({"records": None, "game": "nim", "algorithm": "imitation"}, "only imitation learns"),
        ({"algorithm": "ppo"}, "only imitation learns"),
        ({"opponent": "random"}, "no opponent"),
        ({"network": "recurrent"}, "cannot serve a network that has memory"),
        ({"gamma": 0.5}, "would do nothing"),
        ({"game": "nim"}, "no move to learn from.* a game of tic_tac_toe"),
        ({"game": "negotiation"}, "what chance has dealt"),
    ],
)
def test_mistakes_are_named_and_leave_no_run(options, words, tmp_path):
    record(file := tmp_path / "a.jsonl", "tic_tac_toe", 1)
    with pytest.raises(UsageError, match=words):
        selfplay.train(**{"out": tmp_path, "records": file, "steps": 8} | options)
    assert not (tmp_path / "checkpoint.safetensors").exists()


@pytest.mark.long
def test_memory_grows_only_by_the_packed_rows(tmp_path, handed):
    record(file := tmp_path / "a.jsonl", "othello", 20)
    text, peaks = file.read_text(), []
    for index, copies in enumerate((1, 1, 20)):
        file.write_text(text * copies)
        tracemalloc.start()
        selfplay.train(out=tmp_path / f"{index}", records=file, steps=8, held_out=0, **TINY)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1.5 * handed[2].taught.nbytes < 80 * len(handed[2].taught)


@pytest.mark.long
@needs_build
def test_two_ranks_learn_and_alphazero_goes_on(tmp_path):
    record(file := tmp_path / "a.jsonl", "connect_four", 60, lambda x, _: x.legal_actions()[0])
    assert selfplay.train(out=tmp_path, records=file, steps=3001, ranks=2, **TINY) == 3001
    assert float(rows_of(tmp_path)[-1]["held_out_accuracy"]) > 0.4
    assert selfplay.train(out=tmp_path / "on", init=tmp_path, steps=64, **SEARCHING)
