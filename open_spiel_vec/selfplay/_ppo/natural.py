"""The natural gradient of a table, with damping, applied to any network's outputs.

It moves no fixed point of a table. But a line that self-play has dropped comes back as soon as it
pays, and not only after millions of games.
"""

from torch import Tensor

_DAMPING = 3  # Visits.


def _scales(visits: Tensor) -> Tensor:
    scales = (visits + _DAMPING).reciprocal()
    return scales * (visits.sum() / (scales * visits).sum())  # The gradient keeps its usual size.


def rescale(
    logits: Tensor, values: Tensor, policy: Tensor, is_legal: Tensor, visits: Tensor
) -> None:
    """Divides each output's gradient by how often the minibatch is expected to meet it."""

    def of_logits(gradient: Tensor) -> Tensor:
        scaled = gradient * _scales(visits[:, None] * policy)
        # Nothing resists a push on all of a position's logits, so they would blow up.
        mean = scaled.sum(dim=1, keepdim=True) / is_legal.sum(dim=1, keepdim=True)
        return scaled - mean * is_legal

    for outputs, hook in (logits, of_logits), (values, _scales(visits).mul):
        if outputs.requires_grad:
            outputs.register_hook(hook)
