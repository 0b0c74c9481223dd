"""Exact exploitability in the large games with secrets, and after a long run of leduc_poker."""

from collections.abc import Iterator

from learning._runs import Row, chosen, steps_of, trained
from open_spiel_vec import selfplay

CASES = [
    ("dark_hex", 18e6),
    ("dark_hex(gameversion=adh)", 19e6),
    ("phantom_ttt", 11e6),
    ("phantom_ttt(gameversion=abrupt)", 11e6),
    ("liars_dice(numdice=2,dice_sides=5)", 10e6),
    ("leduc_poker", 95e6),
]


def rows() -> Iterator[Row]:
    for game, steps in chosen(CASES):
        run = trained(game, steps=steps, seed=0)
        figure = selfplay.exploitability(run)
        yield {"game": f"`{game}`", "steps": steps_of(run), "exploitability": f"{figure:.3f}"}
