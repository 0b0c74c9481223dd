"""Our defaults against EnvPool, Pgx and Gymnasium. Needs the `peers` extra.

python bench/peers.py [GAME...]

Every library is tried at several env counts and keeps its best. Only stepping is timed, and
the rates count whole moves.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import charts
import gymnasium
import numpy as np
import report
from absl import flags

import open_spiel_vec as osv
from open_spiel_vec._system import machine
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._timing import Stepper

SIZES = flags.DEFINE_list("sizes", ["64", "256", "1024", "4096", "16384"], "Env counts to try.")
# Our name, EnvPool's and Pgx's.
GAMES = {
    "chess": ("Chess-v1", "chess"),
    "go": ("Go19x19-v1", "go_19x19"),
    "go(board_size=9)": ("Go9x9-v1", "go_9x9"),
    "othello": ("Othello-v1", "othello"),
    "hex": ("Hex-v1", "hex"),
    "connect_four": ("ConnectFour-v1", "connect_four"),
    "tic_tac_toe": ("TicTacToe-v1", "tic_tac_toe"),
    "kuhn_poker": ("KuhnPoker-v1", "kuhn_poker"),
    "leduc_poker": ("LeducHoldem-v1", "leduc_holdem"),
    "backgammon": ("Backgammon-v1", "backgammon"),
    "2048": ("Play2048-v1", "2048"),
}
_TOO_SLOW_SECONDS = 0.15


def random_legal(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (mask * (1 + rng.random(mask.shape, np.float32))).argmax(axis=1).astype(np.int32)


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started


class WholeMoves:
    """Turns the time of a step into that of a whole move, which ends when the mover changes.

    In backgammon a peer's step is one die, and OpenSpiel's is two. Elsewhere a step is a move.
    """

    def __init__(self, game: str) -> None:
        self._is_counted = game == "backgammon"
        self._movers, self._steps, self._moves = np.zeros(1), 0, 0

    def seconds(self, seconds: float, movers: Callable[[], Any]) -> float:
        if not self._is_counted:
            return seconds
        before, self._movers = self._movers, np.array(movers())
        self._steps += self._movers.size
        self._moves += int((self._movers != before).sum())
        return seconds * self._steps / max(self._moves, 1)


@contextlib.contextmanager
def our_envs(game: str, count: int) -> Iterator[Stepper]:
    with osv.make(game, count, seed=0) as env:
        batch, rng, whole = env.reset(), np.random.default_rng(0), WholeMoves(game)

        def step() -> float:
            nonlocal batch
            actions = batch.sample_actions(rng)
            batch, seconds = timed(lambda: env.step(actions))
            return whole.seconds(seconds, lambda: batch.current_player)

        yield Stepper(step, count, (batch.info_state.nbytes + batch.legal_mask.nbytes) // count)


@contextlib.contextmanager
def envpool_envs(game: str, count: int) -> Iterator[Stepper]:
    import envpool

    envs = envpool.make_gymnasium(
        GAMES[game][0], num_envs=count, num_threads=machine.usable_cores()
    )
    (views, info), rng, whole = envs.reset(), np.random.default_rng(0), WholeMoves(game)

    def step() -> float:
        nonlocal info
        actions = random_legal(info["legal_action_mask"], rng)
        (*_, info), seconds = timed(lambda: envs.step(actions))
        return whole.seconds(seconds, lambda: info["current_player"])

    yield Stepper(step, count, (views.nbytes + info["legal_action_mask"].nbytes) // count)
    envs.close()


@contextlib.contextmanager
def pgx_envs(game: str, count: int) -> Iterator[Stepper]:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, rng, whole = pgx.make(GAMES[game][1]), np.random.default_rng(0), WholeMoves(game)
    compiled = jax.jit(jax.vmap(auto_reset(env.step, env.init)), donate_argnums=0)
    key = jax.random.PRNGKey(0)
    states = jax.jit(jax.vmap(env.init))(jax.random.split(key, count))
    size = (states.observation.nbytes + states.legal_action_mask.nbytes) // count

    def step() -> float:
        nonlocal states, key
        key, fresh = jax.random.split(key)
        actions = jax.device_put(random_legal(np.array(states.legal_action_mask), rng))
        inputs = jax.block_until_ready((actions, jax.random.split(fresh, count)))
        states, seconds = timed(lambda: jax.block_until_ready(compiled(states, *inputs)))
        return whole.seconds(seconds, lambda: states.current_player)

    step()  # Compiles.
    yield Stepper(step, count, size)


class AllSeats(gymnasium.Env):
    """Shimmy's multi-agent env, with every seat played through one Gymnasium env."""

    def __init__(self, game: str) -> None:
        import pyspiel
        from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0

        loaded = pyspiel.load_game(game)  # Shimmy would drop a Game's parameters on reset.
        name, config = loaded.get_type().short_name, loaded.get_parameters()
        self.inner = OpenSpielCompatibilityV0(game_name=name, config=config)
        self.inner.reset()
        agent = self.inner.agent_selection
        self.observation_space = self.inner.observation_space(agent)
        self.action_space = self.inner.action_space(agent)

    def _seen(self) -> tuple[Any, dict[str, Any]]:
        agent = self.inner.agent_selection
        mask, mover = (
            self.inner.infos[agent]["action_mask"],
            self.inner.possible_agents.index(agent),
        )
        return self.inner.observe(agent), {"mask": mask, "mover": mover}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.inner.reset()
        return self._seen()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.inner.step(action)
        done = any(self.inner.terminations.values()) or any(self.inner.truncations.values())
        view, info = self.reset() if done else self._seen()
        return view, 0.0, False, False, info


@contextlib.contextmanager
def shimmy_envs(game: str, count: int) -> Iterator[Stepper]:
    factories = [functools.partial(AllSeats, game)] * count
    envs = gymnasium.vector.AsyncVectorEnv(factories, copy=False, context="forkserver")
    (views, info), rng, whole = envs.reset(), np.random.default_rng(0), WholeMoves(game)

    def step() -> float:
        nonlocal info
        actions = random_legal(info["mask"], rng)
        (*_, info), seconds = timed(lambda: envs.step(actions))
        return whole.seconds(seconds, lambda: info["mover"])

    yield Stepper(step, count, (views.nbytes + info["mask"].nbytes) // count)
    envs.close()


def best_size(game: str, name: str, contender: Callable[..., Any], sizes: list[int]) -> int:
    rates = {}
    for size in sizes:
        trial = {name: contender(game, size)}
        title = f"{game}, {name}, {size} envs"
        rates[size] = _timing.race(title, trial, report.SECONDS.value / 2, 1)[name].median
        if size / rates[size] > _TOO_SLOW_SECONDS:
            break
    return max(rates, key=rates.__getitem__)


def benchmark(out: report.Report, games: list[str]) -> None:
    sizes, cores = list(map(int, SIZES.value)), machine.usable_cores()
    libraries: dict[str, tuple[Callable[..., Any], list[int]]] = {
        "open_spiel_vec": (our_envs, sizes),
        "EnvPool": (envpool_envs, sizes),
        "Pgx": (pgx_envs, sizes),
        "Gymnasium": (shimmy_envs, [cores, 4 * cores]),
    }
    rates = {}
    for game in games or GAMES:
        best = {name: best_size(game, name, *library) for name, library in libraries.items()}
        contenders = {f"{name}, {n} envs": libraries[name][0](game, n) for name, n in best.items()}
        results = out.race(contenders, game=game)
        rates[game] = {name: r.median for name, r in zip(best, results.values(), strict=True)}
    out.print_table("Each library at its best env count, stepping alone")
    if report.CHART.value:
        charts.bars(rates, f"Steps a second on {cores} cores", report.CHART.value)


if __name__ == "__main__":
    report.run(benchmark)
