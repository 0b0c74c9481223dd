"""Exact exploitability in small games with secrets, for seeds 0, 1 and 2."""

from collections.abc import Iterator

from learning._runs import Row, chosen, steps_of, trained
from open_spiel_vec import selfplay

CASES = [
    ("kuhn_poker", 2e6),
    ("kuhn_poker(players=3)", 2e6),
    ("leduc_poker", 20e6),
    ("liars_dice", 5e6),
]


def rows() -> Iterator[Row]:
    for game, steps in chosen(CASES):
        runs = [trained(game, steps=steps, seed=seed) for seed in range(3)]
        yield {
            "game": f"`{game}`",
            "steps": steps_of(runs[0]),
            "exploitability": ", ".join(f"{selfplay.exploitability(x):.3f}" for x in runs),
            "random play": f"{selfplay.exploitability('random', game=game):.3f}",
        }
