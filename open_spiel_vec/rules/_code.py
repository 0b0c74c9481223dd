"""Reads the author's functions: what they refer to, copies of them, and digests of them."""

import ast
import builtins
import dis
import enum
import hashlib
import inspect
import linecache
import sys
import types
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from open_spiel_vec.errors import UnsupportedGameError, UsageError
from open_spiel_vec.rules import _arithmetic
from open_spiel_vec.rules._arithmetic import codes as _codes

_Function = TypeVar("_Function", bound=Callable[..., object])
_OUTLINE, _SOURCE = "_rules_outline", "_rules_source"
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba", "open_spiel_vec"}
_UNREAD = {"annotation", "returns", "decorator_list", "type_comment", "kind", "ctx", "msg", "exc"}


class Source(NamedTuple):
    code: CodeType
    outline: str
    plain: CodeType | None
    """What the plain form runs, unless there was no source to make it from."""


def source(function: FunctionType) -> Source:
    """It is read only once, because the file may be edited later."""
    code, known = function.__code__, getattr(function, _SOURCE, None)
    if not known or code not in (known.code, known.plain):  # functools.wraps copies attributes.
        known = Source(code, _outline_of_source(function), _arithmetic.rewritten(code))
        setattr(function, _SOURCE, known)
    return known


def helper(function: _Function) -> _Function:
    """Marks a plain function that the rules call, so that it is compiled with them."""
    plain = getattr(function, "py_func", function)  # One that is already Numba's.
    if not isinstance(plain, FunctionType):
        raise UsageError(f"@rules.helper marks a plain function, not {function!r}")
    vars(plain).setdefault(_OUTLINE, source(plain).outline)
    return function


def is_helper(function: FunctionType) -> bool:
    return hasattr(function, _OUTLINE)


def is_authors(function: FunctionType) -> bool:
    return is_helper(function) or not is_library(function.__module__)


def place(code: CodeType, line: int | None = None) -> str:
    """A line of the author's, as a traceback shows it. By default it is the function's first."""
    line = line or code.co_firstlineno
    text = linecache.getline(code.co_filename, line).strip()
    return f'  File "{code.co_filename}", line {line}, in {code.co_name}\n    {text}'.rstrip()


def line_of_name(code: CodeType, name: object) -> int | None:
    steps = (step for each in _codes(code) for step in dis.get_instructions(each))
    return next((s.positions.lineno for s in steps if s.argval == name and s.positions), None)


def _names(function: FunctionType) -> set[str]:
    return {name for code in _codes(function.__code__) for name in code.co_names}


def _globals(function: FunctionType) -> dict[str, object]:
    steps = (step for code in _codes(function.__code__) for step in dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return {name: function.__globals__[name] for name in sorted(names & {*function.__globals__})}


def _enclosed(function: FunctionType) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


def as_plain(function: FunctionType) -> FunctionType:
    """Changes a copy into what the plain form runs."""
    function.__code__ = source(function).plain or function.__code__
    function.__globals__[_arithmetic.OPERATE] = _arithmetic.operate
    return function


def copied(
    function: FunctionType,
    finish: Callable[[FunctionType], object] = lambda copy: copy,
    follows: Callable[[FunctionType], bool] = is_authors,
) -> object:
    """A copy that shares no helper or constant with its module, and that is pickled by value.

    `finish` is applied to it, and to the copy of each function that it reaches and `follows`.
    """
    done: dict[FunctionType, object] = {}

    def copy_value(value: object, names: set[str]) -> object:
        if hasattr(value, "py_func"):
            value = helper(value.py_func)
        if isinstance(value, FunctionType) and follows(value):
            return copy_function(value)
        if isinstance(value, ModuleType) and not is_library(value.__name__):
            part = ModuleType(f"{value.__name__} as the rules use it")
            for name in names & {*vars(value)}:
                setattr(part, name, copy_value(vars(value)[name], names - {name}))
            return part
        if isinstance(value, np.ndarray):
            frozen = np.array(value, subok=True, order="C")
            frozen.flags.writeable = False  # As in Numba.
            return frozen
        return value

    def copy_function(original: FunctionType) -> object:
        if original not in done:
            names, enclosed = _names(original), _enclosed(original)
            cells = tuple(types.CellType() for _ in enclosed)
            scope: dict[str, object] = {"__name__": original.__module__, "__builtins__": builtins}
            copy = FunctionType(original.__code__, scope, None, original.__defaults__, cells)
            copy.__kwdefaults__ = original.__kwdefaults__
            vars(copy).update(vars(original), **{_SOURCE: source(original)})
            copy.__name__ = original.__name__
            done[original] = finish(copy)
            scope.update({k: copy_value(v, names) for k, v in _globals(original).items()})
            for cell, value in zip(cells, enclosed.values(), strict=True):
                cell.cell_contents = copy_value(value, names)
        return done[original]

    return copy_function(function)


def _outline_of_source(function: FunctionType) -> str:
    """Its syntax without docstrings, annotations, messages or the names of its variables."""
    local = {n for c in _codes(function.__code__) for n in (*c.co_varnames, *c.co_cellvars)}
    numbers: dict[str, int] = {}

    def outline(node: object, field: str = "") -> object:
        if isinstance(node, list):
            is_text = [isinstance(getattr(each, "value", None), ast.Constant) for each in node]
            pairs = zip(node, is_text, strict=True)
            return [outline(each) for each, text in pairs if not (text and type(each) is ast.Expr)]
        if isinstance(node, ast.AnnAssign) and node.value:
            node = ast.Assign([node.target], node.value)
        if isinstance(node, ast.AST):  # Newer Pythons add fields, which are empty here.
            parts = [(k, v) for k, v in ast.iter_fields(node) if v not in (None, [])]
            return [
                type(node).__name__,
                *((k, outline(v, k)) for k, v in parts if k not in _UNREAD),
            ]
        is_variable = field in ("id", "arg") and node in local
        return numbers.setdefault(str(node), len(numbers)) if is_variable else node

    try:
        source = inspect.getsource(function.__code__)
        block = ast.parse("if 1:\n" * source[0].isspace() + source)
    except (OSError, SyntaxError):
        return ""
    found = next((node for node in ast.walk(block) if isinstance(node, ast.FunctionDef)), None)
    is_same = found and found.name == function.__code__.co_name
    return ascii([outline(found.args), outline(found.body)]) if found and is_same else ""


def bytecode(function: FunctionType) -> str:
    """All that decides what the function does, on this version of Python."""

    def show(code: CodeType, step: dis.Instruction) -> object:
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(value, frozenset):
            value = sorted(map(repr, value))
        return step.opname, value.co_name if isinstance(value, CodeType) else value

    def whole(code: CodeType) -> object:
        steps = [show(code, step) for step in dis.get_instructions(code)]
        return code.co_varnames, code.co_argcount, code.co_exceptiontable, steps

    return ascii(list(map(whole, _codes(function.__code__))))


def outline(function: FunctionType) -> str:
    """The same on every version of Python, unless the function was read from no file."""
    return source(function).outline or bytecode(function)


def marked_outline(function: FunctionType) -> str:
    """Behind functools.wraps, it is that of the function that was marked."""
    return getattr(function, _OUTLINE) or bytecode(function)


def _wrapped(value: object) -> FunctionType | None:
    """The author's function inside what `vectorize`, `cfunc`, `stencil` and the like give."""
    kernel = getattr(value, "kernel_ir", None)
    inner = kernel.func_id.func if kernel else getattr(value, "__wrapped__", None)
    return inner if isinstance(inner, FunctionType) and is_authors(inner) else None


def _refuse_randomness(value: object, function: FunctionType) -> None:
    owner = getattr(value, "__self__", value)
    home = value.__name__ if isinstance(value, ModuleType) else type(owner).__module__
    is_random = home in ("random", "secrets") or home.startswith("numpy.random")
    if is_random or (value is np and "random" in _names(function)):
        raise UnsupportedGameError(
            f"the rules draw random numbers of their own, so no seed or snapshot could repeat a "
            f"game. Let `turn` give rules.CHANCE instead.\n{place(function.__code__)}"
        )


def digest(value: object, text_of: Callable[[FunctionType], str], is_whole: bool = True) -> str:
    """Of copied functions and all that they reach. It refuses what no game may do.

    Unless it `is_whole`, a function that is not marked as a helper counts only by its name.
    """

    def describe(value: object, callers: tuple[FunctionType, ...]) -> object:
        if callers:
            _refuse_randomness(value, callers[-1])
        if isinstance(value, FunctionType) and (is_authors if is_whole else is_helper)(value):
            if value in callers:
                raise UnsupportedGameError(
                    f"the rules are recursive, which could overflow the stack of compiled code. "
                    f"Use a loop and a list instead.\n{place(value.__code__)}"
                )
            used = _globals(value) | _enclosed(value), value.__defaults__, value.__kwdefaults__
            return text_of(value), describe(used, (*callers, value))
        if is_whole and not isinstance(value, ModuleType) and (inner := _wrapped(value)):
            declared = getattr(value, "types") if getattr(value, "_frozen", False) else ()  # noqa: B009
            return declared, describe(copied(inner), callers)
        if isinstance(value, ModuleType) and not is_library(value.__name__):
            value = {k: v for k, v in sorted(vars(value).items()) if not k.startswith("__")}
        if isinstance(value, enum.EnumMeta):
            value = dict(value.__members__)
        if isinstance(value, dict):
            value = list(value.items())
        if isinstance(value, set | frozenset):
            value = sorted(value, key=repr)
        if isinstance(value, list | tuple):
            return [*getattr(value, "_fields", ()), *(describe(each, callers) for each in value)]
        if isinstance(value, np.ndarray | np.generic):
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, enum.Enum | int | float | complex | str | bytes | range | np.dtype):
            return repr(value)
        return getattr(value, "__name__", type(value).__name__), getattr(value, "_fields", ())

    return hashlib.sha256(ascii(describe(value, ())).encode()).hexdigest()[:16]
