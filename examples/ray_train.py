"""Trains on two ranks that Ray Train starts. Needs `pip install "ray[train]"`.

python examples/ray_train.py FOLDER, which on a cluster every node must be able to reach.
"""

import sys
from pathlib import Path

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from open_spiel_vec import selfplay

home = Path(sys.argv[1]).resolve()


def work() -> None:
    """Ray has made the process group. With `resume`, a restart carries the run on."""
    selfplay.train("kuhn_poker", home / "kuhn", steps=500_000, resume=True)


restarts = RunConfig(storage_path=str(home), failure_config=FailureConfig(max_failures=2))
TorchTrainer(work, scaling_config=ScalingConfig(num_workers=2), run_config=restarts).fit()
print("exploitability:", selfplay.exploitability(home / "kuhn"))
