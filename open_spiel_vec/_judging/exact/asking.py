"""Asks a player for its probabilities, once for each information state."""

import itertools
from collections.abc import Iterable

import numpy as np
import pyspiel

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._judging.exact.walks import Walk, progress
from open_spiel_vec._players.kinds import Player, RunPlayer, Sampler, StatePolicy
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec._spiel import traits
from open_spiel_vec.search._replay import replayer

_MOST_ROWS = 4096
_MOST_VALUES = 2**22  # In the views or the masks of one batch.
_ROUNDING = 1e-5  # What float32 may make of one row in two batches.


def require_probabilities(player: Player) -> None:
    if not player.has_probabilities:
        raise UsageError(
            f"{player.name} only chooses actions, and an exact best response needs probabilities: "
            f'those of a run, an OpenSpiel Policy, "random", or an object with '
            f"probabilities(decisions)"
        )


class _Unordered(Decisions):
    @property
    def is_first(self) -> np.ndarray:  # type: ignore[override]
        raise UnsupportedGameError(
            "the exact judge asks in no order, so it cannot serve a player that reads is_first to "
            "keep a memory. An OpenSpiel Policy can rebuild one from each state's history."
        )


def _by_state(player: RunPlayer) -> StatePolicy:
    asked = StatePolicy(player.policy)
    asked.name = player.name
    return asked


def _by_history(player: RunPlayer, game: pyspiel.Game) -> StatePolicy:
    """A run with memory, if each information state settles all that its seat has seen."""
    seen: dict[tuple[int, str], bytes] = {}
    reason = traits.why_unlisted(game)
    for state in traits.decision_states(game):
        past = np.array(player.policy.past_views(state, seat := state.current_player())).tobytes()
        if seen.setdefault((seat, state.information_state_string()), past) != past:
            reason = "its information states forget what a seat has seen"
            break
    if reason:
        raise UnsupportedGameError(f"cannot serve the memory of {player.name} in {game}: {reason}")
    return _by_state(player)


class _Asker:
    def __init__(self, player: Player, walk: Walk) -> None:
        self._player, self._walk, self._block, self._size = player, walk, None, 0
        if isinstance(player, Sampler) and not isinstance(player, StatePolicy):
            own = player.policy.spec if isinstance(player, RunPlayer) else None
            spec, self._block = replayer(walk.game, own)
            self._size, self._tensor = spec.info_state_size, f"{spec.observation_type}_tensor"
        self._actions = walk.game.num_distinct_actions()
        self.most_rows = max(1, min(_MOST_ROWS, _MOST_VALUES // max(self._size, self._actions)))

    def _probabilities(
        self,
        states: Iterable[pyspiel.State],
        seats: np.ndarray,
        legal: np.ndarray,
        views: np.ndarray | None,
    ) -> np.ndarray:
        """[rows, A]. The states are made only if the player needs them."""
        player, count, masks = self._player, len(seats), legal.copy()  # It may write into those.
        if views is None:
            views = np.empty((count, self._size), np.float32)
            if self._size:
                views[:] = [getattr(state, self._tensor)() for state in states]
        if isinstance(player, StatePolicy):
            weights = player.weights_in(zip(states, seats.tolist(), strict=True), masks)
        elif isinstance(player, RunPlayer):
            weights = masks.astype(np.float64)
            if len(free := np.flatnonzero(weights @ np.ones(self._actions) > 1)):  # Often not half.
                weights[free] = player.policy.weigh(views[free], seats[free], masks[free])
            if player.policy.greedy:
                weights = weights.argmax(axis=1)[:, None] == np.arange(self._actions)
        elif isinstance(player, Sampler):
            rows = np.arange(count)
            turn = _Unordered(rows, rows.copy(), seats.copy(), views, masks, (count,), rows < 0)
            weights = player.weights(turn)
        else:
            weights = masks
        weights = np.where(legal, weights, 0.0)
        if not (np.isfinite(weights).all() and (weights >= 0).all()):
            raise UsageError(f"{player.name} gives a probability that is negative, infinite or NaN")
        return np.asarray(weights / (weights @ np.ones((self._actions, 1))))

    def _require_one_answer(
        self, indices: range, seats: np.ndarray, legal: np.ndarray, answers: np.ndarray
    ) -> None:
        """A seat's string and its tensor may part, and the walk follows only one of them."""
        twins = self._walk.twins(indices, isinstance(self._player, StatePolicy))
        while batch := list(itertools.islice(twins, self.most_rows)):
            rows, states = [index - indices.start for index, _ in batch], [x for _, x in batch]
            theirs = self._probabilities(states, seats[rows], legal[rows], None)
            if (gaps := np.abs(theirs - answers[rows]).max(axis=1)).max() > _ROUNDING:
                index, twin = batch[gaps.argmax()]
                raise UnsupportedGameError(
                    f"cannot judge {self._player.name} exactly in {self._walk.game}, where a "
                    f"seat's string and its tensor say different things. The solver takes the "
                    f"histories {self._walk.state(index).history()} and {twin.history()} for one "
                    f"information state, and the player answers differently in them."
                )

    def ask(self, indices: range) -> np.ndarray:
        """The probabilities in the slots of those information states."""
        walk, count = self._walk, len(indices)
        seats, legal = np.empty(count, np.int64), np.zeros((count, self._actions), bool)
        views = np.empty((count, self._size), np.float32)
        has_views = walk.describe(indices.start, seats, legal, self._block, views)
        states = map(walk.state, indices)
        answers = self._probabilities(states, seats, legal, views if has_views else None)
        if not self._player.is_random:
            self._require_one_answer(indices, seats, legal, answers)
        return np.asarray(answers[legal])


def policy_of(player: Player, walk: Walk) -> np.ndarray:
    if isinstance(player, RunPlayer) and player.policy.network.memory_size:
        player = _by_history(player, walk.game)
    elif isinstance(player, RunPlayer) and player.policy.run.looks_ahead:
        player = _by_state(player)
    asker, policy, filled = _Asker(player, walk), np.empty(walk.num_slots), 0
    with progress("asking the player", walk.num_states) as advance:
        for begin in range(0, walk.num_states, asker.most_rows):
            indices = range(begin, min(begin + asker.most_rows, walk.num_states))
            shares = asker.ask(indices)
            policy[filled : filled + len(shares)] = shares
            filled += len(shares)
            advance(len(indices))
    return policy
