"""Plays rounds of whole episodes in C++, on every core."""

import concurrent.futures
import math
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from open_spiel_vec import make
from open_spiel_vec._networks.base import Network
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._system import machine
from open_spiel_vec.search import _lookahead, _roots
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._lookahead.record import Lessons, Minibatch
from open_spiel_vec.selfplay._lookahead.replay import Replay
from open_spiel_vec.selfplay._lookahead.settings import Settings

_FIRST_STEPS, _ROUNDS_AT_LEAST = 512, 128  # Rounds start small, so that a slow game gets many.
_FEWEST_EPISODES = 4
_MOST_RANDOM_SHARE, _STALLED_SHARE = 0.2, 0.5
_MOST_REUSE = 8
_MOST_DOUBLINGS = 40
_LEGS, _LAMBDAS = 32, (0.7, 0.95)  # A result crosses an episode in about so many legs.


class Actor(_algorithm.Actor[Lessons]):
    """Each episode has a seed of its own, so the number of threads changes nothing."""

    settings: Settings
    network: Incremental

    def __init__(self, network: Network, settings: Settings, setup: _algorithm.Setup) -> None:
        super().__init__(network, settings, setup)
        run, game, ranks = self.setup.run, self.setup.game, self.setup.ranks
        with make(game, seed=0, observation_type=run.observation_type, backend="inline") as env:
            while env.reset().current_player[0] < 0:  # Chance may end an episode alone.
                pass
            source = _roots.RootSource(env, _roots.searchable_copy(game), needs_origins=False)
            self._roots = source.read(np.zeros(1, np.int32))
        cores = torch.get_num_threads() if ranks.count > 1 else machine.usable_cores()
        self._threads = cores if self._roots.is_thread_safe else 1
        self._workers = concurrent.futures.ThreadPoolExecutor(self._threads)
        self._stop = _lookahead.compiled().Stop()
        # The other cores are playing while torch learns, and its threads would wait for them.
        self._torch_threads = torch.get_num_threads()
        torch.set_num_threads(max(1, cores // 4))
        self._take_features()
        self._last = {
            "steps": float(min(game.max_game_length(), 100)),
            "episodes": 1.0,
            "judged": 0.0,
            "stalled": 0.0,
        }

    def _take_features(self) -> None:
        size = len(self.setup.ranks.share(self.settings.replay_steps)) or 1
        self._features = self.network.compiled_features()
        self._replay = Replay(size, self._features, *self.network.renamings())

    def play(self, most_steps: float, is_late: Callable[[], bool]) -> Lessons:
        settings, run, ranks = self.settings, self.setup.run, self.setup.ranks
        length = max(self._last["steps"] / max(self._last["episodes"], 1), 1)
        steps = min(settings.batch_steps, max(_FIRST_STEPS, run.steps // _ROUNDS_AT_LEAST))
        count = min(max(steps / length, _FEWEST_EPISODES), most_steps / length)
        count = max(math.ceil(count), ranks.count)
        seeds = np.random.default_rng([run.seed, run.steps, run.counters.get("episodes", 0)])
        own = seeds.integers(2**63, size=count)[ranks.share(count)].tolist()
        model = self.network.compiled(settings.gamma, self._features)
        self._stop, started = _lookahead.compiled().Stop(), time.perf_counter()
        episodes = _lookahead.compiled().Round(model, self._manner(length), own, self._stop)
        learners = torch.get_num_threads() * (self.setup.device.type == "cpu")
        work = self._start(episodes, self._threads - learners)

        def finish() -> dict[str, float]:
            left = self._threads - len(work)
            _lookahead.wait(work + self._start(episodes, left), self._stop, is_late)
            return self._collect(episodes, time.perf_counter() - started)

        if not run.steps:  # There is nothing to learn from yet.
            logged = finish()
            return Lessons(self._minibatches(), lambda: logged)
        return Lessons(self._minibatches(), finish)

    def _breadth(self) -> int:
        """How many of the legal moves are looked at."""
        episodes, pace = self.setup.run.counters.get("episodes", 0), self.settings.widen_every
        return int(2 ** min(episodes / pace if pace else math.inf, _MOST_DOUBLINGS))

    def _manner(self, length: float) -> SimpleNamespace:
        """As games/python/nets.cc reads it, for episodes of about that length."""
        settings = self.settings
        stalled = min(self._last["stalled"] / max(self._last["episodes"], 1), 1)
        share = min(settings.explorations / length, _MOST_RANDOM_SHARE)
        usual = float(np.clip(1 - _LEGS / length, *_LAMBDAS))
        # The better the values are, the less a long reach corrects, and it adds all its luck.
        reach = usual / (1 - usual) / settings.rate_schedule().fading(self.setup.run.steps)
        changes = {
            "td_lambda": reach / (1 + reach) if settings.td_lambda is None else settings.td_lambda,
            "breadth": self._breadth(),
            # Players who have learnt to stall would never see a result again.
            "random_share": share + _STALLED_SHARE * stalled**3,
            "random_moves": min(settings.random_moves, int(length / 2)),
        }
        return SimpleNamespace(**vars(settings) | changes)

    def _start(self, episodes: Any, threads: int) -> list[concurrent.futures.Future[None]]:
        return [self._workers.submit(episodes.help, self._roots) for _ in range(threads)]

    def _collect(self, episodes: Any, seconds: float) -> dict[str, float]:
        rows, sums = episodes.collect()
        self._replay.add(rows | {"features": rows["features"].view(np.int64)})
        self.tally.add(sums | {"env_seconds": sums["busy_seconds"] / self._threads})
        names = "steps", "episodes", "judged", "stalled", "surprise", "surprises"
        *kept, surprise, surprises = self.setup.ranks.add_up([sums[name] for name in names])
        found = dict(zip(names, kept, strict=False))
        if found["episodes"]:  # A round that the clock cut short says nothing of the next.
            self._last = found
        spread = surprise / surprises if surprises else float(self.network.spread)
        return {"spread": spread, "judged_per_second": found["judged"] / seconds}

    def _minibatches(self) -> Iterator[Minibatch | None]:
        settings, run, ranks = self.settings, self.setup.run, self.setup.ranks
        steps, reuse = self._last["steps"], settings.reuse
        if reuse is None:
            cost = math.sqrt(self._last["judged"] / max(steps, 1)) / 3
            reuse = np.clip(cost, min(self._breadth() / _MOST_REUSE, 1), _MOST_REUSE)
        size = min(settings.minibatch_size, max(_FIRST_STEPS // 4, int(steps) // 4))
        own, rng = len(ranks.share(size)), np.random.default_rng([run.seed, run.steps, ranks.index])
        for _ in range(math.ceil(reuse * steps / size)):
            has_rows = own and len(self._replay)
            yield self._replay.sample(own, rng, self.setup.device) if has_rows else None

    def state(self) -> Groups:
        rows = {name: torch.from_numpy(each) for name, each in self._replay.state().items()}
        last = {name: torch.tensor(each, dtype=torch.float64) for name, each in self._last.items()}
        return {"replay": rows, "round": last}

    def restore(self, by_rank: list[Groups]) -> None:
        self._take_features()
        if "replay" in by_rank[0]:  # An earlier self has none.
            states = [{k: x.numpy() for k, x in each["replay"].items()} for each in by_rank]
            self._replay.restore(states, self.setup.ranks.index, self.setup.ranks.count)
            self._last = {name: float(each) for name, each in by_rank[0]["round"].items()}

    def close(self) -> None:
        self._stop.set()
        self._workers.shutdown()
        torch.set_num_threads(self._torch_threads)
