"""Judges a trained policy: exactly for small games, and by matches for all."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyspiel
from open_spiel.python.algorithms import exploitability as best_responses

import open_spiel_vec as osv
from open_spiel_vec.selfplay import _checkpoint, _policy
from open_spiel_vec.selfplay._rollout import Decisions, decisions
from open_spiel_vec.selfplay._settings import has_hidden_information, require_count

_MOST_STATES = 100_000
_MOST_ENVS = 1024
_Z = 1.96
Folder = str | os.PathLike[str]
# Chooses an action for some of a turn's entries.
Player = Callable[[osv.BatchEnv, Decisions, np.ndarray], np.ndarray]


class Estimate(NamedTuple):
    """A mean, and its 95% confidence interval."""

    mean: float
    low: float
    high: float


class SeatResult(NamedTuple):
    """A win is a higher return than every other seat's, or in a one-player game, than zero."""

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


def _summarize(seat: int, returns: np.ndarray) -> SeatResult:
    own, others = returns[:, seat], np.delete(returns, seat, axis=1)
    best = others.max(axis=1) if others.size else 0
    mean = float(own.mean())
    half = _Z * float(own.std(ddof=1)) / math.sqrt(len(own)) if len(own) > 1 else math.inf
    shares = _wilson(own > best), _wilson(own == best), _wilson(own < best)
    return SeatResult(seat, len(own), *shares, Estimate(mean, mean - half, mean + half))


def _draw(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    totals = weights.cumsum(axis=1)
    return np.asarray((totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(axis=1))


def _policy_player(policy: Any, rng: np.random.Generator) -> Player:
    return lambda env, turn, own: _draw(
        policy.probabilities(turn.info_state[own], turn.players[own], turn.legal_mask[own]), rng
    )


def _mcts_player(game: Any, simulations: int, seed: int) -> Player:
    kind = game.get_type()
    if kind.dynamics != kind.Dynamics.SEQUENTIAL or kind.reward_model != kind.RewardModel.TERMINAL:
        raise osv.UsageError("OpenSpiel's MCTS needs a turn-based game with rewards at the end")
    seed %= 2**31
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    bot = pyspiel.MCTSBot(game, evaluator, 2.0, simulations, 1000, True, seed, False)
    return lambda env, turn, own: np.array(list(map(bot.step, env.get_states(turn.env_ids[own]))))


def play_matches(
    policy: Any, opponent: Player | None, episodes: int, seed: int, max_episode_steps: int
) -> list[SeatResult]:
    """Each env plays one episode a round, since the first to finish would favour short games."""
    rng = np.random.default_rng(seed)
    ours, results = _policy_player(policy, rng), []
    rounds = -(-episodes // _MOST_ENVS)
    options = {"autoreset": "disabled", "max_episode_steps": max_episode_steps, "seed": seed}
    kind, count = policy.observation_type, -(-episodes // rounds)
    with osv.make(policy.game, count, observation_type=kind, **options) as env:  # type: ignore[arg-type]
        for seat in range(env.spec.num_players):
            returns = []
            for _ in range(rounds):
                batch, ended = env.reset(), np.zeros(count, bool)
                while not ended.all():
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
            results.append(_summarize(seat, np.concatenate(returns)[:episodes]))
    return results


def evaluate(
    folder: Folder,
    opponent: Folder = "random",
    *,
    episodes: int = 1000,
    greedy: bool | None = None,
    simulations: int = 100,
    seed: int = 0,
) -> list[SeatResult]:
    """Plays `episodes` in each seat against "random", "mcts" or another run's folder.

    `greedy=None` is greedy only in games of perfect information.
    """
    require_count("episodes", episodes, 1)
    require_count("simulations", simulations, 2)
    require_count("seed", seed, 0)
    policy = _policy.load_policy(folder)
    policy.greedy = not has_hidden_information(policy.game) if greedy is None else greedy
    player = None
    if opponent == "mcts":
        player = _mcts_player(policy.game, simulations, seed)
    elif opponent != "random":
        _policy.require_same_game(_checkpoint.load(Path(opponent))[0], Path(opponent), policy.game)
        # It samples: two greedy players would repeat one game.
        player = _policy_player(_policy.load_policy(opponent), np.random.default_rng([seed, 1]))
    limit = _checkpoint.load(Path(folder))[0].settings.max_episode_steps
    return play_matches(policy, player, episodes, seed, limit)


def _is_small(game: Any) -> bool:
    kind = game.get_type()
    if (
        kind.dynamics != kind.Dynamics.SEQUENTIAL
        or kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC
        or not kind.provides_information_state_string
        or game.max_game_length() > 40
    ):
        return False
    states, left = [game.new_initial_state()], _MOST_STATES
    while states and left > 0:
        state = states.pop()
        actions = state.legal_actions()
        left -= len(actions)
        states += map(state.child, actions)
    return left > 0


def exploitability(folder: Folder) -> float | None:
    """NashConv over the number of players, for the stochastic policy. None if the game is large."""
    policy = _policy.load_policy(folder)
    if not _is_small(policy.game):
        return None
    return float(best_responses.nash_conv(policy.game, policy)) / int(policy.game.num_players())
