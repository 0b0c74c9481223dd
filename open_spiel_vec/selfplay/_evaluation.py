"""Judges a trained policy: exactly for small games, and by matches for all."""

import os
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import exploitability as best_responses

from open_spiel_vec.selfplay import _evaluator, _matches, _policy
from open_spiel_vec.selfplay._matches import Player, SeatResult
from open_spiel_vec.selfplay._settings import has_hidden_information, require_count

_MOST_STATES = 100_000
Folder = str | os.PathLike[str]


class Contest:
    """A run and its opponent, as `evaluate` takes them."""

    def __init__(
        self,
        folder: Folder,
        opponent: Folder,
        episodes: int,
        greedy: bool | None,
        simulations: int,
        seed: int,
        search: bool,
    ) -> None:
        require_count("episodes", episodes, 1)
        require_count("simulations", simulations, 2)
        require_count("seed", seed, 0)
        self._episodes, self._seed = episodes, seed
        self._simulations = simulations if search else 0
        self._run, self.policy = _policy.open_run(Path(folder))
        self.faces_run = opponent not in ("random", "mcts")
        # Two greedy runs would repeat one game, and greed on one side alone would favour it.
        is_free = not (self.faces_run or has_hidden_information(self.policy.game))
        self.policy.greedy = is_free if greedy is None else greedy
        self.opponent: Player = None
        if opponent == "mcts":
            self.opponent = _matches.mcts_player(self._run.game, simulations, seed)
        elif self.faces_run:
            run, policy = _policy.open_run(Path(opponent))
            _policy.require_same_game(run, Path(opponent), self.policy.game)
            self.opponent = _matches.policy_player(policy, np.random.default_rng([seed, 1]))

    def results(self) -> list[SeatResult]:
        rng = np.random.default_rng(self._seed)
        ours = _matches.policy_player(self.policy, rng)
        if self._simulations:
            policy, settings = self.policy, self._run.settings
            ours = _matches.search_player(
                policy.evaluator(),
                simulations=self._simulations,
                noise=not policy.greedy,
                seed=self._seed + 1,
                **_evaluator.search_options(settings, policy.game, policy.spec, for_training=False),
            )
        return _matches.play(self._run, ours, self.opponent, self._episodes, rng, self._seed)

    def baseline(self, player: Player) -> list[SeatResult]:
        """The results of another player in the run's place."""
        rng = np.random.default_rng(self._seed)
        return _matches.play(self._run, player, self.opponent, self._episodes, rng, self._seed)


def evaluate(
    folder: Folder,
    opponent: Folder = "random",
    *,
    episodes: int = 1000,
    greedy: bool | None = None,
    simulations: int = 100,
    seed: int = 0,
    search: bool = False,
) -> list[SeatResult]:
    """Plays a run in each seat, with an opponent in all the others.

    Args:
        folder: The run.
        opponent: "random", "mcts", or another run's folder. An opposing run always samples.
        episodes: How many are played in each seat.
        greedy: Whether the run always plays its likeliest action. By default it does in games of
            perfect information, unless it faces a run.
        simulations: For each move of MCTS, and of the run if it searches.
        seed: Seeds the deals and both sides' choices.
        search: Whether the run searches with its network. It adds noise unless it is greedy.

    Returns:
        For each seat: `seat`, `episodes`, and the estimates `win`, `draw`, `loss` and
        `mean_return`. Each estimate has a `mean`, and the `low` and `high` of its 95% interval.

    Raises:
        CheckpointError: A folder holds no sound run, or the runs are of different games.
        UsageError: A count is out of range, or MCTS cannot play the game.
        UnsupportedGameError: The run is to search, and cannot.
    """
    return Contest(folder, opponent, episodes, greedy, simulations, seed, search).results()


def _is_small(game: pyspiel.Game) -> bool:
    kind = game.get_type()
    if (
        kind.dynamics != kind.Dynamics.SEQUENTIAL
        or kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC
        or not kind.provides_information_state_string
        or game.max_game_length() > 40
    ):
        return False
    states, left = [game.new_initial_state()], _MOST_STATES
    while states and left > 0:
        state = states.pop()
        actions = state.legal_actions()
        left -= len(actions)
        states += map(state.child, actions)
    return left > 0


def exploitability(folder: Folder) -> float | None:
    """Computes exactly how much a best response gains on a run's stochastic policy.

    Args:
        folder: The run.

    Returns:
        NashConv over the number of players. None unless the game is small and turn-based.

    Raises:
        CheckpointError: The folder holds no sound run.
    """
    policy = _policy.load_policy(folder)
    if not _is_small(policy.game):
        return None
    return float(best_responses.nash_conv(policy.game, policy)) / int(policy.game.num_players())
