import numpy as np
import pytest

import open_spiel_vec as osv
from open_spiel_vec import adapters

jax = pytest.importorskip("jax")
JaxEnv = adapters.jax.JaxEnv


@pytest.fixture(params=["cpu", "gpu"])
def backend(request, monkeypatch):
    """A GPU's way of calling back works on the CPU too."""
    monkeypatch.setattr(jax, "default_backend", lambda: request.param)


def rows(batch):
    arrays = (np.asarray(getattr(batch, name)) for name in adapters.jax.JaxBatch._fields)
    return [(each.dtype, each.shape, each.tobytes()) for each in arrays]


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("leduc_poker", {}),
        ("chess", {"packed": True, "max_episode_steps": 5}),
        ("hanabi", {"players": "all", "autoreset": "next_step"}),
        ("goofspiel(num_cards=3)", {"packed": True}),
        ("kuhn_poker", {"engine": "python", "backend": "process"}),
    ],
)
def test_a_scan_gives_the_rows_of_make(game, options, backend):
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


def test_calls_keep_their_order_when_no_result_links_them(backend):
    def play(seed):
        env.reset(seed=seed)
        for action in (2, 0):
            env.step(np.full(8, action))
        return env.step(np.full(8, 1))

    plain = osv.make("leduc_poker(players=3)", 8)
    with JaxEnv("leduc_poker(players=3)", 8) as env:
        for run, seed in [(jax.jit(play), 3), (play, 2**40)]:
            plain.reset(seed=seed)
            expected = [plain.step(np.full(8, action)) for action in (2, 0, 1)][-1]
            assert rows(run(seed)) == rows(expected)


def test_an_illegal_action_gives_our_message_and_moves_no_env(backend):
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
