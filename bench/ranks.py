"""Two ranks on two cores against one process on one core: speed, and learning for each step.

python bench/ranks.py [--positions=FILE.tsv] [leduc_poker] [connect_four]

It needs Linux and the `train` extra. The file of solved positions is that of strength.py.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import report
import strength
from absl import flags

from open_spiel_vec import selfplay

RANKS = flags.DEFINE_integer("ranks", 2, "To compare with one. Each gets a core.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Runs for each count of ranks.")
SCALE = flags.DEFINE_float("scale", 1, "Multiplies the length of every run.")
POSITIONS = flags.DEFINE_string("positions", None, "Solved positions, which judge connect_four.")
CASES = {"leduc_poker": ("ppo", 10_000_000), "connect_four": ("alphazero", 200_000)}


def train(game: str, folder: str, ranks: int, seed: int) -> tuple[float, float]:
    """The steps a second, and the share of the time that went into exchanges and waiting."""
    assert sys.platform == "linux"
    algorithm, steps = CASES[game]
    cores = sorted(os.sched_getaffinity(0))[:ranks]
    command = [sys.executable, "-m", "open_spiel_vec", "train", game, f"--out={folder}"]
    command += [f"--algorithm={algorithm}", f"--steps={int(steps * SCALE.value)}"]
    subprocess.run(
        [*command, f"--ranks={ranks}", f"--seed={seed}"],
        check=True,
        capture_output=True,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    with Path(folder, "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    shares = [float(row.get("exchange_share", 0)) for row in rows]
    return int(rows[-1]["steps"]) / float(rows[-1]["seconds"]), statistics.mean(shares)


def judge(game: str, folder: str) -> str:
    if game == "leduc_poker":
        return f"{selfplay.exploitability(folder):.3f}"
    if not POSITIONS.value:
        return "no --positions"
    return f"{statistics.mean(strength.mistakes(Path(folder), POSITIONS.value).values()):.1%}"


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or CASES:
        for seed in range(SEEDS.value):
            rates = []
            for ranks in (1, RANKS.value):
                with tempfile.TemporaryDirectory() as folder:
                    rate, share = train(game, folder, ranks, seed)
                    rates.append(rate)
                    speed = {"steps/s": f"{rate:,.0f}", "ratio": f"{rate / rates[0]:.2f}x"}
                    result = {"in exchanges": f"{share:.0%}", "result": judge(game, folder)}
                    out.add(seed=seed, ranks=ranks, **speed, **result)
        out.print_table(f"{game}: the result is exploitability, or the share of mistakes")


if __name__ == "__main__":
    report.run(benchmark)
