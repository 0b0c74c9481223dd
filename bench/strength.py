"""Judges an AlphaZero run from outside. Needs the `train` extra.

python bench/strength.py RUN positions FILE.tsv    Solved positions: set, actions, good_actions.
python bench/strength.py RUN mcts                  OpenSpiel's MCTSBot, with equal simulations.
python bench/strength.py RUN gnugo                 GNU Go, which must be on the PATH.

In go it also says how the games ended.
"""

import collections
import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import pyspiel
import report
from absl import app, flags

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec._outside.stones import Board

SIMULATIONS = flags.DEFINE_integer("simulations", 800, "For each move.")
EPISODES = flags.DEFINE_integer("episodes", 100, "In each seat.")
LEVEL = flags.DEFINE_integer("level", 10, "GNU Go's strength, from 0 to its default of 10.")
SAVE = flags.DEFINE_string("save", None, "Write a match's games to this file, as JSON lines.")


def searcher_of(folder: Path, env: osv.BatchEnv) -> search.Searcher:
    """The search of `open-spiel-vec eval --search`."""
    policy = selfplay.load_policy(folder)
    options = policy.search_options()
    return search.Searcher(
        env, policy.evaluator(), simulations=SIMULATIONS.value, noise=False, seed=0, **options
    )


def mistakes(folder: Path, path: str) -> dict[str, float]:
    """For each set of positions, the share in which the search chooses a bad action."""
    sets, shares, game = collections.defaultdict(list), {}, selfplay.load_policy(folder).game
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
        wrong = [str(a) not in good for a, (_, good) in zip(actions, cases, strict=True)]
        shares[name] = float(np.mean(wrong))
    return shares


def positions(out: report.Report, folder: Path, path: str) -> None:
    for name, share in mistakes(folder, path).items():
        out.add(set=name, mistakes=f"{share:.1%}")
    out.print_table(f"Mistakes with {SIMULATIONS.value} simulations")


def go_endings(out: report.Report, game: pyspiel.Game, records: str, ours: str) -> None:
    """A margin is our lead on the board, with every stone counted as alive."""
    board, groups = Board(game), collections.defaultdict(list)
    for record in map(json.loads, records.splitlines()):
        seat, state = record["players"].index(ours), game.new_initial_state()
        for action in record["actions"]:
            state.apply_action(action)
        passers = [x.player for x in state.full_history() if x.action == board.last]
        result = ["draw", "win", "loss"][int(np.sign(record["returns"][seat]))]
        groups[seat, result].append(
            {
                "margin": board.margin(state) * (1 - 2 * seat),
                "moves": state.move_number(),
                "we passed first": passers[:1] == [seat],
                "they passed first": passers[:1] == [1 - seat],
                "at the move limit": state.move_number() >= game.max_game_length(),
                "resigned": record["ending"] == "resignation",
            }
        )
    for (seat, result), games in sorted(groups.items()):
        columns = {name: [each[name] for each in games] for name in games[0]}
        margins = "{:+g}, {:+g}, {:+g}".format(*np.quantile(columns.pop("margin"), [0, 0.5, 1]))
        moves = round(np.mean(columns.pop("moves")))
        counts = {name: sum(each) for name, each in columns.items()}
        out.add(seat=seat, result=result, games=len(games), margins=margins, moves=moves, **counts)
    out.print_table("How the games ended, with the least, median and largest margins")


def matches(out: report.Report, folder: Path, game: pyspiel.Game, name: str) -> None:
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    bot = pyspiel.MCTSBot(game, rollouts, 2.0, SIMULATIONS.value, 1000, True, 0, False)
    gnugo = selfplay.gtp(["gnugo", "--mode=gtp", f"--level={LEVEL.value}"])
    with tempfile.TemporaryDirectory() as scratch:
        seats = selfplay.evaluate(
            folder,
            gnugo if name == "gnugo" else lambda: bot,
            search=True,
            episodes=EPISODES.value,
            simulations=SIMULATIONS.value,
            save=(path := Path(scratch) / "games.jsonl"),
        )
        records = path.read_text(encoding="utf-8")
    if SAVE.value:
        Path(SAVE.value).write_text(records, encoding="utf-8")
    for seat in seats:
        shares = {x: "{:.0%} ({:.0%} to {:.0%})".format(*getattr(seat, x)) for x in ("win", "draw")}
        out.add(seat=seat.seat, episodes=seat.episodes, **shares)
    out.print_table(f"Against {name}, with {SIMULATIONS.value} simulations")
    if game.get_type().short_name == "go":
        go_endings(out, game, records, str(folder))


def benchmark(out: report.Report, words: list[str]) -> None:
    match words:
        case [folder, "positions", path]:
            positions(out, Path(folder), path)
        case [folder, "mcts" | "gnugo" as name]:
            matches(out, Path(folder), selfplay.load_policy(Path(folder)).game, name)
        case _:
            raise app.UsageError("name a run, and how to judge it")


if __name__ == "__main__":
    report.run(benchmark)
