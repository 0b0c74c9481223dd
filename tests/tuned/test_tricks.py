"""What the network for trick-taking games reads from a tensor, against pyspiel's own play."""

import random

import numpy as np
import pyspiel
import pytest
from training import torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks.sparse import SetInputs
from open_spiel_vec._runs import building
from open_spiel_vec._tuned.tricks import CountingTricks, Tricks
from open_spiel_vec.cli import main

GAMES = [
    "euchre",
    "euchre(stick_the_dealer=false)",
    "hearts",
    "hearts(jd_bonus=true)",
    "oh_hell",
    "oh_hell(players=5,num_suits=3,num_cards_per_suit=7,num_tricks_fixed=3)",
    "skat",
    "spades",
    "spades(num_tricks=13)",
]
FOLLOWS, BEATS, FIRST_VOID = -3, -2, 8


class Reader:
    def __init__(self, name):
        self.game, spec = pyspiel.load_game(name), osv.make(name).spec
        self.network = building.build(Tricks, spec, self.game, {}, 0)
        self._tensor = f"{spec.observation_type}_tensor"

    def view(self, state, seat):
        return torch.tensor([getattr(state, self._tensor)(seat)]), torch.tensor([seat])

    def hand(self, state, seat):
        """Each card's features, and the cards of each suit."""
        seen = self.network.read(*self.view(state, seat))
        held, of_cards, _ = self.network.features(seen)
        cards = [*(self.network.cards[seen.contract[0]] - 1).tolist(), -1]
        return {cards[x]: row for x, row in zip(held[0], of_cards[0], strict=True) if cards[x] >= 0}

    def plays(self, deals):
        """Each state in which a card is played to a trick, with that card."""
        luck, deck = random.Random(0), self.network.cells.shape[1] - 1
        for _ in range(deals):
            state = self.game.new_initial_state()
            while not state.is_terminal():
                action = luck.choice(state.legal_actions())
                after = state.child(action)
                if state.is_player_node() and action < deck and not after.is_terminal():
                    seat = state.current_player()
                    played = [self.network.read(*self.view(x, seat)).tricks for x in (state, after)]
                    if not played[0].equal(played[1]):
                        yield state, action, played[0][0]
                state = after


@pytest.mark.parametrize("name", GAMES)
def test_it_knows_which_cards_follow_suit_and_which_take_the_trick(name):
    reader, followed, taken = Reader(name), 0, set()
    # Two bowers in a trick are rare, and so is a null game.
    for state, _, tricks in reader.plays(deals=150 if name in ("euchre", "skat") else 12):
        seat, legal = state.current_player(), state.legal_actions()
        hand = reader.hand(state, seat)
        assert set(legal) <= hand.keys()
        if followers := sorted(x for x, row in hand.items() if row[FOLLOWS]):
            assert followers == legal
            followed += 1
        if any((trick[0] == 0) & trick[1:].all() for trick in tricks):  # It plays last.
            for card in (x for x in legal if not state.child(x).is_terminal()):
                taken.add(wins := state.child(card).current_player() == seat)
                assert hand[card][BEATS] == wins
    assert followed > 10 and taken == {False, True}


@pytest.mark.parametrize("name", ["hearts", "oh_hell", "euchre", "skat"])
def test_a_seat_that_it_takes_for_void_holds_no_card_of_the_suit(name):
    reader, voids = Reader(name), 0
    seats, ranks = reader.game.num_players(), reader.network.grid[1]
    for state, _, _ in reader.plays(deals=6):
        seat = state.current_player()
        cells = reader.network.cells[reader.network.read(*reader.view(state, seat)).contract[0]]
        for card, row in reader.hand(state, seat).items():
            for later in row[FIRST_VOID : FIRST_VOID + seats - 1].nonzero()[:, 0].tolist():
                theirs = reader.hand(state, (seat + later + 1) % seats)
                assert all(cells[x + 1] // ranks != cells[card + 1] // ranks for x in theirs)
                voids += 1
    assert voids


@pytest.mark.parametrize("name", ["hearts", "oh_hell", "euchre", "oh_hell(players=7,num_suits=2)"])
def test_lists_of_set_inputs_give_what_the_tensor_does(name):
    network, rng = Reader(name).network, np.random.default_rng(0)
    with osv.make(name, 32, seed=0, packed=True) as env:
        batch = env.reset()
        for _ in range(30):
            seats = batch.current_player.astype(np.int64)
            lists = SetInputs.of(batch.info_state, seats, env.spec)
            views, seats = torch.tensor(env.spec.unpack(batch.info_state)), torch.tensor(seats)
            assert network(lists, seats)[0].equal(network(views, seats)[0])
            batch = env.step(batch.sample_actions(rng))


@pytest.mark.parametrize("name", ["skat", "spades", "spades(num_tricks=5)"])
def test_its_memory_has_every_trick_that_the_tensor_has_forgotten(name):
    reader = Reader(name)
    game, seats = reader.game, reader.game.num_players()
    network = building.build(CountingTricks, osv.make(name).spec, game, {}, 0)
    points, checked = dict(zip("QKTAJ", (3, 4, 10, 11, 2), strict=True)), 0
    for state, _, _ in reader.plays(deals=4):
        history, seat = state.full_history(), state.current_player()
        memory, past = torch.zeros(1, network.memory_size), game.new_initial_state()
        for move in history:
            if move.player == seat:
                memory = network(*reader.view(past, seat), memory)[2]
            past.apply_action(move.action)
        seen = network.read(*reader.view(state, seat), memory)
        deck = seen.hand.shape[1]
        plays = [x for x in history if x.player >= 0 and x.action < deck][2 * (name == "skat") :]
        tricks, leads = torch.zeros_like(seen.tricks[0]), [x.action + 1 for x in plays[::seats]]
        taken, leaders = [0] * seats, [*(x.player for x in plays[::seats]), seat]
        for index, move in enumerate(plays):
            tricks[index // seats, (move.player - seat) % seats] = move.action + 1
            if name == "skat" and index // seats < len(plays) // seats:
                rank = state.action_to_string(move.player, move.action)[1]
                taken[(leaders[index // seats + 1] - seat) % seats] += points.get(rank, 0)
        assert seen.tricks[0].equal(tricks) and seen.leads[0, : len(leads)].tolist() == leads
        if name == "skat":
            assert (30 * seen.facts[-2][0]).tolist() == pytest.approx(taken, abs=1e-3)
        checked += 1
    assert checked > 50


def test_a_run_that_counts_cards_resumes_and_exports(tmp_path):
    sizes = {"num_envs": 16, "batch_steps": 512, "show_progress": False}
    selfplay.train("skat", tmp_path, steps=1024, **sizes)
    assert selfplay.train(out=tmp_path, steps=1536, resume=True, show_progress=False) == 512
    main(["export", str(tmp_path)])
    policy = selfplay.load_policy(tmp_path)
    state = max((x[0] for x in Reader("skat").plays(deals=3)), key=pyspiel.State.move_number)
    seat, mask = state.current_player(), state.legal_actions_mask()
    memory = torch.tensor(policy.recall(state, seat))
    inputs = torch.tensor(policy.view(state, seat))[None], torch.tensor([mask]).bool()
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    shares = exported(*inputs, torch.tensor([seat]), memory)[0][0]
    wanted = policy.action_probabilities(state)
    assert memory.any() and {x: shares[x].item() for x in wanted} == pytest.approx(wanted, abs=1e-5)


def test_it_refuses_other_games(tmp_path):
    with pytest.raises(osv.UsageError, match="reads only the default tensors of euchre"):
        selfplay.train("gin_rummy", tmp_path, network="tricks", steps=8)
    with pytest.raises(osv.UsageError, match="serves only skat and spades"):
        selfplay.train("hearts", tmp_path, network="counting_tricks", steps=8)


def test_an_export_plays_as_the_run(tmp_path):
    selfplay.train("oh_hell", tmp_path, steps=2000, show_progress=False)
    assert main(["export", str(tmp_path), f"--out={tmp_path / 'net.pt2'}"]) in (0, None)
    with osv.make("oh_hell", 7, seed=0) as env:
        batch = env.reset()
        for _ in range(5):
            batch = env.step(batch.sample_actions(np.random.default_rng(0)))
    inputs = batch.info_state, batch.legal_mask, batch.current_player.astype(np.int64)
    shares, _ = torch.export.load(tmp_path / "net.pt2").module()(*map(torch.tensor, inputs))
    expected = selfplay.load_policy(tmp_path).weigh(inputs[0], inputs[2], inputs[1])
    np.testing.assert_allclose(shares, expected, atol=1e-5)
