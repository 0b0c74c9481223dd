"""Why ready-made Environments would play differently in other processes, if they would."""

from collections.abc import Sequence

import pyspiel

from open_spiel_vec._spiel import environments, facts, seeding
from open_spiel_vec._spiel.private import Inside


def _insides(envs: Sequence[object]) -> list[Inside]:
    found = map(environments.inside, envs)
    return [inside for inside in found if inside and isinstance(inside.game, pyspiel.Game)]


def _has_repeats(values: Sequence[object]) -> bool:
    return len(set(map(id, values))) < len(values)


def why_inseparable(envs: Sequence[object], is_seeded: bool) -> str:
    """Why their results depend on the order in which they are stepped."""
    insides, deterministic = _insides(envs), pyspiel.GameType.ChanceMode.DETERMINISTIC
    samplers = [
        inside.sampler
        for inside in insides
        if inside.game.get_type().chance_mode != deterministic
        and not (is_seeded and seeding.is_default(inside.sampler))
    ]
    if _has_repeats(samplers):
        return "several envs share one chance sampler"
    games = [inside.game for inside in insides]
    if not is_seeded and _has_repeats([each for each in games if facts.of(each).hides_randomness]):
        return "several envs share one Game, and the random generator inside it"
    custom = [inside.game for inside in _insides([e for e in envs if not environments.is_plain(e)])]
    if _has_repeats([game for game in custom if facts.of(game).has_observer("keeps_values")]):
        return "several envs share one Game, whose observer keeps values from earlier states"
    return ""


def why_unsendable(envs: Sequence[object], is_seeded: bool) -> str:
    """Why pickling would change them without failing."""
    if not is_seeded and any(
        inside.state is not None and facts.of(inside.game).hides_randomness
        for inside in _insides(envs)
    ):
        return "an env has already drawn from the random generator inside its Game"
    return ""
