"""What a browser is sent, and what the server takes from it."""

import contextlib
import http.client
import json
import random
import signal
import urllib.parse

import numpy as np
import psutil
import pytest
from browsing import serving
from helpers import ROOT, needs_linux

from open_spiel_vec import UsageError, _judging, _pages


class Script:
    """Plays its moves in order, and then the lowest."""

    def __init__(self, moves=()):
        self.moves = list(moves)

    def act(self, turn):
        return np.array([self.moves.pop(0)]) if self.moves else turn.legal_mask.argmax(axis=1)


@contextlib.contextmanager
def live(game, seat, rival="random", deal=None, hints="random"):
    """A function that asks as the page does."""
    players = [_judging.resolve(rival)]
    arena = _judging.Arena(game, players)
    if deal:
        arena.openings = [arena.game.new_initial_state()]
        for action in deal:
            arena.openings[0].apply_action(action)
    with arena.pool(1, 0, players) as env, _pages.Adviser(_judging.resolve(hints)) as adviser:
        (table := _pages.Table(arena, env, players, 0)).begin(seat)
        answer = _pages.LiveGame(table, adviser).answer

        def ask(deed, **details):
            return answer(deed, {"stamp": answer("look", {})["stamp"], **details})

        yield ask


def all_that_is_sent(ask, own_turns):
    sent = [ask("look")]
    for turn in range(own_turns):
        while "wait" in sent[-1]["allows"]:
            sent.append(ask("wait"))
        sent += [ask("hint"), ask("save")]
        if turn < own_turns - 1:
            move = sent[-1]["legal"][0]["id"]
            sent += [ask("move", action=move), ask("undo"), ask("move", action=move)]
    assert sent[-1]["isOn"] and sent[-1]["legal"]
    return json.dumps(sent)


def swapped(cards, one, other):
    return [{one: other, other: one}.get(card, card) for card in cards]


HEARTS, EUCHRE = [1, *range(52)], [0, *range(21)]  # The pass or the dealer, and then the cards.
HANABI = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
PAIRS = {  # The seat, its turns, who hints, and twice a deal with the others' moves.
    "kuhn_poker": (1, 1, ROOT / "tests/data/run-v1", ([0, 1], [1]), ([2, 1], [1])),
    "leduc_poker": (1, 1, "mcts", ([0, 2], [2]), ([5, 2], [2])),
    "hearts": (1, 3, "random", (HEARTS, [0, 4, 8]), (swapped(HEARTS, 50, 51), [12, 4, 8])),
    "euchre": (2, 1, "random", (EUCHRE, []), ([*EUCHRE[:1], *swapped(EUCHRE[1:], 0, 23)], [])),
    "hanabi": (0, 1, "random", (HANABI, []), (swapped(HANABI, 0, 20), [])),
    "phantom_ttt": (0, 3, "random", ([], [8, 8, 7, 7]), ([], [0, 5, 0, 5, 1, 6, 1, 6])),
    "dark_hex": (0, 2, "random", ([], [8, 8]), ([], [0, 5, 0, 5])),
}


@pytest.mark.parametrize("game", PAIRS)
def test_nothing_that_is_sent_depends_on_a_secret(game):
    seat, turns, hints, *pair = PAIRS[game]
    if not isinstance(hints, str):
        pytest.importorskip("torch")
    sent = []
    for deal, moves in pair:
        with live(game, seat, Script(moves), deal, hints) as ask:
            sent.append(all_that_is_sent(ask, turns))
    assert sent[0] == sent[1] and '"share"' in sent[0] and '"file"' not in sent[0]


@pytest.mark.parametrize(("game", "hidden"), [("hearts", 12), ("euchre", 1), ("skat", 2)])
def test_only_passed_and_discarded_cards_go_unnamed(game, hidden):
    with live(game, None) as ask:
        for _ in range(3):
            while (sight := ask("wait"))["isOn"]:
                pass
            whole, *seats = (
                [(at, x["seat"]) for at, frame in enumerate(frames) for x in frame["last"]]
                for frames in reversed(sight["views"].values())
            )
            unseen = set(whole).difference(set(whole).intersection(*seats))
            assert len(unseen) in (0, hidden)
            if unseen:
                return
            ask("new")
    pytest.fail("no move was hidden")


def test_the_end_lays_a_game_open_for_good():
    with live("kuhn_poker", 1, Script([1]), [2, 0]) as ask:
        ask("wait")
        sight = ask("move", action=1)
        assert sight["views"]["all"][-1]["text"] == "2 0 bb" and sight["returns"] == [2, -2]
        assert json.loads(ask("save")["file"]["text"])["actions"] == [2, 0, 1, 1]
        assert "error" in ask("undo")


def test_a_failure_gives_no_secret_away(capsys):
    class Failing:
        def act(self, turn):
            raise UsageError("it holds the king")

    with live("kuhn_poker", 1, Failing()) as ask:
        assert "king" not in json.dumps(sight := ask("wait")) and sight["error"]
    assert "king" in capsys.readouterr().err


def test_a_game_without_hints_says_why():
    with live("goofspiel(imp_info=true)", 0, hints="mcts") as ask:
        sight = ask("hint")
        assert "no hints" in sight["error"] and "cannot play" in sight["error"]
        assert "error" not in ask("move", action=sight["legal"][0]["id"])


def test_undo_brings_the_same_luck_again():
    with live("2048", 0) as ask:
        start = ask("look")
        move = start["legal"][0]["id"]
        after = ask("move", action=move)
        assert ask("undo")["views"] == start["views"] != after["views"]
        assert ask("move", action=move)["views"] == after["views"]


@pytest.mark.parametrize(
    ("deed", "details"),
    [
        *(("move", {"action": x}) for x in (4, 9, -1, "0", 0.0, True, None, [0])),
        *(("new", {"seat": x}) for x in (2, -1, "0", 0.0, [])),
        ("move", {"action": 0, "stamp": -1}),
        ("wait", {}),
        ("undo", {}),
        ("cheat", {}),
    ],
)
def test_a_bad_request_changes_nothing(deed, details):
    with live("tic_tac_toe", 1, deal=[4]) as ask:
        before, after = ask("look"), ask(deed, **details)
        assert after["error"] and (after["views"], after["seat"]) == (before["views"], 1)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_every_game_that_has_envs_can_be_played():
    from open_spiel_vec import UnsupportedGameError
    from open_spiel_vec._spiel import games

    rng, played = random.Random(0), 0
    for name in games.names():
        with contextlib.suppress(UnsupportedGameError), live(name, 0) as ask:
            sight = ask("look")
            for deed in ["move"] * 8 + ["hint", "undo", "move", "new"]:
                while "wait" in sight["allows"] and "error" not in sight:
                    sight = ask("wait")
                if deed in sight["allows"]:
                    action = rng.choice(sight["legal"] or [{"id": 0}])["id"]
                    sight = json.loads(json.dumps(ask(deed, action=action, seat=0)))
                assert "error" not in sight, (name, deed)
            played += 1
    assert played > 100


@needs_linux
def test_the_server_serves_only_its_own_page_on_loopback_until_ctrl_c(tmp_path):
    saved = tmp_path / "saved.jsonl"
    with serving("random", "--game=tic_tac_toe", f"--save={saved}") as (process, address):
        port = urllib.parse.urlsplit(address).port
        (listener,) = psutil.Process(process.pid).net_connections()
        assert tuple(listener.laddr) == ("127.0.0.1", port)

        def status(method, path, body=None, **headers):
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request(
                    method, path, body, {"Content-Type": "application/json"} | headers
                )
                return connection.getresponse().status

        move = '{"stamp": 0, "action": 8}'
        for foreign in (
            {"Host": f"other.example:{port}"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert status("GET", "/", **foreign) == status("POST", "/move", move, **foreign) == 403
        assert status("POST", "/move", move, **{"Content-Type": "text/plain"}) == 400
        assert {status("POST", "/move", x) for x in ("", "[]", "{", "[" * 999, " " * 2000)} == {400}
        assert status("GET", "/") == 200 and status("GET", "/../pyproject.toml") == 404
        assert status("POST", "/move", '{"stamp": 0, "action": 4}') == 200
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert json.loads(saved.read_text())["actions"] == [4]
