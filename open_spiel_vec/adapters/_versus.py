"""A game as one learner sees it: each step runs on to the learner's next decision."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pyspiel
from numpy.typing import ArrayLike
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import _judging
from open_spiel_vec._players import Decisions
from open_spiel_vec._system.arguments import flag, ordered
from open_spiel_vec.adapters import _moved, _seats, _streams
from open_spiel_vec.adapters._arguments import GameArgument, make_pool

Seat = int | Literal["random"]
_MOVING_METHODS = ("reset", "step", "set_state")


class Versus:
    """The arrays hold each env's present row for the learner, and are overwritten in place."""

    def __init__(
        self,
        game: GameArgument,
        num_envs: int | None,
        opponent: _judging.PlayerArgument,
        seat: Seat,
        observe_seat: bool | None,
        render_mode: None,
        options: dict[str, object],
    ) -> None:
        if render_mode is not None:
            raise osv.UsageError(
                f"the adapters draw nothing: render_mode must be None, not {render_mode!r}"
            )
        self._opponent = _judging.resolve(opponent)
        self.env = make_pool(
            game, num_envs, options, autoreset="disabled", players=None, copy=False, packed=False
        )
        spec, count = self.env.spec, len(self.env)
        try:
            self._opponent.sit(self.env, self._game(game) if self._opponent.needs_game else None)
            self._fixed_seat = self._checked_seat(seat)
            if observe_seat is None:
                varies = self._fixed_seat is None and spec.num_players > 1
                observe_seat = varies and _seats.are_alike(self._game(game), self.env)
            self.seat_width = width = spec.num_players * flag("observe_seat", observe_seat)
        except BaseException:
            self.close()
            raise
        self._all_ids = np.arange(count)
        self._has_started = False
        self.seats = np.zeros(count, np.int64)
        self._seat_marks = np.eye(spec.num_players, width, dtype=np.float32)
        self.observations = np.zeros((count, spec.info_state_size + width), np.float32)
        self._views = self.observations[:, : spec.info_state_size]
        self.masks = np.zeros((count, spec.num_actions), bool)
        self.rewards = np.zeros(count)
        self.returns, self.lengths = np.zeros(count), np.zeros(count, np.int64)
        self.terminated, self.truncated = np.zeros(count, bool), np.zeros(count, bool)
        self._early_rewards = np.zeros(count)  # Earned before the learner's first decision.
        self._unreported = np.zeros((2, count), bool)  # Endings that came between two steps.
        self._players = np.zeros(count, np.int64)
        self._is_first = np.ones((count, spec.num_players), bool)
        seats = (count, spec.num_players) if spec.is_simultaneous else (count,)
        self._sampled = np.zeros(seats, np.int64)  # A random legal action for each seat.
        self._fractions = np.zeros(seats)  # The luck behind it, which any opponent may use.
        self._streams = _streams.Streams(seats, _streams.one_seed(options.get("seed")))
        if spec.is_simultaneous:
            self._all_views = np.zeros((*seats, spec.info_state_size), np.float32)
            self._all_masks = np.zeros((*seats, spec.num_actions), bool)

    def close(self) -> None:
        self._opponent.close()
        self.env.close()

    def _game(self, given: GameArgument) -> pyspiel.Game | None:
        if isinstance(given, str | pyspiel.Game):
            return pyspiel.load_game(given) if isinstance(given, str) else given
        try:
            return self.env.get_attr("game", 0)[0]
        except AttributeError:  # A custom env need not have one.
            return None

    def _checked_seat(self, seat: object) -> int | None:
        players = self.env.spec.num_players
        if isinstance(seat, str) and seat == "random":
            return None
        if (
            isinstance(seat, bool)
            or not isinstance(seat, int | np.integer)
            or seat not in range(players)
        ):
            raise osv.UsageError(f'seat must be "random" or from 0 to {players - 1}, not {seat!r}')
        return int(seat)

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    def reset(self, env_ids: np.ndarray | None = None, seed: _streams.Seed = None) -> None:
        ids = self._all_ids if env_ids is None else env_ids
        if len(ids) < len(self._all_ids) and not self._has_started:
            raise osv.UsageError("reset every env before resetting some")
        seeds = _streams.seeds_for(seed, ids, len(self._all_ids))
        if not len(ids):
            return
        batch = self.env.reset(ids, seed=seeds)
        self._streams.seed(ids, seeds)
        if self._fixed_seat is None:
            self.seats[ids] = self._streams.seats(ids, self.env.spec.num_players)
        else:
            self.seats[ids] = self._fixed_seat
        self.observations[ids, self._views.shape[1] :] = self._seat_marks[self.seats[ids]]
        self.rewards[ids] = self.returns[ids] = self.lengths[ids] = 0
        self._run_between_steps(ids, batch)
        self._has_started = True

    def _run_between_steps(self, ids: np.ndarray, rows: osv.Batch | _moved.Rows) -> None:
        """Only a step can report rewards and endings, so they are kept for the next one."""
        self._opponent.begin(ids)
        self._is_first[ids] = True
        self._run_to_learner(rows)
        self._early_rewards[ids] = self.rewards[ids]
        self.rewards[ids] = 0
        self._unreported[:, ids] = self.terminated[ids], self.truncated[ids]
        over = ids[self.ended[ids]]
        self.masks[over] = np.arange(self.masks.shape[1]) == 0  # So that a policy can be sampled.
        self.terminated[ids] = self.truncated[ids] = False

    def step(self, actions: ArrayLike) -> None:
        """Steps the envs that have not ended. The others' actions are ignored."""
        if not self._has_started:
            raise osv.UsageError("call reset before step")
        actions = np.asarray(ordered("actions", actions))
        ids = (~(self.ended | self._unreported.any(axis=0))).nonzero()[0]
        if actions.shape != self._all_ids.shape or actions.dtype.kind not in "iu":
            raise osv.UsageError(
                f"expected {len(self._all_ids)} integer actions, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        chosen = actions[ids].astype(np.int64)
        if self.env.spec.is_simultaneous:
            joint = self._others_actions(ids)
            joint[np.arange(len(ids)), self.seats[ids]] = chosen
            chosen = joint
        self.env.send(chosen, ids)
        self.rewards[:] = self._early_rewards
        self._early_rewards[:] = 0
        self.terminated |= self._unreported[0]
        self.truncated |= self._unreported[1]
        self._unreported[:] = False
        if len(ids):
            self._run_to_learner(self.env.recv(len(ids)))
        self.returns += self.rewards
        self.lengths += 1

    def change(
        self, ids: list[int], method: str | None, call: Callable[[], list[Any] | None]
    ) -> list[Any]:
        """Makes a call that may move those envs, and plays on to the learner where it does."""
        if not self._has_started:
            return call() or []
        before, results = _moved.positions(self.env, ids), []
        try:
            results = call() or []
            return results
        finally:  # A call that fails in one env may still have moved the others.
            steps, surely = {}, bool(results) and method in _MOVING_METHODS
            for row, now in enumerate(_moved.positions(self.env, ids)):
                if surely and hasattr(results[row], "step_type"):
                    steps[ids[row]] = results[row]
                elif surely or now != before[row]:
                    steps[ids[row]] = _moved.time_step(self.env, ids[row])
            if steps:
                self._follow(steps, method == "step")

    def _follow(self, steps: dict[int, rl_environment.TimeStep], by_stepping: bool) -> None:
        ids = np.array(list(steps))
        goes_on = np.array([by_stepping and not step.first() for step in steps.values()])
        self.rewards[ids] = self._early_rewards[ids] * goes_on
        self.returns[ids[~goes_on]] = self.lengths[ids[~goes_on]] = 0
        rows = _moved.as_rows(self.env.spec, ids, list(steps.values()), goes_on)
        self._run_between_steps(ids, rows)

    def _run_to_learner(self, batch: osv.Batch | _moved.Rows) -> None:
        while len(ids := self._take_in(batch)):
            try:
                actions = self._others_actions(ids)
                if self._opponent.resigned:
                    gone = np.isin(ids, list(self._opponent.resigned))
                    self.rewards[ids[gone]] += self.env.spec.max_utility
                    self.terminated[ids[gone]], self.masks[ids[gone]] = True, False
                    if not len(ids := ids[~gone]):
                        return
                    actions = actions[~gone]
                self.env.send(actions, ids)
            except BaseException:
                self._has_started = False  # Some envs are stranded on an opponent's turn.
                raise
            batch = self.env.recv(len(ids))

    def _take_in(self, batch: osv.Batch | _moved.Rows) -> np.ndarray:
        """Records the rows, and returns the envs in which only others have to act, ascending."""
        ids, rows = batch.env_ids, np.arange(len(batch.env_ids))
        seats, ended = self.seats[ids], batch.terminated | batch.truncated
        self.rewards[ids] += batch.rewards[rows, seats]
        self.terminated[ids], self.truncated[ids] = batch.terminated, batch.truncated
        self._players[ids] = batch.current_player
        if self.env.spec.is_simultaneous:
            self._all_views[ids], self._all_masks[ids] = batch.info_state, batch.legal_mask
            self._views[ids], self.masks[ids] = (
                batch.info_state[rows, seats],
                batch.legal_mask[rows, seats],
            )
            waits = ~self.masks[ids].any(axis=1)
        else:  # On an opponent's turn, these hold the opponent's view for a moment.
            self._views[ids], self.masks[ids] = batch.info_state, batch.legal_mask
            waits = batch.current_player != seats
        self._views[ids[ended]] = batch.final_info_state[np.arange(ended.sum()), seats[ended]]
        fractions = self._streams.fractions(ids)
        self._fractions[ids] = fractions.fractions
        self._sampled[ids] = batch.sample_actions(fractions)  # type: ignore[arg-type]
        return np.sort(ids[waits & ~ended])

    def _others_actions(self, ids: np.ndarray) -> np.ndarray:
        actions = self._sampled[ids]
        if self._opponent.is_random:
            return actions
        acts, views, masks = actions >= 0, self._views, self.masks
        if self.env.spec.is_simultaneous:
            acts[np.arange(len(ids)), self.seats[ids]] = False
            views, masks = self._all_views, self._all_masks
        if acts.any():
            rows, *seats = acts.nonzero()
            at = ids[rows], *seats
            players = seats[0] if seats else self._players[at]
            seen = views[at], masks[at], self._sampled.shape, self._is_first[at[0], players]
            self._is_first[at[0], players] = False
            turn = Decisions(at[0], ids[rows], players, *seen)
            actions[acts] = self._opponent.act(turn, self._fractions[at])
        return actions
