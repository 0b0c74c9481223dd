"""`redeal` and `describe`, in both forms and in `check`."""

import collections
import math
import random

import numpy as np
import pyspiel
import pytest
from helpers import ROOT, needs_build
from own_games import line_of, needs_numba, run_file
from redealing import decisions

import open_spiel_vec as osv
from open_spiel_vec import cli, rules
from open_spiel_vec._pool import seam
from open_spiel_vec._spiel import games, traits

DEAL = list(range(12))  # Seat 0 holds the cards 1, 5 and 9.
SWAPPED = [0, 2, 1, *range(3, 12)]
SHOWS_MORE = "self.holder[card] != player and ", ""


def edited(folder, *edits):
    source = (ROOT / "examples/games/high_card.py").read_text().replace("high_card", "cards")
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    (path := folder / "cards.py").write_text(source)
    return run_file(path)


def after(moves, game="high_card"):
    state = pyspiel.load_game(game).new_initial_state()
    for move in moves:
        state.apply_action(move)
    return state


def plain_hands(state, seed):
    world = state.resample_from_infostate(state.current_player(), random.Random(seed).random)
    views = np.reshape([world.observation_tensor(seat) for seat in range(4)], (4, -1, 12))
    return tuple(tuple(np.flatnonzero(view[1])) for view in views)


def compiled_hands(state, seeds):
    with osv.make(state.get_game(), engine="kernel", backend="inline") as env:
        env.reset(states=[state])
        walker = seam.episodes(env, seam.env_ids(env, None)).saved.walker(0)
        views = np.zeros((4, *env.spec.info_state_shape), np.float32)
        for seed in seeds:
            walker.redeal(state.current_player(), seed)
            for seat, view in enumerate(views):
                walker.observe(seat, view)
            yield tuple(tuple(np.flatnonzero(view[1])) for view in views)


FORMS = [
    pytest.param(lambda state, seeds: [plain_hands(state, seed) for seed in seeds], id="plain"),
    pytest.param(compiled_hands, marks=[needs_numba, needs_build], id="compiled"),
]


@pytest.mark.parametrize("hands", FORMS)
def test_every_world_is_as_likely_as_the_next_whatever_the_true_one(hands):
    tricks = [0, 9, 10, 11, 3]  # Seat 0 then holds two cards, and the others 2, 2 and 1.
    found = list(hands(after(DEAL + tricks), range(300)))
    assert found[:20] == list(hands(after(SWAPPED + tricks), range(20)))
    counts = collections.Counter(found)
    assert {(own, *map(len, others)) for own, *others in counts} == {((4, 8), 2, 2, 1)}
    assert len(counts) == 30 and sum(
        (n - 10) ** 2 / 10 for n in counts.values()
    ) < 30 + 5 * math.sqrt(60)


@pytest.mark.parametrize(
    "hands", [FORMS[0], pytest.param(compiled_hands, marks=[*FORMS[1].marks, pytest.mark.long])]
)
def test_a_redeal_that_the_player_would_notice_is_an_error(hands, tmp_path):
    path = edited(tmp_path, SHOWS_MORE)
    with pytest.raises((rules.RulesError, RuntimeError), match="redeal changed player 0") as caught:
        list(hands(after(DEAL, "cards"), range(5)))
    assert line_of(path, "def redeal") in str(caught.value)


def test_a_seat_is_shown_its_description():
    state = after([*DEAL, 4, 9])
    assert games.seat_text(state, 2) == "seat 0: 5, seat 1: 10\nSeat 2 holds 3 7 11"
    assert state.observation_string(2) == games.seat_text(state, 2)
    assert state.information_state_string(2).startswith("player 2 sees [0, 2] [1, 2]")


def test_both_methods_can_be_added_to_a_game_that_has_runs(tmp_path):
    edited(tmp_path, ("def redeal", "def unused"), ("def describe", "def unused"))
    bare, full = map(pyspiel.load_game, ("cards", "high_card"))
    assert traits.rules_digest(bare) == traits.rules_digest(full)
    with pytest.raises(osv.UnsupportedGameError, match="no method redeal"):
        next(decisions(bare, 1)).resample_from_infostate(0, random.random)


def check(capsys, monkeypatch, games=12):
    monkeypatch.setattr("open_spiel_vec.cli._check.osv.make", lambda *_, **__: exit(0))
    with pytest.raises(SystemExit):
        cli.main(["check", "cards", f"--games={games}", "--seconds=60"])
    return "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("NOBODY = -1", "NOBODY = -1"), "pairs that the mover cannot tell apart\n"),
        (SHOWS_MORE, "redeal changed player"),
        (
            ("places, left = ", "self.played[0] = 11\n        places, left = "),
            "redeal changed what player",
        ),
        (
            ("return self.holder[card] != player", "return self.holder[card] == (player + 1) % 4"),
            "`redeal` keeps some of what differs",
        ),
        (("== player)) + 1", "!= (player + 1) % 4)) + 1"), "`describe` differs"),
        (("draws[card]", "draws[card + CARDS * self.holder[card]]"), "Sort what is hidden"),
    ],
    ids=["sound", "own cards", "the past", "part", "telltale", "unsorted"],
)
def test_check_finds_what_gives_a_secret_away(edit, words, tmp_path, capsys, monkeypatch):
    edited(tmp_path, edit)
    assert words in check(capsys, monkeypatch)
