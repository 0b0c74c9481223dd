"""Recognises the Environments that users pass, however they are wrapped."""

import pyspiel
from open_spiel.python import rl_environment

from open_spiel_vec._core.options import TensorKind
from open_spiel_vec._core.protocols import Environment, Game
from open_spiel_vec._spiel import facts, private, seeding
from open_spiel_vec._spiel.private import Inside


def looks_like_env(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "step") and hasattr(value, "reset")


def inside(env: object, depth: int = 8) -> Inside | None:
    """The real Environment that `env` is or wraps."""
    if private.is_real(env):
        return Inside(env)
    for value in getattr(env, "__dict__", {}).values() if depth else ():
        if looks_like_env(value) and (found := inside(value, depth - 1)):
            return found
    return None


def game_of(env: object) -> Game | None:
    found = inside(env)
    return found.game if found and isinstance(found.game, pyspiel.Game) else None


def tensor_kind(env: object) -> TensorKind:
    return "observation" if getattr(env, "use_observation", True) else "information_state"


def is_plain(env: object) -> bool:
    """Whether stepping the env's state directly gives just what its own methods would."""
    return (
        private.is_real(env)
        and type(env) is rl_environment.Environment
        and isinstance(game := Inside(env).game, pyspiel.Game)
        and not any(callable(getattr(type(env), name, None)) for name in vars(env))
        and not facts.is_mean_field(game)
    )


def why_not_plain(env: object) -> str:
    """Why a game and a random stream are not all there is to the env, if they are not."""
    if not is_plain(env):
        game = game_of(env)
        if game and facts.is_mean_field(game):
            return "it plays a mean-field game"
        return f"it is a {type(env).__name__} with methods of its own"
    if not seeding.is_known(sampler := Inside(env).sampler):
        return f"it has a custom chance sampler, {type(sampler).__name__}"
    return ""


def build(game: Game, kind: TensorKind) -> Environment:
    sampler, chosen = seeding.StreamSampler(0), rl_environment.ObservationType[kind.upper()]
    return rl_environment.Environment(game, chance_event_sampler=sampler, observation_type=chosen)
