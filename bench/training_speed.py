"""Default PPO's steps a second on one core, against another copy of this project.

python bench/training_speed.py --baseline=FOLDER [GAME...]

The folder is a checkout in which the C++ was built in place. It needs the `train` extra.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from absl import flags

from open_spiel_vec._runs import checkpoint

BASELINE = flags.DEFINE_string("baseline", None, "The other checkout.", required=True)
MINUTES = flags.DEFINE_float("minutes", 0.5, "The length of each run.")
GAMES = ["hearts", "oh_hell", "dou_dizhu"]


def rate(game: str, checkout: Path) -> float:
    command = [sys.executable, "-m", "open_spiel_vec", "train", game, "--algorithm=ppo"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [*command, "--ranks=1", f"--minutes={MINUTES.value}", f"--out={folder}"],
            check=True,
            capture_output=True,
            cwd=checkout,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        run = checkpoint.load(Path(folder))[0]
    return run.steps / run.seconds


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or GAMES:
        theirs, ours = (rate(game, x) for x in (Path(BASELINE.value), Path(__file__).parents[1]))
        rates = {"baseline": f"{theirs:,.0f}", "this one": f"{ours:,.0f}"}
        out.add(game=game, **rates, ratio=f"{ours / theirs:.1f}x")
    out.print_table("Steps a second of default PPO")


if __name__ == "__main__":
    report.run(benchmark)
