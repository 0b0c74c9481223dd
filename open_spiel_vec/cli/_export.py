"""`export`: a run's network, for torch alone."""

import argparse
from pathlib import Path

from open_spiel_vec import UsageError
from open_spiel_vec._system.extras import needs_extra


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="The run.")
    parser.add_argument("--out", type=Path, help="The file: policy.pt2 in the run by default.")


def run(options: argparse.Namespace) -> None:
    path = options.out or options.folder / "policy.pt2"
    if path.suffix != ".pt2":
        raise UsageError(f"--out must end in .pt2, as torch expects, unlike {path}")
    with needs_extra("train"):
        from open_spiel_vec._runs.export import export
    if options.out:
        path.parent.mkdir(parents=True, exist_ok=True)
    export(options.folder, path)
    print(f"Done. To load it: torch.export.load({str(path)!r}).module()")
