"""Every tuned number, under a name."""

from open_spiel_vec import UsageError
from open_spiel_vec.selfplay._presets import alphazero, ppo
from open_spiel_vec.selfplay._presets.task import Family, Task, Values
from open_spiel_vec.selfplay._settings import Settings

_MOST_BATCH_VALUES = 2**25  # In the views and logits of one update.
_UNTUNED = Family(lambda task: "default", {"default": lambda task: {}})
FAMILIES = {"ppo": ppo.FAMILY, "alphazero": alphazero.FAMILY}


def find(algorithm: str, name: str | None, task: Task, plain: Settings) -> tuple[str, Values]:
    """The preset of that name, or else the one that suits the task, as changes to `plain`."""
    family = FAMILIES.get(algorithm, _UNTUNED)
    name = family.choose(task) if name is None else name
    if not isinstance(name, str) or name not in family.presets:
        raise UsageError(f"preset must be one of {list(family.presets)} here, not {name!r}")
    values = family.presets[name](task)
    sized = {**vars(plain), **values}
    steps, envs = sized["batch_steps"], sized["num_envs"]
    # An update's time and memory grow with the tensor and the actions, so wide games get less.
    row = task.spec.info_state_size + task.spec.num_actions
    while steps * row > _MOST_BATCH_VALUES and steps > 64:
        steps, envs = steps // 2, max(envs // 2, 8)
    return name, values | {"batch_steps": steps, "num_envs": envs}
