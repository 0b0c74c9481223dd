"""Hanabi. A card is seen by whether it is of use, and a hint is scored by the cards it touches."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyspiel
import torch
from torch import Tensor

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import PreparedNetwork
from open_spiel_vec._networks.residual import Residual
from open_spiel_vec._tuned.tuning import Preset, Tuning, with_network


class _Sizes(NamedTuple):
    players: int
    colors: int
    ranks: int
    hand_size: int
    max_information_tokens: int
    max_life_tokens: int

    @staticmethod
    def of(game: pyspiel.Game) -> "_Sizes":
        usual = _Sizes(seats := game.num_players(), 5, 5, 5 if seats < 4 else 4, 8, 3)
        return _Sizes(*(game.get_parameters().get(*each) for each in usual._asdict().items()))

    def copies(self) -> np.ndarray:
        return np.tile([3, *[2] * (self.ranks - 2), 1][: self.ranks], self.colors)

    def parts(self) -> list[int]:
        """The others' hands, the deck, fireworks, tokens, discards, the last move and all hints."""
        seats, colours, ranks, hand, *tokens = self
        cards, deck, traits = colours * ranks, self.copies().sum(), (colours + 1) * (ranks + 1) - 1
        table = [(seats - 1) * hand * cards, seats + deck - seats * hand, cards, sum(tokens), deck]
        return [*map(int, table), 2 * (seats + hand + 3) + traits, seats * hand * traits]


def _serves(game: pyspiel.Game, spec: Spec) -> bool:
    is_hanabi = game.get_type().short_name == "hanabi"
    return is_hanabi and sum(_Sizes.of(game).parts()) == spec.info_state_size


class Hints(PreparedNetwork, Residual):
    """It knows no colour by name but those of the last move, so one colour teaches all."""

    copies: Tensor
    of_discard: Tensor
    up_to: Tensor
    of_rank: Tensor

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128, depth: int = 1) -> None:
        if not _serves(game, spec):
            raise UsageError("this network reads only the default tensor of hanabi")
        sizes = _Sizes.of(game)
        (seats, colours, ranks, hand, *_), copies = sizes, sizes.copies()
        _, deck, _, tokens, _, last, _ = sizes.parts()
        facts = 4 + ranks
        inputs = hand * ((2 * seats - 1) * facts + 2 * seats) + facts + deck + tokens + last
        outputs = spec.num_actions + 2 * (seats - 1) * hand
        inner = dataclasses.replace(spec, info_state_size=inputs + ranks, num_actions=outputs)
        super().__init__(inner, width, depth)
        self._sizes, self._parts = sizes, sizes.parts()
        tables = {
            "copies": copies,
            "of_discard": np.eye(len(copies)).repeat(copies, axis=0),
            "up_to": np.kron(np.eye(colours), np.tri(ranks)),
            "of_rank": np.tile(np.eye(ranks), colours),
        }
        with torch.device("cpu"):  # Its weights may be laid out on the slow device "meta".
            for name, table in tables.items():
                self.register_buffer(name, torch.tensor(table).float(), persistent=False)

    def facts(self, fireworks: Tensor, discards: Tensor) -> tuple[Tensor, Tensor]:
        """[B, 4 + ranks, cards]: whether a card can be played now, or next, or never, whether it
        is the last of its kind, and its rank. Then the copies that are still to be used."""
        played, kept = fireworks @ self.up_to, self.copies - discards @ self.of_discard
        gaps = (1 - played) @ self.up_to.T
        is_useless = (played + (1 - kept).relu() @ self.up_to.T).clamp(max=1)
        facts = [(gaps == 1) * kept.sign(), gaps == 2, is_useless, (kept == 1) * (1 - is_useless)]
        ranks = self.of_rank.expand(played.shape[0], -1, -1)
        return torch.cat([torch.stack([x.to(played) for x in facts], 1), ranks], 1), kept - played

    def prepare(self, info_state: Tensor, players: Tensor, *past: Tensor) -> Tensor:
        seats, colours, ranks, hand, *_ = self._sizes
        hands, deck, fireworks, tokens, discards, last, hints = info_state.split(self._parts, 1)
        hands, hints = (
            hands.unflatten(1, (-1, colours * ranks)),
            hints.unflatten(1, (seats * hand, -1)),
        )
        facts, unused = self.facts(fireworks, discards)
        possible, named = hints[..., : colours * ranks], hints[..., colours * ranks :]
        own = possible[:, :hand] * (unused - hands.sum(dim=1))[:, None]
        slots = torch.cat([hands, own, possible[:, hand:] * unused[:, None], unused[:, None]], 1)
        sums = slots @ facts.mT
        means = sums / sums[..., -ranks:].sum(dim=2, keepdim=True).clamp(min=1)
        were_named = [each.sum(dim=2) for each in named.split([colours, ranks], dim=2)]
        table = [deck, fireworks @ self.of_rank.T, tokens, last]
        return torch.cat([hands.flatten(1), means.flatten(1), *were_named, *table], 1)

    def judge(self, prepared: Tensor, players: Tensor) -> tuple[Tensor, ...]:
        seats, colours, ranks, hand, *_ = self._sizes
        hands, inputs = prepared.tensor_split(self._parts[:1], dim=1)
        outputs, values = Residual.forward(self, inputs, players)
        hinted = [(seats - 1) * each for each in (colours, ranks, 2 * hand)]
        uses, by_colour, by_rank, by_slot = outputs.split([2 * hand, *hinted], dim=1)
        by_card = by_slot.reshape(-1, 2, hand) @ hands.reshape(-1, hand, colours * ranks)
        by_card = by_card.unflatten(2, (colours, ranks))
        by_colour = by_colour + by_card[:, 0].sum(dim=2).view_as(by_colour)
        by_rank = by_rank + by_card[:, 1].sum(dim=1).view_as(by_rank)
        return torch.cat([uses, by_colour, by_rank], dim=1), values


_NETWORK = with_network(
    "hints", width=128, learning_rate=4e-3, max_gradient_norm=0.0, value_weight=300.0
)
TUNING = Tuning(
    ("hanabi",),
    _serves,
    networks={"hints": Hints},
    presets=(Preset("ppo", "signalling", "signalling", lambda spec: _NETWORK),),
)
