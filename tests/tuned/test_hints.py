"""What hanabi's network reads from a tensor, against pyspiel's own text."""

import random
import re

import numpy as np
import pyspiel
import pytest
from training import torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._runs import building
from open_spiel_vec._tuned.hanabi import Hints
from open_spiel_vec.cli import main

GAMES = [
    "hanabi",
    "hanabi(players=4)",
    "hanabi(players=3,colors=4,ranks=3,hand_size=2,max_information_tokens=3,max_life_tokens=5)",
]


def network_for(name):
    return building.build(Hints, osv.make(name).spec, pyspiel.load_game(name), {}, 0).eval()


def decisions(name):
    """Of play that mostly avoids mistakes, so that the fireworks grow."""
    game, luck = pyspiel.load_game(name), random.Random(0)
    for _ in range(3):
        state = game.new_initial_state()
        while not state.is_terminal():
            actions = luck.sample(state.legal_actions(), len(state.legal_actions()))
            if state.is_player_node():
                yield state
                actions.sort(key=lambda x: -state.child(x).returns()[0])
            state.apply_action(actions[0])


@pytest.mark.parametrize("name", GAMES)
def test_it_knows_which_cards_are_of_use(name):
    network, met = network_for(name), np.zeros(4)
    for state in decisions(name):
        view = torch.tensor([state.observation_tensor()]).split(network._parts, dim=1)
        facts, unused = network.facts(view[2], view[4])
        piles = re.findall(r"(\w)(\d)", re.search("Fireworks:.*", str(state))[0])
        discards, ranks = str(state).split("Discards:")[1].split(), facts.shape[2] // len(piles)
        wanted = []
        for colour, top in ((colour, int(top)) for colour, top in piles):
            copies = enumerate([3, *[2] * (ranks - 2), 1], 1)
            kept = [count - discards.count(f"{colour}{rank}") for rank, count in copies]
            for rank, count in enumerate(kept, 1):
                is_of_use = rank > top and all(kept[:rank])
                now, later = rank == top + 1 and count > 0, rank == top + 2
                last = is_of_use and count == 1
                wanted.append([now, later, not is_of_use, last, count - (rank <= top)])
        assert torch.cat([facts[0, :4], unused]).T.tolist() == wanted
        met += np.sum(wanted, axis=0)[:4]
    assert met.all()


@pytest.mark.parametrize("name", GAMES)
def test_a_hint_is_scored_by_the_cards_that_it_touches(name):
    network = network_for(name)
    seats, *_, hand = network._sizes[:4]
    with torch.no_grad():  # Each slot's score, for colours and for ranks, is a power of two.
        (head := network.trunk.head).weight.zero_(), head.bias.zero_()
        scores = 2.0 ** torch.arange(2 * (seats - 1) * hand)
        head.bias[1 : 1 + network.num_actions][-len(scores) :] = scores  # A value comes first.
    for state in decisions(name):
        mover = state.current_player()
        logits = network(torch.tensor([state.observation_tensor()]), torch.tensor([mover]))[0][0]
        hands = [re.findall(r"(\w\d) \|\|", each) for each in str(state).split("-----")]
        for action in state.legal_actions():
            if hint := re.search(r"\+(\d) (color|rank) (\w)", state.action_to_string(action)):
                ahead, own = int(hint[1]), scores.view(seats - 1, 2, hand)
                cards, own = hands[(mover + ahead) % seats], own[ahead - 1, int(hint[2] == "rank")]
                assert logits[action] == sum(own[i] for i, x in enumerate(cards) if hint[3] in x)


def test_an_export_plays_as_the_run(tmp_path):
    selfplay.train(GAMES[2], tmp_path, steps=2000, show_progress=False)
    main(["export", str(tmp_path)])
    with osv.make(GAMES[2], 7, seed=0) as env:
        batch = env.step(env.reset().sample_actions(0))
    inputs = batch.info_state, batch.legal_mask, batch.current_player.astype(np.int64)
    shares, _ = torch.export.load(tmp_path / "policy.pt2").module()(*map(torch.tensor, inputs))
    expected = selfplay.load_policy(tmp_path).weigh(inputs[0], inputs[2], inputs[1])
    np.testing.assert_allclose(shares, expected, atol=1e-5)


def test_a_tensor_without_hints_gets_the_general_network(tmp_path):
    selfplay.train(name := "hanabi(observation_type=minimal)", tmp_path, steps=8)
    assert selfplay.load_policy(tmp_path).run.network == "residual"
    with pytest.raises(osv.UsageError, match="only the default tensor of hanabi"):
        selfplay.train(name, tmp_path / "other", network="hints", steps=8)
