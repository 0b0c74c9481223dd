"""What the training loop asks of an algorithm: an actor that plays, and a learner."""

import collections
import contextlib
import copy
import functools
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyspiel
import torch
from torch import Tensor

import open_spiel_vec as osv
from open_spiel_vec._networks.base import Network, at_least_two, judged, log_policy, refuse_memory
from open_spiel_vec._players import Player
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._runs.errors import DivergenceError
from open_spiel_vec._runs.record import Run
from open_spiel_vec._system import machine
from open_spiel_vec.selfplay import _episodes, _settings
from open_spiel_vec.selfplay._optimizer import Optimizer
from open_spiel_vec.selfplay._ranks import Ranks

_LARGEST_LOGIT = 1e6  # Beyond this, float32 can no longer tell probabilities apart.
_PROBED_ROWS = 128
Experience = TypeVar("Experience")
Kind = TypeVar("Kind", bound="Minibatch")


class Setup(NamedTuple):
    run: Run
    """Its counters are those of the whole run, as they stood before this update."""
    game: pyspiel.Game
    spec: osv.Spec
    rivals: Player | Path | None
    """A frozen player, or the folder that holds the run's earlier selves."""
    device: torch.device
    ranks: Ranks
    folder: Path
    shows_progress: bool

    def sent(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def require_memory(needed: int, purpose: str) -> None:
    """Here the cause is a setting, and not the game."""
    try:
        machine.require_memory(needed, purpose, "Ask for less.")
    except osv.UnsupportedGameError as error:
        raise osv.UsageError(str(error)) from None


def require_sound(logits: Tensor, values: Tensor) -> None:
    """Only each row's highest logit counts, since a network may rule actions out."""
    if not (logits.amax(dim=1).abs().max() < _LARGEST_LOGIT and values.isfinite().all()):
        raise DivergenceError("the network's outputs blew up")


class Minibatch(Protocol):
    """B decisions on the network's device. docs/own-network.md describes each algorithm's."""

    def __len__(self) -> int: ...

    @property
    def info_state(self) -> Tensor: ...

    @property
    def players(self) -> Tensor: ...


def probabilities(log_policy: Tensor) -> Tensor:
    return log_policy.softmax(dim=1)  # `exp` takes a slow path for each illegal action.


def entropy(log_policy: Tensor) -> Tensor:
    return -(probabilities(log_policy) * log_policy).sum(dim=1)


def outputs(network: Network, views: Tensor, seats: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
    """The legal actions' log probabilities, the values, and any forecasts."""
    judge = network.forecast if network.forecast_size else network
    logits, *others = (x[: len(seats)].float() for x in judge(*at_least_two(network, views, seats)))
    return log_policy(logits, masks), *others


@torch.no_grad()
def approach(follower: Network, leader: Network, share: float) -> None:
    """Moves a copy's weights that share of the way to the leader's."""
    for kind in (Network.parameters, Network.buffers):
        for mean, latest in zip(kind(follower), kind(leader), strict=True):
            if not mean.is_floating_point() or share == 1:
                mean.copy_(latest)
            elif kind is Network.parameters:
                mean.lerp_(latest, share)
            else:  # A buffer may hold infinities.
                mean.copy_(mean.lerp(latest, share).where(mean != latest, latest))
    for ours, theirs in zip(follower.modules(), leader.modules(), strict=True):
        if type(ours).get_extra_state is not torch.nn.Module.get_extra_state:
            ours.set_extra_state(theirs.get_extra_state().clone())


class Algorithm(Generic[Experience, Kind]):
    """The learner. `self.network` is in training mode only while `loss` is being called."""

    Settings: ClassVar[type[_settings.Settings]]
    values_every_seat: ClassVar[bool]
    looks_ahead: ClassVar[bool] = False

    def __init__(self, network: Network, settings: _settings.Settings, setup: Setup) -> None:
        self.network, self.settings, self.setup = network, settings, setup
        self.spec, self.game = setup.spec, setup.game
        self.policy = copy.deepcopy(network)
        """What plays: the network, or a mean of its recent weights."""
        self.optimizer = Optimizer(
            network, settings.max_gradient_norm, settings.momentum, setup.ranks
        )

    @property
    def progress(self) -> float:
        """From 0 at the run's start to 1 at its limit."""
        return self.setup.run.progress

    @property
    def has_steady_rows(self) -> bool:
        """Whether it and its actor pass the network only a few different counts of rows."""
        return False

    @classmethod
    def check(cls, settings: _settings.Settings, setup: Setup) -> None:
        """Refuses a new run that it cannot train, or that would not fit in memory."""

    @classmethod
    def check_network(cls, network: Network, settings: _settings.Settings) -> None:
        refuse_memory(network, f"the algorithm {cls.__name__}")

    def actor(self) -> "Actor[Experience]":
        """What plays for it. The two share only the network and the record of that play."""
        raise NotImplementedError

    def learn(self, experience: Experience, is_late: Callable[[], bool]) -> dict[str, float]:
        """One update, which ends by setting `policy`. It returns what to log."""
        raise NotImplementedError

    def finish(self, found: Groups, seconds: float) -> None:
        """The last work before a run stops, with what `Actor.finish` gave."""

    def loss(self, minibatch: Kind) -> dict[str, Tensor]:
        """Named scalars, each a mean over the rows. They are summed, and each is logged."""
        raise NotImplementedError

    def _statistics(self, minibatch: Kind) -> dict[str, Tensor]:
        """Scalars or rows, whose means over an update are logged."""
        return {}

    def _summarize(self, logged: dict[str, Tensor]) -> dict[str, Tensor]:
        """The work on an update's statistics that need not be done for each minibatch."""
        return logged

    def _precision(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def _step(self) -> Tensor:
        """One step of the optimizer. It returns the gradient's norm."""
        return self.optimizer.step(self.settings.rate_schedule().at(self.setup.run))

    def _backward(self, minibatch: Kind) -> dict[str, Tensor]:
        with self._precision():
            terms = self.loss(minibatch)
            is_named = isinstance(terms, Mapping) and all(isinstance(x, str) for x in terms)
            if not is_named or not any(getattr(x, "requires_grad", False) for x in terms.values()):
                raise osv.UsageError(
                    f"{type(self).__name__}.loss must return a dict of named tensors that depend "
                    f"on the network, not {terms!r}"
                )
            terms = {name: torch.as_tensor(term).float() for name, term in terms.items()}
            if wide := [name for name, term in terms.items() if term.ndim]:
                shape = tuple(terms[wide[0]].shape)
                raise osv.UsageError(f"the loss term {wide[0]!r} must be a scalar, not of {shape}")
            with torch.no_grad():
                logged = self._statistics(minibatch)
        functools.reduce(torch.add, terms.values()).backward()
        return {name: each.detach() for name, each in (logged | terms).items()}

    def _descend(
        self, minibatches: Iterable[Kind | None], is_late: Callable[[], bool]
    ) -> dict[str, float]:
        """Every rank gives equally many. One that has no rows for a minibatch gives None."""
        logged, last, ranks = collections.defaultdict(list), None, self.setup.ranks
        self.network.train()
        for minibatch in minibatches:
            self.optimizer.clear()
            if minibatch:
                for name, value in self._backward(last := minibatch).items():
                    logged[name].append(value)
            own = len(minibatch or ())
            rows, must_end = ranks.average_gradients(self.optimizer.weights, own, is_late())
            if rows:
                logged["gradient_norm"].append(self._step())
            if must_end:
                break
        self.network.eval()
        ranks.copy_first([self.network, self.policy])
        if last and not self.looks_ahead:
            with torch.no_grad():  # Before this update can be saved.
                views, seats = last.info_state[-_PROBED_ROWS:], last.players[-_PROBED_ROWS:]
                require_sound(*judged(self.network, views, seats)[:2])
        joined = self._summarize({name: torch.hstack(each) for name, each in logged.items()})
        means = {name: each.mean().item() for name, each in joined.items()}
        if not all(map(math.isfinite, means.values())):
            raise DivergenceError("the loss is not finite")
        return means

    def _follow(self, share: float) -> None:
        approach(self.policy, self.network, share)

    def state(self) -> Groups:
        """All that the ranks have in common."""
        networks = {"network": self.network.state_dict(), "policy": self.policy.state_dict()}
        return networks | self.optimizer.state()

    def restore(self, groups: Groups) -> None:
        self.network.load_state_dict(groups["network"])
        self.policy.load_state_dict(groups["policy"])
        self.optimizer.restore(groups)


class Actor(Generic[Experience]):
    """One rank's envs, and whatever it remembers of their play."""

    remark = ""
    """Lines that a run adds to those with which it starts."""

    def __init__(self, network: Network, settings: _settings.Settings, setup: Setup) -> None:
        self.network, self.settings, self.setup = network, settings, setup
        self.tally = _episodes.Tally()

    def _pool(self, count: int, packed: bool) -> osv.BatchEnv:
        run, settings, ranks = self.setup.run, self.settings, self.setup.ranks
        return osv.make(
            run.game,
            count,
            # A run that cannot carry on its episodes must not deal its first games again.
            seed=int(np.random.default_rng([run.seed, run.steps]).integers(2**62)),
            first_env_id=ranks.share(settings.num_envs).start,
            observation_type=run.observation_type,
            max_episode_steps=settings.max_episode_steps,
            packed=packed,
            num_workers=torch.get_num_threads() if ranks.count > 1 else None,
        )

    def play(self, most_steps: float, is_late: Callable[[], bool]) -> Experience:
        """This rank's share of one update's steps, which it makes through `self.tally`."""
        raise NotImplementedError

    def finish(self) -> Groups:
        """What the learner needs for its last work."""
        return {}

    def state(self) -> Groups:
        raise NotImplementedError

    def restore(self, by_rank: list[Groups]) -> None:
        """From the states of all the ranks that saved, who may have been more or fewer."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
