"""A game's information states in a list, and the best responses to a policy over them."""

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np
import pyspiel

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._spiel import traits

_PATIENCE = 1.0  # Seconds before a bar appears.


@contextlib.contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    from tqdm import tqdm  # Late, because workers never need it.

    with tqdm(
        desc=task, total=total, delay=_PATIENCE, leave=False, unit="", unit_scale=True
    ) as bar:
        yield bar.update


class Response(NamedTuple):
    self_play_returns: list[float]
    returns: list[float]
    action: Callable[[pyspiel.State], int]

    @property
    def exploitability(self) -> float:
        return (sum(self.returns) - sum(self.self_play_returns)) / len(self.returns)


class Walk(Protocol):
    """A policy has a slot for each legal action of each information state, in their order."""

    game: pyspiel.Game
    num_states: int
    num_slots: int

    def state(self, index: int) -> pyspiel.State:
        """One of the histories of that information state."""

    def describe(
        self, begin: int, seats: np.ndarray, masks: np.ndarray, block: object, views: np.ndarray
    ) -> bool:
        """Fills the rows of the states from `begin` on. False if it leaves out the views."""

    def respond(self, policy: np.ndarray) -> Response: ...


class CompiledWalk:
    """Over a Solver of games/solve/, which `build` makes from a listener."""

    def __init__(
        self, game: pyspiel.Game, build: Callable[..., ModuleType], steps: int | None = None
    ) -> None:
        with progress("listing the game", steps) as advance:
            self._solver = build(advance)
        self.game, self._first = game, game.new_initial_state()
        self.num_states, self.num_slots = self._solver.num_states, self._solver.num_slots

    def state(self, index: int) -> pyspiel.State:
        state = self._first.clone()
        for action in self._solver.history(index):
            state.apply_action(action)
        return state

    def describe(
        self, begin: int, seats: np.ndarray, masks: np.ndarray, block: object, views: np.ndarray
    ) -> bool:
        self._solver.describe(begin, seats, masks, block, views if block else views[:0])
        return block is not None

    def respond(self, policy: np.ndarray) -> Response:
        with progress("finding the best response", self._solver.num_steps) as advance:
            own, returns, best = self._solver.respond(policy, advance)
        skipped = len(self._first.history())

        def action(state: pyspiel.State) -> int:
            try:
                return int(self._solver.best_action(best, state.history()[skipped:]))
            except IndexError:
                raise UsageError(f"no legal moves of {self.game} lead to:\n{state}") from None

        return Response(own, returns, action)


class OpenSpielWalk:
    """OpenSpiel's own best responses, for a small game that the bridge cannot play."""

    def __init__(self, game: pyspiel.Game) -> None:
        self.game, states = game, traits.decision_states(game)
        self._states = [
            *{(x.current_player(), x.information_state_string()): x for x in states}.values()
        ]
        if any(max(x.legal_actions()) >= game.num_distinct_actions() for x in self._states):
            raise UnsupportedGameError(f"{game} has more actions than it declares")
        self.num_states = len(self._states)
        self.num_slots = sum(len(state.legal_actions()) for state in self._states)

    def state(self, index: int) -> pyspiel.State:
        return self._states[index].clone()

    def describe(
        self, begin: int, seats: np.ndarray, masks: np.ndarray, block: object, views: np.ndarray
    ) -> bool:
        for row, state in enumerate(self._states[begin : begin + len(seats)]):
            seats[row], masks[row, state.legal_actions()] = state.current_player(), True
        return False

    def respond(self, policy: np.ndarray) -> Response:
        shares, seats = iter(policy.tolist()), range(self.game.num_players())
        tables: list[dict[str, list[tuple[int, float]]]] = [{} for _ in seats]
        for state in self._states:
            row = [(action, next(shares)) for action in state.legal_actions()]
            tables[state.current_player()][state.information_state_string()] = row
        first, policies = self.game.new_initial_state(), list(map(pyspiel.TabularPolicy, tables))
        own, returns, actions = pyspiel.expected_returns(first, policies, -1, True), [], []
        with progress("finding the best response", len(seats)) as advance:
            for seat in seats:
                others = {
                    k: x for other in seats if other != seat for k, x in tables[other].items()
                }
                response = pyspiel.TabularBestResponse(self.game, seat, others)
                returns.append(response.value_from_state(first))
                actions.append(response.get_best_response_actions())
                advance(1)

        def action(state: pyspiel.State) -> int:
            chosen = actions[state.current_player()]  # It leaves out where it never gets.
            return int(chosen.get(state.information_state_string(), state.legal_actions()[0]))

        return Response(own, returns, action)
