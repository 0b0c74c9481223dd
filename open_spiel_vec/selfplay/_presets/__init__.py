"""Settings under a name. These follow a game's traits, and `_tuned` has those of one game."""

from open_spiel_vec import UsageError, _tuned
from open_spiel_vec._tuned.tuning import Preset, Values, for_network, numbers_for
from open_spiel_vec.selfplay._presets import alphazero, imitation, lookahead, ppo
from open_spiel_vec.selfplay._presets.task import Family, Task
from open_spiel_vec.selfplay._settings import Settings

_MOST_BATCH_VALUES = 2**25  # In the views and logits of one update.
_UNTUNED = Family(lambda task: "default", {"default": lambda task: {}})
FAMILIES = {
    "ppo": ppo.FAMILY,
    "alphazero": alphazero.FAMILY,
    "lookahead": lookahead.FAMILY,
    "imitation": imitation.FAMILY,
}


def _tuned_presets(algorithm: str, tunings: list[_tuned.Tuning]) -> dict[str, Preset]:
    return {x.name: x for each in tunings for x in each.presets if x.algorithm == algorithm}


def names(algorithm: str) -> list[str]:
    return list(FAMILIES.get(algorithm, _UNTUNED).presets | _tuned_presets(algorithm, _tuned.ALL))


def _values(algorithm: str, name: str | None, task: Task) -> tuple[str, Values]:
    family = FAMILIES.get(algorithm, _UNTUNED)
    own = _tuned_presets(algorithm, [_tuned.of(task.game, task.spec)])
    if name is None:
        named = [x for x in own if x not in family.presets and not task.faces_frozen]
        name = named[0] if named else family.choose(task)
    if not isinstance(name, str) or name not in names(algorithm):
        raise UsageError(f"preset must be one of {names(algorithm)} here, not {name!r}")
    if name in family.presets and name not in own:
        return name, family.presets[name](task)
    tuned = own.get(name) or _tuned_presets(algorithm, _tuned.ALL)[name]
    return name, family.presets[tuned.base](task) | tuned.changes(task.spec)


def find(
    algorithm: str, name: str | None, task: Task, plain: Settings, network: str | None = None
) -> tuple[str, Values]:
    """The preset of that name, or else the one that suits the task, as changes to `plain`."""
    name, values = _values(algorithm, name, task)
    chosen = network or values.get("network")
    is_sized = "batch_steps" in numbers_for(values, chosen)
    values = for_network(values, chosen)
    if algorithm == "lookahead" or is_sized:  # The first holds neither views nor logits.
        return name, values
    sized = {**vars(plain), **values}
    steps, envs = sized["batch_steps"], sized["num_envs"]
    # An update's time and memory grow with the tensor and the actions, so wide games get less.
    row = task.spec.info_state_size + task.spec.num_actions
    row //= 8 if (network or sized["network"]) == "scaled_mlp" else 1  # Its rows stay packed.
    while steps * row > _MOST_BATCH_VALUES and steps > 64:
        steps, envs = steps // 2, max(envs // 2, 8)
    return name, values | {"batch_steps": steps, "num_envs": envs}
