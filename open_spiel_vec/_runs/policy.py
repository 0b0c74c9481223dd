"""A trained network as an OpenSpiel policy."""

import operator
import os
from pathlib import Path
from typing import cast

import numpy as np
import pyspiel
import torch
from open_spiel.python import policy

from open_spiel_vec import Spec, UsageError, make
from open_spiel_vec._networks.base import Network, judged, log_policy, of_movers, reward_scale
from open_spiel_vec._networks.evaluator import (
    MATCH_VALUE_WEIGHT,
    Evaluator,
    SearchOptions,
    search_options,
)
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._runs import building, checkpoint
from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._runs.planner import Planner
from open_spiel_vec._runs.record import Run
from open_spiel_vec._spiel import games, states, traits
from open_spiel_vec._system import arguments
from open_spiel_vec.search._lookahead import Orders


class StoredSettings(dict[str, object]):
    """A dict whose entries read as attributes too, as an algorithm's `settings` do."""

    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(f"this run has no setting {name!r}")
        return self[name]


class RunPolicy(policy.Policy):
    """Plays every seat. `greedy` is None where the rule in docs/players.md decides."""

    def __init__(self, run: Run, game: pyspiel.Game, spec: Spec, network: Network) -> None:
        super().__init__(game, list(range(spec.num_players)))
        self.run, self.spec, self.network = run, spec, network
        self.steps, self.settings = run.steps, StoredSettings(run.settings)
        self.observation_type = spec.observation_type
        self.greedy: bool | None = None
        self._planner: Planner | None = None

    def plays_greedily(self) -> bool:
        """The one rule for greed: a run samples where a rival could exploit a fixed choice, and in
        the long games of a team, where one could go round in circles."""
        is_safe = traits.is_cooperative(self.game) or not traits.needs_bluffing(self.game)
        is_safe &= self.run.preset != "large_game"
        # In playing tricks, a run's own randomness throws away too many of them.
        is_safe |= self.run.preset in ("tricks", "counting_tricks")
        return is_safe if self.greedy is None else self.greedy

    def weigh(self, views: np.ndarray, seats: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The probabilities [B, A] for a batch of decisions, whether it is greedy or not."""
        return self.judge(views, seats, masks)[0]

    @torch.no_grad()
    def judge(
        self, views: np.ndarray, seats: np.ndarray, masks: np.ndarray, *memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those probabilities, the return [B] that each mover expects, and its new memory."""
        device = next(self.network.parameters()).device
        inputs = (torch.from_numpy(x).to(device) for x in (views, seats, *memory))
        logits, values, kept = judged(self.network, *inputs)
        shares = log_policy(logits.cpu().double(), torch.from_numpy(masks)).exp()
        own = of_movers(values.cpu().double(), torch.from_numpy(seats).long())
        return shares.numpy(), own.numpy() * reward_scale(self.spec), kept.float().cpu().numpy()

    def past_views(self, state: pyspiel.State, player: int) -> list[np.ndarray]:
        """What that seat saw at its earlier decisions."""
        if (turns := states.own_turns(state, self.game, player)) is None:
            raise UsageError(
                f"this run has memory, which it cannot rebuild here, since this state of "
                f"{self.game} does not follow from its history"
            )
        return [self.view(each, player) for each in turns]

    def recall(self, state: pyspiel.State, player: int) -> np.ndarray:
        """The memory [1, M] that the seat would have, had this network played it so far."""
        memory = np.zeros((1, self.network.memory_size), np.float32)
        seats, masks = np.array([player]), np.ones((1, self.spec.num_actions), bool)
        for view in self.past_views(state, player) if memory.size else ():
            memory = self.judge(view[None], seats, masks, memory)[2]
        return memory

    def planner(self) -> Planner:
        """What chooses the moves of a run that looks ahead."""
        if self._planner is None:
            network = cast(Incremental, self.network)
            self._planner = Planner(self.game, self.spec, network, self.run.discount)
        return self._planner

    def evaluator(self) -> Evaluator:
        rivalry = cast(float, self.settings.get("rivalry", 0))
        judge = Evaluator(self.game, self.spec, self.network, self.run.values_every_seat, rivalry)
        judge.greedy = self.plays_greedily()
        return judge

    def search_options(self) -> SearchOptions:
        weight = MATCH_VALUE_WEIGHT
        return search_options(self.game, self.spec, self.network, self.run.discount, weight)

    def for_variant(self, game: pyspiel.Game) -> "RunPolicy | None":
        """The same weights in another game. None unless it has the same sizes."""
        if not getattr(game.get_type(), f"provides_{self.observation_type}_tensor"):
            return None
        with make(game, observation_type=self.observation_type) as probe:
            spec = probe.spec
        sizes = operator.attrgetter("info_state_shape", "num_actions", "num_players")
        if sizes(spec) != sizes(self.spec):
            return None
        network = build(type(self.network), self.run, game, spec)
        network.load_state_dict(self.network.state_dict())
        device = next(self.network.parameters()).device
        variant = RunPolicy(self.run, game, spec, network.to(device))
        variant.greedy = self.greedy
        return variant

    def view(self, state: pyspiel.State, player: int) -> np.ndarray:
        return np.array(getattr(state, f"{self.observation_type}_tensor")(player), np.float32)

    def action_probabilities(
        self, state: pyspiel.State, player_id: int | None = None
    ) -> dict[int, float]:
        """Each legal action's probability. A joint move needs `player_id`, or raises ValueError."""
        player = state.current_player() if player_id is None else player_id
        if player < 0:
            raise ValueError("no one player moves in this state; pass player_id")
        legal, mask = state.legal_actions(player), np.zeros((1, self.spec.num_actions), bool)
        if self.run.looks_ahead and legal:
            (choice,) = self.planner().in_states([state], Orders())
            return {action: float(action == choice.action) for action in legal}
        mask[0, legal] = True
        view, memory = self.view(state, player)[None], self.recall(state, player)
        (row,) = self.judge(view, np.array([player]), mask, memory)[0]
        return {a: float(a == row.argmax() if self.greedy else row[a]) for a in legal}


def game_of(run: Run, folder: Path) -> tuple[pyspiel.Game, Spec]:
    game = games.load(run.game)
    if not traits.has_rules(game, run.rules):
        raise CheckpointError(
            f"the run in {folder} was trained on other rules under the name {run.game}. "
            f"Bring back the rules as they were, or start a new run."
        )
    with make(run.game, observation_type=run.observation_type) as probe:
        return game, probe.spec


def class_of(run: Run, folder: Path, given: object) -> type[Network]:
    try:
        return building.find(run.network if given is None else given)
    except UsageError as error:
        if given is not None:
            raise
        raise CheckpointError(f"cannot open the run in {folder}: {error}") from None


def build(kind: type[Network], run: Run, game: pyspiel.Game, spec: Spec) -> Network:
    return building.build(kind, spec, game, run.network_options, run.network_seed)


def weights_in(folder: Path) -> tuple[Run, dict[str, torch.Tensor]]:
    """Those with which the run plays."""
    run, groups = checkpoint.load(folder)
    return run, groups.get("policy", {})


def load_weights(
    network: Network, weights: dict[str, torch.Tensor], folder: Path, game: str
) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise CheckpointError(
            f"the run in {folder} does not fit {type(network).__name__} on {game}: {error}"
        ) from error


def load_policy(
    folder: str | os.PathLike[str],
    *,
    greedy: bool | None = None,
    device: str | torch.device = "cpu",
    network: type[Network] | None = None,
) -> RunPolicy:
    """Loads a run for play.

    Args:
        folder: The run.
        greedy: Whether it always plays its likeliest action. By default it plays matches as its
            folder does, and `action_probabilities` gives the network's own.
        device: The torch device on which its network runs.
        network: Your network's class, if its stored name does not find it.

    Returns:
        An OpenSpiel policy for every seat, which also has `steps`, `settings` and `network`.

    Raises:
        CheckpointError: The folder holds no sound run, or its network's class is not imported.
        UsageError: An argument is wrong, or the device cannot be used.
    """
    folder, device = Path(folder), building.usable_device(device)
    run, weights = weights_in(folder)
    kind, (game, spec) = class_of(run, folder, network), game_of(run, folder)
    built = build(kind, run, game, spec)
    load_weights(built, weights, folder, run.game)
    loaded = RunPolicy(run, game, spec, built.to(device))
    loaded.greedy = None if greedy is None else arguments.flag("greedy", greedy)
    return loaded


def load_evaluator(
    folder: str | os.PathLike[str],
    *,
    device: str | torch.device = "cpu",
    network: type[Network] | None = None,
) -> Evaluator:
    """Loads a run's network for a search, with the arguments and errors of `load_policy`.

    Returns:
        An `evaluate` for `search.Searcher` or `search.Bot`. It takes packed leaves too.
    """
    return load_policy(folder, device=device, network=network).evaluator()
