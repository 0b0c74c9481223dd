"""A pass of Numba's compiler that makes the rules compute as NumPy does, or fail where it fails."""

# Numba's stubs cover neither its compiler nor what compiled code may call.
# mypy: disable-error-code="arg-type,attr-defined,call-arg,call-overload,misc,union-attr"

import math
import operator
from typing import Any

import numpy as np
from numba.core import errors, ir, ir_utils, types
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import register_jitable

from open_spiel_vec.rules import _code

_UNCHECKED = {"as_strided", "carray", "farray"}


@register_jitable
def _require(holds: Any) -> None:
    """Of a boolean, or of all in an array."""
    if not (holds if isinstance(holds, bool) else holds.all()):
        raise ValueError


# Cached code finds a function by its name, so none of these may be a lambda.
@register_jitable
def _nonzero(values: Any) -> None:
    _require(values != 0)


@register_jitable
def _positive(values: Any) -> None:
    _require((values > 0) | (values != values))


@register_jitable
def _not_negative(values: Any) -> None:
    _require((values >= 0) | (values != values))


@register_jitable
def _shift(values: Any) -> None:
    _require((values >= 0) & (values < 64))


@register_jitable
def _fits(array: np.ndarray, mask: np.ndarray) -> None:
    for axis in range(mask.ndim):
        _require(array.shape[axis] == mask.shape[axis])


@register_jitable
def _copy(array: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Numba minds neither an input that overlaps the output, nor one of another shape."""
    return np.broadcast_to(array, out.shape).copy()


_DIVISIONS = operator.truediv, operator.floordiv, operator.mod, divmod
_LAST_ARGUMENT = {
    **dict.fromkeys((*_DIVISIONS, np.divide, np.floor_divide, np.mod, np.fmod), _nonzero),
    **dict.fromkeys((np.divmod, np.reciprocal), _nonzero),
    **dict.fromkeys((np.log, np.log2, np.log10, math.log, math.log2, math.log10), _positive),
    **dict.fromkeys((np.sqrt, math.sqrt), _not_negative),
    **dict.fromkeys((operator.lshift, operator.rshift), _shift),
}


def _is_array(kind: object) -> bool:
    return isinstance(kind, types.Array)


def _is_whole(kind: object) -> bool:
    return isinstance(getattr(kind, "dtype", kind), types.Integer | types.Boolean)


class _Rewriter:
    """Builds the new body of one block, from the types that are known of the old one."""

    def __init__(self, state: StateDict, scope: ir.Scope) -> None:
        self._types, self._scope = state.typemap, scope
        self._has_source = _code.source(state.func_id.func).plain is not None
        self.body: list[ir.Inst] = []

    def _type(self, variable: ir.Var) -> types.Type:
        return types.unliteral(self._types.get(variable.name, types.unknown))

    def _new(self, value: ir.Inst) -> ir.Var:
        variable = self._scope.redefine("$guard", value.loc)
        self.body.append(ir.Assign(value, variable, value.loc))
        return variable

    def _call(self, function: object, *arguments: ir.Var) -> ir.Var:
        callee = self._new(ir.Global("guard", function, self._loc))
        return self._new(ir.Expr.call(callee, list(arguments), (), self._loc))

    def _refuse(self, reason: str) -> None:
        raise errors.UnsupportedError(reason, self._loc)

    def add(self, step: ir.Inst) -> None:
        self._loc, value = step.loc, getattr(step, "value", None)
        if isinstance(step, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            step = self._store(step)
        elif isinstance(step, ir.Assign):
            if isinstance(self._type(step.target), types.ClassType | types.ExternalFunctionPointer):
                self._refuse("an edit to a jitclass or to C code would go unnoticed; use a helper")
            kind = value.op if isinstance(value, ir.Expr) else ""
            if kind in ("getitem", "static_getitem"):
                self._index(value.value, value.index)
            elif kind in ("binop", "inplace_binop"):
                self._operation(value)
            elif kind == "call":
                self._function(value)
        self.body.append(step)

    def _index(self, indexed: ir.Var, index: object) -> None:
        mask = self._type(index) if isinstance(index, ir.Var) else None
        if _is_array(self._type(indexed)) and _is_array(mask) and mask.dtype == types.boolean:
            self._call(_fits, indexed, index)
        if isinstance(self._type(indexed), types.NumpyFlatType):
            self._refuse("an index into .flat would not be checked; index .ravel() instead")

    def _store(self, store: ir.SetAttr | ir.SetItem | ir.StaticSetItem) -> ir.Inst:
        """Numba fills a whole field from the value's bytes, whatever their shape and order."""
        self._index(store.target, getattr(store, "index", None))
        held, name = self._type(store.target), getattr(store, "attr", None) or store.index
        if not isinstance(held, types.Record) or name not in held.fields:
            return store
        if not _is_array(held.typeof(name)):
            return store
        field = self._new(ir.Expr.getattr(store.target, name, self._loc))
        return ir.SetItem(field, self._new(ir.Const(..., self._loc)), store.value, self._loc)

    def _operation(self, expr: ir.Expr) -> None:
        function = expr.immutable_fn if expr.op == "inplace_binop" else expr.fn
        left, right = kinds = self._type(expr.lhs), self._type(expr.rhs)
        has_array = any(map(_is_array, kinds))
        if not all(_is_array(k) or isinstance(k, types.Number | types.Boolean) for k in kinds):
            return
        if function in _LAST_ARGUMENT and (has_array or function not in _DIVISIONS):
            self._call(_LAST_ARGUMENT[function], expr.rhs)
        if function is operator.pow and all(map(_is_whole, kinds)):
            self._call(_not_negative, expr.rhs)
        if expr.op == "inplace_binop" and _is_array(left):
            is_float = function is operator.truediv or not _is_whole(right)
            is_count = left.dtype == types.boolean != getattr(right, "dtype", right)
            if is_count or (is_float and _is_whole(left)):
                self._refuse(f"an array of {left.dtype} cannot take this result in place")
            if _is_array(right):
                expr.rhs = self._call(_copy, expr.rhs, expr.lhs)
        elif function in (operator.add, operator.sub, operator.mul, operator.truediv):
            if left == right == types.boolean and not self._has_source:
                self._refuse("plain Python would not count these booleans; put int() round one")
            if left == right == types.float32:
                expr.lhs = self._call(np.float64, expr.lhs)
            if all(k in (types.uint8, types.uint16, types.uint32) for k in kinds):
                expr.lhs = self._call(np.int64, expr.lhs)

    def _function(self, call: ir.Expr) -> None:
        function = getattr(self._type(call.func), "typing_key", None)
        if (name := getattr(function, "__name__", "")) in _UNCHECKED:
            self._refuse(f"{name} would escape the bounds checks")
        inputs = call.args[: getattr(function, "nin", None)]
        if inputs and function in _LAST_ARGUMENT:
            self._call(_LAST_ARGUMENT[function], inputs[-1])
        if outs := call.args[len(inputs) :]:
            new = (self._call(_copy, v, outs[0]) if _is_array(self._type(v)) else v for v in inputs)
            call.args = [*new, *outs]


@register_pass(mutates_CFG=False, analysis_only=False)
class Guarding(FunctionPass):
    _name = "open_spiel_vec_guarding"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        for block in state.func_ir.blocks.values():
            rewriter = _Rewriter(state, block.scope)
            for step in block.body:
                rewriter.add(step)
            block.body = rewriter.body
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        state.typemap = state.calltypes = state.return_type = None
        return True
