"""Checks that `redeal` and `describe` use nothing that the player cannot know."""

import random
import time
from collections.abc import Iterator

import numpy as np
import pyspiel

from open_spiel_vec._spiel import games
from open_spiel_vec.cli._check.moves import Fault, apply, draw, options_in

_TRIES, _FEW_WORLDS, _MANY_WORLDS = 8, 3, 100
_MOST_STANDARD_ERRORS = 7


def _path(game: pyspiel.Game, rng: random.Random) -> Iterator[tuple[pyspiel.State, list[int]]]:
    state = game.new_initial_state()
    while not state.is_terminal():
        yield state.clone(), (move := draw(state, rng))
        apply(state, move)


def _twin(path: list[tuple[pyspiel.State, list[int]]], rng: random.Random) -> pyspiel.State | None:
    """The path's last state after one other move, if its mover has seen nothing of that."""
    player, at = path[-1][0].current_player(), rng.randrange(len(path) - 1)
    twin, old = path[at][0].clone(), path[at][1]
    if twin.current_player() == player or (new := draw(twin, rng)) == old:
        return None
    apply(twin, new)
    for state, move in path[at + 1 :]:
        if twin.current_player() != state.current_player():
            return None
        is_own = state.current_player() == player
        if is_own and twin.observation_tensor(player) != state.observation_tensor(player):
            return None
        if state is path[-1][0]:
            break
        if twin.is_chance_node() and move == new and move[0] not in twin.legal_actions():
            move = old  # Two cards change places.
        if any(legal and a not in legal for a, legal in zip(move, options_in(twin), strict=True)):
            return None
        apply(twin, move)
    return twin


def _worlds(state: pyspiel.State, count: int) -> np.ndarray:
    """What the seats see in each of so many redeals, at once and after a random ending."""
    rows, seats = [], range(state.num_players())
    for rng in map(random.Random, range(count)):
        world = state.resample_from_infostate(state.current_player(), rng.random)
        views = list(map(world.observation_tensor, seats))
        while not world.is_terminal():
            apply(world, draw(world, rng))
        rows.append(
            np.concatenate([*views, *map(world.observation_tensor, seats), world.returns()])
        )
    return np.array(rows)


def _are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    error = np.sqrt((one.var(axis=0) + other.var(axis=0)) / len(one))
    return bool((abs(one.mean(axis=0) - other.mean(axis=0)) <= _MOST_STANDARD_ERRORS * error).all())


def verify(game: pyspiel.Game, count: int, seconds: float, rng: random.Random) -> str:
    """The plain form itself checks that a redeal keeps the player's tensor and legal actions."""
    deadline, can_redeal = time.monotonic() + seconds, "redeal" in games.own_methods(game)
    positions, pairs, is_repeatable = 0, 0, True
    for _ in range(count):
        if time.monotonic() > deadline:
            break
        path = list(_path(game, rng))
        decisions = [at for at, (state, _) in enumerate(path) if at and state.is_player_node()]
        if not decisions:
            continue
        path, positions = path[: rng.choice(decisions) + 1], positions + 1
        player = (state := path[-1][0]).current_player()
        worlds = _worlds(state, _FEW_WORLDS * can_redeal)
        if not (twin := next(filter(None, (_twin(path, rng) for _ in range(_TRIES))), None)):
            continue
        pairs += 1
        both = (
            f"in {game}, player {player} sees the same tensors after the moves {state.history()} "
            f"and {twin.history()}, but"
        )
        if (text := twin.observation_string(player)) != state.observation_string(player):
            raise Fault(f"{both} `describe` differs:\n{state.observation_string(player)}\n{text}")
        if not np.array_equal(worlds, _worlds(twin, len(worlds))):
            is_repeatable = False
            if not _are_alike(_worlds(state, _MANY_WORLDS), _worlds(twin, _MANY_WORLDS)):
                raise Fault(
                    f"{both} `redeal` keeps some of what differs, so a search would know it"
                )
    remark = (
        "; but the same draws give other worlds in some pairs, so one seed can give a search other "
        "moves there. Sort what is hidden before you shuffle it"
    )
    found = (
        f"kept in {positions:,} positions, and in {pairs:,} pairs that the mover cannot tell apart"
    )
    return found if is_repeatable else found + remark
