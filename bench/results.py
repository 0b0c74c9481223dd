"""Makes the tables of docs/results.md. Needs the `train` extra.

python bench/results.py [TABLE...] [--only=TEXT] [--write]

A table is a module of bench/learning that has `rows()`. Its runs stay in --out, so an interrupted
benchmark goes on where it stopped. --write puts each table under `<!-- TABLE -->` on the page.
"""

import importlib
import re
from pathlib import Path

import report
from absl import app, flags

from open_spiel_vec.cli._table import format_table

WRITE = flags.DEFINE_bool("write", False, "Replace the tables in docs/results.md.")
PAGE = Path(__file__).parents[1] / "docs/results.md"
TABLES = {
    path.stem: importlib.import_module(f"learning.{path.stem}")
    for path in sorted(Path(__file__).with_name("learning").glob("[a-z]*.py"))
}


def write(name: str, table: str) -> None:
    place = rf"(<!-- {name} -->\n)(\n?\|.*\n)*"
    page, count = re.subn(place, lambda x: f"{x[1]}\n{table}\n", PAGE.read_text(encoding="utf-8"))
    if not count:
        raise app.UsageError(f"{PAGE} has no line <!-- {name} -->")
    PAGE.write_text(page, encoding="utf-8")


def benchmark(out: report.Report, names: list[str]) -> None:
    if unknown := set(names) - TABLES.keys():
        raise app.UsageError(f"there is no table {min(unknown)}, only {', '.join(TABLES)}")
    if WRITE.value and (flags.FLAGS.only or flags.FLAGS.scale != 1):
        raise app.UsageError("--write takes only whole tables, so leave out --only and --scale")
    for name in names or TABLES:
        if rows := list(TABLES[name].rows()):
            for row in rows:
                out.add(**row)
            out.print_table(TABLES[name].__doc__ or name)
            if WRITE.value:
                write(name, format_table(rows))


if __name__ == "__main__":
    report.run(benchmark)
