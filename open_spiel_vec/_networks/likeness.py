"""Finds the positions of a small game that differ only in name, as cards may by their suits.

It refines classes until the members of each have the same ways in and the same ways on. Against
players who treat the members alike, their best actions are then the same, so nothing is lost.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import pyspiel


class _Node(NamedTuple):
    position: Hashable
    """None where nobody decides."""
    label: tuple[float, ...]
    """The mover, or the returns."""
    children: list[tuple[float, int]]
    """The action or its chance, and the node that it leads to."""


def _nodes(game: pyspiel.Game, position_of: Callable[[pyspiel.State], Hashable]) -> list[_Node]:
    """Children come before their parents."""
    nodes: list[_Node] = []

    def visit(state: pyspiel.State) -> int:
        actions = state.legal_actions()
        edges = (
            state.chance_outcomes()
            if state.is_chance_node()
            else zip(actions, actions, strict=True)
        )
        children = [(edge, visit(state.child(action))) for action, edge in edges]
        label = state.returns() if state.is_terminal() else [state.current_player()]
        position = position_of(state) if state.is_player_node() else None
        nodes.append(_Node(position, tuple(label), children))
        return len(nodes) - 1

    for each in game.new_initial_states():
        visit(each)
    return nodes


def _refined(nodes: list[_Node], classes: dict[Hashable, int]) -> dict[Hashable, int]:
    numbers: dict[Hashable, int] = {}

    def number(*description: Hashable) -> int:
        return numbers.setdefault(description, len(numbers))

    futures: list[int] = []
    for position, label, children in nodes:
        ways_on = sorted((edge, futures[child]) for edge, child in children)
        futures.append(number(classes.get(position), label, *ways_on))
    pasts, met = [-1] * len(nodes), {position: list[int]() for position in classes}
    for at, (position, _, children) in reversed(list(enumerate(nodes))):
        for edge, child in children:
            pasts[child] = number(pasts[at], edge, futures[child])
        if position is not None:
            met[position].append(number(pasts[at], futures[at]))
    return {position: number(*sorted(histories)) for position, histories in met.items()}


def classes_of(
    game: pyspiel.Game, position_of: Callable[[pyspiel.State], Hashable]
) -> dict[Hashable, int]:
    """A number for each position, which those that are alike share."""
    nodes = _nodes(game, position_of)
    classes = {each.position: 0 for each in nodes if each.position is not None}
    while len(set((finer := _refined(nodes, classes)).values())) > len(set(classes.values())):
        classes = finer
    return classes
