import os
import signal
import socket
from types import SimpleNamespace

import pytest

import otif
from tests.libraries import import_or_skip
from tests.segments import record

ray = import_or_skip("ray")

from ray.cluster_utils import Cluster  # noqa: E402

from otif.pipeline import ray_cluster  # noqa: E402
from otif.pipeline.ray_session import LOOPBACK, loopback_only  # noqa: E402


@pytest.fixture
def two_nodes():
    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": LOOPBACK, "object_store_memory": 100 << 20}
    with loopback_only():
        cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **node})
        try:
            cluster.add_node(**node)
            assert "dashboard" not in cluster.head_node.all_processes  # The API server.
            yield cluster
        finally:
            cluster.shutdown()


@pytest.mark.usefixtures("short_spans")
def test_two_nodes_give_the_same_tracks_also_when_a_worker_is_killed(
    extract, one_car, two_nodes, tmp_path, monkeypatch, caplog
):
    videos, killed, call = record(one_car, tmp_path, (0, 5), (5, 10)), [], ray_cluster.Cluster.call

    def deadly_call(self, what, task, *rest):
        def deadly_task(actor):
            if what.endswith("from 2 s") and not killed:
                killed.append(actor)
                os.kill(ray.get(actor.__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)
            return task(actor)

        return call(self, what, deadly_task, *rest)

    monkeypatch.setattr(ray_cluster.Cluster, "call", deadly_call)
    tracks = extract(videos, ray=two_nodes.address)
    assert "A Ray worker failed" in caplog.text
    assert (tracks.unreadable, ray.is_initialized()) == ({}, False)
    assert tracks.table() == extract(videos).table()


def test_a_cluster_that_is_not_there_is_named_at_once(extract, one_car):
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        with pytest.raises(otif.OtifError, match="Cannot use the Ray cluster"):
            extract(one_car, ray=f"{LOOPBACK}:{deaf.getsockname()[1]}")


@pytest.mark.parametrize(
    ("device", "nodes", "shares"),
    [
        ("auto", [{"CPU": 2}, {"CPU": 10}, {}], [2, 3, 3, 4]),
        ("auto", [{"CPU": 8}, {"CPU": 8, "GPU": 2}], [None, None]),
        ("cpu", [{"CPU": 8, "GPU": 2}], [4, 4]),
    ],
)
def test_an_actor_has_a_gpu_or_a_few_cores(monkeypatch, device, nodes, shares):
    listed = [{"Alive": True, "Resources": node} for node in nodes]
    monkeypatch.setattr(ray_cluster, "ray", SimpleNamespace(nodes=lambda: listed))
    assert ray_cluster._shares(device) == shares
