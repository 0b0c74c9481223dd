"""The pages in a real Chromium. A warning or an error in its console fails a test."""

import json
import random
import re

import pyspiel
import pytest
from browsing import chromium, random_game, serving, until, write_games
from helpers import ROOT

from open_spiel_vec import selfplay

BRIDGE = "bridge(use_double_dummy_result=false)"
BOARDS = ["chess", "go(board_size=9)", "hex(num_rows=4,num_cols=6)", "othello", "connect_four"]
BOARDS += ["tic_tac_toe", "checkers", "breakthrough", "backgammon", "2048", "clobber", "mnk"]
BOARDS += ["lines_of_action", "dark_hex", "phantom_ttt"]
CARDS = ["hearts", "euchre", "spades", "oh_hell", BRIDGE, "skat", "hanabi(players=3)"]
CARDS += ["kuhn_poker", "leduc_poker(players=3)", "universal_poker"]


class Tab:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def open(self, address):
        self.browser.get(address)
        self.run("const slow = setTimeout; window.setTimeout = (f, _, x) => slow(f, 2, x)")
        self.settle()

    def settle(self):
        until(self.browser, "ui.game && !ui.isBusy && !ui.game.allows?.includes('wait')")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, *selectors):
        for selector in selectors:
            self.find(selector if selector[0] == "#" else f'[data-spot="{selector}"]').click()
            self.settle()

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def moves(self):
        return self.run("return [...$('log').children].map((each) => each.textContent)")

    def click_to_the_end(self, rng):
        """On the board wherever it offers a move. Returns the clicks that were there."""
        find, on_board = "return [...document.querySelectorAll('.target, #legal button')]", 0
        while offered := self.run(f"{find}.map((x) => [x, x.matches('.target')])"):
            targets = [element for element, is_target in offered if is_target]
            rng.choice(targets or [element for element, _ in offered]).click()
            on_board += bool(targets)
            self.settle()
        return on_board


@pytest.fixture(scope="module")
def browser():
    with chromium() as shared:
        yield shared


@pytest.fixture
def tab(browser):
    yield Tab(browser)
    logged = browser.get_log("browser")
    browser.get("about:blank")
    assert not logged


def page_of(tmp_path, states, player=None, **facts):
    page = selfplay.view(write_games(tmp_path / "games.jsonl", states, **facts), player, count=99)
    page.save(tmp_path / "games.html")
    return (tmp_path / "games.html").as_uri()


# For each view: how many positions had no drawing, and the moves that had no place in it.
_SURVEY = """
const [index, stride, done] = arguments;
$("games").selectedIndex = index;
openGame(index).then(() => done(Object.keys(ui.game.views).map((view) => {
  show(ui.game, view, 0);
  let [undrawn, placeless] = [0, []];
  for (let at = 0; at < frames().length; at += stride) {
    ui.at = at;
    const moves = frames()[at + 1]?.last.filter((x) => view === "all" || x.seat == view) ?? [];
    const located = drawBoard(frames()[at], moves);
    undrawn += $("stage").classList.contains("plain");
    placeless.push(...located.filter((move) => !move.paths.length).map((move) => move.name));
  }
  return [undrawn, placeless];
})));
"""
_SPOKEN = r"(?i)(. )?pass|\d+|\d(NT|[♣♦♥♠])|r?dbl|nil|[a-z/ ]{4,}|bet|bid \d+"


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.long)])
def test_each_game_is_drawn_with_a_place_for_each_move(tab, tmp_path, stride):
    names = [x for x in BOARDS + CARDS if x.split("(")[0] in pyspiel.registered_names()]
    tab.open(page_of(tmp_path, [random_game(name, stride) for name in names]))
    for index, name in enumerate(names):
        for undrawn, placeless in tab.browser.execute_async_script(_SURVEY, index, stride):
            assert not undrawn, name
            assert not [x for x in placeless if not re.fullmatch(_SPOKEN, x)], name


def test_a_replay_steps_by_buttons_and_keys_and_keeps_its_place_across_views(tab, tmp_path):
    pytest.importorskip("torch")
    state = pyspiel.load_game("kuhn_poker").new_initial_state()
    for action in (2, 0, 0, 1, 1):
        state.apply_action(action)
    run = ROOT / "tests/data/run-v1"
    tab.open(page_of(tmp_path, [state], run))
    start = state.get_game().new_initial_state().child(2).child(0)
    shares = selfplay.load_policy(run).action_probabilities(start)
    assert f"Pass ✓{shares[0]:.0%}" in tab.text("#shares") and tab.find("#graph").is_displayed()
    tab.click("#next")
    tab.find("body").send_keys("\ue014")  # The right arrow.
    assert tab.text("#status") == "Seat 1 played Bet. Seat 0 to move."
    assert "K" in tab.text("#board") and "J" in tab.text("#board")
    tab.click('#view [value="1"]')
    assert tab.text("#count") == "2 / 3" and tab.text("#text") == "0pb"
    assert "K" not in tab.text("#board") and not tab.find("#advice").is_displayed()
    tab.click("#run")
    until(tab.browser, "ui.at === 3")
    assert tab.text("#status") == "Seat 0 played Bet. Seat 0 wins."


def test_a_long_text_leaves_the_controls_in_sight(tab, tmp_path):
    tab.open(page_of(tmp_path, [random_game("dou_dizhu")]))
    tab.click("#end")
    assert tab.run("return $('plain').scrollHeight > innerHeight")
    assert tab.run("return $('end').getBoundingClientRect().bottom + scrollY <= innerHeight")


def test_names_stay_text_in_a_notebook_on_a_phone(tab, tmp_path):
    name = '</script><img src=x onerror="document.title=1"><!-- $data & ü' + "long" * 30
    file = write_games(tmp_path / "a.jsonl", [random_game("nim")], players=[name, name])
    cell = "<!doctype html><meta charset=utf-8><div style='width: 340px'>"
    (tmp_path / "cell.html").write_text(cell + selfplay.view(file)._repr_html_(), "utf-8")
    tab.browser.get((tmp_path / "cell.html").as_uri())
    tab.browser.switch_to.frame(0)
    tab.settle()
    assert name in tab.text("#players") and name in tab.text("#games")
    assert tab.run("return [document.images.length, document.title]") == [0, "nim"]
    assert tab.run("return document.documentElement.scrollWidth <= innerWidth")
    assert tab.find("#plain").text.strip() == str(pyspiel.load_game("nim").new_initial_state())


def test_chess_by_clicks_with_promotion_undo_reload_hint_and_save(tab, tmp_path):
    pytest.importorskip("chess")
    (opening := tmp_path / "start.fen").write_text("k7/6P1/8/8/8/8/8/4K2R w K - 0 1")
    folder = {"behavior": "allow", "downloadPath": str(tmp_path)}
    tab.browser.execute_cdp_cmd("Browser.setDownloadBehavior", folder)
    with serving("random", "--game=chess", f"--openings={opening}") as (_, address):
        tab.open(address)
        tab.click("e1", "g1")
        assert tab.moves()[0] == "O-O" and len(tab.moves()) == 2
        tab.click("#undo", "g7", "g8")
        assert not tab.moves() and tab.text("#legal").count("g8=") == 4
        tab.find("#typed").send_keys("g8=n\n")
        tab.settle()
        played = tab.moves()
        tab.open(address)
        assert tab.moves() == played and played[0] == "g8=N"
        tab.click("#hint")
        assert "mcts, as White" in tab.text("#adviser") and "%" in tab.text("#board")
        tab.click("#save")
        while not (tmp_path / "chess.pgn").exists():
            tab.settle()
        assert f"1. g8=N {played[1]}" in (tmp_path / "chess.pgn").read_text()
        tab.click('#seat [value="0"]', "#new")
        assert len(tab.moves()) == 1 and "Your turn" in tab.text("#status")


_SHORT = {"chess": 60, "mnk": 60, "lines_of_action": 60, "2048": 40, "checkers": 80}
_IN_CI = ("connect_four", "euchre")


@pytest.mark.parametrize(
    "game",
    [
        pytest.param(
            game, marks=[] if game in _IN_CI else [pytest.mark.long, pytest.mark.timeout(400)]
        )
        for game in [*BOARDS, *CARDS, "nim", "goofspiel(num_cards=4)"]
    ],
)
def test_a_whole_game_by_clicks_replays_in_pyspiel(tab, tmp_path, game):
    rules, saved = pyspiel.load_game(game), tmp_path / "saved.jsonl"
    limit = f"--max_episode_steps={_SHORT.get(game, 1000)}"
    with serving("random", f"--game={game}", f"--save={saved}", limit) as (_, address):
        tab.open(address)
        on_board = tab.click_to_the_end(random.Random(0))
        assert on_board or "poker" in game or game not in BOARDS + CARDS
    facts, state, names = json.loads(saved.read_text()), rules.new_initial_state(), []
    actions = iter(facts["actions"])
    for action in actions:
        if state.is_simultaneous_node():
            joint = [action, next(actions)]
            names += map(state.action_to_string, (0, 1), joint)
            state.apply_actions(joint)
        else:
            names += [state.action_to_string(action)] * state.is_player_node()
            state.apply_action_with_legality_check(action)
    assert state.is_terminal() or (game in _SHORT and facts["ending"] == "cut")
    assert all(name.strip().endswith(x) for name, x in zip(names, tab.moves(), strict=True))
