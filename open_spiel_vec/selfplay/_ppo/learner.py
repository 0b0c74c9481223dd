"""Learns from a rollout by the clipped objective."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import UsageError
from open_spiel_vec._networks.base import Network, reward_scale
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._algorithm import Setup
from open_spiel_vec.selfplay._ppo import actor
from open_spiel_vec.selfplay._ppo.actor import Rollout
from open_spiel_vec.selfplay._ppo.positions import Positions
from open_spiel_vec.selfplay._ppo.settings import Settings as PpoSettings


@dataclasses.dataclass
class PpoMinibatch(_algorithm.Minibatch):
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    _merged: tuple[Positions, Tensor] | None
    """The distinct positions, and each row's place among them."""
    _magnet: Tensor | None

    @functools.cached_property
    def _outputs(self) -> tuple[Tensor, Tensor]:
        if self._merged is None:
            return Positions(self.info_state, self.players, self.legal_mask).outputs(self._network)
        positions, places = self._merged
        log_policy, values = positions.outputs(self._network)
        return log_policy.index_select(0, places), values.index_select(0, places)

    @functools.cached_property
    def log_ratio(self) -> Tensor:
        """[B]: of the action's probability now to that with which it was played."""
        return self.log_policy.gather(1, self.actions[:, None])[:, 0] - self.old_log_probs


class PPO(_algorithm.Algorithm[Rollout | None, PpoMinibatch]):
    """Masked PPO. A subclass may override `loss` and extend `Settings`: docs/own-network.md."""

    Settings: TypeAlias = PpoSettings
    Actor = actor.Actor
    Minibatch: TypeAlias = PpoMinibatch
    values_every_seat = False
    settings: PpoSettings

    def __init__(self, network: Network, settings: PpoSettings, setup: Setup) -> None:
        super().__init__(network, settings, setup)
        self._magnet = copy.deepcopy(network)
        self.fitted: Network | None = None
        """The policy after its last fit, until the next update."""

    @classmethod
    def check(cls, settings: PpoSettings, setup: Setup) -> None:  # type: ignore[override]
        spec, steps = setup.spec, setup.run.target_steps or math.inf
        if setup.rivals and spec.num_players == 1:
            raise UsageError(f"{setup.run.game} has one player, so no seat is left for an opponent")
        batch = min(settings.batch_steps * settings.growth(steps), steps)
        rows = int(max(settings.num_envs, batch)) // setup.ranks.count
        stored = 2 * (4 * spec.info_state_size + spec.num_actions)
        in_flight = 4 * 3 * ((settings.width or 0) + spec.num_actions)
        _algorithm.require_memory(
            rows * stored + rows // settings.minibatches * in_flight,
            f"batch_steps={settings.batch_steps} with num_envs={settings.num_envs}",
        )

    def learn(self, rollout: Rollout | None, is_late: Callable[[], bool]) -> dict[str, float]:
        settings, counters, progress = self.settings, self.setup.run.counters, self.progress
        self.fitted = None
        logged = self._descend(self._minibatches(rollout), is_late)
        if rollout and (variance := rollout.columns["returns"].var()):
            logged["explained_variance"] = float(1 - rollout.columns["advantages"].var() / variance)
        magnet_round = int(progress * settings.magnet_refreshes)
        if magnet_round != counters.get("magnet_round", 0):
            counters["magnet_round"] = magnet_round
            self._magnet.load_state_dict(self.network.state_dict())
        is_averaging = progress >= settings.average_from
        counters["averaged"] = counters.get("averaged", 0) + 1 if is_averaging else 0
        self._follow(1 / max(1, counters["averaged"]))
        return logged

    def _advantages(self, rollout: Rollout | None) -> np.ndarray:
        own = rollout.columns["advantages"] / reward_scale(self.spec) if rollout else np.zeros(0)
        if not self.settings.normalize_advantages:
            return own
        wide = own.astype(np.float64)
        count, total, squares = self.setup.ranks.add_up([len(own), wide.sum(), float(wide @ wide)])
        deviation = math.sqrt(max(0, squares - total**2 / count) / (count - 1)) if count > 1 else 0
        return (own - total / count) / (deviation + 1e-8) if count > 1 else own

    def _minibatches(self, rollout: Rollout | None) -> Iterator[PpoMinibatch | None]:
        def sent(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(self.setup.device)

        settings, advantages = self.settings, self._advantages(rollout)
        if not rollout:
            yield from (None for _ in range(settings.epochs * settings.minibatches))
            return
        positions, places, columns = rollout
        returns = columns["returns"] / reward_scale(self.spec)
        data = [sent(x) for x in (columns["actions"], columns["log_probs"], advantages, returns)]
        magnet = positions.log_policy(self._magnet) if settings.magnet else None
        for _ in range(settings.epochs):
            for rows in np.array_split(torch.randperm(len(places)).numpy(), settings.minibatches):
                if not len(rows):
                    yield None
                    continue
                own, merged = places[rows], None
                if settings.merge_positions:
                    is_met = np.bincount(own) > 0
                    among_met = (is_met.cumsum() - 1)[own]
                    merged = positions.select(sent(is_met.nonzero()[0])), sent(among_met)
                at, chosen = sent(own), sent(rows)
                actions, log_probs, gains, targets = (x.index_select(0, chosen) for x in data)
                yield PpoMinibatch(
                    *positions.select(at),
                    self.network,
                    actions,
                    log_probs,
                    gains,
                    targets,
                    merged,
                    None if magnet is None else magnet.index_select(0, at),
                )

    def loss(self, minibatch: PpoMinibatch) -> dict[str, Tensor]:
        """The terms `policy_loss`, `value_term` and `entropy_term`, with `barrier_term` and
        `magnet_term` where those are on."""
        settings, ratio, gains = self.settings, minibatch.log_ratio.exp(), minibatch.advantages
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        value_loss = torch.nn.functional.mse_loss(minibatch.values, minibatch.returns)
        growth, entropy = settings.growth(self.setup.run.steps), minibatch.entropy.mean()
        bonus = np.interp(self.progress, [0, 1], [settings.entropy_start, settings.entropy_end])
        terms = {
            "policy_loss": -torch.min(ratio * gains, clipped * gains).mean(),
            "value_term": settings.value_weight * value_loss,
            "entropy_term": -float(bonus) / growth * entropy,
        }
        if settings.barrier:
            legal = minibatch.legal_mask
            mean_logs = (minibatch.log_policy * legal).sum(dim=1) / legal.sum(dim=1)
            terms["barrier_term"] = -settings.barrier / growth * mean_logs.mean()
        if minibatch._magnet is not None:
            towards = (minibatch.log_policy.exp() * minibatch._magnet).sum(dim=1).mean()
            terms["magnet_term"] = -settings.magnet * (entropy + towards)
        return terms

    def _step(self) -> Tensor:
        after, steps = self.settings.cool_after, self.setup.run.steps
        share = (1 - self.progress) * ((after / steps) ** 0.5 if 0 < after < steps else 1)
        return self.optimizer.step(self.settings.learning_rate * share)

    def _statistics(self, minibatch: PpoMinibatch) -> dict[str, Tensor]:
        change = minibatch.log_ratio.expm1()
        return super()._statistics(minibatch) | {
            "value_loss": torch.nn.functional.mse_loss(minibatch.values, minibatch.returns),
            "approx_kl": (change - minibatch.log_ratio).mean(),
            "clipped_share": (change.abs() > self.settings.clip).float().mean(),
        }

    def state(self) -> Groups:
        groups = super().state() | {"magnet": self._magnet.state_dict()}
        if self.fitted is not None:
            groups |= {"policy": self.fitted.state_dict(), "unfitted": groups["policy"]}
        return groups

    def restore(self, groups: Groups) -> None:
        super().restore(groups)
        self._magnet.load_state_dict(groups["magnet"])
        if "unfitted" in groups:
            self.fitted = copy.deepcopy(self.policy)
            self.policy.load_state_dict(groups["unfitted"])
