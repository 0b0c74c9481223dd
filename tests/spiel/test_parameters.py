"""Spellings of one game, and parameters that OpenSpiel does not survive."""

import pickle

import pyspiel
import pytest
from helpers import followed, play
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec._spiel import games
from open_spiel_vec._spiel.catalog import known_games

SAME = [
    ("hanabi", "hanabi(players=2)"),
    ("hanabi(players=4)", "hanabi(players=4,hand_size=4,colors=5,ranks=5,seed=3)"),
    ("hanabi", "hanabi(max_information_tokens=8,max_life_tokens=3)"),
    ("hanabi", "hanabi(observation_type=card_knowledge)"),
    ("hex(board_size=5)", "hex(num_rows=5,num_cols=5)"),
    ("hex(board_size=5,num_rows=4)", "hex(board_size=4,num_cols=5)"),
    ("dark_hex(board_size=4)", "dark_hex(num_rows=4,num_cols=4)"),
    ("goofspiel(num_cards=4)", "goofspiel(num_cards=4,num_turns=4)"),
    ("go_fish", "go_fish(initial_cards=7)"),
    ("go_fish(players=3)", "go_fish(players=3,initial_cards=5)"),
    ("pathfinding", "pathfinding(players=2)"),
    ("battleship", "battleship(ship_values=[1;1;1;1;1])"),
    ("universal_poker", "universal_poker(raiseSize=1 1,firstPlayer=1  1)"),
    ("misere(game=hex(board_size=5))", "misere(game=hex(num_rows=5,num_cols=5))"),
    ("zerosum(game=hanabi())", "zerosum(game=hanabi(players=2))"),
]
DIFFERENT = [
    ("hanabi", "hanabi(max_information_tokens=0)"),
    ("hanabi", "hanabi(max_life_tokens=0)"),
    ("hanabi", "hanabi(random_start_player=true)"),
    ("hex(num_rows=4,num_cols=5)", "hex(num_rows=5,num_cols=4)"),
    ("misere(game=hex(board_size=5,num_rows=11))", "misere(game=hex(board_size=5,num_cols=11))"),
    ("misere(game=quoridor())", "misere(game=quoridor(wall_count=0))"),
    ("misere(game=go())", "misere(game=go(max_game_length=0))"),
    ("goofspiel(num_cards=4)", "goofspiel(num_cards=4,num_turns=3)"),
    ("nim(pile_sizes=1;23)", "nim(pile_sizes=23;1)"),
    ("pig", "misere(game=pig())"),
]
LIMIT_POKER_FOR_FIVE = "universal_poker(betting=limit,numPlayers=5,blind=1 1 1 1 1)"
FATAL = """
    bargaining(max_turns=-1) blotto(fields=-1) blotto(coins=99,fields=30) catch(rows=0)
    coin_game(players=0) connect_four(rows=0) first_sealed_auction(players=0) go_fish(players=0)
    go_fish(initial_cards=0) hanabi(players=6) hanabi(players=0) hanabi(colors=1,players=3)
    hanabi(hand_size=0) hanabi(ranks=6) hanabi(ranks=1,colors=3) zerosum(game=hanabi(players=6))
    havannah(board_size=-1) hex(num_rows=3,num_cols=2,plain_obs_tensor=true) y(board_size=-1)
    hex(board_size=2,num_rows=3,plain_obs_tensor=true) negotiation(num_items=0) oshi_zumo(size=-1)
    pig(winscore=-1) sheriff(num_rounds=-1) trade_comm(num_items=-1) universal_poker(numPlayers=3)
    universal_poker(numRounds=3) universal_poker(numRanks=2,numSuits=1) yacht(num_dice=20)
"""


@pytest.mark.parametrize(("one", "other"), SAME)
def test_two_spellings_are_one_game(one, other):
    assert games.are_same(games.load(one), games.load(other))
    first, second = (osv.make(game, 2, seed=0, backend="inline") for game in (one, other))
    assert play(first, first.reset(), 30)[0] == play(second, second.reset(), 30)[0]
    batch = first.reset()
    restored = second.restore(pickle.loads(pickle.dumps(first.snapshot())))
    assert play(first, batch, 5)[0] == play(second, restored, 5)[0]
    second.reset(states=first.get_states())


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_two_games_are_told_apart(one, other):
    assert not games.are_same(games.load(one), games.load(other))


def test_a_game_is_the_same_with_all_its_defaults_typed_inside_a_wrapper_too():
    def wrapped(params):
        return pyspiel.load_game("zerosum", {"game": params})

    for kind in pyspiel.registered_games():
        name, is_plain = kind.short_name, kind.short_name not in ("chat_game", "crossword")
        is_plain &= name in known_games.RECORDS  # Other tests register games of their own.
        if kind.default_loadable and is_plain and "mfg" not in name and "mean_field" not in name:
            shown = pyspiel.load_game(name).get_parameters()
            typed = {key: shown[key] for key in shown if key in kind.parameter_specification}
            assert games.are_same(wrapped({"name": name}), wrapped({**typed, "name": name})), name


@pytest.mark.parametrize("game", [*FATAL.split(), LIMIT_POKER_FOR_FIVE])
def test_fatal_parameters_are_refused(game):
    with pytest.raises(osv.UnsupportedGameError, match="would crash or hang"):
        osv.make(game)


@pytest.mark.parametrize("rows", ["19|01|19\n19|00|19\n19|19|19", "19|19|19\n19|00|19\n19|2|19"])
def test_a_grid_that_the_agent_can_leave_is_refused(rows):
    with pytest.raises(osv.UnsupportedGameError, match="only walls and exits"):
        osv.make(pyspiel.load_game("stones_and_gems", {"grid": f"3|3|20|0\n{rows}"}))


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_a_game_that_loads_and_would_crash_later_is_refused_too(backend):
    game = pyspiel.load_game("hanabi(hand_size=0)")
    for source in (game, [rl_environment.Environment(game)]):
        with pytest.raises(osv.UnsupportedGameError, match="hand_size must be at least 1"):
            osv.make(source, backend=backend)


@pytest.mark.parametrize(
    "game",
    [
        "hanabi(colors=1,players=2)",
        "hanabi(colors=2,ranks=1,hand_size=3)",
        "hex(num_rows=2,num_cols=3,plain_obs_tensor=true)",
        "universal_poker(numPlayers=3,stack=200 200 200,blind=1 1 1,numRanks=2,numSuits=2)",
    ],
)
def test_parameters_at_the_limits_play(game):
    followed(game, 1, backend="inline", seed=0, autoreset="next_step")[1].play(20)
