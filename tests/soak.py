"""Steps under random kills, then opens and closes many pools. pyspiel checks every row.

python tests/soak.py --minutes=10 --cycles=200
"""

import gc
import logging
import time

import numpy as np
import psutil
from absl import app, flags
from helpers import followed, kill, open_files

GAME, ENVS_PER_WORKER, WORKERS = "go(board_size=5)", 8, 2
MOST_GROWTH_MB = 10


def usage(pids=()):
    """Megabytes here, megabytes in the largest worker, and descriptors here."""
    gc.collect()
    sizes = [psutil.Process(pid).memory_info().rss / 1e6 for pid in [None, *pids]]
    return round(sizes[0], 1), round(max(sizes[1:], default=0), 1), open_files()


def require_flat(readings):
    first, last = readings[len(readings) // 4], readings[-1]  # The first quarter warms up.
    print(f"  (MB, worker MB, descriptors) went from {first} to {last}")
    assert last[0] - first[0] < MOST_GROWTH_MB and last[1] - first[1] < MOST_GROWTH_MB
    assert last[2] <= first[2]


def step_under_kills(seconds, rng):
    count = ENVS_PER_WORKER * WORKERS
    env, oracle = followed(GAME, count, num_workers=WORKERS, max_restarts=10**6, step_timeout=60)
    deadline, rows, kills, readings = time.monotonic() + seconds, 0, 0, []
    with env:
        oracle.reset()
        while time.monotonic() < deadline or not readings:
            for _ in range(rng.integers(2, 1000)):
                idle = [i for i in range(count) if i not in oracle.sent]
                oracle.send([oracle.legal_actions(i, rng) for i in idle], idle)
                rows += len(oracle.recv(int(rng.integers(1, count + 1))))
            if oracle.sent:
                oracle.recv(len(oracle.sent))
            readings.append(usage(env.worker_pids))
            # The kill races with a step, which the worker finishes either wholly or not at all.
            worker = rng.integers(WORKERS)
            doomed = set(range(worker * ENVS_PER_WORKER, (worker + 1) * ENVS_PER_WORKER))
            pid = env.worker_pids[worker]
            oracle.send([oracle.legal_actions(i, rng) for i in range(count)], range(count))
            time.sleep(rng.choice([0, 1e-4]))
            kill(pid)
            kills += 1
            batch = env.recv(count)
            was_cut = batch.truncated.any()
            oracle.lost |= doomed if was_cut else set()
            oracle.check(batch)
            oracle.lost |= set() if was_cut else doomed
        oracle.step([oracle.legal_actions(i, rng) for i in range(count)])
        assert env.restarts == kills
    print(f"{rows:,} rows matched pyspiel across {kills} kills")
    require_flat(readings)


def open_and_close(cycles):
    readings = []
    for cycle in range(cycles):
        env, oracle = followed(GAME, 4 + cycle % 5, backend="process", num_workers=WORKERS)
        with env:
            oracle.play(5)
        readings.append(usage())
    print(f"{cycles} pools opened and closed")
    require_flat(readings)


def main(argv):
    logging.getLogger("open_spiel_vec").setLevel(logging.ERROR)
    step_under_kills(60 * flags.FLAGS.minutes, np.random.default_rng(flags.FLAGS.seed))
    open_and_close(flags.FLAGS.cycles)


if __name__ == "__main__":
    flags.DEFINE_float("minutes", 10, "How long to step under kills.")
    flags.DEFINE_integer("cycles", 200, "How many pools to open and close.", lower_bound=1)
    flags.DEFINE_integer("seed", 0, "Seeds the moves and the kills.")
    app.run(main)
