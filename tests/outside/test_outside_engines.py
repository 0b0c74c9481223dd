import json
import shlex
import signal
import threading

import numpy as np
import psutil
import pyspiel
import pytest
from engines_outside import before_a_repetition, gnugo, pids_in, real, scripted
from helpers import is_gone, needs_linux, wait_until

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._outside import files
from open_spiel_vec._system import machine
from open_spiel_vec.cli import main

sgf = pytest.importorskip("sgfmill.sgf")
GO = "go(board_size=5,komi=0.5)"


@pytest.fixture(autouse=True)
def no_engine_outlives_a_test():
    before = set(psutil.Process().children())
    yield
    left = set(psutil.Process().children()) - before
    assert not [x for x in left if "resource_tracker" not in " ".join(x.cmdline())]


@pytest.fixture
def log(tmp_path):
    yield (path := tmp_path / "log")
    assert not path.exists() or wait_until(lambda: all(map(is_gone, pids_in(path))))


def word(protocol, command):
    return f"{protocol}:{shlex.join(command)}"


def saved(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_gnu_go_captures_every_dead_stone_and_repeats_with_the_seed(tmp_path):
    for name in ("a.jsonl", "b.jsonl"):
        seats = selfplay.evaluate(selfplay.gtp(gnugo()), game=GO, episodes=3, save=tmp_path / name)
        assert [seat.win.mean for seat in seats] == [1, 1]
    assert saved(tmp_path / "a.jsonl") == saved(tmp_path / "b.jsonl")
    # White's stone is dead, and Black loses by passing while it stands.
    (path := tmp_path / "dead.sgf").write_text("(;SZ[5]AB[ca:ce][ac][bc]AW[ec]PL[B])")
    passer = lambda views, masks: np.full(len(masks), 25)  # noqa: E731
    game = "go(board_size=5,komi=20.5)"
    black, _ = selfplay.evaluate(selfplay.gtp(gnugo()), passer, game=game, openings=path)
    assert black.win.mean == 1


@pytest.mark.parametrize("kind", ["mcts", "random", "bot"])
def test_our_side_repeats_no_position_against_an_engine(kind, log, tmp_path):
    game = pyspiel.load_game("go(board_size=3,komi=20.5,max_game_length=60)")  # Only a draw saves.
    starts = [x for x, _ in before_a_repetition(game, 8)]
    book = tmp_path / "a.sgf"
    files.Archive(book, game).add(files.Record(x, "ab", [0, 0], "cut") for x in starts)

    def bot(seat):
        return pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 2, 50, 9, True, 0, False)

    options = {"game": game, "openings": book, "episodes": 16}
    player = bot if kind == "bot" else kind
    assert selfplay.evaluate(player, "random", **options)[0].draw.mean > 0
    black, _ = selfplay.evaluate(player, selfplay.gtp(scripted(log, "pass")), **options)
    assert black.loss.mean == 1


@pytest.mark.parametrize("game", ["chess", "chess(chess960=true)"])
def test_stockfish_beats_random_play(game, capsys):
    engine = word("uci", [real("stockfish"), "Skill_Level=20", "depth=1", "Hash=1"])
    main(["eval", "random", f"--opponent={engine}", f"--game={game}", "--episodes=1", "--json"])
    assert [x["loss"]["mean"] for x in json.loads(capsys.readouterr().out)["seats"]] == [1, 1]


@pytest.mark.parametrize(
    "options, fault", [({"Skil": 0}, "It has: .*Skill Level"), ({"skill_level": 21}, "max 20")]
)
def test_an_option_that_the_engine_would_ignore_is_refused(options, fault):
    with pytest.raises(osv.UsageError, match=fault):
        selfplay.evaluate(selfplay.uci([real("stockfish")], **options), game="chess")


def test_it_is_told_the_rules_and_a_resignation_loses(log, tmp_path):
    engine, path = selfplay.gtp(scripted(log, "resign")), tmp_path / "games.sgf"
    seats = selfplay.evaluate(engine, game="go(handicap=2,komi=0.5)", episodes=3, save=path)
    assert [(x.loss.mean, x.mean_return.mean, x.cut) for x in seats] == [(1, -1, 0)] * 2
    told = log.read_text().splitlines()
    assert {"boardsize 19", "komi 2.5", "kgs-rules chinese", "play B D4", "play B Q16"} <= set(told)
    root = sgf.Sgf_game.from_bytes(path.read_bytes()).get_root()
    assert (root.get("RE"), root.get("HA"), root.get("AB")) == ("W+R", 2, {(3, 3), (15, 15)})


def test_a_match_runs_no_more_engines_than_cores(log, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 4)
    engine, alive = selfplay.gtp(scripted(log, "pass")), []
    count = lambda: alive.append(sum(not is_gone(x) for x in pids_in(log)))  # noqa: E731
    step = osv.BatchEnv.step
    monkeypatch.setattr(osv.BatchEnv, "step", lambda *given: count() or step(*given))
    selfplay.tournament({"a": engine, "b": engine, "c": "random"}, game=GO, episodes=8)
    assert max(alive) == 4


@pytest.mark.parametrize(
    "protocol, game, answer, fault",
    [
        ("gtp", GO, "die", "exit code 3.*my last words"),
        ("gtp", GO, "hang", "no answer in 1 seconds.*my last words"),
        ("gtp", GO, "refuse", r"refused `genmove B`.*\? no"),
        ("gtp", GO, "F1", "played 'f1' as move 1, which is illegal"),
        ("gtp", "hex(board_size=3)", "a1", "played 'a1' as move 3, which is illegal"),
        ("uci", "chess", "die", "exit code 3.*my last words"),
        ("uci", "chess", "e2e5", "played 'e2e5', which is illegal.*bestmove e2e5"),
    ],
)
def test_a_faulty_engine_is_named_with_its_last_words(protocol, game, answer, fault, log):
    engine = word(protocol, [*scripted(log, answer), f"timeout={1 if answer == 'hang' else 60}"])
    with pytest.raises(osv.WorkerError, match=f"(?s)engines_outside.py.*{fault}"):
        selfplay.evaluate(engine, game=game, episodes=2)


@needs_linux
def test_ctrl_c_ends_an_engine_that_is_thinking(log):
    def interrupt():
        wait_until(lambda: log.exists() and "genmove" in log.read_text(), 30)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        selfplay.evaluate(selfplay.gtp(scripted(log, "hang")), game=GO, episodes=1)


@pytest.mark.parametrize(
    "engine, game, fault",
    [
        ("gtp:no-such-engine --mode gtp", GO, "cannot start the engine `no-such-engine --mode"),
        ("uci:", "chess", "list of words"),
        ("uci:'open", "chess", "cannot split"),
        ("uci:x nodes=few", "chess", "nodes"),
        ("uci:x", GO, "can play chess, not go"),
        ("gtp:x", "tic_tac_toe", "can play go or hex"),
    ],
)
def test_bad_engines_are_refused(engine, game, fault):
    with pytest.raises(osv.UsageError, match=fault):
        selfplay.evaluate(engine, game=game)
    with pytest.raises(osv.UsageError, match="list of words"):
        selfplay.gtp("gnugo --mode gtp")


def test_play_shows_a_resignation_and_saves_it(log, tmp_path, capsys):
    engine, path = word("gtp", scripted(log, "resign")), tmp_path / "game.jsonl"
    main(["play", "random", engine, f"--game={GO}", f"--save={path}"])
    assert "Seat 1 resigns. Returns: seat 0 1, seat 1 -1." in capsys.readouterr().out
    (game,) = saved(path)
    assert (game["players"], game["ending"]) == (["random", engine], "resignation")


def test_in_an_adapter_a_resignation_is_a_win(log):
    pytest.importorskip("gymnasium")
    from open_spiel_vec.adapters.gymnasium import GymnasiumVectorEnv

    env = GymnasiumVectorEnv(GO, 2, opponent=selfplay.gtp(scripted(log, "resign")), seat=0)
    for _ in range(2):
        env.reset()
        _, rewards, terminated, *_ = env.step([0, 1])
        assert (rewards.tolist(), terminated.tolist()) == ([1, 1], [True, True])
    assert log.read_text().count("genmove") == 4
    env.close()


def test_a_checkpoint_never_starts_an_engine(log, tmp_path, quick):
    from training import TINY, checkpoint

    engine, out = word("gtp", scripted(log, "pass")), tmp_path / "run"
    selfplay.train(GO, out, steps=64, opponent=engine, **TINY)
    assert "genmove" in log.read_text() and all(map(is_gone, pids := pids_in(log)))
    run, groups = checkpoint.load(out)
    assert run.opponent is None
    for run.opponent in (None, engine):  # The second is a stranger's doing.
        checkpoint.save(out, run, groups)
        with pytest.raises(selfplay.CheckpointError, match="pass it again"):
            selfplay.train(out=out, resume=True, steps=128)
    assert pids_in(log) == pids
    assert selfplay.train(out=out, resume=True, steps=128, opponent=engine, show_progress=False)


@pytest.mark.long
def test_each_rank_has_its_own_engine(log, tmp_path):
    from training import TINY

    engine = selfplay.gtp(scripted(log, "pass"))
    assert selfplay.train(GO, tmp_path / "run", steps=128, opponent=engine, ranks=2, **TINY)
    assert "genmove" in log.read_text()


def test_moves_have_the_names_that_python_chess_gives_them():
    chess = pytest.importorskip("chess")
    from open_spiel_vec._outside import uci

    rng = np.random.default_rng(0)
    for fen, is_960 in (
        ("r3k2r/1P4p1/8/2pP4/8/8/1p4P1/R3K2R w KQkq c6 0 2", False),
        ("1r2k1r1/P7/8/8/8/8/7p/R4KR1 w GAgb - 0 1", True),
    ):
        state = pyspiel.load_game("chess", {"chess960": is_960}).new_initial_state(fen)
        board = chess.Board(fen, chess960=is_960)
        for _ in range(8):
            moves = uci.legal_moves(state)
            assert set(moves) == set(map(board.uci, board.legal_moves))
            state.apply_action(moves[name := rng.choice(sorted(moves))])
            board.push_uci(name)
        assert uci.moves_of(state) == [move.uci() for move in board.move_stack]


def test_in_training_a_resignation_is_a_win(log, tmp_path, quick, monkeypatch):
    from training import TINY

    won, add = [], selfplay.RolloutBuffer.add_outcomes

    def note(buffer, batch, *rest):
        won.extend(batch.rewards[batch.terminated].tolist())
        add(buffer, batch, *rest)

    monkeypatch.setattr(selfplay.RolloutBuffer, "add_outcomes", note)
    engine = selfplay.gtp(scripted(log, "resign"))
    game = "go(board_size=3,komi=50.5)"
    selfplay.train(game, tmp_path / "run", steps=512, opponent=engine, **TINY)
    # With that komi, Black wins only by White's resignation.
    assert {tuple(each) for each in won} == {(1, -1), (-1, 1)}
