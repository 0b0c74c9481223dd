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
from open_spiel_vec.search._records import Evaluate
from open_spiel_vec.search._searcher import Searcher

_MOST_LEAVES = 16
_FEWEST_CALLS = 16


class Bot(pyspiel.Bot):
    """Plays any seat, by searching from the state that it is given.

    Args:
        game: A game string or a `pyspiel.Game`.
        evaluate: As in `Searcher`.
        observation_type: As in `make`, for the leaves.
        packed: Likewise.
        **options: Those of `Searcher`. Here `noise` is False by default, and `leaves_per_call` is
            a sixteenth of the simulations, up to 16. With secrets the leaves are as in `Searcher`,
            and a network that has rivals draws its moves, since they could exploit a fixed choice.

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
        **options: Any,
    ) -> None:
        super().__init__()
        self._env = make(game, backend="inline", observation_type=observation_type, packed=packed)
        simulations = integer("simulations", options.get("simulations", 100), 1)
        leaves = min(_MOST_LEAVES, max(1, simulations // _FEWEST_CALLS))
        defaults: dict[str, Any] = {"noise": False, "leaves_per_call": leaves}
        if (played := seam.outline(self._env).game) and games.has_secrets(played):
            defaults = {"noise": evaluate is not None and not traits.is_cooperative(played)}
        self._searcher = Searcher(self._env, evaluate, **{**defaults, **options})

    def step_with_policy(self, state: State) -> tuple[list[tuple[int, float]], int]:
        """The improved policy and the action. Raises UsageError unless a player is to move."""
        playable.check_start(state, "this state")
        if state.is_terminal() or state.is_chance_node():
            raise UsageError("a Bot needs a state in which a player is to move")
        self._env.reset(states=[state])
        result = self._searcher.run()
        legal = np.array(state.legal_actions())
        policy = result.policy[0, legal].astype(float)
        shares = (policy / policy.sum()).tolist()
        return list(zip(legal.tolist(), shares, strict=True)), int(result.actions[0])

    def step(self, state: State) -> int:
        return self.step_with_policy(state)[1]

    def provides_policy(self) -> bool:
        return True

    def get_policy(self, state: State) -> list[tuple[int, float]]:
        return self.step_with_policy(state)[0]

    def provides_force_action(self) -> bool:
        return True

    # It goes by each state's own history, so it needs to be told nothing.
    def force_action(self, state: State, action: int) -> None:
        pass

    def restart_at(self, state: State) -> None:
        pass
