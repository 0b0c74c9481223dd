"""Reaches into Numba's compiler, for checks that `boundscheck` lacks and for a few short cuts."""

# Numba's stubs cover neither its compiler nor what compiled code may call.
# mypy: disable-error-code="arg-type,attr-defined,call-arg,call-overload"

import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType

from llvmlite.ir import FunctionType as Signature
from llvmlite.ir import IntType, IRBuilder, Value, VectorType
from numba.core import cgutils, compiler, config, ir, lowering, typed_passes, types
from numba.core.base import BaseContext
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.cpython import slicing
from numba.extending import intrinsic
from numba.misc.appdirs import user_cache_dir

from open_spiel_vec.rules._guards import Guarding

_ONE = 0x3F800000  # The bits of a float32.


class _Lower(lowering.Lower):
    def lower_inst(self, inst: ir.Inst) -> None:
        if isinstance(inst, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            self._check_fit(inst)
        super().lower_inst(inst)

    def _check_fit(self, store: ir.SetAttr | ir.SetItem | ir.StaticSetItem) -> None:
        """Raises where a number that is stored in an integer would wrap round, or is none."""
        held, given = self.typeof(store.target.name), self.typeof(store.value.name)
        if isinstance(held, types.Record):
            field = store.attr if isinstance(store, ir.SetAttr) else store.index
            held = held.typeof(field) if field in held.fields else None
        held = getattr(held, "dtype", held)
        if not isinstance(held, types.Integer) or not isinstance(
            given, types.Integer | types.Float
        ):
            return
        builder, cast, value = self.builder, self.context.cast, self.loadvar(store.value.name)
        if isinstance(given, types.Float):
            real = cast(builder, value, given, types.float64)
            self._require(builder.fcmp_ordered(">", real, real.type(held.minval - 1)))
            self._require(builder.fcmp_ordered("<", real, real.type(held.maxval + 1)))
        elif held.bitwidth < 64:
            whole = cast(builder, value, given, types.int64)
            kept = cast(builder, cast(builder, whole, types.int64, held), held, types.int64)
            self._require(builder.icmp_signed("==", whole, kept))

    def _require(self, holds: Value) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(holds)):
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
        inference = typed_passes.NopythonTypeInference
        replaced = {
            inference: [typed_passes.PartialTypeInference, Guarding, inference],
            typed_passes.NopythonRewrites: [],  # It computes whole arrays by the rules of scalars.
            typed_passes.NativeLowering: [_Lowering],
        }
        passes.passes = [
            (each, text) for step, text in passes.passes for each in replaced.get(step, [step])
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


@intrinsic
def copied(_: object, array: types.Array, source: object) -> tuple[object, Callable[..., object]]:
    """The array, filled from that address."""

    def generate(context: BaseContext, builder: IRBuilder, _: object, given: list[Value]) -> Value:
        held = context.make_array(array)(context, builder, given[0])
        cgutils.raw_memcpy(builder, held.data, given[1], held.nitems, held.itemsize)
        return given[0]

    return array(array, source), generate


@intrinsic(prefer_literal=True)
def read_bits(
    _: object, floats: object, size: types.IntegerLiteral, bits: object
) -> tuple[object, Callable[..., object]]:
    """Packs floats into words, with the widest vectors. False unless each is exactly 0 or 1."""
    half, word = IntType(32), IntType(64)

    def generate(_: BaseContext, builder: IRBuilder, __: object, given: list[Value]) -> Value:
        stray = cgutils.alloca_once_value(builder, half(0))

        def pack(index: Value, count: int) -> None:
            vector = VectorType(half, count)
            first = builder.gep(given[0], [builder.mul(index, word(4 * 64))])
            values = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
            ones = builder.icmp_unsigned("==", values, vector([_ONE] * count))
            packed = builder.zext(builder.bitcast(ones, IntType(count)), word)
            words = builder.bitcast(given[2], word.as_pointer())
            builder.store(packed, builder.gep(words, [index]))
            merge = cgutils.get_or_insert_function(
                builder.module, Signature(half, [vector]), f"llvm.vector.reduce.or.v{count}i32"
            )
            others = builder.call(merge, [builder.select(ones, vector(None), values)])
            builder.store(builder.or_(builder.load(stray), others), stray)

        whole, rest = divmod(size.literal_value, 64)
        with cgutils.for_range(builder, word(whole)) as loop:
            pack(loop.index, 64)
        if rest:
            pack(word(whole), rest)
        return builder.icmp_unsigned("==", builder.load(stray), half(0))

    return types.boolean(floats, size, bits), generate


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
        types.Boolean.bitwidth = 8  # A field that is an array asks for it.
        try:
            yield
        finally:
            config.BOUNDSCHECK, config.CACHE_DIR, slicing.fix_index = before
            del types.Boolean.bitwidth
            Compiler.failures.clear()
