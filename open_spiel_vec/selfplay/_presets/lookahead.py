"""Lookahead's numbers. docs/lookahead.md gives the reasons."""

import random

import pyspiel

from open_spiel_vec._spiel import traits
from open_spiel_vec._tuned.tuning import Values
from open_spiel_vec.selfplay._presets.task import Family, Task

_LONG, _ENDLESS = 300, 1000
_SAMPLED_MOVES = 60


def _has_long_turns(game: pyspiel.Game) -> bool:
    """Whether a turn of random play takes over two moves on average, in a game of rivals."""
    rng, state, moves, turns = random.Random(0), game.new_initial_state(), 0, 0
    while game.num_players() > 1 and moves < _SAMPLED_MOVES and state.is_player_node():
        seat = state.current_player()
        state.apply_action(rng.choice(state.legal_actions()))
        moves, turns = moves + 1, turns + (state.current_player() != seat)
    return moves > 2 * turns


def _pure_skill(task: Task) -> Values:
    """Where pieces can go back and forth, games are won by captures, which a search must follow."""
    # The discount makes a quick win better than a slow one, or a won game might never end.
    gamma, rate = (0.997, 2e-3) if traits.pays_at_end(task.game) else (1.0, 1e-3)
    # Where results are far apart, many careless episodes at first teach more than a few good ones.
    pace = {"widen_every": 700 * (task.length >= _LONG)}
    # What a capture is worth shows in the moves that are left, long before it shows in results.
    depth = {"simulations": 1, "freedom_weight": 0.03} if task.length > _ENDLESS else {}
    # Half-played turns are judged badly, so where they are many, targets lean on results instead.
    reach = 0.96 if _has_long_turns(task.game) else 0.7
    plain = {"width": 128, "simulations": 0, "td_lambda": reach}
    return {**plain, "learning_rate": rate, "gamma": gamma, **depth, **pace}


def _with_chance(task: Task) -> Values:
    """Chance makes the games differ, and would multiply the cost of a deeper search."""
    plain = {"width": 256, "simulations": 0, "random_moves": 0, "explorations": 0.3, "noise": 0.0}
    # A value travels back a few moves in each round, and old targets would hold up each leg.
    fresh = {"batch_steps": 8192, "replay_steps": 32768}
    # A sum of many rewards varies less than a win or a loss, so targets can look further.
    far = {"td_lambda": 0.85, "learning_rate": 1e-3, "width": 64}
    return {**plain, **fresh, **({} if traits.pays_at_end(task.game) else far)}


def _choose(task: Task) -> str:
    is_pure = task.game.get_type().chance_mode == pyspiel.GameType.ChanceMode.DETERMINISTIC
    return "pure_skill" if is_pure else "with_chance"


FAMILY = Family(_choose, {"pure_skill": _pure_skill, "with_chance": _with_chance})
