"""Random mixes of calls and kills, against the pyspiel model."""

import multiprocessing

import numpy as np
import pytest
from helpers import SMALL_GO, followed, kill
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import open_spiel_vec as osv

ENVS_OF_WORKER = [{0, 1}, {2, 3, 4}]
ALL = set.union(*ENVS_OF_WORKER)
subsets = st.lists(st.sampled_from(sorted(ALL)), unique=True, min_size=1)


class PoolMachine(RuleBasedStateMachine):
    env = None

    @initialize(
        engine=st.sampled_from(["python", "auto"]),
        autoreset=st.sampled_from(["same_step", "next_step", "disabled"]),
        copy=st.booleans(),
    )
    def start(self, **options):
        quickest = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else None
        self.env, self.oracle = followed(
            SMALL_GO,
            5,
            num_workers=2,
            max_restarts=99,
            max_episode_steps=7,
            start_method=quickest,
            **options,
        )
        self.rng, self.kills = np.random.default_rng(0), 0
        self.oracle.reset()

    def actions(self, ids):
        return [self.oracle.legal_actions(i, self.rng) if self.has_state(i) else -1 for i in ids]

    def has_state(self, i):
        return self.oracle.episodes[i].state is not None

    def attempt(self, ids, call):
        if set(ids) & set(self.oracle.sent):
            with pytest.raises(osv.UsageError, match="in flight"):
                call()
        else:
            call()

    @rule(ids=subsets)
    def send(self, ids):
        self.attempt(ids, lambda: self.oracle.send(self.actions(ids), ids))

    @rule(size=st.none() | st.integers(1, 5))
    def recv(self, size):
        if (size or 1) > len(self.oracle.sent):
            with pytest.raises(osv.UsageError, match="pending"):
                self.env.recv(size)
        else:
            assert len(self.oracle.recv(size)) == size or size is None

    @rule()
    def step(self):
        self.attempt(ALL, lambda: self.oracle.step(self.actions(sorted(ALL))))

    @rule(ids=subsets)
    def reset(self, ids):
        self.attempt(ids, lambda: self.oracle.reset(ids))

    @rule(ids=subsets, bad=st.sampled_from([-1, 10, 2**40]))
    def send_an_illegal_action(self, ids, bad):
        if not set(ids) & set(self.oracle.sent) and not self.oracle.episodes[ids[-1]].ended:
            with pytest.raises(osv.IllegalActionError):
                self.env.send([*self.actions(ids[:-1]), bad], ids)

    @precondition(lambda self: self.kills < 2)
    @rule(worker=st.integers(0, 1))
    def kill_a_worker(self, worker):
        if self.oracle.sent:  # Otherwise the model could not know which steps it had finished.
            self.oracle.recv(len(self.oracle.sent))
        pid = self.env.worker_pids[worker]
        if self.kills == self.env.restarts:
            kill(pid)
            self.kills += 1
            self.oracle.lost |= ENVS_OF_WORKER[worker]

    def teardown(self):
        if self.env is not None:
            self.env.close()


TestPool = PoolMachine.TestCase
TestPool.settings = settings(
    max_examples=15,
    stateful_step_count=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
