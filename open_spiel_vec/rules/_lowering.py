"""Reaches into Numba's compiler, for checks that `boundscheck` lacks and for two short cuts."""

# Numba's stubs cover neither its compiler nor what compiled code may call.
# mypy: disable-error-code="arg-type,attr-defined,call-arg,call-overload"

import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType

from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils, compiler, config, errors, ir, lowering, typed_passes, types
from numba.core.base import BaseContext
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.cpython import slicing
from numba.extending import intrinsic
from numba.misc.appdirs import user_cache_dir

_STORES = ir.SetAttr, ir.SetItem, ir.StaticSetItem
_UNCHECKED = {"as_strided", "carray", "farray"}


class _Lower(lowering.Lower):
    def lower_inst(self, inst: ir.Inst) -> None:
        source = getattr(inst, "value", None)
        if isinstance(inst, _STORES):
            self._refuse_flat(inst.target)
            self._check_fit(inst)
        elif isinstance(source, ir.Expr) and source.op in ("getitem", "static_getitem"):
            self._refuse_flat(source.value)
        elif isinstance(source, ir.Expr) and source.op == "call":
            called = getattr(self.typeof(source.func.name), "typing_key", None)
            if (name := getattr(called, "__name__", "")) in _UNCHECKED:
                raise errors.UnsupportedError(f"{name} would escape the bounds checks", self.loc)
        super().lower_inst(inst)

    def _refuse_flat(self, indexed: ir.Var) -> None:
        if isinstance(self.typeof(indexed.name), types.NumpyFlatType):
            reason = "an index into .flat would not be checked; index .ravel() instead"
            raise errors.UnsupportedError(reason, self.loc)

    def _check_fit(self, store: ir.SetAttr | ir.SetItem | ir.StaticSetItem) -> None:
        """Raises where a number that is stored in a narrow integer would wrap round."""
        held, given = self.typeof(store.target.name), self.typeof(store.value.name)
        if isinstance(held, types.Record):
            field = store.attr if isinstance(store, ir.SetAttr) else store.index
            held = held.typeof(field) if field in held.fields else None
        held = getattr(held, "dtype", held)
        is_narrow = isinstance(held, types.Integer) and held.bitwidth < 64
        if is_narrow and isinstance(given, types.Integer | types.Float):
            builder, cast = self.builder, self.context.cast
            whole = cast(builder, self.loadvar(store.value.name), given, types.int64)
            kept = cast(builder, cast(builder, whole, types.int64, held), held, types.int64)
            with cgutils.if_unlikely(builder, builder.icmp_signed("!=", whole, kept)):
                self.return_exception(OverflowError, loc=self.loc)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "open_spiel_vec_lowering"
    lowering_class = _Lower


class Compiler(compiler.Compiler):
    failures: list[tuple[CodeType, Exception]] = []  # noqa: RUF012
    """The innermost comes first. Numba's own error begins with the outermost caller."""

    def define_pipelines(self) -> Sequence[PassManager]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, text)
            for step, text in passes.passes
        ]
        passes.finalize()
        return [passes]

    def compile_extra(self, func: FunctionType) -> object:
        before = len(self.failures)
        try:
            result = super().compile_extra(func)
        except Exception as error:
            self.failures.append((func.__code__, error))
            raise
        del self.failures[before:]  # Numba has found another way round those.
        return result


@intrinsic
def zeroed(_: object, array: types.Array) -> tuple[object, Callable[..., object]]:
    """Numba's own `fill` writes one value at a time."""

    def generate(
        context: BaseContext, builder: IRBuilder, _: object, given: list[object]
    ) -> object:
        held = context.make_array(array)(context, builder, given[0])
        size = builder.mul(held.nitems, held.itemsize)
        cgutils.memset(builder, held.data, size, 0)
        return given[0]

    return array(array), generate


def _wrapped_index(builder: IRBuilder, index: Value, size: Value) -> Value:
    """Numba's `fix_index`, with a negative index off the usual path: a tenth of a small game."""
    usual = builder.block
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
        is_negative = builder.icmp_signed("<", index, size.type(0))
        wrapped, rare = builder.select(is_negative, builder.add(index, size), index), builder.block
    result = builder.phi(index.type)
    result.add_incoming(index, usual)
    result.add_incoming(wrapped, rare)
    return result


@contextlib.contextmanager
def settings() -> Iterator[None]:
    """They are global, so no other code is compiled while they hold."""
    with global_compiler_lock:
        config.reload_config()
        before = config.BOUNDSCHECK, config.CACHE_DIR, slicing.fix_index
        config.BOUNDSCHECK = 1  # NUMBA_BOUNDSCHECK=0 would outrank a function's own option.
        config.CACHE_DIR = config.CACHE_DIR or user_cache_dir("open_spiel_vec", appauthor=False)
        slicing.fix_index = _wrapped_index
        try:
            yield
        finally:
            config.BOUNDSCHECK, config.CACHE_DIR, slicing.fix_index = before
            Compiler.failures.clear()
