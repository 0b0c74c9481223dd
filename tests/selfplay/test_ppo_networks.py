"""The table and the residual network, and the schedules that go with them."""

import csv
import itertools

import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability

import open_spiel_vec as osv
from open_spiel_vec import selfplay

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from open_spiel_vec.selfplay import _checkpoint, _table, _training  # noqa: E402

pytestmark = pytest.mark.usefixtures("no_plot")
SMALL = {"num_envs": 8, "batch_steps": 64, "show_progress": False}


@pytest.mark.parametrize(
    ("game", "options", "network"),
    [
        ("leduc_poker", {}, "mlp"),
        ("leduc_poker", {"minutes": 10}, "table"),
        ("leduc_poker", {"steps": 10**8}, "table"),
        ("leduc_poker", {"steps": 10**6, "minutes": 10}, "mlp"),
        ("leduc_poker", {"minutes": 10, "width": 64}, "mlp"),
        ("leduc_poker", {"minutes": 10, "learning_rate": 1e-3}, "mlp"),
        ("leduc_poker", {"opponent": "random"}, "table"),
        ("kuhn_poker", {"minutes": 10}, "mlp"),
        ("liars_dice", {"minutes": 10}, "mlp"),
        ("hanabi", {}, "residual"),
        ("hanabi", {"network": "mlp"}, "mlp"),
    ],
)
def test_the_default_network_suits_the_game_and_the_run(
    game, options, network, tmp_path, monkeypatch
):
    runs = []
    monkeypatch.setattr(_training, "_train", lambda run, *_: runs.append(run))
    monkeypatch.setattr(_training, "_progress", lambda run: run.counters.setdefault("steps", 0))
    selfplay.train(game, tmp_path, **options)
    assert runs[0].settings.network == network
    assert (runs[0].settings.learning_rate > 0.01) == (network == "table")


@pytest.mark.parametrize("name", ["leduc_poker", "kuhn_poker(players=3)"])
def test_a_table_has_one_row_for_each_of_openspiels_information_states(name):
    states = policy.TabularPolicy(game := pyspiel.load_game(name)).states
    table = _table.Table(osv.make(name).spec, game)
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
    with (tmp_path / "metrics.csv").open() as file:
        steps = [0] + [int(row["steps"]) for row in csv.DictReader(file)]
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
    assert _checkpoint.load(tmp_path)[1]["policy"]["centre"].any()
