"""Envs as they stood at one moment. docs/snapshots.md describes the stored format."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec.errors import UsageError

__all__ = ["Snapshot"]

_FORMAT_VERSION = 2
_TWISTER_WORDS = 624
_INT32 = -(2**31), 2**31
VERSION_1_MARK = " (as a version 1 snapshot names it)"
"""Private: ends such a game's name, which has to be read by that version's rules."""

Stored = dict[str, Any]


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

    __slots__ = ("_episodes", "_game_ids", "_picks", "_unchecked")

    def __init__(
        self,
        episodes: Sequence[Episode],
        game_ids: np.ndarray,
        picks: np.ndarray,
        unchecked: set[int] | None = None,
    ) -> None:
        # An engine may keep `episodes` in a faster form of its own, so they are never rearranged.
        self._episodes, self._game_ids, self._picks = episodes, game_ids, picks
        self._unchecked = set() if unchecked is None else unchecked
        """The episodes that were read from storage, and have yet to be held against the rules."""

    def __len__(self) -> int:
        return len(self._picks)

    def __getitem__(self, index: ArrayLike | slice) -> "Snapshot":
        chosen: Any = index if isinstance(index, slice) else np.asarray(index)
        picks = np.array(self._picks[chosen], ndmin=1) if np.size(chosen) else self._picks[:0]
        if picks.ndim > 1:
            raise IndexError(f"a Snapshot takes a flat index, not one of shape {chosen.shape}")
        return Snapshot(self._episodes, self._game_ids, picks, self._unchecked)

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self)} envs>"

    def __copy__(self) -> "Snapshot":
        return self

    def __deepcopy__(self, memo: object) -> "Snapshot":
        return self

    def __getstate__(self) -> Stored:
        """Only JSON's types, so that no private name is part of the format."""
        used, picks = np.unique(self._picks, return_inverse=True)
        envs = [_write_env(self._episodes[at], self._game_ids[at]) for at in used.tolist()]
        content = {"version": _FORMAT_VERSION, "envs": envs, "picks": picks.tolist()}
        return {**content, "checksum": _checksum(content)}

    def __setstate__(self, stored: object) -> None:
        try:
            self._episodes, self._game_ids, self._picks = _read(stored)
        except UsageError:
            raise
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise damaged(repr(error)) from None
        self._unchecked = set(range(len(self._episodes)))


def to_json(snapshot: Snapshot) -> Stored:
    """Private: plain JSON values. Raises UsageError if a state could only be pickled."""
    stored = snapshot.__getstate__()
    if any(env["position"] and env["position"]["pickled"] for env in stored["envs"]):
        raise UsageError("this snapshot holds a state that only pickle can store")
    return stored


def from_json(stored: object) -> Snapshot:
    """Private: reads any version, or raises UsageError. Restoring it never unpickles anything."""
    snapshot = Snapshot.__new__(Snapshot)
    snapshot.__setstate__(stored)
    if any(each.position and type(each.position.root) is bytes for each in snapshot._episodes):
        raise damaged("it holds a pickled state")
    return snapshot


def damaged(reason: str) -> UsageError:
    """Private."""
    return UsageError(f"this snapshot is damaged: {reason}")


def _checksum(content: Stored) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _write_env(episode: Episode, game: str) -> Stored:
    position, stream = None, episode.stream
    if episode.position:
        history, root, seed = episode.position
        text, pickled = ("", root.hex()) if isinstance(root, bytes) else (root, "")
        position = {"history": list(history), "root": text, "pickled": pickled, "seed": seed}
    return {
        **episode._asdict(),
        "game": game,
        "position": position,
        "returns": list(episode.returns),
        "stream": stream.hex() if isinstance(stream, bytes) else stream,
        "earlier": list(map(list, episode.earlier)),
    }


def _require(is_sound: object, key: str) -> None:
    if not is_sound:
        raise damaged(f"it has an impossible {key!r}")


def _list_of(kind: type, values: object) -> bool:
    return isinstance(values, list | tuple) and set(map(type, values)) <= {kind}


def _integers(values: Sequence[int], low: int, stop: int) -> bool:
    return _list_of(int, values) and (not values or (low <= min(values) and max(values) < stop))


def _read_position(stored: Stored, version: int) -> Position:
    history, root, seed = stored["history"], stored["root"], stored["seed"]
    if version > 1 and stored["pickled"]:
        root = bytes.fromhex(stored["pickled"])
    _require(_integers(history, *_INT32), "history")
    _require(type(root) is bytes or (type(root) is str and root.isascii()), "root")
    _require(seed is None or _integers([seed], *_INT32), "seed")
    return Position(tuple(history), root, seed)


def _read_env(stored: Stored, version: int) -> Episode:
    position, ended, length, returns, stream, earlier = (stored[key] for key in Episode._fields)
    if version > 1 and type(stream) is str:
        stream = bytes.fromhex(stream)
    if type(stream) is bytes:
        *words, place = np.frombuffer(stream, "<u4").tolist()
        _require(len(words) == _TWISTER_WORDS and place <= _TWISTER_WORDS, "stream")
    else:
        _require(_integers([stream], 0, 2**64), "stream")
    _require(type(stored["game"]) is str, "game")
    _require(type(ended) is bool, "ended")
    _require(_integers([length], 0, 2**31 - 1), "length")
    _require(_list_of(float, returns), "returns")
    _require(type(earlier) in (list, tuple), "earlier")
    _require(all(_integers(history, *_INT32) for history in earlier), "earlier")
    position = None if position is None else _read_position(position, version)
    return Episode(position, ended, length, tuple(returns), stream, tuple(map(tuple, earlier)))


def _read(stored: object) -> tuple[list[Episode], np.ndarray, np.ndarray]:
    if not isinstance(stored, dict):
        raise damaged(f"it is a {type(stored).__name__}")
    content = dict(stored)
    version, checksum = content["version"], content.pop("checksum", None)
    _require(type(version) is int and version > 0, "version")
    if version > _FORMAT_VERSION:
        raise UsageError(
            f"this snapshot has format version {version}, but this release reads up to "
            f"{_FORMAT_VERSION}; upgrade open_spiel_vec"
        )
    if checksum != (_checksum(content) if version > 1 else None):
        raise damaged("its checksum does not match")
    envs, picks = content["envs"], content["picks"]
    _require(_list_of(dict, envs), "envs")
    _require(_integers(picks, 0, len(envs)), "picks")
    episodes = [_read_env(env, version) for env in envs]
    game_ids = [env["game"] + VERSION_1_MARK * (version == 1) for env in envs]
    return episodes, np.array(game_ids, object), np.array(picks, np.int32)
