"""`export`: a run's network, for torch alone."""

from pathlib import Path

from absl import flags

from open_spiel_vec import UsageError
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.cli._flags import define

ARGUMENT_COUNTS = range(1, 2)


def define_flags(values: flags.FlagValues) -> None:
    define(values, "out", str, None, "The file to write; policy.pt2 in the run by default.")


def run(folders: list[str], options: flags.FlagValues) -> None:
    path = Path(options.out or Path(folders[0], "policy.pt2"))
    if path.suffix != ".pt2":
        raise UsageError(f"--out must end in .pt2, as torch expects, unlike {path}")
    with needs_extra("train"):
        from open_spiel_vec.selfplay._export import export
    if options.out:
        path.parent.mkdir(parents=True, exist_ok=True)
    export(Path(folders[0]), path)
    print(f"Done. To load it: torch.export.load({str(path)!r}).module()")
