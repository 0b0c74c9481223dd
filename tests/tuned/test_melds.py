"""What gin rummy's network reads from a tensor, against pyspiel's own melds."""

import random

import numpy as np
import pyspiel
import pytest
from training import torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._runs import building
from open_spiel_vec._tuned.gin_rummy import Melds
from open_spiel_vec.cli import main

GAMES = ["gin_rummy", "gin_rummy(num_ranks=6,num_suits=3,hand_size=5)"]


def network_for(name):
    return building.build(Melds, osv.make(name).spec, pyspiel.load_game(name), {}, 0)


@pytest.mark.parametrize("name", GAMES)
def test_a_cards_neighbours_are_those_that_share_a_meld_of_three_with_it(name):
    given, neighbours = pyspiel.load_game(name).get_parameters(), network_for(name).neighbours
    sizes = given["num_ranks"], given["num_suits"], given["hand_size"]
    deck = list(range(sizes[0] * sizes[1]))
    melds = [x for x in pyspiel.gin_rummy.GinRummyUtils(*sizes).all_melds(deck) if len(x) == 3]
    for card in deck:
        wanted = {other for meld in melds if card in meld for other in meld} - {card}
        assert set(neighbours[card].tolist()) - {52} == wanted


@pytest.mark.parametrize("name", GAMES)
def test_every_card_that_may_be_played_gets_a_score_of_its_own(name):
    network, game, luck, scored = network_for(name), pyspiel.load_game(name), random.Random(0), 0
    state = game.new_initial_state()
    while not state.is_terminal():
        if (seat := state.current_player()) >= 0:
            logits = network(torch.tensor([state.observation_tensor(seat)]), torch.tensor([seat]))
            cards = [action for action in state.legal_actions() if action < 52]
            assert logits[0][0, cards].all()
            scored += len(cards)
        state.apply_action(luck.choice(state.legal_actions()))
    assert scored > 10


def test_an_export_plays_as_the_run(tmp_path):
    selfplay.train("gin_rummy", tmp_path, steps=2000, show_progress=False)
    main(["export", str(tmp_path)])
    with osv.make("gin_rummy", 7, seed=0) as env:
        batch = env.reset()
        for _ in range(5):
            batch = env.step(batch.sample_actions(np.random.default_rng(0)))
    inputs = batch.info_state, batch.legal_mask, batch.current_player.astype(np.int64)
    shares, _ = torch.export.load(tmp_path / "policy.pt2").module()(*map(torch.tensor, inputs))
    expected = selfplay.load_policy(tmp_path).weigh(inputs[0], inputs[2], inputs[1])
    np.testing.assert_allclose(shares, expected, atol=1e-5)


def test_it_refuses_other_games(tmp_path):
    with pytest.raises(osv.UsageError, match="only the tensor of gin_rummy"):
        selfplay.train("hearts", tmp_path, network="melds", steps=8)
