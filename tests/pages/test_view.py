import base64
import json
import re
import zlib

import pyspiel
import pytest
from browsing import random_game, write_games
from helpers import ROOT

from open_spiel_vec import selfplay
from open_spiel_vec._pages import replay
from open_spiel_vec.cli import main


def games_in(html):
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])
    return [x | json.loads(zlib.decompress(base64.b64decode(x["packed"]))) for x in data["games"]]


@pytest.mark.parametrize("name", ["backgammon", "leduc_poker", "goofspiel(num_cards=3)"])
def test_the_positions_are_pyspiels(tmp_path, name):
    last = random_game(name)
    (shown,) = games_in(selfplay.view(write_games(tmp_path / "a.jsonl", [last])).html)
    state, texts, actions = last.get_game().new_initial_state(), [], iter(last.history())
    for action in actions:
        texts += [str(state)] * (not state.is_chance_node())
        if state.is_simultaneous_node():
            state.apply_actions([action, next(actions)])
        else:
            state.apply_action(action)
    assert [frame["text"] for frame in shown["views"]["all"]] == [*texts, str(last)]
    assert shown["returns"] == last.returns()


def test_a_search_shows_the_winning_move_and_its_value(tmp_path):
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for action in (0, 3, 1, 4, 8):  # The last misses a win.
        state.apply_action(action)
    (shown,) = games_in(selfplay.view(write_games(tmp_path / "a.jsonl", [state]), "mcts").html)
    (advice,) = shown["views"]["all"][4]["advice"]
    assert advice["moves"][0]["id"] == 2 and advice["moves"][0]["share"] > 0.5
    assert 8 in [move["id"] for move in advice["moves"]] and advice["value"] > 0.5


def test_pgn_and_sgf_keep_their_players_and_results(tmp_path):
    pytest.importorskip("chess"), pytest.importorskip("sgfmill")
    (tmp_path / "a.pgn").write_text('[White "W"]\n[Black "B"]\n[Result "1-0"]\n\n1. e4 c5 1-0\n')
    (tmp_path / "a.sgf").write_text("(;GM[1]SZ[9]PB[B]PW[W]RE[W+R];B[cc];W[gg])")
    for file, names in {"a.pgn": ["e4", "c5"], "a.sgf": ["B c7", "W g3"]}.items():
        (shown,) = games_in(selfplay.view(tmp_path / file).html)
        assert shown["players"] == ["B", "W"] and shown["returns"] == [-1, 1]
        assert [x["name"] for frame in shown["views"]["all"] for x in frame["last"]] == names


def test_the_command_names_a_damaged_line_and_the_part_that_it_took(tmp_path, capsys, monkeypatch):
    file = write_games(tmp_path / "a.jsonl", [random_game("kuhn_poker", x) for x in range(9)])
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines[:2], lines[2][:20], *lines[3:]]))
    out = tmp_path / "new" / "a.html"
    main(["view", str(file), f"--out={out}", "--first=2", "--count=4"])
    assert [each["number"] for each in games_in(out.read_text("utf-8"))] == [2, 4, 5]
    told = capsys.readouterr().err
    assert "(line 3)" in told and "games 2 to 5" in told and "--first=6" in told
    monkeypatch.setattr(replay, "_MOST_BYTES", 1)
    assert "games 1 to 1 " in selfplay.view(file).notes[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.jsonl --out=a.jsonl", "must end in .html"),
        ("absent.jsonl --out=a.html", "cannot read"),
        ("a.txt --out=a.html", ".pgn or .sgf or .jsonl"),
        ("a.jsonl --out=a.html --first=2", "fewer than 2"),
        ("a.jsonl --out=a.html --search", "only a run"),
        ("bad.jsonl --out=a.html", "line 1"),
        ("a.jsonl --out=a.html --player=RUN", "another game"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, capsys, words, message):
    if "RUN" in words:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    write_games(tmp_path / "a.jsonl", [random_game("nim")])
    (tmp_path / "bad.jsonl").write_text('{"game": "nim", "actions": [999]}')
    with pytest.raises(SystemExit):
        main(["view", *(x.replace("RUN", str(ROOT / "tests/data/run-v1")) for x in words.split())])
    assert message in capsys.readouterr().err and not (tmp_path / "a.html").exists()
