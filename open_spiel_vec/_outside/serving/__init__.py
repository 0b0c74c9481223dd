"""A player as an engine: it takes commands in lines, and prints its answers."""

from collections.abc import Iterable

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._outside import engines
from open_spiel_vec._outside.serving.thinking import USUAL_SIMULATIONS, Thinker
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.mcts import Mcts
from open_spiel_vec._system.extras import needs_extra

__all__ = ["USUAL_SIMULATIONS", "serve"]


def serve(
    player: Player,
    game: pyspiel.Game,
    simulations: int | None,
    seconds: float | None,
    seed: int | None,
    lines: Iterable[str],
) -> None:
    if not isinstance(player, Mcts | RunPlayer):
        raise UsageError(f"only a run or mcts can be served, not {player.name}")
    if not any((name := game.get_type().short_name) in each for each in engines.GAMES.values()):
        raise UsageError(f"there are engine protocols for chess, go and hex, but not for {game}")
    policy = player.policy if isinstance(player, RunPlayer) else None
    thinker = Thinker(policy, simulations, seconds, seed)
    if name == "chess":
        with needs_extra("chess"):
            from open_spiel_vec._outside.serving.uci import UciServer
        UciServer(thinker, game).run(lines)
    else:
        with needs_extra("sgf"):
            from open_spiel_vec._outside.serving.gtp import GtpServer
        GtpServer(thinker, game).run(lines)
