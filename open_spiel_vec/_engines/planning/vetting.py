"""Refuses, before the first step, games and envs that could not be run faithfully."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from open_spiel_vec._core.options import Options
from open_spiel_vec._core.protocols import Environment, Game
from open_spiel_vec._spiel import environments, facts, identity, loading, playable, specs
from open_spiel_vec.errors import UnsupportedGameError, UsageError
from open_spiel_vec.spec import Spec


def can_deal(game: Game) -> bool:
    """False if it hides a generator, and cannot be loaded again with a seed for each env."""
    return not facts.of(game).hides_randomness or loading.can_load_again(game)


def check_needs_no_environment(game: Game) -> None:
    name = game.get_type().short_name
    if facts.is_mean_field(game):
        raise UnsupportedGameError(
            f"{name} is a mean-field game and needs a distribution. Pass a list of "
            f"rl_environment.Environment(game, mfg_distribution=..., mfg_population=...) instead."
        )
    if not can_deal(game):
        raise UnsupportedGameError(
            f"{name} hides a random generator, and this Game has lost the parameters that would "
            f"give each env its own. Pass the game's string instead."
        )


def _check_distinct(envs: Sequence[object]) -> None:
    if len({id(inside.env if (inside := environments.inside(env)) else env) for env in envs}) < len(
        envs
    ):
        raise UsageError(
            "the same Environment appears more than once; build one for each env, as in "
            "[Environment(game) for _ in range(n)]"
        )


def check_items(items: Sequence[object]) -> None:
    for index, item in enumerate(items):
        if not environments.looks_like_env(item) and not callable(item):
            raise UsageError(
                f"item {index} of the list must be an Environment or a function that makes one, "
                f"not {type(item).__name__}"
            )
    _check_distinct(list(filter(environments.looks_like_env, items)))


def common_spec(parts: Sequence[Spec]) -> Spec:
    def sizes(of: Spec) -> str:
        return (
            f"{of.num_players} players, {of.num_actions} actions, a tensor of "
            f"{of.info_state_size}, {'simultaneous' if of.is_simultaneous else 'turn-based'}"
        )

    common = parts[0]
    for other in {id(each): each for each in parts}.values():
        if sizes(other) != sizes(common):
            raise UnsupportedGameError(
                f"all envs must have the same sizes, but one has {sizes(common)}, and another "
                f"{sizes(other)}"
            )
        common = dataclasses.replace(
            common,
            min_utility=min(common.min_utility, other.min_utility),
            max_utility=max(common.max_utility, other.max_utility),
            low=np.minimum(common.low, other.low),
            high=np.maximum(common.high, other.high),
            _known_packing=common._packing if common._packing == other._packing else None,
        )
    return common


def describe(
    envs: Sequence[Environment], first_id: int, options: Options
) -> tuple[Spec, list[str | None]]:
    """The Spec of ready-made envs, and each one's game. It checks each distinct game once."""
    known: dict[tuple[type, str, str], Spec] = {}
    found, game_ids = [], []
    for env_id, env in enumerate(envs, first_id):
        needed = ("reset", "step", "observation_spec", "num_players")
        if missing := [name for name in needed if not hasattr(env, name)]:
            raise UsageError(
                f"env {env_id}, a {type(env).__name__}, is no Environment: it lacks {missing}"
            )
        game = environments.game_of(env)
        game_ids.append(None if game is None else identity.of(game))
        if game is not None and environments.is_plain(env):
            key = type(game), identity.of(game), (kind := environments.tensor_kind(env))
            if key not in known:
                known[key] = specs.of_game(game, kind)
                playable.check(game, known[key])
            found.append(known[key])
        else:
            found.append(specs.of_custom_env(env))
            if game is not None:
                facts.check_globals(game)
        if options.observation_type not in (None, found[-1].observation_type):
            raise UsageError(
                f"observation_type={options.observation_type!r}, but env {env_id} was built with "
                f"{found[-1].observation_type!r}; choose it when you build the Environment"
            )
        if options.record and game is None:
            raise UsageError(f"record=True needs pyspiel's history, which env {env_id} lacks")
    _check_distinct(envs)
    return common_spec(found), game_ids
