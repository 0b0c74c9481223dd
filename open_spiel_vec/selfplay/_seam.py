"""What the command line needs to know of training, besides `train` itself."""

from open_spiel_vec._system import subclasses
from open_spiel_vec.selfplay import _presets, _settings
from open_spiel_vec.selfplay._algorithm import Algorithm
from open_spiel_vec.selfplay._run.planning import ALGORITHMS
from open_spiel_vec.selfplay._run.stopping import BROKEN_PIPE, SIGNALS

__all__ = ["BROKEN_PIPE", "PRESETS", "SIGNALS", "settings"]

PRESETS = " ".join(f"For {x}: {', '.join(_presets.names(x))}." for x in _presets.FAMILIES)


def settings(chosen: str | None) -> dict[str, tuple[_settings.Option, str]]:
    """Those of all algorithms, each with a remark on who has it. The chosen one's form counts."""
    known = ALGORITHMS | {each.__name__: each for each in subclasses.of_users(Algorithm)}
    own = {name: _settings.options(each.Settings) for name, each in known.items()}
    merged = {k: x for each in [*own.values(), own.get(chosen or "", {})] for k, x in each.items()}
    found = {}
    for name, option in merged.items():
        users = [each for each in known if name in own[each]]
        users = [each for each in users if each in ALGORITHMS] or users
        found[name] = option, "" if users == list(ALGORITHMS) else f"For {' and '.join(users)}."
    return found
