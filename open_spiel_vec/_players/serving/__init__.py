"""A player as an engine: it takes commands in lines, and prints its answers."""

from collections.abc import Iterable

from open_spiel_vec import UsageError
from open_spiel_vec._players.kinds import RunPlayer
from open_spiel_vec._players.matches import Arena
from open_spiel_vec._players.outside import engines
from open_spiel_vec._players.resolving import resolve
from open_spiel_vec._players.serving.thinking import USUAL_SIMULATIONS, Thinker
from open_spiel_vec._system.extras import needs_extra

__all__ = ["USUAL_SIMULATIONS", "serve"]


def serve(
    word: str, game: str | None, simulations: int | None, seed: int | None, lines: Iterable[str]
) -> None:
    player = resolve(word, "the player")
    if word != "mcts" and not isinstance(player, RunPlayer):
        raise UsageError(f"only a run or mcts can be served, not {word}")
    loaded = Arena(game, [player]).game
    if not any((name := loaded.get_type().short_name) in each for each in engines.GAMES.values()):
        raise UsageError(f"there are engine protocols for chess, go and hex, but not for {loaded}")
    thinker = Thinker(player.policy if isinstance(player, RunPlayer) else None, simulations, seed)
    if name == "chess":
        with needs_extra("chess"):
            from open_spiel_vec._players.serving.uci import UciServer
        UciServer(thinker, loaded).run(lines)
    else:
        with needs_extra("sgf"):
            from open_spiel_vec._players.serving.gtp import GtpServer
        GtpServer(thinker, loaded).run(lines)
