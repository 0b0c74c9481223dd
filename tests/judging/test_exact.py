import os
import signal
import sys
import threading
import time
import zlib

import numpy as np
import pyspiel
import pytest
from helpers import needs_bridge
from open_spiel.python import policy
from open_spiel.python.algorithms import best_response, expected_game_score
from open_spiel.python.games import kuhn_poker

from open_spiel_vec import UnsupportedGameError, UsageError, _judging, rules, selfplay
from open_spiel_vec._judging.exact import asking, plans
from open_spiel_vec._system import machine, native
from open_spiel_vec.cli import main

compiled = pytest.mark.skipif(not native.bridge(), reason="needs the compiled modules")
DICE = "liars_dice(numdice=2,dice_sides=5)"


class Uneven(policy.Policy):
    """A function of the information state's string, which leaves some actions out."""

    def __init__(self, game):
        super().__init__(game, list(range(game.num_players())))
        self.asked = []

    def action_probabilities(self, state, player_id=None):
        self.asked.append(text := state.information_state_string())
        legal = state.legal_actions()
        weights = [(zlib.crc32(f"{action}{text}".encode()) % 7) ** 2 for action in legal]
        weights[0] += not any(weights)
        return {action: x / sum(weights) for action, x in zip(legal, weights, strict=True)}


class ByTensor:
    """The same kind of thing from views, in batches."""

    rows = calls = 0

    def probabilities(self, decisions):
        self.rows, self.calls = self.rows + len(decisions.players), self.calls + 1
        return self.weigh(decisions.info_state, decisions.players, decisions.legal_mask)

    def weigh(self, views, seats, masks):
        factors = np.random.default_rng(0).integers(99, size=(views.shape[1], masks.shape[1]))
        return ((views @ factors.astype(np.float32) + seats[:, None]) % 5 + 0.25) ** 2 * masks


class AsPolicy(policy.Policy):
    def __init__(self, game):
        super().__init__(game, [0, 1])
        self._known = {}

    def action_probabilities(self, state, player_id=None):
        seat, legal = state.current_player(), state.legal_actions()
        if (view := (seat, *state.information_state_tensor())) not in self._known:
            mask = np.array([state.legal_actions_mask()])
            (row,) = ByTensor().weigh(np.float32([view[1:]]), np.array([seat]), mask)
            self._known[view] = dict(zip(legal, row[legal] / row.sum(), strict=True))
        return self._known[view]


def table_of(game, player):
    table, states = {}, [game.new_initial_state()]
    while states:
        state = states.pop()
        states += map(state.child, state.legal_actions())
        if state.is_player_node() and (text := state.information_state_string()) not in table:
            table[text] = list(player.action_probabilities(state).items())
    return table


def theirs(game, player):
    return pyspiel.nash_conv(game, table_of(game, player)) / game.num_players()


def assert_attains(game, judged, response):
    first, seats = game.new_initial_state(), range(game.num_players())
    ours, others = (pyspiel.TabularPolicy(table_of(game, x)) for x in (response, judged))
    for seat in seats:
        seated = [ours if each == seat else others for each in seats]
        earned = pyspiel.expected_returns(first, seated, -1, True)[seat]
        assert earned == pytest.approx(response.returns[seat], abs=1e-9)


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(native, "module", lambda: None)
    monkeypatch.setattr(native, "bridge", lambda: None)


@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker",
        "kuhn_poker(players=4)",
        "leduc_poker",
        "python_kuhn_poker",
        "liars_dice(dice_sides=3)",
        "liars_dice(dice_sides=3,bidding_rule=reset-quantity)",
        "liars_dice(numdice=2,dice_sides=2)",
        pytest.param("liars_dice_ir(dice_sides=3,recall_length=2)", marks=needs_bridge),
        "dark_hex(board_size=2)",
        "dark_hex(board_size=2,gameversion=adh,obstype=reveal-numturns)",
        "tiny_hanabi",
        "first_sealed_auction(players=3,max_value=3)",
        "turn_based_simultaneous_game(game=goofspiel(players=3,num_cards=3,imp_info=true))",
        "start_at(game=tic_tac_toe(),history=0;3;1)",
    ],
)
def test_an_uneven_policy_gets_openspiels_figure(name):
    game = pyspiel.load_game(name)
    judged = Uneven(game)
    response = selfplay.best_response(judged)
    assert len(judged.asked) == len(set(judged.asked)) or "_ir" in name
    assert response.exploitability == pytest.approx(theirs(game, judged), abs=1e-9)
    assert_attains(game, judged, response)


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "liars_dice(dice_sides=3)"])
def test_small_games_need_no_compiled_module(uncompiled, name):
    judged = Uneven(game := pyspiel.load_game(name))
    response = selfplay.best_response(judged)
    assert response.exploitability == pytest.approx(theirs(game, judged), abs=1e-9)
    assert_attains(game, judged, response)
    expected = theirs(game, AsPolicy(game))
    assert selfplay.exploitability(ByTensor(), game=name) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "states"), [("leduc_poker", 936), ("liars_dice(numdice=2,dice_sides=2)", 768)]
)
def test_an_object_is_asked_once_for_each_view_in_batches(name, states):
    game, player = pyspiel.load_game(name), ByTensor()
    player.act = lambda decisions: 1 / 0
    figure = selfplay.exploitability(player, game=name)
    assert figure == pytest.approx(theirs(game, AsPolicy(game)), abs=1e-9)
    assert (player.rows, player.calls) == (states, 1)


def test_random_play_and_a_compiled_policy():
    game = pyspiel.load_game("kuhn_poker(players=3)")
    uniform = pyspiel.UniformRandomPolicy(game)
    for player in ("random", uniform):
        figure = selfplay.exploitability(player, game=game)
        assert figure == pytest.approx(pyspiel.nash_conv(game, uniform) / 3)


def test_a_best_response_plays_matches():
    response = selfplay.best_response("random", game="kuhn_poker")
    for seat in selfplay.evaluate(response, "random", episodes=1000):
        assert seat.mean_return.low < response.returns[seat.seat] < seat.mean_return.high


class Blind:
    """A state whose string says no more than its tensor. OpenSpiel's also counts the moves."""

    def __init__(self, state):
        self._state = state

    def __getattr__(self, name):
        return getattr(self._state, name)

    def child(self, action):
        return Blind(self._state.child(action))

    def information_state_string(self, player):
        return str(self._state.information_state_tensor(player))


@compiled
@pytest.mark.parametrize("version", ["cdh", "adh"])
@pytest.mark.parametrize(
    "board",
    [
        "board_size=2",
        *(pytest.param(x, marks=pytest.mark.long) for x in ("num_rows=2", "num_cols=2")),
    ],
)
def test_the_summed_walk_agrees_with_openspiel_on_small_boards(version, board):
    game = pyspiel.load_game(f"dark_hex(gameversion={version},{board})")
    walk, judged, first = (
        plans.dark_board(native.module(), game),
        AsPolicy(game),
        game.new_initial_state(),
    )
    response = walk.respond(asking.policy_of(_judging.resolve(ByTensor()), walk))
    own = expected_game_score.policy_value(first, [judged] * 2)
    assert response.self_play_returns == pytest.approx(own, abs=1e-9)
    for seat in (0, 1):
        best = best_response.BestResponsePolicy(game, seat, judged, Blind(first)).value(
            Blind(first)
        )
        assert response.returns[seat] == pytest.approx(best, abs=1e-9)
    assert_attains(game, judged, _judging.exact.BestResponse(game, response))


@compiled
def test_a_reader_of_tensors_is_refused_where_the_string_says_less():
    name = "dark_hex_ir(board_size=2)"
    for player in (ByTensor(), AsPolicy(pyspiel.load_game(name))):
        with pytest.raises(UnsupportedGameError, match="answers differently"):
            selfplay.exploitability(player, game=name)


class Terse(kuhn_poker.KuhnPokerState):
    def information_state_string(self, player=None):
        return f"{self.current_player()} {self.history()[2:]}"  # Without the card.


class TerseKuhn(kuhn_poker.KuhnPokerGame):
    def new_initial_state(self):
        return Terse(self)


def test_so_it_is_in_a_game_that_is_written_in_python():
    with pytest.raises(UnsupportedGameError, match="answers differently"):
        selfplay.exploitability(ByTensor(), game=TerseKuhn())


@compiled
@pytest.mark.parametrize(
    "board", ["board_size=2", pytest.param("num_cols=2", marks=pytest.mark.long)]
)
def test_the_summed_walk_shows_a_policy_every_string(board):
    game, rng = pyspiel.load_game(f"dark_hex({board})"), np.random.default_rng(0)
    walk = plans.dark_board(native.module(), game)
    every = range(walk.num_states)
    shown = [*map(walk.state, every), *(state for _, state in walk.twins(every, True))]
    strings = {(x.current_player(), x.information_state_string()) for x in shown}
    assert len(strings) == len(shown)
    for _ in range(300):
        state = game.new_initial_state()
        while not state.is_terminal():
            assert (state.current_player(), state.information_state_string()) in strings
            state.apply_action(rng.choice(state.legal_actions()))
    with pytest.raises(UnsupportedGameError, match="answers differently"):
        asking.policy_of(_judging.resolve(Uneven(game)), walk)
    expected = asking.policy_of(_judging.resolve(ByTensor()), walk)
    assert asking.policy_of(_judging.resolve(AsPolicy(game)), walk) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", ["phantom_ttt", "phantom_ttt(gameversion=abrupt)", "dark_hex(gameversion=adh)", DICE]
)
def test_in_the_other_summed_games_a_tensor_has_one_string(name):
    game, rng, strings = pyspiel.load_game(name), np.random.default_rng(0), {}
    for _ in range(1000):
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_player_node():
                view = state.current_player(), *state.information_state_tensor()
                text = state.information_state_string()
                assert strings.setdefault(view, text) == text
            state.apply_action(int(rng.choice(state.legal_actions())))


class Forgetful:
    position = np.dtype([("moves", "i1"), ("ones", "i1")])

    def reset(self):
        self.moves = 0

    def turn(self, legal):
        legal[:] = True
        return rules.TERMINAL if self.moves == 4 else self.moves % 2

    def apply(self, action):
        self.ones += action
        self.moves += 1

    def returns(self, out):
        if self.moves == 4:
            out[0] = 1 - 2 * (self.ones % 2)
            out[1] = -out[0]

    def observe(self, player, out):
        out[player] = 1


def test_an_own_game_whose_tensor_leaves_out_the_past_gets_no_figure(capsys):
    sizes = {"players": 2, "actions": 2, "tensor_shape": (2,), "max_moves": 4, "utility": (-1, 1)}
    rules.game("forgetful", **sizes, hidden_information=True)(Forgetful)
    main(["eval", "random", "--game=forgetful", "--episodes=10"])
    assert "leave out some of what a player has seen or done" in capsys.readouterr().out
    assert selfplay.exploitability("random", game="forgetful") is None


@pytest.mark.parametrize(
    "name", ["liars_dice(numdice=0)", "start_at(game=tic_tac_toe(),history=0;3;1;4;2)"]
)
def test_what_make_refuses_is_refused(name):
    for game in (name, pyspiel.load_game(name)):
        with pytest.raises(UnsupportedGameError, match="cannot be run"):
            selfplay.exploitability("random", game=game)


@pytest.mark.parametrize("command", ["bench", "eval random --game", "serve mcts --game"])
def test_so_it_is_by_each_command(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "liars_dice(numdice=0)"])
    assert "cannot be run" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name",
    [
        "chess",
        "hanabi",
        "goofspiel",
        "negotiation",
        "dark_hex(board_size=4)",
        "liars_dice(numdice=2)",
    ],
)
def test_a_game_out_of_reach_gets_none_and_no_response(name):
    assert selfplay.exploitability("random", game=name) is None
    with pytest.raises(UnsupportedGameError, match=r"cannot solve .*: it"):
        selfplay.best_response("random", game=name)


@compiled
@pytest.mark.parametrize(("limit", "is_solved"), [(9457, True), (9456, False)])
def test_the_limit_counts_histories(monkeypatch, limit, is_solved):
    monkeypatch.setattr(plans, "MOST_HISTORIES", limit)
    assert (selfplay.exploitability("random", game="leduc_poker") is not None) == is_solved


@pytest.mark.parametrize(
    ("player", "game", "cause"),
    [
        ("mcts", "kuhn_poker", "only chooses actions"),
        (lambda views, masks: masks.argmax(1), "chess", "only chooses actions"),
        (None, "kuhn_poker", "name one player"),
        ("random", None, "names no game"),
        ("random", 3, "3 is not a game"),
    ],
)
def test_a_refusal_names_its_cause(player, game, cause):
    with pytest.raises(UsageError, match=cause):
        selfplay.exploitability(player, game=game)


def test_unsound_players_are_refused():
    judged = Uneven(pyspiel.load_game("kuhn_poker"))
    with pytest.raises(selfplay.CheckpointError, match="another game"):
        selfplay.exploitability(judged, game="leduc_poker")
    judged.action_probabilities = lambda state: {0: -1, 1: 2}
    with pytest.raises(UsageError, match="negative"):
        selfplay.exploitability(judged)


@compiled
@pytest.mark.parametrize("name", ["kuhn_poker", "liars_dice(dice_sides=3)"])
def test_a_response_refuses_a_state_of_another_game(name):
    state = pyspiel.load_game("tic_tac_toe").new_initial_state().child(8).child(7).child(6)
    with pytest.raises(UsageError, match="no legal moves"):
        selfplay.best_response("random", game=name).action_probabilities(state)


@compiled
@pytest.mark.parametrize("name", ["dark_hex", DICE, "tic_tac_toe"])
def test_what_would_not_fit_is_refused(monkeypatch, name):
    monkeypatch.setattr(machine, "available_memory", lambda: 10**8)
    with pytest.raises(UnsupportedGameError, match="only 100 MB is available"):
        selfplay.exploitability("random", game=name)


@compiled
@pytest.mark.skipif(os.name == "nt", reason="SIGINT cannot be sent there")
@pytest.mark.parametrize("name", ["dark_hex(gameversion=adh)", "leduc_poker(players=3)"])
def test_ctrl_c_ends_a_walk(monkeypatch, name):
    monkeypatch.setattr(machine, "available_memory", lambda: 10**11)
    timer, began = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)), time.process_time()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        selfplay.exploitability("random", game=name)
    assert time.process_time() - began < 1


@compiled
def test_long_work_shows_a_bar_in_a_terminal_only(monkeypatch, capsys):
    selfplay.exploitability("random", game="kuhn_poker")
    assert not capsys.readouterr().err
    monkeypatch.setattr(_judging.exact.walks, "_PATIENCE", 0)
    selfplay.exploitability("random", game="kuhn_poker")
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    selfplay.exploitability("random", game="kuhn_poker")
    assert "asking the player:   0%" in capsys.readouterr().err


@compiled
@pytest.mark.long
def test_uniform_play_in_dark_hex():
    response = selfplay.best_response("random", game="dark_hex")
    assert response.self_play_returns[0] == pytest.approx(1 / 3, abs=1e-9)
    assert response.exploitability == pytest.approx(0.916, abs=0.001)


@compiled
@pytest.mark.long
def test_uniform_play_in_leduc_for_three_has_the_nash_conv_of_openspiels_own_test():
    figure = selfplay.exploitability("random", game="leduc_poker(players=3)")
    assert 3 * figure == pytest.approx(12.611221340388003, abs=1e-9)


@compiled
@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("phantom_ttt", 5_990_669),
        ("dark_hex(gameversion=adh)", 27_325_277),
        ("phantom_ttt(gameversion=abrupt)", 23_310_269),
        (DICE, 15 * 2**20),
    ],
)
def test_a_large_games_response_earns_its_figure_in_matches(name, states):
    player = ByTensor()
    response = selfplay.best_response(player, game=name)
    assert player.rows == states
    for seated, expected in ((response, response.returns), (player, response.self_play_returns)):
        for seat in selfplay.evaluate(seated, player, game=name, episodes=20_000):
            mean, low, high = seat.mean_return
            assert expected[seat.seat] == pytest.approx(mean, abs=high - low)
