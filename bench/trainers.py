"""What trainers gain: our learner on SyncVectorEnv, and the adapter against Gymnasium's envs.

python bench/trainers.py [selfplay] [adapter]
"""

import contextlib
import functools
import random
import tempfile
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
import pyspiel
import report
from open_spiel.python import rl_environment, vector_env

import open_spiel_vec as osv
from open_spiel_vec.adapters.gymnasium import GymnasiumVectorEnv, spaces_of
from open_spiel_vec.cli._timing import Stepper
from open_spiel_vec.selfplay import Update, train
from open_spiel_vec.selfplay._algorithm import Actor


class SyncAsArrays:
    """SyncVectorEnv, with as much of BatchEnv as the learner uses."""

    def __init__(self, game: str, count: int) -> None:
        self.spec = osv.make(game).spec
        self.envs = vector_env.SyncVectorEnv(
            [rl_environment.Environment(game) for _ in range(count)]
        )

    def __len__(self) -> int:
        return len(self.envs)

    def _batch(self, time_steps: list[Any], rewards: Any, dones: Any) -> Any:
        players = [time_step.current_player() for time_step in time_steps]
        views, masks = [], np.zeros((len(self), self.spec.num_actions), bool)
        for mask, time_step, player in zip(masks, time_steps, players, strict=True):
            views.append(time_step.observations["info_state"][player])
            mask[time_step.observations["legal_actions"][player]] = True
        return SimpleNamespace(
            env_ids=np.arange(len(self)),
            info_state=self.spec.pack(views),
            legal_mask=np.packbits(masks, axis=1, bitorder="little"),
            current_player=np.array(players),
            rewards=np.array(rewards),
            terminated=np.array(dones),
            truncated=np.zeros(len(self), bool),
            episode_returns=np.array(rewards),
            episode_lengths=np.zeros(len(self)),
        )

    def snapshot(self) -> None:
        raise osv.UsageError("it has none")

    def close(self) -> None:
        pass

    def reset(self) -> Any:
        return self._batch(self.envs.reset(), [], [])

    def step(self, actions: np.ndarray) -> Any:
        outputs = [SimpleNamespace(action=action) for action in actions.tolist()]
        return self._batch(*self.envs.step(outputs, reset_if_done=True)[:3])


def selfplay(out: report.Report) -> None:
    """The rounds are updates, of which the first is left out."""
    for game in ("leduc_poker", "chess"):
        for name in ("SyncVectorEnv", "make"):
            rows: list[dict[str, Any]] = []

            def note(update: Update, rows: list[dict[str, Any]] = rows) -> bool:
                rows.append(update.metrics)
                return len(rows) > report.REPEATS.value

            def serial(actor: Actor, count: int, packed: bool, game: str = game) -> SyncAsArrays:
                return SyncAsArrays(game, count)

            pool = serial if name == "SyncVectorEnv" else Actor._pool
            with tempfile.TemporaryDirectory() as folder, mock.patch.object(Actor, "_pool", pool):
                train(game, folder, on_update=note, show_progress=False)
            rate, share = (
                np.median([x[k] for x in rows[1:]]) for k in ("steps_per_second", "env_share")
            )
            out.add(game=game, how=name, steps_a_second=f"{rate:,.0f}", time_in_envs=f"{share:.1%}")
    out.print_table("Training, end to end")


class OneGame(gymnasium.Env):
    """The first player against a random opponent, as a user would write it."""

    def __init__(self, game: str) -> None:
        self.game = pyspiel.load_game(game)
        spec = osv.make(game).spec
        self.observation_space, self.action_space = spaces_of(spec)
        self.tensor, self.num_actions = f"{spec.observation_type}_tensor", spec.num_actions

    def _seen(self) -> tuple[np.ndarray, dict[str, Any]]:
        state = self.state
        while not state.is_terminal() and state.current_player() != 0:
            state.apply_action(random.choice(state.legal_actions()))
        mask = np.zeros(self.num_actions, bool)
        mask[state.legal_actions()] = True
        return np.array(getattr(state, self.tensor)(0), np.float32), {"action_mask": mask}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.state = self.game.new_initial_state()
        return self._seen()

    def step(self, action: Any) -> Any:
        self.state.apply_action(action)
        view, info = self._seen()
        return view, self.state.returns()[0], self.state.is_terminal(), False, info


@contextlib.contextmanager
def playing(envs: Any) -> Iterator[Stepper]:
    info, rng = envs.reset(seed=0)[1], np.random.default_rng(0)

    def step() -> float:
        nonlocal info
        masks = info["action_mask"]
        actions = (rng.random(masks.shape, np.float32) + masks).argmax(axis=1)
        started = time.perf_counter()
        info = envs.step(actions)[4]
        return time.perf_counter() - started

    yield Stepper(step, envs.num_envs)
    envs.close()


def adapter(out: report.Report) -> None:
    for game in ("tic_tac_toe", "connect_four", "leduc_poker", "chess"):
        build, vector = functools.partial(OneGame, game), gymnasium.vector
        contenders = {
            "Gymnasium SyncVectorEnv, 1,024 envs": playing(vector.SyncVectorEnv([build] * 1024)),
            "Gymnasium AsyncVectorEnv, 8 envs": playing(vector.AsyncVectorEnv([build] * 8)),
            "GymnasiumVectorEnv, 1,024 envs": playing(GymnasiumVectorEnv(game, 1024, seat=0)),
        }
        out.race(contenders, game=game)
    out.print_table("Learner steps against a random opponent, stepping alone")


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (adapter, selfplay):
        if not names or part.__name__ in names:
            part(out)


if __name__ == "__main__":
    report.run(benchmark)
