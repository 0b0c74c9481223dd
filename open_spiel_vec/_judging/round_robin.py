"""Rates players by matches between all pairs."""

import dataclasses
import itertools
import os
from collections.abc import Mapping

import numpy as np
import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._judging import estimates, matches
from open_spiel_vec._judging.estimates import Estimate, Sample
from open_spiel_vec._judging.matches import Episodes
from open_spiel_vec._judging.resolving import PlayerArgument, resolve
from open_spiel_vec._outside.files import File
from open_spiel_vec._spiel import traits
from open_spiel_vec._system import arguments
from open_spiel_vec._system.extras import needs_extra

_Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Tournament:
    """The results of N players. docs/players.md says what they mean in each kind of game."""

    game: str
    names: list[str]
    elo: dict[str, Estimate]
    """Ratings whose mean is zero. Empty where there is nobody to beat."""
    mean_return: dict[str, Estimate]
    """Against all the others, or where there is nobody to beat, in self-play."""
    payoffs: np.ndarray
    """[N, N], in the order of `names`: a row's mean return when a column has the other seats."""
    cut: int
    """The episodes that reached the step limit. Their deals are left out of all the above."""

    def plot(
        self,
        path: str | os.PathLike[str],
        steps: Mapping[str, int] | None = None,
        exploitability: Mapping[str, float] | None = None,
    ) -> None:
        """Draws the ratings beside the payoffs.

        Args:
            path: The picture's file, whose ending chooses the format.
            steps: The training steps of some players, which are then drawn as one curve.
            exploitability: That of the players in `steps`, which is drawn as another.
        """
        with needs_extra("train"):
            from open_spiel_vec._judging import picture
        picture.save(self, path, steps, exploitability)


def _pairings(game: pyspiel.Game, count: int) -> list[_Pair]:
    """With two seats, one pairing holds the results of both players."""
    seats, pairs = game.num_players(), itertools.product(range(count), repeat=2)
    needs_mirror = traits.is_cooperative(game) or game.utility_sum() is None
    return [
        (i, j)
        for i, j in pairs
        if (needs_mirror if i == j else seats > 2 or (seats == 2 and i < j))
    ]


def _by_deal(by_seat: list[Episodes], values: list[np.ndarray]) -> Sample:
    """Each deal's mean over the seats, in which its luck cancels. A cut drops the whole deal."""
    ended = ~np.any([each.is_cut for each in by_seat], axis=0)
    means = np.array(values, np.float64).mean(axis=0)
    return max((each.sample(means, ended) for each in by_seat), key=lambda each: each.independent)


def _ratings(played: dict[_Pair, list[Episodes]], count: int) -> list[Estimate]:
    margins = {
        (i, j): [matches.margins(x.returns, seat) * ~x.is_cut for seat, x in enumerate(by_seat)]
        for (i, j), by_seat in played.items()
        if i != j
    }
    largest, (points, variances) = np.abs([*margins.values()]).max(), np.zeros((2, count, count))
    for (i, j), each in margins.items():
        scores, deals = _by_deal(played[i, j], [matches.scores(x, largest) for x in each])
        if deals:
            points[i, j] += deals * len(each) * scores.mean()
            points[j, i] += deals * len(each) * (1 - scores.mean())
            variances[[i, j], [j, i]] += deals * len(each) ** 2 * scores.var()
    return estimates.elo(points, variances)


def tournament(
    players: Mapping[str, PlayerArgument],
    *,
    game: str | pyspiel.Game | None = None,
    episodes: int | None = None,
    simulations: int = 100,
    seed: int = 0,
    max_episode_steps: int = matches.MOST_EPISODE_STEPS,
    openings: File | None = None,
    save: File | None = None,
) -> Tournament:
    """Plays all pairs, each deal from every seat.

    Args:
        players: Two or more, by name, of any kinds that docs/players.md lists.
        game: Needed when no player names one.
        episodes: For each pair and seat: by default 200, or one for each opening.
        simulations: For each move of "mcts".
        seed: Seeds the deals and the players' choices.
        max_episode_steps: An episode that lasts longer is counted as cut.
        openings: A PGN, EPD or SGF file. The episodes start from its games in turn.
        save: A PGN, SGF or JSON lines file, to which the games are added.

    Returns:
        `elo` and `mean_return` by name, and the table `payoffs` in the order of `names`.

    Raises:
        CheckpointError: A folder holds no sound run, or a player is of another game.
        UsageError: An argument is wrong, or a player cannot play the game.
        WorkerError: An outside engine died, hung or played an illegal move.
    """
    if not isinstance(players, Mapping) or len(players) < 2:
        raise UsageError(f"players must map two or more names to players, unlike {players!r}")
    rng = np.random.default_rng(arguments.integer("seed", seed, 0))
    names, count = list(players), len(players)
    field = [resolve(players[x], f"the player {x!r}", simulations) for x in names]
    for name, player in zip(names, field, strict=True):
        player.title = str(name)
    arena = matches.Arena(game, field, max_episode_steps, openings, save)
    episodes = arena.episodes(episodes, 200)
    played = {
        (i, j): arena.play(field[i], field[j], episodes, int(rng.integers(2**62)))
        for i, j in _pairings(arena.game, count)
    }

    earned: dict[_Pair, Sample] = {}
    for (i, j), by_seat in played.items():
        if len(by_seat) == 2:
            earned[j, i] = _by_deal(by_seat, [by_seat[0].returns[:, 1], by_seat[1].returns[:, 0]])
        earned[i, j] = _by_deal(by_seat, [x.returns[:, seat] for seat, x in enumerate(by_seat)])
    # In a game of constant sum, self-play's result is known. Alone, a player has no other.
    payoffs = np.full((count, count), (arena.game.utility_sum() or 0) / arena.game.num_players())
    for (i, j), sample in earned.items():
        column = j if arena.game.num_players() > 1 else slice(None)
        payoffs[i, column] = estimates.mean([sample], *arena.bounds).mean
    is_cooperative = traits.is_cooperative(arena.game)
    mean_return = {
        name: estimates.mean(
            [earned[i, j] for j in range(count) if (i == j) == is_cooperative], *arena.bounds
        )
        for i, name in enumerate(names)
    }
    elo = {} if is_cooperative else dict(zip(names, _ratings(played, count), strict=True))
    cut = sum(int(each.is_cut.sum()) for by_seat in played.values() for each in by_seat)
    return Tournament(str(arena.game), names, elo, mean_return, payoffs, cut)
