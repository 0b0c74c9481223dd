"""Tree search from all of a pool's positions at once. docs/search.md is the manual."""

from open_spiel_vec.search._bot import Bot
from open_spiel_vec.search._records import Leaves, SearchResult
from open_spiel_vec.search._searcher import Searcher

__all__ = ["Bot", "Leaves", "SearchResult", "Searcher"]
