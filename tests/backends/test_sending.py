"""What reaches a worker process, under each start method."""

import multiprocessing
import sys
from multiprocessing import synchronize

import pyspiel
import pytest
from helpers import needs_linux, run, script_command
from open_spiel.python import rl_environment
from oracle import Oracle

import open_spiel_vec as osv

START_METHODS = multiprocessing.get_all_start_methods()


class Talker(rl_environment.Environment):
    def __init__(self, queue, pipe, counter, lock, shared):
        super().__init__("tic_tac_toe")
        self.channels = queue, pipe, counter, lock, shared

    def step(self, actions):
        queue, pipe, counter, lock, shared = self.channels
        with lock:
            counter.value += 1
            pipe.send(actions[0])
        queue.put(actions[0])
        shared.append(actions[0])
        return super().step(actions)


@pytest.mark.parametrize("method", [*START_METHODS, None])
@pytest.mark.portable
def test_envs_share_what_their_factory_captured(method):
    context = multiprocessing.get_context(method)
    (ours, theirs), queue = context.Pipe(), context.Queue()
    counter, lock = context.Value("i"), context.Lock()
    with context.Manager() as manager:
        shared = manager.list()
        factories = [lambda: Talker(queue, theirs, counter, lock, shared)] * 3
        with osv.make(factories, start_method=method, num_workers=2) as env:
            assert env.backend == "process"
            oracle = Oracle(env, "tic_tac_toe")
            oracle.reset()
            oracle.step([2, 4, 6])
            assert sorted(queue.get(timeout=5) for _ in range(3)) == [2, 4, 6] == sorted(shared)
            assert sorted(ours.recv() for _ in range(3)) == [2, 4, 6] and counter.value == 3


@pytest.mark.parametrize("method", START_METHODS)
def test_a_script_with_no_guard_registers_its_own_game(tmp_path, method):
    source = f"""
        import multiprocessing, pyspiel, open_spiel_vec as osv
        from open_spiel.python import rl_environment
        from open_spiel.python.games import kuhn_poker as kuhn

        facts = dict(dynamics=0, chance_mode=0, information=0, utility=0, reward_model=0)
        TYPE = pyspiel.GameType(
            short_name="mine", long_name="Mine", max_num_players=2, min_num_players=2,
            provides_information_state_string=True, provides_information_state_tensor=True,
            provides_observation_string=True, provides_observation_tensor=True,
            **{{fact: getattr(kuhn._GAME_TYPE, fact) for fact in facts}})

        class State(kuhn.KuhnPokerState):
            def returns(self):
                return [self.stake * value for value in super().returns()]

        class Mine(kuhn.KuhnPokerGame):
            def __init__(self, params=None):
                pyspiel.Game.__init__(self, TYPE, kuhn._GAME_INFO, params or {{}})
                self.stake = 10
            def new_initial_state(self):
                state = State(self)
                state.stake = self.stake
                return state

        pyspiel.register_game(TYPE, Mine)
        print("ran once")
        build = lambda: rl_environment.Environment("mine")
        for source in ("mine", Mine(), [build] * 2, [build(), build()]):
            with osv.make(source, 2, backend="process", start_method={method!r}) as env:
                assert env.backend == "process"
                env.reset()
                env.step([1, 1])
                states = env.get_states()
                assert all(type(state) is State and state.history()[2:] == [1] for state in states)
                assert env.step([0, 0]).rewards.tolist() == [[10, -10]] * 2
                env.reset(states=states)
                assert env.step([0, 0]).terminated.all()
        assert multiprocessing.get_start_method(allow_none=True) is None
    """
    done = run([*script_command(tmp_path, source)])
    assert (done.stdout, done.stderr) == ("ran once\n", "")


def test_python_dash_c_works():
    source = "import open_spiel_vec as o; print(len(o.AsyncVectorEnv('chess', 3).reset()))"
    assert run([sys.executable, "-c", source]).stdout == "3\n"


@pytest.mark.parametrize(
    "game",
    [
        pyspiel.load_efg_game(pyspiel.get_kuhn_poker_efg_data()),
        pyspiel.create_matrix_game(
            "matrix_pd", "", ["a", "b"], ["a", "b"], [[1, 2], [3, 4]], [[5, 6], [7, 8]]
        ),
    ],
    ids=["efg", "borrowed-name"],
)
def test_a_game_built_from_data_runs_in_process_with_one_warning(game):
    with pytest.warns(RuntimeWarning, match="built from data") as warned:
        env = osv.make(game, 2, backend="process", start_method="spawn", autoreset="next_step")
    assert len(warned) == 1 and env.backend == "inline"
    Oracle(env, game, "next_step").play(10)


@needs_linux
@pytest.mark.skipif("fork" not in START_METHODS, reason="needs fork")
def test_a_game_built_from_data_is_forked_where_that_is_safe(tmp_path):
    source = """
        import pyspiel, open_spiel_vec as osv
        from open_spiel.python import rl_environment
        game = pyspiel.load_efg_game(pyspiel.get_kuhn_poker_efg_data())
        envs = osv.AsyncVectorEnv([rl_environment.Environment(game) for _ in range(2)])
        view = envs.reset()[1].observations["info_state"][0]
        assert view.tolist() == envs.get_states()[1].information_state_tensor(0)
        print(envs.backend)
    """
    done = run(script_command(tmp_path, source))
    assert (done.stdout, done.stderr) == ("process\n", "")


def test_parameters_arrive_unrounded():
    game = pyspiel.load_game("deep_sea", {"unscaled_move_cost": 0.0123456789012345})
    with osv.make(game, 2, backend="process") as env:
        Oracle(env, game).play(12)


def test_two_twixt_boards_get_their_own_processes():
    with osv.make("twixt") as usual, osv.make("twixt(board_size=5)") as small:
        assert [env.reset().info_state.shape[1] for env in (usual, small)] == [576, 180]


@pytest.mark.skipif("fork" not in START_METHODS, reason="needs fork")
def test_a_lock_of_the_fork_context_never_reaches_a_spawned_worker(monkeypatch):
    """Python before 3.11.5 pickles one without complaint, as here, and the worker then crashes."""

    def unchecked(lock):
        held = lock._semlock
        return held.handle, held.kind, held.maxvalue, held.name

    monkeypatch.setattr(synchronize.SemLock, "__getstate__", unchecked)
    env = rl_environment.Environment("tic_tac_toe")
    queue = multiprocessing.get_context("fork").Queue()
    env.tell = queue.put
    with osv.make([env], backend="process") as pool:
        pool.env_method("tell", "here")
        assert pool.backend == "process" and queue.get(timeout=5) == "here"
