"""Works out from go's stones what OpenSpiel's tensor leaves out: chains, liberties and areas.

games/python/go_board.cc does the same several times faster. This form serves other devices,
exported networks, and installs without C++.
"""

import torch
from torch import Tensor, nn

from open_spiel_vec._system import native

PLANES = (
    *("ours", "theirs"),
    *(f"{x} with at most {most} liberties" for most in (1, 2, 3) for x in ("ours", "theirs")),
    "more stones",  # How many others its chain has, up to 2.
    "empty",
    "territory",  # Its empty region touches one colour alone.
    "eye",  # It is a real one, and no stone beside it is in atari.
    "we capture",
    *("we are short", "they are short"),  # A stone there takes none, and has under two liberties.
)
"""Those that name no colour are positive for ours, and negative for theirs."""
_SIDES = (0, 1), (1, 0), (0, -1), (-1, 0)
_CORNERS = (1, 1), (1, -1), (-1, 1), (-1, -1)
_STEPS_PER_ROUND = 3


def _is_zero(numbers: Tensor) -> Tensor:
    """torch compares several times slower than it does arithmetic."""
    return 1 - numbers.abs().clamp(max=1)


class Board(nn.Module):
    points: Tensor
    sides: Tensor
    corners: Tensor
    has_side: Tensor
    is_edge: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, points = size, torch.arange(size * size)

        def stepped(down: int, right: int) -> Tensor:
            """A step off the board stays where it is."""
            row, column = points // size + down, points % size + right
            is_inside = (row >= 0) & (row < size) & (column >= 0) & (column < size)
            return torch.where(is_inside, row * size + column, points)

        sides, corners = (torch.stack([stepped(*x) for x in each]) for each in (_SIDES, _CORNERS))
        has_side = (sides != points)[..., None].short()
        tables = {"points": points[:, None].short(), "sides": sides, "corners": corners}
        for name, table in (
            tables | {"has_side": has_side, "is_edge": 1 - has_side.amin(0)}
        ).items():
            self.register_buffer(name, table, persistent=False)

    def _at(self, steps: Tensor, values: Tensor) -> Tensor:
        """[4, N, B]"""
        return values.index_select(0, steps.flatten()).unflatten(0, steps.shape)

    def _groups(self, stones: Tensor, beside: Tensor) -> Tensor:
        is_joined, groups = _is_zero(beside - stones), self.points + torch.zeros_like(stones)
        for _ in range(0, len(stones), _STEPS_PER_ROUND):
            before = groups
            for _ in range(_STEPS_PER_ROUND):
                groups = groups.maximum((self._at(self.sides, groups) * is_joined).amax(0))
            if not torch.compiler.is_exporting() and groups.equal(before):
                break
            groups = groups.gather(0, groups.long())  # A short cut to what that point has found.
        return groups

    def forward(self, stones: Tensor) -> tuple[Tensor, Tensor]:
        """Reads [B, N] points, each 1 for our stone, -1 for theirs, or 0.

        Returns:
            The planes [B, N, C], and the highest point of each one's chain or empty region [B, N].
        """
        compiled = native.module()
        if compiled and stones.is_cpu and not torch.compiler.is_exporting():
            planes, groups = compiled.read_go_boards(stones.to(torch.int8).numpy(), self.size)
            return torch.from_numpy(planes), torch.from_numpy(groups)
        # With the boards last, finding every point's neighbours only copies rows.
        planes, groups = self._read(stones.short().T.contiguous())
        return planes.permute(2, 1, 0).float(), groups.T

    def _read(self, stones: Tensor) -> tuple[Tensor, Tensor]:
        beside, is_empty = self._at(self.sides, stones), _is_zero(stones)
        labels = self._groups(stones, beside)
        groups, labels_beside = labels.long(), self._at(self.sides, labels)
        touched = labels_beside.long().flatten(0, 1)

        def over_group(values: Tensor) -> Tensor:
            return torch.zeros_like(stones).scatter_add(0, groups, values).gather(0, groups)

        def over_liberties(values: Tensor) -> Tensor:
            totals = torch.zeros_like(stones).scatter_add(0, touched, values.flatten(0, 1))
            return totals.gather(0, groups)

        # A liberty counts once for a chain, however many of its stones it touches.
        is_first = list((beside.abs() * is_empty).unbind())
        for side in range(1, 4):
            apart = (labels_beside[:side] - labels_beside[side]).abs().amin(0)
            is_first[side] = is_first[side] * apart.clamp(max=1)
        counts = torch.stack(is_first)
        liberties = over_liberties(counts)
        liberties_beside = self._at(self.sides, liberties)
        # Beside a chain of two liberties, this is its other one. Only longer sums overflow.
        other = self._at(self.sides, over_liberties(counts * self.points)) - self.points
        in_atari, has_two = _is_zero(liberties_beside - 1), _is_zero(liberties_beside - 2)
        has_more, is_open = (liberties_beside - 2).clamp(0, 1), _is_zero(beside) * self.has_side
        places, diagonal = self.sides[..., None].short(), self._at(self.corners, stones)

        def for_colour(colour: int) -> tuple[Tensor, ...]:
            ours, theirs = ((sign * beside).clamp(min=0) for sign in (colour, -colour))
            captures = (theirs * in_atari).amax(0)
            # Each side may offer one liberty, and two offers may be of the same point.
            offers = is_open * (places + 1) + ours * has_two * (other + 1)
            differ = ((offers.amax(0) - offers) * offers.clamp(max=1)).amax(0)
            is_safe = (captures + (ours * has_more).amax(0) + differ).clamp(max=1)
            flaws = (-colour * diagonal).clamp(min=0).sum(0, dtype=torch.int16) + self.is_edge
            is_closed = (ours * (1 - in_atari) + 1 - self.has_side).amin(0)
            is_eye = is_closed * (2 - flaws).clamp(0, 1)
            is_reached = over_group(ours.amax(0)).clamp(max=1)
            return is_reached, is_eye, captures, is_safe

        is_reached, is_eye, captures, is_safe = (
            torch.stack(each) * is_empty for each in zip(for_colour(1), for_colour(-1), strict=True)
        )
        colours = torch.stack([stones, -stones]).clamp(min=0)
        shortages = [colours * (most + 1 - liberties).clamp(0, 1) for most in (1, 2, 3)]
        more = (over_group(torch.ones_like(stones)) - 1).clamp(max=2) * stones
        others = [more, is_empty, is_reached[0] - is_reached[1], is_eye[0] - is_eye[1], captures[0]]
        return torch.cat([colours, *shortages, torch.stack(others), is_empty - is_safe]), groups
