"""Times contenders side by side."""

import contextlib
import dataclasses
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple


class Stepper(NamedTuple):
    step: Callable[[], float | None]
    """Steps once. It returns the seconds to count, if that is less than it took."""
    envs_per_step: int
    bytes_per_step: int = 0
    """The tensors and masks that one env returns, or 0 for lists."""
    note: str = ""


Contender = AbstractContextManager[Stepper]


@dataclasses.dataclass
class Result:
    rates: list[float]
    startup_seconds: float
    bytes_per_step: int
    note: str

    @property
    def median(self) -> float:
        return statistics.median(self.rates)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.rates) - min(self.rates)) / 2 / self.median


def _rate(stepper: Stepper, seconds: float) -> float:
    steps, counted = 0, 0.0
    started = now = time.perf_counter()
    while not steps or now - started < seconds:
        own = stepper.step()
        before, now = now, time.perf_counter()
        counted += own or now - before
        steps += stepper.envs_per_step
    return steps / counted


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def race(
    title: str, contenders: Mapping[str, Contender], seconds: float, repeats: int
) -> dict[str, Result]:
    """Takes turns, so that a change in the machine's speed falls on all contenders alike."""
    steppers, results = {}, {}
    with contextlib.ExitStack() as stack:
        progress(f"{title}: starting")
        for name, contender in contenders.items():
            started = time.perf_counter()
            stepper = steppers[name] = stack.enter_context(contender)
            startup = time.perf_counter() - started
            results[name] = Result([], startup, stepper.bytes_per_step, stepper.note)
            _rate(stepper, seconds)
        for repeat in range(repeats):
            if sys.stderr.isatty():
                progress(f"{title}: round {repeat + 1} of {repeats}")
            for name, stepper in steppers.items():
                results[name].rates.append(_rate(stepper, seconds))
    progress("")
    return results


def result_rows(
    results: Mapping[str, Result], baseline: str, **labels: object
) -> list[dict[str, object]]:
    return [
        {
            **labels,
            "how": f"{name} ({result.note})" if result.note else name,
            "steps/s": f"{result.median:,.0f}",
            "spread": f"{result.spread:.0%}",
            "ratio": f"{result.median / results[baseline].median:,.2f}x",
            "bytes/step": f"{result.bytes_per_step:,}" if result.bytes_per_step else "",
            "start-up": f"{result.startup_seconds:.2f} s",
        }
        for name, result in results.items()
    ]
