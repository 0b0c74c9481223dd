"""The settings of a run, and their defaults for each kind of game."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import pyspiel

from open_spiel_vec import Spec, UsageError
from open_spiel_vec.selfplay import _games, _replay, _symmetries

_MOST_BATCH_VALUES = 2**25  # In the views and logits of one update.
_MOST_REPLAY_BYTES = 2**27  # Every checkpoint holds it.
_SHARES = ("random_share", "gamma", "gae_lambda", "td_lambda", "average_from")
Changes = Mapping[str, float | str]


@dataclasses.dataclass(frozen=True)
class Settings:
    """PPO's. Coefficients apply to rewards scaled so that a typical best result is 1."""

    network: Literal["mlp", "conv"] = "mlp"
    width: int = 128
    num_envs: int = 1024
    batch_steps: int = 8192
    epochs: int = 4
    minibatches: int = 4
    learning_rate: float = 2e-3
    gamma: float = 1.0
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy_start: float = 0.02
    entropy_end: float = 0.002
    barrier: float = 0.0
    """The weight of a log barrier. Unlike entropy, it can revive an action that has died out."""
    fade_after: float = 0.0
    """Past this many steps, the bonus and the barrier shrink with their root. Zero is never."""
    magnet: float = 0.0
    """The weight of the KL divergence to a copy of the policy, which damps cycling."""
    magnet_refreshes: int = 24
    average_from: float = 1.0
    """The share of the run after which the saved policy is the mean of the weights."""
    normalize_advantages: bool = False
    max_episode_steps: int = 10_000

    def __post_init__(self) -> None:
        _check_types(self)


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
    if settings.network not in ("mlp", "conv"):
        raise UsageError(f"network must be 'mlp' or 'conv', not {settings.network!r}")
    for field in dataclasses.fields(settings)[1:]:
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


def _for_bluffing(game: pyspiel.Game, settings: Settings) -> Changes:
    """The last policy cycles round the equilibrium, so it is held back and averaged."""
    # A deeper tree needs a higher barrier, to keep its rare lines in play.
    depth = min(max(game.max_game_length(), 2), 8) / 8
    return {
        "batch_steps": min(settings.batch_steps, int(8192 * depth)),
        "epochs": min(settings.epochs, 2),
        "gae_lambda": 0.7 if game.max_game_length() < 20 else settings.gae_lambda,
        "entropy_start": 0.012,
        "entropy_end": 0.002,
        "barrier": 0.003 * depth,
        "magnet": 0.04 / depth,
        "average_from": 0.2,
    }


_CONV = Settings("conv", width=32, num_envs=128, batch_steps=4096, epochs=1, minibatches=16)
_COOPERATIVE = {"normalize_advantages": True, "gamma": 0.99, "num_envs": 256}
_RESPONDING = {"entropy_start": 0.012, "entropy_end": 0.0, "epochs": 2}
_TINY_BOARD = {"entropy_start": 0.4, "entropy_end": 0.3, "minibatches": 8, "learning_rate": 3e-3}
_SMALL_BATCHES: Changes = {"num_envs": 256, "batch_steps": 1024, "minibatch_size": 256}
_CPU_BOARD: Changes = {**_SMALL_BATCHES, "network": "conv", "width": 32, "learning_rate": 0.01}
_GPU: Changes = {"num_envs": 4096, "batch_steps": 16384, "simulations": 32, "learning_rate": 0.003}
_GPU_BOARD: Changes = {**_GPU, "network": "conv", "width": 128, "depth": 6}
_GPU_DENSE: Changes = {**_GPU, "width": 512, "depth": 3}


def defaults(game: pyspiel.Game, spec: Spec, faces_frozen: bool = False) -> Settings:
    settings = _CONV if is_board(spec.info_state_shape) else Settings()
    changes: Changes
    if _games.is_cooperative(game):
        changes = _COOPERATIVE
    elif faces_frozen:
        changes = _RESPONDING
    elif _games.has_hidden_information(game):
        changes = _for_bluffing(game, settings)
    else:
        changes = _TINY_BOARD if game.max_game_length() < 20 else _for_board_game(game)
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
