"""Games with globals, hidden generators, borrowed names and other traps."""

import numpy as np
import open_spiel.python.games  # noqa: F401
import pyspiel
import pytest
from helpers import ENGINES, followed, run, run_of, script_command
from open_spiel.python import rl_environment
from oracle import all_tensors

import open_spiel_vec as osv

# Without the second, glibc keeps small freed blocks as they were.
SPOIL_FREED_MEMORY = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
SIZES = {
    **dict.fromkeys(["havannah", "y", "hex", "dark_hex", "quoridor", "hive"], (4, 8, 5)),
    **dict.fromkeys(["go", "cursor_go", "phantom_go"], (5, 9)),
    **dict.fromkeys(["dark_chess", "kriegspiel", "rbc"], (4, 8)),
}


def matrix_game(payoff):
    return pyspiel.create_matrix_game([[payoff, 0], [0, 1]], [[0, 1], [1, 0]])


def test_boards_of_several_sizes_share_a_process(tmp_path):
    source = f"""
        import open_spiel_vec as osv
        for name, sizes in {SIZES}.items():
            pools, unrelated = [], osv.make("nim", engine="python")
            unrelated.reset()
            for size in sizes:
                env = osv.make(f"{{name}}(board_size={{size}})", 2, backend="inline")
                pools.append([env, env.reset()])
                for pool in pools * 5:
                    pool[1] = pool[0].step(pool[1].sample_actions(0))
                    pool[0].get_states()
        print("done")
    """
    assert run(script_command(tmp_path, source), env=SPOIL_FREED_MEMORY).stdout == "done\n"


def test_states_that_came_first_survive_the_import_and_every_pool(tmp_path):
    source = """
        import pyspiel

        def finish(state):
            while not state.is_terminal():
                state.apply_action(state.legal_actions()[0])
            return state.returns()

        def main():
            early = pyspiel.load_game("havannah(board_size=4)").new_initial_state()
            expected = finish(early.clone())
            import open_spiel_vec as osv

            osv.make("hearts", 2).reset()
            small = osv.make("havannah(board_size=4)", backend="inline")
            small.reset(states=[early])
            with osv.make("havannah", num_workers=1) as large:
                print(large.backend, large.step(large.reset().sample_actions(0)).episode_lengths)
            try:
                osv.make("havannah", backend="inline")
            except osv.UnsupportedGameError as error:
                print("globals" in str(error))
            small.step([0])
            # No variable holds this one while its pool is made.
            late, pool = pyspiel.load_game("y").new_initial_state(), osv.make("y", backend="inline")
            pool.reset(states=[late])
            print(finish(early) == expected, finish(late) == finish(pool.get_states()[0]))

        if __name__ == "__main__":
            main()
    """
    printed = run(script_command(tmp_path, source), env=SPOIL_FREED_MEMORY).stdout
    assert printed == "process [1]\nTrue\nTrue True\n"


def test_a_second_twixt_board_is_kept_out_of_the_process(tmp_path):
    source = """
        import open_spiel_vec as osv
        first = osv.make("twixt", backend="inline")
        batch = first.reset()
        second = osv.make("twixt(board_size=12)")
        second.reset()
        for call in (second.get_states, lambda: osv.make("twixt(board_size=12)", backend="inline")):
            try:
                call()
            except osv.VecError as error:
                print("globals" in str(error))
        for _ in range(60):
            batch = first.step(batch.sample_actions(0))
    """
    assert run(script_command(tmp_path, source), env=SPOIL_FREED_MEMORY).stdout == "True\nTrue\n"


@pytest.mark.parametrize("backend", ["inline", "process"])
@pytest.mark.parametrize(
    "game",
    [
        "restricted_nash_response(game=python_kuhn_poker())",
        "restricted_nash_response(game=negotiation(),p=0.25)",
        "misere(game=restricted_nash_response(game=python_kuhn_poker()))",
        "zerosum(game=negotiation())",
        "coop_to_1p(game=tiny_hanabi())",
    ],
)
def test_wrappers_play_and_their_states_match_their_rows(game, backend):
    with osv.make(game, 3, seed=0, players="all", backend=backend) as env:
        batch, rng = env.reset(), np.random.default_rng(0)
        for _ in range(8):
            states = env.get_states()
            assert np.array_equal(
                [all_tensors(each, env.spec) for each in states], batch.info_state
            )
            batch = env.step(batch.sample_actions(rng))
        assert np.array_equal(env.reset(states=env.get_states()).info_state, batch.info_state)
        assert env.backend == backend


def test_a_game_that_has_lost_its_parameters_is_refused_by_name():
    with pytest.raises(osv.UnsupportedGameError, match="string instead"):
        osv.make(pyspiel.load_game("restricted_nash_response(game=negotiation())"))


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("name", ["negotiation", "hanabi(random_start_player=true)"])
def test_start_states_of_a_game_with_a_generator_play_alike_everywhere(name, engine):
    def started(**options):
        game = pyspiel.load_game(name)
        starts = [game.new_initial_state() for _ in range(4)]
        for state in starts[2:]:
            while state.is_chance_node():
                state.apply_action(state.legal_actions()[0])
        with osv.make(name, 4, seed=1, players="all", **options) as env:
            batch = env.reset(states=starts)
            for views, state in zip(batch.info_state, env.get_states(), strict=True):
                assert np.array_equal(views, all_tensors(state, env.spec))
            assert np.array_equal(batch.info_state[3], all_tensors(starts[3], env.spec))
            assert not np.array_equal(*batch.info_state[:2])
            return batch.info_state.tobytes(), run_of(env, 5)

    assert started(engine=engine, backend="process") == started(engine="python", backend="inline")


def test_games_built_from_data_are_told_apart():
    with pytest.raises(osv.UsageError, match="another game"):
        osv.make(matrix_game(2)).reset(states=[matrix_game(0.5).new_initial_state()])
    same = osv.make(matrix_game(2)).reset(states=[matrix_game(2).new_initial_state()])
    assert same.is_first.all()
    envs = [rl_environment.Environment(matrix_game(payoff)) for payoff in (2, 7)]
    env = osv.make(envs, backend="inline")
    env.reset()
    assert env.spec.max_utility == 7 and env.step([[0, 0]] * 2).rewards[:, 0].tolist() == [2, 7]

    data = pyspiel.get_kuhn_poker_efg_data()
    poker, other = map(pyspiel.load_efg_game, (data, data.replace("-1.0 1.0", "-0.5 0.5", 1)))
    with pytest.raises(osv.UsageError, match="another game"):
        osv.make(poker).reset(states=[other.new_initial_state()])


@pytest.mark.parametrize("name", ["python_tic_tac_toe", "python_liars_poker"])
def test_a_python_games_tensors_are_read_without_building_states(name, monkeypatch):
    env, oracle = followed(name, 2, backend="inline", autoreset="disabled")
    batch = oracle.play(1)
    monkeypatch.setattr(type(oracle.game), "new_initial_state", None)
    assert env.step(batch.sample_actions(0)).info_state.any()


@pytest.mark.parametrize("workers", [1, 2])
def test_an_observer_that_keeps_values_shows_no_env_anothers(workers):
    name, kind = "python_dynamic_routing", rl_environment.ObservationType.OBSERVATION
    alone = rl_environment.Environment(name, observation_type=kind)
    with osv.make(name, 2, observation_type=kind, backend="process", num_workers=workers) as env:
        batch = env.reset([0])
        for _ in range(2):
            env.send(batch.sample_actions(0), [0])
            batch = env.recv()
        assert env.reset([1]).info_state[0].tolist() == alone.reset().observations["info_state"]
        with pytest.raises(osv.UsageError, match="earlier episodes"):
            env.snapshot()


@pytest.mark.parametrize(
    ("game", "words"),
    [
        ("cached_tree(game=matrix_pd())", "joint moves"),
        ("havannah(board_size=92)", "loses cells"),
        ("coop_to_1p(game=negotiation())", "one chance event for each player"),
    ],
)
def test_what_openspiel_cannot_play_is_refused_at_construction(game, words):
    with pytest.raises(osv.UnsupportedGameError, match=words):
        osv.make(game)
