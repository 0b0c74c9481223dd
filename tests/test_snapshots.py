"""Snapshots, records and ranks. tests/spiel/test_sweep.py checks the first two for every game."""

import pickle

import numpy as np
import pyspiel
import pytest
from beside_sync import seeded
from exactness import played_by
from helpers import ENGINES, PAIRINGS, ROOT, Scripted, followed, kill, needs_build, play
from open_spiel.python import rl_environment
from oracle import Episode, all_tensors

import open_spiel_vec as osv

CHESS = pyspiel.load_game("chess")
ORANGE = "5|4|20|0\n19|19|19|19|19\n19|00|01|43|19\n19|01|01|01|19\n19|19|19|19|19"


def under_way(game, count=4, steps=7, **options):
    env = osv.make(game, count, seed=0, **options)
    return env, play(env, env.reset(), steps)[1]


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_restored_pool_goes_on_as_pyspiel_and_the_original_do(pairing):
    source, batch = under_way("leduc_poker", engine="python", backend="inline")
    snapshot, states = source.snapshot(), source.get_states()
    expected = play(source, batch, 20)[0]
    env, oracle = followed("leduc_poker", 4, **pairing)
    with env:
        env.restore(snapshot)
        own = env.snapshot()
        for again in (own, own, pickle.loads(pickle.dumps(own))):
            assert play(env, env.restore(again), 20)[0] == expected
        assert play(source, source.restore(own), 20)[0] == expected

        restored = env.restore(own)
        oracle.episodes = dict(enumerate(map(Episode, states)))
        for episode, length in zip(oracle.episodes.values(), restored.episode_lengths, strict=True):
            episode.length = length
        oracle.step(restored.sample_actions(0))


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_an_index_forks_envs_and_a_seed_parts_their_streams(pairing):
    env, batch = under_way("leduc_poker", 6, steps=1, players="all", **pairing)
    with env:
        snapshot = env.snapshot([4, 2])
        assert (len(snapshot), len(snapshot[[1, 1, 0]]), len(snapshot[1]), len(snapshot[[]])) == (
            2,
            3,
            1,
            0,
        )
        part = env.restore(snapshot[::-1], [0, 5])
        assert np.array_equal(part.info_state, batch.info_state[[2, 4]])
        assert part.episode_lengths.tolist() == [1, 1] and not part.is_first.any()

        def distinct_futures(**options):
            env.restore(snapshot[np.zeros(6, int)], **options)
            views = np.stack([env.step([1] * 6).info_state for _ in range(12)], axis=1)
            return len({each.tobytes() for each in views})

        assert (distinct_futures(), distinct_futures(seed=1)) == (1, 6)


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize(
    "game",
    [
        "misere(game=negotiation())",
        "hanabi(random_start_player=true)",
        "add_noise(epsilon=1.0,seed=1,game=kuhn_poker())",
        pytest.param(pyspiel.load_game("stones_and_gems", {"grid": ORANGE}), id="stones_and_gems"),
    ],
)
def test_hidden_generators_resume_exactly(game, engine):
    env, batch = under_way(game, engine=engine, backend="inline", steps=9, autoreset="next_step")
    snapshot = env.snapshot()
    expected = play(env, batch, 25)[0]
    assert play(env, env.restore(snapshot), 25)[0] == expected
    with osv.make(game, 4, backend="process", autoreset="next_step") as other:
        other.restore(pickle.loads(pickle.dumps(snapshot)))
        assert play(other, other.restore(other.snapshot()), 25)[0] == expected


@pytest.mark.parametrize("first", ENGINES)
@pytest.mark.parametrize("second", ENGINES)
def test_start_positions_and_their_histories_are_kept(first, second):
    shuffled = CHESS.new_initial_state("4k3/8/8/8/8/8/8/R3K3 w - - 0 1")
    for move in ["Ra2", "Ke7", "Ra1", "Ke8", "Ra2", "Ke7", "Ra1"]:
        shuffled.apply_action(shuffled.parse_move_to_action(move))
    odd = CHESS.new_initial_state("1r2k3/8/8/8/8/8/8/1R2K3 w Qq - 0 1")
    source = osv.make("chess", 2, engine=first, backend="inline")
    source.reset(states=[shuffled, odd])
    env = osv.make("chess", 2, engine=second, backend="inline", record=True)
    for snapshot in (source.snapshot(), pickle.loads(pickle.dumps(source.snapshot()))):
        env.restore(snapshot)
        assert list(map(str, env.get_states())) == [str(shuffled), str(odd)]
        assert played_by(env) == [second, "python" if second == "kernel" else second]
        repeats = shuffled.parse_move_to_action("Ke8")
        batch = env.step([repeats, odd.legal_actions()[0]])
        assert batch.final_histories == [shuffled.child(repeats).history()]


@pytest.mark.parametrize("engine", ENGINES)
def test_ready_made_envs_keep_their_samplers_streams(engine):
    def build():
        return rl_environment.Environment("leduc_poker")

    theirs = seeded(build, 2)
    source = osv.make(seeded(build, 2), engine=engine, backend="inline")
    source.reset()
    env = osv.make("leduc_poker", 2, engine=engine)
    env.restore(pickle.loads(pickle.dumps(source.snapshot())))
    for _ in range(5):
        for reference in theirs:
            reference.reset()
        assert [each.history() for each in env.get_states()] == [
            e.get_state.history() for e in theirs
        ]
        env.reset()


@pytest.mark.parametrize("backend", ["inline", "process"])
def test_what_cannot_be_restored_or_captured_is_refused_and_nothing_changes(backend):
    good = under_way("tic_tac_toe", 2)[0].snapshot()
    envs = [rl_environment.Environment("tic_tac_toe"), Scripted()]
    with osv.make(envs, backend=backend) as env:
        with pytest.raises(osv.UsageError, match="call reset first"):
            env.snapshot()
        env.reset()
        for call, words in [
            (env.snapshot, "env 1 cannot be captured: it is a Scripted"),
            (lambda: env.restore(good), "env 1 cannot take a snapshot"),
            (lambda: env.restore(good, [0]), "holds 2 envs"),
            (lambda: env.restore(under_way("hex", 1)[0].snapshot(), [0]), "another game: hex"),
            (lambda: env.restore(b""), "expected a Snapshot"),
        ]:
            with pytest.raises(osv.UsageError, match=words):
                call()
        assert [state.history() for state in env.get_states()] == [[], []]
        assert len(env.snapshot([0])) == 1
    with osv.make([rl_environment.Environment("negotiation")], backend=backend) as env:
        env.reset()
        with pytest.raises(osv.UsageError, match="pass a seed"):
            env.snapshot()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_snapshot_resumes(version):
    stored = pickle.loads((ROOT / f"tests/data/snapshots-v{version}.pickle").read_bytes())
    for game, (snapshot, present, following) in stored.items():
        env = osv.make(game, players="all")
        views = env.restore(snapshot).info_state[0]
        (state,) = env.get_states()
        assert (state.history(), str(state)) == present
        assert np.array_equal(views, all_tensors(state, env.spec))
        env.reset()
        assert str(env.get_states()[0]) == following
    newer = pickle.dumps(snapshot).replace(b"version\x94K\x02", b"version\x94K\x09")
    with pytest.raises(osv.UsageError, match="upgrade"):
        pickle.loads(newer)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_records_are_pyspiels_histories(pairing):
    env, oracle = followed("tic_tac_toe", 5, record=True, max_episode_steps=7, **pairing)
    with env:
        assert oracle.reset().final_histories == []
        batch = oracle.reset(states=[oracle.game.new_initial_state().child(4)] * 5)
        for _ in range(30):
            oracle.send(batch.sample_actions(0), batch.env_ids)
            batch = oracle.recv(3)
        assert oracle.endings > 8
    with pytest.raises(osv.UsageError, match="record=True"):
        _ = osv.make("chess").reset().final_histories


@needs_build
def test_an_episode_lost_with_its_worker_has_an_empty_record():
    with osv.make("chess", 1, record=True, max_restarts=1) as env:
        batch = env.step(env.reset().sample_actions(0))
        kill(env.worker_pids[0])
        assert env.step(batch.sample_actions(0)).final_histories == [[]]


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_ranks_hold_parts_of_one_seeded_run(pairing):
    def deals(env, **options):
        with env:
            return np.stack(
                [env.reset(**options).info_state, *(env.reset().info_state for _ in range(5))], 1
            )

    whole = deals(osv.make("leduc_poker", 7, seed=2))
    assert np.array_equal(
        deals(osv.make("leduc_poker", 4, seed=2, first_env_id=3, **pairing)), whole[3:]
    )
    assert np.array_equal(
        deals(osv.make("leduc_poker", 2, first_env_id=5, **pairing), seed=2), whole[5:]
    )


def test_a_list_gives_each_env_its_own_seed():
    views = osv.make("hearts", 3).reset(seed=[5, 5, 6]).info_state
    alone = [osv.make("hearts", seed=seed).reset().info_state[0] for seed in (5, 5, 6)]
    assert np.array_equal(views, alone)
    with pytest.raises(osv.UsageError, match="list of 3"):
        osv.make("hearts", 3).reset(seed=[5])
