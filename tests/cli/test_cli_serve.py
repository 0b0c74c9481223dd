import contextlib
import io
import random
import re
import sys
import time

import pyspiel
import pytest
from engines_outside import before_a_repetition, gnugo
from helpers import needs_build

from open_spiel_vec import _judging, selfplay
from open_spiel_vec._outside import serving
from open_spiel_vec._outside.process import Process
from open_spiel_vec.cli import main

chess = pytest.importorskip("chess")
pytest.importorskip("chess.engine")
pytest.importorskip("sgfmill")
pytestmark = needs_build
SERVE = [sys.executable, "-m", "open_spiel_vec", "serve", "mcts"]
MATE_IN_TWO = "7k/8/5K2/8/8/8/8/R7 w - - 0 1"


def serve(word, game, simulations, lines, seed=0):
    player = _judging.resolve(word, "the player")
    serving.serve(player, _judging.Arena(game, [player]).game, simulations, None, seed, lines)


def served(game, script, player="mcts", simulations=8, seed=0):
    with contextlib.redirect_stdout(output := io.StringIO()):
        serve(player, game, simulations, script.split("|"), seed)
    return output.getvalue()


def gtp(game, script, **options):
    return [x.strip() for x in served(game, script, **options).split("\n\n")[:-1]]


def test_gtp_takes_ids_comments_and_bad_commands():
    talk = {
        "7 protocol_version # Two.\r": "=7 2",
        "\tknown_command\tundo": "= true",
        "8 fly": "?8 unknown command",
        "9": "?9 unknown command",
        "play b": "? syntax error: missing a required argument: 'vertex'",
        "play red a1": "? syntax error: red is no colour",
        "komi nan": "? syntax error: nan is no number",
        "boardsize 20": "? unacceptable size",
        "undo": "? cannot undo",
        "boardsize 3": "=",
        "play BLACK b2": "=",
        "play w B2": "? illegal move",
        "play w d1": "? illegal move: the board has no d1",
        "komi -1": "=",
        "final_score": "= B+10",
        "quit": "=",
    }
    assert gtp("go(board_size=5)", "|".join(["", "# Hello", *talk, "name"])) == [*talk.values()]


def test_gtp_keeps_the_board_as_gnu_go_does():
    rng, script = random.Random(0), ["boardsize 4", "clear_board"]
    for _ in range(400):
        vertex = rng.choice([f"{x}{y}" for x in "ABCD" for y in "1234"] + ["pass"] * 3)
        script.append("undo" if rng.random() < 0.15 else f"play {rng.choice('bw')} {vertex}")
    script += ["list_stones b", "list_stones w"]
    for size in (7, 8, 9, 11, 12, 13, 19):
        for count in range(1, 11):
            script += [f"boardsize {size}", "clear_board", f"fixed_handicap {count}"]
    asked = "|".join(script).replace("list_stones b", "final_status_list alive")
    ours = gtp("go", asked.replace("list_stones w", "final_status_list dead"))
    with contextlib.closing(Process(gnugo(), 60)) as process, process.deadline():
        process.send(*script)
        theirs = [" ".join(iter(process.read, "")) for _ in script]
    at = script.index("list_stones b")
    assert [x[0] for x in ours[:at]] == [x[0] for x in theirs[:at]]
    assert set(" ".join(ours[at : at + 2]).split()) == set(" ".join(theirs[at : at + 2]).split())
    points = lambda answers: [x[0] == "=" and set(x.split()) for x in answers[at + 2 :]]  # noqa: E731
    assert points(ours) == points(theirs)


def test_gtp_plays_out_of_turn_and_after_two_passes():
    script = "komi 0|play b b2|genmove b|undo|play w pass|play b pass|genmove w|undo|final_score"
    answers = gtp("go(board_size=3)", script, simulations=100)
    assert re.fullmatch("= [A-C][1-3]", answers[2]) and answers[6][0] == "="
    assert answers[-1] == "= B+9"
    # Here the pass is real, and a second one wins.
    assert gtp("go(board_size=3)", "komi 0|play b b2|play w pass|genmove b")[-1] == "= pass"
    script = "set_free_handicap a1 a1|set_free_handicap a1 c3|undo|fixed_handicap 2|genmove w"
    assert [x[0] for x in gtp("go(board_size=7)", script)] == list("?=??=")


def plays(vertices):
    return "|".join(f"play {'bw'[at % 2]} {x}" for at, x in enumerate(vertices))


@pytest.mark.parametrize("pause", ["", "play b pass|play w pass"])  # That ends OpenSpiel's game.
def test_gtp_repeats_no_position_though_it_is_behind(pause):
    for state, action in before_a_repetition(pyspiel.load_game("go(board_size=3)"), 4):
        *names, repeat = (state.action_to_string(0, x)[2:] for x in [*state.history(), action])
        script = f"komi 20.5|{plays(names)}|{pause}|genmove b"
        *answers, move = gtp("go(board_size=3)", script, simulations=64)
        assert set(answers) == {"="} and move[0] == "=" and move.lower() != f"= {repeat.lower()}"


def test_gtp_scores_as_gnu_go_does():
    moves = "E5 C5 E7 E4 F5 G3 C6 B6 D5 B4 G4 D4 F3 F4 G2 H3 H2 E2 H4 B7 C7 B8 C8 C9 D9 B9 E8 E3 F2"
    script = ["boardsize 9", "komi 7.5", *plays(f"{moves} F1 G1 E1 pass pass".split()).split("|")]
    script += ["final_status_list dead", "final_score", "boardsize 7", "set_free_handicap c1 c2"]
    script += [f"play b c{y}" for y in range(3, 8)] + [f"play w d{y}" for y in range(1, 8)]
    script += ["play b b4", "play w f4", "komi 0.5", "final_score"]
    with contextlib.closing(Process([*gnugo(), "--chinese-rules"], 60)) as it, it.deadline():
        it.send(*script)
        theirs = [set(" ".join(iter(it.read, "")).split()) for _ in script]
    assert [set(x.split()) for x in gtp("go", "|".join(script))] == theirs
    assert {"=", "G3", "H3"} in theirs and theirs[-1] == {"=", "W+9.5"}


@pytest.mark.parametrize("swap", ["true", "false"])
@pytest.mark.parametrize("opening", ["clear_board|play w c2", "play w swap-pieces"])
def test_gtp_takes_the_swaps_of_hexgui(swap, opening):
    script = f"play b b3|{opening}|reg_genmove b|play b swap-sides|play b a1|play w b2|play b b1"
    script += "|showboard|genmove w|final_score|genmove b"
    *answers, board, move, score, last = gtp(f"hex(board_size=3,swap={swap})", script)
    assert re.fullmatch("=+ (?!c2)[a-c][1-3]====", "".join(answers))
    assert board.split() == list("=xx..oo...")
    assert move in ("= a2", "= a3") and (score, last) == ("= W+", "= resign")


def test_gtp_for_hex():
    stones = "play b b1|play b b2|genmove w|play w a3|play w c3|play w c3"
    answers = gtp("hex(swap=true)", f"boardsize 3 3|{stones}|genmove b|final_score|genmove w")
    assert [x[0] for x in answers[:7]] == list("===?==?")
    assert answers[7:] == ["= b3", "= B+", "= resign"]
    script = "play b b1|play w swap-pieces|play b a2|play b b1|showboard"
    *answers, board = gtp("hex(board_size=3,swap=true)", script)
    assert answers == ["=", "=", "? illegal move", "="]
    assert board.split() == list("=.x.o.....")


@pytest.mark.parametrize(
    "clock, most",
    [("time_settings 3 0 0", 0.1), ("time_settings 0 1 10", 0.1), ("time_left b 2 20", 0.1)],
)
def test_gtp_plans_its_time(clock, most, monkeypatch, capsys):
    monkeypatch.setattr(time, "monotonic", time.process_time)  # Others may be using the cores.
    began = []
    script = (began.append(time.monotonic()) or x for x in (clock, "genmove b", "quit"))
    serve("mcts", "go(board_size=7)", None, script)
    assert most / 10 < began[2] - began[1] < most
    assert re.match(r"value [-+]\d\.\d\d after \d+: [A-G]\d", capsys.readouterr().err)


def test_uci_survives_bad_commands():
    bad = "fly|position|position fen 8/8/8/8/8/8/8/8 w - -|position startpos moves e2e5|setoption"
    lines = served("chess", f"{bad}|position fen {MATE_IN_TWO}|go nodes x").splitlines()
    assert [x.startswith("info string error") for x in lines[:7]] == [True] * 6 + [False]
    assert chess.Board(MATE_IN_TWO).parse_uci(lines[-1].removeprefix("bestmove "))


@pytest.mark.parametrize("refused", ["startpos moves e2e4 e2e4", "fen 8/8 w", ""])
def test_uci_gives_no_move_for_the_position_before_a_refused_one(refused):
    output = served("chess", f"position startpos|position {refused}|go|position startpos|go")
    none, move = re.findall("bestmove (.*)", output)
    assert none == "(none)" and chess.Board().parse_uci(move)


def test_uci_options_limit_memory_and_time():
    script = "setoption name hash value 0|setoption name Hash value 1|go nodes 3000"
    output = served("chess", f"position fen 4k3/8/8/8/8/8/8/R3K3 w - - 90 1|{script}")
    assert output.count("error") == 1 and re.findall(r"nodes (\d+)", output)[-1] == "2048"
    output = served("chess", "setoption name Move Overhead value 9000|go wtime 90000")
    assert re.findall(r"nodes (\d+)", output) == ["2"]


@pytest.mark.parametrize(
    "fen, moves",
    [
        (chess.STARTING_FEN, "g1f3 g8f6 f3g1 f6g8 " * 3),
        ("7k/8/5K2/8/8/8/8/R7 w - - 120 90", ""),
        ("7k/8/5K2/8/8/8/8/N7 w - - 0 1", "a1b3"),
    ],
)
def test_uci_plays_on_where_openspiel_calls_a_draw(fen, moves):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_uci(move)
    output = served("chess", f"position fen {fen} moves {moves}|go")
    assert "error" not in output and board.parse_uci(output.split()[-1])


def test_a_run_that_looks_ahead_finds_a_mate_on_the_clock(tmp_path):
    pytest.importorskip("torch")
    selfplay.train("chess", tmp_path, steps=1, algorithm="lookahead", show_progress=False)
    board = chess.Board("6k1/5ppp/8/8/8/8/PP6/K3R3 w - - 0 1")
    command = [*SERVE[: SERVE.index("mcts")], str(tmp_path)]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=60) as engine:
        clock = chess.engine.Limit(white_clock=3, black_clock=3)
        assert engine.play(chess.Board(), clock).move in chess.Board().legal_moves
        board.push(engine.play(board, clock).move)
    assert board.is_checkmate()


def test_python_chess_drives_it():
    limit, board = chess.engine.Limit, chess.Board(MATE_IN_TWO)
    with chess.engine.SimpleEngine.popen_uci([*SERVE, "--game=chess"], timeout=60) as engine:
        engine.configure({"Move Overhead": 100, "Threads": 4, "Hash": 512})  # As lichess-bot does.
        engine.configure({"SyzygyPath": "./syzygy/", "UCI_ShowWDL": True})
        info = engine.analyse(board, limit(nodes=100_000))
        assert info["score"].white().mate() > 1
        for move in info["pv"]:
            board.push(move)
        assert board.is_checkmate() and engine.play(board, limit(nodes=2)).move is None
        assert engine.analyse(chess.Board(), limit(nodes=37))["nodes"] == 37
        only = chess.Move.from_uci("a2a3")
        assert engine.play(chess.Board(), limit(depth=1), root_moves=[only]).move == only
        board = chess.Board("1r2k1r1/8/8/8/8/8/8/R4KR1 w GAgb - 0 1", chess960=True)
        board.push_uci("f1a1")
        clocks = limit(white_clock=1000, black_clock=1.5)
        assert engine.analyse(board, clocks)["time"] < 1.5


def test_uci_answers_during_a_search(capsys):
    seen = []

    def script():
        for command, answer in (("go infinite", "pv"), ("isready", "readyok"), ("stop", "best")):
            assert "bestmove" not in "".join(seen)
            yield command
            while answer not in "".join(seen):
                time.sleep(0.01)
                seen.append(capsys.readouterr().out)

    serve("mcts", "chess", None, script())
    assert chess.Board().parse_uci("".join(seen).split()[-1])


def test_our_own_client_plays_it():
    engine = selfplay.gtp([*SERVE, "--game=hex", "--simulations=300", "--seed=0"])
    assert selfplay.evaluate(engine, game="hex(board_size=3)", episodes=1)[0].win.mean == 1


def test_a_run_plays_the_move_of_its_search_and_follows_its_seed(tmp_path, quick, monkeypatch):
    from training import TINY_SEARCHING

    from open_spiel_vec import search

    selfplay.train("go(board_size=3)", tmp_path, steps=32, **TINY_SEARCHING)
    policy = selfplay.load_policy(tmp_path)
    games = [gtp(None, "genmove b|genmove w|" * 3, player=str(tmp_path), seed=x) for x in (1, 1, 2)]
    again = gtp(None, "set_random_seed 2|" + "genmove b|genmove w|" * 3, player=str(tmp_path))
    assert games[0] == games[1] != games[2] == again[1:]
    monkeypatch.setattr(serving.thinking, "_NOISE", 0)
    bot = search.Bot(policy.game, policy.evaluator(), simulations=8, **policy.search_options())
    state = policy.game.new_initial_state().child(4)
    expected = state.action_to_string(bot.step(state))[2:].lower()
    answers = gtp(None, "boardsize 5|boardsize 3|play b b2|genmove w", player=str(tmp_path))
    assert [x.lower() for x in answers] == ["? unacceptable size", "=", "=", f"= {expected}"]


@pytest.mark.parametrize(
    "words, fault",
    [
        (["mcts"], "--game"),
        (["mcts", "--game=tic_tac_toe"], "chess, go and hex"),
        (["random", "--game=go"], "a run or mcts"),
        (["mcts", "--game=go", "--simulations=0"], "simulations"),
    ],
)
def test_what_cannot_be_served_is_refused(words, fault, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["serve", *words])
    assert fault in capsys.readouterr().err
