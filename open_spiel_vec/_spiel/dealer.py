"""Gives one env of a game that hides a generator the Games that its episodes are played on."""

from collections.abc import Sequence

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import facts, loading, states
from open_spiel_vec.snapshot import Position


class Dealer:
    """Each episode gets a Game with a seed from the env's own stream.

    A game that takes no such seed but remembers its endings keeps one Game. That one is captured
    as the episodes that were played on it, which are given back as `earlier`.
    """

    def __init__(
        self, game: Game, earlier: Sequence[Sequence[int]] = (), is_in_play: bool = False
    ) -> None:
        self._takes_seed = facts.of(game).takes_seed
        self.game = game if self._takes_seed else loading.from_parameters(loading.parameters(game))
        self._is_in_play = is_in_play
        self._earlier = dict.fromkeys(map(tuple, earlier))
        for history in self._earlier:
            if (state := states.build(self.game, Position(history))).is_terminal():
                state.returns()

    def leave(self, history: Sequence[int]) -> None:
        """The env leaves the episode with this history for a new one."""
        if self._is_in_play and not self._takes_seed:
            self._earlier[tuple(history)] = None
        self._is_in_play = True

    def earlier(self, present: Sequence[int]) -> list[Sequence[int]]:
        return [] if self._takes_seed else [*self._earlier, tuple(present)]

    def seed_for(self, draw: int) -> int | None:
        # 30 bits, because one game counts upwards from its seed in an int.
        return draw >> 34 if self._takes_seed else None

    def game_for(self, seed: int | None) -> Game:
        return self.game if seed is None else states.seeded_copy(self.game, seed)
