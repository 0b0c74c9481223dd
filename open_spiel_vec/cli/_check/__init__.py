"""`check`: plays a game at random, reports its first fault, and describes it."""

import argparse
import collections
import dataclasses
import functools
import math
import random
import statistics
import time
import traceback
from collections.abc import Iterator, Sequence

import numpy as np
import pyspiel

import open_spiel_vec as osv
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments
from open_spiel_vec.cli import _timing
from open_spiel_vec.cli._check import secrets
from open_spiel_vec.cli._check.moves import Fault, apply, draw, options_in
from open_spiel_vec.cli._flags import whole

_COMPARED = "current_player", "legal_mask", "info_state", "rewards", "terminated"
_COMPARED_ENVS, _MOST_TWINS, _OUTCOMES_SHOWN, _TOLERANCE = 16, 64, 5, 1e-6


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("game", help="A game string. Bring in your own with --import.")
    add("--games", type=whole, default=200, help="How many random games each part plays: 200.")
    add("--seconds", type=float, default=5, help="A part stops early after this long: 5.")
    add("--seed", type=whole, default=0, help="Seeds the deals and the moves: 0.")


@dataclasses.dataclass
class _Seen:
    lengths: list[int] = dataclasses.field(default_factory=list)
    choices: list[int] = dataclasses.field(default_factory=list)
    outcomes: list[tuple[float, ...]] = dataclasses.field(default_factory=list)
    legal: dict[int, list[int]] = dataclasses.field(default_factory=dict)
    """By the hash of an information state."""


def _broken_promise(game: pyspiel.Game, state: pyspiel.State, moves: int, seen: _Seen) -> str:
    if state.is_chance_node():
        chances = [chance for _, chance in state.chance_outcomes()]
        is_sound = abs(sum(chances) - 1) <= _TOLERANCE and min(chances) >= 0
        return "" if is_sound else f"the chances {chances} are no distribution"
    kind = game.get_type()
    recalls = kind.provides_information_state_tensor
    read = state.information_state_tensor if recalls else state.observation_tensor
    players = range(game.num_players() if recalls or kind.provides_observation_tensor else 0)
    if not np.isfinite(views := list(map(read, players))).all():
        return "a tensor holds a value that is not finite"
    if state.is_terminal():
        returns, low, high = list(state.returns()), game.min_utility(), game.max_utility()
        if any(math.isnan(r) or r < low - _TOLERANCE or r > high + _TOLERANCE for r in returns):
            return f"the returns {returns} are outside its utility, from {low:g} to {high:g}"
        is_uneven = (total := game.utility_sum()) is not None and abs(sum(returns) - total) > 1e-4
        return f"the returns {returns} do not sum to {total:g}" if is_uneven else ""
    if not any(options := options_in(state)):
        return "the game is not over, but there is no legal action"
    if moves >= game.max_game_length():
        return f"the game is not over after its max_game_length of {moves} moves"
    if wrong := [a for each in options for a in each if not 0 <= a < game.num_distinct_actions()]:
        return f"the legal action {wrong[0]} is outside its num_distinct_actions"
    if recalls and (mover := state.current_player()) >= 0:
        key = hash((mover, *views[mover]))
        if (earlier := seen.legal.setdefault(key, options[0])) != options[0]:
            return f"the legal actions are {options[0]}, but {earlier} with the same tensor before"
    return ""


def _play(game: pyspiel.Game, count: int, seconds: float, rng: random.Random) -> _Seen:
    seen, deadline = _Seen(), time.monotonic() + seconds
    state, moves = rng.choice(game.new_initial_states()), 0
    while len(seen.lengths) < count and time.monotonic() < deadline:
        history = state.history()
        try:
            if state.is_mean_field_node():
                support = state.distribution_support()
                state.update_distribution([1 / len(support) for _ in support])
            elif problem := _broken_promise(game, state, moves, seen):
                raise Fault(f"in {game}, after the moves {history}: {problem}")
            elif state.is_terminal():
                seen.lengths.append(moves)
                seen.outcomes.append(tuple(state.returns()))
                state, moves = rng.choice(game.new_initial_states()), 0
            else:
                if not state.is_chance_node():
                    seen.choices += filter(None, map(len, options_in(state)))
                    moves += 1
                history += (move := draw(state, rng))
                apply(state, move)
        except osv.VecError:
            raise
        except Exception:
            raise Fault(
                f"in {game}, after the moves {history}:\n{traceback.format_exc()}"
            ) from None
    return seen


def _description(seen: _Seen) -> Iterator[tuple[str, str]]:
    def spread(values: list[int], what: str) -> str:
        return f"{min(values)} to {max(values)} {what}, {statistics.fmean(values):.1f} on average"

    if not seen.lengths:
        yield "played", "no game ended in time; raise --seconds"
        return
    yield "played", f"{len(seen.lengths):,} random games, with no fault"
    yield "length", spread(seen.lengths, "moves")
    yield "branching", spread(seen.choices or [0], "legal actions")
    common = collections.Counter(seen.outcomes).most_common(_OUTCOMES_SHOWN)
    shares = (f"{_numbers(returns)} in {n / len(seen.outcomes):.0%}" for returns, n in common)
    yield "outcomes", ", ".join(shares)
    yield "mean returns", _numbers(np.mean(seen.outcomes, axis=0).tolist())


def _numbers(values: Sequence[float]) -> str:
    return f"[{', '.join(f'{value + 0:.3g}' for value in values)}]"


def _compare(game: pyspiel.Game, count: int, seconds: float, seed: int) -> str:
    """Steps the compiled and the plain form with the same deals and actions."""

    pool = functools.partial(
        osv.make, game, _COMPARED_ENVS, seed=seed, players="all", autoreset="next_step", record=True
    )

    def differ(env: int, problem: str) -> Fault:
        history = plain.get_states([env])[0].history()
        return Fault(f"the two forms of {game} differ after the moves {history}: {problem}")

    rng, deadline, ended = np.random.default_rng(seed), time.monotonic() + seconds, 0
    with pool(engine="python", backend="inline") as plain, pool(backend="inline") as compiled:
        expected, found = plain.reset(), compiled.reset()
        while ended < count and time.monotonic() < deadline:
            for name in _COMPARED:
                ours, theirs = getattr(found, name), getattr(expected, name)
                for env, *at in np.argwhere((ours != theirs) & (theirs == theirs)).tolist():
                    values = f"{ours[env, *at]} when compiled, but {theirs[env, *at]} in plain form"
                    raise differ(env, f"{name}{at or ''} is {values}")
            endings = zip(found.final_histories, expected.final_histories, strict=True)
            for env, (ours, theirs) in zip(
                np.flatnonzero(found.terminated).tolist(), endings, strict=True
            ):
                if ours != theirs:
                    raise differ(env, f"the compiled form's chance made them {ours}")
                ended += 1
            actions = expected.sample_actions(rng)
            expected, found = plain.step(actions), compiled.step(actions)
    return f"the same as the plain form in {ended:,} games"


def _looks(state: pyspiel.State, cells: np.ndarray | slice, actions: np.ndarray) -> list[object]:
    """All that must be equal in a turned position, once its tensors and masks are turned back."""
    players = range(state.num_players())
    views = [np.asarray(state.observation_tensor(player))[cells].tolist() for player in players]
    legal = [] if state.is_chance_node() or state.is_terminal() else options_in(state)
    masks = [np.isin(actions, each).tolist() for each in legal]
    return [views, masks, state.current_player(), state.returns()]


def _verify(game: pyspiel.Game, index: int, count: int, seconds: float, rng: random.Random) -> str:
    """Plays turned moves beside the real ones. It is not said how chance turns, so it tries all."""
    cells, actions = games.declared_symmetries(game)[index]
    turned, unturned, first = actions.argsort(), np.arange(len(actions)), game.new_initial_state()
    if _looks(first, cells, actions)[0] != _looks(first, slice(None), unturned)[0]:
        return "not confirmed, because it changes the first position"
    deadline, ended = time.monotonic() + seconds, 0
    while ended < count and time.monotonic() < deadline:
        state, twins = first.clone(), [first.clone()]
        while len(twins) <= _MOST_TWINS:
            wanted = _looks(state, cells, actions)
            if not (twins := [t for t in twins if _looks(t, slice(None), unturned) == wanted]):
                raise Fault(
                    f"symmetry {index} of {game} is wrong: after the moves {state.history()}, the "
                    f"turned moves give another tensor, mask, player or return than it says"
                )
            if state.is_terminal():
                ended += 1
                break
            move = draw(state, rng)
            if state.is_chance_node():
                chance = dict(state.chance_outcomes())[move[0]]
                ways = ((twin, *way) for twin in twins for way in twin.chance_outcomes())
                twins = [
                    twin.child(outcome) for twin, outcome, p in ways if math.isclose(p, chance)
                ]
            else:
                for twin in twins:
                    apply(twin, turned[move].tolist())
            apply(state, move)
    return f"holds in {ended:,} games" if ended else "not confirmed, as no game could be followed"


def _report(options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    count, seed = (
        arguments.integer("games", options.games, 1),
        arguments.integer("seed", options.seed, 0),
    )
    seconds, rng = arguments.number("seconds", options.seconds), random.Random(seed)
    game = games.load(options.game)
    yield "game", str(game)
    yield "players", str(game.num_players())
    yield "actions", f"{game.num_distinct_actions():,}"
    yield from _description(_play(game, count, seconds, rng))
    symmetries = range(len(games.declared_symmetries(game)))
    for index in symmetries:
        yield f"symmetry {index}", _verify(game, index, count, seconds / len(symmetries), rng)
    if games.has_secrets(game) and games.own_methods(game) & {"redeal", "describe"}:
        yield "secrets", secrets.verify(game, count, seconds, rng)
    with osv.make(game, backend="inline") as env:
        engine, shape = env.engine, env.spec.info_state_shape
    yield "tensor", f"{shape}"
    sizes = {"python": 64}
    if engine != "python":
        yield "compiled", _compare(game, count, seconds, seed)
        sizes = {engine: 1024 if engine == "kernel" else 64, **sizes}
    pools = {e: _timing.arrays(game, n, engine=e, backend="inline") for e, n in sizes.items()}
    for name, result in _timing.race("speed", pools, seconds / 20, repeats=3).items():
        yield "speed", f"{result.median:,.0f} steps a second on one core, with engine={name!r}"


def run(options: argparse.Namespace) -> None:
    for label, text in _report(options):
        print(f"{label:14}{text}", flush=True)
