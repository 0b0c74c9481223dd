"""Runs a learner, and keeps its folder up to date."""

import contextlib
import dataclasses
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyspiel
import torch
from tqdm import tqdm

import open_spiel_vec as osv
from open_spiel_vec import search
from open_spiel_vec.selfplay import (
    _checkpoint,
    _folder,
    _games,
    _matches,
    _memory,
    _metrics,
    _network,
    _players,
    _policy,
    _settings,
)
from open_spiel_vec.selfplay._alphazero import AlphaZero
from open_spiel_vec.selfplay._checkpoint import Run
from open_spiel_vec.selfplay._errors import CheckpointError, DivergenceError
from open_spiel_vec.selfplay._league import League
from open_spiel_vec.selfplay._learner import Learner
from open_spiel_vec.selfplay._network import Groups
from open_spiel_vec.selfplay._settings import Algorithm, Changes

AnyLearner = Learner | AlphaZero
_DEFAULT_STEPS = 1_000_000
_CHECKPOINT_SECONDS = 15
_SAVING_SHARE = 0.02  # A checkpoint with a large replay memory is written less often.
_EVALUATIONS = 10
_SELVES = 20  # Kept by a league that is not told how often.
_NOT_KEPT = ("envs", "waiting", "league", "replay")
_EVALUATION_EPISODES = 64
_SIDE_SHARE = 0.1  # Of a time limit: the most that one evaluation, or the last fit, may take.


def _new_run(
    game: str,
    algorithm: Algorithm,
    seed: int,
    steps: int | None,
    minutes: float | None,
    device: str,
    faces_frozen: bool,
    changes: Changes,
) -> Run:
    with osv.make(game) as probe:
        spec, loaded = probe.spec, pyspiel.load_game(game)
    settings: _settings.AnySettings
    if algorithm == "ppo":
        is_long = _settings.is_long(steps, minutes)
        settings = _settings.defaults(
            loaded, spec, changes, is_long=is_long, faces_frozen=faces_frozen
        )
    else:
        settings = _settings.alphazero_defaults(loaded, spec, torch.device(device).type == "cpu")
    settings = _settings.with_changes(settings, changes)
    _settings.require_shares(settings)
    _memory.check(settings, loaded, spec, steps)
    if isinstance(settings, _settings.AlphaZeroSettings):
        with osv.make(game, settings.num_envs, packed=True) as probe:  # Either may refuse.
            search.Searcher(probe, simulations=settings.simulations)
    shape, kind = list(spec.info_state_shape), spec.observation_type
    return Run(game, seed, settings, shape, kind, _DEFAULT_STEPS, None, algorithm=algorithm)


def _require_no_run(folder: Path) -> None:
    files = (folder / name for name in (_folder.CHECKPOINT, _metrics.FILE_NAME))
    if any(map(Path.exists, files)) or _folder.earlier_steps(folder):
        raise CheckpointError(
            f"{folder} already holds a run. Carry it on with --resume, or choose another --out."
        )


def _resumed_settings(
    run: Run, game: str, folder: Path, fixed: dict[str, object], changes: Changes
) -> _settings.AnySettings:
    """Only the learning rate may change, so that a run can get past a divergence."""
    if not _games.are_same(_games.load(run.game), _games.load(game)):
        raise CheckpointError(f"the run in {folder} is of another game: {run.game}, not {game}")
    asked = {**fixed, **changes}
    stored = {"algorithm": run.algorithm, "seed": run.seed, **dataclasses.asdict(run.settings)}
    for name, value in stored.items():
        if asked.get(name) not in (None, value) and name != "learning_rate":
            raise CheckpointError(
                f"the run in {folder} has {name}={value}, and resuming cannot change that"
            )
    return _settings.with_changes(run.settings, changes)


def _opponent_name(opponent: _players.PlayerArgument) -> str | None:
    """What a checkpoint can hold of it."""
    if opponent in ("self", "past", "random", "mcts"):
        return str(opponent)
    return str(Path(opponent).resolve()) if isinstance(opponent, str | os.PathLike) else None


def _frozen_player(run: Run, given: _players.PlayerArgument) -> _players.Player | None:
    """None if the run plays only itself and its past. It refuses what the run cannot face."""
    if run.opponent == "self":
        return None
    if run.algorithm != "ppo":
        raise osv.UsageError("only PPO takes an opponent, since AlphaZero's search plays all seats")
    if pyspiel.load_game(run.game).num_players() == 1:
        raise osv.UsageError(f"{run.game} has one player, so there is no seat for an opponent")
    if run.opponent == "past":
        return None
    if given is None and run.opponent is None:
        raise CheckpointError("this run's opponent was a Python object. To resume, pass it again.")
    player = _players.resolve(run.opponent if given is None else given)
    _matches.Arena(run.game, [player])
    return player


@contextlib.contextmanager
def _interrupt_noted() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that no half-made update is saved."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return

    def note(*unused: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, before)


def _progress(run: Run) -> float:
    by_steps = run.counters.get("steps", 0) / (run.target_steps or math.inf)
    return min(1.0, max(by_steps, run.seconds / (run.target_seconds or math.inf)))


def _side_seconds(run: Run) -> float:
    return _SIDE_SHARE * (run.target_seconds or math.inf)


def _return_vs_random(run: Run, learner: AnyLearner, run_ends: float) -> float | None:
    """A team plays with itself instead. None if that takes too long for the run's time limit."""
    deadline = min(time.perf_counter(), run_ends) + _side_seconds(run)
    if time.perf_counter() > deadline:
        return None
    ours = _players.Network(_policy.NetworkPolicy(run, learner.env.spec, learner.policy))
    arena = _matches.Arena(run.game, [ours])
    is_team = _games.is_cooperative(arena.game)
    ours.greedy = is_team or not _games.has_hidden_information(arena.game)
    others = ours if is_team else _players.Player()
    seats = arena.play(ours, others, _EVALUATION_EPISODES, run.seed, deadline)
    return float(np.mean([each[:, seat] for seat, each in enumerate(seats)])) if seats else None


def _updates(run: Run, learner: AnyLearner) -> Iterator[dict[str, float]]:
    """Makes one update for each row of metrics, until the run has reached a limit."""
    can_evaluate = True
    while (progress := _progress(run)) < 1:
        started, steps = time.perf_counter(), run.counters["steps"]
        growth = run.settings.growth(steps) if isinstance(run.settings, _settings.Settings) else 1
        wanted = min(run.settings.batch_steps * growth, (run.target_steps or math.inf) - steps)
        deadline = started + (run.target_seconds or math.inf) - run.seconds
        row = learner.iterate(progress, int(wanted), deadline)
        seconds = time.perf_counter() - started
        row["env_share"] = row.pop("env_seconds") / seconds
        row["steps_per_second"] = (run.counters["steps"] - steps) / seconds
        due = int(_progress(run) * _EVALUATIONS)
        if can_evaluate and (due > run.counters.get("evaluations", 0) or not steps):
            run.counters["evaluations"] = due
            if (score := _return_vs_random(run, learner, deadline)) is None:
                can_evaluate = False
            else:
                row["return_vs_random"] = score
        run.seconds += time.perf_counter() - started
        yield {**row, "steps": run.counters["steps"], "seconds": run.seconds}


def _selves_due(run: Run) -> int:
    if run.keep_every:
        return run.counters["steps"] // run.keep_every
    return int(_progress(run) * _SELVES) if run.opponent == "past" else 0


def _keep_self(run: Run, learner: AnyLearner, folder: Path) -> None:
    """A run of its own, but for its episodes and its memory."""
    kept = _folder.earlier_self(folder, run.counters["steps"])
    kept.mkdir(parents=True, exist_ok=True)
    groups = {name: each for name, each in learner.state().items() if name not in _NOT_KEPT}
    _checkpoint.save(kept, run, groups)


def _run_to_end(run: Run, learner: AnyLearner, folder: Path, show_progress: bool) -> None:
    _checkpoint.save(folder, run, learner.state())
    saved_steps, next_save = run.counters["steps"], run.seconds + _CHECKPOINT_SECONDS
    metrics, selves = _metrics.Metrics(folder, saved_steps), _selves_due(run)
    with (
        _interrupt_noted() as interrupt,
        tqdm(
            desc=run.game,
            total=run.target_steps,
            initial=saved_steps,
            unit=" steps",
            unit_scale=True,
            disable=not show_progress,
        ) as bar,
    ):
        try:
            for row in _updates(run, learner):
                metrics.add(row)
                bar.set_postfix_str(f"{row['env_share']:.0%} of time in envs", refresh=False)
                bar.update(run.counters["steps"] - bar.n)
                if _selves_due(run) > selves and _progress(run) < 1:
                    _keep_self(run, learner, folder)
                    selves = _selves_due(run)
                if interrupt.is_set():
                    break
                # A checkpoint that has reached the limit must be a finished one.
                if run.seconds > next_save and _progress(run) < 1:
                    started = time.perf_counter()
                    _checkpoint.save(folder, run, learner.state())
                    pause = (time.perf_counter() - started) / _SAVING_SHARE
                    next_save = run.seconds + max(_CHECKPOINT_SECONDS, pause)
                    saved_steps = run.counters["steps"]
            learner.finish(_side_seconds(run))
            if _selves_due(run) > selves:
                _keep_self(run, learner, folder)
            _checkpoint.save(folder, run, learner.state())
        except DivergenceError as error:
            raise DivergenceError(
                f"training diverged by step {run.counters['steps']:,}: {error}. {folder} keeps the "
                f"checkpoint of step {saved_steps:,}. Carry on with --resume and a "
                f"--learning_rate below {run.settings.learning_rate:g}."
            ) from None
        finally:
            metrics.plot(run.game, _games.is_cooperative(pyspiel.load_game(run.game)))
    if interrupt.is_set():
        raise KeyboardInterrupt


def _train(
    run: Run,
    stored: Groups,
    folder: Path,
    frozen: _players.Player | None,
    device: str,
    show_progress: bool,
) -> None:
    # A run that cannot carry on its episodes must not deal its first games again.
    stream = int(np.random.default_rng([run.seed, run.counters.get("steps", 0)]).integers(2**62))
    limit, kind = run.settings.max_episode_steps, run.observation_type
    with osv.make(
        run.game,
        run.settings.num_envs,
        seed=stream,
        observation_type=kind,
        max_episode_steps=limit,
        # A search reads each leaf once, so there packing pays only on the way to a device.
        packed=run.algorithm == "ppo" or torch.device(device).type != "cpu",
    ) as env:
        learner: AnyLearner
        if isinstance(run.settings, _settings.AlphaZeroSettings):
            learner = AlphaZero(env, pyspiel.load_game(run.game), run.settings, run.seed, device)
        else:
            game, rivals = pyspiel.load_game(run.game), frozen or folder
            league = None if run.opponent == "self" else League(env, game, rivals, run.seed)
            learner = Learner(env, game, run.settings, stream, device, league)
        if stored:
            learner.restore(stored)
        run.counters = learner.counters = learner.counters | run.counters
        _run_to_end(run, learner, folder, show_progress)


def train(
    game: str,
    out: str | os.PathLike[str],
    *,
    algorithm: Algorithm | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    opponent: _players.PlayerArgument = None,
    keep_every: int | None = None,
    device: str = "cpu",
    show_progress: bool = True,
    **settings: float | str,
) -> int:
    """Trains one network for all seats.

    Args:
        game: A game string.
        out: The folder for the checkpoint and the metrics.
        algorithm: "ppo" by default, or "alphazero" for a game that a search can serve.
        steps: Stop at this many env steps, counted from the run's first start. With no limit
            given, a new run takes 1,000,000.
        minutes: Stop after this much training time, counted likewise.
        seed: 0 by default.
        resume: Carry on the run in `out`. Of its settings, only `learning_rate` may change.
        opponent: "self" by default. "past" mixes in earlier selves, and any kind of player that
            docs/players.md lists is frozen in the other seats. A resumed run may change it.
        keep_every: The steps between the earlier selves that it saves, in `out`/past.
        device: The torch device of the network.
        show_progress: Whether to report on standard error.
        **settings: Those of docs/selfplay.md or docs/alphazero.md. Defaults depend on the game.

    Returns:
        The steps that this call trained: 0 if the run had already reached its limit.

    Raises:
        UsageError: An argument is out of range, or would not fit in memory.
        UnsupportedGameError: `make` refuses the game, or the search does.
        CheckpointError: `out` is in use, holds a run without `resume`, or cannot be resumed.
        DivergenceError: The network blew up. The last good checkpoint is kept.
        KeyboardInterrupt: After Ctrl-C, once the run is saved.
    """
    folder = Path(out)
    if not isinstance(game, str):
        raise osv.UsageError("game must be a game string, so that the checkpoint can name it")
    if algorithm not in (None, *_settings.SETTINGS_OF):
        raise osv.UsageError(f"algorithm must be 'ppo' or 'alphazero', not {algorithm!r}")
    _settings.require_count("steps", 1 if steps is None else steps, 1)
    _settings.require_count("seed", seed or 0, 0)
    _settings.require_count("keep_every", 1 if keep_every is None else keep_every, 1)
    name = "self" if opponent is None else _opponent_name(opponent)
    if minutes is not None and not minutes > 0:
        raise osv.UsageError(f"minutes must be above zero, not {minutes}")
    _network.check_device(device)
    if resume:
        _checkpoint.require_run(folder)
    else:  # Before the lock, so that a mistake leaves no folder behind.
        is_frozen = name not in ("self", "past")
        run = _new_run(
            game, algorithm or "ppo", int(seed or 0), steps, minutes, device, is_frozen, settings
        )
        run.opponent, stored = name, Groups()
        frozen = _frozen_player(run, opponent)
    with _checkpoint.locked(folder):
        if resume:
            run, stored = _checkpoint.load(folder)
            fixed: dict[str, object] = {"algorithm": algorithm, "seed": seed}
            run.settings = _resumed_settings(run, game, folder, fixed, settings)
            if opponent is not None and name != run.opponent:  # Its episodes had other players.
                run.opponent = name
                stored.pop("envs", None)
            frozen = _frozen_player(run, opponent)
        else:
            _require_no_run(folder)
        run.keep_every = int(keep_every) if keep_every else run.keep_every
        if steps or minutes:
            run.target_steps, run.target_seconds = steps and int(steps), minutes and 60 * minutes
        before = run.counters.get("steps", 0)
        if _progress(run) < 1:
            _train(run, stored, folder, frozen, device, show_progress)
        elif show_progress:
            print(
                f"The run in {folder} has already reached its limit, with {before:,} steps in "
                f"{run.seconds / 60:.3g} minutes. Give a larger --steps or --minutes to extend it.",
                file=sys.stderr,
            )
        return run.counters["steps"] - before
