"""AlphaZero's wins against OpenSpiel's MCTSBot and against GNU Go, in 50 games a seat."""

import shutil
import sys
from collections.abc import Iterator

import pyspiel

from learning._runs import Row, chosen, scaled, share, trained
from open_spiel_vec import selfplay
from open_spiel_vec._judging import PlayerArgument

SIMULATIONS = 400
CASES = [
    ("hex(board_size=7)", 10, "MCTSBot"),
    ("breakthrough(rows=6,columns=6)", 10, "MCTSBot"),
    ("go(board_size=9)", 50, "GNU Go"),
]


def opponent_in(game: str, name: str) -> PlayerArgument:
    if name == "GNU Go":
        return selfplay.gtp(["gnugo", "--mode=gtp", "--level=10"])
    rules, rollouts = pyspiel.load_game(game), pyspiel.RandomRolloutEvaluator(1, 0)
    bot = pyspiel.MCTSBot(rules, rollouts, 2.0, SIMULATIONS, 1000, True, 0, False)
    return lambda: bot


def rows() -> Iterator[Row]:
    for game, minutes, name in chosen(CASES):
        if name == "GNU Go" and not shutil.which("gnugo"):
            print(f"The row of {game} needs gnugo on the PATH.", file=sys.stderr)
            continue
        run, opponent = (
            trained(game, minutes=minutes, algorithm="alphazero"),
            opponent_in(game, name),
        )
        seats = selfplay.evaluate(
            run, opponent, search=True, episodes=scaled(50), simulations=SIMULATIONS
        )
        wins = {"first seat": share(seats[0].win), "second seat": share(seats[1].win)}
        yield {"game": f"`{game}`", "minutes": minutes, "opponent": name, **wins}
