"""Tells of a run as it goes: on standard error, in metrics.csv and in TensorBoard."""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from open_spiel_vec import UsageError
from open_spiel_vec._runs.metrics import Metrics
from open_spiel_vec._spiel import traits
from open_spiel_vec.selfplay._algorithm import Setup
from open_spiel_vec.selfplay._run import stopping

_BAR = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
_LONGEST_LABEL = 16


class Terminal:
    """Standard error, whose loss must not cost the run its work."""

    def __init__(self, on_broken_pipe: Callable[[int], None]) -> None:
        self._on_broken_pipe = on_broken_pipe

    def write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                self._on_broken_pipe(stopping.BROKEN_PIPE)
            with open(os.devnull, "w") as nowhere, contextlib.suppress(OSError):
                os.dup2(nowhere.fileno(), sys.stderr.fileno())

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)


def _plain(name: object, value: object) -> float | str:
    if isinstance(value, torch.Tensor | np.ndarray | np.generic) and value.reshape(-1).shape == (
        1,
    ):
        value = value.item()
    if not isinstance(name, str) or not isinstance(value, int | float | str | None):
        raise UsageError(f"a metric is one number or text under a name, unlike {name!r}: {value!r}")
    return int(value) if isinstance(value, bool) else "" if value is None else value


class Report:
    def __init__(self, setup: Setup, folder: Path, terminal: Terminal | None) -> None:
        run, self._setup = setup.run, setup
        self._metrics = Metrics(folder, run.steps, run.columns)
        self._is_team, self._result, self._events = traits.is_cooperative(setup.game), "", None
        self._share = ""
        if run.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._events = SummaryWriter(str(folder), purge_step=run.steps + 1)
        self._bar = tqdm(  # type: ignore[call-overload]
            desc=setup.game.get_type().short_name[:_LONGEST_LABEL],
            total=1.0,
            initial=run.progress,
            bar_format=_BAR,
            file=terminal,
            disable=terminal is None,
            dynamic_ncols=True,
            miniters=0,
            mininterval=0.2 if terminal and sys.stderr.isatty() else 1,
        )

    def add(self, given: Mapping[str, object]) -> None:
        run, row = self._setup.run, {name: _plain(name, x) for name, x in given.items()}
        self._metrics.add(row | {"steps": run.steps})
        for name, value in row.items():
            if self._events and not isinstance(value, str) and name != "steps":
                self._events.add_scalar(name, value, run.steps)
        if isinstance(result := row.get("return_vs_random"), float):
            self._result = f", {'scores' if self._is_team else 'against random'} {result:+.2f}"
        if isinstance(share := row.get("held_out_accuracy"), float):
            self._share = f", predicts {share:.1%} of held-out moves"
        steps = f"{tqdm.format_sizeof(run.steps)} steps"
        self._bar.set_postfix_str(f"{steps}{self._share or self._result}", False)
        self._bar.n = run.progress
        self._bar.update(0)

    def close(self) -> None:
        self._bar.close()
        if self._events:
            self._events.close()

    def plot(self) -> None:
        self._metrics.plot(self._setup.run.game, self._is_team)
