"""Judges one player by matches against another."""

import os

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec.selfplay import _games, _matches, _players
from open_spiel_vec.selfplay._matches import SeatResult
from open_spiel_vec.selfplay._players import Network, Player, PlayerArgument
from open_spiel_vec.selfplay._settings import require_count


class Contest:
    """A player and its opponent, as `evaluate` takes them."""

    def __init__(
        self,
        player: PlayerArgument,
        opponent: PlayerArgument,
        game: str | pyspiel.Game | None,
        episodes: int,
        greedy: bool | None,
        simulations: int,
        seed: int,
        search: bool,
    ) -> None:
        require_count("episodes", episodes, 1)
        require_count("simulations", simulations, 2)
        require_count("seed", seed, 0)
        self._episodes, self._seed = episodes, seed
        ours = _players.resolve(player, "the player", simulations)
        self.opponent = _players.resolve(opponent, "the opponent", simulations)
        self.arena = _matches.Arena(game, (ours, self.opponent))
        self.is_self_play = opponent is None and _games.is_cooperative(self.arena.game)
        if greedy is None and isinstance(player, str | os.PathLike):
            # Two greedy runs would repeat one game, and greed on one side alone would favour it.
            is_hidden = _games.has_hidden_information(self.arena.game)
            greedy = self.is_self_play or not (is_hidden or isinstance(self.opponent, Network))
        self.player = _players.with_manner(ours, greedy, simulations * bool(search))
        self.is_run, self.is_greedy = isinstance(ours, Network), getattr(ours, "greedy", False)

    def results(self, player: Player) -> list[SeatResult]:
        others = player if self.is_self_play else self.opponent
        returns = self.arena.play(player, others, self._episodes, self._seed)
        return [_matches.summarize(seat, each) for seat, each in enumerate(returns)]


def evaluate(
    player: PlayerArgument = None,
    opponent: PlayerArgument = None,
    *,
    game: str | pyspiel.Game | None = None,
    episodes: int = 1000,
    greedy: bool | None = None,
    simulations: int = 100,
    seed: int = 0,
    search: bool = False,
    folder: str | os.PathLike[str] | None = None,
) -> list[SeatResult]:
    """Puts a player in each seat in turn, with an opponent in all the others.

    Args:
        player: A run's folder, or any other kind that docs/players.md lists.
        opponent: Likewise. By default it is "random", or in a cooperative game the player itself.
            An opposing run's folder always samples.
        game: Needed when neither names one.
        episodes: How many are played in each seat.
        greedy: Whether a run or a policy always plays its likeliest action. By default a run's
            folder does with itself as its team, and with perfect information unless it faces a run.
        simulations: For each move of "mcts", and of the player if it searches.
        seed: Seeds the deals and both sides' choices.
        search: Whether a run searches with its network. It adds noise unless it is greedy.
        folder: Another name for `player`.

    Returns:
        For each seat: `seat`, `episodes`, and the estimates `win`, `draw`, `loss` and
        `mean_return`. Each estimate has a `mean`, and the `low` and `high` of its 95% interval.

    Raises:
        CheckpointError: A folder holds no sound run, or a player is of another game.
        UsageError: An argument is wrong, or a player cannot play the game.
        UnsupportedGameError: The run is to search, and cannot.
    """
    if (player is None) == (folder is None):
        raise UsageError("name one player to evaluate, as the first argument")
    player = folder if player is None else player
    contest = Contest(player, opponent, game, episodes, greedy, simulations, seed, search)
    return contest.results(contest.player)
