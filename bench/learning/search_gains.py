"""A run's mean return with search and without, in games with secrets."""

from collections.abc import Iterator
from pathlib import Path

from learning._runs import Row, chosen, remembered, scaled, trained
from open_spiel_vec import selfplay
from open_spiel_vec.cli._table import format_estimate
from open_spiel_vec.search._effort import Effort

CASES = [  # With the minutes of training, and the deals.
    ("euchre", 5, Effort(100), 300),
    ("hanabi", 5, Effort(seconds=0.1), 60),
    ("hanabi", 60, Effort(seconds=0.1), 60),
]


def gains(game: str, run: Path, effort: Effort, deals: int) -> Row:
    others, deals = None if game == "hanabi" else run, scaled(deals)
    alone = selfplay.evaluate(run, others, episodes=deals)
    searching = selfplay.evaluate(run, others, episodes=deals, search=True, **effort._asdict())
    named = {"the run": alone, "with search": searching}
    return {name: format_estimate(each.pooled.mean_return, ".2f") for name, each in named.items()}


def rows() -> Iterator[Row]:
    for game, minutes, effort, deals in chosen(CASES):
        run = trained(game, minutes=minutes, seed=0)
        row: Row = {"game": f"`{game}`", "minutes": minutes}
        figures = remembered(run, f"gains, {effort}", gains, game, run, effort, deals)
        yield row | {"deals": deals, "search": str(effort)} | figures
