"""Rates players by matches between all pairs."""

import dataclasses
import itertools
import math
import os
from collections.abc import Mapping

import numpy as np
import pyspiel

from open_spiel_vec import UsageError
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay import _games, _matches, _players
from open_spiel_vec.selfplay._matches import Estimate
from open_spiel_vec.selfplay._settings import require_count

_ELO_PER_LOGIT = 400 / math.log(10)
_NEWTON_STEPS = 100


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

    def plot(self, path: str | os.PathLike[str], steps: Mapping[str, int] | None = None) -> None:
        """Draws the ratings beside the payoffs.

        Args:
            path: The picture's file, whose ending chooses the format.
            steps: The training steps of some players, which are then drawn as one curve.
        """
        with needs_extra("train"):
            from open_spiel_vec.selfplay import _picture
        _picture.save(self, path, steps)


def fit_elo(points: np.ndarray) -> list[Estimate]:
    """The likeliest ratings, where `points[i, j]` are those that i took from j.

    Each pair gets one more game, a draw, so that no rating is infinite. The intervals come from
    the likelihood's curvature, which takes no credit for draws or balanced seats.
    """
    points = (points + 0.5) * (1 - np.eye(len(points)))
    games, logits = points + points.T, np.zeros(len(points))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(logits - logits[:, None]))
        weights = games * chances * chances.T
        # Only differences count, so the sum is pinned for the inverse and then let go.
        pin = 1 / len(points)
        covariance = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + pin) - pin
        step = covariance @ (points - games * chances).sum(axis=1)
        logits += step / max(1, np.abs(step).max())
    means, halves = _ELO_PER_LOGIT * np.array([logits, _matches.Z * covariance.diagonal() ** 0.5])
    return [Estimate(x, x - h, x + h) for x, h in zip(means.tolist(), halves.tolist(), strict=True)]


def _pairings(game: pyspiel.Game, count: int) -> list[tuple[int, int]]:
    """With two seats, one pairing holds the results of both players."""
    seats, pairs = game.num_players(), itertools.product(range(count), repeat=2)
    needs_mirror = _games.is_cooperative(game) or game.utility_sum() is None
    return [
        (i, j)
        for i, j in pairs
        if (needs_mirror if i == j else seats > 2 or (seats == 2 and i < j))
    ]


def tournament(
    players: Mapping[str, _players.PlayerArgument],
    *,
    game: str | pyspiel.Game | None = None,
    episodes: int = 200,
    simulations: int = 100,
    seed: int = 0,
) -> Tournament:
    """Plays all pairs in every seat. Runs sample, except where there is nobody to beat.

    Args:
        players: Two or more, by name, of any kinds that docs/players.md lists.
        game: Needed when no player names one.
        episodes: For each pair and seat.
        simulations: For each move of "mcts".
        seed: Seeds the deals and the players' choices.

    Returns:
        `elo` and `mean_return` by name, and the table `payoffs` in the order of `names`.

    Raises:
        CheckpointError: A folder holds no sound run, or a player is of another game.
        UsageError: An argument is wrong, or a player cannot play the game.
    """
    if not isinstance(players, Mapping) or len(players) < 2:
        raise UsageError(f"players must map two or more names to players, unlike {players!r}")
    require_count("episodes", episodes, 1)
    require_count("simulations", simulations, 2)
    require_count("seed", seed, 0)
    names, count = list(players), len(players)
    field = [_players.resolve(players[x], f"the player {x!r}", simulations) for x in names]
    arena = _matches.Arena(game, field)
    if is_cooperative := _games.is_cooperative(arena.game):
        for given, player in zip(players.values(), field, strict=True):
            _players.with_manner(player, isinstance(given, str | os.PathLike) or None)

    earned: dict[tuple[int, int], np.ndarray] = {}
    points, rng = np.zeros((count, count)), np.random.default_rng(seed)
    for i, j in _pairings(arena.game, count):
        by_seat = arena.play(field[i], field[j], episodes, int(rng.integers(2**62)))
        if len(by_seat) == 2:
            earned[j, i] = np.concatenate([by_seat[0][:, 1], by_seat[1][:, 0]])
        earned[i, j] = np.concatenate([returns[:, seat] for seat, returns in enumerate(by_seat)])
        won = np.concatenate([_matches.scores(each, seat) for seat, each in enumerate(by_seat)])
        points[i, j] += won.sum()
        points[j, i] += (1 - won).sum()

    # In a game of constant sum, self-play's result is known. Alone, a player has no other.
    payoffs = np.full((count, count), (arena.game.utility_sum() or 0) / arena.game.num_players())
    for (i, j), returns in earned.items():
        payoffs[i, j if arena.game.num_players() > 1 else slice(None)] = returns.mean()
    mean_return = {
        name: _matches.mean_of(
            np.concatenate([earned[i, j] for j in range(count) if (i == j) == is_cooperative])
        )
        for i, name in enumerate(names)
    }
    elo = {} if is_cooperative else dict(zip(names, fit_elo(points), strict=True))
    return Tournament(str(arena.game), names, elo, mean_return, payoffs)
