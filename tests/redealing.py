"""Checks a kernel's `Redeal` against pyspiel."""

import collections
import functools
import math
import random

import pyspiel

import open_spiel_vec as osv
from open_spiel_vec._pool import seam


@functools.cache
def _pool(game):
    return osv.make(game, engine="kernel", backend="inline")


def played(game, history):
    """It checks each move, since pyspiel takes many illegal ones."""
    state = game.new_initial_state()
    for move in history:
        is_chance = state.is_chance_node()
        assert move in (dict(state.chance_outcomes()) if is_chance else state.legal_actions())
        state.apply_action(move)
    return state


def redealt_histories(state, seeds):
    env = _pool(str(state.get_game()))
    env.reset(states=[state])
    walker, histories = seam.episodes(env, seam.env_ids(env, None)).saved.walker(0), []
    for seed in seeds:
        walker.redeal(state.current_player(), seed)
        histories.append(walker.rewind())
    return histories


def redealt(state, seed):
    return played(state.get_game(), redealt_histories(state, [seed])[0])


def knowledge(state, player):
    """All that the seat has seen. Without an information state: every view and its own moves."""
    game = state.get_game()
    if game.get_type().provides_information_state_string:
        return state.information_state_string(player)
    past, seen = game.new_initial_state(), []
    for move in state.history():
        if past.is_player_node():
            is_own = past.current_player() == player
            seen.append((tuple(past.observation_tensor(player)), move if is_own else None))
        past.apply_action(move)
    return (*seen, tuple(state.observation_tensor(player)))


def view(state, player):
    has_recall = state.get_game().get_type().provides_information_state_tensor
    return (state.information_state_tensor if has_recall else state.observation_tensor)(player)


def decisions(game, episodes, choose=None, seed=0):
    """The states of random games in which a player moves. `choose(state, rng)` may steer them."""
    rng = random.Random(seed)
    for _ in range(episodes):
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                move = rng.choices(*zip(*state.chance_outcomes(), strict=True))[0]
            else:
                yield state.clone()
                move = choose(state, rng) if choose else rng.choice(state.legal_actions())
            state.apply_action(move)


def check_redeals(game, episodes=3, choose=None, every=1):
    """A redeal is legal, looks the same to the mover, and depends on nothing that is hidden."""
    states, changed = list(decisions(pyspiel.load_game(game), episodes, choose))[::every], 0
    for seed, state in enumerate(states):
        other, player = redealt(state, 2 * seed), state.current_player()
        assert other.current_player() == player
        assert other.legal_actions() == state.legal_actions()
        assert view(other, player) == view(state, player)
        assert knowledge(other, player) == knowledge(state, player)
        again = [redealt_histories(each, [2 * seed + 1]) for each in (state, other)]
        assert again[0] == again[1]
        changed += other.history() != state.history()
    assert changed > len(states) / 4


def assert_fits(counts, shares):
    """Pearson's test."""
    assert counts.keys() == shares.keys()
    expected = {key: share * counts.total() / shares.total() for key, share in shares.items()}
    misfit = sum((counts[key] - each) ** 2 / each for key, each in expected.items())
    assert misfit < len(shares) + 5 * math.sqrt(2 * len(shares))


def _world(state):
    """Histories that differ only in the order of a deal are one world."""
    return tuple(tuple(view(state, seat)) for seat in range(state.num_players()))


def _all_like(state):
    """By enumeration: each world that the mover cannot tell from `state`, with its chance."""
    game, player = state.get_game(), state.current_player()
    level, past = [(game.new_initial_state(), 1.0)], game.new_initial_state()
    for move in state.history():
        past.apply_action(move)
        level = [
            (each.child(action), weight * share)
            for each, weight in level
            for action, share in (
                each.chance_outcomes()
                if each.is_chance_node()
                else [(action, 1) for action in each.legal_actions()]
            )
        ]
        level = [pair for pair in level if pair[0].current_player() == past.current_player()]
        if past.is_player_node():
            known = knowledge(past, player)
            level = [pair for pair in level if knowledge(pair[0], player) == known]
    worlds = collections.Counter()
    for each, weight in level:
        worlds[_world(each)] += weight
    return {world: weight / worlds.total() for world, weight in worlds.items()}


def check_distribution(game, episodes=1, every=1, draws=2000):
    """In a small game, each world comes as often as chance would have it."""
    for state in list(decisions(pyspiel.load_game(game), episodes))[::every]:
        shares, counts = _all_like(state), collections.Counter()
        histories = collections.Counter(map(tuple, redealt_histories(state, range(draws))))
        for history, count in histories.items():
            counts[_world(played(state.get_game(), history))] += count
        assert counts.keys() <= shares.keys()
        misfit = sum((counts[world] - draws * p) ** 2 / (draws * p) for world, p in shares.items())
        assert misfit < len(shares) + 5 * math.sqrt(2 * len(shares))  # Pearson's test.
