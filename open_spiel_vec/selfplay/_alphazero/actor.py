"""Plays by searching, and remembers what each search found."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Batch, UsageError, search
from open_spiel_vec._networks import evaluator
from open_spiel_vec._networks.base import Network
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec.selfplay import _algorithm, _episodes, _precision
from open_spiel_vec.selfplay._alphazero import replay
from open_spiel_vec.selfplay._alphazero.settings import Settings

_FIRST_ENVS = 16  # Of each rank. A call of the network on fewer takes hardly less time.
_MOST_EARLY_MOVES = 64  # In one update. Few envs are slow, so they should soon be added to.


class _OutOfTime(Exception):
    pass


class Actor(_algorithm.Actor[replay.Record]):
    settings: Settings

    def __init__(self, network: Network, settings: Settings, setup: _algorithm.Setup) -> None:
        super().__init__(network, settings, setup)
        share = setup.ranks.share
        size = len(share(max(settings.replay_steps, settings.num_envs)))
        self._replay = replay.Replay(setup.spec, size, settings, network.forecast_size)
        self._start(len(share(self._envs_due())))

    def _envs_due(self) -> int:
        """A run starts with few envs, and never has more than half as many as finished games.

        Otherwise a short run would see only openings, and the odd endings that come early.
        """
        finished, settings = self.setup.run.counters.get("episodes", 0), self.settings
        if finished >= 2 * settings.num_envs:
            return settings.num_envs
        doubled = max(_FIRST_ENVS * self.setup.ranks.count, 2 ** finished.bit_length() // 4)
        return min(doubled, settings.num_envs)

    def _start(self, count: int) -> None:
        # A search reads each leaf once, so packing pays only on the way to a device.
        self._env = self._pool(count, packed=self.setup.device.type != "cpu")
        self._batch = self._env.reset()
        self._openings = np.zeros(count, np.int64)
        """How many random moves each env's episode begins with."""

    def _grow(self, count: int) -> None:
        with self._env as fewer:
            playing, openings = fewer.snapshot(), self._openings
        self._start(count)
        self._env.restore(playing, range(len(playing)))
        self._batch = self._env.restore(self._env.snapshot())
        self._openings[: len(playing)] = openings

    def _evaluated(self, judge: evaluator.Evaluator, leaves: search.Leaves) -> tuple[Tensor, ...]:
        return judge(leaves)

    def _searcher(self, seed: int, is_late: Callable[[], bool]) -> search.Searcher:
        game, spec, settings = self.setup.game, self.setup.spec, self.settings
        judge = evaluator.Evaluator(game, spec, self.network, values_every_seat=True)

        def evaluate(leaves: search.Leaves) -> tuple[Tensor, ...]:
            if is_late():
                raise _OutOfTime
            self._answer = self._evaluated(judge, leaves)
            return self._answer

        weight = evaluator.TRAINING_VALUE_WEIGHT
        return search.Searcher(
            self._env,
            evaluate,
            simulations=settings.simulations,
            max_num_considered_actions=settings.considered_moves,
            seed=seed,
            num_workers=torch.get_num_threads(),
            **evaluator.search_options(game, spec, self.network, settings.gamma, weight),
        )

    def _think(
        self, searcher: search.Searcher, is_random: np.ndarray, rng: np.random.Generator
    ) -> replay.Move:
        """`is_random` says where the chosen action will not be played."""
        found, every = searcher.run(), np.ones(len(is_random), bool)
        return replay.Move(found.actions, found.values, every, found.policy, every.astype(float))

    def _random_actions(self, rng: np.random.Generator) -> np.ndarray:
        return self._batch.sample_actions(rng)

    def _payoffs(self, after: Batch) -> np.ndarray:
        return after.rewards

    def play(self, most_steps: float, is_late: Callable[[], bool]) -> replay.Record:
        settings, run, envs = self.settings, self.setup.run, self._envs_due()
        if (own := len(self.setup.ranks.share(envs))) > len(self._env):
            self._grow(own)
        rng = np.random.default_rng([run.seed, run.steps, self.setup.ranks.index])
        searcher, rows = self._searcher(int(rng.integers(2**62)), is_late), 0
        self._answer = torch.zeros(1), torch.zeros(1)
        moves = -(-int(min(settings.batch_steps, most_steps)) // envs)
        for _ in range(moves if envs == settings.num_envs else min(moves, _MOST_EARLY_MOVES)):
            batch, drawn = self._batch, rng.integers(settings.random_moves + 1, size=own)
            openings = np.where(batch.is_first, drawn, self._openings)
            plies = np.where(batch.is_first, 0, batch.episode_lengths)
            is_random = (plies < openings) | (rng.random(own) < settings.random_share)
            try:
                with _precision.halved(self.setup.device):
                    move = self._think(searcher, is_random, rng)
            except _OutOfTime:
                break
            except UsageError:  # The search's own words for numbers that have blown up.
                _algorithm.require_sound(*self._answer)
                raise
            actions = np.where(is_random, self._random_actions(rng), move.actions)
            self._batch, self._openings = self.tally.step(self._env, actions), openings
            self._replay.add(batch, move, actions, self._batch, self._payoffs(self._batch))
            rows += len(move.policy)
        return replay.Record(self._replay, rows)

    def state(self) -> Groups:
        arrays = self._replay.state() | {"openings": self._openings}
        groups = {"replay": {name: torch.from_numpy(array) for name, array in arrays.items()}}
        return groups | _episodes.save(self._env)

    def restore(self, by_rank: list[Groups]) -> None:
        if "replay" not in by_rank[0]:  # An earlier self has none.
            return
        ranks = self.setup.ranks
        states = [{name: x.numpy() for name, x in each["replay"].items()} for each in by_rank]
        for state, groups in zip(states, by_rank, strict=True):
            state["views"] = _episodes.repacked(state["views"], groups, self.setup.spec)
        if len(states) == ranks.count:
            self.close()
            self._start(len((own := states[ranks.index])["openings"]))
            if batch := _episodes.restore(self._env, by_rank[ranks.index]):
                self._batch, self._openings = batch, own["openings"]
                return self._replay.restore(own)
        self._replay.restore(replay.deal_out(states, ranks.index, ranks.count))

    def close(self) -> None:
        self._env.close()
