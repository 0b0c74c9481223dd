"""Who sits with a learner that does not only play itself: a frozen player, or its own past."""

import copy
import functools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Batch, BatchEnv, _judging, _players
from open_spiel_vec._networks.base import Network
from open_spiel_vec._players import Decisions, some_of
from open_spiel_vec._runs import checkpoint, folder
from open_spiel_vec._runs.policy import RunPolicy
from open_spiel_vec._spiel import traits
from open_spiel_vec.selfplay._algorithm import Setup

_ITSELF, _FROZEN = -1, 0  # Any other rival is an earlier self, named by its steps.
_UNSEATED = -2
_PAST_SHARE = 0.5
_RIVALS_AN_UPDATE = 4  # Each costs one call of a network a step.
_MOST_LOADED = 64
_EPISODES_REMEMBERED = 500
_LEAST_WEIGHT = 0.01  # So that a self which the learner has forgotten how to beat is found out.


def _weights_of(run: Path, steps: int) -> dict[str, Tensor]:
    return checkpoint.load(folder.earlier_self(run, steps))[1]["policy"]


class League:
    """For each episode, it draws a rival and the learner's side. The rival has all the others."""

    def __init__(self, env: BatchEnv, model: Network, setup: Setup) -> None:
        """Earlier selves are loaded into copies of `model`."""
        self._env, self._model, self._setup = env, model, setup
        self._loaded: dict[int, _players.Player] = {}
        self._folder = setup.rivals if isinstance(setup.rivals, Path) else None
        self._memory = np.zeros((len(env), env.spec.num_players, model.memory_size), np.float32)
        """That of the runs among the rivals. They share it, since each has envs of its own."""
        if isinstance(setup.rivals, _players.Player):
            setup.rivals.sit(env, setup.game)
            self._loaded[_FROZEN] = setup.rivals
            self._memory = getattr(setup.rivals, "memory", self._memory[..., :0])
        self.seats, self.rivals = np.zeros(len(env), np.int64), np.full(len(env), _UNSEATED)
        self._sides = traits.sides(setup.game)
        by_seat = {seat: at for at, side in enumerate(self._sides) for seat in side}
        self._side_of = np.array([by_seat[seat] for seat in sorted(by_seat)])
        self.scores: dict[int, float] = {}
        """Each earlier self's recent share of the points against the learner, on all ranks."""
        self._results: list[np.ndarray] = []

    def prepare(self) -> None:
        """Chooses an update's rivals. All luck follows from the step count, so none is stored."""
        run, ranks = self._setup.run, self._setup.ranks
        self._rng = np.random.default_rng([run.seed, run.steps, ranks.index, 1])
        self._choices = self._choose_selves(self._folder) if self._folder else [_FROZEN]
        self._seat((self.rivals == _UNSEATED).nonzero()[0])

    def _choose_selves(self, home: Path) -> list[int]:
        """Only the first rank reads the folder, which other machines need not have."""
        run, ranks = self._setup.run, self._setup.ranks
        listed = folder.earlier_steps(home) if ranks.is_first else []
        told = ranks.gather((listed, set(self.rivals.tolist())))
        kept = [each for each in told[0][0] if each <= run.steps]  # Later ones a kill has undone.
        self.scores = {each: self.scores.get(each, 0.5) for each in kept}
        self.rivals[~np.isin(self.rivals, [*kept, _UNSEATED])] = _ITSELF  # It has been deleted.
        if not kept:
            return [_ITSELF]
        weights = np.array(list(self.scores.values())) ** 2 + _LEAST_WEIGHT
        shared = np.random.default_rng([run.seed, run.steps])
        choices = shared.choice(kept, _RIVALS_AN_UPDATE, p=weights / weights.sum()).tolist()
        needed = set(choices).union(*(playing for _, playing in told)) & set(kept)
        if len(self._loaded) > _MOST_LOADED:
            self._loaded = {k: each for k, each in self._loaded.items() if k in needed}
        for steps in sorted(needed - self._loaded.keys()):
            network = copy.deepcopy(self._model)
            network.load_state_dict(ranks.from_first(functools.partial(_weights_of, home, steps)))
            policy = RunPolicy(run, self._setup.game, self._setup.spec, network)
            self._loaded[steps] = player = _players.RunPlayer(policy)
            player.sit(self._env, None)
            player.memory = self._memory
        return choices

    def deal(self, batch: Batch) -> None:
        """Notes the episodes that have just ended, and seats those that begin."""
        if self.scores:
            ended = batch.terminated & (self.rivals != _ITSELF)  # One that was cut is no draw.
            returns = _judging.of_sides(batch.episode_returns[ended], self._sides)
            theirs = -_judging.margins(returns, self._side_of[self.seats[ended]])
            self._results.append(np.stack([self.rivals[ended], theirs]))
        if not self._folder and (gone := list(self._loaded[_FROZEN].resigned)):
            lost, spec = np.isin(batch.env_ids, gone) & batch.terminated, self._env.spec
            batch.rewards[lost] = spec.min_utility  # However the rest was played out.
            batch.rewards[lost, self.seats[lost]] = spec.max_utility
        self._seat(batch.is_first.nonzero()[0])

    def _seat(self, ids: np.ndarray) -> None:
        self._memory[ids] = 0
        self.seats[ids] = self._rng.integers(self._env.spec.num_players, size=len(ids))
        self.rivals[ids] = self._rng.choice(self._choices, len(ids))
        if self._folder:
            self.rivals[ids[self._rng.random(len(ids)) >= _PAST_SHARE]] = _ITSELF
        else:
            self._loaded[_FROZEN].begin(ids)

    def score(self) -> None:
        """Ends an update's play."""
        if not self.scores:
            return
        rivals, margins = np.hstack(self._setup.ranks.gather(np.hstack(self._results)))
        self._results, points = [], _judging.scores(margins, np.abs(margins).max(initial=0))
        for rival in set(rivals.astype(int).tolist()):
            own = points[rivals == rival]
            weight = len(own) / (len(own) + _EPISODES_REMEMBERED)
            self.scores[rival] += weight * (own.mean() - self.scores[rival])

    def play(self, turn: Decisions) -> tuple[Decisions, np.ndarray]:
        """The learner's entries, and the actions for `step` with only the rivals' filled in."""
        spec, actions = self._env.spec, np.full(turn.action_shape, -1)
        is_ours = self._side_of[turn.players] == self._side_of[self.seats[turn.rows]]
        movers = np.where(is_ours, _ITSELF, self.rivals[turn.rows])
        for rival in sorted(set(movers.tolist()) - {_ITSELF}):
            its = some_of(turn, movers == rival)
            if self._memory.size:  # We keep it, so no run need rebuild it from a history.
                its.is_first[:] = False
            views, masks = spec.unpack(its.info_state), spec.unpack_mask(its.legal_mask)
            actions[(its.rows, its.players)[: actions.ndim]] = self._loaded[rival].act(
                its._replace(info_state=views, legal_mask=masks), self._rng.random(len(views))
            )
        return some_of(turn, movers == _ITSELF), actions

    def state(self) -> checkpoint.Groups:
        arrays = {
            "seats": self.seats,
            "rivals": self.rivals,
            "scores": np.array(list(self.scores.items())).reshape(-1, 2),
            **({"memory": self._memory} if self._memory.size else {}),
        }
        return {"league": {name: torch.tensor(array) for name, array in arrays.items()}}

    def restore(self, shared: dict[str, Tensor], own: dict[str, Tensor] | None) -> None:
        """`own` is None if this rank's episodes begin anew."""
        if self._folder:
            self.scores = {int(steps): score for steps, score in shared["scores"].tolist()}
        if own:
            self.seats[:], self.rivals[:] = own["seats"].numpy(), own["rivals"].numpy()
            if self._memory.size:
                self._memory[:] = own["memory"]
