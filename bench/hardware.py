"""What many cores and a GPU gain: in stepping, in sending rows to the GPU, and in training.

python bench/hardware.py [stepping] [sending] [training]

It needs Linux and the `train` extra.
"""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import ranks
import report
import torch
from absl import flags

import open_spiel_vec as osv
from open_spiel_vec._system import machine
from open_spiel_vec.cli._timing import Stepper, arrays

MINUTES = flags.DEFINE_float("minutes", 0.15, "The length of each run.")
ENVS = 16384
RUNS = ["chess", "hearts", "hanabi", "go(board_size=9) --algorithm=alphazero"]


def stepping(out: report.Report) -> None:
    cores = machine.usable_cores()
    counts = sorted({2**x for x in range(cores.bit_length())} | {cores})
    for game, engine, packed in [
        ("chess", "kernel", True),
        ("chess", "kernel", False),
        ("go", "kernel", True),
        ("hearts", "kernel", True),
        ("chess", "bridge", True),
        ("chess", "python", True),
    ]:
        envs = ENVS if engine == "kernel" else ENVS // 8
        options: dict[str, Any] = {"engine": engine, "packed": packed, "time_sampling": False}
        pools = {f"{x} workers": arrays(game, envs, num_workers=x, **options) for x in counts}
        out.race(pools, game=game, rows="packed" if packed else "float", envs=envs)
    out.print_table("Stepping alone")


@contextlib.contextmanager
def to_gpu(game: str, packed: bool) -> Iterator[Stepper]:
    with osv.make(game, ENVS, seed=0, packed=packed) as env:
        batch, rng = env.reset(), np.random.default_rng(0)

        def step() -> float:
            nonlocal batch
            actions, started = batch.sample_actions(rng), time.perf_counter()
            batch = env.step(actions)
            rows, masks = (torch.from_numpy(x).cuda() for x in (batch.info_state, batch.legal_mask))
            if packed:
                rows, masks = env.spec.unpack(rows), env.spec.unpack_mask(masks)
            torch.cuda.synchronize()
            return time.perf_counter() - started

        yield Stepper(step, ENVS, batch.info_state[0].nbytes + batch.legal_mask[0].nbytes)


def sending(out: report.Report) -> None:
    if not torch.cuda.is_available():
        return print("There is no GPU to send rows to.")
    for game in ("chess", "go", "hearts"):
        out.race({"float": to_gpu(game, False), "packed": to_gpu(game, True)}, game=game)
    out.print_table("Stepping, until the float tensors and the masks are on the GPU")


def training(out: report.Report) -> None:
    cores = machine.usable_cores()
    ways = {"2 cores": (2, ""), f"{cores} cores": (cores, "")}
    ways[f"{cores} ranks"] = cores, f"--ranks={cores}"
    if torch.cuda.is_available():
        ways["GPU"] = cores, "--device=cuda"
    for words in RUNS:
        rates = {}
        for name, (count, more) in ways.items():
            with tempfile.TemporaryDirectory() as folder:
                rate = ranks.train(f"{words} --minutes={MINUTES.value} {more}", folder, count)[1]
            rates[name] = f"{rate:,.0f}"
        out.add(run=words, **rates)
    out.print_table("Steps a second in the second half of a run")


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (stepping, sending, training):
        if not names or part.__name__ in names:
            part(out)


if __name__ == "__main__":
    report.run(benchmark)
