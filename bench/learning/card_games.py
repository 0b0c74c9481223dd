"""Card games after five minutes of training: the run's return less that of the judge's seats."""

from collections.abc import Iterator
from pathlib import Path

import pyspiel

from learning._runs import Row, chosen, remembered, scaled, steps_of, trained
from open_spiel_vec._judging import Arena, PlayerArgument
from open_spiel_vec._judging.resolving import resolve, with_manner
from open_spiel_vec.cli._table import format_estimate
from open_spiel_vec.search._effort import Effort

MINUTES, SIMULATIONS, OUR_SIMULATIONS = 5, 1000, 100
CASES = [  # With the deals, each of which is played from every side, without search and with it.
    ("oh_hell", "ISMCTSBot", (300, 300)),
    ("euchre", "ISMCTSBot", (400, 200)),
    ("gin_rummy", "simple bot", (300, 100)),
    ("hearts", "mcts", (200, 100)),
    ("spades", "mcts", (2000, 300)),
    ("skat", "mcts", (400, 100)),
]


def judge_of(name: str, judge: str) -> PlayerArgument:
    game = pyspiel.load_game(name)
    if judge == "simple bot":
        return lambda seat: pyspiel.make_simple_gin_rummy_bot(game.get_parameters(), seat)
    if judge == "ISMCTSBot":
        playouts, width = (
            pyspiel.RandomRolloutEvaluator(1, 0),
            game.max_utility() - game.min_utility(),
        )
        bot = pyspiel.ISMCTSBot(0, playouts, width / 2, SIMULATIONS)
        return lambda: bot
    return judge


def match(game: str, judge: str, deals: int, run: Path, search: bool) -> Row:
    ours = with_manner(resolve(run), None, search, Effort(OUR_SIMULATIONS))
    theirs = resolve(judge_of(game, judge), effort=Effort(SIMULATIONS))
    played = Arena(game, [ours, theirs]).play(ours, theirs, scaled(deals), seed=0)
    margin = format_estimate(played.results().pooled.margin, ".2f")
    return {"with search" if search else "no search": f"{margin} in {deals} deals"}


def rows() -> Iterator[Row]:
    for game, judge, deals in chosen(CASES):
        run = trained(game, minutes=MINUTES, seed=0)
        row: Row = {"game": f"`{game}`", "steps": steps_of(run), "judge": judge}
        for search, count in zip((False, True), deals, strict=True):
            row |= remembered(run, f"search-{search}", match, game, judge, count, run, search)
        yield row
