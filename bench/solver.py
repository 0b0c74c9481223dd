"""The time and memory that exact judging takes in the five large games of hidden information.

python bench/solver.py [--game=GAME]
"""

import concurrent.futures
import resource
import sys
import time

import numpy as np
import report
from absl import flags

from open_spiel_vec import selfplay

GAMES = flags.DEFINE_multi_string(
    "game",
    [
        "dark_hex",
        "dark_hex(gameversion=adh)",
        "phantom_ttt",
        "phantom_ttt(gameversion=abrupt)",
        "liars_dice(numdice=2,dice_sides=5)",
    ],
    "Repeat it for several.",
)


class Uniform:
    """Unlike "random", it is handed the views, as a network is."""

    states = 0

    def probabilities(self, decisions: selfplay.Decisions) -> np.ndarray:
        self.states += len(decisions.players)
        return decisions.legal_mask


def cost_of(game: str) -> dict[str, object]:
    player, began = Uniform(), time.perf_counter()
    figure = selfplay.best_response(player, game=game).exploitability
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "game": game,
        "information states": f"{player.states:,}",
        "uniform play": f"{figure:.4f}",
        "seconds": f"{time.perf_counter() - began:.1f}",
        "peak GB": f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.1f}",
    }


def benchmark(out: report.Report, words: list[str]) -> None:
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_process:
        for row in fresh_process.map(cost_of, GAMES.value):
            out.add(**row)
    out.print_table("Judging a player, besides its own time")


if __name__ == "__main__":
    report.run(benchmark)
