"""Exact exploitability, as `eval` and `rate` report it."""

import argparse
from collections.abc import Sequence

import pyspiel

from open_spiel_vec import UnsupportedGameError, _judging, _players
from open_spiel_vec.cli import _flags


def define(parser: argparse.ArgumentParser) -> None:
    text = "Compute the exact exploitability even if it takes minutes. By default, only if quick."
    _flags.add_switch(parser, "exploitability", text, None)


def figures(
    game: pyspiel.Game, players: Sequence[_players.Player], is_wanted: bool | None
) -> tuple[list[float], str]:
    """One for each player. Or else none, and a sentence on why, unless they were not wanted."""
    if is_wanted is False:
        return [], ""
    if not all(player.has_probabilities for player in players):
        return [], "There is no exact exploitability for a player that has no probabilities."
    try:
        judge = _judging.Judge(game, is_hasty=not is_wanted)
        if judge.needs_patience:
            return [], "Exact exploitability can take minutes here. To try, add --exploitability."
        if judge.obstacle:
            return [], f"There is no exact exploitability for this game: {judge.obstacle}."
        return [judge.respond(player).exploitability for player in players], ""
    except UnsupportedGameError as error:  # The matches are still worth printing.
        return [], f"There is no exact exploitability: {error}"
