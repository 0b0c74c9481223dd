"""The player "mcts": a search with random playouts, which knows only what its seat may know."""

import math
import random

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts

from open_spiel_vec import BatchEnv, UnsupportedGameError, UsageError, search
from open_spiel_vec._players.kinds import Opinion, Player, best_within, seed_from
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec._spiel import games, traits

_MEGABYTES = 1000
_TRIED_MOVES = 80


def _why_unfair(game: pyspiel.Game) -> str:
    """Of OpenSpiel's own bots, before they are tried."""
    kind = game.get_type()
    if not traits.is_turn_based(game):
        return "it is not turn-based, and a search would see the others' moves"
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        return "its states hold their random generator, so a search would foresee chance"
    if not games.has_secrets(game):
        return "" if traits.pays_at_end(game) else "its rewards on the way need the compiled search"
    if kind.information != kind.Information.IMPERFECT_INFORMATION:
        return "its states hold a secret, which a search would see"
    return ""


class _Playouts:
    """An evaluator for OpenSpiel's ISMCTS. Its own spends most of a move in NumPy's `choice`."""

    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)

    def step(self, state: pyspiel.State) -> None:
        if state.is_chance_node():
            state.apply_action(self._rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            state.apply_action(self._rng.choice(state.legal_actions()))

    def prior(self, state: pyspiel.State) -> list[tuple[int, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]

    def evaluate(self, state: pyspiel.State) -> list[float]:
        state = state.clone()
        while not state.is_terminal():
            self.step(state)
        return state.returns()


def _openspiels_move(state: pyspiel.State, seed: int, simulations: int) -> int:
    game = state.get_game()
    span = game.max_utility() - game.min_utility()
    budget = span if math.isfinite(span) else 2.0, simulations
    if not games.has_secrets(game):
        playouts = pyspiel.RandomRolloutEvaluator(1, seed)
        bot = pyspiel.MCTSBot(game, playouts, *budget, _MEGABYTES, True, seed, False)
        return int(bot.step(state))
    # The C++ form breaks ties in the order of a hash table, so no seed would repeat its play.
    forgets = not game.get_type().provides_information_state_string
    bot = ismcts.ISMCTSBot(
        game,
        _Playouts(seed),
        *budget,
        random_state=np.random.RandomState(seed),
        use_observation_string=forgets,
        allow_inconsistent_action_sets=forgets,
    )
    dealer = pyspiel.UniformProbabilitySampler(seed + 1, 0.0, 1.0)
    bot.set_resampler(lambda known, seat: known.resample_from_infostate(seat, dealer))
    try:
        return int(bot.step(state))
    except (AssertionError, IndexError, pyspiel.SpielError) as error:
        cause = str(error).strip() if isinstance(error, pyspiel.SpielError) else "its deals fail"
        raise UsageError(
            f'"mcts" cannot play {game} fairly: it has hidden information, and OpenSpiel cannot '
            f"resample a state from what one seat knows ({cause})"
        ) from None


class Mcts(Player):
    """Our search where that serves. With secrets it is OpenSpiel's ISMCTS, which draws a new deal
    that fits its seat's information for each simulation."""

    name = "mcts"
    needs_game = True

    def __init__(self, simulations: int) -> None:
        self._simulations = simulations

    def _searcher(self, seed: int) -> search.Searcher:
        return search.Searcher(self._env, simulations=self._simulations, noise=False, seed=seed)

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        try:
            self._is_ours = bool(self._searcher(0))
        except UnsupportedGameError as error:
            self._is_ours = False
            if reason := _why_unfair(game) if game else str(error):
                raise UsageError(f'"mcts" cannot play {game or "these envs"}: {reason}') from None
            self._try_a_game(game)

    def _try_a_game(self, game: pyspiel.Game) -> None:
        state, playouts = game.new_initial_state(), _Playouts(0)
        for _ in range(_TRIED_MOVES):
            if state.is_terminal():
                break
            if state.is_player_node():
                _openspiels_move(state, 0, 2)
            playouts.step(state)

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        if self._is_ours:
            result = self._searcher(seed_from(fractions[0])).run(turn.env_ids)
            return best_within(result, turn.legal_mask)
        seats = zip(self.seats(turn), map(seed_from, fractions), strict=True)
        return np.array([_openspiels_move(x, seed, self._simulations) for (x, _), seed in seats])

    def opinion(self, turn: Decisions, fractions: np.ndarray) -> Opinion:
        if not self._is_ours:
            return super().opinion(turn, fractions)
        return Opinion.of_search(self._searcher(seed_from(fractions[0])).run(turn.env_ids), turn)
