"""Chooses the walk for a game, or says why none serves. No choice takes more than seconds."""

import functools
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import TypeAlias

import pyspiel

from open_spiel_vec._judging.exact.walks import (
    CompiledWalk,
    DarkWalk,
    OpenSpielWalk,
    Walk,
    progress,
)
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._system import machine, native
from open_spiel_vec.search._replay import lister

MOST_HISTORIES = 5_000_000
MOST_DICE_STATES = 2**25
MOST_IN_HASTE = 500_000
TOO_SLOW = "it can take minutes"
_PROBES, _PROBE_MOVES = 200, 100
# Dark hex's strings, unlike its tensors, count both players' tries. So the boards that OpenSpiel
# can solve are left to the general walk, which gives its figure.
_SUMMED_CELLS = (8, 9)
# The peaks that were measured, with room to spare.
_BYTES_A_HISTORY, _BYTES_A_DICE_STATE = 300, 60
_DARK_BYTES = {False: 600_000_000, True: 2_500_000_000}  # For nine cells, by whether it is abrupt.

Plan: TypeAlias = Callable[[], Walk] | str


def _within_memory(game: pyspiel.Game, size: int, make: Callable[[], Walk]) -> Plan:
    def checked() -> Walk:
        machine.require_memory(size, f"solving {game}", "Free some, or use a larger machine.")
        return make()

    return checked


def _after(game: pyspiel.Game, moves: list[int]) -> pyspiel.State:
    state = game.new_initial_state()
    for move in moves:
        if not state.is_terminal():
            state.apply_action(move)
    return state


def _wins(abrupt: pyspiel.Game, seat: int, stones: int) -> bool:
    """Lets OpenSpiel say: the seat places its stones, and the other player tries each in vain."""
    cells = range(abrupt.num_distinct_actions())
    held, free = ([cell for cell in cells if stones >> cell & 1 == x] for x in (1, 0))
    if seat and not free:
        return False  # The first seat always has a stone.
    moves = free[:seat] + [cell for cell in held for _ in range(2)]
    return bool(_after(abrupt, moves).returns()[seat] > 0)


def dark_board(compiled: ModuleType, game: pyspiel.Game) -> Walk:
    name, given, cells = (
        game.get_type().short_name,
        game.get_parameters(),
        game.num_distinct_actions(),
    )
    version = "adh" if name == "dark_hex" else "abrupt"
    abrupt = pyspiel.load_game(name, given | {"gameversion": version})
    wins = [[_wins(abrupt, seat, stones) for stones in range(2**cells)] for seat in (0, 1)]
    is_abrupt = given["gameversion"] == version
    return DarkWalk(game, functools.partial(compiled.dark_board_solver, cells, is_abrupt, wins))


def _is_summed_board(game: pyspiel.Game) -> bool:
    given = game.get_parameters()
    return (
        game.get_type().short_name in ("dark_hex", "phantom_ttt")
        and given["obstype"] == "reveal-nothing"
        and game.num_distinct_actions() in _SUMMED_CELLS
        and 1 not in (given.get("num_rows"), given.get("num_cols"))
    )


def _dice_table(compiled: ModuleType, game: pyspiel.Game) -> Walk:
    dice, sides = (game.get_parameters()[name] for name in ("numdice", "dice_sides"))
    hands = list(itertools.combinations_with_replacement(range(sides), dice))
    chance = {
        hand: math.factorial(dice)
        / math.prod(map(math.factorial, Counter(hand).values()))
        / sides**dice
        for hand in hands
    }
    bids = call = game.num_distinct_actions() - 1
    stakes = [
        chance[bidder] * chance[caller] * _after(game, [*bidder, *caller, bid, call]).returns()[0]
        for bid, bidder, caller in itertools.product(range(bids), hands, hands)
    ]
    build = functools.partial(compiled.dice_table_solver, bids, hands, stakes)
    return CompiledWalk(game, build, 2**bids)


def _for_dice(compiled: ModuleType, game: pyspiel.Game, is_hasty: bool) -> Plan:
    dice, sides = (game.get_parameters()[name] for name in ("numdice", "dice_sides"))
    states = math.comb(dice + sides - 1, dice) << 2 * dice * sides
    if states > MOST_DICE_STATES:
        return f"it has over {MOST_DICE_STATES:,} information states"
    if is_hasty and states > MOST_IN_HASTE:
        return TOO_SLOW
    return _within_memory(game, states * _BYTES_A_DICE_STATE, lambda: _dice_table(compiled, game))


def _is_far_over(game: pyspiel.Game, limit: int) -> bool:
    """Spares counting the histories of a large game, by Knuth's estimate from random games.

    The product of the choices along one of them has the number of endings as its mean. With each
    product capped, the chance that this refuses a game within the limit is below 1 in 10**7.
    """
    rng, total, cap = random.Random(0), 0, 10 * limit
    for _ in range(_PROBES):
        state, endings = game.new_initial_state(), 1
        for _ in range(_PROBE_MOVES):
            if not (actions := state.legal_actions()) or (endings := endings * len(actions)) >= cap:
                break
            state.apply_action(rng.choice(actions))
        if (total := total + min(endings, cap)) >= _PROBES * cap / 4:
            return True
    return False


def _for_tree(compiled: ModuleType, game: pyspiel.Game, rules: object, is_hasty: bool) -> Plan:
    too_large, most_moves = f"it has over {MOST_HISTORIES:,} histories", compiled.MOST_LISTED_MOVES
    if game.max_game_length() > most_moves:
        too_large += f", or can last over {most_moves} moves"
    if _is_far_over(game, MOST_HISTORIES):
        return too_large
    if is_hasty and _is_far_over(game, MOST_IN_HASTE):
        return TOO_SLOW
    with progress("counting histories") as advance:
        count = compiled.count_histories(
            rules, MOST_IN_HASTE if is_hasty else MOST_HISTORIES, advance
        )
    if not count:
        return TOO_SLOW if is_hasty else too_large
    build = functools.partial(compiled.tree_solver, rules, count, game.num_players())
    return _within_memory(game, count * _BYTES_A_HISTORY, lambda: CompiledWalk(game, build, count))


def of(game: pyspiel.Game, is_hasty: bool) -> Plan:
    """What builds the walk, or else the reason why there is none."""
    if reason := traits.why_unwalkable(game):
        return reason
    games.require_explorable(game)
    compiled, rules = native.module(), lister(game)
    if compiled and _is_summed_board(game):
        is_abrupt = game.get_parameters()["gameversion"] in ("adh", "abrupt")
        size = _DARK_BYTES[is_abrupt] // 8 ** (9 - game.num_distinct_actions())
        return (
            TOO_SLOW if is_hasty else _within_memory(game, size, lambda: dark_board(compiled, game))
        )
    if compiled and game.get_type().short_name == "liars_dice":
        return _for_dice(compiled, game, is_hasty)
    if compiled and rules:
        return _for_tree(compiled, game, rules, is_hasty)
    too_large = f"it has over {traits.MOST_STATES:,} states"
    if reason := too_large if _is_far_over(game, traits.MOST_STATES) else traits.why_unlisted(game):
        return f"{reason}, which is the limit for a game that the bridge does not play"
    walk = OpenSpielWalk(game)
    return walk.obstacle or (lambda: walk)
