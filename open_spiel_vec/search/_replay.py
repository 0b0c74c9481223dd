"""Compiled rules for those who walk through a whole game, and not from a pool's positions."""

import pyspiel

from open_spiel_vec._core.contracts import NativeBlock
from open_spiel_vec._core.options import Options
from open_spiel_vec._engines.compiled import make_block
from open_spiel_vec._engines.planning import choice
from open_spiel_vec._spiel import facts, specs
from open_spiel_vec._system import native
from open_spiel_vec.spec import Spec


def lister(game: pyspiel.Game) -> object:
    """A `List` of games/solve/histories.h. None unless the bridge can play the game."""
    facts.check_globals(game)
    bridge = native.bridge()
    return bridge.lister(game) if bridge and facts.of(game).is_all_cpp else None


def replayer(game: pyspiel.Game, like: Spec | None) -> tuple[Spec, NativeBlock | None]:
    """A block of one env, which turns histories into views. None if only Python can."""
    spec = like or specs.of_game(game, None)
    engine = choice.for_game(game, spec, "auto").engine if facts.of(game).is_all_cpp else "python"
    return spec, None if engine == "python" else make_block(game, spec, engine, 1, Options())
