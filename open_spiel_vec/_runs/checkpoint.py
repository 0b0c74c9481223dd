"""A run's checkpoint: tensors and JSON in one safetensors file. docs/runs.md has the format."""

import collections
import dataclasses
import hashlib
import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from open_spiel_vec import UnsupportedGameError
from open_spiel_vec._runs import migration
from open_spiel_vec._runs.errors import CheckpointError, DivergenceError
from open_spiel_vec._runs.folder import CHECKPOINT, require_run, write_atomically
from open_spiel_vec._runs.record import Run

FORMAT_VERSION = 4
Groups = dict[str, dict[str, torch.Tensor]]
"""A checkpoint's tensors, by the two parts of their names."""


def _hold_nan(tensors: dict[str, torch.Tensor]) -> bool:
    """Infinities pass, since an attention mask holds them."""
    return any(x.isnan().any() for x in tensors.values() if x.is_floating_point())


def _digest(run_json: str, tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(run_json.encode())
    for name, tensor in sorted(tensors.items()):
        data = tensor.reshape(-1).view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
        digest.update(name.encode() + data)
    return digest.hexdigest()


def save(folder: Path, run: Run, groups: Groups) -> None:
    tensors = {  # Copies, because safetensors refuses tied weights.
        f"{group}/{key}": x.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for group, each in groups.items()
        for key, x in each.items()
    }
    if _hold_nan(tensors):
        raise DivergenceError("the weights are not finite")
    run_json = json.dumps(dataclasses.asdict(run))
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "run": run_json,
        "sha256": _digest(run_json, tensors),
    }
    write_atomically(folder / CHECKPOINT, safetensors.torch.save(tensors, metadata))


def _read(path: Path) -> tuple[dict[str, str], dict[str, torch.Tensor]]:
    """`safe_open` opens the file twice, and a run that is training may replace it in between."""
    data = path.read_bytes()
    tensors = safetensors.torch.load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return header["__metadata__"], dict(sorted(tensors.items()))


def load(folder: Path) -> tuple[Run, Groups]:
    require_run(folder)
    path = folder / CHECKPOINT
    try:
        metadata, tensors = _read(path)
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise CheckpointError(
                f"{path} has format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}; upgrade open_spiel_vec"
            )
        if metadata["sha256"] != _digest(metadata["run"], tensors):
            raise ValueError("its checksum does not match")
        if _hold_nan(tensors):
            raise CheckpointError(
                f"the run in {folder} diverged, and its weights are not finite; "
                f"start a new run with a lower --learning_rate"
            )
        groups: Groups = collections.defaultdict(dict)
        for name, tensor in tensors.items():
            group, _, key = name.partition("/")
            groups[group][key] = tensor
        return migration.upgraded(version, json.loads(metadata["run"]), groups), {**groups}
    except UnsupportedGameError:
        raise
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"{path} is damaged or is not a checkpoint ({error!r}); restore it or start a new run"
        ) from error
