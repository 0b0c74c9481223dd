"""Runs a learner, and keeps its folder up to date."""

import contextlib
import dataclasses
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
import torch
from tqdm import tqdm

import open_spiel_vec as osv
from open_spiel_vec.selfplay import _checkpoint, _evaluation, _metrics, _policy, _settings
from open_spiel_vec.selfplay._checkpoint import Run
from open_spiel_vec.selfplay._learner import Learner
from open_spiel_vec.selfplay._settings import CheckpointError

_DEFAULT_STEPS = 1_000_000
_CHECKPOINT_SECONDS = 15
_EVALUATIONS = 10
_EVALUATION_EPISODES = 64


def _new_run(game: str, folder: Path, seed: int | None, changes: dict[str, Any]) -> Run:
    if any((folder / name).exists() for name in (_checkpoint.FILE_NAME, _metrics.FILE_NAME)):
        raise CheckpointError(
            f"{folder} already holds a run. Carry it on with --resume, or choose another --out."
        )
    with osv.make(game) as probe:
        spec = probe.spec
    settings = _settings.with_changes(_settings.defaults(pyspiel.load_game(game), spec), changes)
    shape = list(spec.info_state_shape)
    return Run(game, int(seed or 0), settings, shape, spec.observation_type, _DEFAULT_STEPS, None)


def _check_resumable(
    run: Run, game: str, folder: Path, seed: int | None, changes: dict[str, Any]
) -> None:
    _policy.require_same_game(run, folder, _settings.load_game(game))
    asked = dataclasses.asdict(_settings.with_changes(run.settings, changes))
    stored = {**dataclasses.asdict(run.settings), "seed": run.seed}
    for name, value in {**asked, "seed": run.seed if seed is None else seed}.items():
        if value != stored[name]:
            raise CheckpointError(
                f"the run in {folder} has {name}={stored[name]}, and resuming cannot change that"
            )


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        raise osv.UsageError(f"cannot use device {device!r}: {error}") from None


@contextlib.contextmanager
def _interrupt_noted() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that no half-made update is saved."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return

    def note(*unused: Any) -> None:
        event.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, before)


def _progress(run: Run) -> float:
    by_steps = run.counters["steps"] / (run.target_steps or math.inf)
    return min(1.0, max(by_steps, run.seconds / (run.target_seconds or math.inf)))


def _return_vs_random(run: Run, learner: Learner) -> float:
    game = pyspiel.load_game(run.game)
    greedy = not _settings.has_hidden_information(game)
    policy = _policy.NetworkPolicy(game, learner.policy, run.observation_type, greedy)
    limit = run.settings.max_episode_steps
    seats = _evaluation.play_matches(policy, None, _EVALUATION_EPISODES, run.seed, limit)
    return float(np.mean([seat.mean_return.mean for seat in seats]))


def _iterate(run: Run, learner: Learner) -> dict[str, float]:
    started, steps, progress = time.perf_counter(), run.counters["steps"], _progress(run)
    wanted = min(run.settings.batch_steps, (run.target_steps or math.inf) - steps)
    row = learner.iterate(progress, int(wanted))
    seconds = time.perf_counter() - started
    row["env_share"] = row.pop("env_seconds") / seconds
    row["steps_per_second"] = (run.counters["steps"] - steps) / seconds
    if int(_progress(run) * _EVALUATIONS) > run.counters.get("evaluations", 0) or not steps:
        run.counters["evaluations"] = int(_progress(run) * _EVALUATIONS)
        row["return_vs_random"] = _return_vs_random(run, learner)
    run.seconds += time.perf_counter() - started
    return {**row, "steps": run.counters["steps"], "seconds": run.seconds}


def _run_to_end(run: Run, learner: Learner, folder: Path, show_progress: bool) -> None:
    _checkpoint.save(folder, run, learner.state())
    metrics, saved_at = _metrics.Metrics(folder, run.counters["steps"]), run.seconds
    counted: dict[str, Any] = {
        "total": run.target_steps,
        "initial": run.counters["steps"],
        "unit": " steps",
    }
    with (
        _interrupt_noted() as interrupt,
        tqdm(desc=run.game, unit_scale=True, disable=not show_progress, **counted) as bar,
    ):
        while _progress(run) < 1 and not interrupt.is_set():
            metrics.add(row := _iterate(run, learner))
            bar.set_postfix_str(f"{row['env_share']:.0%} of time in envs", refresh=False)
            bar.update(run.counters["steps"] - bar.n)
            if run.seconds - saved_at > _CHECKPOINT_SECONDS:
                saved_at = run.seconds
                _checkpoint.save(folder, run, learner.state())
        if run.counters["steps"] > counted["initial"]:
            learner.finish()
        _checkpoint.save(folder, run, learner.state())
        metrics.plot(run.game)
    if interrupt.is_set():
        raise KeyboardInterrupt


def train(
    game: str,
    out: str | os.PathLike[str],
    *,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    device: str = "cpu",
    show_progress: bool = True,
    **settings: Any,
) -> None:
    """Trains one network for all seats with masked PPO, into the folder `out`.

    It stops at `steps` env steps or after `minutes`, both counted from the run's first start.
    docs/selfplay.md lists the `settings`.
    """
    folder = Path(out)
    if not isinstance(game, str):
        raise osv.UsageError("game must be a game string, so that the checkpoint can name it")
    _settings.require_count("steps", 1 if steps is None else steps, 1)
    _settings.require_count("seed", seed or 0, 0)
    if minutes is not None and not minutes > 0:
        raise osv.UsageError(f"minutes must be above zero, not {minutes}")
    _check_device(device)
    run, stored = (
        _checkpoint.load(folder) if resume else (_new_run(game, folder, seed, settings), {})
    )
    if resume:
        _check_resumable(run, game, folder, seed, settings)
    if steps or minutes:
        run.target_steps, run.target_seconds = steps and int(steps), minutes and 60 * minutes
    # A resumed run must not deal its first games again.
    stream = int(np.random.default_rng([run.seed, run.counters.get("steps", 0)]).integers(2**62))
    limit, kind = run.settings.max_episode_steps, run.observation_type
    with osv.make(
        run.game, run.settings.num_envs, seed=stream, observation_type=kind, max_episode_steps=limit
    ) as env:
        learner = Learner(env, run.settings, stream, device)
        if resume:
            learner.restore(stored)
        run.counters = learner.counters = learner.counters | run.counters
        folder.mkdir(parents=True, exist_ok=True)
        _run_to_end(run, learner, folder, show_progress)
