"""AlphaZero: a network learns the policies and values that a search with it finds."""

import contextlib
import copy
import math
import time
from typing import cast

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import BatchEnv, UsageError, search
from open_spiel_vec.selfplay import _episodes, _evaluator, _network, _symmetries
from open_spiel_vec.selfplay._errors import DivergenceError
from open_spiel_vec.selfplay._muon import Muon
from open_spiel_vec.selfplay._network import Groups
from open_spiel_vec.selfplay._replay import Replay
from open_spiel_vec.selfplay._resnet import ResNet
from open_spiel_vec.selfplay._settings import AlphaZeroSettings, reward_scale

_AVERAGED_UPDATES = 50
_VALUE_WEIGHT = 2
_LARGEST_KEPT_BYTES = 2**25 - 2**16
_WARM_UP_UPDATES = 30


def _is_fast_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    can_say = device.type == "cpu" and hasattr(torch.cpu, "get_capabilities")
    return can_say and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class AlphaZero:
    def __init__(
        self, env: BatchEnv, game: pyspiel.Game, settings: AlphaZeroSettings, seed: int, device: str
    ) -> None:
        spec = env.spec
        self.env, self.game, self.settings, self.device = env, game, settings, device
        network = _evaluator.build_network(settings, spec, seed, game)
        self.network = cast(ResNet, network).to(device)
        self.policy = copy.deepcopy(self.network)
        """What searches and plays: a moving average of the network."""
        self._halves = _is_fast_in_bfloat16(torch.device(device))
        self.optimizer = Muon(self.network, self._halves)
        self.counters = {"steps": 0, "updates": 0}
        self._seed = seed
        # Once it has freed such a block, glibc keeps the layers' memory from one call to the next.
        np.empty(_LARGEST_KEPT_BYTES, np.uint8)
        self._replay = Replay(
            spec, len(env), settings.replay_steps, settings.gamma, settings.td_lambda
        )
        self._turns = [self._tensor(each) for each in _symmetries.of(game, spec)]
        self._openings = np.zeros(len(env), np.int64)
        """How many random moves each env's episode begins with."""
        self._batch = env.reset()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _mixed_precision(self) -> contextlib.AbstractContextManager[object]:
        """It keeps the weights that it has cast, so they must not change within it."""
        kind = torch.device(self.device).type
        return torch.autocast(kind, torch.bfloat16) if self._halves else contextlib.nullcontext()

    def iterate(self, progress: float, steps: int, deadline: float = math.inf) -> dict[str, float]:
        """As `Learner.iterate`. Its randomness follows from the step count, so none is stored."""
        before = self.counters["steps"]
        rng = np.random.default_rng([self._seed, before])
        with self._mixed_precision():
            metrics = self._play(steps, rng, deadline)
        rows = self.settings.reuse * (self.counters["steps"] - before)
        updates = max(1, round(rows / self.settings.minibatch_size))
        return metrics | self._learn(updates, progress, rng, deadline)

    def _play(self, steps: int, rng: np.random.Generator, deadline: float) -> dict[str, float]:
        env, settings, tally = self.env, self.settings, _episodes.Tally()
        searcher = search.Searcher(
            env,
            _evaluator.Evaluator(self.game, env.spec, self.policy),
            simulations=settings.simulations,
            seed=int(rng.integers(2**62)),
            num_workers=torch.get_num_threads(),
            **_evaluator.search_options(settings, self.game, env.spec, for_training=True),
        )
        for _ in range(-(-steps // len(env))):
            batch = self._batch
            try:
                found = searcher.run()
            except UsageError as error:
                raise DivergenceError(str(error)) from None
            drawn = rng.integers(settings.random_moves + 1, size=len(env))
            self._openings = np.where(batch.is_first, drawn, self._openings)
            plies = np.where(batch.is_first, 0, batch.episode_lengths)
            is_random = (plies < self._openings) | (rng.random(len(env)) < settings.random_share)
            actions = np.where(is_random, batch.sample_actions(rng), found.actions)
            self._batch = tally.step(env, actions)
            self._replay.add(batch, found, actions, self._batch)
            self.counters["steps"] += len(env)
            if time.perf_counter() > deadline:
                break
        return tally.metrics()

    def _minibatch(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Packed rows cross to the device, and are unpacked and turned there."""
        spec, count = self.env.spec, self.settings.minibatch_size
        rows = {name: self._tensor(x) for name, x in self._replay.sample(count, rng).items()}
        views, masks = spec.unpack(rows["views"]), spec.unpack_mask(rows["masks"])
        policies = views.new_zeros(masks.shape).scatter_(
            1, rows["actions"], rows["weights"].float()
        )
        of_views, of_actions = self._turns
        if len(of_views) > 1:
            turns = self._tensor(rng.integers(len(of_views), size=count))
            views, of_actions = views.gather(1, of_views[turns]), of_actions[turns]
            masks, policies = masks.gather(1, of_actions), policies.gather(1, of_actions)
        return views, rows["seats"].long(), masks, policies, rows["targets"] / reward_scale(spec)

    def _learn(
        self, updates: int, progress: float, rng: np.random.Generator, deadline: float
    ) -> dict[str, float]:
        records = []
        for _ in range(updates):
            views, seats, masks, policies, targets = self._minibatch(rng)
            with self._mixed_precision():
                logits, values = self.network(views, seats)
            log_policy = _network.log_policy(logits, masks)
            policy_loss = -(policies * log_policy).sum() / len(views)
            value_loss = torch.nn.functional.mse_loss(values, targets)
            done = self.counters["updates"] = self.counters["updates"] + 1
            share = min(1, done / _WARM_UP_UPDATES) * (1 - progress)
            loss = policy_loss + _VALUE_WEIGHT * value_loss
            self.optimizer.minimize(loss, self.settings.learning_rate * share)
            with torch.no_grad():
                pairs = zip(self.policy.parameters(), self.network.parameters(), strict=True)
                for mean, latest in pairs:
                    mean.lerp_(latest, 1 / min(1 + done / 4, _AVERAGED_UPDATES))
                entropy = -(log_policy.exp() * log_policy).sum() / len(views)
                records.append(torch.stack([policy_loss, value_loss, entropy]))
            if time.perf_counter() > deadline:
                break
        with torch.no_grad():  # Before these updates can be saved.
            _network.require_sound(*self.network(views, seats))
        return _network.mean_losses(records)

    def finish(self, seconds: float) -> None:
        pass

    def state(self) -> Groups:
        replay = self._replay.state() | {"openings": self._openings}
        return {
            "network": self.network.state_dict(),
            "policy": self.policy.state_dict(),
            "replay": {name: torch.from_numpy(array) for name, array in replay.items()},
            **self.optimizer.state(),
            **_episodes.save(self.env),
        }

    def restore(self, groups: Groups) -> None:
        self.network.load_state_dict(groups["network"])
        self.policy.load_state_dict(groups["policy"])
        self.optimizer.restore(groups)
        if "replay" not in groups:  # An earlier self has none.
            return
        replay = {name: tensor.numpy() for name, tensor in groups["replay"].items()}
        self._openings = replay["openings"]
        if batch := _episodes.restore(self.env, groups):
            self._batch = batch
        else:  # New episodes must not revise the targets of the old ones.
            replay["recent"] = replay["recent"][:0]
        self._replay.restore(replay)
