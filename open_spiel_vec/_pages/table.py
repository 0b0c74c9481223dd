"""Games that are played one move at a time, with a person in a seat or looking on."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyspiel

from open_spiel_vec import Batch, BatchEnv, Snapshot, UsageError, _judging, _outside, _players
from open_spiel_vec._outside import engines
from open_spiel_vec._pages.positions import Course, Move, Viewer, move


class _Person(_players.Player):
    name = "person"
    action = -1

    def act(self, turn: _players.Decisions, fractions: np.ndarray) -> np.ndarray:
        return np.array([self.action])


class Table:
    """The players must already sit in `env`."""

    state: pyspiel.State
    ending: _outside.Ending | None
    """None while the game is on."""

    def __init__(
        self,
        arena: _judging.Arena,
        env: BatchEnv,
        players: Sequence[_players.Player],
        seed: int | None,
    ) -> None:
        self.game, self.players = arena.game, players
        self._arena, self._env, self._rng = arena, env, np.random.default_rng(seed)
        self._person, self._is_saved = _Person(), True

    def begin(self, seat: Viewer) -> None:
        seated = self._arena.seated(self.players[: max(1, self._free_seats(seat))], seat)
        if seat is not None:
            seated.insert(seat, self._person)
        self.put_away()
        self.seat, self.seated, self.course = seat, seated, Course(self.game)
        self._before_own_moves: list[tuple[int, Snapshot]] = []
        openings = self._arena.openings
        start = [openings[self._rng.integers(len(openings))]] if openings else None
        self._start_from(self._env.reset(states=start))

    def _free_seats(self, seat: Viewer) -> int:
        count = int(self.game.num_players())
        if seat is not None and (type(seat) is not int or seat not in range(count)):
            raise UsageError(f"the seat must be from 0 to {count - 1} in this game, not {seat}")
        return count - (seat is not None)

    def _start_from(self, batch: Batch) -> None:
        for player in self.players:
            player.begin(batch.env_ids)
        self._reach(batch)

    def _reach(self, batch: Batch) -> None:
        self._batch, (self.state,) = batch, self._env.get_states()
        self.course.reach(self.state)
        self.ending = "rules" if batch.terminated[0] else "cut" if batch.truncated[0] else None
        self.returns = batch.episode_returns[0]

    @property
    def is_own_turn(self) -> bool:
        return not self.ending and self.seat in self.course.positions[-1].turn

    def legal_moves(self) -> list[Move]:
        if self.seat is None or not self.is_own_turn:
            return []
        turn = _players.decisions(self._batch)
        turn = _players.some_of(turn, turn.players == self.seat)
        referee = engines.referee(self._person, self.seated)
        (mask,) = referee.allowed(turn) if referee else turn.legal_mask
        return [move(self.state, self.seat, action) for action in mask.nonzero()[0].tolist()]

    def step(self, action: int = -1) -> None:
        """One move, or one of each seat where they move at once. `action` is the person's."""
        self._person.action = action
        actions = _judging.choose(self._batch, self.seated, self._rng)
        self._is_saved = False
        if _judging.resignations(self._batch, self.seated)[0]:
            self.ending = "resignation"
            self.returns = self._arena.resigned_returns(self.state.current_player())
        else:
            if self.is_own_turn:
                with contextlib.suppress(UsageError):  # A game without snapshots has no undo.
                    place = len(self.course.positions) - 1
                    self._before_own_moves.append((place, self._env.snapshot()))
            batch = self._env.step(actions)
            self.course.leave(self.state, actions.ravel().tolist())
            self._reach(batch)
        if self.ending:
            self.put_away()

    @property
    def can_undo(self) -> bool:
        """The end of a game lays its secrets open, so it cannot be on again."""
        return bool(self._before_own_moves) and not (self.ending and self.course.has_secrets)

    def undo(self) -> None:
        """Back to before the person's last move. The same dice and cards will come again."""
        place, snapshot = self._before_own_moves.pop()
        del self.course.positions[place:]
        self._start_from(self._env.restore(snapshot))

    def record(self) -> _outside.Record:
        returns = self.returns if self.ending else np.zeros_like(self.returns)
        return _judging.record(self._env, 0, self.seated, returns, self.ending or "cut")

    def put_away(self) -> None:
        """Adds the game to the file of `--save`, even if it was broken off."""
        if not self._is_saved:
            self._arena.save([self.record()])
            self._is_saved = True
