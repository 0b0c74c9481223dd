"""A network for go, which sees chains and liberties, and forecasts who will own each point."""

import math
from collections.abc import Iterable

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import Network, by_seat, hidden_matrices, quiet, scaled
from open_spiel_vec._tuned.go.board import PLANES, Board

_BLOCK_GAIN = 0.3
_SCORE_SHARE = 0.5  # Of a value. Without it, all moves would look alike once a game is decided.
_RULED_OUT = 1000.0  # No search makes up for a logit that is lower by so much.
_OWNER_WEIGHT, _SCORE_WEIGHT, _WINNER_WEIGHT = 6.0, 1.0, 0.7


def _convolved(layer: nn.Module, features: Tensor) -> Tensor:
    """For [B, rows, columns, channels]."""
    return layer(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _cross_entropy(forecasts: Tensor, targets: Tensor) -> Tensor:
    """Of two means of outcomes that are 1 or -1."""
    kept = forecasts * (1 - 1e-6)
    logs = (1 + targets) * kept.log1p() + (1 - targets) * (-kept).log1p()
    return math.log(2) - logs.mean() / 2


class _Block(nn.Module):
    """A point hears from its neighbours, from its chain or empty region, and from the whole board.

    So a few blocks can count the eyes of a group that stretches across the board.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shared = -(-width // 2)
        self.near = scaled(nn.Conv2d(width, width, 3, padding=1), 0.7)
        self.of_point = scaled(nn.Linear(width, width, bias=False), _BLOCK_GAIN)
        self.of_group = scaled(nn.Linear(self.shared, width, bias=False), _BLOCK_GAIN)
        self.of_board = scaled(nn.Linear(width, width), _BLOCK_GAIN)

    def forward(self, features: Tensor, groups: Tensor) -> Tensor:
        found = _convolved(self.near, features).relu()
        rows = found.flatten(0, 2)
        shared = rows[:, : self.shared].contiguous()
        # The reciprocal keeps a large group's totals in range.
        totals = torch.full_like(shared, 2).index_add_(0, groups, shared).reciprocal_()
        mixed = (features + self.of_board(found.mean((1, 2), keepdim=True))).flatten(0, 2)
        mixed.addmm_(rows, self.of_point.weight.T.to(mixed.dtype))
        weights = self.of_group.weight.T.to(mixed.dtype)
        return mixed.addmm_(totals.index_select(0, groups), weights, alpha=2).view_as(features)


class Go(Network):
    """Its forecasts are from Black's side: each point's owner, and then the winner.

    OpenSpiel counts dead stones as alive, and its tensor does not show that a pass would end the
    game. So the logits rule out any pass that comes too early, and the filling of one's own eyes.
    """

    forecasts_decide = forbids_moves = True

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 32, depth: int = 4) -> None:
        super().__init__()
        if game.get_type().short_name != "go" or spec.observation_type != "observation":
            raise UsageError(f"the network go needs the observations of go, and cannot play {game}")
        given = game.get_parameters()
        self.size, handicap = int(given["board_size"]), int(given["handicap"])
        self.komi = float(given["komi"]) + handicap * (handicap >= 2)
        self.board, self.forecast_size = Board(self.size), spec.num_actions
        self.stem = scaled(nn.Conv2d(len(PLANES) + 1, width, 3, padding=1))
        self.blocks = nn.ModuleList(_Block(width) for _ in range(depth))
        self.last = scaled(nn.Linear(width, width), 0.7)
        self.summary = scaled(nn.Linear(width + 2, width))
        self.point_head = quiet(nn.Linear(width, 2))
        self.board_head = quiet(nn.Linear(width, 3))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return hidden_matrices(self)

    def forecast_orders(self, views: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return actions

    def _stones(self, info_state: Tensor) -> Tensor:
        """[B, N], with 1 for Black."""
        planes = info_state.detach().unflatten(1, (4, -1))
        return planes[:, 0] - planes[:, 1]

    def _penalties(self, stones: Tensor, planes: Tensor, komi: Tensor) -> Tensor:
        """If nothing else is left, a pass is better than filling an eye."""
        seen = dict(zip(PLANES, planes.unbind(2), strict=True))
        count = (stones + seen["territory"]).sum(1, keepdim=True)
        is_open = seen["empty"] - seen["territory"].abs() - seen["we are short"]
        has_work = is_open.maximum(seen["we capture"]).amax(1, keepdim=True) > 0
        is_early = has_work | (count < komi)  # There the other side would pass too, and win.
        return _RULED_OUT * torch.cat([2 * seen["eye"].relu(), is_early.float()], dim=1)

    def forecast(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        colours = 1 - 2 * players[:, None].float()  # All that follows is from the mover's side.
        stones, komi = self._stones(info_state) * colours, self.komi * colours
        planes, groups = self.board(stones)
        firsts = self.size**2 * torch.arange(players.shape[0], device=players.device)
        groups = (groups + firsts[:, None]).flatten()
        inputs = torch.cat([planes, colours.expand_as(stones)[..., None]], dim=2)
        features = _convolved(self.stem, inputs.unflatten(1, (self.size, self.size))).relu()
        for block in self.blocks:
            features = block(features, groups)
        features = self.last(features.flatten(1, 2)).relu_()
        moves, claims = self.point_head(features).float().unbind(2)
        owners = claims.tanh()
        lead = (owners.sum(1, keepdim=True) - komi) / self.size
        doubt = 1 - owners.detach().square().mean(1, keepdim=True)
        summary = self.summary(torch.cat([features.mean(1), lead.detach(), doubt], dim=1)).relu_()
        passing, bias, firmness = self.board_head(summary).float().split(1, dim=1)
        winner = (bias + lead * nn.functional.softplus(firmness) / (0.1 + doubt)).tanh()
        value = winner.lerp((2 * lead / self.size).tanh(), _SCORE_SHARE)
        return (
            torch.cat([moves, passing], dim=1) - self._penalties(stones, planes, komi),
            by_seat(torch.cat([value, -value], dim=1), players),
            torch.cat([owners, winner], dim=1) * colours,
        )

    def outcome(self, info_state: Tensor) -> Tensor:
        stones = self._stones(info_state)
        owners = stones + self.board(stones)[0][..., PLANES.index("territory")]
        return torch.cat([owners, (owners.sum(1, keepdim=True) - self.komi).sign()], dim=1)

    def forecast_loss(self, forecasts: Tensor, targets: Tensor) -> dict[str, Tensor]:
        lead, wanted = (each[:, :-1].sum(1) / self.size for each in (forecasts, targets))
        return {
            "owner_term": _OWNER_WEIGHT * _cross_entropy(forecasts[:, :-1], targets[:, :-1]),
            "score_term": _SCORE_WEIGHT * nn.functional.huber_loss(lead, wanted),
            "winner_term": _WINNER_WEIGHT * _cross_entropy(forecasts[:, -1], targets[:, -1]),
        }
