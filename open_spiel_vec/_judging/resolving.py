"""Decides what kind of player an argument is. docs/players.md states the same rules, in order."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeAlias

import pyspiel
from numpy.typing import ArrayLike
from open_spiel.python.policy import Policy

from open_spiel_vec import UsageError
from open_spiel_vec._outside import engines
from open_spiel_vec._players import kinds
from open_spiel_vec._players.kinds import Player, RunPlayer
from open_spiel_vec._players.mcts import Mcts
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec._runs import folder
from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._system import arguments
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.search._effort import Effort

_KINDS = (
    '"random", "mcts", a run\'s folder, an outside engine, an OpenSpiel Policy, an object with '
    "act(decisions) or probabilities(decisions), a function of (observations, masks), or a "
    "function of (player_id) that returns a pyspiel.Bot"
)


class Actor(Protocol):
    def act(self, decisions: Decisions, /) -> ArrayLike: ...


class Weigher(Protocol):
    def probabilities(self, decisions: Decisions, /) -> ArrayLike: ...


PlayerArgument: TypeAlias = (
    str
    | os.PathLike[str]
    | engines.Engine
    | Policy
    | pyspiel.Policy
    | Actor
    | Weigher
    | Callable[..., object]
    | None
)


def _required(function: Callable[..., object]) -> list[str] | None:
    """The names of the parameters that have no default. None if it takes any number."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled callables have no signature.
        return None
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return None
    return [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]


def _method(given: object, name: str) -> Callable[[Decisions], ArrayLike] | None:
    """A model that is called with (observations, masks) may use that name for something else."""
    method = getattr(given, name, None)
    is_meant = callable(method) and (not callable(given) or _required(method) == ["decisions"])
    return method if is_meant else None


def _from_word(word: str | os.PathLike[str], role: str, effort: Effort) -> Player:
    if word in ("random", "mcts"):
        return Player() if word == "random" else Mcts(effort)
    if not folder.holds_run(Path(word)):
        raise CheckpointError(
            f"{word} holds no run: there is no {folder.CHECKPOINT} in it. "
            f'{role.capitalize()} may also be "random" or "mcts", or start with gtp: or uci:.'
        )
    with needs_extra("train"):
        from open_spiel_vec._runs.policy import load_policy
    player = RunPlayer(load_policy(word))
    player.name, player.title = f"the run in {word}", str(word)
    return player


def _from_object(given: object) -> Player | None:
    if isinstance(given, Policy | pyspiel.Policy):
        is_run = type(given).__module__ == "open_spiel_vec._runs.policy"  # With no import of torch.
        return RunPlayer(given) if is_run else kinds.StatePolicy(given)
    if act := _method(given, "act"):
        return kinds.Function(act)
    if probabilities := _method(given, "probabilities"):
        return kinds.Probabilities(probabilities)
    if not callable(given) or isinstance(given, pyspiel.Bot):
        return None
    match _required(given):
        case None | [_, _]:
            return kinds.Function(lambda turn: given(turn.info_state, turn.legal_mask))
        case [_]:
            return kinds.Bots(given)
        case []:
            return kinds.Bots(lambda player: given())
    return None


def resolve(given: object, role: str = "the opponent", effort: Effort | None = None) -> Player:
    """`role` names it in messages, and `effort` is that of "mcts"."""
    if given is None:
        return Player()
    if engines.is_engine(given):
        return engines.Outside(
            given if isinstance(given, engines.Engine) else engines.parse(str(given))
        )
    if isinstance(given, str | os.PathLike):
        return _from_word(given, role, effort or Effort.checked(None, None))
    if (player := _from_object(given)) is None:
        raise UsageError(f"{role} must be {_KINDS}; not {given!r}")
    player.name = role
    return player


def resolve_for_weights(given: object, role: str) -> Player:
    """An object that can also act is asked for its probabilities."""
    player = resolve(given, role)
    if isinstance(player, kinds.Function) and (weigh := _method(given, "probabilities")):
        player = kinds.Probabilities(weigh)
        player.name = role
    return player


def with_manner(player: Player, greedy: bool | None, search: bool | None, effort: Effort) -> Player:
    """Made greedy or not, unless that is None. By default a run searches if it is given a time."""
    if greedy is not None and isinstance(player, kinds.Sampler):
        player.greedy = arguments.flag("greedy", greedy)
    searches = bool(effort.seconds) if search is None else arguments.flag("search", search)
    if isinstance(player, RunPlayer):
        player.effort = effort if searches else None
    elif search:
        raise UsageError(f"only a run can search with its network, and {player.name} is none")
    return player
