"""The flags and the output that every benchmark shares."""

import contextlib
import dataclasses
import json
import platform
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags, logging

import open_spiel_vec as osv
from open_spiel_vec._system import headers, machine
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._table import format_table

SECONDS = flags.DEFINE_float("seconds", 0.5, "The length of one timed round.")
REPEATS = flags.DEFINE_integer("repeats", 5, "Timed rounds for each contender.", lower_bound=1)
JSON = flags.DEFINE_string("json", None, "Also write every figure to this file.")
CHART = flags.DEFINE_string("chart", None, "Write the benchmark's chart, if any, to this PNG.")


@contextlib.contextmanager
def filling(game: str, num_envs: int, packed: bool = False) -> Iterator[_timing.Stepper]:
    """Only writes as many bytes as a step returns: no engine can beat this on one core."""
    batch = osv.make(game, packed=packed).reset()
    size = batch.info_state.nbytes + batch.legal_mask.nbytes
    output = np.zeros(num_envs * size, np.uint8)
    yield _timing.Stepper(lambda: output.fill(1), num_envs, size)


class Report:
    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self._rows: list[dict[str, Any]] = []

    def race(
        self, contenders: Mapping[str, _timing.Contender], seconds: float = 0, **labels: Any
    ) -> dict[str, _timing.Result]:
        """Ratios are to the first contender. `seconds` lengthens the rounds of a slow case."""
        title = ", ".join(map(str, labels.values()))
        results = _timing.race(title, contenders, max(seconds, SECONDS.value), REPEATS.value)
        baseline = next(iter(results))
        self._rows += _timing.result_rows(results, baseline, **labels)
        for name, result in results.items():
            figures = {"median": result.median, "ratio": result.median / results[baseline].median}
            self.records.append({**labels, "how": name, **figures, **dataclasses.asdict(result)})
        return results

    def add(self, **row: Any) -> None:
        self._rows.append(row)
        self.records.append(row)

    def print_table(self, heading: str) -> None:
        print(f"\n{heading}\n\n{format_table(self._rows)}", flush=True)
        self._rows = []


def run(benchmark: Callable[[Report, list[str]], None]) -> None:
    def main(argv: list[str]) -> None:
        logging.set_verbosity(logging.WARNING)  # OpenSpiel logs every Environment that is built.
        setting = {
            "system": f"{platform.system()} {platform.machine()}",
            "cores": machine.usable_cores(),
            "python": platform.python_version(),
            "open_spiel": headers.version(),
        }
        print(", ".join(f"{name} {value}" for name, value in setting.items()))
        report = Report()
        benchmark(report, argv[1:])
        if JSON.value:
            Path(JSON.value).write_text(
                json.dumps({**setting, "results": report.records}, indent=1)
            )

    app.run(main)
