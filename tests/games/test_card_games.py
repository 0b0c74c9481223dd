"""The card games' kernels beside pyspiel, steered into what random play seldom reaches."""

import numpy as np
import pyspiel
import pytest
from exactness import compare, played_by
from helpers import BRIDGE_PLAYED_OUT, NEXT_ENGINE, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
HOUSE_HEARTS = (
    "hearts(can_lead_any_club=true,jd_bonus=true,avoid_all_tricks_bonus=true,"
    "qs_breaks_hearts=false,can_lead_hearts_instead_of_qs=true,no_pts_on_first_trick=false)"
)


def bridge_with(parameters):
    return f"{BRIDGE_PLAYED_OUT[:-1]},{parameters})"


def after(game, moves):
    state = pyspiel.load_game(game).new_initial_state()
    for move in moves:
        state.apply_action(int(move))
    return state


def endings(game, starts, choose=None):
    """Plays each start to its end beside the oracle, and gives the last states."""
    options = {"engine": "kernel", "autoreset": "disabled", "players": "all"}
    env, oracle = followed(game, len(starts), **options)
    batch, rng = oracle.reset(states=starts), np.random.default_rng(0)
    assert set(played_by(env)) == {"kernel"}
    while (batch.current_player >= 0).any():
        actions = batch.sample_actions(rng)
        for i, episode in oracle.episodes.items() if choose else ():
            if not episode.state.is_terminal():
                actions[i] = choose(episode.state, rng)
        batch = oracle.step(actions)
    return [episode.state for episode in oracle.episodes.values()]


def returns_of(states):
    return {tuple(state.returns()) for state in states}


@pytest.mark.parametrize(
    "game",
    [
        *("hearts", HOUSE_HEARTS, "hearts(pass_cards=false,must_break_hearts=false)"),
        *("oh_hell", "oh_hell(players=7,off_bid_penalty=true,points_per_trick=3)"),
        *("oh_hell(players=4,num_suits=3,num_tricks_fixed=9)", "oh_hell(num_suits=1)"),
        *("euchre", "euchre(allow_lone_defender=true,stick_the_dealer=false)"),
        *("spades", "spades(num_tricks=14,win_threshold=50,mercy_threshold=-100)"),
        "spades(num_tricks=1,use_mercy_rule=false,mercy_threshold=0,win_threshold=-80)",
        *(
            "skat",
            "dou_dizhu",
            BRIDGE_PLAYED_OUT,
            bridge_with("num_tricks_in_observation=14,dealer=2"),
        ),
        bridge_with("dealer=1,dealer_vul=true,num_tricks_in_observation=1"),
    ],
)
def test_random_play_matches(game):
    assert len(compare(game, 640, num_envs=4, packed="(" in game)) > 1


@pytest.mark.parametrize("game", ["hearts(pass_cards=false)", "oh_hell", "skat", "dou_dizhu"])
def test_a_seed_deals_as_on_the_bridge(game):
    kernel, bridge = (osv.make(game, 4, engine=name, seed=0) for name in ("kernel", NEXT_ENGINE))
    assert run_of(kernel, 100) == run_of(bridge, 100)


def test_shooting_the_moon_and_taking_no_trick():
    def choose(state, rng):
        return state.legal_actions()[-1 if state.current_player() == 0 else 0]

    rng = np.random.default_rng(0)
    # Seat 0 holds the highest cards, or most of them.
    deals = [np.argsort(np.arange(52) + rng.normal(0, 8, 52))[::-1] for _ in range(8)]
    deals = [[0, *deal.reshape(4, 13).T.flat] for deal in deals]
    plain, house = (
        returns_of(endings(game, [after(game, deal) for deal in deals], choose))
        for game in ("hearts", HOUSE_HEARTS)
    )
    assert (26, 0, 0, 0) in plain
    assert (36, 0, 0, 0) in house and any(31 in returns for returns in house)


@pytest.mark.parametrize("game", ["hearts", HOUSE_HEARTS])
def test_hands_of_nothing_but_points(game):
    points = [*range(2, 50, 4), 43]
    others = [card for card in range(52) if card not in points]
    rng = np.random.default_rng(0)
    deals = [np.append(points, rng.permutation(others)).reshape(4, 13).T.flat for _ in range(8)]
    assert len(returns_of(endings(game, [after(game, [0, *deal]) for deal in deals]))) > 1


def test_euchre_alone_and_passed_out():
    def choose(state, rng):
        legal = state.legal_actions()
        return 24 if 24 in legal and rng.random() < 0.8 else legal[-1] if legal[0] < 24 else None

    game = "euchre(allow_lone_defender=true,stick_the_dealer=false)"
    assert compare(game, 4_000, num_envs=8, choose=choose).keys() == {0, 1, -1, 2, -2, 4, -4}
    assert 0 not in compare("euchre", 800, num_envs=8, choose=choose)


def test_nil_bids_and_bags():
    game, rng = "spades(win_threshold=200,mercy_threshold=-200)", np.random.default_rng(0)
    one_suit_each = np.arange(52).reshape(4, 13)[::-1].T.flatten()  # Seat 0 takes every trick.
    bids = [(13, 0, 0, 0), (1, 0, 0, 1), (0, 13, 13, 0), (3, 7, 1, 6)]
    starts = [after(game, [*one_suit_each, *np.add(each, 52)]) for each in bids]
    assert returns_of(endings(game, starts)) == {
        (430, 200) * 2,
        (22, 90) * 2,
        (30, -30) * 2,
        (49, -130) * 2,
    }
    starts = [after(game, [*rng.permutation(52), 52, 55, 65, 55]) for _ in range(4)]
    assert any(returns[0] < -300 for returns in returns_of(endings(game, starts)))


def test_null_games_and_a_passed_out_hand_of_skat():
    lowest = [card for card in range(32) if card % 8 < 3]
    others = [card for card in range(32) if card not in lowest]
    places = [*range(3), *range(9, 15), *range(23, 26)]  # Seat 0's, and the skat's.
    deal = [(lowest if place in places else others).pop() for place in range(32)]
    auctions = [[38], [38], [32, 38], [32, 32, 38], [32, 32, 32]]
    starts = [after("skat", [*deal, *auction]) for auction in auctions]
    starts[-1] = after("skat", [*deal, 32, 32])

    def choose(state, rng):
        return state.legal_actions()[0]

    won, lost = (0.25, -0.125, -0.125), (0.125, -0.25, 0.125)
    assert returns_of(endings("skat", starts, choose)) >= {won, lost, (0, 0, 0)}


def clumped_dou_dizhu(rng, spread):
    """A deal in which like and neighbouring ranks tend to share a hand, and a bid of three."""
    ranks = np.append(np.arange(52) % 13, [13, 14])
    order = np.argsort((ranks + rng.integers(15) + rng.normal(0, spread, 54)) % 15)
    hands = order[3:].reshape(3, 17)
    return after("dou_dizhu", [0, *(hands.T.flatten() + 51), 3])


def airplane_deal(rng, length, kicker_copies):
    """The landlord holds a run of trios and kickers enough for it."""
    ranks = np.roll(range(13), -rng.integers(13 - length))
    held = [rank + 13 * suit for rank in ranks[:length] for suit in range(3)]
    held += [rank + 13 * suit for rank in ranks[-length:] for suit in range(kicker_copies)]
    order = [*held, *rng.permutation(np.setdiff1d(range(54), held))]
    return after("dou_dizhu", [0, *(np.reshape(order[3:], (3, 17)).T.flatten() + 51), 3])


def test_airplanes_bombs_and_springs():
    seen = []

    def choose(state, rng):
        legal = state.legal_actions()
        seen.extend(legal)
        return legal[-1] if rng.random() < 0.2 else rng.choice(legal)

    rng = np.random.default_rng(0)
    starts = [clumped_dou_dizhu(rng, spread) for spread in [0.1, 0.5, 1, 2] * 6]
    starts[:0] = [airplane_deal(rng, *shape) for shape in [(5, 1), (4, 2), (6, 0)]]
    stakes = {abs(state.returns()[1]) for state in endings("dou_dizhu", starts, choose)}
    firsts = [471, 516, 1484, 4784, 12128, 23104, 23709, 24909, 26043, 26056, 26057]
    assert np.histogram(seen, firsts)[0].all() and len(stakes) > 3

    def lets_one_side_play(state, rng):
        legal, is_quiet = state.legal_actions(), state.current_player() != state.history()[1] % 3
        return legal[0] if is_quiet or len(state.history()) == 53 else legal[min(1, len(legal) - 1)]

    sprung = endings("dou_dizhu", starts[-8:], lets_one_side_play)
    assert returns_of(sprung) >= {(12, -6, -6), (-12, 6, 6)}
    passed_out = endings("dou_dizhu", [after("dou_dizhu", [0, *range(51, 102)])], lambda *_: 0)
    assert returns_of(passed_out) == {(0, 0, 0)}


@pytest.mark.parametrize("game", [BRIDGE_PLAYED_OUT, bridge_with("dealer=3,non_dealer_vul=true")])
def test_contracts_are_made_doubled_and_passed_out(game):
    rng, starts = np.random.default_rng(0), []
    while len(starts) < 24:
        # Seats 0 and 2 hold most of the high cards.
        order = np.argsort(np.arange(52) + rng.normal(0, rng.choice([1, 20]), 52))
        hands = [*rng.permutation(order[26:]).reshape(2, 13), *order[:26].reshape(2, 13)]
        state = after(game, np.array(hands)[[0, 2, 1, 3]].T.flat)
        auction = [52] * state.current_player() + [rng.integers(55, 90), 53, 54][: rng.integers(4)]
        starts.append(after(game, state.history() + auction[:4]))

    def choose(state, rng):
        return 52 if 52 in state.legal_actions() else rng.choice(state.legal_actions())

    scores = {returns[0] for returns in returns_of(endings(game, starts, choose))}
    assert 0 in scores and max(scores) > 1_300 and len(scores) > 12


def test_starts_that_their_moves_do_not_describe_leave_the_kernel():
    with_bags, out_of_turn = after("spades", range(52)), after("spades", range(52))
    with_bags.set_current_scores([9, 9])
    out_of_turn.set_current_player(2)
    board = pyspiel.load_game(BRIDGE_PLAYED_OUT).new_initial_state(0, 8)  # West deals.
    for state in (with_bags, out_of_turn, board):
        env = osv.make(state.get_game(), backend="inline")
        assert env.reset(states=[state]).current_player[0] == state.current_player()
        assert played_by(env) == ["python"]


@pytest.mark.parametrize("game", ["bridge", "spades(num_tricks=21)", bridge_with("dealer=4")])
def test_other_parameters_go_to_the_bridge(game):
    with pytest.raises(osv.UnsupportedGameError, match="no kernel"):
        osv.make(game, engine="kernel")
