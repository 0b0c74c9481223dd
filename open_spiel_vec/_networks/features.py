"""Chooses a game's features: the few yes-or-no facts that stand for its tensor.

An entry that is only ever 0 or 1 is one feature. Any other has one for each range of its values.
A sample of random play shows which is which.
"""

import random
from typing import NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec import Spec, make
from open_spiel_vec._networks.symmetries import Symmetries

_ENVS, _MOST_STEPS, _MOST_VALUES = 32, 400, 2**23
_FEW_STEPS, _ABOUT_THE_TURN = 40, 4
_EVEN_LEVELS, _GROWTH, _POWERS = 16, 1.3, 16
_ANY = 1e-6
_LARGEST = float(np.finfo(np.float32).max)


class Features(NamedTuple):
    """Feature `f` is on where `lows[f] <= tensor[entries[f]] < highs[f]`."""

    entries: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    kinds: np.ndarray
    """Equal for those that differ only in their cell, such as a rook here and a rook there."""
    kind_shares: np.ndarray
    """Smaller for a kind of which many are on at once."""
    heights: np.ndarray
    """From -1 to 1, how high its range lies among those of its entry. 0 for an only one."""


class Sample(NamedTuple):
    views: np.ndarray
    """The movers'."""
    seats: np.ndarray
    is_forced: np.ndarray
    """Whether each had only one move."""
    returns: np.ndarray
    """Those of the episodes that ended."""


def sample(game: pyspiel.Game, spec: Spec) -> Sample:
    """Of random play."""
    steps = min(_MOST_STEPS, max(_MOST_VALUES // (_ENVS * spec.info_state_size), 8))
    parts, rng = [], np.random.default_rng(0)
    with make(game, _ENVS, seed=0, observation_type=spec.observation_type, backend="inline") as env:
        batch = env.reset()
        for _ in range(steps):
            seen = batch.info_state, batch.current_player, np.diff(batch.legal_offsets) == 1
            batch = env.step(batch.sample_actions(rng))
            parts.append((*seen, batch.episode_returns[batch.terminated]))
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


def hides_actions(game: pyspiel.Game, spec: Spec) -> bool:
    """Whether a move can hand over to chance and leave the tensor as it was, as a roll does."""
    rng, state = random.Random(0), game.new_initial_state()
    view = getattr(pyspiel.State, f"{spec.observation_type}_tensor")
    for _ in range(_MOST_STEPS):
        if state.is_terminal():
            state = game.new_initial_state()
        seat, before = state.current_player(), state
        state = state.child(rng.choice(state.legal_actions()))
        if seat >= 0 and state.is_chance_node() and view(state, seat) == view(before, seat):
            return True
    return False


def is_from_own_side(game: pyspiel.Game, spec: Spec, entries: np.ndarray) -> bool:
    """Whether the first two seats see different things in more of those entries than a turn takes.

    Each then sees its own pieces first, or the board from its own end.
    """
    rng, state, most = random.Random(0), game.new_initial_state(), 0
    view = getattr(pyspiel.State, f"{spec.observation_type}_tensor")
    for _ in range(_FEW_STEPS):
        if state.is_player_node():
            most = max(most, np.not_equal(view(state, 0), view(state, 1))[entries].sum())
        if not (actions := state.legal_actions()):
            break
        state.apply_action(rng.choice(actions))
    return bool(most > _ABOUT_THE_TURN)


def _borders(values: np.ndarray) -> np.ndarray:
    """Where each range begins, for these values above zero. Better play may reach higher ones."""
    distinct = np.unique(values)
    if not len(distinct) or distinct.tolist() == [1]:
        return np.full(len(distinct), _ANY)
    if len(distinct) > 2 and not (np.log2(distinct) % 1).any() and distinct[-1] >= 8 * distinct[0]:
        return 0.75 * distinct[0] * 2.0 ** np.arange(_POWERS)
    unit = np.diff(distinct, prepend=0).min()
    if distinct[-1] > _EVEN_LEVELS**2 * unit:
        return np.unique([_ANY, *np.quantile(values, np.arange(1, _EVEN_LEVELS) / _EVEN_LEVELS)])
    stride = np.ceil(np.quantile(values, 0.9) / unit / _EVEN_LEVELS - 0.01)
    levels = list(1 + stride * np.arange(_EVEN_LEVELS))
    while levels[-1] * unit < 2 * distinct[-1]:
        levels.append(np.ceil(levels[-1] * _GROWTH))
    borders = (np.array(levels) - 0.5) * unit
    return np.asarray(borders[borders < 1.5 * distinct[-1] + unit])


def _ranges(values: np.ndarray) -> list[tuple[float, float, float]]:
    """Each one's low end, high end and height."""
    above, below = _borders(values[values > 0]), _borders(-values[values < 0])
    above = above if len(above) else np.array([_ANY])
    most = max(len(above), len(below))
    unit = (len(above) + len(below) > 1) / most
    ups = zip(above, [*above[1:], _LARGEST], strict=True)
    downs = zip([*below[1:], _LARGEST], below, strict=False)
    return [
        *((low, high, unit * rank) for rank, (low, high) in enumerate(ups, 1)),
        *((-far, -near, -unit * rank) for rank, (far, near) in enumerate(downs, 1)),
    ]


def _telling_entries(views: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A plane that is the same all over needs one entry. That of the empty cells needs none."""
    if len(shape) != 3 or shape[1] * shape[2] < 9:
        return np.arange(views.shape[1])
    planes = views.reshape(len(views), shape[0], -1)
    is_flat = (planes == planes[..., :1]).all(axis=(0, 2)) & planes.any(axis=(0, 2))
    keeps = np.ones(planes.shape[1:], bool)
    keeps[is_flat, 1:] = False
    if ((planes[:, ~is_flat].sum(axis=1) == 1) & (planes[:, ~is_flat].max(axis=1) == 1)).all():
        keeps[(planes[0].sum(axis=1) * ~is_flat).argmax()] = False
    return np.flatnonzero(keeps)


def choose(views: np.ndarray, shape: tuple[int, ...], symmetries: Symmetries) -> Features:
    entries = _telling_entries(views, shape)
    cells = shape[1] * shape[2] if len(shape) == 3 else views.shape[1]
    is_count = ((views != 0) & (views != 1)).any(axis=0)[symmetries.views].any(axis=0)
    rows = [
        (entry, *each)
        for entry in entries
        # Entries that a symmetry exchanges get the same ranges.
        for each in _ranges(views[: len(views) * is_count[entry], symmetries.views[:, entry]])
    ]
    entries, lows, highs, heights = map(np.array, zip(*rows, strict=True))
    entries, lows, highs = entries.astype(np.int64), lows.astype("f4"), highs.astype("f4")
    _, kinds = np.unique(np.stack([entries // cells, lows]), axis=1, return_inverse=True)
    some = views[:: len(views) // 512 + 1, entries]
    usual = np.bincount(kinds, ((some >= lows) & (some < highs)).mean(axis=0))
    shares = (1 / usual.clip(1))[kinds].astype("f4")
    return Features(entries, lows, highs, kinds, shares, heights.astype("f4"))


def renamed(entries: np.ndarray, lows: np.ndarray, order: np.ndarray) -> np.ndarray | None:
    """What each feature becomes in a turned view. None if some have no counterpart there."""
    index = {pair: f for f, pair in enumerate(zip(entries.tolist(), lows.tolist(), strict=True))}
    moved = order.argsort()[entries]
    moved = np.where(np.isin(moved, entries), moved, entries)  # A flat plane's one entry stays.
    names = [index.get(pair, -1) for pair in zip(moved.tolist(), lows.tolist(), strict=True)]
    return np.array(names) if sorted(names) == list(range(len(names))) else None
