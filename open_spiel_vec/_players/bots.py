"""Tells OpenSpiel's bots of the game that is being played."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import NamedTuple

import pyspiel

from open_spiel_vec import UsageError


class _Move(NamedTuple):
    before: pyspiel.State
    actions: list[int]


def _replay(state: pyspiel.State, history: list[int]) -> list[_Move] | None:
    """Plays on to the end of `history`. None if a move is illegal, which some games abort on."""
    moves, at = [], len(state.history())
    while at < len(history):
        is_joint = state.is_simultaneous_node()
        actions = history[at : at + (state.num_players() if is_joint else 1)]
        moves.append(_Move(state.clone(), actions))
        if is_joint:
            legal = map(state.legal_actions, range(len(actions)))
            if any(own and a not in own for a, own in zip(actions, legal, strict=True)):
                return None
            state.apply_actions(actions)
        elif actions[0] in state.legal_actions():
            state.apply_action(actions[0])
        else:
            return None
        at += len(actions)
    return moves


def _appearance(state: pyspiel.State) -> list[object]:
    recall = state.get_game().get_type().provides_information_state_tensor
    view = state.information_state_tensor if recall else state.observation_tensor
    return [state.current_player(), *map(view, range(state.num_players()))]


def _games(game: pyspiel.Game) -> Iterator[pyspiel.Game]:
    yield game
    # A generator inside the Game has moved on since the deal. A new Game starts from its seed.
    with contextlib.suppress(pyspiel.SpielError):
        yield pyspiel.load_game(game.get_type().short_name, game.get_parameters())


def _opening(state: pyspiel.State) -> list[_Move] | None:
    """The moves from the game's start to `state`, or None if its history leads elsewhere."""
    for game in _games(state.get_game()):
        replayed = game.new_initial_state()
        moves = _replay(replayed, state.history())
        if moves is None or replayed.current_player() != state.current_player():
            continue
        if _appearance(replayed) == _appearance(state):
            return moves
    return None


class SeatedBot:
    """One bot in one seat of one env."""

    def __init__(self, bot: pyspiel.Bot) -> None:
        if not hasattr(bot, "step"):
            raise UsageError(f"the opponent factory returned {bot!r}, not a Bot")
        self._bot = bot
        self._last: pyspiel.State | None = None  # Where it last moved in this episode.

    def forget(self) -> None:
        self._last = None

    def move(self, state: pyspiel.State) -> int:
        last, self._last = self._last, None
        if last is not None and (moves := _replay(last, state.history())):
            # A bot knows its own move, unless that was part of a joint one.
            self._tell(moves if moves[0].before.is_simultaneous_node() else moves[1:])
        elif (moves := _opening(state)) is not None:
            self._bot.restart()
            self._tell(moves)
        else:
            self._restart_at(state)
        self._last = state.clone()
        return int(self._bot.step(state.clone()))

    def _tell(self, moves: list[_Move]) -> None:
        for before, actions in moves:
            if before.is_simultaneous_node():
                self._bot.inform_actions(before, actions)
            else:
                self._bot.inform_action(before, before.current_player(), actions[0])

    def _restart_at(self, state: pyspiel.State) -> None:
        def defines(name: str) -> bool:
            return inspect.isfunction(getattr(type(self._bot), name, None))

        if defines("step") and not any(
            map(defines, ("restart_at", "inform_action", "inform_actions"))
        ):
            self._bot.restart()  # A Python bot that listens to nothing misses nothing.
            return
        try:
            self._bot.restart_at(state.clone())
        except (AttributeError, pyspiel.SpielError) as error:
            raise UsageError(
                "this position does not follow from its history, so the bot needs a restart_at "
                f"that works ({error}). If the envs are ready-made, passing a seed may do instead."
            ) from error
