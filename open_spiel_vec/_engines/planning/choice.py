"""Chooses the engine that serves a game."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from open_spiel_vec._core.fields import Layout
from open_spiel_vec._core.options import EngineChoice, EngineName, Options
from open_spiel_vec._core.protocols import Environment, Game, State
from open_spiel_vec._core.table import Table
from open_spiel_vec._engines import compiled
from open_spiel_vec._engines.planning import travel
from open_spiel_vec._spiel import environments, facts, identity, states
from open_spiel_vec._spiel.own_game import OwnGame
from open_spiel_vec._spiel.private import Inside
from open_spiel_vec._system import bits, headers, native
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.spec import Spec

# Kernels copy rules that OpenSpiel may change, so "auto" takes them only on these versions.
KERNELS_CHECKED_ON = ("2.0.2",)
_COMPARED_MOVES = 1500
_compared: set[tuple[str, str]] = set()


class Choice(NamedTuple):
    engine: EngineName
    warnings: Sequence[str] = ()


PYTHON = Choice("python")


def why_only_python(env: object) -> str:
    """Why no compiled engine could stand in for this Environment, whatever its game."""
    if reason := environments.why_not_plain(env):
        return reason
    return "it includes its full state" if Inside(env).includes_full_state else ""


def _why_no_common_game(envs: Sequence[Environment], first_id: int, is_seeded: bool) -> str:
    for index, env in enumerate(envs):
        if reason := why_only_python(env):
            return f"env {first_id + index} needs Python, as {reason}"
    games = [Inside(env).game for env in envs]
    if len({*zip(map(identity.of, games), map(environments.tensor_kind, envs), strict=True)}) > 1:
        return "the envs have different games or tensors"
    if facts.of(games[0]).hides_randomness and not is_seeded:
        return "each env draws from the generator in its own Game, as there is no seed"
    return travel.why_inseparable(envs, is_seeded)


def common_game(envs: Sequence[Environment], first_id: int, options: Options) -> Game | None:
    """The game of a list of Environments, if a compiled engine could stand in for them all."""
    if options.engine == "python":
        return None
    if not (reason := _why_no_common_game(envs, first_id, options.seed is not None)):
        return Inside(envs[0]).game
    if options.engine != "auto":
        raise UnsupportedGameError(
            f"engine={options.engine!r} cannot serve this list of Environments: {reason}"
        )
    return None


def _has_kernel(game: Game, spec: Spec) -> bool:
    try:
        is_plain = not facts.of(game).hides_randomness
        return is_plain and compiled.make_block(game, spec, "kernel", 1, Options()) is not None
    except (IndexError, RuntimeError, ValueError):  # It has other parameters or sizes than we know.
        return False


def _legal_lists(state: State, spec: Spec) -> list[list[int]]:
    if spec.is_simultaneous:
        return [state.legal_actions(player) for player in range(spec.num_players)]
    return [state.legal_actions()]


def _difference(state: State, table: Table, spec: Spec) -> str:
    method, players = getattr(state, f"{spec.observation_type}_tensor"), range(spec.num_players)
    views = np.array(list(map(method, players)), np.float32)
    legal = [action for actions in _legal_lists(state, spec) for action in actions]
    same = {
        "player": table.current_player[0] == state.current_player(),
        "legal actions": bits.as_lists(table.legal_bits)[0].tolist() == legal,
        "tensor": table.info_state.tobytes() == views.tobytes(),
        "rewards": table.is_first[0] or table.rewards[0].tolist() == state.rewards(),
    }
    return next((name for name, is_same in same.items() if not is_same), "")


def _compare_kernel(game: Game, spec: Spec) -> None:
    """Plays the kernel beside the installed pyspiel, and refuses it if they differ."""
    if (key := (identity.of(game), spec.observation_type)) in _compared:
        return
    options = Options(players="all", autoreset="next_step")
    block = compiled.CompiledEnvs(game, spec, "kernel", 1, options).block
    sizes = spec.num_players, spec.num_actions, spec.info_state_size
    table = Table(Layout(1, *sizes, spec.is_simultaneous, True))
    ids, rng, state = np.zeros(1, np.int32), random.Random(0), game.new_initial_state()
    block.reset(table.arrays, ids)
    for _ in range(_COMPARED_MOVES):
        state, difference = game.new_initial_state() if table.is_first[0] else state, ""
        try:
            states.play_on(state, block.episode(0).history[len(state.history()) :], checked=True)
        except ValueError:
            difference = "chance outcomes"
        if difference := difference or _difference(state, table, spec):
            raise UnsupportedGameError(
                f"the kernel for {game} differs from open_spiel {headers.version()} in its "
                f"{difference}, after the moves {state.history()}; use engine='auto'"
            )
        actions = [rng.choice(legal or [0]) for legal in _legal_lists(state, spec)]
        block.step(table.arrays, ids, np.array(actions))
    _compared.add(key)


def for_game(game: Game, spec: Spec, wanted: EngineChoice) -> Choice:
    """Raises UnsupportedGameError if the engine that is asked for by name cannot serve."""

    def refusal(reason: str) -> UnsupportedGameError:
        return UnsupportedGameError(f"engine={wanted!r} cannot serve, but 'auto' can: {reason}")

    if wanted == "python":
        return PYTHON
    if isinstance(game, OwnGame) and wanted != "bridge":
        if not (reason := game.why_not_compiled() if native.module() else native.why_no_bridge()):
            game.compiled()  # It may refuse, and workers then find the code in the cache.
            return Choice("kernel")
        if wanted == "kernel":
            raise refusal(reason)
        return Choice("python", [f"Running your own rules on the slower Python engine: {reason}"])
    if not facts.of(game).is_all_cpp:
        if wanted != "auto":
            raise refusal(f"{game} is written in Python")
        return PYTHON
    has_kernel = wanted != "bridge" and native.module() and _has_kernel(game, spec)
    is_checked = headers.version() in KERNELS_CHECKED_ON
    if has_kernel and (is_checked or wanted == "kernel"):
        if not is_checked:
            _compare_kernel(game, spec)
        return Choice("kernel")
    if wanted == "kernel":
        raise refusal(f"no kernel covers {game}" if native.module() else native.why_no_bridge())
    if wanted == "bridge" and not native.bridge():
        raise refusal(native.why_no_bridge())
    warnings = []
    if has_kernel:
        warnings.append(
            f"Using no kernel, since none has been checked against open_spiel {headers.version()}. "
            f'Pass engine="kernel" to have it compare itself briefly with pyspiel, and then serve.'
        )
    if not native.bridge():
        warnings.append(f"Using the slower Python engine: {native.why_no_bridge()}")
    return Choice("bridge" if native.bridge() else "python", warnings)
