"""Envs in different workers report their finished games on one queue."""

import multiprocessing
from typing import Any

from open_spiel.python import rl_environment

import open_spiel_vec as osv


class Reporting(rl_environment.Environment):
    def __init__(self, queue: Any) -> None:
        super().__init__("tic_tac_toe")
        self.queue = queue

    def step(self, actions: list[int]) -> rl_environment.TimeStep:
        time_step = super().step(actions)
        if time_step.last():
            self.queue.put(self.get_state.history())
        return time_step


queue = multiprocessing.get_context("spawn").Queue()  # The context that workers start with.
with osv.make([lambda: Reporting(queue)] * 4, backend="process") as env:
    batch, finished = env.reset(), 0
    while finished < 8:
        batch = env.step(batch.sample_actions())
        for _ in range(batch.terminated.sum()):
            print("moves:", queue.get(timeout=10))
            finished += 1
print("games:", finished)
