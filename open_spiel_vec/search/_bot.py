"""The search as an OpenSpiel bot."""

import enum
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._pool import seam
from open_spiel_vec._spiel import games, playable, traits
from open_spiel_vec._system.arguments import integer
from open_spiel_vec.batch_env import make
from open_spiel_vec.errors import UsageError
from open_spiel_vec.search._effort import Effort, leaves_per_call
from open_spiel_vec.search._records import Evaluate
from open_spiel_vec.search._searcher import Searcher


class AnySeat(pyspiel.Bot):
    """It goes by each state's own history, so it needs to be told nothing."""

    def _move(self, state: State) -> int:
        raise NotImplementedError

    def step(self, state: State) -> int:
        """Raises UsageError unless a player is to move."""
        playable.check_start(state, "this state")
        if state.is_terminal() or state.is_chance_node():
            raise UsageError("a Bot needs a state in which a player is to move")
        return self._move(state)

    def provides_force_action(self) -> bool:
        return True

    def force_action(self, state: State, action: int) -> None:
        pass

    def restart_at(self, state: State) -> None:
        pass


class Bot(AnySeat):
    """Plays any seat, by searching from the state that it is given.

    Args:
        game: A game string or a `pyspiel.Game`.
        evaluate: As in `Searcher`.
        observation_type: As in `make`, for the leaves.
        packed: Likewise.
        seconds: The time for a move. Then `simulations` is only the most, and no tree is kept.
        **options: Those of `Searcher`. Here `noise` is False by default, and `leaves_per_call` is
            a sixteenth of the simulations, up to 16. With secrets the leaves are as in `Searcher`,
            and a network that has rivals draws its moves, since they could exploit a fixed choice,
            unless `evaluate.greedy` is True.

    Raises:
        UnsupportedGameError: As `make` and `Searcher` do.
        UsageError: An option is wrong.
    """

    def __init__(
        self,
        game: str | Game,
        evaluate: Evaluate | None = None,
        *,
        observation_type: str | enum.Enum | None = None,
        packed: bool = False,
        seconds: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._env = make(game, backend="inline", observation_type=observation_type, packed=packed)
        simulations = integer("simulations", options.get("simulations", 100), 1)
        played = seam.outline(self._env).game
        has_rivals = played and games.has_secrets(played) and not traits.is_cooperative(played)
        is_greedy = evaluate is None or getattr(evaluate, "greedy", False)
        options = {"noise": bool(has_rivals and not is_greedy)} | options
        leaves: dict[str, Any] = {"leaves_per_call": leaves_per_call(self._env, simulations)}
        self._searcher = Searcher(self._env, evaluate, **leaves | options)
        self._timed = None
        if seconds is not None:
            effort = Effort.checked(options.pop("simulations", None), seconds)
            self._timed = effort, evaluate, options, np.random.default_rng(options.get("seed"))

    def _move(self, state: State) -> int:
        self._env.reset(states=[state])
        if self._timed:
            effort, evaluate, options, rng = self._timed
            seeded = options | {"seed": int(rng.integers(2**63))}
            self._result = effort.spend(self._env, evaluate, np.zeros(1, np.int32), seeded)
        else:
            self._result = self._searcher.run()
        return int(self._result.actions[0])

    def step_with_policy(self, state: State) -> tuple[list[tuple[int, float]], int]:
        """The improved policy, and the action."""
        action, legal = self.step(state), np.array(state.legal_actions())
        policy = self._result.policy[0, legal].astype(float)
        return list(zip(legal.tolist(), (policy / policy.sum()).tolist(), strict=True)), action

    def provides_policy(self) -> bool:
        return True

    def get_policy(self, state: State) -> list[tuple[int, float]]:
        return self.step_with_policy(state)[0]
