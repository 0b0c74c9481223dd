"""The share of solved connect_four positions in which a run's search chooses a mistake."""

import collections
import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from learning._runs import Row, chosen, steps_of, trained
from open_spiel_vec import selfplay
from open_spiel_vec.search._effort import Effort

POSITIONS = flags.DEFINE_string(
    "positions", None, "Solved positions of connect_four, as TSV: set, actions, good_actions."
)
CASES: list[tuple[dict[str, Any], Effort]] = [
    ({"minutes": 10}, Effort(seconds=0.01)),
    ({"minutes": 10, "algorithm": "alphazero"}, Effort(seconds=0.01)),
    ({"steps": 2.1e6, "algorithm": "alphazero"}, Effort(800)),
]


def mistakes(run: Path, **effort: Any) -> dict[str, float]:
    """For each set of positions, with the search of `open-spiel-vec eval --seconds`."""
    sets = collections.defaultdict(list)
    bot, game = selfplay.load_bot(run, **effort), selfplay.load_policy(run).game
    with Path(POSITIONS.value or "").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            state = game.new_initial_state()
            for digit in row["actions"]:
                state.apply_action_with_legality_check(int(digit))
            sets[row["set"]].append(str(bot.step(state)) not in row["good_actions"])
    return {name: float(np.mean(wrong)) for name, wrong in sets.items()}


def rows() -> Iterator[Row]:
    if not POSITIONS.value:
        print("The table solved_positions needs --positions.", file=sys.stderr)
        return
    for options, effort in chosen(CASES):
        run = trained("connect_four", **options)
        shares = {name: f"{x:.1%}" for name, x in mistakes(run, **effort._asdict()).items()}
        name = selfplay.load_policy(run).run.algorithm
        if minutes := options.get("minutes"):
            name += f", {minutes} minutes"
        yield {"algorithm": name, "steps": steps_of(run), "search": str(effort), **shares}
