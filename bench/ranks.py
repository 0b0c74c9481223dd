"""Two ranks on two cores against one process on one core: speed, and learning for each step.

python bench/ranks.py [--positions=FILE.tsv] [CASE...]

It needs Linux and the `train` extra.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from absl import flags
from learning.solved_positions import POSITIONS, mistakes

from open_spiel_vec import selfplay

RANKS = flags.DEFINE_integer("ranks", 2, "To compare with one. Each gets a core.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs for each count of ranks.")
_TABLE = "leduc_poker --steps=5e6 --network=table --momentum=0.9 --cool_after=5e5 --gae_lambda=0.6"
CASES = {
    "leduc": _TABLE,
    "leduc-large": f"{_TABLE} --num_envs=16384 --batch_steps=65536",
    "four-ppo": "connect_four --steps=1e5 --preset=open_game",
    "four-alphazero": "connect_four --steps=2e5 --algorithm=alphazero",
    "hanabi": "hanabi(players=3) --minutes=0.25",
    "othello": "othello --minutes=0.5 --algorithm=alphazero",
}


def train(words: str, folder: str, cores: int) -> tuple[float, float, float]:
    """The steps a second over the whole run and in its second half, and in that half the share
    of the time that went into exchanges, waiting included."""
    assert sys.platform == "linux"
    subprocess.run(
        [sys.executable, "-m", "open_spiel_vec", "train", *words.split(), f"--out={folder}"],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    with Path(folder, "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    later = [row for row in rows if int(row["steps"]) > int(rows[-1]["steps"]) / 2]
    rate, share = (
        statistics.median(float(x.get(name, 0)) for x in later)
        for name in ("steps_per_second", "exchange_share")
    )
    return int(rows[-1]["steps"]) / float(rows[-1]["seconds"]), rate, share


def judge(case: str, folder: str) -> str:
    if case.startswith("leduc"):
        return f"{selfplay.exploitability(folder):.3f}"
    if not case.startswith("four"):
        return "not judged"
    if not POSITIONS.value:
        return "no --positions"
    return f"{statistics.mean(mistakes(Path(folder), simulations=50).values()):.1%}"


def benchmark(out: report.Report, cases: list[str]) -> None:
    for case in cases or CASES:
        for seed in range(SEEDS.value):
            rates = []
            for ranks in (1, RANKS.value):
                with tempfile.TemporaryDirectory() as folder:
                    words = f"{CASES[case]} --ranks={ranks} --seed={seed}"
                    rate, steady, share = train(words, folder, ranks)
                    rates.append((rate, steady))
                    speed = {"steps/s": f"{rate:,.0f}", "ratio": f"{rate / rates[0][0]:.2f}x"}
                    speed["second half"] = f"{steady / rates[0][1]:.2f}x"
                    result = {"in exchanges": f"{share:.0%}", "result": judge(case, folder)}
                    out.add(seed=seed, ranks=ranks, **speed, **result)
        out.print_table(f"{CASES[case]}: the result is exploitability, or the share of mistakes")


if __name__ == "__main__":
    report.run(benchmark)
