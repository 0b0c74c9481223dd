"""Lookahead's learner, which brings the network's values nearer to what its search found."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._networks.base import Network
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._runs.errors import DivergenceError
from open_spiel_vec._system import native
from open_spiel_vec.selfplay import _settings
from open_spiel_vec.selfplay._algorithm import Algorithm, Setup, require_memory
from open_spiel_vec.selfplay._lookahead import replay
from open_spiel_vec.selfplay._lookahead.record import Lessons, Lists, Minibatch
from open_spiel_vec.selfplay._lookahead.settings import Settings as LookaheadSettings
from open_spiel_vec.selfplay._optimizer import Optimizer

_SPREAD_SHARE = 0.1
_LEAST_SPREAD, _LEAST_DEVIATION, _TINY = 1e-4, 1e-3, 1e-12
_FOLLOWED_SHARE = 0.5
_POLICY_ROWS, _POLICY_PAUSE, _ACTIONS_A_PAUSE = 256, 2, 64


class _SumOfRows(torch.autograd.Function):
    """`embedding_bag`. Its own backward pass sorts the features, and we list them both ways."""

    @staticmethod
    def forward(context: Any, table: Tensor, lists: Lists) -> Tensor:
        context.lists = lists
        return functional.embedding_bag(lists.rows, table.detach(), lists.offsets, mode="sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        holders, starts = context.lists[2:]
        return functional.embedding_bag(
            holders, gradients[0].contiguous(), starts, mode="sum"
        ), None


class Learner(Algorithm[Lessons, Any]):
    Settings = LookaheadSettings
    values_every_seat = looks_ahead = True
    settings: LookaheadSettings
    network: Incremental

    def __init__(self, network: Network, settings: _settings.Settings, setup: Setup) -> None:
        super().__init__(network, settings, setup)
        row = replay.row_bytes(len(self.network.own), setup.spec.num_players)
        size = self.settings.replay_steps
        require_memory(3 * row * size, f"replay_steps={size}")

    @classmethod
    def check(cls, settings: _settings.Settings, setup: Setup) -> None:
        if settings.network != "incremental":
            raise UsageError(
                f'lookahead runs only the network "incremental" in C++, not {settings.network!r}. '
                f'Another needs algorithm="ppo" or "alphazero".'
            )
        if setup.rivals is not None:
            raise UsageError(
                'lookahead learns only by self-play. An opponent needs algorithm="ppo".'
            )
        if native.module() is None:
            raise UnsupportedGameError(
                f'lookahead needs C++, and {native.why_no_bridge()}. Or use algorithm="ppo".'
            )

    def learn(self, experience: Lessons, is_late: Callable[[], bool]) -> dict[str, float]:
        self._losses = self.setup.run.steps  # The same on every rank, and after resuming.
        logged = self._descend(experience.minibatches, is_late)
        if not all(each.isfinite().all() for each in self.network.parameters()):
            raise DivergenceError("the network's weights blew up")
        logged |= experience.finish_round()
        spread = torch.tensor(max(logged["spread"], _LEAST_SPREAD)).to(self.network.spread)
        self.network.spread.lerp_(spread, _SPREAD_SHARE)
        self._follow(_FOLLOWED_SHARE)
        return logged

    def loss(self, minibatch: Minibatch) -> dict[str, Tensor]:
        network, seats = self.network, minibatch.players
        units = network.units(
            _SumOfRows.apply(network.table(), minibatch.features),
            _SumOfRows.apply(network.patterns.table(), minibatch.patterns),
        )
        narrow = network.narrow(units, seats)
        scores = network.scores(narrow)
        targets = minibatch.targets[:, : scores.shape[1]]
        if network.luck and minibatch.draws[:, 1].max() > 1:
            luck = network.gain * network.luck(units, seats, minibatch.draws)
            if network.stakes.is_squashed:
                # Inside the tanh, luck would make the values too sure. So it comes off the targets,
                # and stays in the scores only for its gradient.
                targets = targets - (luck * (1 - scores.tanh() ** 2)).detach()
                luck = luck - luck.detach()
            scores = scores + luck
        if network.stakes.is_squashed:
            # Unlike a squared error, this still tells a sure win from a likely one.
            loss = functional.binary_cross_entropy_with_logits(2 * scores, (1 + targets) / 2)
            terms = {"value_loss": loss / network.gain**2}
        else:
            # Errors may be a thousandth of the values. Without the root, Adam would ignore them.
            loss = (functional.mse_loss(scores, targets) + _TINY).sqrt()
            terms = {"value_loss": loss / network.gain}
        if weight := self.settings.freedom_weight:
            deviation, mean = torch.std_mean(minibatch.freedoms, correction=0)
            freedoms = (minibatch.freedoms - mean) / (deviation + _LEAST_DEVIATION)
            errors = network.freedom(narrow)[:, 0] - freedoms
            terms["freedom_term"] = weight * errors.square().mean()
        rows = (minibatch.actions >= 0).nonzero()[:_POLICY_ROWS, 0] if self._is_policy_due() else ()
        if len(rows):
            logits = network.logits(units.detach()[rows], seats[rows])
            terms["policy_loss"] = functional.cross_entropy(logits, minibatch.actions[rows])
        return terms

    def _is_policy_due(self) -> bool:
        """The policy adds no strength, so it gets a small share of the time."""
        self._losses += 1
        return self._losses % (_POLICY_PAUSE + self.spec.num_actions // _ACTIONS_A_PAUSE) == 1

    def restore(self, groups: Groups) -> None:
        self.network.load_state_dict(groups["network"])  # This may change the weights' sizes.
        settings, ranks = self.settings, self.setup.ranks
        self.optimizer = Optimizer(
            self.network, settings.max_gradient_norm, settings.momentum, ranks
        )
        super().restore(groups)
