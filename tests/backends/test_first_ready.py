"""Order, time-outs and large messages. test_conformance.py checks the rows themselves."""

import time

import numpy as np
import pytest
from helpers import ANY_GAME_PAIRINGS, Scripted
from oracle import Oracle

import open_spiel_vec as osv


def test_results_come_oldest_first_even_when_asked_for_late():
    with osv.make([Scripted(delay=d) for d in (0.6, 0.0, 0.3)], num_workers=3) as env:
        env.reset()
        env.send([0, 0, 0])
        time.sleep(1.2)
        assert env.recv(2).env_ids.tolist() == [1, 2]
        assert env.recv().env_ids.tolist() == [0]


@pytest.mark.portable
def test_a_late_result_arrives_exactly_once():
    with osv.make([Scripted(), Scripted(delay=1)], num_workers=2) as env:
        oracle = Oracle(env, "tic_tac_toe")
        oracle.reset()
        oracle.send([3, 4], [0, 1])
        with pytest.raises(TimeoutError, match="1 of 2"):
            env.recv(2, timeout=0.3)
        assert oracle.recv(timeout=0).env_ids.tolist() == [0]
        assert oracle.recv().env_ids.tolist() == [1]
        with pytest.raises(osv.UsageError):
            env.recv(timeout=0)


@pytest.mark.parametrize("pairing", ANY_GAME_PAIRINGS)
def test_a_run_does_not_depend_on_the_order_of_arrival(pairing):
    def runs(env, batch_size):
        seen, batch = [[] for _ in range(6)], env.reset()
        while min(map(len, seen)) < 20:
            for i, view in zip(batch.env_ids, batch.info_state, strict=True):
                seen[i].append(view.tobytes())
            env.send(batch.legal_actions[batch.legal_offsets[1:] - 1], batch.env_ids)
            batch = env.recv(batch_size)
        return [run[:20] for run in seen]

    with osv.make("leduc_poker", 6, seed=0, **pairing) as env:
        assert runs(env, 1) == runs(osv.make("leduc_poker", 6, seed=0, backend="inline"), 6)


@pytest.mark.portable
def test_messages_larger_than_the_pipes_never_deadlock():
    count = 60_000
    with osv.make("tic_tac_toe", count, backend="process", num_workers=1) as env:
        env.reset()
        for ids in np.array_split(np.random.default_rng(0).permutation(count), 3):
            env.send(ids % 9, ids)
        batch = env.recv(count)
    assert np.array_equal(batch.legal_mask.argmin(axis=1), batch.env_ids % 9)
    with osv.make([Scripted] * 2, num_workers=1) as env:
        env.reset()
        env.send([0], [0])
        env.set_attr("cargo", bytes(20_000_000), 1)
        assert env.get_attr("cargo", 1) == [bytes(20_000_000)]
        assert env.recv().env_ids.tolist() == [0]
