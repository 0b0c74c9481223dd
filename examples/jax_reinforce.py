"""Policy gradient on catch. Each update, with its games, is one call of a jitted function."""

import jax
import jax.numpy as jnp

from open_spiel_vec.adapters.jax import JaxBatch, JaxEnv

MOVES, UPDATES = 9, 200  # Every episode of catch has nine moves.
env = JaxEnv("catch", num_envs=256, seed=0)
Weights = list[jax.Array]


def log_policy(weights: Weights, batch: JaxBatch) -> jax.Array:
    logits = jax.nn.relu(batch.info_state @ weights[0]) @ weights[1]
    return jax.nn.log_softmax(jnp.where(batch.legal_mask, logits, -1e9))


@jax.jit
def update(weights: Weights, key: jax.Array) -> tuple[Weights, jax.Array]:
    def move(batch: JaxBatch, key: jax.Array) -> tuple[JaxBatch, tuple[JaxBatch, jax.Array]]:
        actions = jax.random.categorical(key, log_policy(weights, batch))
        return env.step(actions), (batch, actions)

    last, steps = jax.lax.scan(move, env.reset(), jax.random.split(key, MOVES))
    seen, actions = steps
    returns = last.episode_returns[:, 0]

    def gain(weights: Weights) -> jax.Array:
        chosen = jnp.take_along_axis(log_policy(weights, seen), actions[..., None], axis=-1)
        return (chosen[..., 0] * (returns - returns.mean())).mean()

    slopes = jax.grad(gain)(weights)
    return [each + 3 * slope for each, slope in zip(weights, slopes, strict=True)], returns.mean()


first, second, *keys = jax.random.split(jax.random.key(0), 2 + UPDATES)
weights = [
    0.5 * jax.random.normal(first, (env.spec.info_state_size, 128)),
    0.01 * jax.random.normal(second, (128, env.spec.num_actions)),
]
with env:
    for key in keys:
        weights, mean_return = update(weights, key)
print("mean return:", mean_return)
