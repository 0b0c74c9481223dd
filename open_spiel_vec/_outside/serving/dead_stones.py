"""Guesses which stones are dead when the players stop, by playing the board out many times."""

import collections
import random
from collections.abc import Iterator, Sequence

from open_spiel_vec._outside.stones import Stone

_PLAYOUTS = 200
_LARGEST_SACRIFICE = 3  # A small one can kill an eye. A larger one would throw a seki away.


def _points(stones: int) -> Iterator[int]:
    while stones:
        yield (lowest := stones & -stones)
        stones ^= lowest


class _Grid:
    """A set of points is an integer, with an unused bit between the rows."""

    def __init__(self, size: int) -> None:
        self._width = size + 1
        self.points = [1 << (x + x // size) for x in range(size * size)]
        self._whole = sum(self.points)

    def _around(self, points: int) -> int:
        width = self._width
        return (points << 1 | points >> 1 | points << width | points >> width) & self._whole

    def _chain(self, seed: int, stones: int) -> int:
        while (grown := seed | self._around(seed) & stones) != seed:
            seed = grown
        return seed

    def _is_eye(self, point: int, own: int, other: int) -> bool:
        if self._around(point) & ~own:
            return False
        width = self._width
        corners = sum(point << x | point >> x for x in (width - 1, width + 1)) & self._whole
        return (corners & other).bit_count() <= (corners.bit_count() == 4)

    def _taken(self, point: int, own: int, other: int) -> int | None:
        """The stones that this move captures. None if it is suicide, or senseless."""
        if self._is_eye(point, own, other):
            return None
        empty, taken = self._whole ^ own ^ other ^ point, 0
        for neighbour in _points(self._around(point) & other):
            if not self._around(neighbour) & empty:
                chain = self._chain(neighbour, other)
                taken |= 0 if self._around(chain) & empty else chain
        if taken or (self._around(point) & empty).bit_count() > 1:
            return taken
        chain = self._chain(point, own)
        liberties = (self._around(chain) & empty).bit_count()
        return 0 if liberties > (chain.bit_count() > _LARGEST_SACRIFICE) else None

    def _urgent(self, last: int, own: int, other: int) -> list[int]:
        """The last liberties of the chains at and beside the last move."""
        chains = [self._chain(last, other)]
        chains += [self._chain(x, own) for x in _points(self._around(last) & own)]
        return [x for each in chains if (x := self._around(each) & ~(own | other)).bit_count() == 1]

    def play_out(self, sides: Sequence[int], mover: int, rng: random.Random) -> list[int]:
        """Each colour's area at the end."""
        own, other, last, before = sides[mover], sides[1 - mover], 0, (0, 0)
        order, passes = rng.sample(self.points, len(self.points)), 0
        for _ in range(4 * len(order)):
            stones, start, passes = own | other, rng.randrange(len(order)), passes + 1
            now, tried = (other, own), [*self._urgent(last, own, other), *order[start:], *order]
            last = 0
            for point in tried:
                if point & stones or (taken := self._taken(point, own, other)) is None:
                    continue
                if (own | point, other ^ taken) != before:  # That would retake a ko.
                    own, other, last, passes = own | point, other ^ taken, point, 0
                    break
            own, other, mover, before = other, own, 1 - mover, now
            if passes == 2:
                break
        areas = [own | self._around(own) & ~other, other | self._around(other) & ~own]
        return areas[::-1] if mover else areas


def among(stones: Sequence[Stone], size: int) -> list[Stone]:
    """Those whose points end in the other colour's area more often than not."""
    grid, rng, lost = _Grid(size), random.Random(0), collections.Counter[int]()
    sides = [sum(grid.points[x] for c, x in stones if c == colour) for colour in (0, 1)]
    for number in range(_PLAYOUTS):
        black, white = grid.play_out(sides, number % 2, rng)
        lost.update(_points(sides[0] & ~black | sides[1] & ~white))
    return [stone for stone in stones if 2 * lost[grid.points[stone[1]]] > _PLAYOUTS]
