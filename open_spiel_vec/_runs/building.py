"""Finds a network by its name, builds it, and refuses one whose outputs do not fit the game."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import pyspiel
import torch

from open_spiel_vec import Spec, UsageError, _tuned
from open_spiel_vec._networks import incremental, plain, recurrent, residual, table
from open_spiel_vec._networks.base import Network
from open_spiel_vec._system import arguments, subclasses

BUILT_IN: dict[str, type[Network]] = {
    "mlp": plain.Mlp,
    "scaled_mlp": plain.ScaledMlp,
    "conv": plain.Conv,
    "recurrent": recurrent.Recurrent,
    "residual": residual.Residual,
    "resnet": residual.ResNet,
    "conv_resnet": residual.ConvResNet,
    "incremental": incremental.Incremental,
    "table": table.Table,
    "symmetric_table": table.SymmetricTable,
    **{name: kind for each in _tuned.ALL for name, kind in each.networks.items()},
}


def find(given: object) -> type[Network]:
    return subclasses.find("network", given, Network, BUILT_IN)


def name_of(kind: type[Network]) -> str:
    return subclasses.name_of(kind, BUILT_IN)


def takes(kind: type[Network], keyword: str) -> bool:
    return keyword in inspect.signature(kind).parameters


def remembers(kind: type[Network]) -> bool:
    """As far as its class shows, before there are settings to build it with."""
    return bool(kind.memory_size) or "memory" in inspect.signature(kind.forward).parameters


def usable_device(name: str | torch.device) -> torch.device:
    try:
        (probe := torch.zeros(1, device=name)).cpu()
    except Exception as error:
        raise UsageError(f"cannot use device {name!r}: {error}") from None
    return probe.device


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """It leaves the caller's generators alone, where `torch.manual_seed` would seed every GPU."""
    others = [device] * (device.type not in ("cpu", "meta"))
    seed %= 2**64  # torch takes no more.
    with torch.random.fork_rng(others, device_type=device.type if others else "cpu"):
        torch.default_generator.manual_seed(seed)
        if others:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def construct(
    kind: type[Network], spec: Spec, game: pyspiel.Game, options: Mapping[str, object]
) -> Network:
    keywords = {"game": game, **options} if takes(kind, "game") else dict(options)
    if kind in BUILT_IN.values() and options.get("swap_colours"):  # Ours take the swap itself.
        keywords["swap_colours"] = _tuned.colour_swap(game, spec)
    if kind in BUILT_IN.values() and takes(kind, "symmetries"):
        keywords["symmetries"] = _tuned.symmetries(game, spec)
        keywords["view_swap"] = _tuned.view_swap(game, spec)
        keywords["board"] = _tuned.of(game, spec).board
        keywords["goal"] = _tuned.of(game, spec).goal(game)
    try:
        inspect.signature(kind).bind(spec, **keywords)
    except TypeError as error:
        raise UsageError(
            f"{kind.__name__} cannot be built from a Spec and the options {dict(options)}: {error}"
        ) from None
    return kind(spec, **keywords)


def _require_shapes(method: str, outputs: Any, rows: int, **widths: int) -> None:
    parts = outputs if isinstance(outputs, tuple | list) else [outputs]
    found = [tuple(x.shape) if torch.is_tensor(x) else type(x).__name__ for x in parts]
    if found != (expected := [(rows, width) for width in widths.values()]):
        raise UsageError(
            f"{method} must return {' and '.join(f'{k} [B, {x}]' for k, x in widths.items())}. "
            f"For {rows} rows those are {' and '.join(map(str, expected))}, "
            f"but it returned {' and '.join(map(str, found))}."
        )


@torch.no_grad()
def _require_fit(network: Network, spec: Spec) -> None:
    name, size = type(network).__name__, network.forecast_size
    widths = {"logits": spec.num_actions, "values": spec.num_players}
    if memory := arguments.integer(f"memory_size of {name}", network.memory_size, 0):
        widths["memory"] = memory
    rows = min({3, 4, 5, 6, 7} - {size, *widths.values()})  # So that no two axes look alike.
    views, seats = torch.zeros(rows, spec.info_state_size), torch.arange(rows) % spec.num_players
    inputs = views, seats, *([torch.zeros(rows, memory)] if memory else [])
    try:
        inspect.signature(network.forward).bind(*inputs)
    except TypeError:
        wanted = "info_state, players" + ", memory" * bool(memory)
        raise UsageError(f"with memory_size={memory}, {name} needs forward({wanted})") from None
    try:
        if size:
            outputs = network.forecast(views, seats)
            _require_shapes(f"{name}.forecast", outputs, rows, **widths, forecasts=size)
            _require_shapes(f"{name}.outcome", network.outcome(views), rows, outcomes=size)
        _require_shapes(f"{name}.forward", network(*inputs), rows, **widths)
    except NotImplementedError as error:
        raise UsageError(str(error)) from error
    for key, value in network.state_dict().items():
        if not torch.is_tensor(value):
            raise UsageError(
                f"a checkpoint holds only tensors, unlike {key} of {name}. Keep what "
                f"get_extra_state returns in a buffer, or in network_options."
            )
    if not any(each.requires_grad for each in network.parameters()):
        raise UsageError(f"{name} has no weights to train")
    own = set(network.parameters())
    if not all(each in own and each.ndim > 1 for each in network.muon_parameters()):
        raise UsageError(f"{name}.muon_parameters must give its own weights, of two axes or more")


def build(
    kind: type[Network], spec: Spec, game: pyspiel.Game, options: Mapping[str, object], seed: int
) -> Network:
    """On the CPU, in acting mode."""
    with seeded(seed, cpu := torch.device("cpu")), cpu:
        network = construct(kind, spec, game, options).eval()
        _require_fit(network, spec)  # This gives lazy layers their sizes too.
    return network
