"""Chess, and a network that scores a move by its two squares.

So what it learns of a capture on one square serves on all the others, and it need only score the
legal moves: about 30 of 4,674.
"""

from collections.abc import Iterable

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import Network, by_seat, quiet
from open_spiel_vec._networks.symmetries import Symmetries, places
from open_spiel_vec._tuned.tuning import Preset, Tuning, Values, with_network

_PIECE_PLANES, _REPETITIONS, _CLOCK = 12, 13, 15
_VALUE_GAIN = 0.1  # Early games are mostly drawn, and larger steps would drown the few results.


def squares_of_moves() -> np.ndarray:
    """[2, A], where each action starts and ends: 8 * rank + file, from the mover's side.

    A square has 73 actions: underpromotions, slides along four lines, and knight jumps. The last
    two actions castle. One that would leave the board is never legal.
    """
    slides = [steps * line for line in (8, 1, 9, -7) for steps in range(-7, 8) if steps]
    strides = np.array([8, 9, 7] * 3 + slides + [-10, 6, -17, 15, -6, 10, -15, 17])
    starts = np.arange(64).reshape(8, 8).T.reshape(64, 1).repeat(len(strides), axis=1)
    return np.stack([np.append(starts, [4, 4]), np.append((starts + strides) % 64, [2, 6])])


class Chess(Network):
    squares: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 16, depth: int = 1) -> None:
        super().__init__()
        if game.get_type().short_name not in TUNING.games:
            raise UsageError(f"the network chess cannot play {game}")
        self.register_buffer("squares", torch.tensor(squares_of_moves()), persistent=False)
        self.stem = nn.Linear(_PIECE_PLANES + 2, width, bias=False)
        nn.init.normal_(self.stem.weight, std=0.5)
        self.places = nn.Parameter(torch.randn(8, 8, width) / 10)
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(depth))
        self.leaving, self.arriving = nn.Linear(width, width), quiet(nn.Linear(width, width))
        self.habits = nn.Parameter(torch.zeros(spec.num_actions))
        self.summary = nn.Linear(width, 4 * width)
        self.head = quiet(nn.Linear(4 * width + _PIECE_PLANES // 2, spec.num_players))

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return [x for each in (self.blocks, self.summary) for x in each.parameters() if x.ndim > 1]

    def _judge(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each square's vectors [B, 64, W] as a start and as an end, and the values."""
        planes = info_state.unflatten(1, (-1, 8, 8))
        pieces = planes[:, :_PIECE_PLANES].unflatten(1, (-1, 2))
        pieces = pieces.lerp(
            pieces.flip(2, 3), (players == 0).view(-1, 1, 1, 1, 1).to(pieces.dtype)
        )
        planes = torch.cat([pieces.flatten(1, 2), planes[:, _REPETITIONS : _CLOCK + 1 : 2]], dim=1)
        features = (self.stem(planes.permute(0, 2, 3, 1)) + self.places).permute(0, 3, 1, 2)
        for block in self.blocks:
            features = features + block(features).relu_()
        cells = features.permute(0, 2, 3, 1).flatten(1, 2)
        ours, theirs = pieces.sum(dim=(3, 4)).unbind(dim=2)
        summary = self.summary(cells.mean(dim=1)).relu_()
        values = self.head(torch.cat([summary, ours - theirs], dim=1)) * _VALUE_GAIN
        return self.leaving(cells), self.arriving(cells), by_seat(values, players)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        leaving, arriving, values = self._judge(info_state, players)
        pairs, (starts, ends) = (leaving @ arriving.mT).flatten(1), self.squares
        return pairs.index_select(1, 64 * starts + ends) + self.habits, values

    def forward_legal(
        self, info_state: Tensor, players: Tensor, rows: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        *vectors, values = self._judge(info_state, players)
        leaving, arriving = (
            each.flatten(0, 1).index_select(0, squares.index_select(0, actions).add(rows, alpha=64))
            for each, squares in zip(vectors, self.squares, strict=True)
        )
        return (leaving * arriving).sum(dim=1) + self.habits.index_select(0, actions), values


def _for_ppo(spec: Spec) -> Values:
    """With less entropy, noise sharpens the policy until every game is drawn by repetition."""
    return {
        "minibatches": 8,
        "gamma": 0.998,
        "gae_lambda": 0.9,
        "entropy_start": 0.25,
        "entropy_end": 0.1,
    } | with_network(
        "chess", width=16, depth=1, learning_rate=3e-3, max_gradient_norm=0.0, value_weight=20.0
    )


def _view_swap(game: pyspiel.Game, spec: Spec) -> Symmetries:
    """Each piece's two planes and the rights to castle change places, and the ranks turn over."""
    planes = [*(np.arange(12) ^ 1), 12, 13, 14, 15, 18, 19, 16, 17]
    views = places(spec.info_state_shape)[planes]
    views[:13] = views[:13, ::-1]
    return Symmetries(views.ravel(), np.arange(spec.num_actions))


TUNING = Tuning(
    ("chess",),
    view_swap=_view_swap,
    networks={"chess": Chess},
    presets=(Preset("ppo", "chess", "open_game", _for_ppo),),
)
