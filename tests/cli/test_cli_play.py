import io
import re

import pyspiel
import pytest
from helpers import ROOT

from open_spiel_vec.cli import main


@pytest.fixture
def play(monkeypatch, capsys):
    def play(words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        main(["play", *words.split(), "--seed=0"])
        printed = capsys.readouterr()
        assert not printed.err
        return printed.out

    return play


def test_a_watched_game_replays_in_pyspiel(play):
    shown, state = (
        play("mcts random --game=connect_four"),
        pyspiel.load_game("connect_four").new_initial_state(),
    )
    for seat, name in re.findall(r"Seat (\d) plays (.*)", shown):
        assert int(seat) == state.current_player()
        state.apply_action(state.string_to_action(name))
    assert str(state) in shown and shown.count("The position:") == 2
    assert state.returns() == [1, -1] and shown.endswith("Returns: seat 0 1, seat 1 -1.\n")


@pytest.mark.parametrize(
    ("game", "typed", "name"),
    [
        ("chess", "Nf3", "Nf3"),
        ("chess", " nf3\r", "Nf3"),
        ("go(board_size=5)", "C3", "B c3"),
        ("go(board_size=5)", "25", "B PASS"),
        ("go(board_size=5)", "#0", "B a1"),
        ("matrix_rps", "paper", "Paper"),
    ],
)
def test_a_move_is_taken_by_name_or_id_after_bad_ones(play, game, typed, name):
    seat = int(game == "chess")  # White is seat 1.
    shown = play(f"random --game={game} --seat={seat}", f"\n-1\n99999\nxyzzy\n?\n{typed}\n")
    assert shown.count("is no legal move") == 4
    assert re.findall(f"Seat {seat} plays (.*)", shown) == [name]


def test_a_seat_sees_nothing_of_hidden_moves(play):
    shown = play("random --game=phantom_ttt --seat=1")
    assert "plays" not in shown and "x" not in shown and shown.endswith("Your move: \n")


def test_a_seat_sees_only_its_own_card_against_a_run(play):
    pytest.importorskip("torch")
    run = ROOT / "tests/data/run-v1"
    watched, played = play(f"{run}"), play(f"{run} --seat=1", "Bet\n")
    ours = re.search(r"The position: \d (\d)", watched)[1]
    views = re.findall("You see: (.*)", played)
    assert re.search(
        r"Seat 0 plays (Pass|Bet)\n\nYou see: .*\nIt is your turn.* Pass .* Bet", played
    )
    assert "A number is a card" in played
    assert len(views) == 2 and all(re.fullmatch(f"{ours}[pb]+", view) for view in views)
    assert re.search(r"Returns: seat 0 -?\d, you -?\d", played)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("random", "--game"),
        ("random --game=go --seat=2", "from 0 to 1"),
        ("random mcts --game=go --seat=0", "2 players for 1 free"),
        ("nowhere --game=go", "holds no run"),
    ],
)
def test_mistakes_are_named(play, capsys, words, message):
    with pytest.raises(SystemExit):
        play(words)
    assert message in capsys.readouterr().err
