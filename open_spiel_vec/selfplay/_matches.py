"""Plays matches in each seat, and sums them up."""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyspiel

import open_spiel_vec as osv
from open_spiel_vec import search
from open_spiel_vec.selfplay._checkpoint import Run
from open_spiel_vec.selfplay._policy import NetworkPolicy
from open_spiel_vec.selfplay._rollout import Decisions, decisions

_MOST_ENVS = 1024
_Z = 1.96
# Chooses an action for some of a turn's entries. None plays at random.
Player = Callable[[osv.BatchEnv, Decisions, np.ndarray], np.ndarray] | None


class Estimate(NamedTuple):
    """A mean, and its 95% confidence interval."""

    mean: float
    low: float
    high: float


class SeatResult(NamedTuple):
    """A win is a higher return than every other seat's, or in a one-player game, than zero.

    Where there is nobody to beat, alone or in a team, go by `mean_return`.
    """

    seat: int
    episodes: int
    win: Estimate
    draw: Estimate
    loss: Estimate
    mean_return: Estimate


def _wilson(happened: np.ndarray) -> Estimate:
    count, share = len(happened), float(happened.mean())
    centre, scale = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    half = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    return Estimate(share, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def summarize(seat: int, returns: np.ndarray) -> SeatResult:
    own, others = returns[:, seat], np.delete(returns, seat, axis=1)
    best = others.max(axis=1) if others.size else 0
    mean = float(own.mean())
    half = _Z * float(own.std(ddof=1)) / math.sqrt(len(own)) if len(own) > 1 else math.inf
    shares = _wilson(own > best), _wilson(own == best), _wilson(own < best)
    return SeatResult(seat, len(own), *shares, Estimate(mean, mean - half, mean + half))


def _draw(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    totals = weights.cumsum(axis=1)
    return np.asarray((totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(axis=1))


def policy_player(policy: NetworkPolicy, rng: np.random.Generator) -> Player:
    return lambda env, turn, own: _draw(
        policy.probabilities(turn.info_state[own], turn.players[own], turn.legal_mask[own]), rng
    )


def search_player(evaluate: Any, **options: Any) -> Player:
    @functools.lru_cache(1)
    def searcher(env: osv.BatchEnv) -> search.Searcher:
        return search.Searcher(env, evaluate, **options)

    return lambda env, turn, own: searcher(env).run(turn.env_ids[own]).actions


def mcts_player(name: str, simulations: int, seed: int) -> Player:
    """Our own search with random playouts where it serves, and OpenSpiel's elsewhere."""
    with contextlib.suppress(osv.UnsupportedGameError), osv.make(name) as probe:
        search.Searcher(probe, simulations=1)
        options = {"max_num_considered_actions": simulations}
        return search_player(None, simulations=simulations, noise=False, seed=seed, **options)
    game = pyspiel.load_game(name)
    kind = game.get_type()
    if kind.dynamics != kind.Dynamics.SEQUENTIAL or kind.reward_model != kind.RewardModel.TERMINAL:
        raise osv.UsageError(
            "MCTS needs a turn-based game, with perfect information or with rewards at the end"
        )
    seed %= 2**31
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    bot = pyspiel.MCTSBot(game, evaluator, 2.0, simulations, 1000, True, seed, False)
    return lambda env, turn, own: np.array(list(map(bot.step, env.get_states(turn.env_ids[own]))))


def play(
    run: Run,
    ours: Player,
    opponent: Player,
    episodes: int,
    rng: np.random.Generator,
    seed: int,
    deadline: float = math.inf,
) -> list[SeatResult]:
    """Each env plays one episode a round, since the first to finish would favour short games.

    It gives up with no results once `time.perf_counter()` passes `deadline`.
    """
    results, rounds = [], -(-episodes // _MOST_ENVS)
    count = -(-episodes // rounds)
    with osv.make(
        run.game,
        count,
        seed=seed,
        observation_type=run.observation_type,
        autoreset="disabled",
        max_episode_steps=run.settings.max_episode_steps,
    ) as env:
        for seat in range(env.spec.num_players):
            returns = []
            for _ in range(rounds):
                batch, ended = env.reset(), np.zeros(count, bool)
                while not ended.all():
                    if time.perf_counter() > deadline:
                        return []
                    turn, actions = decisions(batch), batch.sample_actions(rng)
                    chosen = actions[(turn.rows, turn.players)[: actions.ndim]]
                    for player, own in (
                        (ours, turn.players == seat),
                        (opponent, turn.players != seat),
                    ):
                        if player and own.any():
                            chosen[own] = player(env, turn, own)
                    batch = env.step(turn.as_actions(chosen))
                    ended |= batch.terminated | batch.truncated
                returns.append(batch.episode_returns)
            results.append(summarize(seat, np.concatenate(returns)[:episodes]))
    return results
