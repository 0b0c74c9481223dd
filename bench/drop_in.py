"""AsyncVectorEnv against SyncVectorEnv, with ready-made Environments.

python bench/drop_in.py [quiet] [loaded] [ppo]
"""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyspiel
import report
from open_spiel.python import rl_environment, vector_env

import open_spiel_vec as osv
from open_spiel_vec._system import machine
from open_spiel_vec.cli._timing import Stepper, time_steps

CASES = [
    ("chess", 16),
    ("go", 16),
    ("chess", 256),
    ("hanabi", 64),
    ("tic_tac_toe", 64),
    ("leduc_poker", 64),
    ("tic_tac_toe", 8),
    ("phantom_ttt", 8),
    ("tic_tac_toe", 1),
    ("python_tic_tac_toe", 8),
]
LOADED_CASES = [("tic_tac_toe", 1), ("tic_tac_toe", 8), ("phantom_ttt", 8), ("chess", 16)]
PPO_ENVS, PPO_STEPS = 8, 128


def compare(out: report.Report, game: str, count: int) -> None:
    contenders = {
        "SyncVectorEnv": time_steps(game, count, sync=True),
        "default": time_steps(game, count, sync=False),
        "auto": time_steps(game, count, sync=False, backend="auto"),
    }
    out.race(contenders, game=game, envs=count)


def quiet(out: report.Report) -> None:
    for game, count in CASES:
        compare(out, game, count)
    out.print_table("Random legal actions, with reset_if_done=True")


def loaded(out: report.Report) -> None:
    with contextlib.ExitStack() as stack:
        for _ in range(machine.usable_cores()):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        for game, count in LOADED_CASES:
            compare(out, game, count)
    out.print_table("The same, with a busy program on every core")


@contextlib.contextmanager
def learning(name: str, make_envs: Callable[[list[Any]], Any]) -> Iterator[Stepper]:
    """The loop of OpenSpiel's ppo_example.py, with its defaults. One step here is one update."""
    from open_spiel.python.pytorch import ppo

    game = pyspiel.load_game(name)
    samplers = map(rl_environment.ChanceEventSampler, range(PPO_ENVS))
    envs = make_envs([rl_environment.Environment(game, chance_event_sampler=x) for x in samplers])
    sizes = envs.observation_spec()["info_state"], game.num_distinct_actions(), game.num_players()
    agent = ppo.PPO(*sizes, num_envs=PPO_ENVS, steps_per_batch=PPO_STEPS, agent_fn=ppo.PPOAgent)
    current = envs.reset()

    def update() -> None:
        nonlocal current
        for _ in range(PPO_STEPS):
            current, rewards, dones, _ = envs.step(agent.step(current), reset_if_done=True)
            agent.post_step(rewards, dones)
        agent.learn(current)

    with envs if isinstance(envs, osv.AsyncVectorEnv) else contextlib.nullcontext():
        yield Stepper(update, PPO_ENVS * PPO_STEPS)


def ppo(out: report.Report) -> None:
    for game in ("catch", "2048"):
        contenders = {
            "SyncVectorEnv": learning(game, vector_env.SyncVectorEnv),
            "default": learning(game, osv.AsyncVectorEnv),
            "auto": learning(game, lambda envs: osv.AsyncVectorEnv(envs, backend="auto")),
        }
        out.race(contenders, 1, game=game, envs=PPO_ENVS)
    out.print_table("OpenSpiel's PPO, end to end")


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (quiet, loaded, ppo):
        if not names or part.__name__ in names:
            part(out)


if __name__ == "__main__":
    report.run(benchmark)
