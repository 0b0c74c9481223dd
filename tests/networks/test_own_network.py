"""A user's network, and the built-in ones, under both algorithms."""

import gc

import numpy as np
import pytest
from helpers import needs_build
from searching import mid_game
from training import (
    GENERAL_NETWORKS,
    SEARCHING,
    SMALL,
    Noisy,
    assert_same_checkpoint,
    interrupt_at,
    stored,
    torch,
)

import open_spiel_vec as osv
from open_spiel_vec import search, selfplay
from open_spiel_vec._runs import building
from open_spiel_vec.cli import main

pytestmark = pytest.mark.usefixtures("quick")
ALGORITHMS = [
    pytest.param(SMALL | {"batch_steps": 32}, id="ppo"),
    pytest.param(SEARCHING, id="alphazero", marks=needs_build),
]


def linear(name, outputs=lambda logits, values: (logits, values)):
    def __init__(self, spec, width=5):
        selfplay.Network.__init__(self)
        self.width, self.sizes = width, [spec.num_actions, spec.num_players]
        self.body = torch.nn.Linear(spec.info_state_size, sum(self.sizes))

    def forward(self, info_state, players):
        return outputs(*self.body(info_state).split(self.sizes, dim=1))

    return type(
        name,
        (selfplay.Network,),
        {"__init__": __init__, "forward": forward, "__module__": __name__},
    )


@needs_build
@pytest.mark.parametrize("options", ALGORITHMS)
def test_it_trains_resumes_is_rated_searches_and_exports(options, tmp_path):
    options = options | {"network": Noisy, "network_options": {"units": np.int64(6)}, "steps": 128}
    selfplay.train("tic_tac_toe", whole := tmp_path / "whole", keep_every=64, **options)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train("tic_tac_toe", tmp_path / "cut", on_update=interrupt_at(64), **options)
    selfplay.train(out=tmp_path / "cut", resume=True)
    assert_same_checkpoint(whole, tmp_path / "cut")
    policy = selfplay.load_policy(whole)
    assert type(policy.network) is Noisy and policy.network.head.in_features == 6
    assert policy.network.body[1].running_mean.any() and not policy.network.training
    assert (policy.steps, policy.settings.network, policy.settings["num_envs"]) == (128, "Noisy", 8)
    players = {"now": policy, "then": next((whole / "past").iterdir())}
    assert selfplay.tournament(players, episodes=4).names == ["now", "then"]
    with mid_game("tic_tac_toe", 3, 2) as env:
        found = search.Searcher(env, selfplay.load_evaluator(whole), simulations=4).run()
        batch, states = env.restore(env.snapshot()), env.get_states()
    assert batch.legal_mask[range(3), found.actions].all()
    main(["export", str(whole)])
    exported = torch.export.load(whole / "policy.pt2").module()
    inputs = [torch.tensor(x) for x in (batch.info_state, batch.legal_mask, batch.current_player)]
    inputs[2] = inputs[2].long()
    for row, state in zip(exported(*inputs)[0], states, strict=True):
        expected = policy.action_probabilities(state)
        assert row[list(expected)].tolist() == pytest.approx(list(expected.values()), abs=1e-6)
    assert all(x.is_meta for x in exported.to("meta")(*(each.to("meta") for each in inputs)))


@pytest.mark.parametrize("options", ALGORITHMS)
def test_it_is_in_training_mode_just_while_it_learns(options, tmp_path):
    modes = set()

    class Watched(Noisy):
        def forward(self, *inputs):
            modes.add((self.training, torch.is_grad_enabled()))
            return super().forward(*inputs)

    selfplay.train("catch", tmp_path, network=Watched, steps=96, **options)
    assert modes == {(True, True), (False, False)}


def test_batch_norm_survives_a_game_of_one_position(tmp_path):
    game = "deep_sea(size=1)"
    assert selfplay.train(game, tmp_path, network=Noisy, steps=64, **SMALL) == 64


@pytest.mark.parametrize("options", ALGORITHMS)
@pytest.mark.parametrize("name", GENERAL_NETWORKS)
def test_each_built_in_network_is_one_class_for_both_algorithms(name, options, tmp_path):
    game = "mnk(m=2,n=3,k=2)"
    sizes = {} if "table" in name else {"width": 4, "depth": 1}
    sizes = {"width": 4} if name == "incremental" else sizes
    selfplay.train(game, tmp_path, network=name, steps=96, **sizes, **options)
    network = selfplay.load_policy(tmp_path).network
    assert type(network) is building.BUILT_IN[name] and isinstance(network, selfplay.Network)
    by_muon = "incremental", "residual", "resnet", "conv_resnet"
    assert ("muon" in stored(tmp_path)) == (name in by_muon)


@pytest.mark.parametrize(
    ("outputs", "found"),
    [
        (lambda logits, values: (logits, values[:, 0]), r"\(3, 9\) and \(3,\)"),
        (lambda logits, values: (values, logits), r"\(3, 2\) and \(3, 9\)"),
        (lambda logits, values: logits, r"\(3, 9\)\."),
        (lambda logits, values: (logits, None), r"\(3, 9\) and NoneType"),
    ],
)
def test_a_wrong_output_is_refused_before_the_first_step(outputs, found, tmp_path):
    expected = rf"logits \[B, 9\] and values \[B, 2\].*returned {found}"
    with pytest.raises(osv.UsageError, match=expected):
        selfplay.train("tic_tac_toe", tmp_path / "run", network=linear("Wrong", outputs))
    assert not (tmp_path / "run").exists()


def test_loading_finds_the_class_by_name_or_says_why_not(tmp_path):
    one = linear("Twin")
    selfplay.train("kuhn_poker", tmp_path, network="Twin", steps=64, **SMALL)
    assert type(selfplay.load_policy(tmp_path).network) is one
    other = linear("Twin")
    with pytest.raises(selfplay.CheckpointError, match=r"several .* named 'Twin'.*network="):
        selfplay.load_policy(tmp_path)
    assert type(selfplay.load_policy(tmp_path, network=other).network) is other
    assert selfplay.train(out=tmp_path, network=other, steps=128, resume=True) == 64
    one.__name__ = other.__name__ = "Renamed"
    gc.collect()
    with pytest.raises(selfplay.CheckpointError, match=r"no network named 'Twin'.*--import"):
        selfplay.load_policy(tmp_path)


def test_a_class_named_like_one_of_ours_hides_none(tmp_path):
    mine = linear("Mlp")
    for name, network in (("ours", "mlp"), ("mine", mine)):
        selfplay.train("kuhn_poker", tmp_path / name, network=network, steps=64, **SMALL)
    kinds = [type(selfplay.load_policy(tmp_path / x).network) for x in ("ours", "mine")]
    assert kinds == [building.BUILT_IN["mlp"], mine]


def test_it_gets_a_width_only_when_one_is_given(tmp_path):
    sized = linear("Sized")
    for name, given, width in (("own", {}, 5), ("given", {"width": 7}, 7)):
        selfplay.train("kuhn_poker", tmp_path / name, network=sized, steps=64, **SMALL, **given)
        assert selfplay.load_policy(tmp_path / name).network.width == width
    with pytest.raises(osv.UsageError, match=r"Sized cannot be built.*depth"):
        selfplay.train("kuhn_poker", tmp_path / "deep", network=sized, depth=2)


@pytest.mark.parametrize(("game", "weight"), [("chess", 20), ("hanabi", 300)])
def test_it_gets_no_number_that_suits_only_the_presets_network(game, weight, tmp_path):
    for name, network in (("ours", None), ("mine", Noisy)):
        selfplay.train(game, tmp_path / name, network=network, steps=8, **SMALL)
    ours, mine = (selfplay.load_policy(tmp_path / x).settings for x in ("ours", "mine"))
    assert (ours.value_weight, ours.max_gradient_norm) == (weight, 0)
    assert (mine.value_weight, mine.max_gradient_norm, mine.learning_rate) == (0.5, 0.5, 2e-3)
    assert (mine.gamma, mine.entropy_end) == (ours.gamma, ours.entropy_end)
