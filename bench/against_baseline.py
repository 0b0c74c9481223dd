"""Default training on one core, against that of another copy of this project.

taskset -c 0 python bench/against_baseline.py --baseline=FOLDER [GAME...]

The folder is a checkout in which the C++ was built in place. It needs the `train` extra.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import report
from absl import flags

from open_spiel_vec import _judging
from open_spiel_vec._judging import estimates
from open_spiel_vec._runs import checkpoint
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.cli._table import format_estimate

BASELINE = flags.DEFINE_string("baseline", None, "The other checkout.", required=True)
MINUTES = flags.DEFINE_float("minutes", 0.5, "The length of each run.")
DEALS = flags.DEFINE_integer("deals", 200, "The deals of each match.")
GAMES = ["hearts", "oh_hell", "dou_dizhu"]


def train(game: str, checkout: Path, out: Path) -> float:
    """The steps a second."""
    command = [sys.executable, "-m", "open_spiel_vec", "train", game, "--ranks=1"]
    subprocess.run(
        [*command, f"--minutes={MINUTES.value}", f"--out={out}"],
        check=True,
        capture_output=True,
        cwd=checkout,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )
    run = checkpoint.load(out)[0]
    return run.steps / run.seconds


def lead(game: str, runs: list[Path]) -> estimates.Estimate:
    """The second run's, in a match. A team or a lone player plays the same deals as the first."""
    theirs, ours = map(_judging.resolve, runs)
    arena = _judging.Arena(None, [ours, theirs])
    if not traits.is_cooperative(games.load(game)):
        return arena.play(ours, theirs, DEALS.value, 0).results().pooled.margin
    old, new = (arena.play(each, each, DEALS.value, 0).own for each in (theirs, ours))
    leads, width = np.mean(new - old, axis=0), arena.bounds[1] - arena.bounds[0]
    return estimates.mean([estimates.Sample(leads, len(leads))], -width, width)


def benchmark(out: report.Report, names: list[str]) -> None:
    for game in names or GAMES:
        with tempfile.TemporaryDirectory() as folder:
            runs = [Path(folder, "baseline"), Path(folder, "ours")]
            theirs = train(game, Path(BASELINE.value), runs[0])
            ours = train(game, Path(__file__).parents[1], runs[1])
            cells = {"baseline": f"{theirs:,.0f}", "this one": f"{ours:,.0f}"}
            cells |= {"ratio": f"{ours / theirs:.1f}x"}
            out.add(game=game, **cells, lead=format_estimate(lead(game, runs), ".3g"))
    out.print_table("Steps a second of default training, and this one's lead over the baseline")


if __name__ == "__main__":
    report.run(benchmark)
