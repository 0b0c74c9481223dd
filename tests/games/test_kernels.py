"""The kernels beside pyspiel: random play, and positions built for each rule."""

import sys

import numpy as np
import pyspiel
import pytest
from exactness import compare, kinds_of, played_by
from helpers import KERNEL_GAMES, NEXT_ENGINE, ROOT, followed, needs_build, run, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
CHESS = pyspiel.load_game("chess")
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
# From the Chess Programming Wiki's "Perft Results".
PERFT = [
    ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", 4, 197_281),
    (KIWIPETE, 3, 97_862),
    ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 4, 43_238),
    ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 3, 9_467),
    ("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 3, 62_379),
    ("r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", 3, 89_890),
]
BEYOND_THE_KERNEL = "rights that the kernel cannot hold"
POSITIONS = {
    "castling": KIWIPETE,
    "black castles": "r3k2r/8/8/8/8/8/8/R3K2R b KQkq - 0 1",
    "castling through check": "r3k2r/8/8/3Q4/8/5q2/8/R3K2R w KQkq - 0 1",
    "promotions": "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 1",
    "white promotions": "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N w - - 0 1",
    "en passant uncovers check": "8/8/8/K2pP2r/8/8/8/4k3 w - d6 0 1",
    "en passant takes the checker": "8/8/8/2k5/3Pp3/8/8/4K3 b - d3 0 1",
    "en passant square with no taker": "4k3/8/8/8/4P3/8/8/4K3 b - e3 0 1",
    "mate on the hundredth ply": "7k/8/6K1/8/8/8/8/R7 w - - 99 80",
    "stalemate": "7k/8/6K1/8/8/8/8/5Q2 w - - 0 1",
    "down to bare kings": "8/8/8/3k4/8/8/3q4/4K3 w - - 0 1",
    "down to one knight": "8/8/8/3k4/8/8/3q4/4K2N w - - 0 1",
    "two knights play on": "n7/8/8/3k4/8/8/3q4/4K2N w - - 0 1",
    "bishops on one colour": "1b6/8/8/3k4/8/8/3q4/2B1K3 w - - 0 1",
    "bishops on both colours": "b7/8/8/3k4/8/8/3q4/2B1K3 w - - 0 1",
    BEYOND_THE_KERNEL: "1r2k3/8/8/8/8/8/8/1R2K3 w Qq - 0 1",
}


@pytest.mark.parametrize(
    ("game", "plies"),
    [
        ("chess", 10_000),
        ("othello", 4_000),
        ("tic_tac_toe", 4_000),
        ("connect_four", 10_000),
        ("hex", 4_000),
        ("kuhn_poker", 1_000),
        ("leduc_poker", 2_000),
        ("hex(num_rows=8,num_cols=16)", 3_000),
        ("hex(num_rows=5,num_cols=2)", 1_000),
        ("hex(board_size=8)", 3_000),
        ("go", 6_000),
        ("go(board_size=19,handicap=5,komi=0.5,max_game_length=60)", 3_000),
        ("go(board_size=17,handicap=9,max_game_length=40)", 2_000),
        ("go(board_size=9,handicap=1,komi=-3.0)", 6_000),
        ("go(board_size=5,komi=0.0,max_game_length=1)", 500),
        *((f"go(board_size={size})", max(2_000, 16 * size * size)) for size in range(2, 19)),
    ],
)
def test_random_play_matches(game, plies):
    endings = compare(game, plies // 2, 4) + compare(game, plies // 2, 4, seed=1, packed=True)
    assert sum(endings.values()) > 0
    if game in ("go(board_size=2)", "go(board_size=3)"):
        assert endings[0.0] > 0  # With a komi of 7.5, only a repeated position draws.


def test_the_portable_instruction_set_matches():
    command = [
        sys.executable,
        ROOT / "tests/exactness.py",
        "--plies=3000",
        "chess",
        "go",
        "othello",
        "shogi",
    ]
    assert run(command, env={"OPEN_SPIEL_VEC_SIMD": "portable"}).stdout.count("no difference") == 4


@pytest.mark.parametrize(("fen", "depth", "expected"), PERFT)
def test_perft(fen, depth, expected):
    root, paths = CHESS.new_initial_state(fen), np.zeros((1, 0), int)
    for _ in range(depth):
        with osv.make("chess", len(paths), engine="kernel", autoreset="disabled") as env:
            batch = env.reset(states=[root] * len(paths))
            assert set(played_by(env)) == {"kernel"}
            for moves in paths.T:
                batch = env.step(moves)
        paths = np.c_[paths.repeat(np.diff(batch.legal_offsets), axis=0), batch.legal_actions]
    assert len(paths) == expected


@pytest.mark.parametrize("name", POSITIONS)
def test_every_move_from_a_built_position(name):
    state = CHESS.new_initial_state(POSITIONS[name])
    actions = state.legal_actions()
    env, oracle = followed("chess", len(actions), engine="kernel")
    oracle.reset(states=[state] * len(actions))
    assert set(played_by(env)) == {"python" if name == BEYOND_THE_KERNEL else "kernel"}
    batch, rng = oracle.step(actions), np.random.default_rng(0)
    for _ in range(6):
        batch = oracle.step(batch.sample_actions(rng))


def test_every_value_of_the_clock():
    fens = [f"4k3/8/8/8/8/8/8/R3K3 w - - {clock} 70" for clock in range(100)]
    env, oracle = followed("chess", 100, engine="kernel")
    batch = oracle.reset(states=list(map(CHESS.new_initial_state, fens)))
    assert set(played_by(env)) == {"kernel"}
    assert oracle.step(batch.sample_actions(0)).terminated.sum() == 1


@pytest.mark.parametrize(
    ("fen", "plies_to_draw"),
    [
        ("4k3/8/8/8/8/8/4P3/R3K3 w - - 0 1", 9),
        ("4k3/8/8/8/3p4/8/4P3/R3K3 w - - 0 1", 10),
        ("3k4/8/8/8/3p4/8/4P3/R2RK3 w - - 0 1", 10),  # The pawn that could take is pinned.
    ],
)
def test_repetition_counts_en_passant_only_beside_an_enemy_pawn(fen, plies_to_draw):
    env, oracle = followed("chess", 1, engine="kernel")
    oracle.reset(states=[CHESS.new_initial_state(fen)])
    assert played_by(env) == ["kernel"]
    file = "e" if fen.startswith("4k") else "d"
    moves = ["e4", *[f"K{file}7", "Ra2", f"K{file}8", "Ra1"] * 3]
    for move in moves[:plies_to_draw]:
        state = oracle.episodes[0].state
        san = "Raa1" if move == "Ra1" and file == "d" else move
        batch = oracle.step([state.parse_move_to_action(san)])
    assert batch.terminated[0] and oracle.endings == 1


def test_ko_is_masked_until_a_pass():
    _, oracle = followed("go(board_size=5)", 1, engine="kernel")
    oracle.reset()
    for action in [1, 2, 5, 8, 11, 12, 7, 6]:
        batch = oracle.step([action])
    assert not batch.legal_mask[0, 7]
    oracle.step([25])
    assert oracle.step([24]).legal_mask[0, 7]


@pytest.mark.parametrize("kind", ["observation", "information_state"])
@pytest.mark.parametrize("game", ["kuhn_poker", "leduc_poker"])
def test_poker_matches_and_deals_as_the_bridge_does(game, kind):
    options = {"seed": 0, "observation_type": kind, "players": "all", "backend": "inline"}
    env, oracle = followed(game, 32, engine="kernel", **options)
    oracle.play(200)
    half_dealt = oracle.game.new_initial_state().child(1)
    oracle.reset([0, 1], states=[half_dealt, env.get_states([5])[0]])
    assert played_by(env)[:2] == ["kernel"] * 2
    kernel, bridge = (
        osv.make(game, 500, engine=name, **options) for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel) == run_of(bridge)


@pytest.mark.parametrize("game", ["chess", "connect_four", "hex", "kuhn_poker", "leduc_poker"])
def test_tensors_stay_within_their_bounds(game):
    env = osv.make(game, 64, observation_type="observation", autoreset="next_step")
    batch, rng = env.reset(), np.random.default_rng(0)
    for _ in range(400):
        batch = env.step(batch.sample_actions(rng))
        for views in (batch.info_state, batch.final_info_state):
            assert ((env.spec.low <= views) & (views <= env.spec.high)).all()
    assert np.isfinite(env.spec.high).all()


@pytest.mark.parametrize(
    "game",
    ["chess(chess960=true)", "connect_four(rows=5)", "hex(swap=true)", "kuhn_poker(players=3)"],
)
def test_parameters_that_no_kernel_covers_go_to_the_bridge(game):
    assert osv.make(game).engine == NEXT_ENGINE


def test_a_state_that_its_moves_do_not_describe_leaves_the_kernel():
    env, oracle = followed("leduc_poker", 1, engine="kernel")
    state = oracle.game.new_initial_state().child(0).child(1)
    state.set_private_cards([4, 5])
    assert (env.reset(states=[state]).info_state[0] == state.information_state_tensor(0)).all()
    assert played_by(env) == ["python"]


@pytest.mark.parametrize("game", KERNEL_GAMES)
def test_every_kernel_writes_packed_rows_directly(game):
    for kind in kinds_of(pyspiel.load_game(game)):
        env = osv.make(game, packed=True, observation_type=kind)
        assert env.engine == "kernel" and env._pool.backend._engine.compiled.packs_directly


@pytest.mark.parametrize("game", ["chess", "chess(chess960=true)"])
def test_a_replayed_chess_state_is_the_one_that_pyspiel_reaches(game):
    env, oracle = followed(game, 3, seed=0, autoreset="disabled")
    oracle.play(150)
    for ours, episode in zip(env.get_states(), oracle.episodes.values(), strict=True):
        theirs = episode.state
        assert (
            ours.serialize() == theirs.serialize()
            and ours.legal_actions() == theirs.legal_actions()
        )
        assert [each.player for each in ours.full_history()] == [
            each.player for each in theirs.full_history()
        ]
        assert ours.num_repetitions(ours) == theirs.num_repetitions(theirs)
