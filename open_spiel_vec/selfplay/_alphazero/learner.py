"""Learns the search's policies and values from the replay memory."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import open_spiel_vec as osv
from open_spiel_vec import _tuned, search
from open_spiel_vec._networks.base import Network, reward_scale
from open_spiel_vec._spiel import games
from open_spiel_vec.selfplay import _algorithm, _precision
from open_spiel_vec.selfplay._algorithm import Setup
from open_spiel_vec.selfplay._alphazero import replay
from open_spiel_vec.selfplay._alphazero.settings import Settings as AlphaZeroSettings

_AVERAGED_UPDATES = 50
_VALUE_WEIGHT = 2
_WARM_UP_UPDATES = 30


@dataclasses.dataclass
class AlphaZeroMinibatch:
    info_state: Tensor
    players: Tensor
    legal_mask: Tensor
    _network: Network
    target_policy: Tensor
    target_values: Tensor
    _target_forecasts: Tensor

    def __len__(self) -> int:
        return len(self.players)

    @functools.cached_property
    def _outputs(self) -> tuple[Tensor, ...]:
        return _algorithm.outputs(self._network, self.info_state, self.players, self.legal_mask)

    @property
    def log_policy(self) -> Tensor:
        return self._outputs[0]

    @property
    def values(self) -> Tensor:
        return self._outputs[1]

    @property
    def entropy(self) -> Tensor:
        return _algorithm.entropy(self.log_policy)


class Learner(_algorithm.Algorithm[replay.Record, AlphaZeroMinibatch]):
    Settings: TypeAlias = AlphaZeroSettings
    Minibatch: TypeAlias = AlphaZeroMinibatch
    values_every_seat = True
    settings: AlphaZeroSettings

    def __init__(self, network: Network, settings: AlphaZeroSettings, setup: Setup) -> None:
        super().__init__(network, settings, setup)
        if _precision.is_halved(setup.device):
            self.optimizer.muon_dtype = torch.bfloat16
        views, actions = _tuned.symmetries(setup.game, setup.spec)
        orders = network.forecast_orders(views, actions) if network.forecast_size else views[:, :0]
        self._turns = []
        if len(views) > 1 and orders is not None:
            self._turns = [self.setup.sent(np.array(x)) for x in (views, actions, actions, orders)]

    @classmethod
    def check(cls, settings: AlphaZeroSettings, setup: Setup) -> None:  # type: ignore[override]
        spec, ranks = setup.spec, setup.ranks.count
        if setup.rivals:
            raise osv.UsageError("only PPO takes an opponent, since a search plays all the seats")
        if games.has_secrets(setup.game):
            raise osv.UnsupportedGameError(
                f"AlphaZero cannot learn {setup.run.game}: it has imperfect information. Use PPO."
            )
        in_flight = 4 * 3 * (spec.info_state_size + (settings.width or 0) + spec.num_actions)
        for name, each in [
            ("replay_steps", 3 * replay.row_bytes(spec)),
            ("num_envs", in_flight),
            ("minibatch_size", in_flight * (settings.depth or 1)),
        ]:
            count = getattr(settings, name)
            _algorithm.require_memory(count * each // ranks, f"{name}={count}")
        with osv.make(setup.run.game, -(-settings.num_envs // ranks), packed=True) as probe:
            search.Searcher(probe, simulations=settings.simulations)  # Either may refuse.

    def _precision(self) -> contextlib.AbstractContextManager[object]:
        return _precision.halved(self.setup.device)

    def learn(self, memory: replay.Record, is_late: Callable[[], bool]) -> dict[str, float]:
        settings, run, ranks = self.settings, self.setup.run, self.setup.ranks
        (new,) = ranks.add_up([memory.new_rows])
        count = max(1, round(settings.reuse * new / settings.minibatch_size)) if new else 0
        rng = np.random.default_rng([run.seed, run.steps, ranks.index, 1])
        rows = len(ranks.share(settings.minibatch_size)) if len(memory.replay) else 0
        drawn = (self._minibatch(memory.replay, rows, rng) if rows else None for _ in range(count))
        return self._descend(drawn, is_late)

    def _minibatch(
        self, memory: replay.Replay, count: int, rng: np.random.Generator
    ) -> AlphaZeroMinibatch:
        """Packed rows cross to the device, and are unpacked and turned there."""
        rows = {name: self.setup.sent(x) for name, x in memory.sample(count, rng).items()}
        views, masks = self.spec.unpack(rows["views"]), self.spec.unpack_mask(rows["masks"])
        policies = views.new_zeros(masks.shape).scatter_(
            1, rows["actions"], rows["weights"].float()
        )
        values, outcomes = rows["targets"].tensor_split([self.spec.num_players], dim=1)
        if self._turns:
            turns = self.setup.sent(rng.integers(len(self._turns[0]), size=count))
            pairs = zip((views, masks, policies, outcomes), self._turns, strict=True)
            views, masks, policies, outcomes = (x.gather(1, orders[turns]) for x, orders in pairs)
        seats, values = rows["seats"].long(), values / reward_scale(self.spec)
        return AlphaZeroMinibatch(views, seats, masks, self.network, policies, values, outcomes)

    def loss(self, minibatch: AlphaZeroMinibatch) -> dict[str, Tensor]:
        """The terms `policy_loss` and `value_term`, and those of the network's forecasts."""
        policy_loss = -(minibatch.target_policy * minibatch.log_policy).sum() / len(minibatch)
        network, terms = self.network, {"policy_loss": policy_loss}
        if not (network.forecast_size and network.forecasts_decide):
            error = torch.nn.functional.mse_loss(minibatch.values, minibatch.target_values)
            terms["value_term"] = _VALUE_WEIGHT * error
        if network.forecast_size:
            terms |= network.forecast_loss(minibatch._outputs[2], minibatch._target_forecasts)
        return terms

    def _statistics(self, minibatch: AlphaZeroMinibatch) -> dict[str, Tensor]:
        targets, wanted = minibatch.target_values, minibatch.target_policy
        errors = minibatch.values - targets
        unexplained = errors.var(correction=0) / targets.var(correction=0).clamp(min=1e-6)
        divergence = wanted.xlogy(wanted) - wanted * minibatch.log_policy
        return {
            "entropy": minibatch.entropy,
            "value_loss": errors.square().mean(),
            "approx_kl": divergence.sum() / len(minibatch),
            "explained_variance": 1 - unexplained,
        }

    def _step(self) -> Tensor:
        counters = self.setup.run.counters
        done = counters["updates"] = counters.get("updates", 0) + 1
        rate = self.settings.rate_schedule().at(self.setup.run)
        norm = self.optimizer.step(rate * min(1, done / _WARM_UP_UPDATES))
        self._follow(1 / min(1 + done / 4, _AVERAGED_UPDATES))
        return norm
