"""A game's information states in a list, and the best responses to a policy over them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np
import pyspiel

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._spiel import games, traits

_PATIENCE = 1.0  # Seconds before a bar appears.
_FORGETS = "its information states leave out some of what a player has seen or done"


@contextlib.contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    from tqdm import tqdm  # Late, because workers never need it.

    with tqdm(
        desc=task,
        total=total,
        delay=_PATIENCE,
        leave=False,
        unit="",
        unit_scale=True,
        disable=None,  # Unless standard error is a terminal.
    ) as bar:
        yield bar.update


Twins = Iterator[tuple[int, pyspiel.State]]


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

    def twins(self, indices: range, reads_strings: bool) -> Twins:
        """Further histories of those states: one for each other thing that the mover is shown."""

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

    def _after(self, history: list[int]) -> pyspiel.State:
        state = self._first.clone()
        for action in history:
            state.apply_action(action)
        return state

    def state(self, index: int) -> pyspiel.State:
        return self._after(self._solver.history(index))

    def twins(self, indices: range, reads_strings: bool) -> Twins:
        for index, history in self._solver.twins(indices.start, indices.stop):
            yield index, self._after(history)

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


class DarkWalk(CompiledWalk):
    """Its states are the tensors. Classical dark hex's string also counts the other's tries."""

    def twins(self, indices: range, reads_strings: bool) -> Twins:
        counts_tries = self.game.get_parameters()["gameversion"] == "cdh"
        for index in indices if reads_strings and counts_tries else ():
            state = self.state(index)
            history, seat = state.history(), state.current_player()
            movers = [each.player for each in state.full_history()]
            # In the walk's history the other never failed. It could have, before its last stone.
            last = max((at for at, mover in enumerate(movers) if mover != seat), default=0)
            stones = [history[at] for at in range(last) if movers[at] == seat != movers[at + 1]]
            for failures in itertools.accumulate([stone] for stone in stones):
                yield index, self._after(history[:last] + failures + history[last:])


def _forgets(states: list[pyspiel.State]) -> bool:
    """Whether histories with one string differ in the mover's last decision or legal actions."""
    strings = {tuple(x.history()): x.information_state_string() for x in states}
    known: dict[tuple[int, str], object] = {}
    for state in states:
        history, seat = tuple(state.history()), state.current_player()
        own = [at for at, move in enumerate(state.full_history()) if move.player == seat]
        past = [(strings.get(history[:at]), history[at]) for at in own[-1:]], state.legal_actions()
        if known.setdefault((seat, strings[history]), past) != past:
            return True
    return False


class OpenSpielWalk:
    """OpenSpiel's own best responses, for a small game that the bridge cannot play."""

    def __init__(self, game: pyspiel.Game) -> None:
        self.game, states = game, traits.decision_states(game)
        members: dict[tuple[int, str], list[pyspiel.State]] = {}
        for x in states:
            members.setdefault((x.current_player(), x.information_state_string()), []).append(x)
        self._members = list(members.values())
        self._states = [each[0] for each in self._members]
        # There OpenSpiel's best response is not the best, and may crash the process.
        self.obstacle = _FORGETS * _forgets(states)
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

    def twins(self, indices: range, reads_strings: bool) -> Twins:
        names = [f"{kind}_tensor" for kind in games.tensor_kinds(self.game)]
        for index in indices:
            shown: dict[str, pyspiel.State] = {}
            for state in self._members[index] if self._members[index][1:] else ():
                shown.setdefault(str([getattr(state, name)() for name in names]), state)
            yield from ((index, state.clone()) for state in list(shown.values())[1:])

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
