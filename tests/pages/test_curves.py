import dataclasses

import numpy as np
import pytest
from helpers import ROOT

from open_spiel_vec.cli import main

pytest.importorskip("torch")

from open_spiel_vec._pages import curves
from open_spiel_vec._runs import checkpoint, metrics


def make_run(folder, seed, returns, algorithm="ppo", **settings):
    """`returns` are by steps, each with an interval of 0.25 to either side."""
    folder.mkdir(parents=True)
    run, _ = checkpoint.load(ROOT / "tests/data/run-v1")
    changes = {"seed": seed, "algorithm": algorithm, "settings": run.settings | settings}
    run = dataclasses.replace(run, **changes, counters={"steps": max(returns)}, columns=[])
    sheet = metrics.Metrics(folder, 0, run.columns)
    for steps, x in returns.items():
        figures = dict(zip(metrics.AGAINST_RANDOM, (x, x - 0.25, x + 0.25), strict=True))
        sheet.add({"steps": steps, "seconds": steps / 10, **figures})
    checkpoint.save(folder, run, {})


@pytest.fixture
def runs(tmp_path):
    make_run(tmp_path / "runs/a0", 0, {10: 0.0, 30: 1.0}, entropy=0.1)
    make_run(tmp_path / "runs/a1", 1, {10: 0.5, 20: 1.5, 30: 2.0, 40: 3.0}, entropy=0.1)
    make_run(tmp_path / "runs/b", 0, {10: -1.0, 20: -2.0}, entropy=0.2)
    make_run(tmp_path / "runs/c", 0, {10: 4.0}, "_$\\mine$", entropy=0.3)
    return tmp_path / "runs"


def test_seeds_share_a_line_with_a_band_and_labels_name_what_differs(runs):
    figure = curves.figure([runs, runs / "a0"], "steps", [])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "algorithm=ppo, entropy=0.1 (2 runs)",
        "algorithm=ppo, entropy=0.2 (1 run)",
        "algorithm=_$\\mine$ (1 run)",
    ]
    (axes,) = figure.axes
    np.testing.assert_allclose(axes.lines[0].get_data(), [[10, 20, 30, 40], [0.25, 1, 1.5, 3]])
    seeds, lone, _ = ({*map(tuple, x.get_paths()[0].vertices)} for x in axes.collections)
    assert seeds == {(10, 0), (10, 0.5), (20, 0.5), (20, 1.5), (30, 1), (30, 2), (40, 3)}
    assert lone == {(10, -1.25), (10, -0.75), (20, -2.25), (20, -1.75)}


def test_the_command_draws_old_runs_too_and_changes_none(runs, tmp_path):
    (sheet := runs / "b/metrics.csv").write_text(edited := sheet.read_text().replace(",", ";"))
    old, out = ROOT / "tests/data/run-v1", tmp_path / "new/a.svg"
    main(["plot", str(runs), str(old), f"--out={out}", "--x=seconds", "--metric=return_vs_random"])
    assert "entropy=0.2 (1 run)" in out.read_text() and sheet.read_text() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("runs --out=a.txt", "must end in"),
        ("absent --out=a.png", "holds no run"),
        ("runs --out=a.png --metric=luck", "no run has logged luck"),
    ],
)
def test_mistakes_are_named(runs, monkeypatch, capsys, words, message):
    monkeypatch.chdir(runs.parent)
    with pytest.raises(SystemExit):
        main(["plot", *words.split()])
    assert message in capsys.readouterr().err
