"""Imitation takes the network that self-play would, so that `init` can carry on from it."""

from open_spiel_vec import _tuned
from open_spiel_vec._tuned.tuning import Values, for_network, with_network
from open_spiel_vec.selfplay._presets import alphazero
from open_spiel_vec.selfplay._presets.task import Family, Task

_TAKEN = "width", "depth", "swap_colours", "learning_rate"


def _default(task: Task) -> Values:
    values = {"network": "resnet"} | alphazero.FAMILY.presets[alphazero.FAMILY.choose(task)](task)
    for preset in _tuned.of(task.game, task.spec).presets:
        values |= preset.changes(task.spec)
    own = for_network(values, name := str(values["network"]))
    return with_network(name, **{x: own[x] for x in _TAKEN if x in own}) | {"batch_steps": 4096}


FAMILY = Family(lambda task: "default", {"default": _default})
