"""The real mctx, stepping pyspiel, gives the same visits and policies."""

import functools

import numpy as np
import pytest
from helpers import needs_build
from searching import Projection, mid_game

from open_spiel_vec import search

mctx = pytest.importorskip("mctx")
jax = pytest.importorskip("jax")
pytestmark = needs_build


def by_mctx(policy, roots, evaluator, simulations, discount=1.0, **options):
    spec, states = evaluator.spec, list(roots)

    def seen(state):
        logits = np.full(spec.num_actions, np.finfo(np.float32).min)
        if state.is_terminal():
            return np.zeros_like(logits), np.float32(0)
        player, legal = state.current_player(), state.legal_actions()
        scores, values = evaluator.of_views(
            [getattr(state, f"{spec.observation_type}_tensor")(player)]
        )
        logits[legal] = scores[0, legal]
        return logits, values[0, player]

    def move(index, action):
        before = states[index]
        states.append(after := before if before.is_terminal() else before.child(action))
        reward = 0 if before.is_terminal() else after.rewards()[before.current_player()]
        sign = 1 if after.current_player() == before.current_player() else -1
        factor = 0 if after.is_terminal() else sign * discount
        return np.int32(len(states) - 1), np.float32(reward), np.float32(factor), *seen(after)

    def on_host(indices, actions):
        rows = map(move, np.asarray(indices).tolist(), np.asarray(actions).tolist())
        return tuple(map(np.stack, zip(*rows, strict=True)))

    logits, values = map(np.stack, zip(*map(seen, roots), strict=True))
    first = np.arange(len(roots), dtype=np.int32)

    def step(params, key, actions, indices):
        shapes = first, values, values, logits, values
        indices, *output = jax.pure_callback(on_host, shapes, indices, actions)
        names = "reward", "discount", "prior_logits", "value"
        return mctx.RecurrentFnOutput(**dict(zip(names, output, strict=True))), indices

    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=first)
    key, illegal = jax.random.PRNGKey(0), logits < -1e30
    return jax.jit(
        lambda: policy((), key, root, step, simulations, illegal, **options),
        compiler_options={"xla_backend_optimization_level": 0},  # Compiling takes most of the time.
    )()


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.visits, theirs.search_tree.summary().visit_counts)
    np.testing.assert_allclose(ours.policy, theirs.action_weights, atol=2e-4)


@pytest.mark.parametrize(
    ("game", "moves", "simulations"),
    [
        pytest.param("connect_four", 17, 50, marks=pytest.mark.long),
        ("go(board_size=5)", 6, 37),  # More moves than sequential halving begins with.
        ("dots_and_boxes", 5, 64),  # Extra turns.
        ("cliff_walking", 2, 20),  # One player, and rewards on the way.
    ],
)
@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
def test_the_defaults_give_the_same_search(algorithm, game, moves, simulations):
    with mid_game(game, 12, moves) as env:
        evaluator, options = Projection(env.spec), {"simulations": simulations, "noise": False}
        ours = search.Searcher(env, evaluator, algorithm=algorithm, **options).run()
        common = env.get_states(), evaluator, simulations
    if algorithm == "gumbel":
        theirs = by_mctx(mctx.gumbel_muzero_policy, *common, gumbel_scale=0.0)
        np.testing.assert_array_equal(ours.actions, theirs.action)
    else:
        theirs = by_mctx(mctx.muzero_policy, *common, dirichlet_fraction=0.0)
        assert (ours.visits[range(12), ours.actions] == ours.visits.max(axis=1)).all()
    assert_same(ours, theirs)


@pytest.mark.long
def test_the_constants_mean_what_they_do_in_mctx():
    completion = {"value_scale": 0.3, "maxvisit_init": 20.0, "rescale_values": False}
    qtransform = functools.partial(mctx.qtransform_completed_by_mix_value, **completion)
    halving = {"max_num_considered_actions": 5, "discount": 0.9}
    puct = {"pb_c_init": 2.5, "pb_c_base": 10.0, "discount": 0.9}
    with mid_game("othello", 8, 11) as env:
        evaluator = Projection(env.spec)
        ours = functools.partial(search.Searcher, env, evaluator, simulations=40, noise=False)
        common = env.get_states(), evaluator, 40
        assert_same(
            ours(**completion, **halving).run(),
            by_mctx(
                mctx.gumbel_muzero_policy, *common, gumbel_scale=0, qtransform=qtransform, **halving
            ),
        )
        assert_same(
            ours(algorithm="puct", **puct).run(),
            by_mctx(mctx.muzero_policy, *common, dirichlet_fraction=0.0, **puct),
        )
