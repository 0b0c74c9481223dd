"""Compiles the rules with Numba into the two C functions that games/own/called_rules.h calls."""

# Numba's stubs cover neither its compiler nor what compiled code may call.
# mypy: disable-error-code="arg-type,attr-defined,call-arg,call-overload"

import contextlib
import functools
import math
import re
import traceback
from collections.abc import Callable
from types import CodeType, FunctionType

import numba
import numpy as np
from numba import carray, types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaError

from open_spiel_vec._core.protocols import CHANCE, SIMULTANEOUS, TERMINAL
from open_spiel_vec._spiel.own_game import CompiledRules
from open_spiel_vec.errors import UnsupportedGameError
from open_spiel_vec.rules import _code, _lowering, _plain, _position
from open_spiel_vec.rules._definition import RULES, TOLERANCE, Definition
from open_spiel_vec.rules._lowering import copied, read_bits, zeroed

_FAILED = -99
_REDEAL = -5
_ADVANCE = types.int64(types.int64, *[types.voidptr] * 5)
_OBSERVE = types.int64(types.int64, *[types.voidptr] * 4)
_entries: dict[str, tuple[CFunc, CFunc]] = {}
"""C++ holds their bare addresses, so none is ever taken out."""


def _absent(position: object, argument: object, draws: object = None) -> int:
    return _FAILED


# Each game has its own copies of the next four functions, with its own values for these.
reset: Callable[..., int]
observe: Callable[..., int]
reset = observe = turn = apply = apply_joint = chance = returns = redeal = _absent
POSITION, PLAYERS, OUTCOMES, LEGAL_SHAPE, TENSOR_SHAPE = np.dtype(bool), 0, 0, (0,), (0,)
BINARY_SIZE, DRAWS, LIMITS, BEYOND = 0, 0, np.zeros(0, np.int64), np.zeros(0, np.int64)


def _advance(last: int, at: int, actions: int, legal: int, chances: int, totals: int) -> int:
    position, moves = carray(at, 1, POSITION)[0], carray(actions, PLAYERS, np.int64)
    if last == TERMINAL:
        is_wrong = reset(position) is not None
    elif DRAWS and last == _REDEAL:
        is_wrong = redeal(position, moves[0], carray(chances, DRAWS, np.float64)) is not None
    elif last == SIMULTANEOUS:
        is_wrong = apply_joint(position, moves) is not None
    else:
        is_wrong = apply(position, moves[0]) is not None
    mover = turn(position, zeroed(carray(legal, LEGAL_SHAPE, np.bool_)))
    if mover == CHANCE:
        is_wrong |= chance(position, zeroed(carray(chances, OUTCOMES, np.float64))) is not None
    is_wrong |= returns(position, zeroed(carray(totals, PLAYERS, np.float64))) is not None
    words, stray = carray(at, len(LIMITS), np.int64), 0
    for word in range(len(LIMITS)):
        stray |= (words[word] + LIMITS[word]) & BEYOND[word]
    return _FAILED if is_wrong or stray else mover


def _observe(player: int, at: int, copy: int, out: int, bits: int) -> bool:
    position: object = copied(carray(copy, 1, POSITION), at)[0]
    if observe(position, player, zeroed(carray(out, TENSOR_SHAPE, np.float32))) is not None:
        return False
    if not BINARY_SIZE or read_bits(out, BINARY_SIZE, bits):
        return True
    values = carray(out, BINARY_SIZE, np.float32)
    for index in range(BINARY_SIZE):
        values[index] += 0  # That turns -0.0, which a bit cannot hold, into 0.
    return bool(read_bits(out, BINARY_SIZE, bits))


# A C callback would print an exception and carry on. Numba is slow to compile a long `try`.
def _try_advance(last: int, at: int, actions: int, legal: int, chances: int, totals: int) -> int:
    try:
        return _advance(last, at, actions, legal, chances, totals)
    except Exception:
        return _FAILED


def _try_observe(player: int, at: int, copy: int, out: int, bits: int) -> bool:
    try:
        return _observe(player, at, copy, out, bits)
    except Exception:
        return False


def _line_at_work(code: CodeType, error: Exception) -> int | None:
    """Where Numba itself crashes, only its frames know the line that it was working on."""
    workers = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    places = [vars(each).get("loc") for each in workers if hasattr(each, "__dict__")]
    return next((at.line for at in places[::-1] if at and at.filename == code.co_filename), None)


def _refusal(game: Definition, error: Exception) -> UnsupportedGameError:
    # Our own lines can fail only on what `turn` returns.
    code, error = next(iter(_lowering.Compiler.failures), (game.methods["turn"].__code__, error))
    text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython mode pipeline.*", "", str(error)).strip()
    reason = re.split(r"\n\s*(?:File \"|During: |There are \d+ candidate)", text)[0].strip()
    found = re.search(
        rf"{re.escape(code.co_filename)} \((\d+)", f"{getattr(error, 'loc', '')}{text}"
    )
    line = int(found[1]) if found else _line_at_work(code, error)
    if isinstance(error, KeyError):  # That is all that Numba says of a field that does not exist.
        line = _code.line_of_name(code, error.args[0])
        reason = _position.why_no_field(game.position, error.args[0])
    elif not isinstance(error, NumbaError):
        reason = f"It has no way to do this with values of these types. Its own words: {reason}"
    return UnsupportedGameError(
        f"Numba cannot compile this line of {game.name}:\n{_code.place(code, line)}\n{reason}\n"
        f"Until that is changed, engine='python' runs the game without compiling it."
    )


def _entry(
    template: Callable[..., object], signature: object, scope: dict[str, object], key: str
) -> CFunc:
    function = _named(FunctionType(template.__code__, scope), key)
    try:
        return numba.cfunc(signature, cache=True)(function)
    except Exception:
        if _lowering.Compiler.failures:
            raise
    with contextlib.suppress(Exception):  # The cache is damaged, or there is nowhere to keep one.
        FunctionCache(function).flush()
    return numba.cfunc(signature)(function)


def _named(function: FunctionType, key: str) -> FunctionType:
    """Numba names its symbols and cache files after this, and other rules must not share them."""
    function.__qualname__ = f"{function.__name__}_{key}"
    function.__module__ = __name__  # The cache imports it, and the author's may have been renamed.
    return function


def _draws(game: Definition) -> int:
    return game.draws if "redeal" in game.methods else 0


def _compile(game: Definition, key: str) -> tuple[CFunc, CFunc]:
    def jit(function: FunctionType, **options: object) -> object:
        options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return numba.njit(_named(function, key), **options)

    limits = _position.limits(game.position)
    scope = globals() | {
        "POSITION": _position.compiled_type(game.position),
        "PLAYERS": game.players,
        "OUTCOMES": game.chance_outcomes,
        "LEGAL_SHAPE": game.legal_shape,
        "TENSOR_SHAPE": game.tensor_shape,
        "BINARY_SIZE": math.prod(game.tensor_shape) if game.binary else 0,
        "DRAWS": _draws(game),
        "LIMITS": limits,
        "BEYOND": -2 * limits,  # The bits above a field's own, once its limit has been added.
    }
    guarded = functools.partial(jit, pipeline_class=_lowering.Compiler)
    scope |= {name: _code.copied(game.methods.get(name, _absent), guarded) for name in RULES}
    scope |= {f.__name__: jit(FunctionType(f.__code__, scope)) for f in (_advance, _observe)}
    with _lowering.settings():
        try:
            advance = _entry(_try_advance, _ADVANCE, scope, key)
            return advance, _entry(_try_observe, _OBSERVE, scope, key)
        except Exception as error:
            raise _refusal(game, error) from None


def compiled(game: Definition) -> CompiledRules:
    key = _code.digest((game.sizes, game.binary, game.position, game.rules), _code.bytecode)
    if key not in _entries:
        _entries[key] = _compile(game, key)
    return CompiledRules(
        advance=_entries[key][0].address,
        observe=_entries[key][1].address,
        position_bytes=_position.compiled_type(game.position).itemsize,
        draws=_draws(game),
        chance_outcomes=game.chance_outcomes,
        max_moves=game.max_moves,
        max_chance_events=game.max_chance_events,
        utility=game.utility,
        zero_sum=game.zero_sum,
        binary=game.binary,
        tolerance=TOLERANCE,
        explain=functools.partial(_plain.explain, game),
    )
