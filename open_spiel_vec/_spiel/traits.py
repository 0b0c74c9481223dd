"""What kind of game it is, for those who choose how to train on it or how to judge its players."""

import random

import numpy as np
import pyspiel

from open_spiel_vec._spiel import facts, games, loading, own_game
from open_spiel_vec._spiel.own_game import Sides as Sides

MOST_STATES = 100_000
_FAR_TOO_MANY = 10 * MOST_STATES
_MOST_MOVES = 40


def is_turn_based(game: pyspiel.Game) -> bool:
    return bool(game.get_type().dynamics == pyspiel.GameType.Dynamics.SEQUENTIAL)


def needs_bluffing(game: pyspiel.Game) -> bool:
    """Whether good play may have to be random."""
    return games.has_secrets(game) or not is_turn_based(game)


@loading.once_a_game
def _partners(game: pyspiel.Game) -> Sides:
    """Empty if the rules name none. A wrapper keeps the seats of the game inside it."""
    if game.num_players() == 4 and any(each.has_partners for each in facts.of(game).records):
        return (0, 2), (1, 3)
    return next((each.sides for each in own_game.found_in(game)), ())


def is_cooperative(game: pyspiel.Game) -> bool:
    """Whether there is nobody to beat, in a team or alone."""
    is_shared = game.get_type().utility == pyspiel.GameType.Utility.IDENTICAL
    return bool(game.num_players() == 1 or is_shared or len(_partners(game)) == 1)


def sides(game: pyspiel.Game) -> Sides:
    """The seats that play together against others for the whole game.

    Each seat is alone where there are no such partners, and where there is nobody to beat.
    """
    if is_cooperative(game) or not _partners(game):
        return tuple((seat,) for seat in range(game.num_players()))
    return _partners(game)


def has_fixed_sum(game: pyspiel.Game, seen_sums: np.ndarray) -> bool:
    """An own game need not say so, and then the sums of the episodes that were played decide."""
    if game.utility_sum() is None and own_game.found_in(game):
        scale = max(abs(game.min_utility()), abs(game.max_utility()))
        return bool(np.allclose(seen_sums, seen_sums[:1], rtol=0, atol=1e-5 * scale))
    return game.utility_sum() is not None


def is_scored_contest(game: pyspiel.Game) -> bool:
    """Each side earns a score of its own, but the rules say that the highest wins."""
    return any(each.is_contest for each in facts.of(game).records)


def is_contest(game: pyspiel.Game, seen_sums: np.ndarray) -> bool:
    """Whether the aim is to outscore the others, and not only to earn much."""
    return not is_cooperative(game) and (is_scored_contest(game) or has_fixed_sum(game, seen_sums))


def stakes(game: pyspiel.Game, rivalry: float) -> np.ndarray:
    """[P, P]: a seat plays for its own reward, less that share of the mean of its rivals'."""
    are_rivals = np.ones((game.num_players(),) * 2)
    for side in sides(game):
        are_rivals[np.ix_(side, side)] = 0
    shares = are_rivals / are_rivals.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(np.eye(len(shares)) - rivalry * shares, np.float32)


def pays_at_end(game: pyspiel.Game) -> bool:
    """Of a user's own game it is only what some random games showed. No proof may rest on it."""
    return bool(game.get_type().reward_model == pyspiel.GameType.RewardModel.TERMINAL)


def _guessed_histories(game: pyspiel.Game, seed: int) -> int:
    """Knuth's estimate from one random game. It is k times too high at most once in k tries."""
    state, luck, count = game.new_initial_states()[0], random.Random(seed), 1
    while count <= _FAR_TOO_MANY and (actions := state.legal_actions()):
        state.apply_action(luck.choice(actions))
        count *= len(actions)
    return count


def _all_decisions(game: pyspiel.Game) -> list[pyspiel.State] | None:
    # In a game that is written in Python, counting up to the limit would take many seconds.
    if all(_guessed_histories(game, seed) > _FAR_TOO_MANY for seed in range(8)):
        return None
    states, left, found = game.new_initial_states(), MOST_STATES, []
    while states and left > 0:
        state = states.pop()
        actions = state.legal_actions()
        left -= len(actions)
        states += map(state.child, actions)
        if state.is_player_node():
            found.append(state)
    return found if left > 0 else None


def why_unwalkable(game: pyspiel.Game) -> str:
    """Empty if nothing but its size could keep one from listing the game's histories."""
    kind = game.get_type()
    if not is_turn_based(game):
        return "its players do not take turns"
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        return "it does not list its chance outcomes"
    if not kind.provides_information_state_string:
        return "it has no information states"
    return ""


@loading.once_a_game
def why_unlisted(game: pyspiel.Game) -> str:
    """Empty if `decision_states` can list the game."""
    if reason := why_unwalkable(game):
        return reason
    if game.max_game_length() > _MOST_MOVES:
        return f"it can last over {_MOST_MOVES} moves"
    return "" if _all_decisions(game) else f"it has over {MOST_STATES:,} states"


def decision_states(game: pyspiel.Game) -> list[pyspiel.State]:
    """Every state in which a player moves, unless `why_unlisted` gives a reason."""
    return [] if why_unlisted(game) else _all_decisions(game) or []


def rules_digest(game: pyspiel.Game) -> str:
    """What a run stores to know that the rules were edited. Empty for OpenSpiel's own games."""
    return own_game.digest_of(game)


def has_rules(game: pyspiel.Game, stored_digest: str) -> bool:
    return own_game.is_stored_as(rules_digest(game), stored_digest)
