"""`open-spiel-vec check`, on games that keep their promises and on games that do not."""

import re

import pyspiel
import pytest
from helpers import needs_build
from open_spiel.python.games import kuhn_poker
from own_games import define_counting, line_of, needs_numba

from open_spiel_vec import cli

MIRROR = "players=2, symmetries=[([0, 1, 2, 3, 4, 5, 6, 7], [1, 0])]"


def check(game, capsys):
    cli.main(["check", game, "--games=8", "--seconds=2"])
    return capsys.readouterr().out


def fault_of(game, capsys):
    with pytest.raises(SystemExit, match="1"):
        check(game, capsys)
    return capsys.readouterr().err


@pytest.fixture(autouse=True)
def short_timings(monkeypatch):
    from open_spiel_vec.cli import _timing

    race = _timing.race
    monkeypatch.setattr(_timing, "race", lambda title, pools, *_, **__: race(title, pools, 0, 1))


@needs_numba
@needs_build
def test_it_describes_a_sound_game(capsys):
    said = check("domineering", capsys)
    assert re.search(r"length +1\d to 1\d moves", said) and "1 to 30 legal actions" in said
    assert re.search(r"outcomes .*\[1, -1\] in \d+%", said)
    assert said.count("holds in") == 2 and "the same as the plain form" in said
    assert re.findall(r"steps a second .* engine='(\w+)'", said) == ["kernel", "python"]


@pytest.mark.parametrize("game", ["python_kuhn_poker", "matrix_pd", "pig(winscore=5)"])
def test_it_takes_any_game(game, capsys):
    said = check(game, capsys)
    assert "8 random games" in said and "steps a second" in said


@pytest.mark.parametrize(
    ("method", "wrong", "words"),
    [
        ("returns", lambda self: [5.0, -5.0], "outside its utility"),
        ("returns", lambda self: [1.0, 1.0], "do not sum to 0"),
        ("chance_outcomes", lambda self: [(0, 0.5)], "no distribution"),
        ("_legal_actions", lambda self, player: [], "no legal action"),
        ("_legal_actions", lambda self, player: [2], "outside its num_distinct_actions"),
        ("_legal_actions", lambda self, player: [0][1], "test_own_check.py"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_finds_the_faults_of_an_ordinary_python_game(method, wrong, words, capsys, monkeypatch):
    monkeypatch.setattr(kuhn_poker.KuhnPokerState, method, wrong)
    said = fault_of("python_kuhn_poker", capsys)
    assert words in said and "after the moves [" in said


def test_it_names_the_line_of_a_mistake(tmp_path, capsys):
    path = define_counting(tmp_path, ("action + 1", "(1, 2)[action + 1]"))
    assert line_of(path, "(1, 2)") in fault_of("counting", capsys)


@needs_numba
@needs_build
def test_it_reports_the_first_difference_between_the_two_forms(tmp_path, capsys):
    """Python's own integers never overflow, and Numba's do."""
    define_counting(tmp_path, ("out[self.count] = 1", "out[2] = int(self.count) << 62 > 0"))
    said = fault_of("counting", capsys)
    assert "differ after the moves [1]: info_state[0, 2] is 0.0 when compiled, but 1.0" in said


def test_it_refuses_a_wrong_symmetry(tmp_path, capsys):
    define_counting(tmp_path, ("players=2", MIRROR))
    assert "symmetry 0 of counting() is wrong" in fault_of("counting", capsys)


def test_it_follows_a_symmetry_through_chance(tmp_path, capsys):
    """A walk from the middle, in which chance takes every other step."""
    define_counting(
        tmp_path,
        ("players=2", "players=2, chance_outcomes=2, symmetries=[(range(6, -1, -1), [1, 0])]"),
        ("(8,), max_moves=9", "(7,), max_moves=999"),
        ("self.count = 0", "self.count = 3"),
        ("action + 1", "2 * action - 1"),
        ("self.mover if self.count <", "-self.mover if 0 < self.count <"),
        ("self.count >= GOAL", "self.count % GOAL == 0"),
        ("    def apply", "    def chance(self, out):\n        out[:] = 0.5\n\n    def apply"),
    )
    assert pyspiel.load_game("counting").new_initial_state().child(0).is_chance_node()
    assert "holds in 8 games" in check("counting", capsys)
