"""Private. Other programs: their engines, their protocols and their game files."""

from open_spiel_vec._outside.engines import is_engine, share_cores
from open_spiel_vec._outside.files import Ending

__all__ = ["Ending", "is_engine", "share_cores"]
