"""Those who choose actions, and the one way to name them. Only a run needs torch."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import pyspiel
from numpy.typing import ArrayLike
from open_spiel.python.policy import Policy

from open_spiel_vec import BatchEnv, UnsupportedGameError, UsageError, search
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay import _folder, _games
from open_spiel_vec.selfplay._bots import SeatedBot
from open_spiel_vec.selfplay._errors import PlayerError
from open_spiel_vec.selfplay._rollout import Decisions

if TYPE_CHECKING:
    from open_spiel_vec.selfplay._policy import NetworkPolicy

_KINDS = (
    '"random", "mcts", a run\'s folder, an OpenSpiel Policy, a function of (player_id) that '
    "returns a pyspiel.Bot, a function of (observations, masks), or an object with act(decisions)"
)


class Actor(Protocol):
    def act(self, decisions: Decisions, /) -> ArrayLike: ...


PlayerArgument: TypeAlias = (
    str | os.PathLike[str] | Policy | pyspiel.Policy | Actor | Callable[..., Any] | None
)


def _draw(weights: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    totals = weights.cumsum(axis=1)
    return np.asarray((totals > fractions[:, None] * totals[:, -1:]).argmax(axis=1))


def _seed(fractions: np.ndarray) -> int:
    return int(fractions.flat[0] * 2**31)


class Player:
    """Plays at random. Every other kind derives from it."""

    name = "random"
    game: pyspiel.Game | None = None
    """The only game that it can play, if it names one."""

    @property
    def is_random(self) -> bool:
        """A caller that has sampled actions anyway need not ask it."""
        return type(self) is Player

    @property
    def needs_game(self) -> bool:
        return self.game is not None or isinstance(self, Mcts)

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        """From now on it plays in this pool. Custom envs may have no game."""
        if self.game and game and not _games.are_same(self.game, game):
            raise PlayerError(f"{self.name} is of another game: {self.game}, not {game}")
        self._env, self._game = env, game

    def begin(self, env_ids: np.ndarray) -> None:
        """Those envs have started new episodes, or were moved from outside."""

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        """An action for each unpacked entry. All its luck comes from one fraction for each."""
        return _draw(turn.legal_mask, fractions)

    def _seats(self, turn: Decisions) -> list[tuple[pyspiel.State, int]]:
        envs, places = np.unique(turn.env_ids, return_inverse=True)
        states = self._env.get_states(envs)
        return [(states[i], p) for i, p in zip(places, turn.players.tolist(), strict=True)]


class Function(Player):
    def __init__(self, function: Callable[[Decisions], ArrayLike]) -> None:
        self._function = function

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        actions = np.asarray(self._function(turn))
        if actions.shape != turn.players.shape or actions.dtype.kind not in "iu":
            raise UsageError(
                f"{self.name} must return {len(turn.players)} integers, one for each observation, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions


class Bots(Player):
    """One bot for each seat of each env, told of every move that it did not make."""

    def __init__(self, build: Callable[[int], pyspiel.Bot]) -> None:
        self._build = build

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        self._bots: list[dict[int, SeatedBot]] = [{} for _ in range(len(env))]

    def begin(self, env_ids: np.ndarray) -> None:
        for env in env_ids.tolist():
            for bot in self._bots[env].values():
                bot.forget()

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        seats = zip(turn.env_ids.tolist(), self._seats(turn), strict=True)
        return np.array([self._bot(env, player).move(state) for env, (state, player) in seats])

    def _bot(self, env: int, player: int) -> SeatedBot:
        if player not in self._bots[env]:
            self._bots[env][player] = SeatedBot(self._build(player))
        return self._bots[env][player]


class StatePolicy(Player):
    """An OpenSpiel policy, which is asked about one state at a time."""

    def __init__(self, policy: Policy | pyspiel.Policy) -> None:
        self._policy, self.game, self.greedy = policy, getattr(policy, "game", None), False

    def _weights(self, turn: Decisions) -> np.ndarray:
        weights = np.zeros(turn.legal_mask.shape)
        for row, (state, player) in enumerate(self._seats(turn)):
            if isinstance(self._policy, pyspiel.Policy):
                shares = dict(pyspiel.Policy.get_state_policy(self._policy, state, player))
            elif state.is_simultaneous_node():
                shares = self._policy.action_probabilities(state, player)
            else:
                shares = self._policy.action_probabilities(state)
            legal = turn.legal_mask[row].nonzero()[0].tolist()
            weights[row, legal] = [shares.get(action, 0) for action in legal]
            if not weights[row].sum() > 0:
                raise UsageError(f"{self.name} gives no legal action any weight in:\n{state}")
        return weights

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        weights = self._weights(turn)
        return weights.argmax(axis=1) if self.greedy else _draw(weights, fractions)


class Network(StatePolicy):
    """A run's network, which is asked about all its seats at once."""

    def __init__(self, policy: "NetworkPolicy") -> None:
        super().__init__(policy)
        self.policy, self.greedy = policy, policy.greedy

    def _weights(self, turn: Decisions) -> np.ndarray:
        ours, theirs, views = self.policy.spec, self._env.spec, turn.info_state
        if (ours.observation_type, ours.info_state_size) != (
            theirs.observation_type,
            views.shape[1],
        ):
            views = np.stack([self.policy.view(*seat) for seat in self._seats(turn)])
        return self.policy.probabilities(views, turn.players, turn.legal_mask)


class Searching(Player):
    def __init__(self, evaluate: Any, **options: Any) -> None:
        self._evaluate, self._options = evaluate, options

    def _searcher(self, seed: int) -> search.Searcher:
        return search.Searcher(self._env, self._evaluate, seed=seed, **self._options)

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        return self._searcher(_seed(fractions)).run(turn.env_ids).actions


class Mcts(Searching):
    """Our own search with random playouts where it serves, and OpenSpiel's elsewhere."""

    def __init__(self, simulations: int) -> None:
        super().__init__(
            None, simulations=simulations, noise=False, max_num_considered_actions=simulations
        )

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        try:
            self._is_ours = bool(self._searcher(0))
        except UnsupportedGameError:
            self._is_ours, kind = False, game and game.get_type()
            if not kind or (kind.dynamics, kind.reward_model) != (
                pyspiel.GameType.Dynamics.SEQUENTIAL,
                pyspiel.GameType.RewardModel.TERMINAL,
            ):
                raise UsageError(
                    "MCTS needs a turn-based game, with perfect information or with rewards at "
                    "the end"
                ) from None

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        if self._is_ours:
            return super().act(turn, fractions)
        seed, simulations = _seed(fractions), self._options["simulations"]
        playouts = pyspiel.RandomRolloutEvaluator(1, seed)
        bot = pyspiel.MCTSBot(self._game, playouts, 2.0, simulations, 1000, True, seed, False)
        return np.array([bot.step(state) for state, _ in self._seats(turn)])


def _required_arguments(function: Callable[..., object]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled callables have no signature; most are models.
        return ["observations", "masks"]
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return ["observations", "masks"]
    return [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]


def _from_word(word: str | os.PathLike[str], role: str, simulations: int) -> Player:
    if word in ("random", "mcts"):
        player = Player() if word == "random" else Mcts(simulations)
        player.name = str(word)
        return player
    if not _folder.holds_run(Path(word)):
        raise PlayerError(
            f"{word} holds no run: there is no {_folder.CHECKPOINT} in it. "
            f'{role.capitalize()} may also be "random" or "mcts".'
        )
    with needs_extra("train"):
        from open_spiel_vec.selfplay._policy import open_run
    player = Network(open_run(Path(word)))
    player.name = f"the run in {word}"
    return player


def _from_object(given: Any) -> Player | None:
    if isinstance(given, Policy | pyspiel.Policy):
        is_ours = type(given).__module__.startswith(f"{__package__}.")  # With no import of torch.
        return Network(given) if is_ours else StatePolicy(given)
    # A model that is called with (observations, masks) may have an `act` for some other purpose.
    act = getattr(given, "act", None)
    if callable(act) and (not callable(given) or _required_arguments(act) == ["decisions"]):
        return Function(act)
    if not callable(given) or isinstance(given, pyspiel.Bot):
        return None
    if (count := len(_required_arguments(given))) == 2:
        return Function(lambda turn: given(turn.info_state, turn.legal_mask))
    return Bots(lambda player: given(*(player,)[:count])) if count < 2 else None


def resolve(given: object, role: str = "the opponent", simulations: int = 100) -> Player:
    """`role` names it in messages, and `simulations` are those of "mcts"."""
    if given is None:
        return Player()
    if isinstance(given, str | os.PathLike):
        return _from_word(given, role, simulations)
    if (player := _from_object(given)) is None:
        raise UsageError(f"{role} must be {_KINDS}; not {given!r}")
    player.name = role
    return player


def with_manner(player: Player, greedy: bool | None, simulations: int = 0) -> Player:
    """A policy made greedy or not, unless that is None. With `simulations`, a run that searches."""
    if isinstance(player, StatePolicy) and greedy is not None:
        player.greedy = greedy
    if not simulations:
        return player
    if not isinstance(player, Network):
        raise UsageError(f"only a run can search with its network, and {player.name} is none")
    options = {"simulations": simulations, "noise": not player.greedy}
    searching = Searching(player.policy.evaluator(), **options, **player.policy.search_options())
    searching.name, searching.game = player.name, player.game
    return searching
