import re

import pytest
from helpers import needs_build, needs_linux, run, script_command

from open_spiel_vec._system import machine


@pytest.mark.parametrize(
    ("limit_file", "stat"),
    [
        ("memory.max", "anon 300\nfile 900\nshmem 200"),
        ("memory.limit_in_bytes", "rss 1\nshmem 2\ntotal_rss 300\ntotal_shmem 200"),
    ],
)
def test_a_cgroups_memory_counts_its_descendants_shared_memory(
    tmp_path, monkeypatch, limit_file, stat
):
    (tmp_path / limit_file).write_text("1200")
    (tmp_path / "memory.stat").write_text(stat)
    monkeypatch.setattr(machine, "_cgroup_folders", lambda controller: [tmp_path])
    assert machine.available_memory() == 700


@needs_linux
@needs_build
@pytest.mark.parametrize(
    ("game", "engine", "count"),
    [
        ("gin_rummy", "bridge", 1500),
        ("add_noise(epsilon=1.0,seed=1,game=kuhn_poker())", "bridge", 1500),
        ("kuhn_poker", "kernel", 100_000),
    ],
)
def test_the_memory_estimate_is_near_what_a_pool_takes(tmp_path, game, engine, count):
    source = f"""
        import psutil, open_spiel_vec as osv
        options = dict(engine={engine!r}, backend="inline")
        osv.make({game!r}, **options).reset()
        before = psutil.Process().memory_info().rss
        env = osv.make({game!r}, {count}, **options)
        batch = env.reset()
        for _ in range(3):
            batch = env.step(batch.sample_actions(0))
        print((psutil.Process().memory_info().rss - before) / {count})
        try:
            osv.make({game!r}, 10**10, **options)
        except osv.UnsupportedGameError as error:
            print(error)
    """
    measured, refusal = run(script_command(tmp_path, source)).stdout.splitlines()
    estimate = 100 * float(re.search(r"need ([\d.,]+) TB", refusal)[1].replace(",", ""))
    assert 0.75 < estimate / float(measured) < 2
