"""Those who play the seats that the learner does not."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, UsageError


class Opponent:
    """Plays at random. It sets no action, so the sampled one stands."""

    def choose(
        self, env_ids: np.ndarray, players: np.ndarray, seen: Callable[[], tuple[Any, Any]]
    ) -> Any:
        """An action for each (env, player). `seen()` gives their observations and masks."""
        return None

    def begin(self, env_ids: np.ndarray) -> None:
        """Those envs have started new episodes."""


class PolicyOpponent(Opponent):
    def __init__(self, policy: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self._policy = policy

    def choose(
        self, env_ids: np.ndarray, players: np.ndarray, seen: Callable[[], tuple[Any, Any]]
    ) -> Any:
        actions = np.asarray(self._policy(*seen()))
        if actions.shape != env_ids.shape or actions.dtype.kind not in "iu":
            raise UsageError(
                f"the opponent must return {len(env_ids)} integers, one for each observation, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions


class BotOpponent(Opponent):
    """One bot for each seat of each env, told of every move that it did not make."""

    def __init__(self, env: BatchEnv, factory: Callable[..., Any], num_arguments: int) -> None:
        self._env = env
        self._build = lambda player: factory(*(player,)[:num_arguments])
        self._bots: dict[tuple[int, int], Any] = {}
        self._known: dict[tuple[int, int], Any] = {}  # The last state that each bot has heard of.

    def begin(self, env_ids: np.ndarray) -> None:
        for env in env_ids.tolist():
            for player in range(self._env.spec.num_players):
                self._known.pop((env, player), None)

    def choose(
        self, env_ids: np.ndarray, players: np.ndarray, seen: Callable[[], tuple[Any, Any]]
    ) -> Any:
        envs = sorted(set(env_ids.tolist()))
        states = dict(zip(envs, self._env.get_states(envs), strict=True))
        seats = zip(env_ids.tolist(), players.tolist(), strict=True)
        return np.array([self._move(seat, states[seat[0]]) for seat in seats])

    def _move(self, seat: tuple[int, int], state: Any) -> int:
        if seat not in self._bots:
            self._bots[seat] = self._build(seat[1])
            if not hasattr(self._bots[seat], "step"):
                raise UsageError(f"the opponent factory returned {self._bots[seat]!r}, not a Bot")
        bot = self._bots[seat]
        if seat not in self._known:
            bot.restart()
            self._known[seat] = state.get_game().new_initial_state()
        known, history = self._known[seat], state.history()
        while (at := len(known.history())) < len(history):
            if known.is_simultaneous_node():
                joint = history[at : at + known.num_players()]
                bot.inform_actions(known, joint)
                known.apply_actions(joint)
            else:
                if known.current_player() != seat[1]:
                    bot.inform_action(known, known.current_player(), history[at])
                known.apply_action(history[at])
        return int(bot.step(state.clone()))


def _required_arguments(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled callables have no signature; most are models.
        return 2
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return 2
    return sum(each.default is each.empty and each.kind != each.VAR_KEYWORD for each in parameters)


def for_argument(opponent: Any, env: BatchEnv) -> Opponent:
    if opponent is None or (isinstance(opponent, str) and opponent == "random"):
        return Opponent()
    if callable(opponent) and not isinstance(opponent, pyspiel.Bot):
        count = _required_arguments(opponent)
        if count == 2:
            return PolicyOpponent(opponent)
        if count < 2:
            return BotOpponent(env, opponent, count)
    raise UsageError(
        f'opponent must be "random", a function of (observations, masks) that returns actions, or '
        f"a function of (player_id) that returns a pyspiel.Bot, not {opponent!r}"
    )
