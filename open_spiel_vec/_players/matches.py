"""Plays the same deals with a player in each seat, and sums each seat up."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyspiel

import open_spiel_vec as osv
from open_spiel_vec._players import estimates
from open_spiel_vec._players.estimates import Estimate, Sample
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.turns import decisions, some_of
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._system import arguments

MOST_EPISODE_STEPS = 20_000  # More than a game of chess can last.
_MOST_ENVS = 1024
_MOST_OPENING_MOVES = 4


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
    """Of the episodes that were not cut."""
    cut: int
    """The episodes that reached the step limit, and so are no win, draw or loss."""
    independent: int
    """The episodes that count as evidence. A game that could only repeat counts once."""
    opening_moves: int
    """The random moves that began each episode, because the players would have repeated one."""


class Episodes(NamedTuple):
    """Those with the lone player in one seat."""

    returns: np.ndarray
    """[episodes, P]"""
    is_cut: np.ndarray
    keys: np.ndarray
    """Equal for episodes that count as one."""
    opening_moves: int = 0

    def sample(self, values: np.ndarray, kept: np.ndarray) -> Sample:
        return Sample(values[kept], len(np.unique(self.keys[kept])))


def margins(returns: np.ndarray, seats: np.ndarray | int) -> np.ndarray:
    """How far that seat of each episode ended above the mean of the others."""
    own = returns[np.arange(len(returns)), seats].astype(np.float64)
    return np.asarray((own[:, None] - returns).sum(axis=1) / max(1, returns.shape[1] - 1))


def scores(margins: np.ndarray, largest: float) -> np.ndarray:
    """From 0 to 1 in proportion to the stakes, so a plain win is 1 and a draw is 0.5."""
    return 0.5 + margins / (2 * largest or 1)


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

    def __init__(
        self,
        game: str | pyspiel.Game | None,
        players: Iterable[Player],
        max_episode_steps: int = MOST_EPISODE_STEPS,
    ) -> None:
        players = list(players)
        runs = [player.policy.run for player in players if isinstance(player, RunPlayer)]
        # A run's own string comes before its Game, which might not survive a trip to a worker.
        named = [game, *(run.game for run in runs), *(player.game for player in players)]
        source = next((each for each in named if each is not None), None)
        if source is None:
            raise osv.UsageError("no player names a game, so pass game=... or --game")
        self.game: pyspiel.Game = games.load(source) if isinstance(source, str) else source
        self._source = source
        self._limit = arguments.integer("max_episode_steps", max_episode_steps, 1)
        with self.pool(1, None, players) as env:  # Any refusal comes before the first match.
            self.bounds = env.spec.min_utility, env.spec.max_utility

    def pool(self, count: int, seed: int | None, players: Iterable[Player]) -> osv.BatchEnv:
        players = list(players)
        # The others that read tensors expect the game's usual kind.
        kinds = {
            x.policy.observation_type if isinstance(x, RunPlayer) else None
            for x in players
            if not x.is_random
        }
        searching = [x.policy for x in players if isinstance(x, RunPlayer) and x.simulations]
        kinds = {each.observation_type for each in searching} or kinds
        env = osv.make(
            self._source,
            count,
            seed=seed,
            autoreset="disabled",
            max_episode_steps=self._limit,
            observation_type=kinds.pop() if len(kinds) == 1 else None,
            record=True,
        )
        try:
            for player in players:
                player.sit(env, self.game)
        except BaseException:
            env.close()
            raise
        return env

    def play(
        self,
        lone: Player,
        others: Player,
        episodes: int,
        seed: int,
        is_late: Callable[[], bool] = bool,
    ) -> list[Episodes]:
        """With `lone` in each seat and `others` in the rest. It raises TimeoutError once `is_late`.

        Players who only repeat one game play again, from random openings if the game has room.
        """
        by_seat = self._play(lone, others, episodes, seed, 0, is_late)
        if episodes == 1 or any(len(np.unique(each.keys)) > 1 for each in by_seat):
            return [each._replace(keys=np.arange(episodes)) for each in by_seat]
        # A random move would spoil a team's score, and be all there is to a very short game.
        has_room = traits.is_turn_based(self.game) and not traits.is_cooperative(self.game)
        opening = min(_MOST_OPENING_MOVES, self.game.max_game_length() // 4) * has_room
        return self._play(lone, others, episodes, seed, opening, is_late) if opening else by_seat

    def _play(
        self,
        lone: Player,
        others: Player,
        episodes: int,
        seed: int,
        opening: int,
        is_late: Callable[[], bool],
    ) -> list[Episodes]:
        """An env plays one episode a round, since the first to finish would favour short games."""
        by_seat, count, rng = [], -(-episodes // _MOST_ENVS), np.random.default_rng(seed)
        deals = [seed, *np.random.default_rng([seed, 1]).integers(2**62, size=count - 1).tolist()]
        with self.pool(-(-episodes // count), seed, (lone, others)) as env:
            for seat in (seats := range(env.spec.num_players)):
                seated = [lone if each == seat else others for each in seats]
                rounds = [_round(env, seated, deal, opening, rng, is_late) for deal in deals]
                returns, is_cut, keys = (
                    np.concatenate(each)[:episodes] for each in zip(*rounds, strict=True)
                )
                by_seat.append(Episodes(returns, is_cut, keys, opening))
        return by_seat

    def summarize(self, seat: int, played: Episodes) -> SeatResult:
        own, others = played.returns[:, seat], np.delete(played.returns, seat, axis=1)
        best, ended = others.max(axis=1) if others.size else 0, ~played.is_cut
        count = len(np.unique(played.keys))
        win, draw, loss = (
            estimates.share(each & ended, count) for each in (own > best, own == best, own < best)
        )
        mean = estimates.mean([played.sample(own.astype(np.float64), ended)], *self.bounds)
        cut = int(played.is_cut.sum())
        return SeatResult(seat, len(own), win, draw, loss, mean, cut, count, played.opening_moves)


def _round(
    env: osv.BatchEnv,
    seated: Sequence[Player],
    deal: int,
    opening: int,
    rng: np.random.Generator,
    is_late: Callable[[], bool],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    batch, openings = env.reset(seed=deal), np.random.default_rng([deal, 2])
    is_over, is_cut = np.zeros((2, len(env)), bool)
    keys, moves = np.zeros(len(env), np.int64), 0
    for player in dict.fromkeys(seated):
        player.begin(batch.env_ids)
    while not is_over.all():
        if is_late():
            raise TimeoutError
        is_opening, moves = moves < opening, moves + 1
        batch = env.step(
            batch.sample_actions(openings) if is_opening else choose(batch, seated, rng)
        )
        ended = batch.terminated | batch.truncated
        # Some games draw without a trace in the history, so the returns count too.
        played = zip(batch.final_histories, batch.episode_returns[ended].tolist(), strict=True)
        keys[ended] = [hash((*history, *map(float.hex, returns))) for history, returns in played]
        is_over |= ended
        is_cut |= batch.truncated & ~batch.terminated
    return batch.episode_returns, is_cut, keys
