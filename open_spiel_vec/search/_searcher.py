"""Runs the compiled trees of games/search/, and carries their leaves to the evaluator."""

import dataclasses
import math
import random
import threading
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyspiel
from numpy.typing import ArrayLike

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._pool import seam
from open_spiel_vec._spiel import games, seeding, traits
from open_spiel_vec._system import machine, native
from open_spiel_vec._system.arguments import flag, integer, number
from open_spiel_vec.batch_env import BatchEnv
from open_spiel_vec.errors import EnvFailure, UnsupportedGameError, UsageError
from open_spiel_vec.search import _roots
from open_spiel_vec.search._records import Evaluate, Leaves, SearchResult

Algorithm = Literal["gumbel", "puct"]
_MOST_SIMULATIONS = 2**28
_LARGEST_CONSTANT = 1e9  # So that scores stay finite in float32.
_EDGE_BYTES = 6
_SAMPLED_MOVES = 64
_SLICE_SECONDS, _HURRIED_SECONDS = 0.05, 0.005  # How long Ctrl-C and `is_late` wait for playouts.
# mctx's defaults, which count on a prior.
_CONSIDERED_ACTIONS, _PB_C_INIT = 16, 1.25
# A uniform prior divides PUCT's exploration among the legal actions, and this makes up for it.
_PB_C_PER_ACTION = 0.25
# With secrets: enough rows to keep a network busy, and few enough to stay in the caches.
_BYTES_PER_CALL, _FEWEST_ROWS, _MOST_ROWS = 2**24, 256, 4096
_SEED_STEP = np.uint64(0xD1342543DE82EF95)
_COLUMNS = {"logits": "actions", "values": "players", "memory": "memory_size"}
_NOTHING = [np.zeros(0, np.float32)] * 3


def _constant(name: str, value: object, low: float = 0) -> float:
    return number(name, value, low, _LARGEST_CONSTANT)


def _widest_choice(game: Game) -> int:
    """The most legal actions in the opening of a random game."""
    state, rng, widest = game.new_initial_state(), random.Random(0), 1
    for _ in range(_SAMPLED_MOVES):
        if state.is_terminal() or not (actions := state.legal_actions()):
            break  # Here and below, `run` names a fault of the game.
        if not state.is_chance_node():
            if min(actions) < 0 or max(actions) >= game.num_distinct_actions():
                break
            widest = max(widest, len(actions))
        state.apply_action(rng.choice(actions))
    return widest


def _bytes_per_tree(game: Game, simulations: int, algorithm: Algorithm, node_bytes: int) -> int:
    if games.has_secrets(game):
        return 8 * simulations  # The trials' returns. Only the few growing trees hold worlds.
    has_chance = game.get_type().chance_mode != pyspiel.GameType.ChanceMode.DETERMINISTIC
    node = (node_bytes + 8 * game.num_players()) * (1 + has_chance)
    nodes = (simulations + 1) * (1 if algorithm == "gumbel" else 2)
    return nodes * (node + _EDGE_BYTES * _widest_choice(game))


def _as_floats(name: str, given: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    try:
        array = np.asarray(given.detach().cpu().float() if hasattr(given, "detach") else given)
        if array.dtype.kind not in "fiuV":  # JAX's bfloat16 is of the last kind.
            raise TypeError(f"their type is {array.dtype}")
        floats = np.asarray(array, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise UsageError(f"evaluate returned {name} that are not numbers: {error}") from None
    if floats.shape != shape:
        raise UsageError(
            f"evaluate returned {name} of shape {floats.shape}, but must return {shape}: "
            f"leaves by {_COLUMNS[name]}"
        )
    return floats


class Searcher:
    """Searches from the positions of a pool, with one tree for each env.

    In a game with secrets it tries each move in worlds that the mover cannot tell from the true
    one. There nothing is proven, and of the constants it takes only the first two of Gumbel's.

    Args:
        env: A pool from `make`, of a turn-based game.
        evaluate: From `Leaves` to logits [N, A] and values [N, P], as NumPy arrays or torch
            tensors. A value is that seat's return from the leaf on. None is a uniform prior and
            one random playout. If its attribute `values_every_seat` is False, only the mover's
            value is read. With secrets, it may have a `memory_size`. It then gets
            `Leaves.memory`, and also returns the new memory. Its `rivalry` is as in PPO. If its
            `wants_packed` is True, the leaves are packed whether the pool is or not.
        algorithm: "gumbel" or "puct". PUCT keeps the subtree of the moves that were played.
        simulations: How many each tree gets in each run.
        noise: False, for matches, adds no noise and takes the best action.
        seed: A tree's randomness depends on this, its env's id, and how often it has run.
        num_workers: Threads. By default, the cores that this process may use.
        leaves_per_call: The most that one tree gives to one call of `evaluate`. By default 1, or
            with secrets a few thousand among all trees.
        discount: What a reward is worth for each move that it comes later.
        solve: Whether values that endings prove are treated as exact. mctx has no such rule, so
            by default it is on only with playouts.
        max_num_considered_actions: Gumbel: the moves with which sequential halving begins. By
            default 16, or without `evaluate` half the simulations.
        gumbel_scale: Gumbel: the size of the noise.
        value_scale: Gumbel: the weight of Q-values against logits.
        maxvisit_init: Gumbel: that weight also grows with this plus the most visits.
        rescale_values: Gumbel: whether a node's Q-values are first stretched to span 0 to 1.
        pb_c_init: PUCT: the weight of exploration. By default 1.25, to which each legal action
            adds 0.25 if there is no `evaluate`.
        pb_c_base: PUCT: the visits at which that weight has grown by log 2.
        dirichlet_alpha: PUCT: the concentration of the root's noise.
        dirichlet_fraction: PUCT: the noise's share of the root's prior.
        temperature: PUCT: the action is drawn by visits to the power of one over this.

    Raises:
        UnsupportedGameError: The game cannot be searched, the compiled module is not built, or
            the trees would not fit in memory.
        UsageError: An option is wrong.
    """

    def __init__(
        self,
        env: BatchEnv,
        evaluate: Evaluate | None = None,
        *,
        algorithm: Algorithm = "gumbel",
        simulations: int = 100,
        noise: bool = True,
        seed: int | None = None,
        num_workers: int | None = None,
        leaves_per_call: int | None = None,
        discount: float = 1.0,
        solve: bool | None = None,
        max_num_considered_actions: int | None = None,
        gumbel_scale: float = 1.0,
        value_scale: float = 0.1,
        maxvisit_init: float = 50.0,
        rescale_values: bool = True,
        pb_c_init: float | None = None,
        pb_c_base: float = 19652.0,
        dirichlet_alpha: float = 0.3,
        dirichlet_fraction: float = 0.25,
        temperature: float = 1.0,
    ) -> None:
        if not isinstance(env, BatchEnv):
            raise UsageError(f"a Searcher needs a pool from make, not {type(env).__name__}")
        if not (evaluate is None or callable(evaluate)):
            raise UsageError(f"evaluate must be a function or None, not {evaluate!r}")
        if not isinstance(algorithm, str) or algorithm not in ("gumbel", "puct"):
            raise UsageError(f"algorithm must be 'gumbel' or 'puct', not {algorithm!r}")
        simulations, noise = integer("simulations", simulations, 1), flag("noise", noise)
        seed = seeding.fresh_seed() if seed is None else integer("seed", seed, 0)
        cores = machine.usable_cores() if num_workers is None else num_workers
        workers = min(integer("num_workers", cores, 1), len(env))
        outline = seam.outline(env)
        if getattr(evaluate, "wants_packed", False):
            outline = outline._replace(layout=outline.layout._replace(packing=env.spec._packing))
        game, spec, layout = _roots.searchable_copy(outline.game), env.spec, outline.layout
        if max_num_considered_actions is None:  # Halving spends two simulations a move, or more.
            affordable = max(2, simulations // 2)
            max_num_considered_actions = affordable if evaluate is None else _CONSIDERED_ACTIONS
        considered = integer("max_num_considered_actions", max_num_considered_actions, 1)
        discount = number("discount", discount, high=1)
        is_bounded = (pays_at_end := traits.pays_at_end(game)) and discount == 1
        if (has_secrets := games.has_secrets(game)) and algorithm == "puct":
            raise UsageError(f"algorithm='puct' needs perfect information, which {game} lacks")
        memory = integer("memory_size", getattr(evaluate, "memory_size", 0), 0)
        rivalry = number("rivalry", getattr(evaluate, "rivalry", 0), high=1)
        if memory and (not has_secrets or traits.rules_digest(game)):
            raise UsageError(
                f"a search serves a memory_size only in OpenSpiel's games with secrets, not {game}"
            )
        leaves, growing, span = 1, len(env), spec.max_utility - spec.min_utility
        if has_secrets and evaluate is not None:
            view = spec.packed_size if layout.packing else 4 * spec.info_state_size
            fitting = _BYTES_PER_CALL // (view + 4 * spec.num_actions)
            leaves = min(max(fitting, _FEWEST_ROWS), _MOST_ROWS)
            growing = min(max(1, leaves // simulations), growing)
        leaves = leaves if leaves_per_call is None else leaves_per_call
        leaves = min(integer("leaves_per_call", leaves, 1), simulations)
        settings = {
            "num_players": spec.num_players,
            "num_actions": spec.num_actions,
            "tensor_size": spec.info_state_size,
            "all_views": layout.all_views,
            "packing": layout.packing and layout.packing.as_numbers(),
            "is_gumbel": algorithm == "gumbel",
            "plays_out": evaluate is None,
            "values_every_seat": bool(getattr(evaluate, "values_every_seat", True)),
            # A user's own game only says what some random games have shown.
            "has_rewards_on_the_way": not pays_at_end or bool(traits.rules_digest(game)),
            "solve": evaluate is None if solve is None else flag("solve", solve),
            "worst_return": spec.min_utility if is_bounded else -math.inf,
            "best_return": spec.max_utility if is_bounded else math.inf,
            "simulations": simulations,
            "leaves_per_call": leaves,
            "most_growing": growing,
            "is_greedy": traits.is_cooperative(game) and not noise,
            "memory_size": memory,
            "stakes": traits.stakes(game, rivalry).ravel().tolist(),
            "span_of_returns": span if 0 < span < math.inf else 1,
            "discount": discount,
            "max_num_considered_actions": min(considered, spec.num_actions),
            "gumbel_scale": _constant("gumbel_scale", gumbel_scale) * noise,
            "value_scale": _constant("value_scale", value_scale),
            "maxvisit_init": _constant("maxvisit_init", maxvisit_init),
            "rescale_values": flag("rescale_values", rescale_values),
            "pb_c_init": _constant("pb_c_init", _PB_C_INIT if pb_c_init is None else pb_c_init),
            "pb_c_per_action": _PB_C_PER_ACTION * (pb_c_init is None and evaluate is None),
            "pb_c_base": _constant("pb_c_base", pb_c_base, low=1),
            "dirichlet_alpha": _constant("dirichlet_alpha", dirichlet_alpha, low=1e-6),
            "dirichlet_fraction": number("dirichlet_fraction", dirichlet_fraction, high=1) * noise,
            "temperature": _constant("temperature", temperature) * noise,
        }
        if (compiled := native.module()) is None:
            raise UnsupportedGameError(f"a search needs C++, but {native.why_no_bridge()}")
        self._env, self._evaluate = env, evaluate
        rows = [outline.empty_rows(name, 0) for name in ("info_state", "legal_mask")]
        rows += [np.zeros(0, np.int32)] * 2 + [np.zeros((0, memory), np.float32)]
        self._leaf_types = [(x.shape[1:], x.dtype) for x in rows]
        self._widths = {"logits": spec.num_actions, "values": spec.num_players}
        self._widths |= {"memory": memory} if memory else {}
        needs_bounds = is_bounded and bool(settings["solve"]) and not has_secrets
        self._roots = _roots.RootSource(env, game, algorithm == "puct", needs_bounds)
        kind = compiled.Worlds if has_secrets else compiled.Trees
        tree = _bytes_per_tree(game, simulations, algorithm, kind.NODE_BYTES)
        tree += 4 * memory * spec.num_players * simulations * growing // len(env)
        self._require_memory(simulations, tree, growing * leaves)
        self._trees = kind(settings, len(env), workers)
        first = outline.first_env_id
        # Generation 0 is the envs' own, and a search must not foresee their dice.
        keys = seeding.env_keys(seed, range(first, first + len(env)), generation=2**32)
        self._seeds = np.array(keys, np.uint64)
        self._lock = threading.Lock()

    def _require_memory(self, simulations: int, tree: int, leaves: int) -> None:
        count, spec = len(self._env), self._env.spec
        leaf = sum(math.prod(shape) * dtype.itemsize for shape, dtype in self._leaf_types)
        machine.require_memory(
            count * (tree + 8 * spec.num_actions) + leaves * (leaf + 4 * spec.num_actions),
            f"{count:,} trees of {simulations:,} simulations",
            "Use fewer envs or simulations.",
        )
        if simulations > _MOST_SIMULATIONS:
            raise UsageError(f"simulations must be at most {_MOST_SIMULATIONS:,}")

    def run(
        self,
        env_ids: ArrayLike | None = None,
        *,
        details: bool = False,
        is_late: Callable[[], bool] | None = None,
    ) -> SearchResult:
        """Searches from the envs' present positions, and moves no env.

        After any error, Ctrl-C included, the pool and the searcher can still be used.

        Args:
            env_ids: Idle envs, or None for all.
            details: Whether the result also has each move's value and prior, and the best line.
            is_late: Asked between simulations. Once it returns True, the run is given up.

        Raises:
            UsageError: An env is busy, was never reset or is not a plain Environment; or
                `evaluate` returned a wrong shape, a NaN or an infinity; or a run is under way.
            WorkerError: The game breaks OpenSpiel's rules, as by a turn with no legal action.
            TimeoutError: `is_late` returned True.
            Exception: Whatever `evaluate` or the game raises.
        """
        ids, spec = seam.env_ids(self._env, env_ids), self._env.spec
        result = SearchResult(
            ids,
            np.full(len(ids), -1, np.int64),
            np.zeros((len(ids), spec.num_actions), np.float32),
            np.zeros((len(ids), spec.num_actions), np.int32),
            np.zeros((len(ids), spec.num_players), np.float32),
        )
        if flag("details", details):
            result = dataclasses.replace(
                result,
                action_values=np.full_like(result.policy, np.nan),
                priors=np.zeros_like(result.policy),
                lines=[[] for _ in ids],
                is_proven=np.zeros(len(ids), bool),
            )
        if not (is_late is None or callable(is_late)):
            raise UsageError(f"is_late must be a function or None, not {is_late!r}")
        if self._lock.locked():
            raise UsageError("this Searcher is already running; use one for each thread")
        with self._lock:
            roots, seeds = self._roots.read(ids), self._seeds[ids]
            try:
                self._trees.begin(roots, seeds, result)
                self._grow(is_late)
                if details:
                    self._trees.explain(result)
            except EnvFailure as failure:
                raise failure.as_worker_error() from None
            finally:
                self._trees.end()
            self._seeds[ids] = seeds + _SEED_STEP
        return result

    def _grow(self, is_late: Callable[[], bool] | None) -> None:
        evaluation = _NOTHING
        while rows := self._trees.most_leaves():
            if is_late and is_late():
                raise TimeoutError("the search was given up, because is_late() returned True")
            if self._evaluate is None:
                self._trees.play_out(_HURRIED_SECONDS if is_late else _SLICE_SECONDS)
            else:
                evaluation = self._advance(self._evaluate, evaluation, rows)

    def _advance(self, evaluate: Evaluate, given: list[np.ndarray], rows: int) -> list[np.ndarray]:
        """One round. Its leaves are freed as it ends, so that the next finds their memory warm."""
        arrays = [np.empty((rows, *shape), dtype) for shape, dtype in self._leaf_types]
        if not (count := self._trees.advance(*given, *arrays)):
            return _NOTHING
        answer = evaluate(Leaves(*(arrays if count == rows else [x[:count] for x in arrays])))
        if not isinstance(answer, tuple | list) or len(answer) != len(self._widths):
            wanted = f"the {'pair' if len(self._widths) == 2 else 'triple'}"
            wanted += f" ({', '.join(self._widths)})"
            raise UsageError(f"evaluate must return {wanted}, not this {type(answer).__name__}")
        parts = zip(self._widths.items(), answer, strict=True)
        floats = [_as_floats(name, each, (count, width)) for (name, width), each in parts]
        return floats + _NOTHING[len(floats) :]
