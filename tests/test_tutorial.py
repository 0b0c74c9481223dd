"""Runs the code of the pages that a newcomer follows, in their order."""

import io
import re
import shlex

import pytest
from helpers import ROOT
from training import rows_of

from open_spiel_vec import selfplay
from open_spiel_vec.cli import main


def follow(page, with_commands):
    names, text = {"__name__": page}, (ROOT / f"docs/{page}.md").read_text()
    for kind, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if kind == "python":
            exec(code, names)
        elif with_commands and code.startswith("open-spiel-vec"):
            main(shlex.split(code)[1:])
    return names


def test_the_tutorial_ends_with_a_strong_agent(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("Bet\n"))
    names, printed = follow("tutorial", with_commands=True), capsys.readouterr().out
    assert names["hands"] == pytest.approx(100_000 / 2.25, rel=0.02)  # A random hand's mean length.
    assert float(re.search(r"exploitability: (\S+)", printed)[1]) < 0.05
    assert names["chances"][1] > 0.97 and "The game is over" in printed
    assert all((tmp_path / f"runs/kuhn/{name}.png").exists() for name in ("curve", "ratings"))


@pytest.mark.usefixtures("quick")
def test_the_page_on_own_networks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = follow("own-network", with_commands=False)
    assert type(selfplay.load_policy("runs/mine").network) is names["Mine"]
    assert float(rows_of(tmp_path / "runs/modest")[-1]["boasting"]) > 0
    last = rows_of(tmp_path / "runs/watched")[-1]
    assert int(last["steps"]) < 25_000 and float(last["largest_weight"]) > 0
