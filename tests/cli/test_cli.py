import json
import sys

import pyspiel
import pytest
from helpers import ON_WINDOWS, ROOT, run

from open_spiel_vec.cli import main


def test_games_lists_every_game_with_its_sizes_or_a_reason():
    done = run([sys.executable, "-m", "open_spiel_vec", "games"])
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert {name for name in pyspiel.registered_names()} <= set(lines)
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
        (["bench"], "number of arguments"),
        (["bench", "go", "--num_envs=0"], "num_envs"),
        (["train", "go"], "--out"),
        (["dance"], "no command"),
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
