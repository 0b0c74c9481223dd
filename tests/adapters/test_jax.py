import collections
import gc

import numpy as np
import pytest
from helpers import needs_build, run, script_command

import open_spiel_vec as osv
from open_spiel_vec import adapters

jax = pytest.importorskip("jax")
JaxEnv = adapters.jax.JaxEnv


def rows(batch):
    arrays = (np.asarray(getattr(batch, name)) for name in adapters.jax.JaxBatch._fields)
    return [(each.dtype, each.shape, each.tobytes()) for each in arrays]


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("chess", {"packed": True, "max_episode_steps": 5}),
        ("hanabi", {"players": "all", "autoreset": "next_step"}),
        ("goofspiel(num_cards=3)", {"packed": True}),
        ("chess", {"backend": "thread", "num_workers": 2}),
        ("kuhn_poker", {"engine": "bridge", "autoreset": "disabled"}),
        ("negotiation", {}),
        ("leduc_poker", {"engine": "python", "backend": "process", "num_workers": 1}),
    ],
)
def test_a_scan_gives_the_rows_of_make(game, options):
    with JaxEnv(game, 5, seed=1, **options) as env, osv.make(game, 5, seed=1, **options) as plain:

        def move(batch, key):
            masks = batch.legal_mask
            masks = env.spec.unpack_mask(masks) if options.get("packed") else masks
            actions = jax.random.categorical(key, jax.numpy.where(masks, 0, -1e9))
            return env.step(actions), (batch, actions)

        keys = jax.random.split(jax.random.key(0), 20)
        _, (seen, actions) = jax.jit(lambda: jax.lax.scan(move, env.reset(), keys))()
        seen, batch = jax.device_get(seen), plain.reset()
        for step, chosen in enumerate(np.asarray(actions)):
            assert rows(jax.tree.map(lambda x, at=step: x[at], seen)) == rows(batch)
            batch = plain.step(chosen)


def test_calls_keep_their_order_when_no_result_links_them():
    def play(seed):
        env.reset(seed=seed)
        jax.debug.callback(lambda: None, ordered=True)  # This has an order of its own.
        for action in (2, 0):
            env.step(np.full(8, action))
        return env.step(np.full(8, 1))

    plain = osv.make("leduc_poker(players=3)", 8)
    with JaxEnv("leduc_poker(players=3)", 8) as env:
        for call, seed in [(jax.jit(play), 3), (play, 2**40)]:
            plain.reset(seed=seed)
            expected = [plain.step(np.full(8, action)) for action in (2, 0, 1)][-1]
            assert rows(call(seed)) == rows(expected)


def test_an_illegal_action_gives_our_message_and_moves_no_env():
    with JaxEnv("tic_tac_toe", 2) as env:
        env.reset()
        env.step([4, 4])
        step = jax.jit(env.step)
        with pytest.raises(jax.errors.JaxRuntimeError, match="action 4 is illegal for player 1"):
            jax.block_until_ready(step(np.array([0, 4])))
        assert step(np.array([0, 0])).episode_lengths.tolist() == [2, 2]
        assert env.step([1, 1]).episode_lengths.tolist() == [3, 3]
        for actions in ([0], [0.0, 1.0]):
            with pytest.raises(osv.UsageError, match=r"shape \(2,\)"):
                env.step(actions)
        for actions in ({0: 2, 1: 3}, {2, 3}, collections.UserDict({0: 2, 1: 3})):
            with pytest.raises(osv.UsageError, match="actions"):
                env.step(actions)


@needs_build
def test_a_compiled_engine_is_stepped_without_python(monkeypatch):
    monkeypatch.setattr(osv.BatchEnv, "step", None)
    with JaxEnv("connect_four", 2) as env:
        with pytest.raises(jax.errors.JaxRuntimeError, match="call reset first"):
            env.step([0, 0])
        env.reset()
        for kind in (np.int8, np.uint32, np.int64):
            with jax.enable_x64():
                assert env.step(np.array([0, 1], kind)).is_first.tolist() == [False] * 2
        with jax.enable_x64(), pytest.raises(jax.errors.JaxRuntimeError, match="action 4294967296"):
            env.step(np.array([0, 2**32]))
        with pytest.raises(jax.errors.JaxRuntimeError, match="-1 is illegal for player 1 in env 1"):
            env.step([0, -1])
        step = jax.jit(env.step).lower(np.array([0, 1])).compile()
        assert step(np.array([0, 1])).episode_lengths.tolist() == [4, 4]
    del env
    gc.collect()
    with pytest.raises(jax.errors.JaxRuntimeError, match="closed"):
        jax.block_until_ready(step(np.array([0, 1])))
    JaxEnv("connect_four").close()  # JAX forgets the error.


def test_a_key_seeds_as_its_words_do():
    key = jax.random.key(5)
    expected = rows(osv.make("hearts", 4, seed=5 << 32).reset())
    with JaxEnv("hearts", 4, seed=key) as env:
        assert rows(env.reset()) == expected != rows(env.reset(seed=jax.random.key(6)))
        for seed in (key, jax.random.PRNGKey(5), np.int64(5 << 32), np.array(5 << 32)):
            assert rows(env.reset(seed=seed)) == expected
        assert rows(jax.jit(env.reset)(seed=key)) == expected
        for seed in (-1, 1.5, True, {1, 2}, jax.numpy.float32(1)):
            with pytest.raises(osv.UsageError, match="seed"):
                env.reset(seed=seed)


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize("culprit", ["callback", "env"])
def test_the_error_of_another_leaves_an_env_and_its_compiled_functions_usable(culprit, is_queued):
    traces = []

    def refuse_nine(actions):
        assert actions[0] != 9, "action 9"
        return actions

    @jax.jit
    def play(ours, theirs):
        traces.append(ours)
        batch = env.step(ours)
        if culprit == "env":
            return other.step(theirs)
        return jax.pure_callback(refuse_nine, theirs, theirs + 0 * batch.env_ids)

    with JaxEnv("tic_tac_toe") as env, JaxEnv("tic_tac_toe") as other:
        env.reset(), other.reset()
        nine = jax.numpy.full(1, 9)
        if is_queued:  # JAX runs a program in the background if its input is not yet there.
            nine = jax.jit(lambda x: (x @ x).min().astype(int)[None] // 100)(np.ones((900, 900)))
        with pytest.raises(jax.errors.JaxRuntimeError, match="action 9"):
            jax.block_until_ready(play(np.array([0]), nine))
        assert env.reset().episode_lengths == 0
        jax.block_until_ready(play(np.array([0]), nine - 1))
        assert env.step([1]).episode_lengths == 2 and len(traces) == 1


def test_sharded_actions_step_each_env_once(tmp_path):
    source = """
        import jax, numpy as np, pytest
        from open_spiel_vec.adapters.jax import JaxEnv

        jax.config.update("jax_num_cpu_devices", 2)
        halves = jax.NamedSharding(jax.make_mesh((2,), ("envs",)), jax.P("envs"))
        with JaxEnv("tic_tac_toe", 2) as env:
            env.reset()
            env.step(actions := jax.device_put(np.array([0, 1]), halves))
            with pytest.raises(jax.errors.JaxRuntimeError, match="illegal"):
                env.step(actions)
            jax.jit(lambda: env.step(np.array([2, 3])), out_shardings=halves)()
            print(jax.jit(env.step)(actions + 4).legal_mask.astype(int).tolist())
    """
    free = [[int(cell not in range(first, 6, 2)) for cell in range(9)] for first in (0, 1)]
    assert run(script_command(tmp_path, source)).stdout == f"{free}\n"
