"""Where a run keeps its files, and how they are written."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path

from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._runs.record import Run

CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.csv"
SETTINGS = "settings.json"
_PROGRESS = ("seconds", "counters", "columns")


def holds_run(folder: Path) -> bool:
    return (folder / CHECKPOINT).is_file()


def require_run(folder: Path) -> None:
    if not holds_run(folder):
        raise CheckpointError(f"{folder} holds no run: there is no {CHECKPOINT} in it")


def require_no_run(folder: Path) -> None:
    if holds_run(folder) or (folder / METRICS).exists() or earlier_steps(folder):
        raise CheckpointError(
            f"{folder} already holds a run. Carry it on with --resume, or choose another --out."
        )


def earlier_self(folder: Path, steps: int) -> Path:
    return folder / "past" / f"{steps:012}"


def runs_in(folder: Path) -> list[Path]:
    """At any depth, without their earlier selves."""
    found = sorted(path.parent for path in folder.rglob(CHECKPOINT))
    return [run for run in found if not set(run.parents) & set(found)]


def earlier_steps(folder: Path) -> list[int]:
    """The steps of the earlier selves that it has kept, ascending."""
    names = (path.parent.name for path in folder.glob(f"past/{'[0-9]' * 12}/{CHECKPOINT}"))
    return sorted(map(int, names))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system holds the lock for this process, so a killed run leaves none behind."""
    import filelock  # It comes with the `train` extra.

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise CheckpointError(
            f"another run is training in {folder}. Wait for it, or choose another --out."
        ) from None
    with held:
        yield


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """The error of a full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing(path):
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_settings(folder: Path, run: Run) -> None:
    """For people to read. The checkpoint holds the same, and only that is read back."""
    facts = {name: x for name, x in dataclasses.asdict(run).items() if name not in _PROGRESS}
    path, data = folder / SETTINGS, f"{json.dumps(facts, indent=2)}\n".encode()
    is_the_users = path.exists() and b'"values_every_seat"' not in path.read_bytes()
    if not is_the_users:
        write_atomically(path, data)
