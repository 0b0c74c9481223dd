"""Puts the files of web/ and some data together as one page."""

import dataclasses
import html
import importlib.resources
import json
import os
import string
from collections.abc import Sequence
from pathlib import Path

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._runs.folder import write_atomically

_SCRIPTS = ("canvas.js", "boards.js", "cards.js", "games.js", "page.js")
_REMARKS = {"rules": "", "cut": "cut short", "*": ""}


@dataclasses.dataclass(frozen=True)
class Page:
    """Games to step through. A notebook shows it inline."""

    html: str = dataclasses.field(repr=False)
    """The whole page, which needs no other file."""
    notes: list[str]
    """Which games of the file it lacks, and why."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a file that ends in .html."""
        (target := page_path(path)).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, self.html.encode())

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" title="Games" style="width:100%; height:720px; border:0"'
        return f'<div><iframe {frame} srcdoc="{html.escape(self.html)}"></iframe></div>'


def page_path(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"a page's name must end in .html, unlike {path}")
    return Path(path).expanduser()


def heading(
    game: pyspiel.Game, players: Sequence[str], returns: Sequence[float] | None, result: str
) -> dict[str, object]:
    """What the page says of a game, apart from its positions."""
    is_duel = game.num_players() == 2 and game.utility_sum() == 0
    names = {"game": str(game), "kind": game.get_type().short_name, "players": players}
    return names | {"returns": returns, "remark": _REMARKS.get(result, result), "isDuel": is_duel}


def assemble(data: dict[str, object]) -> str:
    def read(name: str) -> str:
        return (importlib.resources.files(__package__) / "web" / name).read_text("utf-8")

    return string.Template(read("page.html")).substitute(
        style=read("page.css"),
        script="\n".join(map(read, _SCRIPTS)),
        data=json.dumps(data).replace("<", r"\u003c"),  # So that no text can end its element.
    )
