"""A two-node Ray cluster on this machine, cut off from every other host."""

import contextlib
import os
import subprocess

import psutil

# Ray probes outside addresses as it starts, so it gets a network with only loopback.
_ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
}


def isolated(command):
    return [*_ISOLATED, *command]


def can_isolate():
    try:
        return subprocess.run(isolated(["true"]), capture_output=True).returncode == 0
    except OSError:
        return False


@contextlib.contextmanager
def two_nodes():
    """Yields the cluster and its second node. Call it only from an `isolated` command."""
    import ray
    from ray.cluster_utils import Cluster

    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    small = {"num_cpus": 1, "object_store_memory": 200 * 2**20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=small)
    try:
        second = cluster.add_node(**small)
        ray.init(address=cluster.address, log_to_driver=False)
        yield cluster, second
    finally:
        ray.shutdown()
        cluster.shutdown()
