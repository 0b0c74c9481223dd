"""A trained network as an OpenSpiel policy."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
import torch
from open_spiel.python import policy

from open_spiel_vec import Spec, make, search
from open_spiel_vec.selfplay import _checkpoint, _evaluator, _network
from open_spiel_vec.selfplay._errors import CheckpointError


class NetworkPolicy(policy.Policy):
    """Plays every seat. With `greedy`, all weight is on the likeliest action."""

    def __init__(self, run: _checkpoint.Run, spec: Spec, network: torch.nn.Module) -> None:
        super().__init__(pyspiel.load_game(run.game), list(range(spec.num_players)))
        self.observation_type, self.greedy = spec.observation_type, False
        self.run, self.spec, self.network = run, spec, network

    @torch.no_grad()
    def probabilities(self, views: np.ndarray, seats: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """[B, A] for a batch of decisions, whether it is greedy or not."""
        device = next(self.network.parameters()).device
        logits, _ = self.network(*(torch.from_numpy(x).to(device) for x in (views, seats)))
        return _network.log_policy(logits.cpu().double(), torch.from_numpy(masks)).exp().numpy()

    def evaluator(self) -> _evaluator.Evaluator:
        return _evaluator.Evaluator(self.game, self.spec, self.network)

    def search_options(self) -> dict[str, Any]:
        settings = self.run.settings
        return _evaluator.search_options(settings, self.game, self.spec, for_training=False)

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
        mask[0, legal] = True
        (row,) = self.probabilities(self.view(state, player)[None], np.array([player]), mask)
        return {a: float(a == row.argmax() if self.greedy else row[a]) for a in legal}


def open_run(folder: Path) -> NetworkPolicy:
    run, groups = _checkpoint.load(folder)
    with make(run.game, observation_type=run.observation_type) as probe:
        spec = probe.spec
    network = _evaluator.build_network(run.settings, spec, 0, pyspiel.load_game(run.game))
    try:
        network.load_state_dict(groups["policy"])
    except RuntimeError as error:
        raise CheckpointError(f"the run in {folder} does not fit {run.game}: {error}") from error
    return NetworkPolicy(run, spec, network)


def load_policy(folder: str | os.PathLike[str], *, greedy: bool = False) -> policy.Policy:
    """Loads a run for play.

    Args:
        folder: The run.
        greedy: Whether it always plays its likeliest action.

    Returns:
        An OpenSpiel policy for every seat.

    Raises:
        CheckpointError: The folder holds no sound run.
    """
    loaded = open_run(Path(folder))
    loaded.greedy = greedy
    return loaded


def load_evaluator(
    folder: str | os.PathLike[str], *, device: str = "cpu"
) -> Callable[[search.Leaves], tuple[torch.Tensor, torch.Tensor]]:
    """Loads a run's network for a search.

    Args:
        folder: The run, of either algorithm.
        device: The torch device on which it runs.

    Returns:
        An `evaluate` for `search.Searcher` or `search.Bot`. It takes packed leaves too.

    Raises:
        CheckpointError: The folder holds no sound run.
        UsageError: The device cannot be used.
    """
    _network.check_device(device)
    loaded = open_run(Path(folder))
    loaded.network.to(device)
    return loaded.evaluator()
