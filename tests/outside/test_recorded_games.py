import json
import random
import tracemalloc

import pyspiel
import pytest

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._outside import Fault, game_of, read_games, uci

chess = pytest.importorskip("chess")
pgn = pytest.importorskip("chess.pgn")
pytest.importorskip("sgfmill")
ENDGAME = "4k3/P7/8/8/8/8/8/4K3 w - - 3 40"


def read(tmp_path, name, text, game=None):
    (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(read_games(path, game and pyspiel.load_game(game)))


@pytest.mark.parametrize(
    "game, suffix",
    [
        ("chess", ".pgn"),
        ("chess(chess960=true)", ".pgn"),
        ("go(board_size=5,komi=0.5)", ".sgf"),
        ("hex(num_cols=3,num_rows=3,swap=true)", ".sgf"),
        ("leduc_poker", ".jsonl"),
        ("goofspiel(num_cards=3)", ".jsonl"),
        ("hearts(pass_cards=false)", ".jsonl"),
    ],
)
def test_saved_games_are_read_as_they_were_played(game, suffix, tmp_path):
    for path in (lines := tmp_path / "b.jsonl", tmp_path / f"a{suffix}"):
        selfplay.evaluate("random", game=game, episodes=2 if "chess" in game else 20, save=path)
    saved = [json.loads(line) for line in lines.read_text().splitlines()]
    named = pyspiel.load_game(game_of(path))
    assert named.num_distinct_actions() == pyspiel.load_game(game).num_distinct_actions()
    for games in (read_games(path, named), read_games(lines)):
        for each, facts in zip(games, saved, strict=True):
            assert (each.actions, each.players) == (facts["actions"], facts["players"])
            assert each.returns == facts["returns"] == each.last.returns()
            assert each.start.history() + each.actions == each.last.history()


def test_castling_and_promotion_are_python_chess_s(tmp_path):
    rng, boards = random.Random(0), []
    for number in (518, 0, 959, 300, 77, 600):
        boards.append(board := chess.Board.from_chess960_pos(number))
        while len(board.move_stack) < 120 and not board.is_game_over():
            special = [x for x in board.legal_moves if board.is_castling(x) or x.promotion]
            board.push(rng.choice(special or list(board.legal_moves)))
    text = "\n\n".join(str(pgn.Game.from_board(board)) for board in boards)
    assert "O-O" in text and "=" in text
    games = read(tmp_path, "a.pgn", text, "chess(chess960=true)")
    assert [str(x.last).split()[0] for x in games] == [x.board_fen() for x in boards]


@pytest.mark.parametrize(
    "moves",
    [
        "1. e4 {A remark} 1. ... e5 2. Nf3 1-0",
        "1 e4 e5 2 Nf3 1-0",
        "1.e4\n1. ... e5\n\n2.Nf3!? N +- 1-0\n\nThanks for reading.\n-----\n\x1a",
        "1. e2-e4 (\n1. d4 {)}) e7-e5 {\n\n1. c4\n[See below]} 2. Ng1-f3= ; Sf3\n% Sc6\n1-0",
    ],
)
def test_pgn_moves_as_people_write_them(moves, tmp_path):
    text = f'A title\n\n[White "A \\"B\\""] [Black "?"] {moves}\n'
    for each in (games := read(tmp_path, "a.pgn", text * 2)):
        assert uci.moves_of(each.last) == ["e2e4", "e7e5", "g1f3"]
        assert (each.players, each.returns) == (["", 'A "B"'], [-1, 1])
    assert len(games) == 2


def test_a_repeated_tag_starts_no_game(tmp_path):
    tags = f'[Event "a"]\n[FEN "{ENDGAME}"]\n[Annotator "A"]\n\n[Annotator "B"]\n'
    one, two, three = read(tmp_path, "a.pgn", f'{tags}\n40. a8=R+ ½-½\n{tags}\n[Event "b"]\n\n*')
    assert (str(one.start), uci.moves_of(one.last), one.returns) == (ENDGAME, ["a7a8r"], [0, 0])
    assert (str(two.last), str(three.last), three.returns) == (ENDGAME, chess.STARTING_FEN, None)


def test_play_past_an_unclaimed_draw_keeps_the_file_s_result(tmp_path):
    (each,) = read(tmp_path, "a.pgn", "Nf3 Nf6 Ng1 Ng8 " * 3 + "e4 0-1")
    assert (len(each.actions), each.last.returns(), each.returns) == (8, [0, 0], [1, -1])


def test_sgf_in_each_encoding(tmp_path):
    def game(name, encoding, text):
        return f"(;PB[{text}]CA[{name}]SZ[5]RE[W+R];B[ae]C[{text}];W[be];B[ce])".encode(encoding)

    kinds = [
        ("Shift_JIS", "cp932", "代表"),
        ("gb2312", "gbk", "朷"),
        ("Big5", "big5", "成功"),
        ("ISO-8859-1", "latin-1", "José"),
        ("UTF-8", "utf-8", "代表"),
    ]
    games = read(tmp_path, "a.sgf", b"\n".join(game(*kind) for kind in kinds))
    assert [(x.actions, x.players[0], x.returns) for x in games] == [
        ([0, 1, 2], text, [-1, 1]) for *_, text in kinds
    ]
    (fault,) = read(tmp_path, "a.sgf", "(;SZ[5];B[ae]C[代表];W[be];B[ce])".encode("cp932"))
    assert "encoding" in fault.cause


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_names_in_a_file_that_names_no_encoding(encoding, tmp_path):
    (one,) = read(tmp_path, "a.pgn", '[Black "Réti, Š."]\n1. e4 ½-½'.encode(encoding))
    (two,) = read(tmp_path, "a.sgf", "(;PB[Réti, Š.]RE[0];B[aa])".encode(encoding))
    assert [(x.players[0], x.returns) for x in (one, two)] == [("Réti, Š.", [0, 0])] * 2


def test_hex_with_either_swap(tmp_path):
    text = "(;GM[11]SZ[3];B[b1];W[swap-sides];W[c3];B[forfeit])(;GM[11]SZ[3];B[b1];W[swap-pieces])"
    assert [x.actions for x in read(tmp_path, "a.sgf", text)] == [[1, 8], [1, 9]]
    assert "swap=true" in game_of(tmp_path / "a.sgf")


def line(**changes):
    facts = {"version": 1, "game": "tic_tac_toe()", "actions": [0, 3, 1, 4, 2], "returns": [1, -1]}
    return json.dumps(facts | changes)


GOOD = {
    ".pgn": ("chess", '[Event "a"] 1. e4 e5 *'),
    ".sgf": ("go(board_size=5)", "(;GM[1]SZ[5];B[aa];W[bb])"),
    ".jsonl": ("tic_tac_toe", line()),
}


@pytest.mark.parametrize(
    "suffix, text, cause",
    [
        (".pgn", '[Event "a"] 1. e4 {e5 *', "no partner"),
        (".pgn", '[Event "a"] 1. e4 (1. d4 *', "no partner"),
        (".pgn", '[Event "a"] 1. e4 e5) 2. d4 *', "move 2. has no partner"),
        (".pgn", '[Event "a"] 1. e4 * {e5', "no partner"),
        (".pgn", '[Event "a"] 1. e4 * e4', "after its result"),
        (".pgn", '[Variant "Crazyhouse"] 1. e4 d5 2. exd5 e5 3. P@e4 *', "variant"),
        (".pgn", '[Event "a"] 1. e4 e4 *', "1... e4"),
        (".pgn", '[FEN "8/8/8 w"] *', "rows"),
        (".pgn", '[Variant "Duck"] *', "variant"),
        (".sgf", "(;SZ[5];B[aa]", "breaks off"),
        (".sgf", "(;SZ[5];B[aa]?(;W[bb])(;W[cc]))", "breaks off"),
        (".sgf", "(;SZ[5];B[aa]);W[bb])", "last bracket"),
        (".sgf", "(;SZ[9];B[aa])", "SZ[9]"),
        (".sgf", "(;GM[6]SZ[5])", "GM[6]"),
        (".jsonl", line()[:-9], "JSON"),
        (".jsonl", "[1]", "object"),
        (".jsonl", line(version=2), "version"),
        (".jsonl", line(game="connect_four"), "connect_four"),
        (".jsonl", line(actions=[0, 0]), "action 2"),
        (".jsonl", line(actions=[0, 3, 1, 4, 2, 5]), "after the game's end"),
        (".jsonl", line(actions=["a1"]), "list of int"),
        (".jsonl", line(returns=[-1, 1]), "returns"),
        (".jsonl", line(returns=[1]), "2 seats"),
    ],
)
def test_a_bad_game_has_its_place_and_spoils_no_other(suffix, text, cause, tmp_path):
    game, good = GOOD[suffix]
    first, fault, last = read(tmp_path, f"a{suffix}", f"{good}\n\n{text}\n{good}\n", game)
    assert isinstance(fault, Fault) and cause in fault.cause
    assert fault.place == f"game 2 of {tmp_path / 'a'}{suffix} (line 3)"
    assert first.actions == last.actions and last.place.endswith("(line 4)")
    assert [x.place for x in read_games(tmp_path / f"a{suffix}", skip=2)] == [last.place]


@pytest.mark.parametrize("suffix", GOOD)
def test_memory_does_not_grow_with_the_file(suffix, tmp_path):
    game, good = GOOD[suffix]
    (path := tmp_path / f"a{suffix}").write_text(f"{good}\n{' ' * 10_000}\n" * 300)
    game_of(path)  # For its imports.
    tracemalloc.start()
    count = sum(not isinstance(x, Fault) for x in read_games(path, pyspiel.load_game(game)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    "name, data, cause",
    [("a.txt", b"", "must name"), ("a.sgf", b"", "no game"), ("a.pgn", b"\xff\xfe1\0", "UTF-16")],
)
def test_a_file_without_games_is_refused(name, data, cause, tmp_path):
    with pytest.raises(osv.UsageError, match=cause):
        read(tmp_path, name, data)
