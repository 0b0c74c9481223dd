"""The positions that a network is asked about. They stay packed until it is."""

import functools
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Spec
from open_spiel_vec._networks.base import (
    ILLEGAL_LOG_PROBABILITY,
    Network,
    PreparedNetwork,
    at_least_two,
    log_policy,
    of_movers,
)
from open_spiel_vec._networks.recurrent import unrolled
from open_spiel_vec._networks.sparse import SetInputs, distinct, listed

_MANY_ACTIONS = 512
_MOST_LEGAL_SHARE = 1 / 8  # Of the masks' bytes, those that hold a legal action.


def _list_legal(masks: np.ndarray) -> np.ndarray | None:
    """Each row's legal actions, and then -1. None if they are too many for that to pay."""
    if np.count_nonzero(masks) > _MOST_LEGAL_SHARE * masks.size:
        return None
    actions, offsets = listed(masks)
    counts = np.diff(offsets)
    slots = np.full((len(counts), counts.max()), -1)
    slots[np.arange(counts.max()) < counts[:, None]] = actions
    return slots


class Packed(NamedTuple):
    views: np.ndarray
    seats: np.ndarray
    masks: np.ndarray

    def select(self, rows: np.ndarray) -> "Packed":
        return Packed(*(column.take(rows, axis=0) for column in self))

    def merged(self, is_wanted: bool) -> tuple["Packed", np.ndarray]:
        """Without its repeats, if that is wanted, and each row's place in that."""
        if not is_wanted:
            return self, np.arange(len(self.seats))
        rows, places = distinct(self.seats, self.views, self.masks)
        return self.select(rows), places


class Positions:
    """On a device. A policy has a slot for each action, or for each legal one where those are few.

    Attributes:
        is_legal: bool [B, slots].
        past: For a network with memory, the memory and the counts that `unrolled` takes.
        memory: [B, M], what the last such network to be asked has kept.
        prepared: [B, F], the first work of a `PreparedNetwork`, once that is known.
    """

    past: tuple[Tensor, list[int]] | None = None
    prepared: Tensor | None = None

    def __init__(self, packed: Packed, spec: Spec, device: torch.device) -> None:
        self._packed, self._spec, self._device = packed, spec, device
        self.seats = self.sent(packed.seats).long()
        self._listed = _list_legal(packed.masks) if spec.num_actions >= _MANY_ACTIONS else None
        self.is_legal = self.masks if self._listed is None else self.sent(self._listed >= 0)

    def sent(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    @functools.cached_property
    def views(self) -> Tensor:
        """Rows cross to a device packed. On the CPU, NumPy unpacks several times as fast."""
        rows, unpack = self._packed.views, self._spec.unpack
        return self.sent(unpack(rows)) if self._device.type == "cpu" else unpack(self.sent(rows))

    @functools.cached_property
    def masks(self) -> Tensor:
        rows, unpack = self._packed.masks, self._spec.unpack_mask
        return self.sent(unpack(rows)) if self._device.type == "cpu" else unpack(self.sent(rows))

    def actions_in(self, places: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return slots if self._listed is None else self._listed[places, slots]

    def slots_of(self, places: np.ndarray, actions: np.ndarray) -> np.ndarray:
        if self._listed is None:
            return actions
        return np.asarray((self._listed[places] == actions[:, None]).argmax(axis=1))

    def by_action(self, logs: Tensor) -> Tensor:
        """A log policy [B, A], from one by slot."""
        if self._listed is None:
            return logs
        count = self._spec.num_actions  # Empty slots go to a further column.
        wide = logs.new_full((len(logs), count + 1), ILLEGAL_LOG_PROBABILITY)
        return wide.scatter(1, self.sent(self._listed % (count + 1)), logs)[:, :count]

    @functools.cached_property
    def _set_inputs(self) -> SetInputs | None:
        is_on_cpu = self._device.type == "cpu"
        return SetInputs.of(*self._packed[:2], self._spec) if is_on_cpu else None

    def _inputs(self, network: Network) -> tuple[Any, ...]:
        if network.reads_lists and self._set_inputs:
            return self._set_inputs, self.seats
        return at_least_two(network, self.views, self.seats)

    def prepared_by(self, network: PreparedNetwork) -> Tensor:
        if self.prepared is None:
            lists = self._set_inputs if network.reads_lists else None
            memory = self.past[:1] if self.past else ()
            self.prepared = network.prepare(cast(Tensor, lists or self.views), self.seats, *memory)
        return self.prepared

    def _of_listed(self, logits: Tensor, values: Tensor, *kept: Tensor) -> tuple[Tensor, Tensor]:
        if kept:
            (self.memory,) = kept
        if self._listed is not None:
            logits = logits.gather(1, self.sent(self._listed.clip(0)))
        return logits, of_movers(values, self.seats)

    def raw_outputs(self, network: Network) -> tuple[Tensor, Tensor]:
        """Logits by slot, and the mover's value."""
        if isinstance(network, PreparedNetwork):
            return self._of_listed(*network.judge(self.prepared_by(network), self.seats))
        if self.past:
            return self._of_listed(*unrolled(network, self.views, self.seats, *self.past))
        views, seats = self._inputs(network)
        if self._listed is None:
            logits, values = network(views, seats)
        else:
            filled = np.flatnonzero(self._listed >= 0)
            rows, actions = filled // self._listed.shape[1], self._listed.take(filled)
            logits, values = network.forward_legal(views, seats, *map(self.sent, (rows, actions)))
            empty = logits.new_zeros(self._listed.size)
            logits = empty.index_copy(0, self.sent(filled), logits).view(self._listed.shape)
        if len(seats) > len(self.seats):
            logits, values = logits[:1], values[:1]
        return logits.float(), of_movers(values.float(), self.seats)

    def outputs(self, network: Network) -> tuple[Tensor, Tensor]:
        """The log policy by slot, and the mover's value."""
        logits, values = self.raw_outputs(network)
        return log_policy(logits, self.is_legal), values
