"""Makes the plain form compute as Numba does, where NumPy would not.

To NumPy the sum of two booleans is a boolean, and a narrow number stays narrow. So each operator
of the author's is turned into a call of `operate`. _guards.py is the compiled form's half.
"""

import __future__

import ast
import copy
import functools
import linecache
import operator
from collections.abc import Iterator
from types import CodeType
from typing import Any

import numpy as np

OPERATE = "_rules_operate"
_NAMES = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.USub: "neg",
    ast.Invert: "invert",
}
_WIDE = {int, float, np.int64, np.float64}


def _beside_array(value: Any, array: np.ndarray) -> Any:
    """NumPy would give a number of Python's the array's type."""
    if type(value) is float:
        return np.float64(value)
    is_narrow = array.dtype.kind in "iu" and array.itemsize < 8
    return np.int64(value) if type(value) is int and is_narrow else value


def _widened(name: str, values: tuple[Any, ...]) -> list[Any]:
    if arrays := [each for each in values if isinstance(each, np.ndarray)]:
        is_stored = name[0] == "i" and arrays[0].dtype.kind == "u"
        return [each if is_stored else _beside_array(each, arrays[0]) for each in values]
    if name == "invert":
        return [np.bool_(values[0]) if type(values[0]) is bool else values[0]]
    return [v.item() if isinstance(v, np.generic) and v.itemsize < 8 else v for v in values]


def operate(name: str, *values: Any) -> Any:
    if name.endswith("shift") and not 0 <= np.min(values[1]) <= np.max(values[1]) < 64:
        raise ValueError(f"a shift must be by 0 to 63 bits, not by {values[1]}")
    if name.endswith("pow") and all(isinstance(v, int) for v in values) and values[1] < 0:
        raise ValueError("an integer has no negative power; make it a float")
    is_wide = type(values[0]) in _WIDE and type(values[-1]) in _WIDE
    return getattr(operator, name)(*values if is_wide else _widened(name, values))


def _call(name: str, *operands: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(OPERATE, ast.Load()), [ast.Constant(name), *operands], [])


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        name = _NAMES.get(type(node.op))
        return ast.copy_location(_call(name, node.left, node.right), node) if name else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        name = None if isinstance(node.operand, ast.Constant) else _NAMES.get(type(node.op))
        return ast.copy_location(_call(name, node.operand), node) if name else node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.MatchValue:
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        if not (name := _NAMES.get(type(node.op))):
            return [node]
        steps: list[ast.stmt] = []
        for part in ("value", "slice"):  # Those of the target must be computed only once.
            if found := getattr(node.target, part, None):
                steps.append(ast.Assign([ast.Name(f"_rules_{part}", ast.Store())], found))
                setattr(node.target, part, ast.Name(f"_rules_{part}", ast.Load()))
        before = copy.copy(node.target)
        before.ctx = ast.Load()
        steps.append(ast.Assign([node.target], _call(f"i{name}", before, node.value)))
        return [ast.copy_location(step, node) for step in steps]


def codes(code: CodeType) -> Iterator[CodeType]:
    """It, and those of all the functions that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


@functools.lru_cache(maxsize=8)
def _rewritten_file(source: str, path: str, flags: int) -> dict[CodeType, CodeType]:
    def compiled(body: list[ast.stmt]) -> list[CodeType]:
        module = ast.fix_missing_locations(ast.Module(body, []))
        return list(codes(compile(module, path, "exec", flags, dont_inherit=True)))

    found: dict[CodeType, CodeType] = {}
    old, new = ast.parse(source).body, _Rewriter().visit(ast.parse(source)).body
    # A notebook compiles one statement at a time, which gives slightly other code.
    defined = [[[s] for s in body if hasattr(s, "body")] for body in (old, new)]
    for before, after in [(old, new), *zip(*defined, strict=True)]:
        by_place = {(c.co_qualname, c.co_firstlineno): c for c in compiled(after)}
        for code in compiled(before):
            if code.co_name.isidentifier() and (code.co_qualname, code.co_firstlineno) in by_place:
                found[code] = by_place[code.co_qualname, code.co_firstlineno]
    return found


def rewritten(code: CodeType) -> CodeType | None:
    """The function with `operate` for its operators. None if its file does not hold this code."""
    linecache.checkcache(path := code.co_filename)
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        return _rewritten_file("".join(linecache.getlines(path)), path, flags).get(code)
    except SyntaxError:
        return None
