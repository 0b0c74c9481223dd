"""The record in which a module of this folder describes its games."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import pyspiel

from open_spiel_vec import Spec
from open_spiel_vec._networks.base import Network
from open_spiel_vec._networks.patterns import Board
from open_spiel_vec._networks.symmetries import Symmetries

Values = dict[str, object]
"""Settings by their names."""


def with_network(name: str, **numbers: object) -> Values:
    """A preset's choice of network, and the settings that a run takes only with that network."""
    return {"network": name, f"for {name}": numbers}


def numbers_for(values: Values, name: object) -> Values:
    return cast(Values, values.get(f"for {name}", {}))


def for_network(values: Values, name: object) -> Values:
    """A preset's settings for a run with that network."""
    shared = {key: x for key, x in values.items() if not key.startswith("for ")}
    return shared | numbers_for(values, name)


class Preset(NamedTuple):
    """Changes to one of an algorithm's general presets.

    Under a name of its own, it is the default for self-play in its games. Under its base's name,
    it applies to them wherever that base would.
    """

    algorithm: str
    name: str
    base: str
    changes: Callable[[Spec], Values]


def card_preset(network: str) -> Preset:
    """For a small network that scores each card. The preset has the network's name."""
    sizes = {"width": 128, "num_envs": 512, "batch_steps": 8192}
    values = with_network(network, learning_rate=8e-3, max_gradient_norm=0.0, **sizes)
    return Preset("ppo", network, "large_game", lambda spec: values)


def is_observation(game: pyspiel.Game, spec: Spec) -> bool:
    return spec.observation_type == "observation"


class Tuning(NamedTuple):
    games: tuple[str, ...]
    """Their short names."""
    serves: Callable[[pyspiel.Game, Spec], bool] = is_observation
    """Whether the rest holds with these parameters and this tensor."""
    symmetries: Callable[[pyspiel.Game, Spec], Symmetries] | None = None
    colour_swap: Callable[[pyspiel.Game, Spec], Symmetries | None] = lambda game, spec: None
    view_swap: Callable[[pyspiel.Game, Spec], Symmetries | None] = lambda game, spec: None
    """A colour swap that only lookahead uses. Adding a `colour_swap` would change stored runs."""
    goal: Callable[[pyspiel.Game], float] = lambda game: math.inf
    """Lookahead counts it as a win to end the game with so large a reward."""
    board: Board | None = None
    networks: Mapping[str, type[Network]] = {}
    presets: tuple[Preset, ...] = ()
