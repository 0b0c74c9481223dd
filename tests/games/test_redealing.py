"""The kernels deal anew what a seat cannot know."""

import collections
import contextlib
import itertools

import pyspiel
import pytest
import redealing

SMALL_POKER = "universal_poker(numPlayers=3,blind=1 1 1,stack=9 9 9,numRanks=3,numSuits=2)"
SMALL_HANABI = "hanabi(colors=2,ranks=2,hand_size=2,players=2)"


def plays_safe(state, rng):
    """Random players of hanabi lose their lives before the deck runs low."""
    actions = state.legal_actions()
    safe = [a for a in actions if "Play" not in state.action_to_string(a)]
    return rng.choice(safe if safe and rng.random() < 0.95 else actions)


def knocks(state, rng):
    """Random players of gin rummy never come to a showdown."""
    bot = pyspiel.make_simple_gin_rummy_bot(
        state.get_game().get_parameters(), state.current_player()
    )
    actions = state.legal_actions()
    is_showdown = "Phase: Knock" in str(state) or "Phase: Layoff" in str(state)
    return rng.choice(actions) if is_showdown else bot.step(state)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("kuhn_poker", {"episodes": 10}),
        ("leduc_poker", {"episodes": 10}),
        ("liars_dice(numdice=2)", {"episodes": 10}),
        (SMALL_POKER, {"episodes": 10}),
        ("universal_poker(numHoleCards=2,numRanks=13,numSuits=4)", {"episodes": 10}),
        ("hanabi(players=3)", {"episodes": 1, "choose": plays_safe, "every": 5}),
        ("hanabi(colors=2)", {"episodes": 2, "choose": plays_safe}),
        ("gin_rummy", {"episodes": 1, "every": 5}),
        ("gin_rummy", {"episodes": 4, "choose": knocks}),
    ],
)
def test_a_redeal_fits_all_that_the_seat_saw_and_uses_nothing_else(game, options):
    redealing.check_redeals(game, **options)


@pytest.mark.parametrize(
    "game", ["kuhn_poker", "leduc_poker", "liars_dice(numdice=2,dice_sides=3)", SMALL_POKER]
)
def test_worlds_come_as_often_as_by_chance(game):
    redealing.check_distribution(game, episodes=2)


def test_hands_in_hanabi_come_as_often_as_by_chance():
    redealing.check_distribution(SMALL_HANABI, episodes=2, every=2)


def test_each_unseen_card_of_gin_rummy_is_as_likely_to_be_the_rivals():
    game = pyspiel.load_game("gin_rummy")
    state = list(redealing.decisions(game, 1))[30]
    rival, counts = 1 - state.current_player(), collections.Counter()
    for history in redealing.redealt_histories(state, range(500)):
        counts.update(redealing.played(game, history).hands()[rival])
    known = {card for card, count in counts.items() if count == 500}
    assert known == set(state.known_cards()[rival])
    unseen = len(state.hands()[rival]) - len(known) + state.stock_size()
    expected = 500 * (len(state.hands()[rival]) - len(known)) / unseen
    assert len(counts) == len(known) + unseen
    assert all(abs(counts[card] - expected) < 4 * expected**0.5 for card in counts.keys() - known)


def deadwoods_like(state, hidden):
    """Gives the knocker all other unseen cards in turn, and keeps those that pyspiel allows."""
    player, history, found = state.current_player(), state.history(), set()
    dealt = {move.action for move in state.full_history() if move.player < 0}
    known = redealing.knowledge(state, player)
    for cards in itertools.combinations(sorted(set(range(52)) - dealt | hidden), len(hidden)):
        swaps = dict(zip(hidden, cards, strict=True))
        with contextlib.suppress(AssertionError):
            other = redealing.played(state.get_game(), [swaps.get(x, x) for x in history])
            if redealing.knowledge(other, player) == known:
                found.add(frozenset(other.hands()[1 - player]))
    return found


@pytest.mark.long
def test_a_knockers_deadwood_in_gin_rummy_comes_as_enumeration_has_it():
    game = pyspiel.load_game("gin_rummy")
    for state in redealing.decisions(game, 100, knocks):
        rival = 1 - state.current_player()
        hidden = set(state.hands()[rival]) - set(state.known_cards()[rival])
        if "Phase: Layoff" in str(state) and len(hidden) == 2:
            break
    worlds = deadwoods_like(state, hidden)
    histories = redealing.redealt_histories(state, range(20 * len(worlds)))
    hands = (redealing.played(game, history).hands()[rival] for history in histories)
    assert len(worlds) > 5
    redealing.assert_fits(collections.Counter(map(frozenset, hands)), collections.Counter(worlds))
