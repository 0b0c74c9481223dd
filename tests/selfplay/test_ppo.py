"""PPO's table and residual network, its schedules, and what it logs."""

import itertools
import math

import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability
from training import SMALL, TINY, logged_steps, rows_of, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks import base
from open_spiel_vec._networks import table as _table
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
    log_policy = base.log_policy(logits, mask).repeat(4000, 1)
    torch.manual_seed(0)
    chosen = actor.sample(log_policy).view(-1, 2)
    for row, expected in enumerate(logits.masked_fill(~mask, -math.inf).softmax(1).tolist()):
        shares = chosen[:, row].bincount(minlength=5) / 4000
        assert shares.tolist() == pytest.approx(expected, abs=0.03) and not shares[~mask].any()


def test_sampling_skips_masked_actions_when_sums_round_unevenly(monkeypatch):
    """A parallel scan, as on a GPU, may round the sum up at an entry that adds nothing."""
    monkeypatch.setattr(torch.Tensor, "cumsum", lambda *_, **__: torch.tensor([[1 - 1e-7, 1]]))
    monkeypatch.setattr(torch, "rand", lambda *_, **__: torch.zeros(1, 1))
    assert actor.sample(torch.tensor([[0, -1e9]])).item() == 0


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
