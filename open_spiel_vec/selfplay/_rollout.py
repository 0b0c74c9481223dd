"""Gives each player's decisions their own rewards, and computes GAE along them."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec import Batch, UsageError
from open_spiel_vec._system import arguments

_NONE = -1
_RESULTS = ("env_ids", "players", "values", "rewards", "advantages", "returns")
_MARKS = ("is_first", "is_padding")


class _Ledger:
    """A row for each decision, and a last one that takes whatever is written for `_NONE`."""

    def __init__(self, size: int) -> None:
        self.seat, self.successor = np.zeros((2, size + 1), np.int64)
        self.value, self.reward, self.next_value = np.zeros((3, size + 1))
        self.closed, self.is_first = np.zeros((2, size + 1), bool)

    def keeping(self, rows: np.ndarray, size: int) -> "_Ledger":
        kept = _Ledger(size)
        for name, column in vars(self).items():
            getattr(kept, name)[: len(rows)] = column[rows]
        return kept

    def __len__(self) -> int:
        return len(self.seat) - 1


def _as_sequences(columns: dict[str, np.ndarray], length: int) -> dict[str, np.ndarray]:
    """From [N, ...] in order of time to [S, length, ...], with one seat in each sequence."""
    order = np.lexsort((columns["players"], columns["env_ids"]))  # A stable sort.
    seats = np.stack([columns["env_ids"], columns["players"]], axis=1)
    counts = np.unique(seats, axis=0, return_counts=True)[1]
    gaps = -counts % length
    places = np.arange(len(order)) + np.repeat(gaps.cumsum() - gaps, counts)
    sequences, rows = {}, len(order) + gaps.sum()
    for name, column in {**columns, "is_padding": np.zeros(len(order), bool)}.items():
        laid = np.full((rows, *column.shape[1:]), name == "is_padding", column.dtype)
        laid[places] = column[order]
        sequences[name] = laid.reshape(rows // length, length, *column.shape[1:])
    return sequences


class RolloutBuffer:
    """Collects decisions from envs that may advance in any order.

    A decision earns its player's rewards until that player decides again in that env, or the
    episode ends.

    Args:
        num_envs: Env ids lie below this.
        num_players: Player ids lie below this.
        gamma: The discount, applied once for each of the player's own decisions.
        gae_lambda: GAE's decay, applied likewise.

    Raises:
        UsageError: `gamma` or `gae_lambda` lies outside [0, 1].
    """

    def __init__(
        self, num_envs: int, num_players: int, *, gamma: float = 1.0, gae_lambda: float = 0.95
    ) -> None:
        self._gamma = arguments.number("gamma", gamma, high=1)
        self._gae_lambda = arguments.number("gae_lambda", gae_lambda, high=1)
        self._open = np.full((num_envs, num_players), _NONE)
        self._ledger = _Ledger(2 * num_envs * num_players)
        self._edges = [0]  # No seat appears twice between two edges.
        self._fields: list[dict[str, np.ndarray]] = []
        self._num_closed = 0

    def __len__(self) -> int:
        """How many decisions `take` would return."""
        return self._num_closed

    def add_decisions(
        self, env_ids: ArrayLike, players: ArrayLike, values: ArrayLike, **fields: ArrayLike
    ) -> None:
        """Records a decision for each (env, player).

        Args:
            env_ids: [N].
            players: [N].
            values: [N], the critic's estimates.
            **fields: Arrays of N rows, with the same names in every call. They are copied, for
                `take` to return.

        Raises:
            UsageError: The lengths or names do not fit, or a seat is unknown or repeated.
        """
        env_ids, players, values = map(np.asarray, (env_ids, players, values))
        copied = {name: np.array(field) for name, field in fields.items()}
        seats = self._checked_seats(env_ids, players, values, copied)
        start, stop = self._edges[-1], self._edges[-1] + len(env_ids)
        if stop > len(self._ledger):
            self._ledger = self._ledger.keeping(np.arange(start), 2 * stop)
        ledger, places, earlier = self._ledger, np.arange(start, stop), self._open.take(seats)
        ledger.seat[start:stop], ledger.value[start:stop] = seats, values
        ledger.is_first[start:stop] = earlier == _NONE
        self._close(earlier, values, places)
        self._open.ravel()[seats] = places
        self._edges.append(stop)
        self._fields.append(copied)

    def _checked_seats(
        self,
        env_ids: np.ndarray,
        players: np.ndarray,
        values: np.ndarray,
        fields: dict[str, np.ndarray],
    ) -> np.ndarray:
        shapes = {
            env_ids.shape,
            players.shape,
            values.shape,
            *(f.shape[:1] for f in fields.values()),
        }
        if len(shapes) > 1 or env_ids.ndim != 1:
            raise UsageError(f"every argument needs one entry for each decision; got {shapes}")
        if taken := set(fields) & set(_RESULTS):
            raise UsageError(f"{sorted(taken)} cannot name fields, since take() returns them")
        if self._fields and fields.keys() != self._fields[0].keys():
            raise UsageError(f"the fields were {list(self._fields[0])} before, not {list(fields)}")
        try:
            seats = np.ravel_multi_index((env_ids, players), self._open.shape)
        except (TypeError, ValueError):
            raise UsageError(
                f"env ids and players must be integers below {self._open.shape}"
            ) from None
        if len(seats) and np.bincount(seats).max() > 1:
            raise UsageError("a player of one env appears twice in this call")
        return np.asarray(seats)

    def _close(self, places: np.ndarray, next_values: ArrayLike, successors: ArrayLike) -> None:
        ledger = self._ledger
        ledger.next_value[places], ledger.successor[places] = next_values, successors
        ledger.closed[places] = True
        self._num_closed += int(np.count_nonzero(places != _NONE))

    def add_outcomes(self, batch: Batch, final_values: ArrayLike | None = None) -> None:
        """Records a step's rewards and endings. Call it before adding that batch's decisions.

        Args:
            batch: The step's result.
            final_values: [K, P], the values of `batch.final_info_state`. Only truncated episodes
                need them, to bootstrap from.

        Raises:
            UsageError: An episode was truncated, and `final_values` is missing or misshapen.
        """
        ended = np.flatnonzero(batch.terminated | batch.truncated)
        next_values = np.zeros((len(ended), self._open.shape[1]))
        if batch.truncated.any():
            if final_values is None or np.shape(final_values) != next_values.shape:
                raise UsageError(
                    f"an episode was truncated, so final_values of shape {next_values.shape} are "
                    f"needed: the value of each player's view in batch.final_info_state"
                )
            next_values = np.where(batch.terminated[ended, None], 0, final_values)
        places = self._open.take(batch.env_ids, axis=0)
        paid = np.flatnonzero(batch.rewards != 0)
        self._ledger.reward[places.take(paid)] += batch.rewards.take(paid)
        self._close(places.take(ended, axis=0), next_values, _NONE)
        self._open[batch.env_ids[ended]] = _NONE

    def take(self, sequence_length: int | None = None) -> dict[str, np.ndarray]:
        """Removes and returns the decisions whose outcome is known. The others stay.

        Args:
            sequence_length: For a recurrent learner. Every array is then [S, sequence_length, ...],
                and a sequence has the decisions of one seat of one env, in order.

        Returns:
            The fields, and env_ids, players, values, rewards, advantages and returns. Sequences
            also have `is_first` at a seat's first decision of an episode, and `is_padding` at the
            zeros that fill up its last sequence.

        Raises:
            UsageError: The length is no count, or a field has a mark's name. Nothing is removed.
        """
        if sequence_length is None:
            return self._take()
        sequence_length = arguments.integer("sequence_length", sequence_length, 1)
        if taken := [name for name in _MARKS if self._fields and name in self._fields[0]]:
            raise UsageError(f"{taken} cannot name fields, since sequences are marked with them")
        is_first = self._ledger.is_first[:-1][self._ledger.closed[:-1]]
        return _as_sequences(self._take() | {"is_first": is_first}, sequence_length)

    def _described(self, rows: np.ndarray) -> list[np.ndarray]:
        """The first four of `_RESULTS`."""
        ledger = self._ledger
        seats = np.divmod(ledger.seat[rows].astype(np.int32), self._open.shape[1])
        return [*seats, ledger.value[rows], ledger.reward[rows]]

    def _joined(self) -> dict[str, np.ndarray]:
        names = self._fields[0] if self._fields else ()
        return {name: np.concatenate([each[name] for each in self._fields]) for name in names}

    def _take(self) -> dict[str, np.ndarray]:
        ledger, count = self._ledger, self._edges[-1]
        advantages = np.zeros(count + 1)  # The extra zero is what _NONE indexes.
        for span in itertools.starmap(slice, reversed(list(itertools.pairwise(self._edges)))):
            ahead = ledger.next_value[span] + self._gae_lambda * advantages[ledger.successor[span]]
            errors = ledger.reward[span] + self._gamma * ahead - ledger.value[span]
            advantages[span] = errors * ledger.closed[span]
        done, waiting = (np.flatnonzero(ledger.closed[:count] == x) for x in (True, False))
        env_ids, players, values, rewards = self._described(done)
        numbers = values, rewards, (gains := advantages[done]), gains + values
        columns = env_ids, players, *(each.astype(np.float32) for each in numbers)
        result, fields = dict(zip(_RESULTS, columns, strict=True)), self._joined()
        if self._fields:
            self._fields = [{name: each.take(waiting, axis=0) for name, each in fields.items()}]
        self._open.ravel()[ledger.seat[waiting]] = np.arange(len(waiting))
        self._ledger = ledger.keeping(waiting, len(ledger))
        self._edges, self._num_closed = [0, len(waiting)], 0
        return result | {name: each.take(done, axis=0) for name, each in fields.items()}

    def _waiting(self) -> dict[str, np.ndarray]:
        """All that a buffer holds when `take` would return nothing. It may be empty."""
        described = zip(_RESULTS, self._described(np.arange(self._edges[-1])), strict=False)
        return self._joined() | dict(described) if self._edges[-1] else {}

    def _resume(self, waiting: dict[str, np.ndarray]) -> None:
        rewards = waiting.pop("rewards")
        self.add_decisions(**waiting)
        self._ledger.reward[: len(rewards)] = rewards
