"""In a large pool, the threads also check actions, copy results, list and sample."""

import pytest
from helpers import needs_build, run_of

import open_spiel_vec as osv
from open_spiel_vec._system import native

pytestmark = [needs_build, pytest.mark.threaded, pytest.mark.sanitized]


@pytest.mark.parametrize(
    ("game", "num_envs"), [("kuhn_poker", 1601), ("goofspiel(num_cards=3)", 801), ("chess", 401)]
)
def test_threads_give_what_pyspiel_and_numpy_give(game, num_envs, monkeypatch):
    options = {"seed": 1, "max_episode_steps": 2}
    ours = run_of(osv.make(game, num_envs, backend="thread", num_workers=3, **options), 3)
    monkeypatch.setattr(native, "module", lambda: None)
    assert ours == run_of(osv.make(game, num_envs, engine="python", backend="inline", **options), 3)


def test_the_first_illegal_action_is_named_whichever_thread_finds_it():
    env = osv.make("tic_tac_toe", 4000, backend="thread", num_workers=3)
    batch = env.step(env.reset().sample_actions(0))
    for wrong in ([3999], [1400, 2700, 3999], [0, 3999]):
        actions = batch.sample_actions(0)
        actions[wrong] = 9
        with pytest.raises(osv.IllegalActionError) as info:
            env.step(actions)
        assert info.value.env_id == wrong[0]
    assert (env.step(batch.sample_actions(0)).episode_lengths == 2).all()
