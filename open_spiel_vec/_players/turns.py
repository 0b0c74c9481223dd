"""The seats of a Batch that have to act."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec import Batch


class Decisions(NamedTuple):
    """One entry for each seat of a Batch that has to act.

    Attributes:
        rows: [N], each entry's row in the Batch.
        env_ids: [N].
        players: [N].
        info_state: [N, D], that player's view.
        legal_mask: [N, A].
        action_shape: The shape of the actions that `step` takes.
        is_first: bool [N]. It is that seat's first decision of its episode, or the first since the
            env was restored or given a state.
    """

    rows: np.ndarray
    env_ids: np.ndarray
    players: np.ndarray
    info_state: np.ndarray
    legal_mask: np.ndarray
    action_shape: tuple[int, ...]
    is_first: np.ndarray

    def as_actions(self, chosen: ArrayLike) -> np.ndarray:
        """Lays one action for each entry out as `step` takes them.

        Args:
            chosen: [N] integers.

        Returns:
            int64 of `action_shape`, with -1 for seats that do not act.
        """
        actions = np.full(self.action_shape, -1, np.int64)
        actions[(self.rows, self.players)[: actions.ndim]] = chosen
        return actions


def decisions(batch: Batch) -> Decisions:
    """Who has to act, and on what, in a turn-based or a simultaneous game.

    Args:
        batch: The result of a reset or a step. For `is_first`, pass each of them in order.

    Returns:
        An entry for each seat that has a legal action. Its arrays may be the batch's own.
    """
    views, masks = batch.info_state, batch.legal_mask
    if masks.ndim == 3:
        rows, players = np.nonzero(masks.any(axis=2))
        views, masks = views[rows, players], masks[rows, players]
    else:
        rows = (batch.current_player >= 0).nonzero()[0]
        players = batch.current_player[rows].astype(np.int64)
        if views.ndim == 3:
            views, masks = views[rows, players], masks[rows]
        elif len(rows) < len(masks):
            views, masks = views[rows], masks[rows]
    env_ids, shape = batch.env_ids[rows], batch.legal_mask.shape[:-1]
    return Decisions(rows, env_ids, players, views, masks, shape, _are_first(batch, rows, players))


def _are_first(batch: Batch, rows: np.ndarray, players: np.ndarray) -> np.ndarray:
    """A step would pay for keeping track, so that is done here. A batch may be asked twice."""
    if (known := batch._first_steps) is None:
        return np.asarray(batch.is_first[rows])
    known[batch.env_ids[batch.is_first]] = -1
    seats = batch.env_ids[rows] * known.shape[1] + players
    steps, earlier = (batch.episode_lengths * ~batch.is_first)[rows], known.take(seats)
    known.put(seats, firsts := np.where(earlier < 0, steps, earlier))
    return np.asarray(firsts == steps)


def some_of(turn: Decisions, chosen: np.ndarray) -> Decisions:
    rows, env_ids, players, views, masks = (column[chosen] for column in turn[:5])
    return Decisions(rows, env_ids, players, views, masks, turn.action_shape, turn.is_first[chosen])
