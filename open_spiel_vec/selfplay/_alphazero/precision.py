"""AlphaZero plays and learns in bfloat16, where that is fast."""

import contextlib

import torch


def is_halved(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    can_say = device.type == "cpu" and hasattr(torch.cpu, "get_capabilities")
    return can_say and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def applied(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """It keeps the weights that it has cast, so they must not change within it."""
    if is_halved(device):
        return torch.autocast(device.type, torch.bfloat16)
    return contextlib.nullcontext()
