"""Who sits with a learner that does not only play itself: a frozen player, or its own past."""

from pathlib import Path

import numpy as np
import pyspiel
import torch

from open_spiel_vec import Batch, BatchEnv
from open_spiel_vec.selfplay import _folder, _matches, _players
from open_spiel_vec.selfplay._network import Groups
from open_spiel_vec.selfplay._rollout import Decisions, some_of

_ITSELF, _FROZEN = -1, 0  # Any other rival is an earlier self, named by its steps.
_PAST_SHARE = 0.5
_RIVALS_AN_UPDATE = 4  # Each costs one call of a network a step.
_MOST_LOADED = 64
_EPISODES_REMEMBERED = 500
_LEAST_WEIGHT = 0.01  # So that a self which the learner has forgotten how to beat is found out.


class League:
    """For each episode, it draws a rival and the learner's seat. The rival has all the others."""

    def __init__(
        self, env: BatchEnv, game: pyspiel.Game, rivals: _players.Player | Path, seed: int
    ) -> None:
        """`rivals` is the frozen player, or the folder of the learner's own run."""
        self._env, self._game, self._seed = env, game, seed
        self._loaded: dict[int, _players.Player] = {}
        self._folder = rivals if isinstance(rivals, Path) else None
        if not isinstance(rivals, Path):
            rivals.sit(env, game)
            self._loaded[_FROZEN] = rivals
        self.seats, self.rivals = np.zeros(len(env), np.int64), np.full(len(env), _ITSELF)
        self.scores: dict[int, float] = {}
        """Each earlier self's recent share of the points against the learner."""

    def prepare(self, steps: int) -> None:
        """Chooses an update's rivals. All luck follows from the step count, so none is stored."""
        self._rng, self._choices = np.random.default_rng([self._seed, steps]), np.array([_FROZEN])
        if self._folder is None:
            return
        # Later ones were kept by work that a kill has lost.
        kept = [each for each in _folder.earlier_steps(self._folder) if each <= steps]
        self.scores = {each: self.scores.get(each, 0.5) for each in kept}
        self.rivals[~np.isin(self.rivals, kept)] = _ITSELF  # Its folder has been removed.
        weights = np.array(list(self.scores.values())) ** 2 + _LEAST_WEIGHT
        self._choices = np.array([_ITSELF])
        if kept:
            self._choices = self._rng.choice(kept, _RIVALS_AN_UPDATE, p=weights / weights.sum())
        if len(self._loaded) > _MOST_LOADED:
            self._loaded = {k: each for k, each in self._loaded.items() if k in self.rivals}

    def deal(self, batch: Batch) -> None:
        """Scores the episodes that have just ended, and seats those that begin."""
        ended = batch.terminated | batch.truncated
        if self.scores:
            theirs = 1 - _matches.scores(batch.episode_returns[ended], self.seats[ended])
            for rival in set(self.rivals[ended].tolist()) - {_ITSELF}:
                own = theirs[self.rivals[ended] == rival]
                weight = len(own) / (len(own) + _EPISODES_REMEMBERED)
                self.scores[rival] += weight * (own.mean() - self.scores[rival])
        ids = batch.is_first.nonzero()[0]
        self.seats[ids] = self._rng.integers(self._env.spec.num_players, size=len(ids))
        self.rivals[ids] = self._rng.choice(self._choices, len(ids))
        if self._folder:
            self.rivals[ids[self._rng.random(len(ids)) >= _PAST_SHARE]] = _ITSELF
        else:
            self._loaded[_FROZEN].begin(ids)

    def _player(self, rival: int) -> _players.Player:
        if rival not in self._loaded and self._folder:
            self._loaded[rival] = _players.resolve(_folder.earlier_self(self._folder, rival))
            self._loaded[rival].sit(self._env, self._game)
        return self._loaded[rival]

    def play(self, turn: Decisions) -> tuple[Decisions, np.ndarray]:
        """The learner's entries, and the actions for `step` with only the rivals' filled in."""
        spec, actions = self._env.spec, np.full(turn.action_shape, -1)
        movers = np.where(turn.players == self.seats[turn.rows], _ITSELF, self.rivals[turn.rows])
        for rival in sorted(set(movers.tolist()) - {_ITSELF}):
            its = some_of(turn, movers == rival)
            views, masks = spec.unpack(its.info_state), spec.unpack_mask(its.legal_mask)
            actions[(its.rows, its.players)[: actions.ndim]] = self._player(rival).act(
                its._replace(info_state=views, legal_mask=masks), self._rng.random(len(views))
            )
        return some_of(turn, movers == _ITSELF), actions

    def state(self) -> Groups:
        arrays = {
            "seats": self.seats,
            "rivals": self.rivals,
            "scores": np.array(list(self.scores.items())).reshape(-1, 2),
        }
        return {"league": {name: torch.tensor(array) for name, array in arrays.items()}}

    def restore(self, groups: Groups) -> None:
        stored = groups["league"]
        self.seats, self.rivals = stored["seats"].numpy(), stored["rivals"].numpy()
        self.scores = {int(steps): score for steps, score in stored["scores"].tolist()}
