"""Default runs in games of perfect information, against other people's programs."""

import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyspiel

import open_spiel_vec as osv
from learning._runs import OUT, Row, chosen, scaled, share, steps_of, trained
from open_spiel_vec import selfplay
from open_spiel_vec._judging import estimates
from open_spiel_vec.search._lookahead import Orders

OPENING_PLIES, EVEN_CENTIPAWNS = 4, 70
CASES = [
    ("chess", 10, 0.1, "Stockfish, Skill Level 3, depth 5", 100),
    ("chess", 60, 0.1, "Stockfish, Skill Level 5, depth 7", 100),
    ("backgammon", 10, None, "GNU Backgammon, no look-ahead", 4000),
    ("backgammon", 60, None, "GNU Backgammon, no look-ahead", 20_000),
    ("2048", 5, None, "reaching the 2048 tile", 1000),
    ("othello", 2, 0.02, "MCTSBot, 2,000 simulations", 40),
    ("pentago", 2, 0.02, "MCTSBot, 2,000 simulations", 100),
]


def even_openings(count: int) -> Path:
    """Random first moves, after which Stockfish at full strength sees no clear lead."""
    import chess.engine

    rng, found = random.Random(0), set[str]()
    with chess.engine.SimpleEngine.popen_uci("stockfish") as engine:
        while len(found) < count:
            board = chess.Board()
            while board.ply() < OPENING_PLIES and not board.is_game_over():
                board.push(rng.choice(list(board.legal_moves)))
            score = engine.analyse(board, chess.engine.Limit(depth=10))["score"].white()
            if abs(score.score(mate_score=10_000)) < EVEN_CENTIPAWNS:
                found.add(board.epd())
    path = Path(OUT.value, "openings.epd")
    path.write_text("\n".join(sorted(found)), encoding="utf-8")
    return path


def opponent_in(game: str, judge: str, games: int) -> dict[str, object]:
    if game == "chess":
        level, depth = (int(part.split()[-1]) for part in judge.split(",")[1:])
        engine = selfplay.uci(["stockfish"], Skill_Level=level, depth=depth)
        return {"opponent": engine, "openings": even_openings(games // 2)}
    if game == "backgammon":
        from learning._gnubg import Gnubg

        return {"opponent": lambda: Gnubg()}
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    bot = pyspiel.MCTSBot(pyspiel.load_game(game), rollouts, 2.0, 2000, 1000, True, 0, False)
    return {"opponent": lambda: bot}


def reaches_the_tile(run: Path, games: int) -> estimates.Estimate:
    policy, ids = selfplay.load_policy(run), np.arange(games)
    with osv.make("2048", games, seed=0, autoreset="disabled") as env:
        batch = env.reset()
        while len(left := ids[batch.current_player >= 0]):
            actions = np.zeros(games, np.int64)
            actions[left] = [x.action for x in policy.planner().in_pool(env, left, Orders())]
            batch = env.step(actions)
        won = [max(state.observation_tensor(0)) >= 2048 for state in env.get_states()]
    return estimates.share(np.array(won), games)


def rows() -> Iterator[Row]:
    for game, minutes, seconds, judge, games in chosen(CASES):
        if game == "chess" and not shutil.which("stockfish"):
            print("The rows of chess need stockfish on the PATH.", file=sys.stderr)
            continue
        run, games = trained(game, minutes=minutes), scaled(games)
        if game == "2048":
            points = tuple(reaches_the_tile(run, games))
        else:
            manner = opponent_in(game, judge, games) | {"seconds": seconds}
            results = selfplay.evaluate(run, episodes=games // 2, **manner)  # type: ignore[arg-type]
            points = tuple((1 + each) / 2 for each in results.pooled.mean_return)
        yield {
            "game": game,
            "minutes": minutes,
            "steps": steps_of(run),
            "search": f"{seconds} s a move" if seconds else "none",
            "judge": judge,
            "games": f"{games:,}",
            "points": share(points),
        }
