"""The kinds of player, each of which answers for a batch of decisions."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyspiel
from numpy.typing import ArrayLike
from open_spiel.python.policy import Policy

from open_spiel_vec import BatchEnv, UsageError, search
from open_spiel_vec._players.bots import SeatedBot
from open_spiel_vec._players.turns import Decisions, some_of
from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._spiel import games
from open_spiel_vec.search._effort import Effort
from open_spiel_vec.search._lookahead import Orders

if TYPE_CHECKING:
    from open_spiel_vec._runs.policy import RunPolicy


def _draw(weights: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    totals = weights.cumsum(axis=1)
    return np.asarray((totals > fractions[:, None] * totals[:, -1:]).argmax(axis=1))


def seed_from(fraction: float) -> int:
    return int(fraction * 2**31)


class Opinion(NamedTuple):
    """What a player makes of some decisions, for a person to see."""

    weights: np.ndarray
    """[N, A], in proportion to how much it likes each action."""
    values: np.ndarray | None = None
    """[N], the return that it expects for each mover from here on."""

    @staticmethod
    def of_search(result: search.SearchResult, turn: Decisions) -> "Opinion":
        return Opinion(result.policy, result.values[np.arange(len(result)), turn.players])


def best_within(result: search.SearchResult, masks: np.ndarray) -> np.ndarray:
    """A search's moves, or the next best where the masks allow less than the game does."""
    merits = np.where(masks, result.visits + result.policy, -1)
    is_allowed = masks[np.arange(len(masks)), result.actions]
    return np.where(is_allowed, result.actions, merits.argmax(axis=1))


class Player:
    """Plays at random. Every other kind derives from it."""

    name = "random"
    title = ""
    """What saved games call it, if not by its name."""
    game: pyspiel.Game | None = None
    """The only game that it can play, if it names one."""
    resigned: frozenset[int] = frozenset()
    """The envs whose episode it has given up, and so lost. There its actions are only legal."""

    @property
    def is_random(self) -> bool:
        """A caller that has sampled actions anyway need not ask it."""
        return type(self) is Player

    @property
    def has_probabilities(self) -> bool:
        return self.is_random or isinstance(self, Sampler)

    @property
    def needs_game(self) -> bool:
        return self.game is not None

    def require_game(self, game: pyspiel.Game | None) -> None:
        if self.game and game and not games.are_same(self.game, game):
            raise CheckpointError(f"{self.name} is of another game: {self.game}, not {game}")

    def accept(self, game: pyspiel.Game) -> None:
        """The user has named this game, so a run may play it in place of its own."""

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        """From now on it plays in this pool. Custom envs may have no game."""
        self.require_game(game)
        self._env, self._game = env, game

    def begin(self, env_ids: np.ndarray) -> None:
        """Those envs have started new episodes, or were moved from outside."""

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        """An action for each unpacked entry. All its luck comes from one fraction for each."""
        return _draw(turn.legal_mask, fractions)

    def opinion(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        """It is asked in place of `act`, and rests on no more than `act` may know."""
        if self.is_random:
            return Opinion(turn.legal_mask)
        return Opinion(self.act(turn, fractions)[:, None] == np.arange(turn.legal_mask.shape[1]))

    def close(self) -> None:
        """Ends any processes. It may sit down again later."""

    def seats(self, turn: Decisions) -> list[tuple[pyspiel.State, int]]:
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
        seats = zip(turn.env_ids.tolist(), self.seats(turn), strict=True)
        return np.array([self._bot(env, player).move(state) for env, (state, player) in seats])

    def _bot(self, env: int, player: int) -> SeatedBot:
        if player not in self._bots[env]:
            self._bots[env][player] = SeatedBot(self._build(player))
        return self._bots[env][player]


class Sampler(Player):
    """It gives each action a weight, and draws by them unless it is greedy."""

    greedy = False

    def weights(self, turn: Decisions) -> np.ndarray:
        raise NotImplementedError

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        weights = self.weights(turn)
        return weights.argmax(axis=1) if self.greedy else _draw(weights, fractions)

    def opinion(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        return Opinion(self.weights(turn))


class Probabilities(Sampler):
    def __init__(self, function: Callable[[Decisions], ArrayLike]) -> None:
        self._function = function

    def weights(self, turn: Decisions) -> np.ndarray:
        given, legal = np.asarray(self._function(turn), np.float64), turn.legal_mask
        if given.shape != legal.shape:
            raise UsageError(f"{self.name} must return shape {legal.shape}, not {given.shape}")
        weights = np.where(legal, given, 0)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all()):
            raise UsageError(
                f"{self.name} must give the legal actions finite probabilities of zero or more, "
                f"and in each row one above zero"
            )
        return weights


class StatePolicy(Sampler):
    """An OpenSpiel policy, which is asked about one state at a time."""

    def __init__(self, policy: Policy | pyspiel.Policy) -> None:
        self._policy, self.game = policy, getattr(policy, "game", None)

    def weights(self, turn: Decisions) -> np.ndarray:
        return self.weights_in(self.seats(turn), turn.legal_mask)

    def weights_in(
        self, seats: Iterable[tuple[pyspiel.State, int]], masks: np.ndarray
    ) -> np.ndarray:
        weights = np.zeros(masks.shape)
        for row, (state, player) in enumerate(seats):
            if isinstance(self._policy, pyspiel.Policy):
                shares = dict(pyspiel.Policy.get_state_policy(self._policy, state, player))
            elif state.is_simultaneous_node():
                shares = self._policy.action_probabilities(state, player)
            else:
                shares = self._policy.action_probabilities(state)
            legal = masks[row].nonzero()[0].tolist()
            weights[row, legal] = [shares.get(action, 0) for action in legal]
            if not weights[row].sum() > 0:
                raise UsageError(f"{self.name} gives no legal action any weight in:\n{state}")
        return weights


class RunPlayer(Sampler):
    """A run's network, which is asked about all its seats at once."""

    effort: Effort | None = None
    """If it searches, what it has for each move."""

    def __init__(self, policy: "RunPolicy") -> None:
        self.policy, self.game, self.greedy = policy, policy.game, policy.plays_greedily()

    def accept(self, game: pyspiel.Game) -> None:
        if not games.are_same(self.policy.game, game) and (
            variant := self.policy.for_variant(game)
        ):
            self.policy, self.game = variant, game

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        shape = len(env), env.spec.num_players, self.policy.network.memory_size
        self.memory = np.zeros(shape, np.float32)

    def _judge(self, turn: Decisions) -> Opinion:
        """An episode may begin from an opening, and then its history gives the first memory."""
        if self.memory.size and (new := some_of(turn, turn.is_first)).rows.size:
            recalled = [self.policy.recall(*seat) for seat in self.seats(new)]
            self.memory[new.env_ids, new.players] = np.vstack(recalled)
        seats, inputs = (turn.env_ids, turn.players), (turn.players, turn.legal_mask)
        *opinion, self.memory[seats] = self.policy.judge(
            self._views(turn), *inputs, self.memory[seats]
        )
        return Opinion(*opinion)

    def _views(self, turn: Decisions) -> np.ndarray:
        ours, views = self.policy.spec, turn.info_state
        theirs = self._env.spec.observation_type, views.shape[1]
        if (ours.observation_type, ours.info_state_size) != theirs:
            views = np.stack([self.policy.view(*seat) for seat in self.seats(turn)])
        return views

    def _look_ahead(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        allowed = [row.nonzero()[0].tolist() for row in turn.legal_mask]
        orders = Orders(
            self.effort, float(not self.greedy), list(map(seed_from, fractions)), allowed
        )
        choices = self.policy.planner().in_pool(self._env, turn.env_ids, orders)
        weights = np.zeros(turn.legal_mask.shape, np.float32)
        weights[np.arange(len(choices)), [each.action for each in choices]] = 1
        return Opinion(weights, np.array([each.value for each in choices]))

    def weights(self, turn: Decisions) -> np.ndarray:
        return self.opinion(turn, np.zeros(len(turn.players))).weights

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        if self.policy.run.looks_ahead:
            return self._look_ahead(turn, fractions).weights.argmax(axis=1)
        if self.effort:
            return best_within(self._search(self.effort, turn, fractions), turn.legal_mask)
        return super().act(turn, fractions)

    def opinion(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        if self.policy.run.looks_ahead:
            return self._look_ahead(turn, fractions)
        if self.effort:
            return Opinion.of_search(self._search(self.effort, turn, fractions), turn)
        return self._judge(turn)

    def _search(self, effort: Effort, turn: Decisions, luck: np.ndarray) -> search.SearchResult:
        manner = {"noise": not self.greedy, "seed": seed_from(luck[0])}
        options = {**manner, **self.policy.search_options()}
        return effort.spend(self._env, self.policy.evaluator(), turn.env_ids, options)
