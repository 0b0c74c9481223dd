"""Private. All that learning knows of single games. This index lists a module for each."""

import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import Symmetries, combined
from open_spiel_vec._spiel import games
from open_spiel_vec._tuned import (
    amazons,
    backgammon,
    breakthrough,
    bridge,
    chess,
    connect_four,
    gin_rummy,
    go,
    hanabi,
    hex,
    hidden_board,
    mnk,
    othello,
    tricks,
    twenty48,
    ultimate_tic_tac_toe,
)
from open_spiel_vec._tuned.tuning import Tuning

_MODULES = (
    amazons,
    backgammon,
    breakthrough,
    bridge,
    chess,
    connect_four,
    gin_rummy,
    go,
    hanabi,
    hex,
    hidden_board,
    mnk,
    othello,
    tricks,
    twenty48,
    ultimate_tic_tac_toe,
)
ALL: list[Tuning] = [*(each.TUNING for each in _MODULES), tricks.COUNTING]


def of(game: pyspiel.Game, spec: Spec) -> Tuning:
    """An empty one for most games."""
    name = game.get_type().short_name
    return next((x for x in ALL if name in x.games and x.serves(game, spec)), Tuning(()))


def symmetries(game: pyspiel.Game, spec: Spec) -> Symmetries:
    """Those that we know, or else those that the game's author gave."""
    known = of(game, spec).symmetries
    return known(game, spec) if known else combined(games.declared_symmetries(game), spec)


def colour_swap(game: pyspiel.Game, spec: Spec) -> Symmetries | None:
    return of(game, spec).colour_swap(game, spec)


def view_swap(game: pyspiel.Game, spec: Spec) -> Symmetries | None:
    return of(game, spec).view_swap(game, spec) or colour_swap(game, spec)
