"""PPO's table and residual network, its schedules, and what it logs."""

import itertools
import math

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability
from training import (
    SMALL,
    TINY,
    assert_same_checkpoint,
    interrupt_at,
    logged_steps,
    rows_of,
    stored,
    torch,
)

import open_spiel_vec as osv
from open_spiel_vec import _judging, selfplay
from open_spiel_vec._networks import base, likeness, plain, sparse
from open_spiel_vec._networks import table as _table
from open_spiel_vec.selfplay import _precision
from open_spiel_vec.selfplay._optimizer import Adam
from open_spiel_vec.selfplay._ppo import actor

pytestmark = pytest.mark.usefixtures("quick")


@pytest.mark.parametrize("name", ["leduc_poker", "kuhn_poker(players=3)"])
def test_a_table_has_one_row_for_each_of_openspiels_information_states(name):
    states = policy.TabularPolicy(game := pyspiel.load_game(name)).states
    table = _table.Table(osv.make(name).spec, game, gain=1)
    table.outputs.data[:, 1] = torch.arange(len(table.outputs))
    views = torch.tensor([state.information_state_tensor() for state in states])
    seats = torch.tensor([state.current_player() for state in states])
    assert sorted(table(views, seats)[0][:, 0].tolist()) == list(range(len(states)))
    assert (table(views + 1, seats)[0][:, 0] == len(states)).all()


@pytest.mark.long
def test_a_table_learns_by_openspiels_own_measure(tmp_path):
    options = {"network": "table", "num_envs": 256, "batch_steps": 1024, "show_progress": False}
    selfplay.train("kuhn_poker", tmp_path, steps=200_000, **options)
    learnt = selfplay.load_policy(tmp_path)
    assert exploitability.exploitability(learnt.game, learnt) < 0.2  # Random play has 0.46.


@pytest.mark.parametrize("game", ["chess", "goofspiel", "liars_dice"])
def test_a_table_is_refused_where_the_positions_cannot_be_listed(game, tmp_path):
    with pytest.raises(osv.UsageError, match="small turn-based game"):
        selfplay.train(game, tmp_path / "run", network="table")
    assert not (tmp_path / "run").exists()


def test_batches_grow_with_the_root_of_the_steps_up_to_eight_times(tmp_path):
    selfplay.train(
        "kuhn_poker", tmp_path, steps=6_000, fade_after=64, width=8, average_from=1, **SMALL
    )
    steps = [0, *logged_steps(tmp_path)]
    for before, after in itertools.pairwise(steps[:-1]):
        expected = 64 * min(max(before / 64, 1) ** 0.5, 8)
        assert after - before == pytest.approx(expected, abs=8)


def test_a_penalty_is_capped_at_first_and_then_comes_back(tmp_path, monkeypatch):
    lowest, add = [], selfplay.RolloutBuffer.add_outcomes

    def noted(buffer, batch, final_values):
        lowest.append(batch.rewards.min())
        add(buffer, batch, final_values)

    monkeypatch.setattr(selfplay.RolloutBuffer, "add_outcomes", noted)
    options = {**SMALL, "width": 8, "learning_rate": 0.0, "first_penalty": 0.25}
    selfplay.train("matrix_mp", tmp_path, steps=256, **options)
    assert sorted(set(lowest)) == pytest.approx([-0.25 - 0.75 * (n / 4) ** 2 for n in (3, 2, 1, 0)])


def test_a_team_learns_with_the_residual_network(tmp_path):
    """Random play scores 3.7. Without a signal, a team can have 8."""
    options = {"network": "residual", "width": 32, "batch_steps": 1024, "show_progress": False}
    selfplay.train("tiny_hanabi", tmp_path, steps=30_000, **options)
    assert selfplay.evaluate(tmp_path, episodes=500)[0].mean_return.mean > 7.5
    assert stored(tmp_path)["policy"]["centre"].any()


def test_sampling_follows_the_legal_logits_however_low_they_are():
    logits = torch.tensor([[5, -3e9, 5, -3e9, -3.1e9], [9, 0, 9, math.log(3), -200]])
    mask = torch.tensor([False, True, False, True, True])
    log_policy = base.log_policy(logits, mask)
    torch.manual_seed(0)
    chosen = actor.sample(log_policy, torch.arange(2).repeat(4000)).view(-1, 2)
    for row, expected in enumerate(logits.masked_fill(~mask, -math.inf).softmax(1).tolist()):
        shares = chosen[:, row].bincount(minlength=5) / 4000
        assert shares.tolist() == pytest.approx(expected, abs=0.03) and not shares[~mask].any()


def test_sampling_skips_masked_actions_when_sums_round_unevenly(monkeypatch):
    """A parallel scan, as on a GPU, may round the sum up at an entry that adds nothing."""
    monkeypatch.setattr(torch.Tensor, "cumsum", lambda *_, **__: torch.tensor([[1 - 1e-7, 1]]))
    monkeypatch.setattr(torch, "rand", lambda *_, **__: torch.zeros(1, 1))
    assert actor.sample(torch.tensor([[0, -1e9]]), torch.tensor([0])).item() == 0


def test_the_logged_statistics_are_those_of_the_minibatch(tmp_path):
    expected = []

    class Checked(selfplay.PPO):
        def loss(self, minibatch):
            logits, values = self.network(minibatch.info_state, minibatch.players)
            now = torch.distributions.Categorical(logits=logits.where(minibatch.legal_mask, -1e9))
            ratio = (now.log_prob(minibatch.actions) - minibatch.old_log_probs).exp()
            own = values[torch.arange(len(minibatch)), minibatch.players]
            terms = super().loss(minibatch)
            weights = list(self.network.parameters())
            gradients = torch.autograd.grad(sum(terms.values()), weights, retain_graph=True)
            unexplained = minibatch.advantages.var() / minibatch.returns.var()
            expected.append(
                {
                    "approx_kl": (ratio - 1 - ratio.log()).mean(),
                    "clipped_share": ((ratio - 1).abs() > 0.2).float().mean(),
                    "entropy": now.entropy().mean(),
                    "value_loss": (own - minibatch.returns).square().mean(),
                    "gradient_norm": torch.cat([x.flatten() for x in gradients]).norm(),
                    "explained_variance": 1 - unexplained,
                }
            )
            return terms

    options = {**TINY, "minibatches": 1, "epochs": 6, "learning_rate": 0.1, "steps": 128}
    options["preset"] = "bluffing"
    selfplay.train("leduc_poker", tmp_path, algorithm=Checked, **options)
    row = rows_of(tmp_path)[1]
    for name in expected[0]:
        mean = torch.stack([each[name] for each in expected[6:]]).mean().item()
        assert float(row[name]) == pytest.approx(mean, rel=1e-3, abs=1e-6) and mean


def first_minibatch(tmp_path, game, look, **options):
    """Calls `look(learner, minibatch)` in the second update, when the weights have moved."""
    seen = []

    class Looked(selfplay.PPO):
        def loss(self, minibatch):
            if self.setup.run.steps and not seen:
                seen.append(look(self, minibatch))
            return super().loss(minibatch)

    options = {**SMALL, "steps": 128, "minibatches": 2, "epochs": 1, **options}
    selfplay.train(game, tmp_path, algorithm=Looked, **options)
    return seen[0]


@pytest.mark.parametrize(("network", "merges"), [("chess", False), ("mlp", True)])
def test_working_on_legal_actions_alone_changes_no_number(network, merges, tmp_path):
    def look(learner, minibatch):
        assert minibatch._positions.is_legal.shape[1] < 100
        logits, _ = learner.network(minibatch.info_state, minibatch.players)
        dense = base.log_policy(logits, minibatch.legal_mask)
        taken = dense.gather(1, minibatch.actions[:, None])[:, 0]
        ours = minibatch.log_policy, minibatch.log_ratio, minibatch.entropy
        expected = dense, taken - minibatch.old_log_probs, -(dense.exp() * dense).sum(dim=1)
        torch.testing.assert_close(ours, expected)
        assert minibatch.log_ratio.abs().max() < 1e-5 < dense[minibatch.legal_mask].std()
        weights = list(learner.network.parameters())
        slopes = [
            torch.autograd.grad(x[1].sum(), weights, retain_graph=True, materialize_grads=True)
            for x in (ours, expected)
        ]
        torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-4)

    # The weights must stay, for the ratio to show that the right probability was stored.
    options = {"network": network, "merge_positions": merges, "learning_rate": 1e-9}
    first_minibatch(tmp_path, "chess", look, magnet=1, barrier=1, **options)


@pytest.mark.parametrize("game", ["euchre", "oh_hell"])
def test_reading_only_the_set_inputs_changes_no_number(game, tmp_path):
    def look(learner, minibatch):
        network, positions = learner.network, minibatch._positions
        assert positions._set_inputs
        logits, values = network(minibatch.info_state, minibatch.players)
        ours = positions.raw_outputs(network)
        expected = logits, base.of_movers(values, minibatch.players)
        torch.testing.assert_close(ours, expected)
        weights, pushes = list(network.parameters()), [torch.randn_like(x) for x in ours]
        slopes = [torch.autograd.grad(x, weights, pushes) for x in (ours, expected)]
        torch.testing.assert_close(*slopes)
        return slopes[0][0].abs().max()

    assert first_minibatch(tmp_path, game, look) > 1e-3


def test_adam_steps_a_first_layer_as_it_would_a_plain_one():
    """Its weights lie transposed in memory, and the fused step walks over memory."""
    ours, usual, inputs = sparse.FirstLayer(300, 8), torch.nn.Linear(300, 8), torch.randn(5, 300)
    usual.load_state_dict(ours.state_dict())
    for layer in (ours, usual):
        adam = Adam(layer.parameters(), eps=1e-5)
        for _ in range(3):
            layer.zero_grad()
            layer(inputs).square().sum().backward()
            adam.step(0.1)
    torch.testing.assert_close(ours.weight, usual.weight, atol=1e-3, rtol=0)


def test_a_rare_large_utility_does_not_drown_the_values(tmp_path):
    text = 'EFG 2 R "" { "A" } ""\np "" 1 1 "a" { "l" "r" } 0\nt "" 1 "" { 3 }\n'
    text += 'c "" 1 "" { "h" 999999999/1000000000 "t" 1/1000000000 } 0\n'
    (tmp_path / "rare.efg").write_text(text + 't "" 2 "" { 3 }\nt "" 3 "" { 100000 }\n')
    game, options = f"efg_game(filename={tmp_path}/rare.efg)", {**SMALL, "width": 16}
    selfplay.train(game, tmp_path / "run", preset="large_game", steps=1280, **options)
    learnt = selfplay.load_policy(tmp_path / "run")
    view = learnt.view(learnt.game.new_initial_state(), 0)[None]
    value = learnt.judge(view, np.array([0]), np.ones((1, learnt.spec.num_actions), bool))[1]
    assert value == pytest.approx(3, rel=0.05)


def test_forced_moves_are_not_learnt_from_and_their_rewards_go_to_the_last_choice(tmp_path):
    text = 'EFG 2 R "" { "A" } ""\np "" 1 1 "a" { "l" "r" } 0\n'
    text += 'p "" 1 2 "b" { "on" } 0\nt "" 1 "" { 0 }\np "" 1 3 "c" { "on" } 0\nt "" 2 "" { 1 }\n'
    (tmp_path / "forced.efg").write_text(text)
    choices, returns = set(), set()

    class Watching(selfplay.PPO):
        def loss(self, minibatch):
            choices.update(minibatch.legal_mask.sum(dim=1).tolist())
            pairs = zip(minibatch.actions.tolist(), minibatch.returns.round().tolist(), strict=True)
            returns.update(pairs)
            return super().loss(minibatch)

    game, options = f"efg_game(filename={tmp_path}/forced.efg)", {**SMALL, "skip_forced": True}
    selfplay.train(game, tmp_path / "run", algorithm=Watching, steps=256, **options)
    left, right = pyspiel.load_game(game).new_initial_state().legal_actions()
    assert choices == {2} and returns == {(left, 0), (right, 1)}


def test_quick_products_are_as_exact_as_usual_and_end_with_the_update(tmp_path):
    left, right = torch.randn(2, 200, 200)
    with _precision.quick_products(torch.device("cpu"), has_steady_rows=True):
        torch.testing.assert_close(
            left @ right, (left.double() @ right.double()).float(), atol=1e-3, rtol=0
        )
    selfplay.train("kuhn_poker", tmp_path, merge_positions=False, steps=64, **SMALL)
    assert torch.get_float32_matmul_precision() == "highest"


def test_in_a_long_game_alone_a_run_samples_so_that_it_does_not_go_round_in_circles(tmp_path):
    for game, is_greedy in ("solitaire", False), ("blackjack", True):
        selfplay.train(game, tmp_path / game, steps=8, **SMALL)
        assert _judging.resolve(tmp_path / game).greedy == is_greedy


def test_a_change_of_unit_keeps_the_values():
    network, inputs = plain.ScaledMlp(osv.make("kuhn_poker").spec), torch.rand(2, 11)
    torch.nn.init.normal_(network.critic[-1].weight)
    before = network(inputs, torch.arange(2))
    network.change_unit(1e-3)
    torch.testing.assert_close(network(inputs, torch.arange(2)), before)


def test_the_natural_gradient_divides_each_output_by_its_expected_visits(tmp_path):
    def look(learner, minibatch):
        table, weights = learner.network, learner.network.outputs
        logits, _ = table(minibatch.info_state, minibatch.players)
        plain = base.log_policy(logits, minibatch.legal_mask)
        slope, natural, visits = (
            torch.autograd.grad(each.sum(), weights, retain_graph=True)[0][:, 1:3]
            for each in (
                plain.gather(1, minibatch.actions[:, None]),
                minibatch.log_ratio,
                logits * plain.detach().exp() / table.gain,
            )
        )
        expected = slope / (visits + 3)
        expected -= expected.mean(dim=1, keepdim=True)  # Or all the logits would drift together.
        factors = (natural / expected)[slope.abs() > 1e-2]
        assert visits.max() > 3 * visits[visits > 0].min()
        assert factors.tolist() == pytest.approx([factors.mean().item()] * len(factors), rel=1e-3)
        return len(factors)

    options = {"network": "table", "natural_gradient": True, "batch_steps": 256, "steps": 512}
    assert first_minibatch(tmp_path, "kuhn_poker", look, **options) > 10


def test_a_drifting_magnet_follows_the_network_and_the_barrier_runs_out(tmp_path):
    weights, options = [], {"network": "table", "magnet": 1, "magnet_drift": 0.25, **SMALL}

    def note(update):
        weights.append(update.network.outputs.detach().clone())

    options |= {"barrier": 1, "barrier_end": 0, "learning_rate": 1e-4, "average_from": 1}
    selfplay.train("kuhn_poker", tmp_path, steps=256, on_update=note, **options)
    expected = sum(0.25 * 0.75**age * each for age, each in enumerate(reversed(weights)))
    torch.testing.assert_close(
        stored(tmp_path)["magnet"]["outputs"], expected, atol=1e-9, rtol=1e-4
    )
    terms = [float(row["barrier_term"]) / math.log(2) for row in rows_of(tmp_path)]
    assert terms == pytest.approx([1, 0.75, 0.5, 0.25], rel=0.01)


def test_a_symmetric_table_has_the_positions_of_leduc_without_suits():
    game = pyspiel.load_game("leduc_poker")
    table = _table.SymmetricTable(osv.make("leduc_poker").spec, game, gain=1)
    table.outputs.data[:, 1] = torch.arange(len(table.outputs))
    suitless, pairs = pyspiel.load_game("leduc_poker(suit_isomorphism=true)"), set()
    for state in policy.TabularPolicy(game).states:
        twin = suitless.new_initial_state()
        for action in state.history():
            twin.apply_action(action // 2 if twin.is_chance_node() else action)
        view, seat = state.information_state_tensor(), state.current_player()
        row = table(torch.tensor([view]), torch.tensor([seat]))[0][0, 0].item()
        pairs.add((row, twin.information_state_string()))
    rows, names = map(set, zip(*pairs, strict=True))
    assert len(pairs) == len(rows) == len(names) == 288


@pytest.mark.parametrize(("chances", "count"), [("1/2 1/2", 2), ("1/4 3/4", 3)])
def test_cards_that_pay_the_same_are_alike_only_if_they_are_as_likely(chances, count):
    text = 'EFG 2 R "" { "A" "B" } ""\nc "" 1 "" { "h" %s "t" %s } 0\n' % tuple(chances.split())  # noqa: UP031
    for card in (1, 2):
        text += f'p "" 1 {card} "a{card}" {{ "l" "r" }} 0\n'
        for payoffs in ((1, -1), (-1, 1)):
            text += 'p "" 2 1 "b" { "l" "r" } 0\n'
            text += "".join(f't "" {2 + x} "" {{ {x} {-x} }}\n' for x in payoffs)
    classes = likeness.classes_of(
        pyspiel.load_efg_game(text), lambda x: x.information_state_string()
    )
    assert len(classes) == 3 and len(set(classes.values())) == count


@pytest.mark.parametrize(("options", "rivalry"), [({}, 1), ({"rivalry": 0.0}, 0)])
def test_where_the_highest_score_wins_a_seat_plays_for_its_lead(options, rivalry, tmp_path):
    name, met, wanted = "oh_hell(num_tricks_fixed=1)", set(), set()

    class Noting(selfplay.PPO):
        def loss(self, minibatch):
            met.update((minibatch.returns * base.reward_scale(self.spec)).tolist())
            return super().loss(minibatch)

    sizes = {"num_envs": 8, "batch_steps": 480, "gae_lambda": 1.0}  # Each batch ends its episodes.
    selfplay.train(name, tmp_path, algorithm=Noting, steps=480, **sizes, **options)
    rng, game = np.random.default_rng(0), pyspiel.load_game(name)
    for _ in range(300):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(rng.choice(state.legal_actions()))
        wanted.update(x - rivalry * (sum(state.returns()) - x) / 2 for x in state.returns())
    assert {round(each, 2) for each in met} == wanted


@pytest.mark.parametrize("name", ["tic_tac_toe", "tiny_hanabi"])
def test_rivalry_is_refused_without_rivals_and_secrets(name, tmp_path):
    with pytest.raises(osv.UsageError, match="rivalry serves only"):
        selfplay.train(name, tmp_path, steps=8, rivalry=0.5)


def test_a_setting_of_another_algorithm_is_refused_with_its_name(tmp_path):
    with pytest.raises(osv.UsageError, match='needs algorithm="lookahead"'):
        selfplay.train("connect_four", tmp_path, steps=8, widen_every=0)


@pytest.mark.parametrize("game", ["euchre", "skat", "hanabi"])
def test_keeping_a_networks_first_work_changes_nothing_even_after_resuming(
    game, tmp_path, monkeypatch
):
    options = {**TINY, "steps": 320}
    selfplay.train(game, tmp_path / "kept", **options)
    with pytest.raises(KeyboardInterrupt):
        selfplay.train(game, tmp_path / "resumed", on_update=interrupt_at(128), **options)
    selfplay.train(out=tmp_path / "resumed", resume=True, show_progress=False)
    assert_same_checkpoint(tmp_path / "kept", tmp_path / "resumed")
    monkeypatch.setattr(actor.Actor, "_prepared", lambda *_: {})
    selfplay.train(game, tmp_path / "anew", **options)
    torch.testing.assert_close(stored(tmp_path / "kept"), stored(tmp_path / "anew"))
