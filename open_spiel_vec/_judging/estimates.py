"""Means with 95% intervals, which never claim more than their independent evidence allows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Z = 1.96
_ELO_PER_LOGIT = 400 / math.log(10)
_NEWTON_STEPS = 100


class Estimate(NamedTuple):
    """A mean, and its 95% confidence interval."""

    mean: float
    low: float
    high: float


class Sample(NamedTuple):
    values: np.ndarray
    independent: int
    """How many of them are independent."""


def share(happened: np.ndarray, count: int) -> Estimate:
    """Wilson's interval."""
    mean = float(happened.mean())
    centre, scale = mean + Z**2 / (2 * count), 1 + Z**2 / count
    half = Z * math.sqrt(mean * (1 - mean) / count + Z**2 / (4 * count**2))
    return Estimate(mean, max(0, (centre - half) / scale), min(1, (centre + half) / scale))


def mean(samples: Sequence[Sample], least: float, most: float) -> Estimate:
    """Of equally weighted samples, whose values lie from `least` to `most`.

    As in Agresti and Coull's interval, two imagined results at each extreme stand for what has not
    been seen yet. A game may declare absurd bounds, so they lie at most one spread beyond the data.
    """
    if not (samples := [each for each in samples if each.independent]):
        return Estimate(math.nan, least, most)
    seen = np.concatenate([each.values for each in samples])
    is_constant = np.allclose(seen, seen[0], rtol=1e-12, atol=1e-9)  # Rounding is no spread.
    spread = math.inf if is_constant else np.ptp(seen)
    extremes = np.array([max(least, seen.min() - spread), min(most, seen.max() + spread)])
    middle = float(np.mean([each.values.mean() for each in samples]))
    if not np.isfinite(extremes).all():
        return Estimate(middle, least, most)
    count = len(samples) ** 2 / sum(1 / each.independent for each in samples)
    total, variance = count + Z**2, np.mean([each.values.var() for each in samples])
    centre = (count * middle + Z**2 * extremes.mean()) / total
    squares = count * (variance + (middle - centre) ** 2) + Z**2 * np.mean((extremes - centre) ** 2)
    half = Z * math.sqrt(squares) / total
    low, high = max(least, centre - half), min(most, centre + half)
    return Estimate(middle, float(min(low, middle)), float(max(high, middle)))


def elo(points: np.ndarray, variances: np.ndarray) -> list[Estimate]:
    """The likeliest ratings, where i took `points[i, j]` from j, with those measured variances.

    Each pair gets one more game, a draw, so that no rating is infinite and no interval is empty.
    """
    others, pin = 1 - np.eye(len(points)), 1 / len(points)
    points, variances = (points + 0.5) * others, (variances + 0.5) * others
    games, logits = points + points.T, np.zeros(len(points))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(logits - logits[:, None]))
        weights = games * chances * chances.T
        # Only differences count, so the sum is pinned for the inverse and then let go.
        inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + pin) - pin
        step = inverse @ (points - games * chances).sum(axis=1)
        logits += step / max(1, np.abs(step).max())
    covariance = inverse @ (np.diag(variances.sum(axis=1)) - variances) @ inverse
    means, halves = _ELO_PER_LOGIT * np.array([logits, Z * covariance.diagonal() ** 0.5])
    return [Estimate(x, x - h, x + h) for x, h in zip(means.tolist(), halves.tolist(), strict=True)]
