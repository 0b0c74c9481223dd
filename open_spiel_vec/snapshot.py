"""Envs as they stood at one moment. docs/snapshots.md describes the stored format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec.errors import UsageError

__all__ = ["Snapshot"]

_FORMAT_VERSION = 1


class Position(NamedTuple):
    """Private: a state, as what builds it again from its game."""

    history: Sequence[int]
    root: str | bytes = ""
    """Where play began: the usual start, text for `new_initial_state`, or a pickled state."""
    seed: int | None = None
    """For the generator that some games hide."""


Stream = int | bytes
"""Private: the state of our own random stream, or of a ChanceEventSampler's."""


class Episode(NamedTuple):
    """Private: one env, in a form that every engine can take up."""

    position: Position | None
    """None before the first reset, and if the position died with a worker."""
    ended: bool
    length: int
    returns: Sequence[float]
    stream: Stream | None = None
    """None leaves the env's stream as it is."""
    earlier: Sequence[Sequence[int]] = ()
    """The histories of past episodes, for a game that remembers them."""


class Snapshot:
    """The positions, histories, totals and random streams of some envs. It never changes.

    `BatchEnv.snapshot` makes one, and `BatchEnv.restore` takes one. It has a length and pickles.
    Indexing with an integer, a slice, a mask or an array of integers, which may repeat, gives a
    Snapshot of those envs, and raises IndexError as NumPy does.
    """

    __slots__ = ("_episodes", "_game_ids", "_picks")

    def __init__(self, episodes: Sequence[Episode], game_ids: np.ndarray, picks: np.ndarray):
        # An engine may keep `episodes` in a faster form of its own, so they are never rearranged.
        self._episodes, self._game_ids, self._picks = episodes, game_ids, picks

    def __len__(self) -> int:
        return len(self._picks)

    def __getitem__(self, index: ArrayLike | slice) -> "Snapshot":
        chosen: Any = index if isinstance(index, slice) else np.asarray(index)
        picks = np.array(self._picks[chosen], ndmin=1) if np.size(chosen) else self._picks[:0]
        if picks.ndim > 1:
            raise IndexError(f"a Snapshot takes a flat index, not one of shape {chosen.shape}")
        return Snapshot(self._episodes, self._game_ids, picks)

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self)} envs>"

    def __copy__(self) -> "Snapshot":
        return self

    def __deepcopy__(self, memo: object) -> "Snapshot":
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Only built-in types, so that no private name is part of the format."""
        used, picks = np.unique(self._picks, return_inverse=True)
        envs = []
        for index in used.tolist():
            episode = self._episodes[index]
            position = episode.position and episode.position._asdict()
            envs.append({**episode._asdict(), "position": position, "game": self._game_ids[index]})
        return {"version": _FORMAT_VERSION, "envs": envs, "picks": picks.tolist()}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] > _FORMAT_VERSION:
            raise UsageError(
                f"this snapshot has format version {stored['version']}, but this release reads up "
                f"to {_FORMAT_VERSION}; upgrade open_spiel_vec"
            )
        episodes = [Episode(*(env[name] for name in Episode._fields)) for env in stored["envs"]]
        self._episodes = [
            episode._replace(position=env["position"] and Position(**env["position"]))
            for episode, env in zip(episodes, stored["envs"], strict=True)
        ]
        self._game_ids = np.array([env["game"] for env in stored["envs"]], object)
        self._picks = np.array(stored["picks"], np.int32)
