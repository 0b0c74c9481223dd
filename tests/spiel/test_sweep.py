"""Every registered game either matches pyspiel or is refused with a reason."""

import functools
import pickle

import open_spiel.python.games
import open_spiel.python.mfg.games  # noqa: F401
import pyspiel
import pytest
from beside_sync import play_beside_sync
from helpers import ENGINES, followed, needs_bridge, play, run_of
from open_spiel.python import rl_environment
from open_spiel.python.mfg.algorithms import distribution
from open_spiel.python.policy import UniformRandomPolicy
from oracle import all_tensors

import open_spiel_vec as osv
from open_spiel_vec._spiel import pickling

WRAPPED_OR_TUNED = [
    "add_noise(epsilon=1.0,seed=1,game=kuhn_poker())",
    "cached_tree(game=kuhn_poker())",
    "chess(chess960=true)",
    "coop_to_1p(game=tiny_hanabi())",
    "goofspiel(players=3,num_cards=4,imp_info=true)",
    "kuhn_poker(players=4)",
    "hanabi(random_start_player=true)",
    "misere(game=negotiation())",
    "misere(game=tic_tac_toe())",
    "oh_hell(players=4,num_cards_per_suit=5)",
    "repeated_game(stage_game=matrix_rps(),num_repetitions=4)",
    "restricted_nash_response(game=kuhn_poker(),p=0.3)",
    "start_at(game=tic_tac_toe(),history=0;3)",
    "turn_based_simultaneous_game(game=goofspiel(num_cards=4))",
    "turn_based_simultaneous_game(game=python_iterated_prisoners_dilemma())",
    "universal_poker(betting=limit,raiseSize=100 100,maxRaises=2 2)",
    "zerosum(game=matrix_pd())",
]
SLOW_STEPS = {"bridge_uncontested_bidding": 4, "bridge": 25}  # They solve double-dummy problems.
GAMES = [*pyspiel.registered_names(), *WRAPPED_OR_TUNED]
# rl_environment starts these, but what it returns breaks their own metadata.
LYING = {"chat_game", "crossword", "python_dynamic_routing"}
NOT_FOR_THREADS = [
    *("add_noise", "bridge_uncontested", "cached_tree", "colored_trails", "gomoku", "kriegspiel"),
    *("negotiation", "random_start_player", "stones_and_gems", "twixt"),
]


def cases(games):
    return [pytest.param(game, marks=[pytest.mark.long] * (game in SLOW_STEPS)) for game in games]


@functools.cache
def plays_in_rl_environment(game):
    try:
        env = rl_environment.Environment(game)
        return game not in LYING and len(env.reset().observations["info_state"][0]) > 0
    except Exception:
        return False


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("game", cases(GAMES))
def test_game_matches_or_is_refused(game, engine):
    engine = "auto" if "python_" in game else engine
    try:
        env, oracle = followed(
            game,
            1,
            engine=engine,
            backend="inline",
            autoreset="next_step",
            players="all",
            seed=0,
            record=True,
        )
    except osv.UnsupportedGameError as refusal:
        assert game.partition("(")[0] in str(refusal)
        assert not plays_in_rl_environment(game)
        return
    with env:
        oracle.play(SLOW_STEPS.get(game, 120))


@pytest.mark.parametrize("game", cases(sorted(set(GAMES) - LYING)))
def test_packed_rows_and_snapshots_lose_nothing(game):
    if not plays_in_rl_environment(game):
        pytest.skip("rl_environment cannot play it")
    steps, provided = 1 if game in SLOW_STEPS else 20, pyspiel.load_game(game).get_type()
    options = {"backend": "inline", "players": "all", "autoreset": "next_step"}
    for kind in ("observation", "information_state"):
        if not getattr(provided, f"provides_{kind}_tensor"):
            continue
        env, oracle = followed(game, 1, packed=True, observation_type=kind, seed=0, **options)
        batch = oracle.play(2 * steps)
        other = osv.make(game, packed=True, observation_type=kind, engine="python", **options)
        restored = other.restore(pickle.loads(pickle.dumps(env.snapshot())))
        assert restored.info_state.tobytes() == batch.info_state.tobytes()
        assert play(other, restored, steps)[0] == play(env, batch, steps)[0]


@pytest.mark.parametrize("game", cases(sorted(set(GAMES) - LYING)))
def test_time_steps_match_sync_vector_env(game):
    if not plays_in_rl_environment(game):
        pytest.skip("rl_environment cannot play it")
    # Without a seed, each such Game draws its first players from the system's entropy.
    game = game.replace("random_start_player=true", "random_start_player=true,seed=5")
    play_beside_sync(
        lambda: rl_environment.Environment(game),
        2,
        min(12, SLOW_STEPS.get(game, 12)),
        backend="inline",
    )


@pytest.mark.parametrize("game", sorted(set(GAMES) - LYING - set(SLOW_STEPS)))
def test_states_survive_sending_and_serve_as_start_positions(game):
    if not plays_in_rl_environment(game):
        pytest.skip("rl_environment cannot play it")
    env, oracle = followed(game, 1, backend="inline", autoreset="next_step", players="all", seed=0)
    batch = oracle.play(3)
    (sent,) = pickling.loads(pickling.dumps(env.get_states()))
    original = oracle.episodes[0].state
    assert sent.history() == original.history()
    assert (all_tensors(sent, env.spec) == batch.info_state[0]).all()
    if not sent.is_terminal():
        assert (oracle.reset(states=[sent]).legal_mask == batch.legal_mask).all()


@needs_bridge
@pytest.mark.parametrize("game", cases(sorted(set(GAMES) - LYING)))
def test_threads_change_nothing(game):
    if not plays_in_rl_environment(game):
        pytest.skip("rl_environment cannot play it")
    options = {"seed": 0, "engine": "bridge", "backend": "thread", "num_workers": 3}
    if game == "bridge" or "python_" in game or any(name in game for name in NOT_FOR_THREADS):
        with pytest.raises(osv.UnsupportedGameError, match=r"across threads|written in Python"):
            osv.make(game, 48, **options)
        return
    threaded = osv.make(game, 48, **options)
    with threaded:
        inline = osv.make(game, 48, seed=0, engine="bridge", backend="inline")
        assert run_of(threaded, 12) == run_of(inline, 12)


@pytest.mark.parametrize("name", ["mfg_crowd_modelling", "python_mfg_crowd_modelling"])
def test_mean_field_games_come_as_environments(name):
    game = pyspiel.load_game(name)
    crowd = distribution.DistributionPolicy(game, UniformRandomPolicy(game))

    def build():
        return rl_environment.Environment(game, mfg_distribution=crowd, mfg_population=0)

    play_beside_sync(build, 2, 25)
    with pytest.raises(osv.UnsupportedGameError, match="mfg_distribution"):
        osv.make(name)
    theirs, ours = build(), build()
    theirs.seed(1), ours.seed(1)
    with osv.make([ours]) as env:
        assert env.reset().info_state[0].tolist() == theirs.reset().observations["info_state"][0]
        assert env.step([1]).rewards[0] == pytest.approx(theirs.step([1]).rewards)
        if name.startswith("python"):
            sent = pickling.loads(pickling.dumps(env.get_states()))[0]
            assert (sent.history(), sent.rewards()) == (
                theirs.get_state.history(),
                theirs.get_state.rewards(),
            )
