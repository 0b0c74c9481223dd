"""Times ways of stepping a game side by side, for `open-spiel-vec bench` and for bench/."""

import contextlib
import dataclasses
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pyspiel
from open_spiel.python import rl_agent, rl_environment, vector_env

import open_spiel_vec as osv
from open_spiel_vec._spiel import games


class Stepper(NamedTuple):
    step: Callable[[], float | None]
    """Steps once. It returns the seconds to count, if that is less than it took."""
    envs_per_step: int
    bytes_per_step: int = 0
    """The tensors and masks that one env returns, or 0 for lists."""
    note: str = ""


Contender = AbstractContextManager[Stepper]


@dataclasses.dataclass
class Result:
    rates: list[float]
    startup_seconds: float
    bytes_per_step: int
    note: str

    @property
    def median(self) -> float:
        return statistics.median(self.rates)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.rates) - min(self.rates)) / 2 / self.median


def _rate(stepper: Stepper, seconds: float) -> float:
    steps, counted = 0, 0.0
    started = now = time.perf_counter()
    while not steps or now - started < seconds:
        own = stepper.step()
        before, now = now, time.perf_counter()
        counted += own or now - before
        steps += stepper.envs_per_step
    return steps / counted


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def race(
    title: str, contenders: Mapping[str, Contender], seconds: float, repeats: int
) -> dict[str, Result]:
    """Takes turns, so that a change in the machine's speed falls on all contenders alike."""
    steppers, results = {}, {}
    with contextlib.ExitStack() as stack:
        progress(f"{title}: starting")
        for name, contender in contenders.items():
            started = time.perf_counter()
            stepper = steppers[name] = stack.enter_context(contender)
            startup = time.perf_counter() - started
            results[name] = Result([], startup, stepper.bytes_per_step, stepper.note)
            _rate(stepper, seconds)
        for repeat in range(repeats):
            if sys.stderr.isatty():
                progress(f"{title}: round {repeat + 1} of {repeats}")
            for name, stepper in steppers.items():
                results[name].rates.append(_rate(stepper, seconds))
    progress("")
    return results


def result_rows(
    results: Mapping[str, Result], baseline: str, **labels: object
) -> list[dict[str, object]]:
    return [
        {
            **labels,
            "how": f"{name} ({result.note})" if result.note else name,
            "steps/s": f"{result.median:,.0f}",
            "spread": f"{result.spread:.0%}",
            "ratio": f"{result.median / results[baseline].median:,.2f}x",
            "bytes/step": f"{result.bytes_per_step:,}" if result.bytes_per_step else "",
            "start-up": f"{result.startup_seconds:.2f} s",
        }
        for name, result in results.items()
    ]


@contextlib.contextmanager
def arrays(
    game: str | pyspiel.Game | Sequence[object],
    num_envs: int,
    *,
    time_sampling: bool = True,
    **options: Any,
) -> Iterator[Stepper]:
    with osv.make(game, num_envs, seed=0, **options) as env:
        batch, rng = env.reset(), np.random.default_rng(0)

        def step() -> float | None:
            nonlocal batch
            actions = batch.sample_actions(rng)
            started = time.perf_counter()
            batch = env.step(actions)
            return None if time_sampling else time.perf_counter() - started

        size = batch.info_state[0].nbytes + batch.legal_mask[0].nbytes
        yield Stepper(step, num_envs, size, f"{env.engine}, {env.backend}")


@contextlib.contextmanager
def time_steps(game: str, num_envs: int, *, sync: bool, **options: Any) -> Iterator[Stepper]:
    """SyncVectorEnv or AsyncVectorEnv, driven as OpenSpiel's PPO example drives them."""
    loaded, choose = games.load(game), random.Random(0).choice
    envs = [rl_environment.Environment(loaded) for _ in range(num_envs)]
    vector = vector_env.SyncVectorEnv(envs) if sync else osv.AsyncVectorEnv(envs, **options)
    current = vector.reset()

    def step_turns() -> None:
        nonlocal current
        seen = [time_step.observations for time_step in current]
        legal = [each["legal_actions"][max(each["current_player"], 0)] or [0] for each in seen]
        outputs = [rl_agent.StepOutput(choose(actions), None) for actions in legal]
        current = vector.step(outputs, reset_if_done=True)[0]

    def step_jointly() -> None:
        nonlocal current
        joint = [[choose(own or [0]) for own in t.observations["legal_actions"]] for t in current]
        if sync:  # SyncVectorEnv.step cannot pass joint actions, so this is its loop.
            dones = [env.step(actions).last() for env, actions in zip(envs, joint, strict=True)]
            current = vector.reset(dones)
        else:
            current = vector.step(joint, reset_if_done=True)[0]

    with contextlib.nullcontext() if sync else vector:
        step = step_turns if envs[0].is_turn_based else step_jointly
        yield Stepper(step, num_envs, note="" if sync else f"{vector.engine}, {vector.backend}")
