"""All that was played opens again, under each parameter and not only the defaults."""

import json

import open_spiel.python.games  # noqa: F401
import pyspiel
import pytest
from helpers import play

import open_spiel_vec as osv
from open_spiel_vec._spiel.catalog import known_games
from open_spiel_vec.snapshot import from_json, to_json

TOO_SLOW = ("bridge", "chat_game", "crossword")
UNPLAYABLE = ("go_fish(players=1)", "leduc_poker(starting_player=2)")
OF_TEXTS = [
    "backgammon(scoring_type=full_scoring)",
    "bridge(use_double_dummy_result=false)",
    "dark_hex(gameversion=adh,obstype=reveal-numturns)",
    "goofspiel(points_order=descending,returns_type=total_points)",
    "hanabi(observation_type=minimal)",
    "liars_dice(bidding_rule=reset-quantity)",
    "misere(game=hearts(pass_cards=false))",
    "phantom_ttt(obstype=reveal-numturns)",
    "universal_poker(bettingAbstraction=fullgame)",
]


def other_values(default):
    if isinstance(default, bool):
        return [str(not default).lower()]
    if isinstance(default, int):
        return [x for x in (default - 1, default + 1) if x > 0] if default > 0 else [2]
    return [default / 3 + 0.1234567891] if isinstance(default, float) else []


def variants():
    for kind in pyspiel.registered_games():
        name, is_playable = kind.short_name, kind.dynamics != kind.Dynamics.MEAN_FIELD
        if name in known_games.RECORDS and is_playable and not name.startswith(TOO_SLOW):
            for key, default in kind.parameter_specification.items():
                marks = [] if isinstance(default, bool) else [pytest.mark.long]
                for value in other_values(default) if kind.default_loadable else ():
                    if (game := f"{name}({key}={value})") not in UNPLAYABLE:
                        yield pytest.param(game, marks=marks)


def stored(env):
    return from_json(json.loads(json.dumps(to_json(env.snapshot()))))


@pytest.mark.parametrize("game", [*OF_TEXTS, *variants()])
def test_a_stored_snapshot_plays_on_in_another_engine(game):
    try:
        env = osv.make(game, 2, seed=0, backend="inline")
    except osv.UnsupportedGameError as error:
        pytest.skip(str(error))
    other, batch = osv.make(game, 2, seed=1, backend="inline", engine="python"), env.reset()
    for steps in (2, 12):
        other.restore(stored(env))
        expected, batch = play(env, batch, steps)
        assert play(other, other.restore(stored(other)), steps)[0] == expected
    assert play(env, env.restore(stored(other)), 2)[0] == play(other, batch, 2)[0]
