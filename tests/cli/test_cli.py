import json
import sys

import pyspiel
import pytest
from helpers import ON_WINDOWS, ROOT, run

from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec.cli import main


def test_games_lists_every_game_with_its_sizes_or_a_reason():
    done = run([sys.executable, "-m", "open_spiel_vec", "games"])
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert known_games.RECORDS.keys() & set(pyspiel.registered_names()) <= set(lines)
    assert lines["chess"].split()[1:5] == ["2", "4674", "1280", "turn-based"]
    assert "unsupported: tarok provides no tensor" in lines["tarok"]
    assert "OpenSpiel exception" not in done.stderr


def test_bench_compares_with_sync_vector_env(capsys):
    main(["bench", "kuhn_poker", "matrix_pd", "--num_envs=4", "--seconds=0.01", "--repeats=2"])
    printed = capsys.readouterr()
    assert printed.out.count("SyncVectorEnv") == printed.out.count("| make") == 2
    assert "matrix_pd" in printed.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bench", "ches"], "Did you mean"),
        (["bench"], "required: game"),
        (["bench", "go", "--num_envs=0"], "num_envs"),
        (["eval", "random", "--episodes=1.5"], "whole number"),
        (["games", "--import=nowhere"], "nowhere"),
        (["games", "--import=nowhere.py"], "no Python file"),
        (["bench", "kuhn"], "Did you mean 'kuhn_poker'"),
        (["dance"], "invalid choice"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(words, message, capsys):
    with pytest.raises(SystemExit) as info:
        main(words)
    assert info.value.code and message in capsys.readouterr().err


def test_the_throughput_benchmark_writes_its_figures(tmp_path):
    flags = [
        "--envs=4",
        "--scaling=" if ON_WINDOWS else "--scaling=8",  # Wine cannot say what memory is shared.
        "--seconds=0.01",
        "--repeats=2",
        f"--json={tmp_path / 'out'}",
    ]
    table = run([sys.executable, ROOT / "bench/throughput.py", "kuhn_poker", *flags]).stdout
    results = json.loads((tmp_path / "out").read_text())["results"]
    assert (
        "lean serial loop" in table and results[0]["ratio"] == 1 and len(results[0]["rates"]) == 2
    )
    assert ON_WINDOWS or "peak_megabytes" in results[-1]


@pytest.mark.parametrize(("word", "shown"), [("--version", "open-spiel-vec 0."), ("-h", "export")])
def test_it_says_what_it_is(word, shown, capsys):
    with pytest.raises(SystemExit) as ending:
        main([word])
    assert ending.value.code == 0 and shown in capsys.readouterr().out


def test_a_file_that_would_hide_a_module_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "json.py").touch()
    with pytest.raises(SystemExit):
        main(["games", f"--import={tmp_path / 'json.py'}"])
    assert "rename your file" in capsys.readouterr().err


def test_eval_prints_json_and_says_what_was_cut(capsys):
    words = ["eval", "--game=tic_tac_toe", "random", "--episodes=1e1", "--max_episode_steps=4"]
    main([*words, "--json"])
    seat = json.loads(capsys.readouterr().out)["seats"][1]
    assert (seat["cut"], seat["draw"]["mean"], seat["mean_return"]["mean"]) == (10, 0, None)
    main(words)
    assert "were cut at 4 steps" in capsys.readouterr().out
