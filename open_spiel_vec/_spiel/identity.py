"""Tells whether two games have the same rules. Snapshots store the answer, so its form is fixed."""

import contextlib
import functools
import hashlib
import itertools
import re

import numpy as np
import pyspiel

from open_spiel_vec._core.protocols import Game, Parameters
from open_spiel_vec._spiel import facts, loading, own_game, parameters
from open_spiel_vec._spiel.catalog import spellings
from open_spiel_vec._spiel.catalog.known_games import Record
from open_spiel_vec.snapshot import VERSION_1_MARK

# A game that only may have borrowed its name gets a shorter look than one that cannot be loaded.
_FEW_STATES, _MANY_STATES = 200, 50_000
_OWN_RULES = ", own rules "


def _spell(params: Parameters, record: Record | None = None) -> str:
    if "name" not in params:
        return "()"
    record = record or parameters.record_of(params)
    full = parameters.with_defaults(params, record)
    full.update(record.plain_form(full))
    shown = {k: _spell(v) if isinstance(v, dict) else v for k, v in full.items()}
    name = shown.pop("name")
    return f"{name}({','.join(f'{key}={shown[key]}' for key in sorted(shown))})"


def _can_play(game: Game) -> bool:
    known = facts.of(game)
    is_harmless = not (known.hides_randomness or known.wants_own_process)
    return is_harmless and not facts.is_mean_field(game) and not facts.why_badly_wrapped(game)


def _digest_of_play(game: Game) -> str:
    digest = hashlib.sha256()

    def add(values: object) -> None:
        digest.update(np.asarray(values, "<f8").tobytes())

    if isinstance(game, pyspiel.NormalFormGame):
        for player in range(game.num_players()):
            add(np.shape(utilities := game.player_utilities(player)))
            add(utilities)
        return digest.hexdigest()[:16]
    states = [game.new_initial_state()]
    is_named = loading.can_load_again(game) or loading.is_renamed(game)
    for _ in range(_FEW_STATES if is_named else _MANY_STATES):
        if not states:
            break
        state = states.pop()
        actions = state.legal_actions()
        add([state.current_player(), *actions])
        add(state.chance_outcomes() if state.is_chance_node() else state.returns())
        states += map(state.child, actions[:_FEW_STATES])
    return digest.hexdigest()[:16]


@loading.once_a_game
def of(game: Game) -> str:
    """Equal for games with the same rules, however their strings were spelled or seeded."""
    known, params = facts.of(game), loading.shown_parameters(game)
    if not known.own.wraps and known.own.hidden_defaults is spellings.nothing:
        params = {**game.get_type().parameter_specification, **params}
    text = (
        f"{_spell(facts.with_seed(params, 0), known.own)} with {game.num_players()} players, "
        f"{game.num_distinct_actions()} actions"
    )
    with contextlib.suppress(Exception):  # A game that raises here is refused elsewhere, by name.
        text += f" and returns from {game.min_utility()} to {game.max_utility()}"
        is_unnamed = any(record.from_data for record in known.records) or loading.is_renamed(game)
        if is_unnamed and _can_play(game):
            text += f", rules {_digest_of_play(game)}"
    if digest := own_game.digest_of(game):
        text += f"{_OWN_RULES}{digest}"
    return text


def _read_level(name: str, text: str) -> Parameters:
    level: Parameters = {"name": name}
    for pair in re.split(r",(?=\w+=)", text):
        key, _, value = pair.partition("=")
        kind = type(parameters.listed_defaults(name).get(key, ""))
        level[key] = value == "True" if kind is bool else kind(value)
    return level


@functools.cache
def _meanings_in_version_1(stored: str) -> set[str]:
    """It wrote the listed default for what was not typed, so that value may mean two things."""
    innermost = re.search(r"(\w+)\(([^()]+)\)", stored)
    meanings = {stored}
    with contextlib.suppress(LookupError, TypeError, ValueError):  # Then it is no game of ours.
        if innermost:
            level = _read_level(*innermost.groups())
            hidden = parameters.record_of(level).hidden_defaults(level)
            listed = parameters.listed_defaults(level["name"])
            unsure = [key for key in hidden if level[key] == listed[key]]
            for are_typed in itertools.product((False, True), repeat=len(unsure)):
                untyped = set(unsure) - set(itertools.compress(unsure, are_typed))
                typed = {key: value for key, value in level.items() if key not in untyped}
                meanings.add(stored.replace(innermost[0], _spell(typed)))
    return meanings


def is_stored_as(found: str | None, stored: str) -> bool:
    """Whether a snapshot's name for its game means the game whose identity is `found`."""
    if stored.endswith(VERSION_1_MARK):
        return found in _meanings_in_version_1(stored.removesuffix(VERSION_1_MARK))
    return found is not None and own_game.is_stored_as(found, stored)


def differ_in_own_rules(one: str | None, other: str) -> bool:
    """Whether two identities that are not equal name one game, whose author has since edited it."""
    both = str(one), other
    return all(_OWN_RULES in each for each in both) and len({e.split()[0] for e in both}) == 1
