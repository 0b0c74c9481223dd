"""A run's lead over itself with search and without, or in hanabi its score."""

from collections.abc import Iterator
from pathlib import Path

from learning._runs import Row, chosen, remembered, scaled, trained
from open_spiel_vec import selfplay
from open_spiel_vec.cli._table import format_estimate
from open_spiel_vec.search._effort import Effort

CASES = [  # With the minutes of training, and the deals.
    ("oh_hell", 5, Effort(100), 200),
    ("euchre", 5, Effort(100), 1000),
    ("gin_rummy", 5, Effort(100), 500),
    ("hearts", 5, Effort(100), 100),
    ("spades", 5, Effort(100), 150),
    ("skat", 5, Effort(100), 300),
    ("hanabi", 5, Effort(seconds=0.1), 60),
    ("hanabi", 60, Effort(seconds=0.1), 60),
]


def gains(game: str, run: Path, effort: Effort, deals: int) -> Row:
    others, deals = None if game == "hanabi" else run, scaled(deals)
    alone = selfplay.evaluate(run, others, episodes=deals)
    searching = selfplay.evaluate(run, others, episodes=deals, search=True, **effort._asdict())
    named = {"the run": alone, "with search": searching}
    digits = ".3f" if game == "skat" else ".2f"
    return {
        name: format_estimate(each.pooled.margin if others else each.pooled.mean_return, digits)
        for name, each in named.items()
    }


def rows() -> Iterator[Row]:
    for game, minutes, effort, deals in chosen(CASES):
        run = trained(game, minutes=minutes, seed=0)
        row: Row = {"game": f"`{game}`", "minutes": minutes}
        figures = remembered(run, f"gains, {effort}", gains, game, run, effort, deals)
        yield row | {"deals": deals, "search": str(effort)} | figures
