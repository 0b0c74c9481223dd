"""A team's mean score, with the run in every seat."""

from collections.abc import Iterator

from learning._runs import Row, chosen, scaled, steps_of, trained
from open_spiel_vec import selfplay
from open_spiel_vec.cli._table import format_estimate

CASES = [("tiny_hanabi", 1e6, 10), ("hanabi", 10e6, 25)]


def rows() -> Iterator[Row]:
    for game, steps, best in chosen(CASES):
        run = trained(game, steps=steps, seed=0)
        score = format_estimate(selfplay.evaluate(run, episodes=scaled(2000))[0].mean_return, ".1f")
        yield {"game": f"`{game}`", "steps": steps_of(run), "score": score, "out of": best}
