"""Private. Other programs: their engines, their protocols and their game files."""

from open_spiel_vec._outside.engines import is_engine, share_cores
from open_spiel_vec._outside.files import as_file, files_in, game_of, read_games
from open_spiel_vec._outside.records import Ending, Fault, Record, Recorded

__all__ = [
    "Ending",
    "Fault",
    "Record",
    "Recorded",
    "as_file",
    "files_in",
    "game_of",
    "is_engine",
    "read_games",
    "share_cores",
]
