"""Plays kernels beside pyspiel, and compares every ply.

python tests/exactness.py --plies=20000000 chess go
"""

import collections

import numpy as np
import pyspiel
from absl import app, flags
from open_spiel.python import observation

import open_spiel_vec as osv


def compare(game_string, plies, num_envs=256, seed=0):
    """Returns how often player 0 got each return. For games without chance."""
    game, rng = pyspiel.load_game(game_string), np.random.default_rng(seed)
    observer, endings = observation.make_observation(game), collections.Counter()
    states = [game.new_initial_state() for _ in range(num_envs)]

    def view(state, player):
        observer.set_from(state, player)
        return observer.tensor.tobytes()

    with osv.make(game, num_envs, engine="kernel", observation_type="observation") as env:
        batch = env.reset()
        for _ in range(-(-plies // num_envs)):
            mask = np.zeros_like(batch.legal_mask)
            for i, state in enumerate(states):
                player = state.current_player()
                assert batch.current_player[i] == player, state.history()
                assert batch.info_state[i].tobytes() == view(state, player), state.history()
                mask[i, state.legal_actions()] = True
            wrong = np.flatnonzero((mask != batch.legal_mask).any(axis=1))
            assert not wrong.size, states[wrong[0]].history()
            assert not batch.truncated.any()
            actions = batch.sample_actions(rng)
            batch = env.step(actions)
            finals = iter(batch.final_info_state)
            rows = zip(
                states, actions.tolist(), batch.rewards.tolist(), batch.terminated, strict=True
            )
            for i, (state, action, rewards, terminated) in enumerate(rows):
                state.apply_action(action)
                assert (rewards, terminated) == (state.rewards(), state.is_terminal()), (
                    state.history()
                )
                if terminated:
                    assert next(finals).tobytes() == view(state, 0) + view(state, 1), (
                        state.history()
                    )
                    endings[rewards[0]] += 1
                    states[i] = game.new_initial_state()
    return endings


def main(argv):
    for game in argv[1:] or ["chess", "go"]:
        endings = compare(game, flags.FLAGS.plies, seed=flags.FLAGS.seed)
        print(f"{game}: no difference in {flags.FLAGS.plies:,} plies; returns {dict(endings)}")


if __name__ == "__main__":
    flags.DEFINE_integer("plies", 20_000_000, "How many plies of each game to compare.")
    flags.DEFINE_integer("seed", 0, "Seeds the random moves.")
    app.run(main)
