"""Prints results, as a table or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Markdown, with the columns of the first row."""
    cells = [list(rows[0]), *([str(row.get(key, "")) for key in rows[0]] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def format_estimate(estimate: Iterable[float], form: str = ".3f") -> str:
    return "{} ({} to {})".format(*(format(each, form) for each in estimate))


def _plain(value: object) -> object:
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_json(result: Mapping[str, object]) -> str:
    """Named tuples become objects, and a number that is not finite becomes null."""
    return json.dumps(_plain(result), indent=1)
