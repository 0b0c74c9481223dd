import numpy as np
import pyspiel
import pytest
from training import torch

import open_spiel_vec as osv
from open_spiel_vec._networks.plain import Mlp, ScaledMlp
from open_spiel_vec._runs import building


def both_networks(name):
    """With the same weights, and the views after a few random moves."""
    with osv.make(name, 32, seed=0, backend="inline") as env:
        batch = env.reset()
        for seed in range(9):
            batch = env.step(batch.sample_actions(seed))
    scaled, plain = (building.build(x, env.spec, None, {}, 0) for x in (ScaledMlp, Mlp))
    plain.load_state_dict(scaled.state_dict(), strict=False)
    return scaled, plain, torch.tensor(batch.info_state), torch.tensor(batch.current_player).long()


@pytest.mark.parametrize(
    "name", ["universal_poker", "leduc_poker", pyspiel.hunl_game_string("fcpa")]
)
def test_large_inputs_count_by_their_logarithm_and_small_ones_as_they_are(name):
    scaled, plain, views, seats = both_networks(name)
    views[::2] *= -1
    sizes = views.abs().numpy()
    tamed = np.where(sizes > 1, np.log2(2 * sizes.clip(1)), sizes) * np.sign(views.numpy())
    wanted = plain(torch.tensor(tamed), seats)[0]
    assert torch.allclose(scaled(views, seats)[0], wanted, atol=1e-7)
    rows, actions = torch.arange(32), torch.ones(32).long()
    listed = scaled.forward_legal(views, seats, rows, actions)[0]
    assert torch.allclose(listed, wanted[:, 1], atol=1e-7)


def test_counts_stay_as_they_are_where_only_a_win_pays():
    scaled, plain, views, seats = both_networks("phantom_go")
    assert views.max() > 2  # The logarithm would leave a 2 as it is.
    assert scaled(views, seats)[0].equal(plain(views, seats)[0])
