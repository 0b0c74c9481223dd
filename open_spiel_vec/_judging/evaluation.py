"""Judges one player by matches against another."""

import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._judging.matches import MOST_EPISODE_STEPS, Arena
from open_spiel_vec._judging.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._judging.results import Match, Results
from open_spiel_vec._outside.files import File
from open_spiel_vec._players.kinds import Player
from open_spiel_vec._spiel import traits
from open_spiel_vec._system import arguments
from open_spiel_vec.search._effort import Effort


class Contest:
    """A player and its opponent, as `evaluate` takes them."""

    def __init__(
        self,
        player: PlayerArgument,
        opponent: PlayerArgument,
        game: str | pyspiel.Game | None,
        episodes: int | None,
        greedy: bool | None,
        simulations: int | None,
        seconds: float | None,
        seed: int,
        search: bool | None,
        max_episode_steps: int = MOST_EPISODE_STEPS,
        openings: File | None = None,
        save: File | None = None,
    ) -> None:
        if player is None:
            raise UsageError("name one player to evaluate, as the first argument")
        self._seed = arguments.integer("seed", seed, 0)
        effort = Effort.checked(simulations, seconds)
        self.player = with_manner(resolve(player, "the player", effort), greedy, search, effort)
        self.opponent = resolve(opponent, "the opponent", effort)
        self.arena = Arena(game, (self.player, self.opponent), max_episode_steps, openings, save)
        self._episodes = self.arena.episodes(episodes, 1000)
        self._is_self_play = opponent is None and traits.is_cooperative(self.arena.game)

    def play(self, player: Player) -> Match:
        """Another player is only a yardstick, so its games are not saved."""
        others = player if self._is_self_play else self.opponent
        is_saved = player is self.player
        return self.arena.play(player, others, self._episodes, self._seed, is_saved=is_saved)


def evaluate(
    player: PlayerArgument,
    opponent: PlayerArgument = None,
    *,
    game: str | pyspiel.Game | None = None,
    episodes: int | None = None,
    greedy: bool | None = None,
    simulations: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    search: bool | None = None,
    max_episode_steps: int = MOST_EPISODE_STEPS,
    openings: File | None = None,
    save: File | None = None,
) -> Results:
    """Puts a player on each side in turn, on the same deals, with an opponent on all the others.

    A side is one seat, or the seats that are partners for the whole game.

    Args:
        player: A run's folder, or any other kind that docs/players.md lists.
        opponent: Likewise. By default it is "random", or in a cooperative game the player itself.
        game: Needed when neither names one. A run also plays a variant that has its game's sizes.
        episodes: How many are played on each side: by default 1000, or one for each opening.
        greedy: Whether the player always takes its likeliest action. By default a run does with
            perfect information, in a team or in playing tricks, and every other policy samples.
        simulations: For each move of "mcts", and of the player if it searches. By default there
            are 100, or as many as `seconds` allow.
        seconds: The time for each such move. With it, a seed no longer repeats a match.
        seed: Seeds the deals and both sides' choices.
        search: Whether a run searches with its network: by default, if `seconds` is given. It adds
            noise unless it is greedy.
        max_episode_steps: An episode that lasts longer is counted as cut.
        openings: A PGN, EPD or SGF file. The episodes start from its games in turn.
        save: A PGN, SGF or JSON lines file, to which the games are added.

    Returns:
        For each seat: `seat`, the counts `episodes`, `cut`, `independent` and `opening_moves`, and
        the estimates `win`, `draw`, `loss`, `mean_return`, `others_return`, `total_return` and
        `margin`. Each estimate has a `mean`, and the `low` and `high` of its 95% interval. The
        list's `pooled` is one more such result, over all the seats.

    Raises:
        CheckpointError: A folder holds no sound run, or a player is of another game.
        UsageError: An argument is wrong, or a player cannot play the game.
        UnsupportedGameError: The run is to search, and cannot.
        WorkerError: An outside engine died, hung or played an illegal move.
    """
    manner = greedy, simulations, seconds, seed, search
    contest = Contest(player, opponent, game, episodes, *manner, max_episode_steps, openings, save)
    return contest.play(contest.player).results()
