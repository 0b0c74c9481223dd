"""Card games after five minutes of training: the run's return less that of the judge's seats."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyspiel

from learning._runs import Row, chosen, remembered, scaled, steps_of, trained
from open_spiel_vec._judging import Arena, estimates
from open_spiel_vec._judging.resolving import resolve, with_manner
from open_spiel_vec._players.kinds import Player
from open_spiel_vec._players.mcts import Mcts
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec.cli._table import format_estimate
from open_spiel_vec.search._effort import Effort

MINUTES, SIMULATIONS, OUR_SIMULATIONS = 5, 1000, 100
CASES = [  # With the deals, each of which is played from every side, without search and with it.
    ("oh_hell", "ISMCTSBot", 400),
    ("euchre", "ISMCTSBot", 1500),
    ("gin_rummy", "simple bot", 2000),
    ("hearts", "mcts", 250),
    ("spades", "mcts", 1000),
    ("skat", "mcts", 600),
]


class SteadyMcts(Mcts):
    """It has the same luck in both matches, which so differ only by the run's search."""

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        return super().act(turn, 0 * fractions)


def judge_of(name: str, judge: str) -> Player:
    game = pyspiel.load_game(name)
    if judge == "simple bot":
        return resolve(lambda seat: pyspiel.make_simple_gin_rummy_bot(game.get_parameters(), seat))
    if judge == "ISMCTSBot":  # Its seed does not fix its redeals.
        width = game.max_utility() - game.min_utility()
        bot = pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), width / 2, SIMULATIONS)
        return resolve(lambda: bot)
    return SteadyMcts(Effort(SIMULATIONS))


def match(game: str, judge: str, deals: int, run: Path, search: bool) -> Row:
    ours = with_manner(resolve(run), None, search, Effort(OUR_SIMULATIONS))
    theirs = judge_of(game, judge)
    played = Arena(game, [ours, theirs]).play(ours, theirs, deals, seed=0)
    return {"margins": played.margins.mean(axis=0).tolist()}


def rows() -> Iterator[Row]:
    for game, judge, deals in chosen(CASES):
        run, deals = trained(game, minutes=MINUTES, seed=0), scaled(deals)
        row: Row = {"game": f"`{game}`", "steps": steps_of(run), "judge": judge, "deals": deals}
        alone, searching = (
            np.array(remembered(run, f"margins-{x}", match, game, judge, deals, run, x)["margins"])
            for x in (False, True)
        )
        columns = {"no search": alone, "with search": searching, "gain": searching - alone}
        for name, margins in columns.items():
            mean = estimates.mean([estimates.Sample(margins, deals)], -np.inf, np.inf)
            row[name] = format_estimate(mean, ".3f" if game == "skat" else ".2f")
        yield row
