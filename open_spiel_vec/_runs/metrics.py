"""A run's metrics.csv and its learning curve."""

import csv
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from open_spiel_vec._runs import sheet
from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._runs.folder import METRICS, write_atomically, writing

FORMAT_VERSION = 1
AGAINST_RANDOM = ("return_vs_random", "return_vs_random_low", "return_vs_random_high")
"""The columns of a mean and its 95% interval."""
_CURVES = ("return_vs_random", "first_seat_return", "episode_length", "entropy", "value_loss")
PANELS = (*_CURVES, "steps_per_second")
_COLUMNS = (
    *("steps", "seconds", "steps_per_second", "env_share", "episodes"),
    *_CURVES,
    *("policy_loss", "format_version"),  # A row that a kill cut short before this is dropped.
)
"""Every file begins with these. A run's further columns follow, and then the user's own."""
_VERSION_AT = len(_COLUMNS) - 1
_ERRORS = "surrogateescape"  # The user's own cells pass through, whatever their encoding.


def _as_csv(rows: list[sheet.Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors=_ERRORS)


def _cell(value: float | str) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if math.isfinite(value) else ""
    return sheet.as_text(str(value))


def _whole(cell: str) -> str:
    if not sheet.is_number(cell) or not float(cell).is_integer():
        raise ValueError(f"{cell!r} stands where a whole number belongs")
    return str(int(float(cell)))


def _rises(cells: Sequence[str]) -> bool:
    if not all(map(sheet.is_number, cells)):
        return False
    return all(before < after for before, after in itertools.pairwise(map(float, cells)))


def _without_summaries(rows: list[sheet.Row], steps: int) -> list[sheet.Row]:
    """A row of means or counts looks like an update, but stands below the last one.

    In a sheet that was sorted, though, real updates stand there, so most must stand above it.
    """
    column = [row[0] for row in rows]
    ends = (
        at + 1 for at, cell in enumerate(column) if sheet.is_number(cell) and float(cell) == steps
    )
    end = next(ends, 0)
    return rows[:end] if 2 * end > len(rows) and _rises(column[:end]) else rows


def _read(data: bytes, steps: int, logged: Sequence[str]) -> tuple[sheet.Row, list[sheet.Row]]:
    text = data.decode("utf-8-sig", _ERRORS)
    if not text.strip():
        return [*_COLUMNS, *logged], []
    header, rows = sheet.read(text, [*_COLUMNS, *logged], {"format_version": "1"})
    # The others were cut short by a kill, or are the user's own: gaps, remarks and totals.
    rows = [row for row in rows if row[0][:1].isdigit() and row[_VERSION_AT].strip()]
    rows = _without_summaries(rows, steps)
    for row in rows:
        row[0], row[_VERSION_AT] = _whole(row[0]), _whole(row[_VERSION_AT])
    rows = [row for row in rows if int(row[0]) <= steps]
    if any(int(row[_VERSION_AT]) > FORMAT_VERSION for row in rows):
        raise ValueError("it comes from a newer release")
    return header, rows


class History:
    """The rows up to `steps`. `logged` names the run's further columns."""

    def __init__(self, folder: Path, steps: int, logged: list[str]) -> None:
        self._path = folder / METRICS
        self._found = self._path.read_bytes() if self._path.exists() else b""
        try:
            self.header, self._rows = _read(self._found, steps, logged)
        except (csv.Error, ValueError) as error:
            raise CheckpointError(
                f"cannot read {self._path}: {error}. Save it as CSV in UTF-8, or move it away."
            ) from error

    def series(self, *names: str) -> np.ndarray:
        """Those columns in the order of the first, from the rows that have them all."""
        if not set(names) <= set(self.header):
            return np.empty((len(names), 0))
        places = list(map(self.header.index, names))
        rows = ([row[at] for at in places] for row in self._rows)
        points = sorted(list(map(float, row)) for row in rows if all(map(sheet.is_number, row)))
        return np.reshape(points, (-1, len(places))).T


class Metrics(History):
    """Opening drops the rows past `steps`, whose work was lost, and restores our own layout."""

    def __init__(self, folder: Path, steps: int, logged: list[str]) -> None:
        """`add` extends `logged`."""
        super().__init__(folder, steps, logged)
        self._logged, found = logged, self._found
        whole = _as_csv([self.header, *self._rows])
        if found and not self._is_ours(found, whole):
            copies = (folder / f"metrics.edited-{n}.csv" for n in itertools.count(1))
            write_atomically(next(path for path in copies if not path.exists()), found)
        write_atomically(self._path, whole)

    def _is_ours(self, found: bytes, whole: bytes) -> bool:
        """Whether rewriting drops nothing but whole updates from the end, as `add` wrote them."""
        lost = list(csv.reader(found[len(whole) :].decode(errors=_ERRORS).splitlines()))
        return (
            found == whole + _as_csv(lost)
            and all(len(row) == len(self.header) for row in lost)
            and all(row[_VERSION_AT] == str(FORMAT_VERSION) for row in lost)
            and not any(cell for row in lost for cell in row[len(_COLUMNS) + len(self._logged) :])
            and _rises([row[0] for row in self._rows[-1:] + lost])
        )

    def add(self, values: Mapping[str, float | str]) -> None:
        values = {**values, "format_version": FORMAT_VERSION}
        cells = {sheet.as_text(name): _cell(value) for name, value in values.items()}
        is_wider = not cells.keys() <= set(self.header)
        for name in [x for x in cells if x not in _COLUMNS and x not in self._logged]:
            if name not in self.header:
                self.header.insert(at := len(_COLUMNS) + len(self._logged), name)
                for row in self._rows:
                    row.insert(at, "")
            self._logged.append(name)
        self._rows.append([cells.get(name, "") for name in self.header])
        if is_wider:
            write_atomically(self._path, _as_csv([self.header, *self._rows]))
        else:
            with writing(self._path), self._path.open("ab") as file:
                file.write(_as_csv(self._rows[-1:]))

    def plot(self, title: str, is_team: bool = False) -> None:
        from matplotlib.figure import Figure  # Late, since only one rank draws.
        from matplotlib.ticker import EngFormatter

        figure = Figure(figsize=(11, 6), layout="constrained")
        figure.suptitle(title, parse_math=False)
        for name, axes in zip(PANELS, figure.subplots(2, 3).flat, strict=True):
            axes.plot(*self.series("steps", name))
            if name in AGAINST_RANDOM:
                axes.fill_between(
                    *self.series("steps", *AGAINST_RANDOM[1:]), alpha=0.25, linewidth=0
                )
            label = "self-play score" if is_team and name == "return_vs_random" else name
            axes.set(title=label.replace("_", " "), xlabel="steps")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=90)
        write_atomically(self._path.with_name("curve.png"), image.getvalue())
