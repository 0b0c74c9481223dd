"""Packed rows. tests/spiel/test_sweep.py checks them for every game."""

import importlib.util
import json

import numpy as np
import open_spiel.python.games  # noqa: F401
import pyspiel
import pytest
from helpers import (
    ANY_GAME_PAIRINGS,
    ENGINES,
    PAIRINGS,
    ROOT,
    SMALL_GO,
    Scripted,
    followed,
    run,
    script_command,
)
from open_spiel.python import rl_environment
from oracle import Oracle, same_bytes, tensor

import open_spiel_vec as osv
from open_spiel_vec._spiel import specs
from open_spiel_vec._spiel.catalog import known_games, layouts

STORED = json.loads((ROOT / "tests/data/packed-v1.json").read_text())
# Between them, these have every kind of run.
MIXED = ["chess", "crazyhouse", "oware", "mancala", "2048", "hanabi"]


def late_rows(game):
    """Packed rows, and pyspiel's own tensors and masks for them."""
    env, rng = osv.make(game, 6, seed=0, packed=True, backend="inline"), np.random.default_rng(0)
    batch = env.reset()
    for _ in range(25):
        batch = env.step(batch.sample_actions(rng))
    states = env.get_states()
    views = np.stack([tensor(state, state.current_player(), env.spec) for state in states])
    return env.spec, batch, views, np.array([state.legal_actions_mask() for state in states], bool)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_packed_rows_match_pyspiel(pairing):
    env, oracle = followed(SMALL_GO, 5, packed=True, autoreset="next_step", **pairing)
    with env:
        batch = oracle.play(40)
        oracle.send(batch.sample_actions(0)[[4, 1]], [4, 1])
        assert oracle.recv(2).legal_mask.shape == (2, 2) and oracle.endings > 5


@pytest.mark.parametrize("pairing", ANY_GAME_PAIRINGS)
def test_a_simultaneous_game_packs_each_seat(pairing):
    env, oracle = followed("goofspiel(num_cards=9)", 3, packed=True, **pairing)
    with env:
        assert oracle.play(12).legal_mask.shape == (3, 2, 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_value_of_the_chess_clock(engine):
    env, oracle = followed("chess", 100, engine=engine, packed=True, backend="inline")
    fens = [f"4k3/8/8/8/8/8/8/R3K3 w - - {clock} 70" for clock in range(100)]
    oracle.step(
        oracle.reset(states=list(map(oracle.game.new_initial_state, fens))).sample_actions(0)
    )
    assert env.spec.packed_size <= 200


def test_a_custom_env_keeps_its_floats():
    envs = [Scripted(), rl_environment.Environment("tic_tac_toe")]
    with osv.make(envs, packed=True, backend="process", num_workers=2) as env:
        Oracle(env, "tic_tac_toe").play(12)
        assert env.spec.packed_size == 4 * 27


@pytest.mark.parametrize("game", MIXED)
def test_numpy_packs_and_unpacks_any_leading_axes(game):
    spec, batch, views, masks = late_rows(game)
    assert same_bytes(spec.pack(views), batch.info_state)
    assert same_bytes(spec.unpack(batch.info_state[0]), views[0])
    assert same_bytes(
        spec.unpack(batch.info_state.reshape(2, 3, -1)[:, ::2]), views.reshape(2, 3, -1)[:, ::2]
    )
    assert same_bytes(spec.unpack(batch.info_state[:0]), views[:0])
    assert same_bytes(spec.unpack_mask(batch.legal_mask), masks)


@pytest.mark.parametrize("game", MIXED)
def test_torch_unpacks_on_the_tensors_own_device(game):
    torch = pytest.importorskip("torch")
    spec, batch, views, masks = late_rows(game)
    rows, mask = torch.from_numpy(batch.info_state), torch.from_numpy(batch.legal_mask)
    for unpack in (spec.unpack, torch.compile(spec.unpack, backend="eager", fullgraph=True)):
        assert same_bytes(unpack(rows[None]).numpy(), views[None])
    assert same_bytes(spec.unpack(rows[1]).numpy(), views[1])
    assert same_bytes(spec.unpack(rows[:0]).numpy(), views[:0])
    assert same_bytes(spec.unpack_mask(mask).numpy(), masks)
    # A meta tensor has no data, so any trip through the host would raise.
    assert spec.unpack(rows.to("meta")).is_meta and spec.unpack_mask(mask.to("meta")).is_meta


@pytest.mark.gpu
@pytest.mark.parametrize("game", MIXED)
def test_a_gpu_unpacks_pyspiels_tensors_bit_for_bit(game):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    spec, batch, views, masks = late_rows(game)
    rows, mask = (torch.from_numpy(x).cuda() for x in (batch.info_state, batch.legal_mask))
    for unpack in (spec.unpack, torch.compile(spec.unpack, fullgraph=True)):
        assert (ours := unpack(rows)).is_cuda and same_bytes(ours.cpu().numpy(), views)
    assert same_bytes(spec.unpack_mask(mask).cpu().numpy(), masks)


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_jax_unpacks_inside_jit(tmp_path):
    # JAX starts threads, which would make the forks of later tests unsafe.
    source = f"""
        import sys, jax, numpy as np
        sys.path.insert(0, {str(ROOT / "tests")!r})
        from test_packed import MIXED, late_rows, same_bytes
        for game in MIXED[:4:3]:
            spec, batch, views, masks = late_rows(game)
            ours = jax.jit(spec.unpack)(batch.info_state[None])
            assert isinstance(ours, jax.Array) and same_bytes(np.array(ours), views[None])
            assert same_bytes(np.array(jax.jit(jax.vmap(spec.unpack))(batch.info_state)), views)
            assert same_bytes(np.array(jax.jit(spec.unpack_mask)(batch.legal_mask)), masks)
    """
    run(script_command(tmp_path, source), env={"JAX_PLATFORMS": "cpu"})


@pytest.mark.parametrize(
    ("at", "value"), [(0, 0.5), (3, -0.0), (960, 0.3), (961, 1 / 101), (5, np.nan)]
)
def test_a_value_that_does_not_fit_is_refused(at, value):
    spec, views = osv.make("chess").spec, np.zeros(1280, np.float32)
    views[at] = value
    with pytest.raises(osv.UsageError, match=f"value {at} .* does not fit"):
        spec.pack(views)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_refuses_a_value_that_does_not_fit(engine, monkeypatch):
    wrong = known_games.RECORDS["leduc_poker"]._replace(observation=layouts.bits)
    monkeypatch.setitem(known_games.RECORDS, "leduc_poker", wrong)
    options = {"observation_type": "observation", "engine": engine, "backend": "inline"}
    env = osv.make("leduc_poker", 3, packed=True, **options)
    env.reset()
    with pytest.raises(osv.WorkerError, match=r"env 1 .*value 14 .* does not fit"):
        env.step([1, 2, 1])


def test_rows_of_the_wrong_kind_are_refused():
    spec = osv.make("chess").spec
    for rows in (np.zeros(spec.packed_size, np.float32), np.zeros(9, np.uint8), [0] * 107):
        with pytest.raises(osv.UsageError, match="cannot unpack"):
            spec.unpack(rows)
    with pytest.raises(osv.UsageError, match="last axis"):
        spec.pack(np.zeros(9))


def test_every_layout_of_version_1_still_stands():
    for key, layout in STORED["layouts"].items():
        game, kind = key.split()
        assert specs.of_game(pyspiel.load_game(game), kind).packed_layout == layout, key


@pytest.mark.parametrize("stored", STORED["rows"], ids=lambda stored: stored["game"])
def test_stored_rows_of_version_1_unpack(stored):
    spec, state = (
        osv.make(stored["game"]).spec,
        pyspiel.load_game(stored["game"]).new_initial_state(),
    )
    for action in stored["history"]:
        state.apply_action(action)
    row, mask = (np.frombuffer(bytes.fromhex(stored[name]), np.uint8) for name in ("row", "mask"))
    assert same_bytes(spec.unpack(row), tensor(state, state.current_player(), spec))
    assert spec.unpack_mask(mask).nonzero()[0].tolist() == state.legal_actions()
