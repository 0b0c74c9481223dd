"""The settings of a run, and their defaults for each kind of game."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

import pyspiel

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.selfplay import _games, _replay, _symmetries

_MOST_BATCH_VALUES = 2**25  # In the views and logits of one update.
_MOST_REPLAY_BYTES = 2**27  # Every checkpoint holds it.
_MOST_GROWTH = 8
_SHARES = ("random_share", "gamma", "gae_lambda", "td_lambda", "average_from")
Changes = Mapping[str, float | str]


@dataclasses.dataclass(frozen=True)
class Settings:
    """PPO's. Coefficients apply to rewards scaled so that a typical best result is 1."""

    network: Literal["mlp", "conv", "residual", "table"] = "mlp"
    width: int = 128
    num_envs: int = 1024
    batch_steps: int = 8192
    epochs: int = 4
    minibatches: int = 4
    learning_rate: float = 2e-3
    gamma: float = 1.0
    gae_lambda: float = 0.95
    clip: float = 0.2
    value_weight: float = 0.5
    first_penalty: float = 0.0
    """At first no step costs more, in the game's units, so that trying is cheap. Zero is off."""
    entropy_start: float = 0.02
    entropy_end: float = 0.002
    barrier: float = 0.0
    """The weight of a log barrier. Unlike entropy, it can revive an action that has died out."""
    fade_after: float = 0.0
    """Past this many steps, batches grow with their root, and bonus and barrier shrink alike."""
    magnet: float = 0.0
    """The weight of the KL divergence to a copy of the policy, which damps cycling."""
    magnet_refreshes: int = 24
    average_from: float = 1.0
    """The share of the run after which the saved policy is the mean of the weights."""
    normalize_advantages: bool = False
    max_episode_steps: int = 10_000

    def __post_init__(self) -> None:
        _check_types(self)

    def growth(self, steps: float) -> float:
        return min(max(1, steps / self.fade_after) ** 0.5, _MOST_GROWTH) if self.fade_after else 1


@dataclasses.dataclass(frozen=True)
class AlphaZeroSettings:
    network: Literal["mlp", "conv"] = "mlp"
    width: int = 160
    depth: int = 2
    """Residual blocks, of two layers each."""
    swap_colours: bool = False
    """Whether the second seat sees the board as if it were the first, in games that allow it."""
    num_envs: int = 1024
    batch_steps: int = 8192
    simulations: int = 16
    random_moves: int = 20
    """Each episode opens with up to this many, so that the network meets positions of all kinds."""
    random_share: float = 0.02
    """Of the later moves."""
    replay_steps: int = 1_000_000
    reuse: float = 4.0
    """How often each position is learnt from, on average."""
    minibatch_size: int = 1024
    learning_rate: float = 0.012
    gamma: float = 1.0
    td_lambda: float = 0.8
    max_episode_steps: int = 10_000

    def __post_init__(self) -> None:
        _check_types(self)


AnySettings = Settings | AlphaZeroSettings
OfOneKind = TypeVar("OfOneKind", bound=AnySettings)
Algorithm = Literal["ppo", "alphazero"]
SETTINGS_OF: dict[str, type[AnySettings]] = {"ppo": Settings, "alphazero": AlphaZeroSettings}


def _check_types(settings: AnySettings) -> None:
    network, *others = dataclasses.fields(settings)
    if settings.network not in (names := get_args(network.type)):
        raise UsageError(f"network must be one of {names}, not {settings.network!r}")
    for field in others:
        value = getattr(settings, field.name)
        least = int(field.type is int and field.name != "random_moves")
        kinds = {int: (int,), float: (int, float)}.get(type(field.default), (bool,))
        if not isinstance(value, kinds) or not least <= value < math.inf:
            kind = getattr(field.type, "__name__", "")
            raise UsageError(f"{field.name} must be a {kind} of {least} or more, not {value!r}")


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more; got {value!r}")


def is_board(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and min(shape[1:]) >= 5


def _for_board_game(game: pyspiel.Game) -> Changes:
    """Short games get more entropy: a player who only meets good moves cannot punish bad ones."""
    length = max(40, game.max_game_length())
    entropy = max(0.02, 20 / length)
    return {
        "normalize_advantages": True,
        "gamma": 1 - 2 / length,
        "gae_lambda": min(0.95, 1 - 12 / length),
        "entropy_start": entropy,
        "entropy_end": 0.6 * entropy,
    }


def _depth(game: pyspiel.Game) -> float:
    """From 1/4 to 1, which leduc_poker reaches. Play cycles faster in a shallow game."""
    return min(max(game.max_game_length(), 2), 8) / 8


def _for_bluffing(game: pyspiel.Game, settings: Settings) -> Changes:
    """The last policy cycles round the equilibrium, so it is held back and averaged."""
    depth = _depth(game)
    return {
        "batch_steps": min(settings.batch_steps, int(8192 * depth)),
        "epochs": min(settings.epochs, 2),
        "gae_lambda": 0.7 if game.max_game_length() < 20 else settings.gae_lambda,
        "entropy_start": 0.012,
        "entropy_end": 0.002,
        "barrier": 0.003 * depth,  # A deeper tree has more rare lines to keep in play.
        "magnet": 0.04 / depth,
        "average_from": 0.2,
    }


_CONV = Settings("conv", width=32, num_envs=128, batch_steps=4096, epochs=1, minibatches=16)
_COOPERATIVE = {"normalize_advantages": True, "gamma": 0.99, "num_envs": 256}
_HANABI: Changes = {
    "network": "residual",
    "num_envs": 512,
    "batch_steps": 4096,
    "epochs": 1,
    "minibatches": 2,
    "learning_rate": 4e-3,
    "gamma": 0.97,
    "gae_lambda": 0.8,
    "entropy_end": 0.005,
    "value_weight": 300.0,
    "first_penalty": 1.0,  # Losing the whole score would teach never to play a card.
}
_RESPONDING = {"entropy_start": 0.012, "entropy_end": 0.0, "epochs": 2}
_TABLE: Changes = {"network": "table", "epochs": 1, "minibatches": 1}
_RESPONDING_TABLE: Changes = {
    **_TABLE,
    "learning_rate": 0.2,
    "gae_lambda": 0.85,
    "entropy_start": 0.008,
    "barrier": 0.0003,
}
_SELF_PLAY_TABLE: Changes = {
    **_TABLE,
    "learning_rate": 0.05,
    "num_envs": 2048,
    "gae_lambda": 0.6,
    "fade_after": 1e7,
}
_TINY_BOARD = {"entropy_start": 0.4, "entropy_end": 0.3, "minibatches": 8, "learning_rate": 3e-3}
_SMALL_BATCHES: Changes = {"num_envs": 256, "batch_steps": 1024, "minibatch_size": 256}
_CPU_BOARD: Changes = {**_SMALL_BATCHES, "network": "conv", "width": 32, "learning_rate": 0.01}
_GPU: Changes = {"num_envs": 4096, "batch_steps": 16384, "simulations": 32, "learning_rate": 0.003}
_GPU_BOARD: Changes = {**_GPU, "network": "conv", "width": 128, "depth": 6}
_GPU_DENSE: Changes = {**_GPU, "width": 512, "depth": 3}


def is_long(steps: float | None, minutes: float | None) -> bool:
    """Whether a table, which takes cheap steps but shares nothing, will overtake a network."""
    return bool(steps or minutes) and (steps or math.inf) >= 5e7 and (minutes or math.inf) >= 3


def _network_for(game: pyspiel.Game, given: Changes, table_pays: bool) -> object:
    """A table has no width and needs a far higher rate, so either setting asks for a network."""
    if "network" in given:
        return given["network"]
    if given.keys() & {"width", "learning_rate"}:
        table_pays = False
    if _games.is_cooperative(game):
        return "residual" if game.get_type().short_name == "hanabi" else None
    if table_pays and _games.has_hidden_information(game) and _games.decision_states(game):
        return "table"
    return None


def defaults(
    game: pyspiel.Game,
    spec: Spec,
    given: Changes | None = None,
    *,
    is_long: bool = False,
    faces_frozen: bool = False,
) -> Settings:
    """Those that suit the game, the run and the `given` settings, which are not yet applied."""
    settings = _CONV if is_board(spec.info_state_shape) else Settings()
    network = _network_for(game, given or {}, faces_frozen or (is_long and _depth(game) == 1))
    changes = dict[str, float | str]()
    if _games.is_cooperative(game):
        changes |= _COOPERATIVE
    elif faces_frozen:
        changes |= _RESPONDING
    elif _games.has_hidden_information(game):
        changes |= _for_bluffing(game, settings)
    else:
        changes |= _TINY_BOARD if game.max_game_length() < 20 else _for_board_game(game)
    if network == "table" and faces_frozen:
        changes |= _RESPONDING_TABLE
    elif network == "table":
        changes |= {**_SELF_PLAY_TABLE, "magnet": 0.02 / _depth(game) ** 3}
    elif network == "residual" and game.get_type().short_name == "hanabi":
        changes |= _HANABI
    return _sized(with_changes(settings, changes), spec)


def alphazero_defaults(game: pyspiel.Game, spec: Spec, is_on_cpu: bool) -> AlphaZeroSettings:
    """On a CPU, convolutions earn their cost only where the actions are moves on cells."""
    shape = spec.info_state_shape
    changes: dict[str, float | str] = {
        "swap_colours": _symmetries.colour_swap(game, spec) is not None,
        "random_moves": min(20, game.max_game_length() // 2),
        "replay_steps": min(1_000_000, _MOST_REPLAY_BYTES // _replay.row_bytes(spec)),
    }
    if game.max_game_length() > 150:  # With a short trace, no ending would reach the middle game.
        changes["td_lambda"] = 0.97
    if is_board(shape) and (not is_on_cpu or spec.num_actions >= math.prod(shape[1:])):
        changes |= _CPU_BOARD if is_on_cpu else _GPU_BOARD
    elif not is_on_cpu:
        changes |= _GPU_DENSE
    elif game.max_game_length() < 20:
        changes |= _SMALL_BATCHES
    return _sized(with_changes(AlphaZeroSettings(), changes), spec)


def _sized(settings: OfOneKind, spec: Spec) -> OfOneKind:
    """An update's time and memory grow with the tensor and the actions, so wide games get less."""
    steps, envs = settings.batch_steps, settings.num_envs
    while steps * (spec.info_state_size + spec.num_actions) > _MOST_BATCH_VALUES and steps > 64:
        steps, envs = steps // 2, max(envs // 2, 8)
    return dataclasses.replace(settings, batch_steps=steps, num_envs=envs)


def require_shares(settings: AnySettings) -> None:
    """Only of a new run: a stored one may hold more, and must still open."""
    for name in _SHARES:
        if (value := getattr(settings, name, 0)) > 1:
            raise UsageError(f"{name} is a share from 0 to 1, not {value}")


def with_changes(settings: OfOneKind, changes: Mapping[str, Any]) -> OfOneKind:
    known = [field.name for field in dataclasses.fields(settings)]
    if unknown := sorted(set(changes) - set(known)):
        raise UsageError(f"unknown setting {unknown[0]!r}; this algorithm's settings are {known}")
    return dataclasses.replace(settings, **changes)


def reward_scale(spec: Spec) -> float:
    largest = max(abs(spec.min_utility), abs(spec.max_utility))
    return largest if 0 < largest < math.inf else 1.0
