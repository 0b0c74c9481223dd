"""Starts each env from a position of its own."""

import pyspiel

import open_spiel_vec as osv

game = pyspiel.load_game("chess")
mate_in_one = game.new_initial_state("7k/8/6K1/8/8/8/8/R7 w - - 0 1")
sicilian = game.new_initial_state()
for move in ("e4", "c5"):
    sicilian.apply_action(sicilian.parse_move_to_action(move))

with osv.make(game, num_envs=3) as env:
    batch = env.reset(states=[mate_in_one, sicilian, None])  # None is the usual start.
    actions = batch.sample_actions()
    actions[0] = mate_in_one.parse_move_to_action("Ra8")
    batch = env.step(actions)
    print("rewards of the finished game:", batch.rewards[batch.terminated].tolist())
    print("env 1 is at", env.get_states([1])[0])
