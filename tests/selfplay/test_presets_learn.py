"""Each preset learns: a short seeded run passes a bound that an untrained one is far from."""

import numpy as np
import pytest
from helpers import needs_build
from training import rows_of

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec.selfplay import _presets

pytestmark = [needs_build, pytest.mark.usefixtures("quick"), pytest.mark.timeout(900)]
_WORTH = dict(zip("pnbrq", (1, 3, 3, 5, 9), strict=True))


def mean_return(run):
    """By sampling, against random play. Untrained it is near 0, but 0.6 in go."""
    seats = selfplay.evaluate(run, episodes=200, greedy=False)
    return np.mean([seat.mean_return.mean for seat in seats])


def exploitability_removed(run):
    """As a share of random play's."""
    game = selfplay.load_policy(run).game
    return 1 - selfplay.exploitability(run) / selfplay.exploitability("random", game=game)


def material_lead(run):
    """White's after 30 moves each against random play, counted in pyspiel's position."""
    policy, rng = selfplay.load_policy(run), np.random.default_rng(0)
    with osv.make("chess", 64, seed=0) as env:
        batch = env.reset()
        for _ in range(60):
            shares = policy.weigh(
                batch.info_state, batch.current_player.astype(int), batch.legal_mask
            )
            ours = np.array([rng.choice(len(row), p=row) for row in shares])
            batch = env.step(np.where(batch.current_player == 1, ours, batch.sample_actions(rng)))
        pieces = "".join(str(state).split()[0] for state in env.get_states())
    return sum(_WORTH.get(x.lower(), 0) * (1 if x.isupper() else -1) for x in pieces) / 64


GUARDS = [
    ("ppo", "short_game", "tic_tac_toe", 60_000, mean_return, 0.35),
    ("ppo", "few_moves", "connect_four", 400_000, mean_return, 0.5),
    ("ppo", "open_game", "hex(board_size=5)", 40_000, mean_return, 0.55),
    ("ppo", "bluffing", "kuhn_poker", 100_000, exploitability_removed, 0.5),
    ("ppo", "bluffing_table", "leduc_poker", 400_000, exploitability_removed, 0.7),
    ("ppo", "bluffing_large", "liars_dice", 200_000, exploitability_removed, 0.45),
    ("ppo", "bluffing_large", "dark_hex", 150_000, mean_return, 0.5),
    ("ppo", "large_game", "markov_soccer", 200_000, mean_return, 0.3),
    ("ppo", "tricks", "euchre", 200_000, mean_return, 0.5),
    ("ppo", "counting_tricks", "skat", 150_000, mean_return, 0.04),
    ("ppo", "melds", "gin_rummy", 150_000, mean_return, 10),
    ("ppo", "team", "catch", 80_000, mean_return, 0.6),
    ("ppo", "signalling", "hanabi(players=2,colors=2,hand_size=2)", 200_000, mean_return, 0.6),
    ("ppo", "exploiter", "tic_tac_toe", 80_000, mean_return, 0.25),
    ("ppo", "exploiter_table", "kuhn_poker", 100_000, mean_return, 0.22),
    ("alphazero", "short_game", "tic_tac_toe", 6_000, mean_return, 0.3),
    ("alphazero", "dense", "connect_four", 12_000, mean_return, 0.25),
    ("alphazero", "cells", "hex(board_size=5)", 6_000, mean_return, 0.7),
    ("alphazero", "go", "go(board_size=5,komi=0.5)", 10_000, mean_return, 0.87),
    ("alphazero", "gpu", "tic_tac_toe", 6_000, mean_return, 0.2),
    ("ppo", "chess", "chess", 400_000, material_lead, 8),
]


def test_every_preset_has_a_guard():
    """Those of lookahead have theirs in test_lookahead.py."""
    wanted = {(x, name) for x in ("ppo", "alphazero") for name in _presets.names(x)}
    assert {guard[:2] for guard in GUARDS} == wanted


@pytest.mark.long
@pytest.mark.parametrize(("algorithm", "preset", "game", "steps", "judge", "bound"), GUARDS)
def test_it_learns(algorithm, preset, game, steps, judge, bound, tmp_path):
    options = {"algorithm": algorithm, "steps": steps, "show_progress": False}
    options |= {"opponent": "random"} if "exploiter" in preset else {}
    if preset == "gpu":  # Its own batches would give a short run next to no gradient steps.
        options |= {"preset": preset, "num_envs": 64, "batch_steps": 256, "minibatch_size": 256}
    selfplay.train(game, tmp_path, **options)
    assert selfplay.load_policy(tmp_path).run.preset == preset
    assert judge(tmp_path) > bound


@pytest.mark.long
def test_a_team_learns_to_signal_with_the_general_network_too(tmp_path):
    game = "hanabi(players=2,colors=2,hand_size=2)"
    selfplay.train(game, tmp_path, steps=200_000, network="residual", show_progress=False)
    assert mean_return(tmp_path) > 0.6


@pytest.mark.long
def test_seats_that_cannot_yet_play_a_hand_go_on_bidding(tmp_path):
    """A deal of skat that all three pass has three moves. Without a barrier, no other is left."""
    selfplay.train("skat", tmp_path, steps=400_000, network="scaled_mlp", show_progress=False)
    rows = rows_of(tmp_path)  # The barrier runs out at the end.
    assert float(rows[len(rows) // 2]["episode_length"]) > 3.1
