"""Sums up a match: who won each episode, and what each side earned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from open_spiel_vec._judging import estimates
from open_spiel_vec._judging.estimates import Estimate, Sample
from open_spiel_vec._spiel.traits import Sides


class SeatResult(NamedTuple):
    """How the player did in one seat, with its partners if it has any.

    docs/players.md says what a win is. Where the aim is not to beat others, go by the returns.
    """

    seat: int | None
    """None in the result that is pooled over the seats."""
    episodes: int
    win: Estimate
    draw: Estimate
    loss: Estimate
    mean_return: Estimate
    """Of the episodes that were not cut, like the other returns."""
    cut: int
    """The episodes that reached the step limit, and so are no win, draw or loss."""
    independent: int
    """The episodes that count as evidence. A game that could only repeat counts once."""
    opening_moves: int
    """The random moves that began each episode, because the players would have repeated one."""
    others_return: Estimate
    """The mean over the other sides."""
    total_return: Estimate
    """The sum over all sides."""
    margin: Estimate
    """`mean_return` less `others_return`."""


class Results(list[SeatResult]):
    """One entry for each seat."""

    pooled: SeatResult
    """Over all sides. Each deal counts once, with the mean of its results from every side."""


class Episodes(NamedTuple):
    """Those with the judged player on one side."""

    returns: np.ndarray
    """[episodes, P]"""
    is_cut: np.ndarray
    keys: np.ndarray
    """Equal for episodes that count as one."""
    opening_moves: int = 0


def of_sides(returns: np.ndarray, sides: Sides) -> np.ndarray:
    """[episodes, sides]: each side's mean over its seats."""
    return np.stack([returns[:, side].mean(axis=1, dtype=np.float64) for side in sides], axis=1)


def margins(returns: np.ndarray, places: np.ndarray | int) -> np.ndarray:
    """How far that column of each episode ended above the mean of the others."""
    own = returns[np.arange(len(returns)), places]
    return np.asarray((own[:, None] - returns).sum(axis=1) / max(1, returns.shape[1] - 1))


def scores(margins: np.ndarray, largest: float) -> np.ndarray:
    """From 0 to 1 in proportion to the stakes, so a plain win is 1 and a draw is 0.5."""
    return 0.5 + margins / (2 * largest or 1)


def _outcomes(returns: np.ndarray, side: int, lowest: float) -> np.ndarray:
    """1 for a win, 0 for a draw and -1 for a loss."""
    own, others = returns[:, side], np.delete(returns, side, axis=1)
    if not others.size:
        return np.asarray(np.sign(own))
    # Sides that form in play show only in the returns: some gain alike, and all the rest lose.
    is_level, has_lost = others == own[:, None], (others < 0) | (others == lowest)
    is_joint_win = (own > max(0, lowest)) & (is_level | has_lost).all(axis=1) & has_lost.any(axis=1)
    return np.where(is_joint_win, 1, np.sign(own - others.max(axis=1)))


class Match:
    """The same deals, with the judged player on each side in turn."""

    def __init__(
        self, by_side: Sequence[Episodes], sides: Sides, bounds: tuple[float, float]
    ) -> None:
        self.by_side, self.sides, self._bounds = by_side, sides, bounds
        self.returns = np.array([of_sides(each.returns, sides) for each in by_side])
        """[the player's side, deal, side]"""
        self.is_cut = np.array([each.is_cut for each in by_side])
        # The next four are [the player's side, deal].
        self.own = np.array([each[:, side] for side, each in enumerate(self.returns)])
        self.total = self.returns.sum(axis=2)
        self.others = (self.total - self.own) / max(1, len(sides) - 1)
        self.margins = self.own - self.others

    @property
    def sums(self) -> np.ndarray:
        """Over the seats, for each episode that was not cut."""
        return np.concatenate([each.returns[~each.is_cut].sum(axis=1) for each in self.by_side])

    def _distinct(self, kept: np.ndarray | slice, among: slice) -> int:
        return max(len(np.unique(each.keys[kept])) for each in self.by_side[among])

    def by_deal(self, values: np.ndarray, among: slice = slice(None)) -> Sample:
        """Each deal's mean over those sides, in which its luck cancels. A cut drops the deal."""
        ended = np.asarray(~self.is_cut[among].any(axis=0))
        return Sample(values[among].mean(axis=0)[ended], self._distinct(ended, among))

    def _summary(self, seat: int | None, among: slice) -> SeatResult:
        (low, high), is_cut = self._bounds, self.is_cut[among]
        count = self._distinct(slice(None), among)
        outcomes = np.array([_outcomes(x, side, low) for side, x in enumerate(self.returns)])[among]

        def share(outcome: int) -> Estimate:
            by_deal = ((outcomes == outcome) & ~is_cut).mean(axis=0)
            if len(is_cut) == 1:
                return estimates.share(by_deal, count)
            return estimates.mean([Sample(by_deal, count)], 0, 1)

        def mean(values: np.ndarray, least: float, most: float) -> Estimate:
            return estimates.mean([self.by_deal(values, among)], least, most)

        return SeatResult(
            seat=seat,
            episodes=is_cut.size,
            win=share(1),
            draw=share(0),
            loss=share(-1),
            mean_return=mean(self.own, low, high),
            cut=int(is_cut.sum()),
            independent=count,
            opening_moves=self.by_side[0].opening_moves,
            others_return=mean(self.others, low, high),
            total_return=mean(self.total, low * len(self.sides), high * len(self.sides)),
            margin=mean(self.margins, min(low - high, low), max(high - low, high)),
        )

    def results(self) -> Results:
        places = sorted((seat, at) for at, side in enumerate(self.sides) for seat in side)
        results = Results(self._summary(seat, slice(at, at + 1)) for seat, at in places)
        results.pooled = self._summary(None, slice(None))
        return results
