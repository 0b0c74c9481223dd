"""The player "mcts": a search with random playouts, which knows only what its seat may know."""

import math

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, UnsupportedGameError, UsageError, search
from open_spiel_vec._players.kinds import Opinion, Player, best_within, seed_from
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.search._effort import MOST_IN_A_TREE, Effort

_MEGABYTES = 1000


def _suits_openspiels(game: pyspiel.Game) -> bool:
    """Its search sees the whole state, any generator too, and crashes on a game in Python."""
    is_sampled = game.get_type().chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    is_open = not (traits.needs_bluffing(game) or is_sampled)
    return is_open and traits.pays_at_end(game) and games.is_all_cpp(game)


def _openspiels_move(state: pyspiel.State, seed: int, effort: Effort) -> int:
    game, playouts = state.get_game(), pyspiel.RandomRolloutEvaluator(1, seed)
    span = game.max_utility() - game.min_utility()
    budget = span if math.isfinite(span) else 2.0, effort.simulations or MOST_IN_A_TREE, _MEGABYTES
    bot = pyspiel.MCTSBot(
        game, playouts, *budget, True, seed, False, max_wall_clock_time=effort.seconds or -1
    )
    return int(bot.step(state))


class Mcts(Player):
    """Our search. Where that is not built, OpenSpiel's plays the games that have no secrets."""

    name = "mcts"
    needs_game = True

    def __init__(self, effort: Effort) -> None:
        self._effort = effort

    def _search(self, turn: Decisions, fractions: np.ndarray) -> search.SearchResult:
        options = {"noise": False, "seed": seed_from(fractions[0])}
        return self._effort.spend(self._env, None, turn.env_ids, options)

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        try:
            self._is_ours = bool(search.Searcher(env, simulations=self._effort.simulations or 2))
        except UnsupportedGameError as error:
            self._is_ours = False
            if not (game and _suits_openspiels(game)):
                reason = str(error).removeprefix(f"cannot search {game}: ")
                raise UsageError(f'"mcts" cannot play {game or "these envs"}: {reason}') from None

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        if self._is_ours:
            return best_within(self._search(turn, fractions), turn.legal_mask)
        seats = zip(self.seats(turn), map(seed_from, fractions), strict=True)
        return np.array([_openspiels_move(x, seed, self._effort) for (x, _), seed in seats])

    def opinion(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        if not self._is_ours:
            return super().opinion(turn, fractions)
        return Opinion.of_search(self._search(turn, fractions), turn)
