"""A step as a JAX primitive, which on one CPU device is a call of C++ through XLA's FFI."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

Callback = Callable[[Any], Sequence[jax.Array]]
STEP = Primitive("open_spiel_vec_step")
"""It has the results of `callback`, and the same place among the program's ordered calls."""


@functools.cache
def _is_registered(kind: Any) -> bool:
    try:
        jax.ffi.register_ffi_target(STEP.name, kind.handler())
    except jax.errors.JaxRuntimeError:  # This XLA has another major version of the interface.
        return False
    return True


def _outline(actions: Any, stepper: Any, callback: Callback) -> tuple[Any, Any]:
    traced = jax.make_jaxpr(callback)(actions)
    return traced.out_avals, traced.effects


def _lower(
    context: mlir.LoweringRuleContext, actions: Any, stepper: Any, callback: Callback
) -> Any:
    module, tokens = context.module_context, context.tokens_in
    is_alone = getattr(module.axis_context, "num_devices", 0) == 1
    if not (is_alone and tuple(module.platforms) == ("cpu",) and _is_registered(stepper.__class__)):
        return mlir.lower_fun(callback)(context, actions)
    # As with any callback, JAX then keeps the stepper alive, stores no copy of the program, and
    # runs it at once where it can, so that an error reaches the caller.
    module.add_host_callback(lambda: stepper)
    (effect,) = _outline(context.avals_in[0], stepper, callback)[1]
    (token,) = jax.make_jaxpr(jax.lax.create_token)().out_avals
    wider = context.replace(
        avals_in=[token, *context.avals_in], avals_out=[token, *context.avals_out]
    )
    call = jax.ffi.ffi_lowering(STEP.name, has_side_effect=True)
    after, *results = call(wider, tokens.get(effect), actions, at=np.uint64(stepper.address()))
    context.set_tokens_out(tokens.update_tokens(mlir.TokenSet({effect: after})))
    return results


STEP.multiple_results = True
STEP.def_impl(lambda actions, stepper, callback: callback(actions))
STEP.def_effectful_abstract_eval(_outline)
mlir.register_lowering(STEP, _lower, cacheable=False)
