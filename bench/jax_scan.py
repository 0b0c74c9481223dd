"""JaxEnv inside `lax.scan` against `make` in a Python loop. Needs the `jax` extra.

python bench/jax_scan.py [GAME...]

Both replay the same random moves from the same seed, so neither is timed choosing them.
"""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np
import report

import open_spiel_vec as osv
from open_spiel_vec.adapters.jax import JaxEnv
from open_spiel_vec.cli._timing import Stepper

ENVS, STEPS = 1024, 200


def random_moves(game: str) -> np.ndarray:
    with osv.make(game, ENVS, seed=0) as env:
        batch, rng, moves = env.reset(), np.random.default_rng(0), []
        for _ in range(STEPS):
            moves.append(batch.sample_actions(rng).astype(np.int32))
            batch = env.step(moves[-1])
    return np.stack(moves)


@contextlib.contextmanager
def looping(game: str, packed: bool, moves: np.ndarray) -> Iterator[Stepper]:
    def play() -> None:
        env.reset(seed=0)
        for actions in moves:
            env.step(actions)

    with osv.make(game, ENVS, packed=packed) as env:
        yield Stepper(play, ENVS * STEPS)


@contextlib.contextmanager
def scanning(game: str, packed: bool, moves: np.ndarray) -> Iterator[Stepper]:
    def play() -> None:
        jax.block_until_ready(scan(on_device))

    with JaxEnv(game, ENVS, packed=packed) as env:
        on_device = jax.device_put(moves)
        scan = jax.jit(
            lambda xs: jax.lax.scan(lambda _, x: (env.step(x), None), env.reset(seed=0), xs)
        )
        play()
        yield Stepper(play, ENVS * STEPS)


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or ("chess", "connect_four"):
        moves = random_moves(game)
        for packed in (False, True):
            contenders = {
                "make": looping(game, packed, moves),
                "JaxEnv in a scan": scanning(game, packed, moves),
            }
            out.race(contenders, game=game, packed=packed)
    out.print_table("Steps a second")


if __name__ == "__main__":
    report.run(benchmark)
