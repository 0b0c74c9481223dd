"""Finds a network by its name, builds it, and refuses one whose outputs do not fit the game."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping

import pyspiel
import torch

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks import chess, go, hidden_board, plain, residual, table
from open_spiel_vec._networks.base import Network
from open_spiel_vec._system import subclasses

BUILT_IN: dict[str, type[Network]] = {
    "mlp": plain.Mlp,
    "conv": plain.Conv,
    "residual": residual.Residual,
    "resnet": residual.ResNet,
    "conv_resnet": residual.ConvResNet,
    "go": go.Go,
    "table": table.Table,
    "symmetric_table": table.SymmetricTable,
    "chess": chess.Chess,
    "hidden_board": hidden_board.HiddenBoard,
}


def find(given: object) -> type[Network]:
    return subclasses.find("network", given, Network, BUILT_IN)


def name_of(kind: type[Network]) -> str:
    return subclasses.name_of(kind, BUILT_IN)


def takes(kind: type[Network], keyword: str) -> bool:
    return keyword in inspect.signature(kind).parameters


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
    with torch.random.fork_rng(others, device_type=device.type if others else "cpu"):
        torch.default_generator.manual_seed(seed)
        if others:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def construct(
    kind: type[Network], spec: Spec, game: pyspiel.Game, options: Mapping[str, object]
) -> Network:
    keywords = {"game": game, **options} if takes(kind, "game") else options
    try:
        inspect.signature(kind).bind(spec, **keywords)
    except TypeError as error:
        raise UsageError(
            f"{kind.__name__} cannot be built from a Spec and the options {dict(options)}: {error}"
        ) from None
    return kind(spec, **keywords)


def _require_fit(network: Network, spec: Spec) -> None:
    sizes = {spec.num_actions, spec.num_players}
    name, rows = type(network).__name__, min({3, 4, 5} - sizes)  # So that no two axes look alike.
    with torch.no_grad():
        outputs = network(
            torch.zeros(rows, spec.info_state_size), torch.arange(rows) % spec.num_players
        )
    expected = [(rows, spec.num_actions), (rows, spec.num_players)]
    parts = outputs if isinstance(outputs, tuple | list) else [outputs]
    found = [tuple(x.shape) if torch.is_tensor(x) else type(x).__name__ for x in parts]
    if found != expected:
        raise UsageError(
            f"{name}.forward must return logits [B, {spec.num_actions}] and values "
            f"[B, {spec.num_players}]. For {rows} rows those are {expected[0]} and {expected[1]}, "
            f"but it returned {' and '.join(map(str, found))}."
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
