"""One suite over every pairing of engine and backend."""

import numpy as np
import pyspiel
import pytest
from helpers import ANY_GAME_PAIRINGS, PAIRINGS, SMALL_GO, as_bytes, fields, followed, run_of

import open_spiel_vec as osv


@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize(
    ("autoreset", "players"),
    [("same_step", None), ("next_step", "current"), ("next_step", "all"), ("disabled", None)],
)
def test_episodes_end_and_restart_as_pyspiel_says(pairing, autoreset, players):
    options = {"autoreset": autoreset, "players": players, "max_episode_steps": 12}
    env, oracle = followed(SMALL_GO, 7, **options, **pairing)
    with env:
        assert (env.engine, env.backend) == (pairing["engine"], pairing["backend"])
        oracle.play(40)
        assert oracle.endings == 7 if autoreset == "disabled" else oracle.endings > 14


@pytest.mark.parametrize("pairing", ANY_GAME_PAIRINGS)
@pytest.mark.parametrize(
    ("game", "kind"),
    [("leduc_poker(players=3)", "observation"), ("goofspiel(num_cards=4)", "information_state")],
)
def test_chance_simultaneous_moves_and_both_tensors(pairing, game, kind):
    env, oracle = followed(game, 5, autoreset="next_step", observation_type=kind, **pairing)
    with env:
        expected = getattr(pyspiel.load_game(game), f"{kind}_tensor_shape")()
        assert env.spec.info_state_shape == tuple(expected)
        oracle.play(25)
        assert oracle.endings > 5


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_partial_reset_and_states(pairing):
    env, oracle = followed("othello", 5, **pairing)
    rng = np.random.default_rng(0)
    with env:
        oracle.play(6)
        oracle.reset([4, 1])
        oracle.reset([])
        for state, i in zip(env.get_states([3, 1]), [3, 1], strict=True):
            assert state.history() == oracle.episodes[i].state.history()
            state.apply_action(state.legal_actions()[0])  # It is a copy, so the env stays put.
        oracle.step([oracle.legal_actions(i, rng) for i in range(5)])


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_first_ready_rows_match_pyspiel(pairing):
    env, oracle = followed(SMALL_GO, 9, **pairing)
    rng, seen = np.random.default_rng(0), np.zeros(9)
    with env:
        batch = oracle.reset()
        for size in [3, None, 1, 9, 4, 2] * 8:
            oracle.send(batch.sample_actions(rng), batch.env_ids)
            batch = oracle.recv(size)
            assert len(batch) == size or (size is None and len(batch) >= 1)
            seen[batch.env_ids] += 1
    assert seen.min() >= 8


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_results_never_change_and_writing_to_them_is_harmless(pairing):
    env, oracle = followed("othello", 40, **pairing)
    rng, kept = np.random.default_rng(0), []
    with env:
        batch = oracle.reset()
        for step in range(12):
            if step % 3:
                kept += [(batch.info_state[5:7], batch.info_state[5:7].copy())]
                kept += [(array, array.copy()) for array in fields(batch).values() if step == 4]
            else:
                for array in fields(batch).values():
                    array[...] = 1
            if step == 7:
                oracle.reset([5, 6])
            batch = oracle.step([oracle.legal_actions(i, rng) for i in range(40)])
    assert all(np.array_equal(*pair) for pair in kept)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_views_are_shared_and_outlive_the_pool(pairing):
    env, oracle = followed("othello", 4, copy=False, **pairing)
    with env:
        first = oracle.reset()
        first.legal_mask[...] = True
        with pytest.raises(osv.IllegalActionError):
            env.step([0] * 4)
        last = oracle.step(first.sample_actions(0))
        assert np.shares_memory(first.info_state, last.info_state)
        before = as_bytes(last)
    del env, oracle
    assert as_bytes(last) == before


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_an_illegal_action_moves_no_env(pairing):
    env, oracle = followed("chess", 3, **pairing)
    with env:
        legal = int(oracle.reset().legal_actions[0])
        for bad in (0, -1, 4674, 4700, 2**31 + legal, 2**63, 2**64 + legal, -(2**70)):
            with pytest.raises(osv.IllegalActionError, match=f"{bad} .* player 1 in env 2") as info:
                env.step([legal, legal, bad])
            assert info.value.legal_actions == oracle.episodes[2].state.legal_actions()
        oracle.step([legal] * 3)


@pytest.mark.parametrize("pairing", ANY_GAME_PAIRINGS)
def test_a_seed_gives_one_run_everywhere(pairing):
    with osv.make("backgammon", 5, seed=3, engine="python", backend="inline") as reference:
        expected = run_of(reference)
    with osv.make("backgammon", 5, seed=3, **{**pairing, "num_workers": 3}) as env:
        assert run_of(env) == expected
        assert run_of(env) != expected
        env.reset(seed=3)
        again = run_of(env)
        env.reset(seed=3)
        assert run_of(env) == again


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_start_positions_keep_their_history(pairing):
    game = pyspiel.load_game("chess")
    shuffled = game.new_initial_state()
    for move in ["Nf3", "Nf6", "Ng1", "Ng8", "Nf3", "Nf6", "Ng1"]:
        shuffled.apply_action(shuffled.parse_move_to_action(move))
    ending = game.new_initial_state("8/8/8/4k3/8/8/4P3/4K3 b - - 17 40")
    env, oracle = followed("chess", 3, **pairing)
    with env:
        oracle.reset()
        batch = oracle.reset([2, 0, 1], states=[shuffled, ending, None])
        actions = batch.sample_actions(0)[[1, 2, 0]]
        actions[2] = shuffled.parse_move_to_action("Ng8")
        assert oracle.step(actions).terminated.tolist() == [False, False, True]
        assert len(shuffled.history()) == 7
        (state,) = env.get_states([0])
        assert str(state) == str(oracle.episodes[0].state)
        oracle.reset([1], states=[state])

        finished = shuffled.child(actions[2])
        foreign = pyspiel.load_game("go").new_initial_state()
        for bad, words in [(finished, "terminal"), (foreign, "another game"), ("e4", "State")]:
            with pytest.raises(osv.UsageError, match=words):
                env.reset([0, 1], states=[shuffled, bad])
        rng = np.random.default_rng(0)
        oracle.step([oracle.legal_actions(i, rng) for i in range(3)])


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_misuse_is_refused_at_once(pairing):
    env, oracle = followed("othello", 4, **pairing)
    with env:
        with pytest.raises(osv.UsageError, match="reset"):
            env.step([19] * 4)
        oracle.reset()
        with pytest.raises(osv.UsageError, match="0 steps are pending"):
            env.recv()
        oracle.send([19, 19], [2, 0])
        for misuse, words in [
            (lambda: env.recv(3), "2 steps are pending"),
            (lambda: env.recv(0), "batch_size"),
            (lambda: env.recv(timeout=-1), "timeout"),
            (lambda: env.send([19, 19], [1, 2]), "env 2 has a step in flight"),
            (lambda: env.send([19, 19], [1, 1]), "repeated"),
            (lambda: env.send([19], [4]), "no env 4"),
            (lambda: env.send([19], [-1]), "no env -1"),
            (lambda: env.step([19] * 4), "in flight"),
            (lambda: env.reset(), "in flight"),
            (lambda: env.get_states([0]), "in flight"),
        ]:
            with pytest.raises(osv.UsageError, match=words):
                misuse()
        oracle.reset([1, 3])
        assert sorted(oracle.recv(2).env_ids) == [0, 2]
    with pytest.raises(osv.UsageError, match="closed"):
        env.reset()


@pytest.mark.parametrize("pairing", ANY_GAME_PAIRINGS)
def test_an_episode_that_chance_alone_ends_is_reported_by_the_next_step(pairing):
    env, oracle = followed("first_sealed_auction", 2, autoreset="next_step", **pairing)
    tied = oracle.game.new_initial_state()
    for action in (5, 5, 2, 2):
        tied.apply_action(action)
    with env:
        assert oracle.reset(states=[tied, tied]).current_player.tolist() == [-4, -4]
        batch = oracle.step([-1, -1])
        assert batch.terminated.all() and batch.rewards.any()
        oracle.step([-1, -1])


@pytest.mark.parametrize("pairing", [each for each in PAIRINGS if "python" not in each.id])
@pytest.mark.parametrize("game", ["chess", "go"])
def test_rows_that_are_written_past_the_caches_are_the_same(pairing, game):
    """Masks of 4,674 bytes begin at 32 places in a cache line, and every one is in the first 40."""
    with osv.make(game, 1400, **pairing) as large:
        small, batch = osv.make(game, 40, engine="python", backend="inline"), large.reset()
        small.reset()
        for step in range(6):
            actions = batch.sample_actions(step)
            batch, expected = large.step(actions), small.step(actions[:40])
            assert np.array_equal(batch.info_state[:40], expected.info_state)
            assert np.array_equal(batch.legal_mask[:40], expected.legal_mask)
        assert batch.legal_mask.sum() == len(batch.legal_actions)
