"""GNU Backgammon's network as a bot. `gnubg-nn` is under the GPL, and only judges."""

import gnubg_nn
import pyspiel

_POINTS, _BAR, _NO_MOVE, _BASE = 24, 24, 25, 26
_BAR_IN_TENSOR = 192, 195  # The mover's, and the rival's.
Step = tuple[int, int]
"""From and to, as the mover counts: 25 is the bar, and 0 is off the board."""


def _board(state: pyspiel.State, mover: int) -> list[list[int]]:
    """The rival's checkers and then the mover's, each counted from its own home."""
    tensor, sides = state.observation_tensor(mover), []
    for seat, bar in zip((mover, 1 - mover), _BAR_IN_TENSOR, strict=True):
        points = [state.board(seat, point) for point in range(_POINTS)]
        sides.append([*(points if seat else points[::-1]), int(tensor[bar])])
    return sides[::-1]


def _steps(action: int, mover: int, low: int, high: int) -> list[Step]:
    dice = (low, high) if action >= _BASE**2 else (high, low)
    places = action % _BASE, action // _BASE % _BASE
    starts = [x + 1 if mover or x >= _BAR else _POINTS - x for x in places]
    return sorted(
        (x, max(x - die, 0)) for x, die in zip(starts, dice, strict=True) if x <= _NO_MOVE
    )


def _chance_to_win(state: pyspiel.State, action: int) -> float:
    mover, child = state.current_player(), state.child(action)
    if child.is_terminal():
        return 2
    if child.current_player() == mover:
        return max(_chance_to_win(child, each) for each in child.legal_actions())
    return 1 - gnubg_nn.probabilities(_board(child, 1 - mover), 0)[0]


class Gnubg(pyspiel.Bot):
    """It looks no further than its own move, and plays for the win alone, as the game pays."""

    def __init__(self) -> None:
        super().__init__()
        gnubg_nn.set.score(1, 1)
        self._left: list[Step] = []  # OpenSpiel plays a double in two halves.

    def restart_at(self, state: pyspiel.State) -> None:
        self._left = []

    def step(self, state: pyspiel.State) -> int:
        mover, legal = state.current_player(), state.legal_actions()
        low, high = sorted(map(int, state.observation_tensor(mover)[-2:]))
        if state.full_history()[-1].player != mover:
            self._left = sorted(gnubg_nn.best_move(_board(state, mover), high, low), reverse=True)
        wanted, self._left = sorted(self._left[:2]), self._left[2:]
        for action in legal:
            if _steps(action, mover, low, high) == wanted:
                return int(action)
        self._left = []  # OpenSpiel may insist on both dice where one would bear off.
        return int(max(legal, key=lambda action: _chance_to_win(state, action)))
