"""Plays matches in each seat, and sums them up."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyspiel

import open_spiel_vec as osv
from open_spiel_vec.selfplay import _games
from open_spiel_vec.selfplay._players import Network, Player
from open_spiel_vec.selfplay._rollout import decisions, some_of

_MOST_ENVS = 1024
_MOST_EPISODE_STEPS = 10_000
Z = 1.96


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
    centre, scale = share + Z**2 / (2 * count), 1 + Z**2 / count
    half = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return Estimate(share, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def mean_of(values: np.ndarray) -> Estimate:
    mean, count = float(values.mean()), values.size
    half = Z * float(values.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf
    return Estimate(mean, mean - half, mean + half)


def summarize(seat: int, returns: np.ndarray) -> SeatResult:
    own, others = returns[:, seat], np.delete(returns, seat, axis=1)
    best = others.max(axis=1) if others.size else 0
    shares = _wilson(own > best), _wilson(own == best), _wilson(own < best)
    return SeatResult(seat, len(own), *shares, mean_of(own))


def scores(returns: np.ndarray, seats: np.ndarray | int) -> np.ndarray:
    """For that seat of each episode, 1 above the mean of the others' returns, 0.5 at it, or 0."""
    own = returns[np.arange(len(returns)), seats]
    return np.asarray(np.sign((own[:, None] - returns).sum(axis=1)) + 1) / 2


def choose(batch: osv.Batch, seated: Sequence[Player], rng: np.random.Generator) -> np.ndarray:
    """The actions for `step`, with a player in each seat. Each is asked once for all its seats."""
    turn, actions = decisions(batch), batch.sample_actions(rng)
    for player in dict.fromkeys(seated):
        own = np.array([each is player for each in seated])[turn.players]
        if own.any() and not player.is_random:
            its = some_of(turn, own)
            chosen = player.act(its, rng.random(len(its.rows)))
            actions[(its.rows, its.players)[: actions.ndim]] = chosen
    return actions


class Arena:
    """The game that some players are to play: `game`, or else the first that one of them names."""

    def __init__(self, game: str | pyspiel.Game | None, players: Iterable[Player]) -> None:
        players = list(players)
        runs = [player.policy.run for player in players if isinstance(player, Network)]
        # A run's own string comes before its Game, which might not survive a trip to a worker.
        named = [game, *(run.game for run in runs), *(player.game for player in players)]
        self._source = next((each for each in named if each is not None), None)
        if self._source is None:
            raise osv.UsageError("no player names a game, so pass game=... or --game")
        self.game = _games.load(self._source) if isinstance(self._source, str) else self._source
        self._limit = runs[0].settings.max_episode_steps if runs else _MOST_EPISODE_STEPS
        self.pool(1, None, players).close()  # Any refusal comes before the first match.

    def pool(self, count: int, seed: int | None, players: Iterable[Player]) -> osv.BatchEnv:
        env = osv.make(
            self._source, count, seed=seed, autoreset="disabled", max_episode_steps=self._limit
        )
        try:
            for player in players:
                player.sit(env, self.game)
        except BaseException:
            env.close()
            raise
        return env

    def play(
        self, lone: Player, others: Player, episodes: int, seed: int, deadline: float = math.inf
    ) -> list[np.ndarray]:
        """The returns [episodes, P] with `lone` in each seat, and `others` in the rest.

        Each env plays one episode a round, since the first to finish would favour short games.
        It gives up with no results once `time.perf_counter()` passes `deadline`.
        """
        results, rounds, rng = [], -(-episodes // _MOST_ENVS), np.random.default_rng(seed)
        with self.pool(-(-episodes // rounds), seed, (lone, others)) as env:
            for seat in (seats := range(env.spec.num_players)):
                returns, seated = [], [lone if each == seat else others for each in seats]
                for _ in range(rounds):
                    batch, ended = env.reset(), np.zeros(len(env), bool)
                    for player in (lone, others):
                        player.begin(batch.env_ids)
                    while not ended.all():
                        if time.perf_counter() > deadline:
                            return []
                        batch = env.step(choose(batch, seated, rng))
                        ended |= batch.terminated | batch.truncated
                    returns.append(batch.episode_returns)
                results.append(np.concatenate(returns)[:episodes])
        return results
