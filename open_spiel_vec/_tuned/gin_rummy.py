"""Gin rummy. One small network scores each card, by what has become of those that it melds with."""

from collections.abc import Iterable

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import ScaledNetwork, by_seat, hidden_matrices, quiet, scaled
from open_spiel_vec._tuned.tuning import Tuning, card_preset

_DECK, _MELDS, _SUITS = 52, 185, 4  # The tensor has room for these with any parameters.
_PARTS = [2, 2 * _DECK, 2, 10, _DECK, _DECK, _DECK, 2 * _MELDS]
_OPEN, _HELD, _GONE = _STATES = range(3)
_IN_A_RUN = -2, -1, 1, 2
_NEIGHBOURS = len(_IN_A_RUN) + _SUITS - 1


def _neighbours(suits: int, ranks: int) -> np.ndarray:
    """For each card, those beside it in its suit and then those of its rank. `_DECK` is no card."""
    grid = np.full((_SUITS, ranks + 4), _DECK)
    grid[:suits, 2:-2] = np.arange(suits * ranks).reshape(suits, ranks)
    moved = [np.roll(grid, -step, axis=1) for step in _IN_A_RUN]
    moved += [np.roll(grid, step, axis=0) for step in range(1, _SUITS)]
    found = np.stack(moved, axis=2)[:suits, 2:-2].reshape(-1, _NEIGHBOURS)
    return np.pad(found, [(0, _DECK + 1 - len(found)), (0, 0)], constant_values=_DECK)


class Melds(ScaledNetwork):
    """It looks at the cards of the hand and at the upcard."""

    neighbours: Tensor
    steps: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128) -> None:
        super().__init__()
        if game.get_type().short_name != "gin_rummy":
            raise UsageError("this network reads only the tensor of gin_rummy")
        given, narrow = game.get_parameters(), max(width // 4, 1)
        self._ranks, self._most_held = given["num_ranks"], given["hand_size"] + 1
        # A row for each state of a run's cards, and for how many of the rank are held and gone.
        steps = np.outer(len(_STATES) ** np.arange(_NEIGHBOURS).clip(max=len(_IN_A_RUN)), _STATES)
        steps[len(_IN_A_RUN) :, _GONE] = _SUITS * steps[-1, _HELD]
        with torch.device("cpu"):  # Its weights may be laid out on the slow device "meta".
            neighbours = _neighbours(given["num_suits"], self._ranks)
            self.register_buffer("neighbours", torch.tensor(neighbours), persistent=False)
            self.register_buffer("steps", torch.tensor(steps), persistent=False)
        self.pattern_head = nn.Parameter(0.1 * torch.randn(steps[:, _GONE].sum() + 1, narrow))
        self.card_head = scaled(nn.Linear(2 * _NEIGHBOURS + 3, narrow))
        self.stem = scaled(nn.Linear(2 * narrow + 6, width))
        self.hidden = scaled(nn.Linear(width, width))
        self.aim = scaled(nn.Linear(width, narrow), 0.3)
        self.merit = scaled(nn.Linear(narrow, narrow, bias=False))
        self.play_head = quiet(nn.Linear(narrow, 1, bias=False), 0.5)
        self.other_head = quiet(nn.Linear(width, spec.num_actions - _DECK))
        self.value_head = quiet(nn.Linear(width, spec.num_players), 0)

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return hidden_matrices(self)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        _, hands, _, knock, upcard, pile, stock, melds = info_state.split(_PARTS, dim=1)
        hand = hands[:, :_DECK] + hands[:, _DECK:]  # The tensor shows only the mover's.
        cards = hand.maximum(upcard)
        is_held, held = cards.topk(self._most_held, dim=1)
        states = pad(cards.maximum(_GONE * pile), (0, 1), value=_GONE).long()
        around = states.gather(1, self.neighbours[held].flatten(1)).unflatten(1, (-1, _NEIGHBOURS))
        patterns = self.steps[torch.arange(_NEIGHBOURS, device=held.device), around].sum(dim=2)
        points = (held % self._ranks + 1).clamp(max=10) / 5
        is_up = upcard.gather(1, held)
        marks = [around == _HELD, around == _GONE, torch.stack([points, points**2 / 2, is_up], 2)]
        of_cards = self.card_head(torch.cat(marks, dim=2)) + embedding(patterns, self.pattern_head)
        of_cards = of_cards.relu_() * is_held[..., None]

        laid = by_seat(melds.unflatten(1, (2, _MELDS)).sum(dim=2), players)
        counts = [self._most_held - hand.sum(dim=1), knock.mean(dim=1), 4 * stock.mean(dim=1) - 1]
        facts = [torch.stack(counts, dim=1).clamp(max=2), laid.clamp(max=1), players[:, None]]
        pooled = [of_cards.sum(dim=1) / 4, (of_cards * is_up[..., None]).sum(dim=1)]
        table = self.stem(torch.cat([*pooled, *facts], dim=1)).relu_()
        table = table + self.hidden(table).relu_()
        scores = self.play_head(self.merit(of_cards).add_(self.aim(table)[:, None]).relu_())
        logits = torch.cat([(hand * 0).scatter(1, held, scores[..., 0]), self.other_head(table)], 1)
        return logits, by_seat(self.value_head(table) * self.unit, players)


TUNING = Tuning(("gin_rummy",), networks={"melds": Melds}, presets=(card_preset("melds"),))
