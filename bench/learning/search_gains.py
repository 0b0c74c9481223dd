"""A run's mean return with search and without, in games with secrets."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import open_spiel_vec as osv
from learning._runs import Row, chosen, remembered, scaled, trained
from open_spiel_vec import search, selfplay
from open_spiel_vec.cli._table import format_estimate
from open_spiel_vec.search._records import Evaluate

CASES = [("euchre", 5, 100, 300), ("hanabi", 15, 200, 60), ("hanabi", 15, 1500, 40)]
TIMED_GAMES, TIMED_MOVES = 8, 20


def seconds_a_move(game: str, evaluate: Evaluate, simulations: int) -> float:
    with osv.make(game, TIMED_GAMES, seed=0) as env:
        searcher, began = search.Searcher(env, evaluate, simulations=simulations), time.monotonic()
        env.reset()
        for _ in range(moves := scaled(TIMED_MOVES)):
            env.step(np.maximum(searcher.run().actions, 0))
    return (time.monotonic() - began) / (TIMED_GAMES * moves)


def gains(game: str, run: Path, simulations: int, deals: int) -> Row:
    others = None if game == "hanabi" else run
    alone, searching = (
        selfplay.evaluate(
            run, others, episodes=scaled(deals), search=searches, simulations=simulations
        ).pooled.mean_return
        for searches in (False, True)
    )
    seconds = seconds_a_move(game, selfplay.load_evaluator(run), simulations)
    return {
        "seconds a move": f"{seconds:.3f}",
        "the run": format_estimate(alone, ".2f"),
        "with search": format_estimate(searching, ".2f"),
    }


def rows() -> Iterator[Row]:
    for game, minutes, simulations, deals in chosen(CASES):
        run = trained(game, minutes=minutes, seed=0)
        row: Row = {"game": f"`{game}`", "minutes": minutes, "deals": deals}
        figures = remembered(run, f"gains-{simulations}", gains, game, run, simulations, deals)
        yield row | {"simulations": simulations} | figures
