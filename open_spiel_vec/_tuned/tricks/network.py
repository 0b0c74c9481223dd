"""One small network scores each card of the hand, by where it stands in its suit and the trick."""

import functools
from collections.abc import Iterable
from typing import cast

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._networks.base import (
    PreparedNetwork,
    ScaledNetwork,
    by_seat,
    hidden_matrices,
    quiet,
    scaled,
)
from open_spiel_vec._tuned.tricks.reading import GAMES, Reading, recalled, shortened


class Tricks(PreparedNetwork, ScaledNetwork):
    """It lays the cards out in a grid of cells, with a row for each suit and the trumps first."""

    cards: Tensor
    """[contracts, cells], each cell's card plus 1, or 0."""
    cells: Tensor
    """[contracts, cards + 1], the reverse. No card lies in the cell past the grid."""
    powers: Tensor
    """[suits + 1, cells + 1], how high each cell stands in a trick that this suit leads."""

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128) -> None:
        super().__init__()
        known = GAMES.get(game.get_type().short_name)
        if known is None or known.tensor != spec.observation_type:
            raise UsageError(f"this network reads only the default tensors of {', '.join(GAMES)}")
        self._read = functools.partial(known.read, given=game.get_parameters())
        contracts = known.contracts(game.get_parameters())
        self.grid = len(contracts[0]), max(len(suit) for each in contracts for suit in each)
        self._deck = sum(map(len, contracts[0]))
        rows = known.listed_tricks(game.get_parameters()) * (2 * spec.num_players - 1)
        self._layout, self.reads_lists = (spec.info_state_size, rows, self._deck), rows > 0
        self._most_held = self._deck // spec.num_players + known.taken_up
        cards = np.zeros((len(contracts), *self.grid), np.int64)
        cells = np.full((len(contracts), self._deck + 1), size := cards[0].size)
        for contract, suits in enumerate(contracts):
            for row, suit in enumerate(suits):
                places = np.arange(self.grid[1] - len(suit), self.grid[1])
                cards[contract, row, places] = numbers = np.array(suit, int) + 1
                cells[contract, numbers] = row * self.grid[1] + places
        leading, suit_of = np.arange(self.grid[0] + 1)[:, None], np.arange(size) // self.grid[1]
        powers = (np.arange(size) + 1 + size * (suit_of == 0)) * (
            (suit_of == leading) | (suit_of == 0)
        )
        with torch.device("cpu"):  # Its weights may be laid out on the slow device "meta".
            self.register_buffer("cards", torch.tensor(cards).flatten(1), persistent=False)
            self.register_buffer("cells", torch.tensor(cells), persistent=False)
            self.register_buffer("powers", pad(torch.tensor(powers).float(), (0, 1)), False)
            nothing = torch.zeros(1, spec.info_state_size), torch.zeros(1, dtype=torch.int64)
            _, of_cards, of_table = self.features(self.read(*nothing))
        self._parts = [self._most_held] * 2 + [of_cards[0].numel(), of_table.shape[1]]
        narrow = max(width // 4, 1)
        self.cell_head = nn.Parameter(torch.zeros(size, narrow))
        self.card_head = scaled(nn.Linear(of_cards.shape[2], narrow, bias=False))
        self.stem = scaled(nn.Linear(of_table.shape[1] + narrow, width))
        self.hidden = scaled(nn.Linear(width, width))
        self.aim = scaled(nn.Linear(width, narrow), 0.3)
        self.merit = scaled(nn.Linear(narrow, narrow, bias=False))
        self.play_head = quiet(nn.Linear(narrow, 1, bias=False), 0.5)
        self.bid_head = quiet(nn.Linear(width, spec.num_actions - self._deck + 1))
        self.value_head = quiet(nn.Linear(width, spec.num_players), 0)

    def muon_parameters(self) -> Iterable[nn.Parameter]:
        return hidden_matrices(self)

    def read(self, info_state: Tensor, players: Tensor) -> Reading:
        return self._read(shortened(info_state, *self._layout), players)

    def features(self, seen: Reading) -> tuple[Tensor, Tensor, Tensor]:
        """The cells [B, H] of the hand, what holds for each of those, and for the whole table."""
        (suits, ranks), seats = self.grid, seen.tricks.shape[2]
        cards, cells = (each.index_select(0, seen.contract) for each in (self.cards, self.cells))
        size, by_seats = suits * ranks, seen.tricks.mT
        played = cells.gather(1, by_seats.flatten(1)).view(by_seats.shape)
        hand = pad(seen.hand, (1, 0)).gather(1, cards)
        unseen = pad(1 - seen.hand.maximum(seen.known), (1, 0)).gather(1, cards)
        unseen = pad(unseen, (0, 1)).scatter(1, played.flatten(1), 0)[:, :size]

        trick = played.where(played[:, :1] == size, size).float().amin(dim=2).long()
        has_played = trick < size
        led = trick.gather(1, has_played.long().argmax(dim=1, keepdim=True)) // ranks

        powers = self.powers.index_select(0, led[:, 0])
        best, winner = powers.gather(1, trick).max(dim=1, keepdim=True)
        beats = (powers[:, :size] - best).clamp_(0, 1)
        # A seat that did not follow a suit has none of it.
        leads = (cells.gather(1, seen.leads) // ranks)[:, None]
        others = played[:, 1:]
        misses = ((others // ranks != leads) & (others < size)).to(hand)
        voids = hand.new_zeros(hand.shape[0], seats - 1, suits + 1)
        voids = voids.scatter_add(2, leads.expand_as(misses), misses)[..., :suits].clamp(max=1)

        # The kinds of facts come first here, since torch is slow along a short last axis.
        is_held, held = hand.topk(self._most_held, dim=1)
        running = torch.stack([unseen, hand]).unflatten(2, self.grid).cumsum(dim=3)
        of_suit, suit = torch.cat([running[..., -1], voids.transpose(0, 1)]), held // ranks
        own_suit = of_suit.gather(2, suit.expand(seats + 1, -1, -1))
        below = running.flatten(2).gather(2, held.expand(2, -1, -1))
        counts = torch.cat([below, own_suit[:2] - below])
        marks = [suit == 0, suit == led, beats.gather(1, held), (held - suit * ranks) / ranks]
        marked = torch.stack([each.to(hand) for each in marks])
        of_cards = torch.cat([counts / 4, 1 / (1 + counts), own_suit[2:], marked]).movedim(0, 2)

        on_table = pad(hand * 0, (0, 1)).scatter(1, trick, 1)
        threats, of_suit = (unseen * beats).sum(dim=1), of_suit.movedim(0, 2)
        of_table = [hand, unseen, on_table, of_suit / 4, has_played, one_hot(winner, seats)]
        of_table += [1 / (1 + threats), one_hot(led, suits + 1), best > size, *seen.facts]
        of_table.append(one_hot(seen.contract, len(self.cards)))
        flat = [each[..., None].flatten(1).to(hand) for each in of_table]
        return held.where(is_held > 0, size), of_cards, torch.cat(flat, dim=1)

    def prepare(self, info_state: Tensor, players: Tensor, *past: Tensor) -> Tensor:
        seen = self.read(info_state, players, *past)
        held, of_cards, of_table = self.features(seen)
        numbers = pad(self.cards, (0, 1)).index_select(0, seen.contract).gather(1, held)
        kept = [torch.cat([seen.tricks, seen.leads[..., None]], dim=2)] if past else []
        parts = held, numbers, of_cards, of_table, *kept
        return torch.cat([each.flatten(1).to(of_table) for each in parts], dim=1)

    def judge(self, prepared: Tensor, players: Tensor) -> tuple[Tensor, ...]:
        held, numbers, of_cards, of_table, kept = prepared.split(
            [*self._parts, self.memory_size], 1
        )
        of_cells = pad(self.cell_head, (0, 0, 0, 1), value=-1e4)  # It silences an empty place.
        cards = nn.functional.embedding(held.long().flatten(), of_cells)
        weight = cast(Tensor, self.card_head.weight)
        cards = cards.addmm_(of_cards.reshape(-1, weight.shape[1]), weight.T).relu_()
        cards = cards.view(*held.shape, -1)
        # In two parts, since only the second needs a gradient for its inputs.
        first, second = cast(Tensor, self.stem.weight).tensor_split([of_table.shape[1]], dim=1)
        table = torch.addmm(cast(Tensor, self.stem.bias), of_table, first.T)
        table = table.addmm_(cards.sum(dim=1), second.T, alpha=1 / 4).relu_()
        table = table + self.hidden(table).relu_()
        scores = self.play_head(self.merit(cards).add_(self.aim(table)[:, None]).relu_())
        logits = scores.new_zeros(held.shape[0], self._deck + 1)
        logits = logits.scatter(1, numbers.long(), scores[..., 0])[:, 1:]
        logits = torch.cat([logits, self.bid_head(table)[:, 1:]], dim=1)
        values = by_seat(self.value_head(table) * self.unit, players)
        return (logits, values, kept) if self.memory_size else (logits, values)


class CountingTricks(Tricks):
    """For a tensor that shows only the last tricks. Its memory holds each trick and its lead."""

    learns_memory, memory_size = False, 1  # The game decides the true size.

    def __init__(self, spec: Spec, game: pyspiel.Game, width: int = 128) -> None:
        if (known := GAMES.get(game.get_type().short_name)) is None or not known.forgets:
            raise UsageError("this network serves only skat and spades")
        self._points = known.points
        super().__init__(spec, game, width)
        self.memory_size = self._deck // spec.num_players * (spec.num_players + 1)

    def read(self, info_state: Tensor, players: Tensor, memory: Tensor | None = None) -> Reading:
        seen = super().read(info_state, players)
        seats = seen.tricks.shape[2]
        shape = info_state.shape[0], self._deck // seats, seats + 1
        kept = info_state.new_zeros(shape) if memory is None else memory.reshape(shape)
        return recalled(seen, kept.long(), self._points)
