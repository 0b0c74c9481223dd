"""Learns from a rollout by the clipped objective."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, cast

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import UsageError
from open_spiel_vec._networks.base import (
    Network,
    ScaledNetwork,
    log_policy,
    refuse_memory,
    reward_scale,
    rounded_up,
)
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._spiel import traits
from open_spiel_vec._spiel.games import has_secrets
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._algorithm import Setup
from open_spiel_vec.selfplay._ppo import natural, sequences
from open_spiel_vec.selfplay._ppo.average import AveragePolicy
from open_spiel_vec.selfplay._ppo.positions import Positions
from open_spiel_vec.selfplay._ppo.record import Rollout
from open_spiel_vec.selfplay._ppo.settings import Settings as PpoSettings

_LEAST_UNIT = 1e-6


@dataclasses.dataclass
class PpoMinibatch:
    """Its work is done once for each distinct position, and spread over the rows only if read."""

    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    memory: Tensor | None
    _network: Network
    _positions: Positions
    _picks: Tensor
    """Where each row's action lies among all the positions' slots."""
    _places: Tensor | None
    """Each row's position. None if each has its own."""
    _visits: Tensor | None
    """Each position's rows, if the gradient is to be the natural one."""

    def __len__(self) -> int:
        return len(self.actions)

    def _by_row(self, by_position: Tensor) -> Tensor:
        return by_position if self._places is None else by_position.index_select(0, self._places)

    @functools.cached_property
    def _outputs(self) -> tuple[Tensor, Tensor]:
        logits, values = self._positions.raw_outputs(self._network)
        logs = log_policy(logits, self._positions.is_legal)
        if self._visits is not None:
            policy = _algorithm.probabilities(logs.detach())
            natural.rescale(logits, values, policy, self._positions.is_legal, self._visits)
        return logs, values

    @functools.cached_property
    def info_state(self) -> Tensor:
        return self._by_row(self._positions.views)

    @functools.cached_property
    def players(self) -> Tensor:
        return self._by_row(self._positions.seats)

    @functools.cached_property
    def legal_mask(self) -> Tensor:
        return self._by_row(self._positions.masks)

    @functools.cached_property
    def log_policy(self) -> Tensor:
        return self._by_row(self._positions.by_action(self._outputs[0]))

    @functools.cached_property
    def values(self) -> Tensor:
        return self._by_row(self._outputs[1])

    @functools.cached_property
    def entropy(self) -> Tensor:
        return self._by_row(_algorithm.entropy(self._outputs[0]))

    @functools.cached_property
    def log_ratio(self) -> Tensor:
        return self._outputs[0].flatten().index_select(0, self._picks) - self.old_log_probs


class Learner(_algorithm.Algorithm[Rollout | None, PpoMinibatch]):
    Settings: TypeAlias = PpoSettings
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
        game = setup.game
        if settings.rivalry and (traits.is_cooperative(game) or not has_secrets(game)):
            raise UsageError(f"rivalry serves only games with rivals and secrets, not {game}")
        batch = min(settings.batch_at(steps), steps)
        rows = int(max(settings.num_envs, batch)) // setup.ranks.count
        stored = 2 * (4 * spec.info_state_size + spec.num_actions)
        in_flight = 4 * 3 * ((settings.width or 0) + spec.num_actions)
        _algorithm.require_memory(
            rows * stored + rows // settings.minibatches * in_flight,
            f"batch_steps={settings.batch_steps} with num_envs={settings.num_envs}",
        )

    @classmethod
    def check_network(cls, network: Network, settings: PpoSettings) -> None:  # type: ignore[override]
        if settings.merge_positions:
            refuse_memory(network, "merge_positions=True")
        if settings.skip_forced:
            refuse_memory(network, "skip_forced=True")

    @property
    def _learns_through_time(self) -> bool:
        return bool(self.network.memory_size) and self.network.learns_memory

    @property
    def has_steady_rows(self) -> bool:
        return not (self.settings.merge_positions or self._learns_through_time)

    def learn(self, rollout: Rollout | None, is_late: Callable[[], bool]) -> dict[str, float]:
        settings, counters, progress = self.settings, self.setup.run.counters, self.progress
        self.fitted = None
        if self.network.scales_values:
            cast(ScaledNetwork, self.network).change_unit(self._size_of_returns(rollout))
        logged = self._descend(self._minibatches(rollout), is_late)
        if rollout and (variance := rollout.columns["returns"].var()):
            logged["explained_variance"] = float(1 - rollout.columns["advantages"].var() / variance)
        magnet_round = int(progress * settings.magnet_refreshes)
        if settings.magnet_drift:
            _algorithm.approach(self._magnet, self.network, settings.magnet_drift)
        elif magnet_round != counters.get("magnet_round", 0):
            counters["magnet_round"] = magnet_round
            self._magnet.load_state_dict(self.network.state_dict())
        is_averaging = progress >= settings.average_from
        counters["averaged"] = counters.get("averaged", 0) + 1 if is_averaging else 0
        self._follow(1 / max(1, counters["averaged"]))
        return logged

    def finish(self, found: Groups, seconds: float) -> None:
        """Fits a copy, so that a run that is resumed goes on as if it had never stopped."""
        if "totals" in found["average"]:
            self.fitted, rate = copy.deepcopy(self.policy), self.settings.learning_rate
            AveragePolicy(found["average"]).teach(
                self.fitted, rate, seconds, self.setup.ranks.pulse
            )

    def _size_of_returns(self, rollout: Rollout | None) -> float:
        own = rollout.columns["returns"] / reward_scale(self.spec) if rollout else np.zeros(0)
        count, squares = self.setup.ranks.add_up([len(own), float(own @ own)])
        return max(math.sqrt(squares / max(count, 1)), _LEAST_UNIT)

    def _advantages(self, rollout: Rollout | None) -> np.ndarray:
        own = rollout.columns["advantages"] / reward_scale(self.spec) if rollout else np.zeros(0)
        if not self.settings.normalize_advantages:
            return own
        wide = own.astype(np.float64)
        count, total, squares = self.setup.ranks.add_up([len(own), wide.sum(), float(wide @ wide)])
        deviation = math.sqrt(max(0, squares - total**2 / count) / (count - 1)) if count > 1 else 0
        return (own - total / count) / (deviation + 1e-8) if count > 1 else own

    def _dealt(self, rollout: Rollout) -> Iterable[tuple[np.ndarray, list[int]]]:
        if self._learns_through_time:
            return sequences.dealt(rollout, self.settings.minibatches)
        order = torch.randperm(len(rollout.places)).numpy()
        if not self.settings.merge_positions:
            order = rounded_up(order, self.settings.minibatches)
        return [(rows, [len(rows)]) for rows in np.array_split(order, self.settings.minibatches)]

    def _minibatches(self, rollout: Rollout | None) -> Iterator[PpoMinibatch | None]:
        settings, advantages = self.settings, self._advantages(rollout)
        if not rollout:
            yield from (None for _ in range(settings.epochs * settings.minibatches))
            return
        packed, places, columns = rollout
        returns = columns["returns"] / reward_scale(self.spec)
        data = columns["actions"], columns["log_probs"], advantages, returns
        for _ in range(settings.epochs):
            for rows, lengths in self._dealt(rollout):
                if not len(rows):
                    yield None
                    continue
                met, among_met, visits = places[rows], np.arange(len(rows)), None
                if settings.merge_positions:
                    is_met = (counts := np.bincount(met)) > 0
                    met, among_met = is_met.nonzero()[0], (is_met.cumsum() - 1)[met]
                    visits = counts[met].astype(np.float32) if settings.natural_gradient else None
                positions = Positions(packed.select(met), self.spec, self.setup.device)
                memory = positions.sent(columns["memory"][rows]) if "memory" in columns else None
                positions.past = None if memory is None else (memory, lengths)
                if "prepared" in columns:
                    positions.prepared = positions.sent(columns["prepared"].take(rows, axis=0))
                slots = positions.slots_of(among_met, columns["actions"][rows])
                picks = positions.sent(among_met * positions.is_legal.shape[1] + slots)
                actions, log_probs, gains, targets = (positions.sent(x[rows]) for x in data)
                spread = positions.sent(among_met) if settings.merge_positions else None
                met_by = None if visits is None else positions.sent(visits)
                seen = self.network, positions, picks, spread, met_by
                yield PpoMinibatch(actions, log_probs, gains, targets, memory, *seen)

    def loss(self, minibatch: PpoMinibatch) -> dict[str, Tensor]:
        """The terms `policy_loss`, `value_term` and `entropy_term`, with `barrier_term` and
        `magnet_term` where those are on."""
        settings, ratio, gains = self.settings, minibatch.log_ratio.exp(), minibatch.advantages
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        value_loss = torch.nn.functional.mse_loss(minibatch.values, minibatch.returns)
        if self.network.scales_values:
            value_loss = value_loss / cast(ScaledNetwork, self.network).unit ** 2
        run, entropy = self.setup.run, minibatch.entropy.mean()
        terms = {
            "policy_loss": -torch.min(ratio * gains, clipped * gains).mean(),
            "value_term": settings.value_weight * value_loss,
            "entropy_term": -settings.entropy_schedule().at(run) * entropy,
        }
        logs, legal = minibatch._outputs[0], minibatch._positions.is_legal
        if settings.barrier or settings.barrier_end:
            mean_logs = minibatch._by_row((logs * legal).sum(dim=1) / legal.sum(dim=1))
            terms["barrier_term"] = -settings.barrier_schedule().at(run) * mean_logs.mean()
        if settings.magnet:
            with torch.no_grad():
                pulls = minibatch._positions.outputs(self._magnet)[0]
            towards = minibatch._by_row((_algorithm.probabilities(logs) * pulls).sum(dim=1)).mean()
            terms["magnet_term"] = -settings.magnet * (entropy + towards)
        return terms

    def _statistics(self, minibatch: PpoMinibatch) -> dict[str, Tensor]:
        errors, log_ratio = minibatch.values - minibatch.returns, minibatch.log_ratio
        return {"entropy": minibatch.entropy, "_errors": errors, "_log_ratio": log_ratio}

    def _summarize(self, logged: dict[str, Tensor]) -> dict[str, Tensor]:
        if "_errors" not in logged:  # This rank had no rows.
            return logged
        errors, log_ratio = logged.pop("_errors"), logged.pop("_log_ratio")
        change = log_ratio.expm1()
        is_clipped = change.abs() > self.settings.clip
        rows = {"value_loss": errors.square(), "approx_kl": change - log_ratio}
        return rows | {"clipped_share": is_clipped.float()} | logged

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
