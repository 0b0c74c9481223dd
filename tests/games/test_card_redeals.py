"""The kernels of games/kernels/cards deal anew what a seat cannot know."""

import collections
import contextlib
import itertools
import math

import numpy as np
import pyspiel
import pytest
import redealing
from helpers import BRIDGE_PLAYED_OUT, needs_build

pytestmark = [needs_build, pytest.mark.sanitized]
HOUSE_HEARTS = "hearts(can_lead_any_club=true,can_lead_hearts_instead_of_qs=true)"


def passes_often(state, rng):
    return state.legal_actions()[0] if rng.random() < 0.5 else rng.choice(state.legal_actions())


@pytest.mark.parametrize(
    ("game", "episodes", "every"),
    [
        *(("hearts", 4, 3), (HOUSE_HEARTS, 2, 3), ("oh_hell", 2, 2), ("oh_hell(players=7)", 2, 2)),
        *(("euchre", 3, 1), ("euchre(allow_lone_defender=true)", 3, 1), ("spades", 1, 3)),
        *(("skat", 3, 2), ("dou_dizhu", 3, 7), (BRIDGE_PLAYED_OUT, 1, 2)),
    ],
)
def test_a_redeal_fits_all_that_the_seat_saw_and_uses_nothing_else(game, episodes, every):
    redealing.check_redeals(game, episodes, passes_often, every)


def hands_of(state, field):
    seats = range(state.num_players())
    return tuple(tuple(np.flatnonzero(redealing.view(state, seat)[field])) for seat in seats)


def arrangements(cards, sizes):
    if not sizes:
        yield ()
        return
    for pile in itertools.combinations(cards, sizes[0]):
        for rest in arrangements([card for card in cards if card not in pile], sizes[1:]):
            yield pile + rest


def hidden_piles(state, field, cards_played):
    """The cards that the mover has not seen: in each hand, and then in none."""
    hands, player, moves = hands_of(state, field), state.current_player(), state.full_history()
    seen = {*hands[player], *state.history()[-cards_played:]}
    seen.update(move.action for move in moves if move.player == player)
    if state.get_game().get_type().short_name in ("oh_hell", "euchre"):  # The upcard.
        seen.add([move.action for move in moves if move.player < 0][-1])
    aside = set(range(field.stop - field.start)).difference(*hands)
    return [tuple(set(pile) - seen) for pile in [*hands, aside]]


def worlds_like(state, piles, field, preamble):
    """Swaps the hidden cards in every way, and keeps the games that the mover cannot tell apart."""
    cards, player, worlds = sum(piles, ()), state.current_player(), collections.Counter()
    history, known = state.history(), redealing.knowledge(state, player)
    for arranged in arrangements(cards, list(map(len, piles))):
        swaps = dict(zip(cards, arranged, strict=True))
        moves = history[:preamble] + [swaps.get(move, move) for move in history[preamble:]]
        with contextlib.suppress(AssertionError):
            other = redealing.played(state.get_game(), moves)
            if other.current_player() == player and redealing.knowledge(other, player) == known:
                worlds[hands_of(other, field)] += 1
    return worlds


@pytest.mark.parametrize(
    ("game", "field", "preamble", "cards_played"),
    [
        ("hearts", slice(160, 212), 1, 43),
        ("oh_hell(players=4,num_cards_per_suit=4,num_tricks_fixed=3)", slice(39, 55), 2, 7),
        ("oh_hell(num_cards_per_suit=4,num_tricks_fixed=4)", slice(39, 55), 2, 8),
        ("euchre", slice(71, 95), 1, 15),
        ("spades", slice(58, 110), 0, 43),
        ("skat", slice(6, 38), 0, 23),
        (BRIDGE_PLAYED_OUT, slice(25, 77), 0, 39),
    ],
)
def test_hands_come_as_often_as_enumeration_has_them(game, field, preamble, cards_played):
    """It takes the first endgame in which play has ruled out some deals, but left several."""
    game = pyspiel.load_game(game)
    for seed in itertools.count():
        states = list(redealing.decisions(game, 1, seed=seed))
        held = [sum(map(len, hands_of(state, field))) for state in states[-20:]]
        left = {"oh_hell": 12, "euchre": 20, "skat": 30}.get(game.get_type().short_name, 52)
        if left - cards_played not in held:
            continue
        state = states[-20:][held.index(left - cards_played)]
        piles = hidden_piles(state, field, cards_played)
        shares = worlds_like(state, piles, field, preamble)
        ways = math.factorial(sum(map(len, piles))) / math.prod(
            math.factorial(len(p)) for p in piles
        )
        if 4 < len(shares) < min(ways, 40):
            break
    counts = collections.Counter()
    for history in redealing.redealt_histories(state, range(20 * len(shares))):
        counts[hands_of(redealing.played(game, history), field)] += 1
    redealing.assert_fits(counts, shares)


def test_any_card_of_a_hand_in_hearts_may_have_been_passed_to_it():
    deal, passes = list(range(52)), [seat + 4 * i for seat in range(4) for i in range(3)]
    state = redealing.played(pyspiel.load_game("hearts"), [1, *deal, *passes])
    assert state.current_player() == 1  # So it knows nothing of what seat 2 passed to seat 3.
    histories = redealing.redealt_histories(state, range(1_000))
    counts = collections.Counter(card for history in histories for card in history[59:62])
    unseen = [card for card in deal if card % 4 != 1 and card not in passes[:3]]
    redealing.assert_fits(counts, collections.Counter(unseen))


def test_ranks_in_dou_dizhu_come_as_often_as_in_shuffled_decks():
    """Seat 0 was dealt a three face up. It is the landlord, and has led a four."""
    ranks, rng = np.append(np.arange(52) % 13, [13, 14]), np.random.default_rng(0)
    own = [card for card in range(52) if 2 <= card % 13 < 7][:17]
    unseen = [card for card in range(54) if card not in own]
    deal = np.array([unseen[:17], own, unseen[17:34]]).T.flatten()
    state = redealing.played(pyspiel.load_game("dou_dizhu"), [0, *(deal + 51).tolist(), 3, 5])

    def threes_and_fours(hands):
        counts = [np.minimum((hands == rank).sum(-1), 3).tolist() for rank in (0, 1)]
        return collections.Counter(zip(*counts, strict=True))

    hands = rng.permuted(np.tile(ranks[unseen], (200_000, 1)), axis=1)[:, :20]
    shares = threes_and_fours(hands[(hands[:, 0] == 0) & (hands == 1).any(-1)])
    dealt = np.array(redealing.redealt_histories(state, range(2_000)))[:, 1:52] - 51
    others = np.delete(dealt, np.s_[::3], axis=1)
    landlords = np.array([np.setdiff1d(range(54), cards) for cards in others])
    redealing.assert_fits(threes_and_fours(ranks[landlords]), shares)
