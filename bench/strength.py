"""Judges an AlphaZero run from outside. Needs the `train` extra.

python bench/strength.py RUN positions FILE.tsv    Solved positions: set, actions, good_actions.
python bench/strength.py RUN mcts                  OpenSpiel's MCTSBot, with equal simulations.
python bench/strength.py RUN gnugo                 GNU Go, which must be on the PATH.
"""

import collections
import contextlib
import csv
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyspiel
import report
from absl import app, flags

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay

SIMULATIONS = flags.DEFINE_integer("simulations", 800, "For each move.")
EPISODES = flags.DEFINE_integer("episodes", 100, "In each seat.")
LEVEL = flags.DEFINE_integer("level", 10, "GNU Go's strength, from 0 to its default of 10.")
Opponent = Callable[[pyspiel.State], int]


def searcher_of(folder: Path, env: osv.BatchEnv) -> search.Searcher:
    """The search of `open-spiel-vec eval --search`."""
    policy = selfplay.load_policy(folder)
    options = policy.search_options()
    return search.Searcher(
        env, policy.evaluator(), simulations=SIMULATIONS.value, noise=False, seed=0, **options
    )


def positions(out: report.Report, folder: Path, game: pyspiel.Game, path: str) -> None:
    sets = collections.defaultdict(list)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            state = game.new_initial_state()
            for digit in row["actions"]:
                state.apply_action_with_legality_check(int(digit))
            sets[row["set"]].append((state, row["good_actions"]))
    for name, cases in sets.items():
        with osv.make(game, len(cases)) as env:
            env.reset(states=[state for state, _ in cases])
            actions = searcher_of(folder, env).run().actions
        mistakes = [str(a) not in good for a, (_, good) in zip(actions, cases, strict=True)]
        out.add(set=name, positions=len(cases), mistakes=f"{np.mean(mistakes):.1%}")
    out.print_table(f"Mistakes with {SIMULATIONS.value} simulations")


@contextlib.contextmanager
def mcts_bot(game: pyspiel.Game) -> Iterator[Opponent]:
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    yield pyspiel.MCTSBot(game, rollouts, 2.0, SIMULATIONS.value, 1000, True, 0, False).step


@contextlib.contextmanager
def gnugo(game: pyspiel.Game) -> Iterator[Opponent]:
    """OpenSpiel counts dead stones as alive, so GNU Go is told to capture them before it passes."""
    size, komi = (game.get_parameters()[name] for name in ("board_size", "komi"))
    rules = "--chinese-rules", "--capture-all-dead", "--never-resign"
    command = ["gnugo", "--mode=gtp", f"--level={LEVEL.value}", "--seed=1", *rules]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as go:

        def ask(line: str) -> str:
            assert go.stdin and go.stdout
            print(line, file=go.stdin, flush=True)
            answer, _ = go.stdout.readline(), go.stdout.readline()
            if not answer.startswith("="):
                raise RuntimeError(f"GNU Go answered {line!r} with {answer!r}")
            return answer[1:].strip()

        def step(state: pyspiel.State) -> int:
            for line in (f"boardsize {size}", "clear_board", f"komi {komi}"):
                ask(line)
            for move in state.full_history():
                ask(f"play {state.action_to_string(move.player, move.action)}")
            colour = "bw"[state.current_player()]
            names = {state.action_to_string(a).lower(): a for a in state.legal_actions()}
            return names[f"{colour} {ask(f'genmove {colour}').lower()}"]

        yield step


class Answering(pyspiel.Bot):
    def __init__(self, opponent: Opponent) -> None:
        super().__init__()
        self._opponent = opponent

    def step(self, state: pyspiel.State) -> int:
        return self._opponent(state)


def matches(out: report.Report, folder: Path, game: pyspiel.Game, name: str) -> None:
    sizes = {"episodes": EPISODES.value, "simulations": SIMULATIONS.value}
    with {"mcts": mcts_bot, "gnugo": gnugo}[name](game) as opponent:
        seats = selfplay.evaluate(folder, lambda: Answering(opponent), search=True, **sizes)  # type: ignore[arg-type]
    for seat in seats:
        shares = {x: "{:.0%} ({:.0%} to {:.0%})".format(*getattr(seat, x)) for x in ("win", "draw")}
        out.add(seat=seat.seat, episodes=seat.episodes, **shares)
    out.print_table(f"Against {name}, with {SIMULATIONS.value} simulations")


def benchmark(out: report.Report, words: list[str]) -> None:
    match words:
        case [folder, "positions", path]:
            positions(out, Path(folder), selfplay.load_policy(Path(folder)).game, path)
        case [folder, "mcts" | "gnugo" as name]:
            matches(out, Path(folder), selfplay.load_policy(Path(folder)).game, name)
        case _:
            raise app.UsageError("name a run, and how to judge it")


if __name__ == "__main__":
    report.run(benchmark)
