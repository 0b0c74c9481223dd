"""Go."""

from open_spiel_vec import Spec
from open_spiel_vec._networks.symmetries import SQUARE, of_cells, of_planes
from open_spiel_vec._tuned.go.network import Go
from open_spiel_vec._tuned.tuning import Preset, Tuning, Values, with_network


def _for_alphazero(spec: Spec) -> Values:
    size = spec.info_state_shape[-1]
    return {"considered_moves": 8, "random_moves": size, "td_lambda": 0.9} | with_network(
        "go",
        width=32,
        depth=min(max(size - 3, 2), 8),
        learning_rate=0.01 if size <= 7 else 0.007,
        replay_steps=2**27 // (9 * spec.num_actions),  # A row has about nine bytes for each point.
        replay_share=0.08,  # Forecasts learn from later ones, so stale targets slow them down.
    )


TUNING = Tuning(
    ("go",),
    symmetries=lambda game, spec: of_cells(SQUARE, spec),
    colour_swap=lambda game, spec: of_planes([1, 0, 2, 3], spec),
    networks={"go": Go},
    presets=(Preset("alphazero", "go", "cells", _for_alphazero),),
)
