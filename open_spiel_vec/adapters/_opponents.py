"""Those who play the seats that the learner does not."""

import inspect
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
import pyspiel
from numpy.typing import ArrayLike

from open_spiel_vec import BatchEnv, UsageError
from open_spiel_vec.adapters._bots import SeatedBot

Policy = Callable[[np.ndarray, np.ndarray], ArrayLike]
OpponentArgument: TypeAlias = (
    Literal["random"] | Policy | Callable[[int], pyspiel.Bot] | Callable[[], pyspiel.Bot] | None
)
Seen = Callable[[], tuple[np.ndarray, np.ndarray]]


class Opponent:
    """Plays at random. It sets no action, so the sampled one stands."""

    def choose(self, env_ids: np.ndarray, players: np.ndarray, seen: Seen) -> np.ndarray | None:
        """An action for each (env, player). `seen()` gives their observations and masks."""
        return None

    def begin(self, env_ids: np.ndarray) -> None:
        """Those envs have started new episodes, or were moved from outside."""


class PolicyOpponent(Opponent):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def choose(self, env_ids: np.ndarray, players: np.ndarray, seen: Seen) -> np.ndarray:
        actions = np.asarray(self._policy(*seen()))
        if actions.shape != env_ids.shape or actions.dtype.kind not in "iu":
            raise UsageError(
                f"the opponent must return {len(env_ids)} integers, one for each observation, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions


class BotOpponent(Opponent):
    """One bot for each seat of each env, told of every move that it did not make."""

    def __init__(self, env: BatchEnv, build: Callable[[int], pyspiel.Bot]) -> None:
        self._env, self._build = env, build
        self._bots: list[dict[int, SeatedBot]] = [{} for _ in range(len(env))]

    def begin(self, env_ids: np.ndarray) -> None:
        for env in env_ids.tolist():
            for bot in self._bots[env].values():
                bot.forget()

    def choose(self, env_ids: np.ndarray, players: np.ndarray, seen: Seen) -> np.ndarray:
        envs = sorted(set(env_ids.tolist()))
        states = dict(zip(envs, self._env.get_states(envs), strict=True))
        seats = zip(env_ids.tolist(), players.tolist(), strict=True)
        return np.array([self._bot(env, player).move(states[env]) for env, player in seats])

    def _bot(self, env: int, player: int) -> SeatedBot:
        if player not in self._bots[env]:
            self._bots[env][player] = SeatedBot(self._build(player))
        return self._bots[env][player]


def _required_arguments(function: Callable[..., object]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled callables have no signature; most are models.
        return 2
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return 2
    return sum(each.default is each.empty and each.kind != each.VAR_KEYWORD for each in parameters)


def for_argument(opponent: object, env: BatchEnv) -> Opponent:
    if opponent is None or (isinstance(opponent, str) and opponent == "random"):
        return Opponent()
    if callable(opponent) and not isinstance(opponent, pyspiel.Bot):
        count = _required_arguments(opponent)
        if count == 2:
            return PolicyOpponent(opponent)
        if count < 2:
            return BotOpponent(env, lambda player: opponent(*(player,)[:count]))
    raise UsageError(
        f'opponent must be "random", a function of (observations, masks) that returns actions, or '
        f"a function of (player_id) that returns a pyspiel.Bot, not {opponent!r}"
    )
