"""The arithmetic that is fastest on a device."""

import contextlib
from collections.abc import Iterator
from typing import Any, cast

import torch


def _has(device: torch.device, instructions: str) -> bool:
    can_say = device.type == "cpu" and hasattr(torch.cpu, "get_capabilities")
    return can_say and bool(torch.cpu.get_capabilities().get(instructions))


def is_halved(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return _has(device, "avx512_bf16")


def halved(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """It keeps the weights that it has cast, so they must not change within it."""
    if is_halved(device):
        return torch.autocast(device.type, torch.bfloat16)
    return contextlib.nullcontext()


@contextlib.contextmanager
def quick_products(device: torch.device, has_steady_rows: bool) -> Iterator[None]:
    """oneDNN multiplies twice as fast as MKL on AMD's processors, but compiles for each shape.

    Allowing bfloat16 is how torch is sent there. Without AMX it still works in float32.
    """
    if not has_steady_rows or not _has(device, "avx512_bf16") or _has(device, "amx_bf16"):
        yield
        return
    products = cast(Any, torch.backends.mkldnn).matmul
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        yield
    finally:
        products.fp32_precision = before
