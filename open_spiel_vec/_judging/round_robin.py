"""Rates players by matches between all pairs."""

import dataclasses
import itertools
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._judging import estimates, matches
from open_spiel_vec._judging.estimates import Estimate, Sample
from open_spiel_vec._judging.resolving import PlayerArgument, resolve, with_manner
from open_spiel_vec._judging.results import Match, scores
from open_spiel_vec._outside.files import File
from open_spiel_vec._spiel import traits
from open_spiel_vec._system import arguments
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.search._effort import Effort

_Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Tournament:
    """The results of N players. docs/players.md says what they mean in each kind of game."""

    game: str
    names: list[str]
    elo: dict[str, Estimate]
    """Ratings whose mean is zero. Empty where the aim is not to beat the others."""
    mean_return: dict[str, Estimate]
    """Against the others. Without ratings, against itself too, and in a team only with itself."""
    payoffs: np.ndarray
    """[N, N], in the order of `names`: a row's mean return when a column has the other sides."""
    cut: int
    """The episodes that reached the step limit. Their deals are left out of all the figures."""
    payoff_intervals: np.ndarray
    """[N, N, 2]: the low and the high end of each payoff's 95% interval."""
    others_return: dict[str, Estimate]
    total_return: dict[str, Estimate]
    """The other sides' mean, and all sides' sum, beside `mean_return`. Only with no fixed sum."""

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
        strength = ("Elo", self.elo) if self.elo else ("mean return", self.mean_return)
        picture.save(path, self.game, *strength, self.payoffs, steps, exploitability)


def _pairings(arena: matches.Arena, count: int) -> list[_Pair]:
    """With two sides, one pairing holds the results of both players."""
    sides, pairs = len(arena.sides), itertools.product(range(count), repeat=2)
    is_even = len(set(map(len, arena.sides))) == 1 and arena.game.utility_sum() is not None
    needs_mirror = traits.is_cooperative(arena.game) or not is_even
    return [
        (i, j)
        for i, j in pairs
        if (needs_mirror if i == j else sides > 2 or (sides == 2 and i < j))
    ]


def _ratings(played: dict[_Pair, Match], count: int) -> list[Estimate]:
    rivalries = {pair: match for pair, match in played.items() if pair[0] != pair[1]}
    largest = max(np.abs(each.margins * ~each.is_cut).max() for each in rivalries.values())
    points, variances = np.zeros((2, count, count))
    for (i, j), match in rivalries.items():
        (shares, deals), sides = match.by_deal(scores(match.margins, largest)), len(match.sides)
        if deals:
            points[i, j] += deals * sides * shares.mean()
            points[j, i] += deals * sides * (1 - shares.mean())
            variances[[i, j], [j, i]] += deals * sides**2 * shares.var()
    return estimates.elo(points, variances)


class _Earned(NamedTuple):
    own: Sample
    others: Sample
    total: Sample


def _earnings(played: dict[_Pair, Match]) -> dict[_Pair, _Earned]:
    earned = {}
    for (i, j), match in played.items():
        own, others, total = map(match.by_deal, (match.own, match.others, match.total))
        if len(match.sides) == 2:
            earned[j, i] = _Earned(others, own, total)
        earned[i, j] = _Earned(own, others, total)
    return earned


def _summary(arena: matches.Arena, names: list[str], played: dict[_Pair, Match]) -> Tournament:
    game, count, earned = arena.game, len(names), _earnings(played)
    # In a game of constant sum, self-play's result is known. Alone, a player has no other.
    table = np.full((count, count, 3), (game.utility_sum() or 0) / game.num_players())
    for (i, j), each in earned.items():
        column = j if game.num_players() > 1 else slice(None)
        table[i, column] = estimates.mean([each.own], *arena.bounds)
    is_contest = traits.is_contest(game, np.concatenate([each.sums for each in played.values()]))

    def company(i: int) -> list[int]:
        """Where all can gain together, returns compare only among those who met the same ones."""
        if traits.is_cooperative(game):
            return [i]
        return [j for j in range(count) if j != i or not is_contest]

    def means(part: str, factor: int = 1) -> dict[str, Estimate]:
        low, high = (factor * bound for bound in arena.bounds)
        return {
            name: estimates.mean([getattr(earned[i, j], part) for j in company(i)], low, high)
            for i, name in enumerate(names)
        }

    is_general = game.utility_sum() is None and not traits.is_cooperative(game)
    return Tournament(
        game=str(game),
        names=names,
        elo=dict(zip(names, _ratings(played, count), strict=True)) if is_contest else {},
        mean_return=means("own"),
        payoffs=table[..., 0],
        cut=sum(int(each.is_cut.sum()) for each in played.values()),
        payoff_intervals=table[..., 1:],
        others_return=means("others") if is_general else {},
        total_return=means("total", len(arena.sides)) if is_general else {},
    )


def tournament(
    players: Mapping[str, PlayerArgument],
    *,
    game: str | pyspiel.Game | None = None,
    episodes: int | None = None,
    simulations: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    max_episode_steps: int = matches.MOST_EPISODE_STEPS,
    openings: File | None = None,
    save: File | None = None,
) -> Tournament:
    """Plays all pairs, each deal from every side.

    Args:
        players: Two or more, by name, of any kinds that docs/players.md lists.
        game: Needed when no player names one. A run also plays a variant that has its game's sizes.
        episodes: For each pair and side: by default 200, or one for each opening.
        simulations: For each move of a search. By default there are 100, or what `seconds` allow.
        seconds: The time for each move of "mcts". With it the runs search too.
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
    effort = Effort.checked(simulations, seconds)
    field = [resolve(players[x], f"the player {x!r}", effort) for x in names]
    for name, player in zip(names, field, strict=True):
        with_manner(player, None, None, effort).title = str(name)
    arena = matches.Arena(game, field, max_episode_steps, openings, save)
    episodes = arena.episodes(episodes, 200)
    played = {
        (i, j): arena.play(field[i], field[j], episodes, int(rng.integers(2**62)))
        for i, j in _pairings(arena, count)
    }
    return _summary(arena, names, played)
