"""Turns a request into a run's settings and network. Whatever is wrong is refused here."""

import dataclasses
import inspect
import os
from pathlib import Path
from typing import NamedTuple

import pyspiel
import torch

import open_spiel_vec as osv
from open_spiel_vec import _judging, _outside, _players
from open_spiel_vec._networks.base import Network
from open_spiel_vec._runs import building, fidelity, policy
from open_spiel_vec._runs.errors import CheckpointError
from open_spiel_vec._runs.record import Run
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._system import arguments, subclasses
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.selfplay import _presets, _settings
from open_spiel_vec.selfplay._algorithm import Algorithm, Setup, require_memory
from open_spiel_vec.selfplay._alphazero import AlphaZero
from open_spiel_vec.selfplay._imitation import Imitation
from open_spiel_vec.selfplay._lookahead import Lookahead
from open_spiel_vec.selfplay._ppo import PPO
from open_spiel_vec.selfplay._ranks import Ranks
from open_spiel_vec.selfplay._run import auto
from open_spiel_vec.selfplay._run.request import Request

ALGORITHMS: dict[str, type[Algorithm]] = {
    "ppo": PPO,
    "alphazero": AlphaZero,
    "imitation": Imitation,
    "lookahead": Lookahead,
}
_DEFAULT_STEPS = 1_000_000
_SIZES = ("width", "depth")
_NETWORK_SETTINGS = (*_SIZES, "swap_colours")
# Three networks, the gradient, Adam's two moments, and a checkpoint of all but the gradient.
_BYTES_PER_WEIGHT = 4 * 11
_BYTES_PER_LAYER = 2**20
_SMALL = 512


class Plan(NamedTuple):
    algorithm: type[Algorithm]
    settings: _settings.Settings
    network: Network
    setup: Setup


def find_algorithm(given: object) -> type[Algorithm]:
    return subclasses.find("algorithm", given, Algorithm, ALGORITHMS)


def _opponent_name(opponent: _judging.PlayerArgument) -> str | None:
    """What a checkpoint can hold of it. A stranger's checkpoint must not name a command to run."""
    if _outside.is_engine(opponent):
        return None
    if isinstance(opponent, str) and opponent in ("self", "past", "random", "mcts"):
        return opponent
    return str(Path(opponent).resolve()) if isinstance(opponent, str | os.PathLike) else None


def _rivals(run: Run, request: Request, ranks: Ranks) -> _players.Player | Path | None:
    if run.opponent in ("self", "past"):
        return request.folder if run.opponent == "past" else None
    if request.opponent is None and (run.opponent is None or _outside.is_engine(run.opponent)):
        raise CheckpointError(
            "this run's opponent was an engine or a Python object. To resume, pass it again."
        )
    player = _judging.resolve(run.opponent if request.opponent is None else request.opponent)
    _judging.Arena(run.game, [player])
    _outside.share_cores([player], ranks.count)
    return player


def _require_room(kind: type[Network], run: Run, game: pyspiel.Game, spec: osv.Spec) -> None:
    options = run.network_options
    purpose = f"a network of {', '.join(f'{name}={x}' for name, x in options.items())}"
    width, depth = (arguments.integer(x, options.get(x, 1), 1) for x in _SIZES)
    if 1 < width * depth <= _SMALL:  # Laying a network out on "meta" can take seconds.
        return
    # Far more would overflow in torch, or take long to lay out.
    require_memory(depth * (_BYTES_PER_WEIGHT * width**2 + _BYTES_PER_LAYER), purpose)
    with torch.device("meta"):
        weights = sum(x.numel() for x in building.construct(kind, spec, game, options).parameters())
    require_memory(_BYTES_PER_WEIGHT * weights, purpose)


def _plan(
    request: Request,
    run: Run,
    algorithm: type[Algorithm],
    kind: type[Network],
    ranks: Ranks,
) -> Plan:
    if request.steps or request.minutes:
        run.target_steps, run.target_seconds = request.steps, request.seconds
    run.keep_every = request.keep_every or run.keep_every
    run.tensorboard = run.tensorboard if request.tensorboard is None else request.tensorboard
    if run.tensorboard and ranks.is_first:
        with needs_extra("tensorboard"):
            import tensorboard  # noqa: F401
    known = _settings.options(algorithm.Settings)
    if lost := sorted(run.settings.keys() - known.keys()):
        raise CheckpointError(f"this run has the setting {lost[0]}, which {run.algorithm} lacks")
    settings = algorithm.Settings(**run.settings)  # type: ignore[arg-type]
    run.settings = _settings.as_stored("a setting", dataclasses.asdict(settings))
    if settings.num_envs < ranks.count:
        raise osv.UsageError(f"num_envs={settings.num_envs} is too few for {ranks.count} ranks")
    game, spec = policy.game_of(run, request.folder)
    run.records = list(request.records or run.records)
    if bool(run.records) != issubclass(algorithm, Imitation):
        raise osv.UsageError(
            f"only imitation learns from records, and only from those; this run is of "
            f"{run.algorithm}. A new run can go on from another's weights, through init."
        )
    rivals, tells = _rivals(run, request, ranks), request.show_progress and ranks.is_first
    setup = Setup(run, game, spec, rivals, ranks.device, ranks, request.folder, tells)
    if kind in building.BUILT_IN.values():
        _require_room(kind, run, game, spec)
    algorithm.check(settings, setup)
    algorithm.check_network(network := policy.build(kind, run, game, spec), settings)
    return Plan(algorithm, settings, network, setup)


def new(request: Request, ranks: Ranks) -> Plan:
    if request.records and not (request.game or request.init):
        first = _outside.files_in(map(Path, request.records), None)[0]
        request = dataclasses.replace(request, game=_outside.game_of(first))
    if request.init is None:
        plan = _from_scratch(request, ranks, request.seed or 0)
    else:
        source = Path(request.init)
        old, weights = ranks.from_first(lambda: policy.weights_in(source))
        plan = _from_scratch(_with_network_of(old, source, request), ranks, old.network_seed)
        policy.load_weights(plan.network, weights, source, plan.setup.run.game)
    if (kind := type(plan.network)) not in building.BUILT_IN.values():
        run, game, spec = plan.setup[:3]
        fidelity.require(lambda: policy.build(kind, run, game, spec), run)
    return plan


def _with_network_of(old: Run, source: Path, request: Request) -> Request:
    """The request, with the earlier run's network and view. It may not ask for others."""
    is_named = isinstance(request.network, str)
    kind = policy.class_of(old, source, None if is_named else request.network)
    shared = {"observation_type": old.observation_type}
    kept = {x: old.settings.get(x) for x in _NETWORK_SETTINGS} | old.network_options | shared
    kept["network"] = old.network
    asked = request.settings | (request.network_options or {})
    for name, value in (asked | {"network": request.network if is_named else None}).items():
        if value is not None and kept.get(name, value) != value:
            raise osv.UsageError(
                f"the run in {source} has {name}={kept[name]}, and init cannot change that"
            )
    return dataclasses.replace(
        request,
        game=request.game or old.game,
        network=kind,
        network_options=(request.network_options or {}) | old.network_options,
        settings=request.settings | shared,
    )


def _preset(
    request: Request, algorithm: type[Algorithm], task: _presets.Task, given: dict[str, object]
) -> tuple[str, type[Network], dict[str, object]]:
    """Its name, the network, and all the settings."""
    family = next((name for name, each in ALGORITHMS.items() if issubclass(algorithm, each)), "")
    asked, plain = request.network or given.get("network"), algorithm.Settings()
    if asked is None:
        asked = _presets.find(family, request.preset, task, plain)[1].get("network", plain.network)
        first = building.find(asked)
        if family == "ppo" and any(given.get(x) and not building.takes(first, x) for x in _SIZES):
            asked = "mlp"  # The preset's own network has no such size.
    kind = building.find(asked)
    preset, tuned = _presets.find(family, request.preset, task, plain, building.name_of(kind))
    if family == "ppo" and building.remembers(kind):
        tuned |= _presets.ppo.for_memory(task, tuned, kind.learns_memory)
    return preset, kind, dataclasses.asdict(plain) | tuned | given


def _require_effect(
    algorithm: type[Algorithm],
    kind: type[Network],
    task: _presets.Task,
    values: dict[str, object],
    given: dict[str, object],
) -> None:
    """A setting either acts or is refused. Its plain default may always be given."""
    idle = algorithm.Settings(**values).idle()  # type: ignore[arg-type]
    if kind in building.BUILT_IN.values():
        if not task.swaps_colours:
            idle["swap_colours"] = f"we know no way to swap the colours of {task.game}"
        lacking = [x for x in _NETWORK_SETTINGS if not building.takes(kind, x)]
        idle |= dict.fromkeys(lacking, f"the network {building.name_of(kind)} does not take it")
    for name, value in given.items():
        if name in idle and value != getattr(algorithm.Settings, name):
            raise osv.UsageError(f"{name}={value} would do nothing here, since {idle[name]}")


def _require_own_settings(algorithm: type[Algorithm], request: Request) -> None:
    """Names the algorithm that was probably meant."""
    for name in sorted(request.settings.keys() - _settings.options(algorithm.Settings).keys()):
        if owners := [k for k, x in ALGORITHMS.items() if name in _settings.options(x.Settings)]:
            ways = " or ".join(f'algorithm="{each}"' for each in owners)
            raise osv.UsageError(f"unknown setting {name!r} for this algorithm; it needs {ways}")


def _from_scratch(request: Request, ranks: Ranks, network_seed: int) -> Plan:
    assert request.game is not None
    algorithm = find_algorithm(
        auto.algorithm_for(request) if request.algorithm is None else request.algorithm
    )
    reserved = {*vars(request), "out", "ranks"} - {"network"}
    if taken := _settings.options(algorithm.Settings).keys() & reserved:
        raise osv.UsageError(f"{min(taken)!r} is an argument of train, so no setting can be")
    _require_own_settings(algorithm, request)
    given = _settings.checked(algorithm.Settings, request.settings)
    given = _settings.users_defaults(algorithm.Settings) | given
    game, view = games.load(request.game), given.get("observation_type")
    if algorithm.looks_ahead and game.get_type().provides_observation_tensor:
        view = view or "observation"  # An information state would list the whole past.
    with osv.make(request.game, observation_type=view) as probe:
        spec = probe.spec
    games.require_explorable(game)
    opponent = "self" if request.opponent is None else _opponent_name(request.opponent)
    task = _presets.Task(game, spec, opponent not in ("self", "past"))
    preset, kind, values = _preset(request, algorithm, task, given)
    _require_effect(algorithm, kind, task, values, given | (request.network_options or {}))
    sizes = {x: given.get(x) for x in _NETWORK_SETTINGS}
    if kind in building.BUILT_IN.values():
        sizes = {x: values.get(x) for x in _NETWORK_SETTINGS if building.takes(kind, x)}
    options = {name: x for name, x in sizes.items() if x is not None and not request.init}
    options |= request.network_options or {}
    values |= {
        name: options[name] for name in _NETWORK_SETTINGS if name in options and name in values
    }
    values |= {"network": building.name_of(kind), "observation_type": spec.observation_type}
    run = Run(
        game=request.game,
        observation_type=spec.observation_type,
        seed=request.seed or 0,
        algorithm=subclasses.name_of(algorithm, ALGORITHMS),
        preset=preset,
        settings=values,
        network=building.name_of(kind),
        network_options=options,
        network_seed=network_seed,
        values_every_seat=algorithm.values_every_seat,
        # Only values for every seat are discounted by the move, as a search's are.
        discount=arguments.number("gamma", values["gamma"]) if algorithm.values_every_seat else 1.0,
        looks_ahead=algorithm.looks_ahead,
        rules=traits.rules_digest(game),
        target_steps=_DEFAULT_STEPS,
        opponent=opponent,
        init=str(request.init) if request.init else None,
    )
    return _plan(request, run, algorithm, kind, ranks)


def resumed(request: Request, run: Run, ranks: Ranks) -> Plan:
    """Only the learning rate may change, so that a run can get past a divergence."""

    def require(name: str, stored: object, asked: object) -> None:
        if asked is not None and asked != stored:
            raise CheckpointError(
                f"the run in {folder} has {name}={stored}, and resuming cannot change that"
            )

    folder, network = request.folder, request.network
    if request.game and not games.are_same(games.load(run.game), games.load(request.game)):
        raise CheckpointError(
            f"the run in {folder} is of another game: {run.game}, not {request.game}"
        )
    try:
        algorithm = find_algorithm(request.algorithm or run.algorithm)
    except osv.UsageError as error:
        raise CheckpointError(f"cannot resume the run in {folder}: {error}") from None
    if (
        isinstance(request.algorithm, str)
        or run.algorithm in ALGORITHMS
        or algorithm in ALGORITHMS.values()
    ):
        require("algorithm", run.algorithm, subclasses.name_of(algorithm, ALGORITHMS))
    if isinstance(network, str):
        require("network", run.network, None if network == run.settings["network"] else network)
    kind = policy.class_of(run, folder, None if isinstance(network, str) else network)
    require("seed", run.seed, request.seed)
    require("init", run.init, request.init)
    require("preset", run.preset, request.preset)
    for name, value in (request.network_options or {}).items():
        require(name, run.network_options.get(name), value)
    stored = dataclasses.asdict(algorithm.Settings()) | run.settings
    changes = {k: x for k, x in request.settings.items() if k not in stored or x != stored[k]}
    for name, value in _settings.checked(algorithm.Settings, changes).items():
        if name != "learning_rate":
            require(name, stored[name], value)
        run.settings[name] = value if name == "learning_rate" else stored[name]
    if request.opponent is not None:
        run.opponent = _opponent_name(request.opponent)
    return _plan(request, run, algorithm, kind, ranks)


def described(plan: Plan) -> str:
    """The preset, the network and every setting, as a run prints them."""
    run, kind = plan.setup.run, type(plan.network)
    parameters = inspect.signature(kind).parameters.values()
    options = {x.name: x.default for x in parameters if x.default is not x.empty}
    options |= run.network_options
    weights = sum(each.numel() for each in plan.network.parameters())
    limits = [f"{run.target_steps:,} steps"] if run.target_steps else []
    limits += [f"{run.target_seconds / 60:g} minutes"] if run.target_seconds else []
    shown = run.settings | {k: x for k, x in options.items() if k in _NETWORK_SETTINGS}
    return (
        f"Training {run.game} by {run.algorithm} for {' or '.join(limits) or 'ever'}, with seed "
        f"{run.seed}, opponent {run.opponent or 'from Python'} and preset {run.preset}.\n"
        f"Network: {run.network}({_as_words(options, ', ')}), with {weights:,} weights"
        f"{f' from {run.init}' if run.init else ''}.\n"
        f"Settings: {_as_words(shown, ' ')}"
    )


def _as_words(values: dict[str, object], gap: str) -> str:
    return gap.join(f"{k}={x:g}" if isinstance(x, float) else f"{k}={x}" for k, x in values.items())
