"""Bridge with the double-dummy solver, where a step that ends many deals would take minutes."""

from open_spiel_vec._tuned.tuning import Preset, Tuning, Values

_FEW: Values = {"num_envs": 8, "batch_steps": 256, "minibatches": 2}
TUNING = Tuning(
    ("bridge", "bridge_uncontested_bidding"),
    lambda game, spec: game.get_parameters().get("use_double_dummy_result", True),
    presets=tuple(Preset("ppo", name, name, lambda spec: _FEW) for name in ("large_game", "team")),
)
