"""Asks a player for its probabilities, once for each information state."""

import numpy as np

from open_spiel_vec import UsageError
from open_spiel_vec._judging.exact.walks import Walk, progress
from open_spiel_vec._players.kinds import Player, RunPlayer, Sampler, StatePolicy
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec.search._replay import replayer

_MOST_ROWS = 4096
_MOST_VALUES = 2**22  # In the views or the masks of one batch.


def require_probabilities(player: Player) -> None:
    if not player.has_probabilities:
        raise UsageError(
            f"{player.name} only chooses actions, and an exact best response needs probabilities: "
            f'those of a run, an OpenSpiel Policy, "random", or an object with '
            f"probabilities(decisions)"
        )


class _Asker:
    def __init__(self, player: Player, walk: Walk) -> None:
        self._player, self._walk, self._block, self._size = player, walk, None, 0
        if isinstance(player, Sampler) and not isinstance(player, StatePolicy):
            own = player.policy.spec if isinstance(player, RunPlayer) else None
            spec, self._block = replayer(walk.game, own)
            self._size, self._tensor = spec.info_state_size, f"{spec.observation_type}_tensor"
        self._actions = walk.game.num_distinct_actions()
        self.most_rows = max(1, min(_MOST_ROWS, _MOST_VALUES // max(self._size, self._actions)))

    def ask(self, indices: range) -> np.ndarray:
        """The probabilities in the slots of those information states."""
        player, walk, count = self._player, self._walk, len(indices)
        seats, masks = np.empty(count, np.int64), np.zeros((count, self._actions), bool)
        views = np.empty((count, self._size), np.float32)
        if not walk.describe(indices.start, seats, masks, self._block, views) and self._size:
            views[:] = [getattr(walk.state(index), self._tensor)() for index in indices]
        legal = masks.copy()  # A player may write into what it is given.
        if isinstance(player, StatePolicy):
            states = zip(map(walk.state, indices), seats.tolist(), strict=True)
            weights = player.weights_in(states, masks)
        elif isinstance(player, RunPlayer):
            weights = masks.astype(np.float64)
            if len(free := np.flatnonzero(weights @ np.ones(self._actions) > 1)):  # Often not half.
                weights[free] = player.policy.weigh(views[free], seats[free], masks[free])
            if player.policy.greedy:
                weights = weights.argmax(axis=1)[:, None] == np.arange(self._actions)
        elif isinstance(player, Sampler):
            rows = np.arange(count)
            weights = player.weights(Decisions(rows, rows.copy(), seats, views, masks, (count,)))
        else:
            weights = masks
        slots = np.flatnonzero(legal)
        owners, shares = slots // self._actions, weights.ravel()[slots]
        if not (np.isfinite(shares).all() and (shares >= 0).all()):
            raise UsageError(f"{player.name} gives a probability that is negative, infinite or NaN")
        return np.asarray(shares / np.bincount(owners, shares)[owners])


def policy_of(player: Player, walk: Walk) -> np.ndarray:
    asker, policy, filled = _Asker(player, walk), np.empty(walk.num_slots), 0
    with progress("asking the player", walk.num_states) as advance:
        for begin in range(0, walk.num_states, asker.most_rows):
            indices = range(begin, min(begin + asker.most_rows, walk.num_states))
            shares = asker.ask(indices)
            policy[filled : filled + len(shares)] = shares
            filled += len(shares)
            advance(len(indices))
    return policy
