"""Where a run keeps its files."""

import os
from pathlib import Path

CHECKPOINT = "checkpoint.safetensors"


def holds_run(folder: Path) -> bool:
    return (folder / CHECKPOINT).is_file()


def earlier_self(folder: Path, steps: int) -> Path:
    return folder / "past" / f"{steps:012}"


def earlier_steps(folder: Path) -> list[int]:
    """The steps of the earlier selves that it has kept, ascending."""
    names = (path.parent.name for path in folder.glob(f"past/{'[0-9]' * 12}/{CHECKPOINT}"))
    return sorted(map(int, names))


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
