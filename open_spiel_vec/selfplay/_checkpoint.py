"""A run's checkpoint: tensors and JSON in one safetensors file. docs/selfplay.md has the format."""

import collections
import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import filelock
import safetensors
import safetensors.torch
import torch

from open_spiel_vec.selfplay._errors import CheckpointError, DivergenceError
from open_spiel_vec.selfplay._folder import CHECKPOINT, holds_run, write_atomically
from open_spiel_vec.selfplay._network import Groups
from open_spiel_vec.selfplay._settings import SETTINGS_OF, Algorithm, AnySettings

FORMAT_VERSION = 2


@dataclasses.dataclass
class Run:
    game: str
    seed: int
    settings: AnySettings
    info_state_shape: list[int]
    observation_type: str
    target_steps: int | None
    target_seconds: float | None
    seconds: float = 0.0
    counters: dict[str, int] = dataclasses.field(default_factory=dict)
    algorithm: Algorithm = "ppo"
    opponent: str | None = "self"
    """Or "past", "random", "mcts" or an absolute folder. None stands for a Python object."""
    keep_every: int | None = None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system holds the lock for this process, so a killed run leaves none behind."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise CheckpointError(
            f"another run is training in {folder}. Wait for it, or choose another --out."
        ) from None
    with held:
        yield


def require_run(folder: Path) -> None:
    if not holds_run(folder):
        raise CheckpointError(f"{folder} holds no run: there is no {CHECKPOINT} in it")


def _are_finite(tensors: dict[str, torch.Tensor]) -> bool:
    return all(x.isfinite().all() for x in tensors.values() if x.is_floating_point())


def _digest(run_json: str, tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(run_json.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()


def save(folder: Path, run: Run, groups: Groups) -> None:
    tensors = {
        f"{group}/{key}": tensor.detach().cpu().contiguous()
        for group, each in groups.items()
        for key, tensor in each.items()
    }
    if not _are_finite(tensors):
        raise DivergenceError("the weights are not finite")
    run_json = json.dumps(dataclasses.asdict(run))
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "run": run_json,
        "sha256": _digest(run_json, tensors),
    }
    write_atomically(folder / CHECKPOINT, safetensors.torch.save(tensors, metadata))


def load(folder: Path) -> tuple[Run, Groups]:
    require_run(folder)
    path = folder / CHECKPOINT
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, names = file.metadata(), file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise CheckpointError(
                f"{path} has format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}; upgrade open_spiel_vec"
            )
        if metadata["sha256"] != _digest(metadata["run"], tensors):
            raise ValueError("its checksum does not match")
        facts = json.loads(metadata["run"])
        settings = SETTINGS_OF[facts.get("algorithm", "ppo")](**facts["settings"])
        run = Run(**{**facts, "settings": settings})
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"{path} is damaged or is not a checkpoint ({error!r}); restore it or start a new run"
        ) from error
    if not _are_finite(tensors):
        raise CheckpointError(
            f"the run in {folder} diverged, and its weights are not finite; "
            f"start a new run with a lower --learning_rate"
        )
    groups: Groups = collections.defaultdict(dict)
    for name, tensor in tensors.items():
        group, _, key = name.partition("/")
        groups[group][key] = tensor
    return run, groups
