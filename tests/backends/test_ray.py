import importlib.util
import sys

import pytest
import ray_cluster
from helpers import ROOT, run


@pytest.mark.timeout(400)
def test_on_a_two_node_cluster():
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs the ray extra")
    if not ray_cluster.can_isolate():
        pytest.skip("needs `unshare --net` and `ip`, to keep Ray off the network")
    command = [sys.executable, "-m", "pytest", "-qx", ROOT / "tests/backends/ray_checks.py"]
    assert "5 passed" in run(ray_cluster.isolated(command), 380, ray_cluster.ENVIRONMENT).stdout
