"""A run as an OpenSpiel bot."""

import os

import numpy as np
import pyspiel

from open_spiel_vec import UnsupportedGameError, UsageError, make
from open_spiel_vec._players.kinds import RunPlayer
from open_spiel_vec._players.turns import decisions
from open_spiel_vec._runs.policy import load_policy
from open_spiel_vec._spiel import traits
from open_spiel_vec._system import arguments
from open_spiel_vec.search._bot import AnySeat
from open_spiel_vec.search._effort import FEWEST, USUAL_SIMULATIONS, Effort


class _RunBot(AnySeat):
    def __init__(self, player: RunPlayer, seed: int) -> None:
        super().__init__()
        policy = player.policy
        self._env = make(policy.game, backend="inline", observation_type=policy.observation_type)
        self._player, self._rng = player, np.random.default_rng(seed)
        player.sit(self._env, policy.game)

    def try_searching(self) -> None:
        """A first search is also slow, and must not be charged to a move."""
        self._player.effort = Effort(FEWEST)
        while not len((turn := decisions(self._env.reset())).rows):  # Chance may end an episode.
            pass
        self._player.act(turn, np.zeros(1))

    def _move(self, state: pyspiel.State) -> int:
        turn = decisions(self._env.reset(states=[state]))
        return int(self._player.act(turn, self._rng.random(1))[0])


def load_bot(
    folder: str | os.PathLike[str],
    *,
    seconds: float | None = None,
    simulations: int | None = None,
    seed: int = 0,
) -> pyspiel.Bot:
    """Loads a run as a bot for any seat, with the search that suits it and its game.

    With no limit given, a search has 400 simulations, and a run that cannot search plays without.

    Args:
        folder: The run.
        seconds: The time for a move.
        simulations: The most for a move.
        seed: Seeds its choices.

    Raises:
        CheckpointError: The folder holds no sound run.
        UnsupportedGameError: The seats move at once, or a limit is given and the run cannot search.
        UsageError: An argument is wrong.
    """
    effort = Effort.checked(simulations, seconds, USUAL_SIMULATIONS)
    player = RunPlayer(load_policy(folder))
    if not traits.is_turn_based(player.policy.game):
        raise UnsupportedGameError(
            f"in {player.game} the seats move at once, so a bot must know its seat. Use "
            f"open_spiel.python.bots.policy.PolicyBot with load_policy."
        )
    bot = _RunBot(player, arguments.integer("seed", seed, 0))
    try:
        bot.try_searching()
        player.effort = effort
    except (UnsupportedGameError, UsageError):
        if seconds or simulations:
            raise
        player.effort = None
    return bot
