"""Reads each game's tensor into the same few facts, with the seats counted from the mover."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from open_spiel_vec._networks.sparse import SetInputs

Suits = list[list[int]]
"""The trumps and then each other suit, with the weakest card first."""
Parameters = Mapping[str, Any]


class Reading(NamedTuple):
    contract: Tensor
    """int64 [B], which of the game's ways to order the cards holds."""
    hand: Tensor
    known: Tensor
    """[B, C], the other cards whose place the mover knows."""
    tricks: Tensor
    """int64 [B, T, P], each seat's card plus 1, or 0. The mover has none only in the open trick."""
    leads: Tensor
    """int64 [B, T], likewise. It is 0 where the tensor does not say which card led."""
    facts: list[Tensor]


def _number(planes: Tensor) -> Tensor:
    """The place of the entry that is set, plus 1, or 0."""
    places = torch.arange(1, planes.shape[-1] + 1).to(planes)
    rows = planes[..., None, :].flatten(1, -2)  # With any other shape, torch would copy them.
    return (rows @ places.expand(rows.shape[0], -1)[..., None]).view(planes.shape[:-1]).long()


def shortened(views: Tensor | SetInputs, size: int, rows: int, deck: int) -> Tensor:
    """Each of the tensor's last rows of cards becomes one entry: its card plus 1, or 0."""
    kept = size - rows * deck
    if isinstance(views, Tensor):
        cards = [_number(views[:, kept:].unflatten(1, (rows, deck))).to(views)] if rows else []
        return torch.cat([views[:, :kept], *cards], dim=1)
    inputs, offsets = (each.numpy() for each in views.by_row)
    later = np.arange(inputs.max() + 1) - kept
    places = np.where(later < 0, later, np.minimum(later // deck, rows)) + kept
    values = np.where(later < 0, 1, later % deck + 1).astype(np.float32)
    short = np.zeros((len(offsets) - 1, kept + rows + 1), np.float32)  # The last takes the seat.
    starts = np.arange(0, short.size, short.shape[1]).repeat(np.diff(offsets))
    short.ravel()[starts + places.take(inputs)] = values.take(inputs)
    return torch.from_numpy(short[:, :-1])


def _from_mover(by_seat: Tensor, players: Tensor) -> Tensor:
    """Turns the last axis of [B, N, P]."""
    seats = torch.arange(count := by_seat.shape[2], device=players.device)
    return by_seat.gather(2, ((seats + players[:, None, None]) % count).expand_as(by_seat))


def _counts(counts: Tensor, low: int, high: int) -> list[Tensor]:
    """As sizes, and as one entry for each value."""
    return [counts / 4, one_hot(counts.long().clamp(low, high) - low, high - low + 1)]


def _leads(cards: Tensor) -> Tensor:
    return cards.gather(2, cards.sign().argmax(dim=2, keepdim=True))[..., 0]


def recalled(seen: Reading, kept: Tensor, points: tuple[int, ...]) -> Reading:
    """`seen` has the open trick and the last. `kept` [B, T, P + 1] has all, with their leads."""
    count = kept.shape[1]
    now = (count - seen.hand.sum(dim=1, keepdim=True)).clamp(min=0)
    ages = (now - torch.arange(count, device=kept.device))[..., None]
    tricks = seen.tricks[:, :1].where(ages == 0, kept[..., :-1])
    tricks = seen.tricks[:, -1:].where((ages == 1) & (seen.tricks.shape[1] > 1), tricks)
    # A trick that was empty when the mover last saw it began with the mover's card.
    leads, facts = kept[..., -1].where(kept[..., -1] > 0, _leads(tricks)), seen.facts
    if points:  # Whoever leads a trick took the one before.
        worth = seen.hand.new_tensor((0, *points))[tricks].sum(dim=2, keepdim=True) / 30
        leaders = one_hot((tricks == leads[..., None]).long().argmax(dim=2), tricks.shape[2])
        taken = (leaders[:, 1:] * (worth * (ages > 0))[:, :-1]).sum(dim=1)
        facts = [*facts, taken, (worth * (ages == 0)).sum(dim=1)]
    return seen._replace(tricks=tricks, leads=leads, facts=facts)


def _history(rows: Tensor, players: Tensor, seats: int) -> tuple[Tensor, Tensor]:
    """Each trick has a row for each seat, and again for all but the last, from its leader's on."""
    cards = rows.unflatten(1, (-1, 2 * seats - 1)).long()
    by_seat = cards[..., :seats] + torch.nn.functional.pad(cards[..., seats:], (0, 1))
    return _from_mover(by_seat, players), _leads(cards)


def _with_trumps(trumps: list[int], suits: Suits) -> Suits:
    others = [[card for card in suit if card not in trumps] for suit in suits]
    return [trumps, *sorted(others, key=len, reverse=True)]


def _by_rank(suits: int, ranks: int) -> Suits:
    return [list(range(suit, suits * ranks, suits)) for suit in range(suits)]


def _oh_hell_contracts(given: Parameters) -> list[Suits]:
    suits = _by_rank(given["num_suits"], given["num_cards_per_suit"])
    return [_with_trumps(each, suits) for each in suits]


def _oh_hell_tricks(given: Parameters) -> int:
    most = (given["num_suits"] * given["num_cards_per_suit"] - 1) // given["players"]
    return int(given["num_tricks_fixed"] if given["num_tricks_fixed"] > 0 else most)


def _oh_hell(views: Tensor, players: Tensor, given: Parameters) -> Reading:
    seats, deck = given["players"], given["num_suits"] * given["num_cards_per_suit"]
    most = _oh_hell_tricks(given)
    sizes = [most + seats, deck, deck, deck, seats * (most + 2), seats * most]
    _, upcard, _, hand, bids, won, rows = views.split([*sizes, views.shape[1] - sum(sizes)], dim=1)
    counts = _number(bids.unflatten(1, (seats, -1))) - 2, won.unflatten(1, (seats, -1)).sum(dim=2)
    bids, won = _from_mover(torch.stack(counts, dim=1), players).unbind(1)
    has_bid, left = bids >= 0, hand.sum(dim=1, keepdim=True)
    wanted = (bids - won) * has_bid
    spare = left - wanted.clamp(min=0).sum(dim=1, keepdim=True)
    facts = [
        has_bid,
        won / 4,
        *_counts(wanted, -1, 4),
        *_counts(left, 1, 8),
        *_counts(spare, -2, 2),
    ]
    trumps = upcard.argmax(dim=1) % given["num_suits"]
    return Reading(trumps, hand, upcard, *_history(rows, players, seats), facts)


def _hearts_contracts(given: Parameters) -> list[Suits]:
    return [_with_trumps([], _by_rank(4, 13))]


def _hearts(views: Tensor, players: Tensor, given: Parameters) -> Reading:
    way, _, passed, got, hand, points, rows = views.split([4, *[52] * 4, 144, 91], dim=1)
    points = _from_mover(points.unflatten(1, (1, 4, 36)).sum(dim=3) - 10, players)
    is_passing = (way[:, :1] == 0) & (got.sum(dim=1, keepdim=True) == 0)
    facts = [way, is_passing, passed, points / 13, points > 0, *_counts(hand.sum(dim=1), 1, 13)]
    known = passed * is_passing
    return Reading(players * 0, hand, known, *_history(rows, players, 4), facts)


def _euchre_contracts(given: Parameters) -> list[Suits]:
    suits = _by_rank(4, 6)  # Each suit's jack is its third card.
    trumps = [[*x[:2], *x[3:], y[2], x[2]] for x, y in zip(suits, suits[::-1], strict=True)]
    return [_with_trumps(each, suits) for each in (*trumps, [])]


def _euchre(views: Tensor, players: Tensor, given: Parameters) -> Reading:
    dealer, upcard, bids, alone, hand, rows = views.split([4, 24, 40, 3, 24, 35], dim=1)
    # A pass is marked where the next bid of clubs would be. Until a bid, both defenders are alone.
    bids, is_open = bids.unflatten(1, (8, 5)), alone[:, 1] * alone[:, 2] > 0
    passes, turned = bids[:, 1:, 0].sum(dim=1).long(), upcard.argmax(dim=1)
    named = _number(bids.sum(dim=1)[:, 1:4])
    contract = (turned % 4).where(passes < 4, named.where(~is_open, 4))
    dealer = (dealer.argmax(dim=1) - players) % 4
    places = [one_hot(dealer, 4), one_hot((dealer + 1 + passes) % 4, 4), one_hot(passes, 8)]
    facts = [*places, alone, upcard, one_hot(turned // 4, 6), *_counts(hand.sum(dim=1), 1, 6)]
    known = upcard * (passes >= 4)[:, None]
    return Reading(contract, hand, known, *_history(rows, players, 4), facts)


def _spades_contracts(given: Parameters) -> list[Suits]:
    suits = [list(range(first, first + 13)) for first in range(0, 52, 13)]
    return [_with_trumps(suits[3], suits)]


def _spades(views: Tensor, players: Tensor, given: Parameters) -> Reading:
    phase, bids, hand, rows, won = views.split([2, 56, 52, views.shape[1] - 162, 52], dim=1)
    counts = _number(bids.unflatten(1, (4, 14))) - 1, won.unflatten(1, (4, 13)).argmax(dim=2)
    bids, won = _from_mover(torch.stack(counts, dim=1), players).unbind(1)
    wanted = (bids.clamp(min=0) - won).unflatten(1, (2, 2)).sum(dim=1)
    facts = [phase, won / 4, won == 0, *_counts(bids, -1, 5), *_counts(wanted, 0, 5)]
    tricks = _number(rows.unflatten(1, (-1, 4, 52))[:, :2])
    facts += _counts(hand.sum(dim=1), 1, 13)
    return Reading(players * 0, hand, hand * 0, tricks, tricks[..., 0] * 0, facts)


def _skat_contracts(given: Parameters) -> list[Suits]:
    """By the bids: none yet, a suit, grand and null."""
    suits, jacks = [list(range(first, first + 8)) for first in range(0, 32, 8)], [7, 15, 23, 31]
    grand, games = _with_trumps(jacks, suits), [_with_trumps(x[:7] + jacks, suits) for x in suits]
    null = [[], *([suit[rank] for rank in (0, 1, 2, 5, 7, 3, 4, 6)] for suit in suits)]
    return [grand, *games, grand, null]


def _skat(views: Tensor, players: Tensor, given: Parameters) -> Reading:
    _, phase, hand, bids, soloist, skat, _, rows = views.split([3, 3, 32, 21, 3, 32, 7, 198], dim=1)
    rows = rows.unflatten(1, (2, 99))  # The open trick and the last, each in the order of play.
    cards = _number(rows[..., 3:].unflatten(2, (3, 32)))
    places = torch.arange(3, device=views.device) - rows[..., :3].argmax(dim=2, keepdim=True)
    tricks = _from_mover(cards.gather(2, places % 3), players)
    facts = [phase, _from_mover(soloist[:, None], players), one_hot(players, 3)]
    facts += _counts(hand.sum(dim=1), 1, 12)
    contract = bids.unflatten(1, (3, 7)).argmax(dim=2).amax(dim=1)
    return Reading(contract, hand, skat, tricks, cards[..., 0], facts)


class Game(NamedTuple):
    tensor: str
    read: Callable[..., Reading]
    contracts: Callable[[Parameters], list[Suits]]
    listed_tricks: Callable[[Parameters], int] = lambda given: 0
    """How many stand at the tensor's end as `_history` has them. `read` gets those shortened."""
    taken_up: int = 0
    """The cards that a seat may hold beyond an equal share of the deck."""
    forgets: bool = False
    """Its tensor shows only the last tricks."""
    points: tuple[int, ...] = ()
    """What each card is worth, if the tensor does not show the score."""


_SKAT = (0, 0, 0, 3, 4, 10, 11, 2) * 4
GAMES = {
    "euchre": Game("information_state", _euchre, _euchre_contracts, lambda given: 5),
    "hearts": Game("information_state", _hearts, _hearts_contracts, lambda given: 13),
    "oh_hell": Game("information_state", _oh_hell, _oh_hell_contracts, _oh_hell_tricks),
    "skat": Game("observation", _skat, _skat_contracts, taken_up=2, forgets=True, points=_SKAT),
    "spades": Game("observation", _spades, _spades_contracts, forgets=True),
}
