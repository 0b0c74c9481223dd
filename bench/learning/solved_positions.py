"""The share of solved connect_four positions in which AlphaZero's search chooses a mistake."""

import collections
import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from absl import flags

import open_spiel_vec as osv
from learning._runs import Row, chosen, steps_of, trained
from open_spiel_vec import search, selfplay

POSITIONS = flags.DEFINE_string(
    "positions", None, "Solved positions of connect_four, as TSV: set, actions, good_actions."
)
STEPS = [2.1e6]


def mistakes(run: Path, simulations: int) -> dict[str, float]:
    """For each set of positions, with the search of `open-spiel-vec eval --search`."""
    sets, shares, policy = collections.defaultdict(list), {}, selfplay.load_policy(run)
    with Path(POSITIONS.value or "").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            state = policy.game.new_initial_state()
            for digit in row["actions"]:
                state.apply_action_with_legality_check(int(digit))
            sets[row["set"]].append((state, row["good_actions"]))
    for name, cases in sets.items():
        with osv.make(policy.game, len(cases)) as env:
            env.reset(states=[state for state, _ in cases])
            options = policy.search_options()
            searcher = search.Searcher(
                env, policy.evaluator(), simulations=simulations, noise=False, seed=0, **options
            )
            actions = searcher.run().actions
        wrong = [str(a) not in good for a, (_, good) in zip(actions, cases, strict=True)]
        shares[name] = float(np.mean(wrong))
    return shares


def rows() -> Iterator[Row]:
    if not POSITIONS.value:
        print("The table solved_positions needs --positions.", file=sys.stderr)
        return
    for steps in chosen(STEPS):
        run = trained("connect_four", steps=steps, algorithm="alphazero")
        yield {"steps": steps_of(run)} | {k: f"{x:.1%}" for k, x in mistakes(run, 800).items()}
