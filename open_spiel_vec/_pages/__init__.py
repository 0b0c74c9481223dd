"""Private. Shows games and runs to people: pages, a table to play at, and learning curves."""

from open_spiel_vec._pages.adviser import Adviser
from open_spiel_vec._pages.live import LiveGame
from open_spiel_vec._pages.page import Page, assemble, page_path
from open_spiel_vec._pages.positions import Move, plain_name
from open_spiel_vec._pages.replay import view
from open_spiel_vec._pages.server import Server
from open_spiel_vec._pages.table import Table

__all__ = [
    "Adviser",
    "LiveGame",
    "Move",
    "Page",
    "Server",
    "Table",
    "assemble",
    "page_path",
    "plain_name",
    "view",
]
