"""Devices other than the CPU. torch's `meta` device refuses to mix with it, just as a GPU does."""

import copy
import json

import numpy as np
import pytest
from helpers import needs_build
from searching import mid_game
from training import GENERAL_NETWORKS, SEARCHING, SMALL, Noisy, rows_of, stored, torch

from open_spiel_vec import search, selfplay
from open_spiel_vec._networks.evaluator import Evaluator
from open_spiel_vec._players import decisions
from open_spiel_vec.cli import main
from open_spiel_vec.selfplay._ppo import actor, positions
from open_spiel_vec.selfplay._run import planning, session

pytestmark = needs_build
GAME, META = "mnk(m=2,n=3,k=2)", torch.device("meta")
NETWORKS = [*GENERAL_NETWORKS, Noisy]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
# With "cpu:0" a test checks only itself.
DEVICES = [pytest.param("cuda", marks=needs_gpu), pytest.param("cpu:0", marks=pytest.mark.long)]
CLOSE = {"atol": 2e-3, "rtol": 2e-3, "check_device": False}  # Convolutions may use TF32.
# Between them, these have every algorithm, every tuned network, memory and opponents.
RUNS = [
    *("chess", "backgammon", "2048", "connect_four", "kuhn_poker", "leduc_poker", "liars_dice"),
    *("dark_hex", "goofspiel", "hanabi", "hearts", "oh_hell", "skat", "gin_rummy", "dou_dizhu"),
    "chess --algorithm=ppo",
    "connect_four --algorithm=alphazero",
    "go(board_size=5) --algorithm=alphazero",
    "leduc_poker --network=recurrent",
    "leduc_poker --opponent=past",
    "euchre --opponent=random",
]


@pytest.fixture
def learners(monkeypatch, tmp_path):
    """One on the CPU, which can play, and its twin on `meta`."""

    def build(**options):
        plan = selfplay.train(GAME, tmp_path, **options)
        setup, network = plan.setup._replace(device=META), copy.deepcopy(plan.network).to(META)
        return plan.algorithm(plan.network, plan.settings, plan.setup), plan.algorithm(
            network, plan.settings, setup
        )

    monkeypatch.setattr(session, "run", lambda request, ranks, _: planning.new(request, ranks))
    return build


def assert_it_learns_there(learner, minibatch):
    learner.network.train()
    logged = learner._backward(minibatch)
    assert all(each.is_meta for each in [*logged.values(), learner._step(), minibatch.info_state])
    learner._follow(0.5)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("merges", [False, True])
def test_ppo_unpacks_samples_and_learns_on_the_device(network, merges, learners):
    here, there = learners(network=network, merge_positions=merges, magnet=1, barrier=1, **SMALL)
    rollout, spec = here.actor().play(64, bool), here.spec
    sent = positions.Positions(rollout.positions, spec, META)
    assert actor.sample(sent.outputs(there.network)[0], sent.sent(rollout.places)).is_meta
    assert_it_learns_there(there, next(there._minibatches(rollout)))


@pytest.mark.parametrize("network", NETWORKS)
def test_alphazero_judges_packed_leaves_and_learns_on_the_device(network, learners):
    here, there = learners(network=network, **SEARCHING)
    with mid_game(GAME, 3, 1, packed=True, players="all") as env:
        batch = env.restore(env.snapshot())
    leaves = search.Leaves(batch.info_state, batch.legal_mask, batch.current_player, batch.env_ids)
    for every_seat in (False, True):
        logits, values = Evaluator(here.game, here.spec, there.policy, every_seat)(leaves)
        assert logits.is_meta and values.is_meta and values.shape == (3, 2)
    memory = here.actor().play(32, bool).replay
    assert_it_learns_there(there, there._minibatch(memory, 8, np.random.default_rng(0)))


def assert_its_export_moves(run, device, *arrays):
    main(["export", str(run)])
    exported, inputs = torch.export.load(run / "policy.pt2").module(), [*map(torch.tensor, arrays)]
    on_cpu = exported(*inputs)
    moved = exported.to(device)(*(each.to(device) for each in inputs))
    torch.testing.assert_close(moved, on_cpu, **CLOSE)


@pytest.mark.gpu
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [SMALL, SEARCHING], ids=["ppo", "alphazero"])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_gpu_gives_the_cpus_results(network, options, device, tmp_path, quick):
    options = options | {"network": network, "steps": 64}
    selfplay.train(GAME, tmp_path, device=device, **options)
    assert selfplay.train(out=tmp_path, resume=True, steps=128) == 64
    assert selfplay.train(out=tmp_path, resume=True, steps=192, device=device) == 64
    with mid_game(GAME, 8, 1, packed=True) as env:
        batch, spec = env.restore(env.snapshot()), env.spec
    leaves = search.Leaves(batch.info_state, batch.legal_mask, batch.current_player, batch.env_ids)
    outputs = [selfplay.load_evaluator(tmp_path, device=x)(leaves) for x in ("cpu", device)]
    torch.testing.assert_close(*outputs, **CLOSE)
    views, masks = spec.unpack(batch.info_state), spec.unpack_mask(batch.legal_mask)
    assert_its_export_moves(tmp_path, device, views, masks, batch.current_player.astype(int))


@pytest.mark.gpu
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("words", RUNS)
def test_a_default_run_moves_between_devices_and_plays_alike_on_both(words, device, tmp_path):
    main(["train", *words.split(), f"--out={tmp_path}", "--steps=1000", f"--device={device}"])
    for each in ("cpu", device):
        steps = selfplay.load_policy(tmp_path).steps + 1000
        assert selfplay.train(out=tmp_path, resume=True, steps=steps, device=each)
    here, there = (selfplay.load_policy(tmp_path, device=each) for each in ("cpu", device))
    with mid_game(here.game, 8, 1) as env:
        turn = decisions(env.restore(env.snapshot()))
    inputs = turn.info_state, turn.players.astype(int), turn.legal_mask
    torch.testing.assert_close(*(each.judge(*inputs) for each in (here, there)), **CLOSE)
    if words in ("chess", "dark_hex", "hanabi", "hearts", "gin_rummy"):
        assert_its_export_moves(tmp_path, device, turn.info_state, turn.legal_mask, inputs[1])
    if words in ("2048", "hearts", "skat", "connect_four --algorithm=alphazero"):
        assert selfplay.evaluate(there, episodes=1, search=True, simulations=2)


@pytest.mark.gpu
@pytest.mark.parametrize("device", DEVICES)
def test_a_gpu_learns_from_recorded_games(device, tmp_path):
    record = {"game": "tic_tac_toe", "actions": [4, 0, 1, 2, 7]}
    (file := tmp_path / "games.jsonl").write_text(json.dumps(record))
    selfplay.train(out=tmp_path / "run", records=file, held_out=0, steps=50_000, device=device)
    policy = selfplay.load_policy(tmp_path / "run", device=device)
    assert policy.action_probabilities(policy.game.new_initial_state())[4] > 0.9


@pytest.mark.gpu
@needs_gpu
@pytest.mark.timeout(600)
@pytest.mark.parametrize("ranks", [1, 2])
def test_gpus_learn_kuhn_poker_as_the_cpu_does(ranks, tmp_path):
    if torch.cuda.device_count() < ranks:
        pytest.skip("each rank needs a GPU")
    selfplay.train("kuhn_poker", tmp_path, steps=500_000, device="cuda", ranks=ranks)
    assert selfplay.exploitability(tmp_path) < 0.1 and rows_of(tmp_path)
    assert ("envs.1" in stored(tmp_path)) == (ranks == 2)
