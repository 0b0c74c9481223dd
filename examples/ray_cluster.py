"""Steps games on a running Ray cluster (`ray start --head`), and survives lost nodes."""

import ray

import open_spiel_vec as osv

if not ray.is_initialized():
    ray.init(address="auto")

with osv.make("hearts", 256, seed=0, backend="ray", step_timeout=60, max_restarts=8) as env:
    batch, finished = env.reset(), 0
    for _ in range(150):
        env.send(batch.sample_actions(), batch.env_ids)
        batch = env.recv()
        finished += batch.terminated.sum()
    print(f"{finished} games finished on {len(env.worker_pids)} actors")
