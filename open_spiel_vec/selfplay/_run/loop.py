"""The training loop: act, learn, log and save. It knows no algorithm, network or game by name."""

import collections
import contextlib
import math
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from open_spiel_vec import UsageError, _judging, _players
from open_spiel_vec._judging import estimates
from open_spiel_vec._runs import building, checkpoint, folder, metrics
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._runs.errors import DivergenceError
from open_spiel_vec._runs.policy import RunPolicy
from open_spiel_vec._spiel import traits
from open_spiel_vec.selfplay import _precision
from open_spiel_vec.selfplay._algorithm import Actor, Algorithm
from open_spiel_vec.selfplay._run import stopping
from open_spiel_vec.selfplay._run.report import Report
from open_spiel_vec.selfplay._run.request import Request, Update

_CHECKPOINT_SECONDS = 15
_SAVING_SHARE = 0.02  # A checkpoint with a large replay memory is written less often.
_EVALUATIONS = 10
_EVALUATION_DEALS = 64, 2048  # The least and the most.
_EPISODES_A_DEAL = 200  # Of training, for each deal of an evaluation.
_SELVES = 20  # Kept by a league that is not told how often.
_SIDE_SHARE = 0.1  # Of a run's time: the most for one evaluation, or for the last fit.
_LARGEST_KEPT_BYTES = 2**25 - 2**16
_OUR_COLUMNS = {"steps", "seconds", "episodes", "format_version"}


def join(shared: Groups, by_rank: list[Groups]) -> Groups:
    """Each rank's groups end in its number, but for the first rank's."""
    return shared | {
        f"{name}.{rank}" if rank else name: group
        for rank, groups in enumerate(by_rank)
        for name, group in groups.items()
    }


def split(groups: Groups, ranks: int) -> list[Groups]:
    by_rank: list[Groups] = [{} for _ in range(ranks)]
    for full_name, group in groups.items():
        name, _, rank = full_name.partition(".")
        by_rank[int(rank or 0)][name] = group
    return by_rank


class Loop:
    """Every rank runs it. They decide only by what they have agreed on, so they stay in step."""

    def __init__(
        self, learner: Algorithm, actor: Actor, request: Request, stop: stopping.Stop
    ) -> None:
        self._actor, self._learner, self._stop = actor, learner, stop
        self._run, self._ranks = actor.setup.run, actor.setup.ranks
        self._folder, self._on_update = request.folder, request.on_update
        self._side_seconds = _SIDE_SHARE * (self._run.target_seconds or math.inf)
        self._evaluating_seconds, self._deadline = 0.0, math.inf
        # Once it has freed such a block, glibc keeps the layers' memory from one call to the next.
        np.empty(_LARGEST_KEPT_BYTES, np.uint8)

    def save(self, target: Path | None = None) -> None:
        """The run, or in `target` a run of its own, which lacks episodes and memory."""
        started, run = time.perf_counter(), self._run
        by_rank = [] if target else self._ranks.to_first(self._actor.state())
        run.ranks = self._ranks.count
        if self._ranks.is_first:
            (target or self._folder).mkdir(parents=True, exist_ok=True)
            checkpoint.save(target or self._folder, run, join(self._learner.state(), by_rank))
        if not target:
            pause = self._ranks.gather(time.perf_counter() - started)[0] / _SAVING_SHARE
            self._saved_steps = run.steps
            self._next_save = run.seconds + max(_CHECKPOINT_SECONDS, pause)

    def run(self, report: Report | None) -> None:
        """`save` comes first, so that even a run that fails at once can be resumed."""
        run, self._selves = self._run, self._selves_due()
        self._origin = time.perf_counter() - run.seconds
        self._deadline = self._origin + (run.target_seconds or math.inf)
        try:
            while self._advance(report):
                self._keep_self()
                if run.seconds > self._next_save:
                    self.save()
            if run.progress < 1:  # As if it had not been stopped, so before the last work.
                self._keep_self()
            patience = stopping.PATIENCE_SECONDS if self._stop.signal else math.inf
            self._learner.finish(self._actor.finish(), min(self._side_seconds, patience))
            self._keep_self()
            self.save()
        except DivergenceError as error:
            raise DivergenceError(
                f"training diverged after step {run.steps:,}: {error}. {self._folder} keeps the "
                f"checkpoint of step {self._saved_steps:,}. Carry on with --resume and a "
                f"--learning_rate below {self._learner.settings.learning_rate:g}."
            ) from None

    def _is_late(self) -> bool:
        self._ranks.pulse()
        return time.perf_counter() > min(self._deadline, self._stop.deadline)

    def _advance(self, report: Report | None) -> bool:
        """Makes one update and logs it. False if it was the last."""
        before = self._run.steps
        row, must_stop = self._update()
        if not must_stop and (result := self._evaluate(is_first=not before)) is not None:
            row |= zip(metrics.AGAINST_RANDOM, result, strict=True)
        try:
            must_stop |= self._call_back(row)
            if report:
                report.add(row)
        except Exception:
            if self._ranks.count == 1:  # The update itself is whole.
                self.save()
            raise
        return not must_stop and self._run.progress < 1

    def _update(self) -> tuple[dict[str, float | str], bool]:
        run, started = self._run, time.perf_counter()
        # All luck, dropout's too, follows from the step count, so a resumed run meets the same.
        seed = np.random.default_rng([run.seed, run.steps, self._ranks.index, 2]).integers(2**62)
        products = _precision.quick_products(self._ranks.device, self._learner.has_steady_rows)
        with building.seeded(int(seed), self._ranks.device), products:
            played = self._actor.play((run.target_steps or math.inf) - run.steps, self._is_late)
            learnt = self._learner.learn(played, self._is_late)
        if taken := _OUR_COLUMNS & learnt.keys():
            raise UsageError(f"{min(taken)!r} is a column of metrics.csv, so no loss term can be")
        now, waited = time.perf_counter(), self._ranks.take_waiting_seconds()
        own = now - started, now - self._origin, self._stop.signal, waited
        tallies, logs, facts = zip(
            *self._ranks.gather((self._actor.tally.take(), learnt, own)), strict=True
        )
        (seconds, *_), (run.seconds, *_), signals, waits = zip(*facts, strict=True)
        sums: dict[str, float] = collections.defaultdict(float)
        for name, value in (item for each in tallies for item in each.items()):
            sums[name] += value
        for name in ("steps", "episodes"):
            run.counters[name] = run.counters.get(name, 0) + int(sums[name])
        row: dict[str, float | str] = {
            "steps": run.steps,
            "seconds": run.seconds,
            "steps_per_second": sums["steps"] / seconds,
            "env_share": sums["env_seconds"] / len(tallies) / seconds,
            "episodes": int(sums["episodes"]),
        }
        for name in ("first_seat_return", "episode_length") if sums["episodes"] else ():
            row[name] = sums[name] / sums["episodes"]
        for name in dict.fromkeys(name for each in logs for name in each):
            row[name] = float(np.mean([each[name] for each in logs if name in each]))
        if len(waits) > 1:
            row["exchange_share"] = float(np.mean(waits)) / seconds
        return row, self._agree_to_stop((False, number) for number in signals)

    def _evaluate(self, is_first: bool) -> estimates.Estimate | None:
        """The return against random play, or a team's own. None unless it is due, and in time."""
        run, ranks, setup = self._run, self._ranks, self._actor.setup
        due, spent = int(run.progress * _EVALUATIONS), self._evaluating_seconds
        is_cheap = spent < max(1, _SIDE_SHARE * run.seconds) or (
            run.progress == 1 and spent < math.inf
        )
        if not (is_cheap and (is_first or due > run.counters.get("evaluations", 0))):
            return None
        run.counters["evaluations"], started = due, time.perf_counter()
        deadline = min(started, self._deadline) + self._side_seconds

        def is_late() -> bool:
            ranks.pulse()
            return time.perf_counter() > deadline or bool(self._stop.signal)

        ours = _players.RunPlayer(RunPolicy(run, setup.game, setup.spec, self._learner.policy))
        others = ours if traits.is_cooperative(setup.game) else _players.Player()
        # Lookahead plays a match far more slowly than it trains.
        earned = 0 if run.looks_ahead else run.counters["episodes"] // _EPISODES_A_DEAL
        least, most = _EVALUATION_DEALS  # A game gets few envs where a step of many takes long.
        deals = int(np.clip(earned, min(least, self._learner.settings.num_envs), most))
        arena, result = _judging.Arena(run.game, [ours]), None
        with contextlib.suppress(TimeoutError):
            seed = run.seed + ranks.index
            match = arena.play(ours, others, -(-deals // ranks.count), seed, is_late)
            result = match.by_deal(match.own)
        results, seconds = zip(*ranks.gather((result, time.perf_counter() - started)), strict=True)
        if any(each is None for each in results):
            self._evaluating_seconds = math.inf
            return None
        self._evaluating_seconds += seconds[0]
        values, counts = zip(*results, strict=True)
        sample = estimates.Sample(np.concatenate(values), sum(counts))
        return estimates.mean([sample], *arena.bounds) if sample.independent else None

    def _call_back(self, row: dict[str, float | str]) -> bool:
        if self._on_update is None:
            return False
        answer = self._on_update(
            Update(self._run.steps, row, self._learner.network, self._ranks.index)
        )
        self._learner.network.eval()
        is_true = isinstance(answer, bool | np.bool_ | torch.Tensor) and bool(answer)
        return self._agree_to_stop(self._ranks.gather((is_true, self._stop.signal)))

    def _agree_to_stop(self, wishes: Iterable[tuple[bool, int]]) -> bool:
        stops = False
        for is_wished, number in wishes:
            self._stop.note(number)
            stops |= is_wished or bool(number)
        return stops

    def _selves_due(self) -> int:
        if self._run.keep_every:
            return self._run.steps // self._run.keep_every
        return int(self._run.progress * _SELVES) if self._run.opponent == "past" else 0

    def _keep_self(self) -> None:
        if self._selves_due() > self._selves and self._run.steps:
            self._selves = self._selves_due()
            self.save(folder.earlier_self(self._folder, self._run.steps))
