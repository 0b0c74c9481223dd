"""Simulations a second, against mctx with Pgx and against OpenSpiel's MCTSBot.

python bench/search.py [mctx] [playouts] [memory]

The first part needs the `peers` extra.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import psutil
import pyspiel
import report

import open_spiel_vec as osv
from open_spiel_vec import search
from open_spiel_vec.cli._timing import Stepper

SIMULATIONS = 32
# Our name, Pgx's, and how many trees each side gets.
AGAINST_MCTX = [
    ("connect_four", "connect_four", 1024, 1024),
    ("go(board_size=9)", "go_9x9", 256, 256),
    ("chess", "chess", 256, 64),
]
PLAYOUT_SIMULATIONS = 1000
PLAYOUT_GAMES = [
    *("tic_tac_toe", "connect_four", "othello", "hex", "go(board_size=9)", "chess", "backgammon"),
    *("breakthrough", "checkers", "mancala"),
]


def free_evaluator(env: osv.BatchEnv) -> Callable[[search.Leaves], tuple[np.ndarray, np.ndarray]]:
    logits = np.zeros((len(env), env.spec.num_actions), np.float32)
    values = np.zeros((len(env), env.spec.num_players), np.float32)
    return lambda leaves: (logits[: len(leaves)], values[: len(leaves)])


@contextlib.contextmanager
def our_self_play(game: str, trees: int) -> Iterator[Stepper]:
    with osv.make(game, trees, seed=0) as env:
        env.reset()
        searcher = search.Searcher(env, free_evaluator(env), simulations=SIMULATIONS, seed=0)

        def step() -> None:
            env.step(searcher.run().actions)

        yield Stepper(step, trees * SIMULATIONS)


@contextlib.contextmanager
def mctx_self_play(game: str, trees: int) -> Iterator[Stepper]:
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx
    from pgx.experimental import auto_reset

    env, values = pgx.make(game), jnp.zeros(trees)

    def logits(states: Any) -> Any:
        return jnp.where(states.legal_action_mask, 0.0, jnp.finfo(jnp.float32).min)

    def expand(params: None, key: Any, actions: Any, before: Any) -> tuple[Any, Any]:
        states = jax.vmap(env.step)(before, actions)
        return mctx.RecurrentFnOutput(
            reward=states.rewards[jnp.arange(trees), before.current_player],
            discount=jnp.where(states.terminated, 0.0, -1.0),
            prior_logits=logits(states),
            value=values,
        ), states

    @jax.jit
    def move(states: Any, key: Any) -> tuple[Any, Any]:
        key, noise, deals = jax.random.split(key, 3)
        root = mctx.RootFnOutput(prior_logits=logits(states), value=values, embedding=states)
        found = mctx.gumbel_muzero_policy(
            None, noise, root, expand, SIMULATIONS, ~states.legal_action_mask
        )
        play = jax.vmap(auto_reset(env.step, env.init))
        return play(states, found.action, jax.random.split(deals, trees)), key

    key = jax.random.PRNGKey(0)
    carried = jax.jit(jax.vmap(env.init))(jax.random.split(key, trees)), key

    def step() -> None:
        nonlocal carried
        carried = jax.block_until_ready(move(*carried))

    step()  # Compiles.
    yield Stepper(step, trees * SIMULATIONS)


def against_mctx(out: report.Report) -> None:
    for game, theirs, our_trees, their_trees in AGAINST_MCTX:
        contenders = {
            f"mctx, {their_trees} trees": mctx_self_play(theirs, their_trees),
            f"Searcher, {our_trees} trees": our_self_play(game, our_trees),
        }
        out.race(contenders, game=game)
    out.print_table(f"Gumbel self-play: {SIMULATIONS} simulations a move, and a free evaluator")


@contextlib.contextmanager
def thinking(game: pyspiel.Game, make_bot: Callable[[], pyspiel.Bot]) -> Iterator[Stepper]:
    """Both bots search the same position: the first decision."""
    bot, state = make_bot(), game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])

    def step() -> None:
        bot.step(state)

    yield Stepper(step, PLAYOUT_SIMULATIONS)


def playouts(out: report.Report) -> None:
    for name in PLAYOUT_GAMES:
        game, rollouts = pyspiel.load_game(name), pyspiel.RandomRolloutEvaluator(1, 0)
        theirs = game, rollouts, 2.0, PLAYOUT_SIMULATIONS, 1000, False, 0, False
        ours = functools.partial(search.Bot, game, simulations=PLAYOUT_SIMULATIONS)
        contenders = {
            "MCTSBot": thinking(game, functools.partial(pyspiel.MCTSBot, *theirs)),
            "gumbel": thinking(game, ours),
            "puct": thinking(game, functools.partial(ours, algorithm="puct")),
        }
        out.race(contenders, game=name, engine=osv.make(game).engine)
    out.print_table(f"Random playouts on one core, {PLAYOUT_SIMULATIONS:,} simulations a move")


def memory(out: report.Report) -> None:
    """A sharp prior makes PUCT keep as much as it ever does."""
    logits = np.tile(-0.7 * np.arange(362, dtype=np.float32), (1024, 1))
    values = np.zeros((1024, 2), np.float32)
    algorithm: Any
    for algorithm in ("gumbel", "puct"):
        with osv.make("go", 1024) as env:
            env.reset()
            searcher = search.Searcher(
                env,
                lambda leaves: (logits[: len(leaves)], values[: len(leaves)]),
                algorithm=algorithm,
                simulations=800,
                noise=False,
            )
            peak = 0
            for _ in range(4):
                env.step(searcher.run().actions)
                peak = max(peak, psutil.Process().memory_info().rss)
            out.add(algorithm=algorithm, gigabytes=round(peak / 1e9, 2))
            del searcher
    out.print_table("The whole process, over four moves of 1,024 go trees with 800 simulations")


def benchmark(out: report.Report, names: list[str]) -> None:
    parts = {"mctx": against_mctx, "playouts": playouts, "memory": memory}
    for name in names or parts:
        parts[name](out)


if __name__ == "__main__":
    report.run(benchmark)
