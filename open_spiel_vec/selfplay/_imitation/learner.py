"""Learns recorded moves and results. The network that does best on held-out games plays."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import UsageError, _outside, _tuned
from open_spiel_vec._networks.base import Network, reward_scale
from open_spiel_vec._spiel import games
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._imitation.record import Record
from open_spiel_vec.selfplay._imitation.settings import Settings as ImitationSettings

_VALUE_WEIGHT = 0.5  # All of a game's moves share one result, which is soon learnt by heart.
_RULED_OUT = -500  # A network may forbid a move that people play, such as an early pass.
_MOST_JUDGED_ROWS, _STEPS_A_JUDGED_ROW = 8192, 4


@dataclasses.dataclass
class Moves:
    info_state: Tensor
    players: Tensor
    legal_mask: Tensor
    actions: Tensor
    to_come: Tensor

    def __len__(self) -> int:
        return len(self.players)

    def scores(self, network: Network) -> dict[str, Tensor]:
        """For each row."""
        logs, values, *_ = _algorithm.outputs(
            network, self.info_state, self.players, self.legal_mask
        )
        played = logs.gather(1, self.actions[:, None])[:, 0]
        errors = (values - self.to_come.nan_to_num()) * self.to_come.isfinite()
        return {
            "policy_loss": -played * (played > _RULED_OUT),
            "value_term": _VALUE_WEIGHT * errors.square().mean(dim=1),
            "accuracy": (logs.argmax(dim=1) == self.actions).float(),
        }


class Learner(_algorithm.Algorithm[Record, Moves]):
    Settings: TypeAlias = ImitationSettings
    values_every_seat = True
    settings: ImitationSettings

    def __init__(self, network: Network, settings: Settings, setup: _algorithm.Setup) -> None:
        super().__init__(network, settings, setup)
        self._turns = [setup.sent(np.array(x)) for x in _tuned.symmetries(setup.game, setup.spec)]
        self._least_loss: float | None = None

    @classmethod
    def check(cls, settings: Settings, setup: _algorithm.Setup) -> None:  # type: ignore[override]
        if setup.rivals:
            raise UsageError("a run on records plays no games, so it takes no opponent")
        if games.hides_randomness(setup.game):
            raise UsageError(f"the moves of {setup.game} do not say what chance has dealt")
        _outside.files_in(map(Path, setup.run.records), setup.game)  # It may refuse.
        row = 4 * 3 * (setup.spec.info_state_size + (settings.width or 0) + setup.spec.num_actions)
        _algorithm.require_memory(row * (size := settings.minibatch_size), f"minibatch_size={size}")

    def _moves(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> Moves:
        """With `rng`, each is turned by one of the game's symmetries."""
        view, mask, seats, actions, to_come = (
            self.setup.sent(rows[name].copy()) for name in rows.dtype.names or ()
        )
        view, mask, actions = self.spec.unpack(view), self.spec.unpack_mask(mask), actions.long()
        if rng and len(self._turns[0]) > 1:
            turns = self.setup.sent(rng.integers(len(self._turns[0]), size=len(rows)))
            cells, moves = (orders[turns] for orders in self._turns)
            view, mask = view.gather(1, cells), mask.gather(1, moves)
            actions = (moves == actions[:, None]).int().argmax(dim=1)
        return Moves(view, seats.long(), mask, actions, to_come / reward_scale(self.spec))

    def loss(self, minibatch: Moves) -> dict[str, Tensor]:
        scores = minibatch.scores(self.network)
        return {name: scores[name].mean() for name in ("policy_loss", "value_term")}

    def learn(self, record: Record, is_late: Callable[[], bool]) -> dict[str, float]:
        run, ranks, size = self.setup.run, self.setup.ranks, self.settings.minibatch_size
        if self._least_loss is None:
            self._least_loss = self._judged(self.policy, record.for_choosing).get("loss")
        rng = np.random.default_rng([run.seed, run.steps, ranks.index, 1])
        starts = range(0, record.steps, size)
        counts = (len(ranks.share(min(size, record.steps - each))) for each in starts)
        drawn = (self._moves(rng.choice(record.taught, x), rng) if x else None for x in counts)
        logged, done = self._descend(drawn, is_late), run.steps + record.steps
        period = _STEPS_A_JUDGED_ROW * min(len(record.for_choosing), _MOST_JUDGED_ROWS) or 1
        is_last = done == run.target_steps or any(ranks.gather(is_late()))
        if is_last or done // period > run.steps // period:
            loss = self._judged(self.network, record.for_choosing).get("loss")
            if loss is None or self._least_loss is None or loss <= self._least_loss:
                self._least_loss = loss
                self._follow(1)
            found = self._judged(self.policy, record.for_reporting)
            logged |= {f"held_out_{name}": value for name, value in found.items()}
        return logged

    @torch.no_grad()
    def _judged(self, network: Network, rows: np.ndarray) -> dict[str, float]:
        """On an even sample. Empty if there are no rows."""
        if not (count := min(len(rows), _MOST_JUDGED_ROWS)):
            return {}
        sample = rows[np.arange(count) * len(rows) // count]
        parts = np.array_split(sample, -(-count // self.settings.minibatch_size))
        scores = [self._moves(each).scores(network) for each in parts]
        means = {name: torch.cat([x[name] for x in scores]).mean().item() for name in scores[0]}
        own = {"accuracy": means["accuracy"], "loss": means["policy_loss"] + means["value_term"]}
        return self.setup.ranks.gather(own)[0]  # Rounding must not make the ranks choose apart.
