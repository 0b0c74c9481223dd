"""Refuses a user's network if a copy of it, or one loaded from its weights, is another network."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from open_spiel_vec import UsageError, make
from open_spiel_vec._networks.base import Network, judged
from open_spiel_vec._runs import building
from open_spiel_vec._runs.record import Run

_ENVS, _STEPS = 4, 8


def _decisions(run: Run) -> tuple[Tensor, Tensor]:
    """Views and seats from random play."""
    rng, views = np.random.default_rng(0), []
    with make(run.game, _ENVS, seed=0, observation_type=run.observation_type, players="all") as env:
        batch = env.reset()
        for _ in range(_STEPS):
            views.append((batch := env.step(batch.sample_actions(rng))).info_state)
    rows = torch.tensor(np.concatenate(views))
    return rows.flatten(0, 1), torch.arange(rows.shape[1]).repeat(len(rows))


def _attributes(network: Network) -> dict[str, object]:
    own = vars(nn.Module())
    return dict(network.named_buffers()) | {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, module in network.named_modules()
        for name, value in vars(module).items()
        if name not in own or (name.endswith("forward_hooks") and value)
    }


def _are_close(one: object, other: object) -> bool:
    try:
        torch.testing.assert_close(one, other, equal_nan=True)
    except AssertionError:
        return False
    except TypeError:  # It holds more than numbers.
        return repr(one) == repr(other)
    return True


def _judged(network: Network, inputs: tuple[Tensor, Tensor]) -> object:
    with building.seeded(0, torch.device("cpu")):
        return judged(network, *inputs, judged(network, *inputs)[2])


def require(build: Callable[[], Network], run: Run) -> None:
    """It changes one network as training would, and gives its state to two others."""
    inputs, name = _decisions(run), run.network
    trained, loaded, original = build(), build(), build()
    try:
        copied = copy.deepcopy(original)
    except Exception as error:
        raise UsageError(f"training needs copies of {name}, but deepcopy fails: {error}") from error
    before = copy.deepcopy(trained.state_dict())  # It may share a module with the caller.
    try:
        _judged(trained.train(), inputs)
        with torch.no_grad(), building.seeded(0, torch.device("cpu")):
            for weights in filter(lambda x: x.requires_grad, trained.eval().parameters()):
                weights.add_(torch.randn_like(weights), alpha=0.01)
            for each in loaded, copied:
                each.load_state_dict(trained.state_dict())
            wanted, *others = (_judged(each, inputs) for each in (trained, loaded, copied))
        if not _are_close(wanted, others[0]):
            ours, theirs = _attributes(trained), _attributes(loaded)
            unlike = [
                x for x in ours if not callable(ours[x]) and not _are_close(ours[x], theirs.get(x))
            ]
            raise UsageError(
                f"{name} would be another network when it is loaded, since its weights leave out "
                f"{', '.join(unlike) or 'something'}. Keep that in a persistent buffer."
            )
        if not _are_close(wanted, others[1]):
            functions = [x for x, value in _attributes(copied).items() if _holds_function(value)]
            raise UsageError(
                f"a copy of {name} would run the original's weights, through "
                f"{', '.join(functions) or 'a function that it holds'}. Make that a method, and "
                f"give torch.compile a module."
            )
    finally:
        trained.load_state_dict(before)


def _holds_function(value: object) -> bool:
    parts = list(value.values()) if isinstance(value, dict) else value
    return any(map(callable, parts)) if isinstance(parts, list | tuple) else callable(value)
