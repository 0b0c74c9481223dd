"""Does what a page asks of a table, and answers with all that the page may know."""

import sys
from collections.abc import Mapping
from typing import Any

import pyspiel

from open_spiel_vec import VecError, _outside
from open_spiel_vec._pages import page
from open_spiel_vec._pages.adviser import Adviser
from open_spiel_vec._pages.table import Table

Reply = dict[str, object]
_UNTOLD = "That failed. The terminal has the cause, since it might give a secret away."


class LiveGame:
    def __init__(self, table: Table, adviser: Adviser) -> None:
        self._table, self._adviser = table, adviser
        self._stamp = 0
        """Counts the page's changes, so that a second click or a stale tab makes no move."""

    @property
    def _hides(self) -> bool:
        table = self._table
        return table.course.has_secrets and table.seat is not None and not table.ending

    def _allowed(self) -> list[str]:
        table = self._table
        allows = {
            "new": True,
            "move": table.is_own_turn,
            "hint": table.is_own_turn,
            "wait": not table.ending and not table.is_own_turn,
            "undo": table.can_undo,
            "save": not self._hides,
        }
        return [deed for deed, is_allowed in allows.items() if is_allowed]

    def answer(self, deed: str, details: Mapping[str, Any]) -> Reply:
        try:
            extra = {} if deed == "look" else self._do(deed, details)
            table = self._table
            while self._hides and not table.course.shows_turns and not table.is_own_turn:
                table.step()  # One answer for all of them, or the page could count them.
        except (VecError, OSError, pyspiel.SpielError) as error:
            print(f"open-spiel-vec: {error}", file=sys.stderr)
            extra = {"error": _UNTOLD if self._hides else str(error), "failed": True}
        return self._sight() | extra

    def _do(self, deed: str, details: Mapping[str, Any]) -> Reply:
        table, action = self._table, details.get("action")
        if details.get("stamp") != self._stamp:
            return (
                {} if deed == "wait" else {"error": "The game had moved on. Here is how it stands."}
            )
        if deed not in self._allowed():
            return {"error": "That cannot be done now."}
        if deed == "save":
            return {"file": self._file()}
        if deed == "hint":
            assert table.seat is not None
            try:
                self._adviser.sit(table.game)
            except VecError as error:  # It has seen no position, so this gives no secret away.
                return {"error": f"There are no hints here: {error}"}
            advice = self._adviser.advise(table.state, table.seat)
            table.course.positions[-1].advice[table.seat] = advice
            return {}
        is_legal = type(action) is int and action in [x["id"] for x in table.legal_moves()]
        if deed == "move" and not is_legal:
            return {"error": "That is no legal move."}
        self._stamp += 1
        if deed == "new":
            table.begin(details.get("seat"))
        elif deed == "undo":
            table.undo()
        else:
            table.step(details["action"] if deed == "move" else -1)
        return {}

    def _file(self) -> dict[str, str]:
        suffix, text = _outside.as_file(self._table.record())
        return {"name": self._table.game.get_type().short_name + suffix, "text": text}

    def _sight(self) -> Reply:
        table, course = self._table, self._table.course
        if self._hides:
            seen: Reply = {"views": {table.seat: [x for _, x in course.frames(table.seat, False)]}}
        else:
            seen = course.every_view(bool(table.ending))
        names = [player.title or player.name for player in table.seated]
        returns = table.returns.tolist() if table.ending in ("rules", "resignation") else None
        heading = page.heading(table.game, names, returns, table.ending or "")
        play = {"seat": table.seat, "isOn": not table.ending, "legal": table.legal_moves()}
        return heading | seen | play | {"allows": self._allowed(), "stamp": self._stamp}
