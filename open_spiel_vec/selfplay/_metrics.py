"""A run's metrics.csv and its learning curve."""

import csv
import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from open_spiel_vec.selfplay._checkpoint import write_atomically
from open_spiel_vec.selfplay._settings import CheckpointError

FILE_NAME = "metrics.csv"
FORMAT_VERSION = 1
_CURVES = ("return_vs_random", "first_seat_return", "episode_length", "entropy", "value_loss")
_COLUMNS = (
    *("steps", "seconds", "steps_per_second", "env_share", "episodes"),
    *_CURVES,
    *("policy_loss", "format_version"),  # Last, so that a row cut short by a kill lacks it.
)


class Metrics:
    """Opening drops the rows past `steps`: their work was lost with the killed run."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._path = folder / FILE_NAME
        self._rows: list[dict[str, Any]] = []
        try:
            text = self._path.read_text() if self._path.exists() else ""
            rows = [row for row in csv.DictReader(io.StringIO(text)) if row["format_version"]]
            if any(int(row["format_version"]) > FORMAT_VERSION for row in rows):
                raise ValueError("it comes from a newer release")
            self._rows = [row for row in rows if int(row["steps"]) <= steps]
            whole = ",".join(_COLUMNS) + "\n" + self._as_csv(self._rows)
        except (csv.Error, KeyError, ValueError) as error:
            raise CheckpointError(f"cannot read {self._path} ({error!r}); move it away") from error
        write_atomically(self._path, whole.encode())

    @staticmethod
    def _as_csv(rows: list[dict[str, Any]]) -> str:
        text = io.StringIO()
        csv.DictWriter(text, _COLUMNS, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def add(self, values: dict[str, float]) -> None:
        row = {name: f"{x:.6g}" if isinstance(x, float) else x for name, x in values.items()}
        self._rows.append({**row, "format_version": FORMAT_VERSION})
        with self._path.open("a", newline="") as file:
            file.write(self._as_csv(self._rows[-1:]))

    def plot(self, title: str) -> None:
        figure = Figure(figsize=(11, 6), layout="constrained")
        figure.suptitle(title)
        for name, axes in zip(
            (*_CURVES, "steps_per_second"), figure.subplots(2, 3).flat, strict=True
        ):
            rows = [row for row in self._rows if row.get(name)]
            axes.plot([int(row["steps"]) for row in rows], [float(row[name]) for row in rows])
            axes.set(title=name.replace("_", " "), xlabel="steps")
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=90)
        write_atomically(self._path.with_name("curve.png"), image.getvalue())
