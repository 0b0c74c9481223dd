"""A run that starts from another's weights, and the file of a run's settings."""

import json

import numpy as np
import pytest
from helpers import needs_build
from training import SEARCHING, SMALL, TINY, Noisy, stored, torch

from open_spiel_vec import UsageError, selfplay

pytestmark = pytest.mark.usefixtures("quick")
STILL = {"steps": 64, "learning_rate": 0.0}


@pytest.mark.parametrize(
    ("game", "changes"),
    [
        (None, SMALL | {"seed": 5}),
        ("misere(game=tic_tac_toe())", SMALL),
        pytest.param("tic_tac_toe", SEARCHING, marks=needs_build),
    ],
)
def test_a_new_run_begins_with_the_network_and_weights_of_the_old(game, changes, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    selfplay.train("tic_tac_toe", old, steps=128, network="residual", **TINY)
    before = (old / "checkpoint.safetensors").read_bytes()
    assert selfplay.train(game, new, init=old, **STILL, **changes) >= 64
    torch.testing.assert_close(stored(new)["policy"], stored(old)["policy"])
    assert (old / "checkpoint.safetensors").read_bytes() == before
    facts = json.loads((new / "settings.json").read_text())
    assert (facts["init"], facts["network"]) == (str(old), "residual")
    assert (facts["settings"]["width"], facts["settings"]["learning_rate"]) == (8, 0)
    old.rename(tmp_path / "gone")  # The same command, with resume, needs it no more.
    assert selfplay.train(game, new, init=old, resume=True, steps=192, show_progress=False)


def test_a_users_own_file_of_settings_is_left_alone(tmp_path):
    (tmp_path / "settings.json").write_text(mine := '{"game": "nim"}')
    selfplay.train("nim", tmp_path, steps=8, **TINY)
    assert (tmp_path / "settings.json").read_text() == mine


def test_a_users_network_keeps_its_options(tmp_path):
    options = {"network": Noisy, "network_options": {"units": 5}}
    selfplay.train("kuhn_poker", tmp_path / "old", steps=64, **options, **SMALL)
    selfplay.train(out=tmp_path / "new", init=tmp_path / "old", **STILL, **SMALL)
    assert selfplay.load_policy(tmp_path / "new").network.head.in_features == 5


def test_a_table_keeps_the_positions_that_a_variant_shares(tmp_path):
    games = "liars_dice(dice_sides=3)", "liars_dice(dice_sides=3,bidding_rule=reset-quantity)"
    selfplay.train(games[0], tmp_path / "old", steps=256, **SMALL)
    selfplay.train(games[1], tmp_path / "new", init=tmp_path / "old", **STILL, **SMALL)
    old, new = (selfplay.load_policy(tmp_path / name) for name in ("old", "new"))
    state = new.game.new_initial_state().child(0).child(1)
    shares = list(new.action_probabilities(state).values())
    assert np.ptp(shares) > 0.01
    assert shares == pytest.approx(list(old.action_probabilities(state).values()))


def test_what_does_not_fit_is_refused_and_leaves_no_folder(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    selfplay.train("tic_tac_toe", old, steps=64, **TINY)
    with pytest.raises(selfplay.CheckpointError, match=r"does not fit .* on connect_four"):
        selfplay.train("connect_four", new, init=old)
    with pytest.raises(selfplay.CheckpointError, match="holds no run"):
        selfplay.train("tic_tac_toe", new, init=tmp_path)
    for change in {"width": 9}, {"network": "resnet"}, {"observation_type": "information_state"}:
        with pytest.raises(UsageError, match=f"{next(iter(change))}=.*init cannot change"):
            selfplay.train(out=new, init=old, **change)
    assert not new.exists()


def test_a_run_is_judged_in_a_variant_that_is_named(tmp_path):
    selfplay.train("tic_tac_toe", tmp_path, steps=64, **TINY)
    usual, reverse = (
        selfplay.evaluate(tmp_path, game=game, episodes=50)[0].mean_return.mean
        for game in (None, "misere(game=tic_tac_toe())")
    )
    assert usual == -reverse != 0
    with pytest.raises(selfplay.CheckpointError, match="another game"):
        selfplay.evaluate(tmp_path, game="connect_four")
