"""Runs of every format version, damage to them, and writes that fail."""

import errno
import itertools
import json
import os
import pickle
import shutil
import subprocess

import numpy as np
import pytest
from helpers import ROOT, needs_build, needs_linux, script_command
from training import TINY, logged_steps, rows_of, stored, torch

from open_spiel_vec import selfplay
from open_spiel_vec._runs import checkpoint

pytestmark = pytest.mark.usefixtures("quick")
STORED = [
    pytest.param(folder, id=folder.name, marks=[needs_build] * ("alphazero" in folder.name))
    for folder in sorted((ROOT / "tests/data").glob("run-v*"))
    if "lookahead" not in folder.name
]


def first_move(policy):
    state = policy.game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    return list(policy.action_probabilities(state).values())


@pytest.mark.parametrize("original", STORED)
def test_runs_of_every_format_version_open_and_resume(original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "run")
    policy, before = selfplay.load_policy(folder), stored(folder)
    expected = [float(word) for word in (original / "first-move.txt").read_text().split()]
    assert first_move(policy) == pytest.approx(expected, abs=1e-5)
    as_typed = {name: policy.settings[name] for name in ("network", "width")}
    selfplay.train(str(policy.game), folder, steps=policy.steps + 64, resume=True, **as_typed)
    assert logged_steps(folder) == [*logged_steps(original), policy.steps + 64]
    for row, old in zip(rows_of(folder), rows_of(original), strict=False):
        assert row.items() >= old.items()
    assert stored(folder)["adam0"]["step"] > before["adam0"]["step"]
    assert first_move(selfplay.load_policy(folder)) == pytest.approx(expected, abs=0.1)


@needs_build
def test_a_stored_run_that_looks_ahead_plays_as_it_did_and_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/run-v4-lookahead", tmp_path / "run")
    policy, before = selfplay.load_policy(folder), stored(folder)
    assert first_move(policy) == list(map(float, (folder / "first-move.txt").read_text().split()))
    assert selfplay.train(out=folder, steps=policy.steps + 64, resume=True) >= 64
    assert stored(folder)["replay"]["added"] > before["replay"]["added"]


@needs_build
def test_a_released_replay_memory_is_kept_whole(tmp_path):
    import safetensors.torch

    folder = shutil.copytree(ROOT / "tests/data/run-v2-alphazero", tmp_path / "run")
    old = safetensors.torch.load_file(folder / "checkpoint.safetensors")["replay/views"].clone()
    selfplay.train(out=folder, steps=128 + 4, resume=True)  # One more move in its four envs.
    assert torch.equal(stored(folder)["replay"]["views"][:-4], old[1:].flatten(0, 1))


@pytest.mark.parametrize(
    "edit",
    [
        {"root": "cos\nsystem\n(S'true'\ntR."},
        {"root": list(pickle.dumps(1))},
        {"history": [0, 0]},
        {"history": [0, 1, 7]},
        {"history": "01"},
    ],
)
@pytest.mark.parametrize("name", ["run-v2", "run-v3"])
def test_edited_episodes_are_refused_and_nothing_changes(name, edit, tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/data" / name, tmp_path / "run")
    run, groups = checkpoint.load(folder)
    episodes = json.loads(groups["envs"]["json"].numpy().tobytes())
    episodes["snapshot"]["envs"][0]["position"].update(edit)
    groups["envs"]["json"] = torch.tensor(np.frombuffer(json.dumps(episodes).encode(), np.uint8))
    checkpoint.save(folder, run, groups)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(pickle, "loads", lambda *_: pytest.fail("it unpickled"))
    with pytest.raises(selfplay.CheckpointError, match="damaged"):
        selfplay.train(out=folder, steps=run.steps + 64, resume=True)
    assert {name: (folder / name).read_bytes() for name in before} == before


def test_a_failed_write_names_its_file_and_leaves_no_part(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_the_disk(update):
        monkeypatch.setattr(os, "fsync", full if update.steps > 64 else os.fsync)

    with pytest.raises(OSError, match=r"No space.*checkpoint\.safetensors"):
        selfplay.train("kuhn_poker", tmp_path, steps=128, on_update=fill_the_disk, **TINY)
    assert not list(tmp_path.glob("*.partial")) and selfplay.load_policy(tmp_path).steps == 0


@needs_linux
def test_a_run_loads_whole_while_its_checkpoint_is_replaced(tmp_path):
    originals = [ROOT / "tests/data" / name for name in ("run-v3", "run-v2-table")]
    shutil.copy(originals[0] / "checkpoint.safetensors", tmp_path)
    program = """
        import itertools, os, shutil, sys
        for folder in itertools.cycle(sys.argv[1:]):
            shutil.copy(folder + "/checkpoint.safetensors", "new")
            os.replace("new", "checkpoint.safetensors")
    """
    wanted, seen = [checkpoint.load(folder)[0] for folder in originals], []
    with subprocess.Popen([*script_command(tmp_path, program), *originals], cwd=tmp_path) as writer:
        try:
            while sum(a != b for a, b in itertools.pairwise(seen)) < 30 and writer.poll() is None:
                seen.append(wanted.index(checkpoint.load(tmp_path)[0]))
            assert writer.poll() is None
        finally:
            writer.kill()


def test_a_run_resumes_where_chance_deals_what_is_not_listed_as_legal(tmp_path):
    selfplay.train("hearts(pass_cards=false)", tmp_path, steps=64, **TINY)
    steps = logged_steps(tmp_path)[-1]
    selfplay.train("hearts(pass_cards=false)", tmp_path, steps=steps + 1, resume=True)
    assert logged_steps(tmp_path)[-1] > steps
