"""Masked PPO, with one network playing every seat."""

import copy
import math
import time
from collections.abc import Iterator

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import Batch, BatchEnv
from open_spiel_vec.selfplay import _episodes, _evaluator, _network, _positions
from open_spiel_vec.selfplay._league import League
from open_spiel_vec.selfplay._muon import Muon
from open_spiel_vec.selfplay._network import Adam, Groups
from open_spiel_vec.selfplay._positions import Positions
from open_spiel_vec.selfplay._rollout import RolloutBuffer, decisions
from open_spiel_vec.selfplay._settings import Settings, reward_scale

_CHUNK = 1024
_LARGEST_NORM = 0.5
_PROBED_ROWS = 128


class Learner:
    def __init__(
        self,
        env: BatchEnv,
        game: pyspiel.Game,
        settings: Settings,
        seed: int,
        device: str = "cpu",
        league: League | None = None,
    ) -> None:
        spec, self._league = env.spec, league
        self.env, self.settings, self.device = env, settings, device
        self.network = _evaluator.build_network(settings, spec, seed, game).to(device)
        self.policy = copy.deepcopy(self.network)
        """What plays: the network, or the mean of its recent weights."""
        self._fitted: torch.nn.Module | None = None
        self.magnet = copy.deepcopy(self.network)
        is_residual, parameters = settings.network == "residual", self.network.parameters()
        self._optimizer = Muon(self.network) if is_residual else Adam(parameters, _LARGEST_NORM)
        self.counters = {"steps": 0, "averaged": 0, "magnet_round": 0}
        self._generator = torch.Generator(device).manual_seed(seed)
        self._average = _positions.AveragePolicy()
        self._scale = reward_scale(spec)
        self._buffer = RolloutBuffer(
            len(env), spec.num_players, gamma=settings.gamma, gae_lambda=settings.gae_lambda
        )
        self._batch = env.reset()
        if league:
            league.prepare(0)
            league.deal(self._batch)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _views(self, array: np.ndarray) -> Tensor:
        """Packed rows cross to the device as they are, and are unpacked there."""
        rows = self._tensor(array)
        return self.env.spec.unpack(rows) if rows.dtype == torch.uint8 else rows

    def _masks(self, array: np.ndarray) -> Tensor:
        rows = self._tensor(array)
        return self.env.spec.unpack_mask(rows) if rows.dtype == torch.uint8 else rows

    def _positions(
        self, views: np.ndarray, seats: np.ndarray, masks: np.ndarray
    ) -> tuple[Positions, Tensor]:
        """Each once, and each row's place among them. Convolutions want a steady count of rows."""
        places = np.arange(len(seats))
        if self.settings.network != "conv":
            rows, places = _positions.distinct(seats, views, masks)
            views, seats, masks = views[rows], seats[rows], masks[rows]
        positions = Positions(self._views(views), self._tensor(seats).long(), self._masks(masks))
        return positions, self._tensor(places)

    def iterate(self, progress: float, steps: int, deadline: float = math.inf) -> dict[str, float]:
        """Plays about `steps` steps and learns from them. `progress` runs from 0 to 1.

        Both are cut short once `time.perf_counter()` passes `deadline`.
        """
        self._fitted = None
        metrics = self._play(steps, progress, deadline)
        if len(self._buffer):
            metrics |= self._learn(self._buffer.take(), progress, deadline)
        self._follow_network(progress)
        return metrics

    @torch.no_grad()
    def _play(self, steps: int, progress: float, deadline: float) -> dict[str, float]:
        tally, league = _episodes.Tally(), self._league
        if league:
            league.prepare(self.counters["steps"])
        for _ in range(-(-steps // len(self.env))):
            turn = decisions(self._batch)
            turn, actions = league.play(turn) if league else (turn, np.full(turn.action_shape, -1))
            positions, places = self._positions(turn.info_state, turn.players, turn.legal_mask)
            logits, values = self.network(positions.views, positions.seats)
            if len(logits):
                _network.require_sound(logits, values)
            log_policy = _network.log_policy(logits, positions.masks).index_select(0, places)
            chosen = _network.sample(log_policy, self._generator)
            self._buffer.add_decisions(
                turn.env_ids,
                turn.players,
                values.index_select(0, places).cpu().numpy() * self._scale,
                views=turn.info_state,
                masks=turn.legal_mask,
                actions=(own := chosen.cpu().numpy()[:, 0]),
                log_probs=log_policy.gather(1, chosen).cpu().numpy()[:, 0],
            )
            actions[(turn.rows, turn.players)[: actions.ndim]] = own
            batch = self._batch = tally.step(self.env, actions)
            if league:
                league.deal(batch)
            if limit := self.settings.first_penalty:
                batch.rewards[:] -= (1 - progress**2) * np.minimum(batch.rewards + limit, 0)
            self._buffer.add_outcomes(batch, self._final_values(batch))
            self.counters["steps"] += len(self.env)
            if time.perf_counter() > deadline:
                break
        return tally.metrics()

    def _final_values(self, batch: Batch) -> np.ndarray | None:
        if not batch.truncated.any():
            return None
        count, players, size = batch.final_info_state.shape
        seats = torch.arange(players, device=self.device).repeat(count)
        values = self.network(self._views(batch.final_info_state.reshape(-1, size)), seats)[1]
        return np.asarray(values.cpu()).reshape(count, players) * self._scale

    def _learn(
        self, rollout: dict[str, np.ndarray], progress: float, deadline: float
    ) -> dict[str, float]:
        settings = self.settings
        positions, places = self._positions(*map(rollout.pop, ("views", "players", "masks")))
        data = {name: self._tensor(array) for name, array in rollout.items()} | {"places": places}
        data["returns"] /= self._scale
        data["advantages"] /= self._scale
        if settings.normalize_advantages and len(places) > 1:
            advantages = data["advantages"]
            data["advantages"] = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        if settings.network == "residual" and not self.network.get_buffer("centre").any():
            for network in (self.network, self.policy, self.magnet):
                network.get_buffer("centre").copy_(positions.views.mean(dim=0))
        if settings.network != "conv" and progress >= settings.average_from:
            self._average.add(self.network, positions, places.bincount())
        if settings.magnet:
            with torch.no_grad():
                chunks = zip(*(column.split(_CHUNK) for column in positions), strict=True)
                data["magnet"] = torch.cat([Positions(*x).outputs(self.magnet)[0] for x in chunks])
        records = []
        for rows in self._minibatches(len(places)):
            loss, record = self._loss(positions, data, rows, progress)
            self._optimizer.minimize(loss, settings.learning_rate * (1 - progress))
            records.append(record)
            if time.perf_counter() > deadline:
                break
        with torch.no_grad():  # Before this update can be saved.
            _network.require_sound(*self.network(*(x[-_PROBED_ROWS:] for x in positions[:2])))
        return _network.mean_losses(records)

    def _minibatches(self, count: int) -> Iterator[Tensor]:
        for _ in range(self.settings.epochs):
            order = torch.randperm(count, generator=self._generator, device=self.device)
            yield from order.chunk(self.settings.minibatches)

    def _loss(
        self, positions: Positions, data: dict[str, Tensor], rows: Tensor, progress: float
    ) -> tuple[Tensor, Tensor]:
        def column(name: str) -> Tensor:
            return data[name].index_select(0, rows)

        # The network sees each position once, however many of these rows it stands for.
        settings, visits = self.settings, column("places").bincount()
        met, shares = visits.nonzero()[:, 0], visits[visits > 0] / len(rows)
        places = ((visits > 0).cumsum(dim=0) - 1).index_select(0, column("places"))
        positions = positions.select(met)
        log_policy, values = positions.outputs(self.network)
        policy, advantages, clip = log_policy.exp(), column("advantages"), settings.clip
        taken = log_policy.flatten().index_select(0, places * policy.shape[1] + column("actions"))
        ratio = (taken - column("log_probs")).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        value_loss = torch.nn.functional.mse_loss(values.index_select(0, places), column("returns"))
        entropy = -(policy * log_policy).sum(dim=1) @ shares
        bonus = entropy * np.interp(
            progress, [0, 1], [settings.entropy_start, settings.entropy_end]
        )
        if settings.barrier:
            legal = positions.masks
            mean_logs = (log_policy * legal).sum(dim=1) / legal.sum(dim=1)
            bonus = bonus + settings.barrier * (mean_logs @ shares)
        growth = settings.growth(self.counters["steps"])
        loss = policy_loss + settings.value_weight * value_loss - bonus / growth
        if settings.magnet:
            divergence = -entropy - (policy * data["magnet"][met]).sum(dim=1) @ shares
            loss = loss + settings.magnet * divergence
        return loss, torch.stack([policy_loss, value_loss, entropy]).detach()

    @torch.no_grad()
    def _follow_network(self, progress: float) -> None:
        counters, settings = self.counters, self.settings
        if (magnet_round := int(progress * settings.magnet_refreshes)) != counters["magnet_round"]:
            counters["magnet_round"] = magnet_round
            self.magnet.load_state_dict(self.network.state_dict())
        counters["averaged"] = counters["averaged"] + 1 if progress >= settings.average_from else 0
        for mean, latest in zip(self.policy.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(latest, 1 / max(1, counters["averaged"]))

    def finish(self, seconds: float) -> None:
        """Fits a copy, so that a run that is resumed goes on as if it had never stopped."""
        self._fitted = copy.deepcopy(self.policy)
        self._average.teach(self._fitted, self.settings.learning_rate, seconds)

    def state(self) -> Groups:
        groups = {
            "network": self.network.state_dict(),
            "policy": (self._fitted or self.policy).state_dict(),
            "magnet": self.magnet.state_dict(),
            "average": self._average.table,
            "random": {self._generator.device.type: self._generator.get_state()},
            **self._optimizer.state(),
            **_episodes.save(self.env),
            **(self._league.state() if self._league else {}),
        }
        if "envs" in groups:
            groups["waiting"] = {k: torch.from_numpy(x) for k, x in self._buffer._waiting().items()}
        if self._fitted and "totals" in self._average.table:
            groups["unfitted"] = self.policy.state_dict()
        return groups

    def restore(self, groups: Groups) -> None:
        self.network.load_state_dict(groups["network"])
        self.policy.load_state_dict(groups["policy"])
        if "unfitted" in groups:
            self._fitted = copy.deepcopy(self.policy)
            self.policy.load_state_dict(groups["unfitted"])
        self.magnet.load_state_dict(groups["magnet"])
        self._average.table = groups.get("average", {})
        self._optimizer.restore(groups)
        if (drawn := groups.get("random", {}).get(self._generator.device.type)) is not None:
            self._generator.set_state(drawn)
        if batch := _episodes.restore(self.env, groups):
            self._batch = batch
            if self._league:
                self._league.restore(groups)
            if waiting := groups.get("waiting"):
                self._buffer._resume({name: tensor.numpy() for name, tensor in waiting.items()})
