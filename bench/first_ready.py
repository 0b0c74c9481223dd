"""First-ready stepping against lock-step.

python bench/first_ready.py [sleeping] [bridge] [overlap] [even]
"""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import report
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec._system import machine
from open_spiel_vec.cli._timing import Stepper

Policy = Callable[[osv.Batch], np.ndarray]


class Sleeping(rl_environment.Environment):
    """Step times are exponential, with a mean of 5 ms."""

    def __init__(self) -> None:
        super().__init__("tic_tac_toe")

    def step(self, actions: list[int]) -> Any:
        time.sleep(random.expovariate(200))
        return super().step(actions)


@contextlib.contextmanager
def stepping(
    game: Any, count: int, batch_size: int | None, policy: Policy | None = None, **options: Any
) -> Iterator[Stepper]:
    """Lock-step if `batch_size` is 0, and otherwise `recv(batch_size)`."""
    rng = np.random.default_rng(0)
    choose = policy or (lambda batch: batch.sample_actions(rng))
    with osv.make(game, count, seed=0, **options) as env:
        batch, spare = env.reset(), 0
        if batch_size and batch_size < count:
            env.send(choose(batch)[batch_size:], batch.env_ids[batch_size:])
            batch = env.reset(batch.env_ids[:batch_size])

        def lock_step() -> None:
            nonlocal batch
            batch = env.step(choose(batch))

        def first_ready() -> None:
            nonlocal batch, spare
            while spare < count:
                env.send(choose(batch), batch.env_ids)
                batch = env.recv(batch_size)
                spare += len(batch)
            spare -= count

        step = lock_step if batch_size == 0 else first_ready
        yield Stepper(step, count, note=f"{env.engine}, {env.backend}")


def compare(
    out: report.Report, case: str, game: Any, count: int, batch_size: int | None, **options: Any
) -> dict[str, float]:
    seconds = options.pop("seconds", 0)
    contenders = {
        "lock-step": stepping(game, count, 0, **options),
        "first-ready": stepping(game, count, batch_size, **options),
    }
    return {
        name: each.median
        for name, each in out.race(contenders, seconds, case=case, envs=count).items()
    }


def sleeping(out: report.Report) -> None:
    rates = {
        count: compare(out, "exponential, 5 ms", [Sleeping] * count, count, None, num_workers=count)
        for count in (2, 4, 8, 16, 32)
    }
    if report.CHART.value:
        import charts

        charts.lines(rates, "Exponential step times, one worker for each env", report.CHART.value)


def bridge(out: report.Report) -> None:
    # A round has to hold many deals, since nearly all the time goes into scoring them.
    compare(
        out, "bridge, double dummy", "bridge", 4, None, num_workers=4, backend="process", seconds=4
    )


def overlap(out: report.Report) -> None:
    import torch

    torch.set_num_threads(1)
    network = torch.nn.Sequential(
        torch.nn.Linear(1280, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)
    )

    @torch.no_grad()
    def policy(batch: osv.Batch) -> np.ndarray:
        """The network's output picks among the legal actions."""
        fractions = (1e4 * network(torch.from_numpy(batch.info_state))).numpy()[:, 0] % 0.999
        starts, counts = batch.legal_offsets[:-1], np.diff(batch.legal_offsets)
        return np.asarray(batch.legal_actions[starts + (fractions * counts).astype(int)])

    for engine in ("kernel", "bridge"):
        options: dict[str, Any] = {"engine": engine, "backend": "thread", "copy": False}
        spare_cores = max(1, machine.usable_cores() - 1)  # The model needs a core of its own.
        contenders = {
            "lock-step": stepping("chess", 512, 0, policy, **options),
            "first-ready": stepping("chess", 512, 256, policy, num_workers=spare_cores, **options),
        }
        out.race(contenders, case="chess, two halves", envs=512)


def even(out: report.Report) -> None:
    for engine in ("python", "kernel"):
        for count in (32, 1024):
            compare(out, "even and fast: chess", "chess", count, count, engine=engine)


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (sleeping, bridge, overlap, even):
        if not names or part.__name__ in names:
            part(out)
    out.print_table("First-ready over lock-step")


if __name__ == "__main__":
    report.run(benchmark)
