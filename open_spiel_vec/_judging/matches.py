"""Plays the same deals with a player on each side."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyspiel

import open_spiel_vec as osv
from open_spiel_vec._judging.results import Episodes, Match
from open_spiel_vec._outside import engines, files
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.turns import decisions, some_of
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._system import arguments

MOST_EPISODE_STEPS = 20_000  # More than a game of chess can last.
_MOST_ENVS = 1024
_MOST_OPENING_MOVES = 4


def choose(
    batch: osv.Batch,
    seated: Sequence[Player],
    rng: np.random.Generator,
    is_over: np.ndarray | None = None,
) -> np.ndarray:
    """The actions for `step`, with a player in each seat. Each is asked once for all its seats."""
    turn, actions = decisions(batch), batch.sample_actions(rng)
    for player in dict.fromkeys(seated):
        own = np.array([each is player for each in seated])[turn.players]
        own &= True if is_over is None else ~is_over[turn.rows]
        if own.any() and ((referee := engines.referee(player, seated)) or not player.is_random):
            its, fractions = some_of(turn, own), rng.random(own.sum())
            chosen = referee.ask(player, its, fractions) if referee else player.act(its, fractions)
            actions[(its.rows, its.players)[: actions.ndim]] = chosen
    return actions


def resignations(batch: osv.Batch, seated: Sequence[Player]) -> np.ndarray:
    """After `choose`: whether the mover of each env has given up."""
    gone = np.zeros(len(batch), bool)
    for seat, player in enumerate(seated):
        if player.resigned:
            gone |= np.isin(batch.env_ids, list(player.resigned)) & (batch.current_player == seat)
    return gone


def record(
    env: osv.BatchEnv, row: int, seated: Sequence[Player], returns: np.ndarray, ending: files.Ending
) -> files.Record:
    names = [player.title or player.name for player in seated]
    return files.Record(env.get_states([row])[0], names, returns.tolist(), ending)


class Arena:
    """The game that some players are to play: `game`, or else the first that one of them names."""

    def __init__(
        self,
        game: str | pyspiel.Game | None,
        players: Iterable[Player],
        max_episode_steps: int = MOST_EPISODE_STEPS,
        openings: files.File | None = None,
        save: files.File | None = None,
    ) -> None:
        players = list(players)
        runs = [player.policy.run for player in players if isinstance(player, RunPlayer)]
        # A run's own string comes before its Game, which might not survive a trip to a worker.
        named = [game, *(run.game for run in runs), *(player.game for player in players)]
        source = next((each for each in named if each is not None), None)
        if source is None:
            raise osv.UsageError("no player names a game, so pass game=... or --game")
        self.game: pyspiel.Game = games.load(source) if isinstance(source, str) else source
        self.sides, self._source = traits.sides(self.game), source
        self._limit = arguments.integer("max_episode_steps", max_episode_steps, 1)
        for player in players:  # Any refusal comes before the first match.
            if game is not None:
                player.accept(self.game)
            player.require_game(self.game)
            with self.pool(1, None, [player]) as env:
                self.bounds = env.spec.min_utility, env.spec.max_utility
        self.openings = [] if openings is None else files.read_openings(openings, self.game)
        self._archive = None if save is None else files.Archive(save, self.game)

    def episodes(self, given: int | None, usual: int) -> int:
        """By default, each opening is played once."""
        count = (len(self.openings) or usual) if given is None else given
        return arguments.integer("episodes", count, 1)

    @contextlib.contextmanager
    def pool(
        self, count: int, seed: int | None, players: Iterable[Player]
    ) -> Iterator[osv.BatchEnv]:
        players = list(dict.fromkeys(players))
        # The others that read tensors expect the game's usual kind.
        kinds = {
            x.policy.observation_type if isinstance(x, RunPlayer) else None
            for x in players
            if not x.is_random
        }
        runs = [each for each in players if isinstance(each, RunPlayer)]
        searching = [x.policy for x in runs if x.effort or x.policy.run.looks_ahead]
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
        engines.share_cores(players)
        with env, contextlib.ExitStack() as stack:
            for player in players:
                stack.callback(player.close)
                player.sit(env, self.game)
            yield env

    def resigned_returns(self, loser: int) -> np.ndarray:
        side = [seat for each in self.sides if loser in each for seat in each]
        return np.where(np.isin(np.arange(self.game.num_players()), side), *self.bounds)

    def seated(self, players: Sequence[Player], taken: int | None = None) -> list[Player]:
        """A player for each seat but `taken`. Too few for that take whole sides in turn.

        The partners of `taken` come last.
        """
        free = [seat for seat in range(self.game.num_players()) if seat != taken]
        if len(players) > max(len(free), 1):
            raise osv.UsageError(f"there are {len(players)} players for {len(free)} free seats")
        if len(players) > len(self.sides) or len(players) == len(free):
            return list(itertools.islice(itertools.cycle(players), len(free)))
        sides = zip(sorted(self.sides, key=lambda side: taken in side), itertools.cycle(players))
        by_seat = {seat: player for side, player in sides for seat in side}
        return [by_seat[seat] for seat in free]

    def save(self, records: Iterable[files.Record]) -> None:
        if self._archive:
            self._archive.add(records)

    def play(
        self,
        lone: Player,
        others: Player,
        episodes: int,
        seed: int,
        is_late: Callable[[], bool] = bool,
        is_saved: bool = True,
    ) -> Match:
        """With `lone` on each side and `others` in the rest. It raises TimeoutError once `is_late`.

        Players who only repeat one game play again, from random openings if the game has room.
        """
        records: dict[tuple[int, int], files.Record] = {}
        try:
            by_side = self._play(lone, others, episodes, seed, 0, is_late, records)
            varies = episodes == 1 or any(len(np.unique(each.keys)) > 1 for each in by_side)
            # A random move would spoil a team's score, and be all there is to a very short game.
            has_room = traits.is_turn_based(self.game) and not traits.is_cooperative(self.game)
            opening = min(_MOST_OPENING_MOVES, self.game.max_game_length() // 4) * has_room
            if varies and not self.openings:  # Of those there may be fewer than episodes.
                by_side = [each._replace(keys=np.arange(episodes)) for each in by_side]
            elif opening and not self.openings:
                records.clear()
                by_side = self._play(lone, others, episodes, seed, opening, is_late, records)
            return Match(by_side, self.sides, self.bounds)
        finally:  # Even after a failure or Ctrl-C, the finished games are kept.
            self.save(records[key] for key in sorted(records) if is_saved and key[0] < episodes)

    def _play(
        self,
        lone: Player,
        others: Player,
        episodes: int,
        seed: int,
        opening: int,
        is_late: Callable[[], bool],
        records: dict[tuple[int, int], files.Record],
    ) -> list[Episodes]:
        """An env plays one episode a round, since the first to finish would favour short games."""
        by_side, count, rng = [], -(-episodes // _MOST_ENVS), np.random.default_rng(seed)
        deals = [seed, *np.random.default_rng([seed, 1]).integers(2**62, size=count - 1).tolist()]
        with self.pool(-(-episodes // count), seed, (lone, others)) as env:
            for side in self.sides:
                seats, rounds = range(env.spec.num_players), []
                seated = [lone if seat in side else others for seat in seats]
                for deal, numbers in zip(
                    deals, np.arange(count * len(env)).reshape(count, -1), strict=True
                ):
                    kept: dict[int, files.Record] = {}
                    try:
                        rounds.append(
                            self._round(env, seated, deal, numbers, opening, rng, is_late, kept)
                        )
                    finally:
                        records |= {(number, side[0]): each for number, each in kept.items()}
                returns, is_cut, keys = (
                    np.concatenate(each)[:episodes] for each in zip(*rounds, strict=True)
                )
                by_side.append(Episodes(returns, is_cut, keys, opening))
        return by_side

    def _round(
        self,
        env: osv.BatchEnv,
        seated: Sequence[Player],
        deal: int,
        numbers: np.ndarray,
        opening: int,
        rng: np.random.Generator,
        is_late: Callable[[], bool],
        kept: dict[int, files.Record],
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        starts = [self.openings[x % len(self.openings)] for x in numbers] if self.openings else None
        batch, luck = env.reset(seed=deal, states=starts), np.random.default_rng([deal, 2])
        is_over, is_cut = np.zeros((2, len(env)), bool)
        returns, keys, moves = np.zeros_like(batch.episode_returns), np.zeros(len(env), np.int64), 0

        def finish(row: int, history: list[int], result: np.ndarray, ending: files.Ending) -> None:
            returns[row], is_over[row], is_cut[row] = result, True, ending == "cut"
            # Some games draw without a trace in the history, so the returns count too.
            start = str(starts[row]) if starts else ""
            keys[row] = hash((start, *history, *map(float.hex, returns[row].tolist())))
            if self._archive:
                kept[int(numbers[row])] = record(env, row, seated, result, ending)

        for player in dict.fromkeys(seated):
            player.begin(batch.env_ids)
        while not is_over.all():
            if is_late():
                raise TimeoutError
            is_opening, moves = moves < opening, moves + 1
            actions = (
                batch.sample_actions(luck) if is_opening else choose(batch, seated, rng, is_over)
            )
            for row in np.flatnonzero(resignations(batch, seated) & ~is_over).tolist():
                result = self.resigned_returns(batch.current_player[row])
                finish(row, env.get_states([row])[0].history(), result, "resignation")
            batch = env.step(actions)
            ended = np.flatnonzero(batch.terminated | batch.truncated).tolist()
            for row, history in zip(ended, batch.final_histories, strict=True):
                if not is_over[row]:
                    ending: files.Ending = "rules" if batch.terminated[row] else "cut"
                    finish(row, history, batch.episode_returns[row], ending)
        return returns, is_cut, keys
