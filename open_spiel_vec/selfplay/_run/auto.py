"""`algorithm="auto"`: which algorithm a new run gets."""

import open_spiel_vec as osv
from open_spiel_vec._networks.incremental import Incremental
from open_spiel_vec._spiel import games
from open_spiel_vec.search import _lookahead
from open_spiel_vec.selfplay._run.request import Request

# These mean the same in lookahead as in PPO. Whoever gives any other has PPO in mind.
_NEUTRAL = {"batch_steps", "gamma", "learning_rate", "max_episode_steps", "observation_type"}


def algorithm_for(request: Request) -> str:
    if request.records:
        return "imitation"
    if request.opponent is not None or request.preset or request.settings.keys() - _NEUTRAL:
        return "ppo"
    if request.network not in (Incremental, "incremental") and (
        request.network or request.network_options
    ):
        return "ppo"
    assert request.game is not None
    if _lookahead.why_unsuited(games.load(request.game)):
        return "ppo"
    with osv.make(request.game) as probe:  # Through Python, a position costs a hundred times more.
        return "ppo" if probe.engine == "python" else "lookahead"
