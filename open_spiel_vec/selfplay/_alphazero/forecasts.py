"""Plays with a network that makes forecasts, which may say what is still worth a search."""

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Batch, search
from open_spiel_vec._networks.base import reward_scale
from open_spiel_vec._networks.evaluator import Evaluator
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._alphazero import actor, replay

_FULL_DOUBT = 0.35  # From here on, every position is searched.
_LEAST_SHARE = 0.12  # Of the settled positions, so that the network learns to finish a game.
_TEMPERATURE = 2.0
_QUICK_MOVE = 0.25  # What a move without a search counts for, in how far a target looks ahead.


class Forecasting(actor.Actor):
    """A move's estimates and payoffs end in the forecasts and their outcomes."""

    _roots: tuple[Tensor, Tensor] | None = None

    def _views(self, views: np.ndarray) -> Tensor:
        sent = self.setup.sent(views)
        return self.setup.spec.unpack(sent) if sent.dtype == torch.uint8 else sent

    def _evaluated(self, judge: Evaluator, leaves: search.Leaves) -> tuple[Tensor, ...]:
        """A search's first leaves are its roots, which `_think` has judged already."""
        roots, self._roots = self._roots, None
        return (roots[0][leaves.env_ids], roots[1][leaves.env_ids]) if roots else judge(leaves)

    def _to_search(
        self, forecasts: Tensor, is_random: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.ones(len(is_random), bool)

    @torch.inference_mode()
    def _think(
        self, searcher: search.Searcher, is_random: np.ndarray, rng: np.random.Generator
    ) -> replay.Move:
        batch, spec = self._batch, self.setup.spec
        seats = self.setup.sent(batch.current_player).long().clamp(min=0)
        outputs = self.network.forecast(self._views(batch.info_state), seats)
        logits, values, forecasts = (each.float() for each in outputs)
        _algorithm.require_sound(logits, values)
        self._roots = logits, (values := values * reward_scale(spec))
        masks = batch.legal_mask
        masks = spec.unpack_mask(masks) if masks.dtype == np.uint8 else masks
        self._logits = np.where(masks, logits.cpu().numpy(), -np.inf)
        actions = self._logits.argmax(axis=1)
        estimates = torch.cat([values, forecasts], dim=1).cpu().numpy()
        is_searched = self._to_search(forecasts, is_random, rng)
        found = searcher.run(is_searched.nonzero()[0])
        actions[is_searched] = found.actions
        estimates[is_searched, : spec.num_players] = found.values
        lengths = np.where(is_searched, 1, _QUICK_MOVE)
        return replay.Move(actions, estimates, is_searched, found.policy, lengths)

    @torch.inference_mode()
    def _payoffs(self, after: Batch) -> np.ndarray:
        outcomes = np.zeros((len(after), self.network.forecast_size), np.float32)
        if after.terminated.any():
            views = self._views(after.final_info_state[:, 0])
            outcomes[after.terminated | after.truncated] = self.network.outcome(views).cpu()
        return np.hstack([after.rewards, outcomes])


class Settling(Forecasting):
    """The more certain the forecasts, the more often the network's first choice is simply played.

    Such moves cost one pass of the network and are not learnt from, but they carry the episode to
    its real ending, which every forecast's target rests on.
    """

    def _start(self, count: int) -> None:
        """Games are about equally long, and the memory is short. If they all began together, it
        would hold only openings, and then only endings."""
        super()._start(count)
        env, run, moves = self._env, self.setup.run, self.setup.spec.num_actions
        rng = np.random.default_rng([run.seed, run.steps, self.setup.ranks.index, 3])
        ages = np.arange(count) * moves // count
        for left in reversed(range(moves)):
            env.step(self._batch.sample_actions(rng))
            env.reset(np.flatnonzero(ages == left))
            self._batch = env.restore(env.snapshot())

    def _grow(self, count: int) -> None:
        """The new envs branch off from games in play, which are at all stages."""
        playing = self._env.snapshot()
        super()._grow(count)
        self._batch = self._env.restore(playing[np.arange(count) % len(playing)])

    def _to_search(
        self, forecasts: Tensor, is_random: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        doubts = 1 - forecasts.square().mean(dim=1).cpu().numpy()
        is_due = rng.random(len(doubts)) < np.maximum(doubts / _FULL_DOUBT, _LEAST_SHARE)
        return np.asarray(is_due & ~is_random)

    def _random_actions(self, rng: np.random.Generator) -> np.ndarray:
        """Most legal moves are so bad that they would decide the game, so the policy has a say."""
        return (self._logits + _TEMPERATURE * rng.gumbel(size=self._logits.shape)).argmax(axis=1)
