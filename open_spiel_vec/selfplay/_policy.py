"""A trained network as an OpenSpiel policy."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyspiel
import torch
from open_spiel.python import policy

from open_spiel_vec import Spec, make, search
from open_spiel_vec.selfplay import _checkpoint, _evaluator, _network
from open_spiel_vec.selfplay._errors import CheckpointError
from open_spiel_vec.selfplay._settings import load_game


class NetworkPolicy(policy.Policy):
    """Plays every seat. With `greedy`, all weight is on the likeliest action."""

    def __init__(
        self, game: pyspiel.Game, spec: Spec, network: torch.nn.Module, greedy: bool
    ) -> None:
        super().__init__(game, list(range(game.num_players())))
        self.observation_type = spec.observation_type
        self.greedy = greedy
        self.spec, self._network = spec, network

    @torch.no_grad()
    def probabilities(self, views: np.ndarray, seats: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """[B, A] for a batch of decisions."""
        device = next(self._network.parameters()).device
        logits, _ = self._network(*(torch.from_numpy(x).to(device) for x in (views, seats)))
        log_policy = _network.log_policy(logits.cpu().double(), torch.from_numpy(masks))
        if self.greedy:
            return (
                torch.nn.functional.one_hot(log_policy.argmax(1), masks.shape[1]).double().numpy()
            )
        return log_policy.exp().numpy()

    def evaluator(self) -> _evaluator.Evaluator:
        return _evaluator.Evaluator(self.game, self.spec, self._network)

    def action_probabilities(
        self, state: pyspiel.State, player_id: int | None = None
    ) -> dict[int, float]:
        """Each legal action's probability. A joint move needs `player_id`, or raises ValueError."""
        player = state.current_player() if player_id is None else player_id
        if player < 0:
            raise ValueError("no one player moves in this state; pass player_id")
        legal = state.legal_actions(player)
        view = getattr(state, f"{self.observation_type}_tensor")(player)
        mask = np.zeros((1, self.game.num_distinct_actions()), bool)
        mask[0, legal] = True
        row = self.probabilities(np.array([view], np.float32), np.array([player], np.int64), mask)[
            0
        ]
        return {action: float(row[action]) for action in legal}


def require_same_game(run: _checkpoint.Run, folder: Path, game: pyspiel.Game) -> None:
    own = load_game(run.game)
    is_namesake = own.get_type().short_name == game.get_type().short_name
    if not is_namesake or own.get_parameters() != game.get_parameters():
        raise CheckpointError(f"the run in {folder} is of another game: {run.game}, not {game}")


def open_run(folder: Path) -> tuple[_checkpoint.Run, NetworkPolicy]:
    run, groups = _checkpoint.load(folder)
    game = load_game(run.game)
    with make(run.game, observation_type=run.observation_type) as probe:
        spec = probe.spec
    network = _evaluator.build_network(run.settings, spec, 0, game)
    try:
        network.load_state_dict(groups["policy"])
    except RuntimeError as error:
        raise CheckpointError(f"the run in {folder} does not fit {run.game}: {error}") from error
    return run, NetworkPolicy(game, spec, network, greedy=False)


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
    loaded = open_run(Path(folder))[1]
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
    loaded = open_run(Path(folder))[1]
    loaded._network.to(device)
    return loaded.evaluator()
