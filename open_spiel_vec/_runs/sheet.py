"""Reads back a CSV file of numbers, which a spreadsheet may have saved in its own way."""

import csv
import io
import re
from collections.abc import Sequence

Row = list[str]

# A comma that cannot be one between thousands.
_DECIMAL_COMMA = re.compile(r"^-?0,\d|\d,(\d{1,2}|\d{4,})\b|\d,\d+[eE]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _plain_numbers(cells: Row) -> Row:
    """Decided row by row, since a run may have appended its own rows to a spreadsheet's."""
    point, group = ",." if any(_DECIMAL_COMMA.search(cell.strip()) for cell in cells) else ".,"

    def plain(cell: str) -> str:
        text = re.sub(rf"(?<=\d)[{group}'\u2019\s](?=\d{{3}}(?!\d))", "", cell.strip())
        text = text.replace(point, ".").replace("\u2212", "-")
        if text.endswith("%") and is_number(share := text[:-1].rstrip()):
            return f"{float(share) / 100:.6g}"
        return text if is_number(text) else cell

    return list(map(plain, cells))


def _simple(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def as_text(cell: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) and not is_number(cell) else cell


def _find_header(text: str, columns: Sequence[str]) -> tuple[Row, Row, list[Row]]:
    """The header as it is written, the header in our spelling, and the rows below it."""
    spelled = {_simple(name): name for name in reversed(columns)} | {x: x for x in columns}
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        for header in rows:
            names = [spelled.get(x, spelled.get(_simple(x), "")) for x in header]
            if columns[0] in names and len(set(columns) & set(names)) > 1:
                return header, names, list(rows)
    raise ValueError(f"no line is a header with the column {columns[0]!r}")


def read(text: str, columns: Sequence[str], absent: dict[str, str]) -> tuple[Row, list[Row]]:
    """A header and rows: `columns` first, as plain numbers, then all others as they were.

    `absent` fills columns in which the file has no value.
    """
    header, names, rows = _find_header(text, columns)
    width = max(map(len, [header, *rows]))
    header, *rows = (row + [""] * (width - len(row)) for row in [header, *rows])
    ours = {name: names.index(name) for name in columns if name in names}
    filled = {name: at for name, at in ours.items() if any(row[at] for row in rows)}
    others = [
        at
        for at in range(width)
        if at not in ours.values() and any(row[at] for row in [header, *rows])
    ]

    def arranged(row: Row) -> Row:
        own = [row[filled[name]] if name in filled else absent.get(name, "") for name in columns]
        return _plain_numbers(own) + [row[at] for at in others]

    return [*columns, *(header[at] for at in others)], list(map(arranged, rows))
