import collections

import numpy as np
import pyspiel
import pytest
from helpers import ENGINES, run_of
from open_spiel.python import rl_environment

import open_spiel_vec as osv


def deals(game, count, **options):
    with osv.make(game, count, players="all", **options) as env:
        return [view.tobytes() for view in env.reset().info_state]


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("game", ["kuhn_poker", "2048"])
def test_chance_follows_its_probabilities(engine, game):
    count = 12_000
    with osv.make(game, count, seed=0, engine=engine, backend="inline") as env:
        env.reset()
        drawn = collections.Counter(state.history()[0] for state in env.get_states())
    outcomes = dict(pyspiel.load_game(game).new_initial_state().chance_outcomes())
    assert set(drawn) == set(outcomes)
    for outcome, p in outcomes.items():
        assert abs(drawn[outcome] - count * p) < 4.5 * np.sqrt(count * p * (1 - p))


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize(
    "game",
    [
        "hearts",
        "negotiation",
        "misere(game=negotiation())",
        "zerosum(game=misere(game=negotiation(rng_seed=1)))",
        "restricted_nash_response(game=negotiation())",
    ],
)
def test_each_env_has_its_own_deals_and_a_seed_repeats_them(engine, game):
    first = deals(game, 8, seed=5, engine=engine, backend="process", num_workers=2)
    assert len(set(first)) == 8
    assert first[:3] == deals(game, 3, seed=5, engine="python", backend="inline")
    assert not set(first) & set(deals(game, 8, seed=6, engine=engine))
    assert deals(game, 2, engine=engine) != deals(game, 2, engine=engine)


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize(
    "game", ["negotiation", "stones_and_gems", "add_noise(epsilon=1.0,seed=1,game=kuhn_poker())"]
)
def test_hidden_generators_do_not_depend_on_the_workers(engine, game):
    with osv.make(game, 4, seed=1, engine="python", backend="inline") as reference:
        expected = run_of(reference)
        states = list(map(str, reference.get_states()))
    with osv.make(game, 4, seed=1, engine=engine, backend="process", num_workers=2) as env:
        assert run_of(env) == expected
        assert list(map(str, env.get_states())) == states


def test_a_seed_overrides_the_samplers_of_ready_made_envs():
    envs = [rl_environment.Environment("hearts") for _ in range(3)]
    assert deals(envs, 3, seed=2) == deals("hearts", 3, seed=2)


def test_sample_actions_is_uniform_over_the_legal_ones():
    with osv.make("chess", 4000) as env:
        drawn = collections.Counter(env.reset().sample_actions(0).tolist())
    assert sorted(drawn) == pyspiel.load_game("chess").new_initial_state().legal_actions()
    assert all(abs(count - 200) < 60 for count in drawn.values())
