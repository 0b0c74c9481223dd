"""A trained network as an OpenSpiel policy."""

import os
from pathlib import Path

import numpy as np
import pyspiel
import torch
from open_spiel.python import policy

from open_spiel_vec.selfplay import _checkpoint, _network
from open_spiel_vec.selfplay._errors import CheckpointError
from open_spiel_vec.selfplay._settings import load_game


class NetworkPolicy(policy.Policy):
    """Plays every seat. With `greedy`, all weight is on the likeliest action."""

    def __init__(
        self, game: pyspiel.Game, network: torch.nn.Module, observation_type: str, greedy: bool
    ) -> None:
        super().__init__(game, list(range(game.num_players())))
        self.observation_type = observation_type
        self.greedy = greedy
        self._network = network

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
    shape = tuple(getattr(game, f"{run.observation_type}_tensor_shape")())
    sizes = _network.Sizes(shape, game.num_players(), game.num_distinct_actions())
    network = _network.build(run.settings.network, sizes, run.settings.width, seed=0)
    try:
        network.load_state_dict(groups["policy"])
    except RuntimeError as error:
        raise CheckpointError(f"the run in {folder} does not fit {run.game}: {error}") from error
    return run, NetworkPolicy(game, network, run.observation_type, greedy=False)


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
