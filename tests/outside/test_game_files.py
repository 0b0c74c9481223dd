import io
import json

import numpy as np
import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._outside import uci
from open_spiel_vec._outside.files import read_openings
from open_spiel_vec.cli import main

chess = pytest.importorskip("chess")
pgn = pytest.importorskip("chess.pgn")
sgf = pytest.importorskip("sgfmill.sgf")
GO, HEX = "go(board_size=5)", "hex(board_size=3,swap=true)"
BOOK = """\ufeff% An escaped line\r
[Event "Caf\u00e9"]\r
[Result "*"]\r
\r
1. e4! {The (best) move} e5 $1 (1... c5 2. Nf3 (2. Ke7)) 2. Nf3 ; a remark\r
Nc6 3.Bb5 Nf6 4. 0-0 *\r
\r
[FEN "4k3/P7/8/8/8/8/8/4K3 w - - 3 40"]\r
\r
40. a8=R+ 1-0\r
"""
AFTER_BOOK = [
    "r1bqkb1r/pppp1ppp/2n2n2/1B2p3/4P3/5N2/PPPP1PPP/RNBQ1RK1 b kq - 5 4",
    "R3k3/8/8/8/8/8/8/4K3 b - - 0 40",
]
SHUFFLED = "bqnbnrkr/pppppppp/8/8/8/8/PPPPPPPP/BQNBNRKR"


def openings(tmp_path, name, text, game):
    (path := tmp_path / name).write_bytes(text.encode())
    return read_openings(path, pyspiel.load_game(game))


def saved(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def go_board(state):
    black, white = np.reshape(state.observation_tensor(0), (4, -1))[:2]
    return black.nonzero()[0].tolist(), white.nonzero()[0].tolist(), state.current_player()


def test_pgn_and_epd_as_people_have_them(tmp_path):
    assert list(map(str, openings(tmp_path, "a.PGN", BOOK, "chess"))) == AFTER_BOOK
    untidy = '1.e4 e5 *\n1. d4 +- d5\n1. c4\n\n{Hm}\n\n1 ... c5\n[Event "a"]\n\n\n1. f4 1-0'
    moves = [uci.moves_of(x) for x in openings(tmp_path, "a.pgn", untidy, "chess")]
    assert moves == [["e2e4", "e7e5"], ["d2d4", "d7d5"], ["c2c4", "c7c5"], ["f2f4"]]
    epd = f'{AFTER_BOOK[0]}\n\n# A remark\n4k3/8/8/8/8/8/8/R3K3 w KQ - bm Ra8+; id "1"; hmvc 7;\n'
    fens = [AFTER_BOOK[0], "4k3/8/8/8/8/8/8/R3K3 w Q - 7 1"]
    assert list(map(str, openings(tmp_path, "a.epd", epd, "chess"))) == fens


def test_chess960_positions_keep_their_castling_rights(tmp_path):
    (state,) = openings(tmp_path, "a.epd", f"{SHUFFLED} w KQkq -", "chess(chess960=true)")
    assert chess.Board(str(state), chess960=True).castling_xfen() == "KQkq"


def test_finished_games_are_skipped_and_counted(tmp_path):
    text = "1. f3 e5 2. g4 Qh4# 0-1\n\n1. e4 *\n\n1. e4 f6 2. d4 g5 3. Qh5# 1-0"
    with pytest.warns(RuntimeWarning, match="skipped 2 of the 3"):
        assert list(map(uci.moves_of, openings(tmp_path, "a.pgn", text, "chess"))) == [["e2e4"]]


def test_sgf_as_people_have_it(tmp_path):
    text = """From a mail.
    (;GM[1]SZ[5]C[A remark \\] (;B[aa\\])];B[ae](;W[be];B[tt];W[ea])(;W[cc]))
    (;SZ[5]HA[2]KM[0.5];AB[bd][db];W[cc]) (;SZ[5:5]AB[ae:ce]) (;SZ[5]AB[ae]AW[be][ce]PL[W])
    (;SZ[5];B[ae];B[be])"""
    assert list(map(go_board, openings(tmp_path, "a.sgf", text, GO))) == [
        ([0], [1, 24], 0),
        ([6, 18], [12], 0),
        ([0, 1, 2], [], 1),
        ([0], [1, 2], 1),
        ([0, 1], [], 1),
    ]
    (state,) = openings(tmp_path, "a.sgf", "(;HA[2]AB[dp][pd];W[aa])", "go(handicap=2)")
    assert state.history() == [342]
    text = "(;GM[11]SZ[3];B[b1];W[swap-pieces];B[c3];W[resign])(;GM[11]SZ[3]AB[a1][c1]AW[b2])"
    first, second = openings(tmp_path, "a.sgf", text, HEX)
    assert (first.history(), second.history()) == ([1, 9, 8], [2, 4, 0])


@pytest.mark.parametrize(
    "name, text, game, fault",
    [
        ("a.pgn", "1. e4 *\n\n1. d4 d5 2. c4 Ke6 *", "chess", r"game 2 .* move 2\.\.\. Ke6"),
        ("a.pgn", "1. e4 e5 2. Sf3 Sc6 *", "chess", r"game 1 .* move 2\. Sf3"),
        ("a.pgn", "1. e4 e5 2. Ng9 *", "chess", r"game 1 .* move 2\. Ng9"),
        ("a.pgn", "1. f3 e5 2. g4 Qh4# 0-1", "chess", "every game .* is over"),
        ("a.pgn", "1. e4 -- *", "chess", r"move 1\.\.\. -- is illegal"),
        ("a.pgn", '[Variant "Atomic"]\n\n1. e4 *', "chess", "another variant"),
        ("a.pgn", "1. e4 *\n1. e4 (1. d4 e5 *", "chess", "game 2 .* no partner"),
        ("a.pgn", "1. e4 {Good e5 *", "chess", "game 1 .* no partner"),
        ("a.pgn", "Dear Sir", "chess", "holds no game"),
        ("a.pgn", "", "chess", "holds no game"),
        ("a.pgn", "1. e4 e5 * 1. d4 d5 *", "chess", "moves after its result"),
        ("a.pgn", "1. e4 e5 2. ♘f3 *", "chess", r"move 2\. ♘f3"),
        ("a.pgn", "[FEN “8/8/8/8/8/8/8/k1K4R w - -”]\n\n*", "chess", "game 1"),
        ("a.epd", f"{SHUFFLED} w KQkq -", "chess", "position 1 .* Chess960"),
        ("a.fen", f"{SHUFFLED} w HFhf - 0 1", "chess", "position 1 .* Chess960"),
        ("a.epd", "8/8/8/8/8/8/8/R3K3 w - -", "chess", "position 1 .* king"),
        ("a.sgf", "(;SZ[5])(;SZ[5];B[aa];W[aa])", GO, r"game 2 .* move 2, W\[aa\], it is illegal"),
        ("a.sgf", "(;SZ[5];B[ff])", GO, r"move 1, B\[ff\], the board has no point"),
        ("a.sgf", "(;SZ[5];B[];W[])", GO, "every game .* is over"),
        ("a.sgf", "(;SZ[5])(;SZ[5];B[aa]", GO, "game 2"),
        ("a.sgf", "(;B[aa])", GO, r"SZ\[19\]"),
        ("a.sgf", "(;SZ[5];B[aa];AW[bb])", GO, "after move 1"),
        ("a.sgf", "(;SZ[5]AB[aa]AW[ab][ba])", GO, "cannot be set up"),
        ("a.sgf", "(;GM[11]SZ[3];B[a1];B[a2])", HEX, "move 2, .* other colour"),
        ("a.pgn", "", GO, r"must name a \.sgf file"),
        ("a.sgf", "", "kuhn_poker", "not for kuhn_poker"),
    ],
)
def test_an_unusable_opening_is_refused_with_its_place(name, text, game, fault, tmp_path):
    with pytest.raises(osv.UsageError, match=fault):
        openings(tmp_path, name, text, game)


def test_each_opening_is_played_from_both_seats_and_saved_as_pgn(tmp_path):
    (book := tmp_path / "book.pgn").write_bytes(BOOK.encode())
    first = lambda views, masks: masks.argmax(axis=1)  # noqa: E731
    path, players = tmp_path / "new" / "games.pgn", {'the "first"': first, "b": "random"}
    result = selfplay.tournament(players, game="chess", openings=book, save=path)
    text = io.StringIO(path.read_text())
    games = list(iter(lambda: pgn.read_game(text), None))
    assert [x.headers["White"] for x in games] == ["b", "the 'first'"] * 2
    assert [list(x.mainline())[6].board().fen() for x in games[:2]] == AFTER_BOOK[:1] * 2
    assert [x.next().board().fen() for x in games[2:]] == AFTER_BOOK[1:] * 2
    for game in games:
        assert not game.errors
        assert game.headers["Result"] == game.end().board().result(claim_draw=True)
    whites = [{"1-0": 1, "0-1": -1}.get(x.headers["Result"], 0) for x in games]
    assert result.payoffs[0, 1] == np.mean(np.multiply(whites, [-1, 1, -1, 1]))


def test_repeated_openings_count_once(tmp_path, capsys):
    (book := tmp_path / "a.sgf").write_text("(;GM[11]SZ[3];B[a1])(;GM[11]SZ[3];B[b2])")
    first = lambda views, masks: masks.argmax(axis=1)  # noqa: E731
    seats = selfplay.evaluate(first, first, game=HEX, openings=book, episodes=2050)
    assert [(x.episodes, x.independent, x.opening_moves) for x in seats] == [(2050, 2, 0)] * 2
    main(["eval", "random", f"--game={HEX}", f"--openings={book}", "--json"])
    assert json.loads(capsys.readouterr().out)["seats"][0]["episodes"] == 2


def test_sgfmill_replays_saved_go_to_the_same_result(tmp_path):
    from sgfmill import sgf_grammar, sgf_moves

    (path := tmp_path / "a.sgf").write_text("(;SZ[5]C[mine])")
    seats = selfplay.evaluate("random", game="go(board_size=5,komi=0.5)", episodes=10, save=path)
    mine, *games = map(
        sgf.Sgf_game.from_coarse_game_tree, sgf_grammar.parse_sgf_collection(path.read_bytes())
    )
    assert mine.get_root().get("C") == "mine" and len(games) == 20
    assert np.mean([x.get_winner() == "b" for x in games[::2]]) == seats[0].win.mean
    for game in (x for x in games if x.get_winner()):
        board, moves = sgf_moves.get_setup_and_moves(game)
        for colour, point in moves:
            if point:
                board.play(*point, colour)
        margin = board.area_score() - game.get_komi()
        assert game.get_root().get("RE") == f"{'BW'[margin < 0]}+{abs(margin)}"


def test_games_that_were_cut_have_no_result_and_open_again(tmp_path):
    for game, name, result in (
        (HEX, "a.sgf", "RE[Void]"),
        ("chess(chess960=true)", "a.pgn", '[Result "*"]'),
    ):
        for path in (tmp_path / f"{name}.jsonl", tmp_path / name):
            selfplay.evaluate("random", game=game, episodes=3, max_episode_steps=4, save=path)
        assert path.read_text().count(result) == 6
        states = read_openings(path, pyspiel.load_game(game))
        assert [x.history() for x in states] == [
            x["actions"] for x in saved(tmp_path / f"{name}.jsonl")
        ]


@pytest.mark.parametrize("game", ["leduc_poker", "goofspiel(num_cards=3)"])
def test_json_lines_replay_in_pyspiel(game, tmp_path):
    main(["eval", "random", f"--game={game}", "--episodes=3", f"--save={tmp_path / 'a.jsonl'}"])
    games = saved(tmp_path / "a.jsonl")
    assert len(games) == 6
    for each in games:
        state, actions = pyspiel.load_game(each["game"]).new_initial_state(), iter(each["actions"])
        while not state.is_terminal():
            if state.is_simultaneous_node():
                state.apply_actions([next(actions), next(actions)])
            else:
                state.apply_action(next(actions))
        assert (each["version"], each["ending"], each["returns"]) == (1, "rules", state.returns())


def test_finished_games_outlive_a_failure(tmp_path):
    def tiring(views, masks):
        if masks.all():
            raise RuntimeError("it will not open")
        return masks.argmax(axis=1)

    path = tmp_path / "a.jsonl"
    with pytest.raises(RuntimeError):
        selfplay.evaluate("random", tiring, game="tic_tac_toe", episodes=3, save=path)
    assert len(saved(path)) == 3
    with pytest.raises(osv.UsageError, match=r"\.pgn or \.jsonl"):
        selfplay.evaluate("random", game="chess", save=tmp_path / "checkpoint.safetensors")
