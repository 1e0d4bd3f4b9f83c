"""Runs a survey on a real two-node Ray cluster on loopback, and kills a node or a worker once a block is done."""

import os
import signal
import sys
from unittest import mock

from geoslide.engine.cluster import LOCAL

os.environ.update(LOCAL)

from ray.cluster_utils import Cluster

import geoslide
from geoslide.engine import workers
from geoslide.engine.record import Record

with mock.patch("ray._private.node.Node.start_api_server"):
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False, "object_store_memory": 2**27}
    )
node = cluster.add_node(num_cpus=1, object_store_memory=2**27)
add = Record.add
pools = []
examine = workers.WorkerPool.examine


def remember(self, blocks):
    pools.append(self)
    workers.wait(self.busy)  # so that both nodes take part
    return examine(self, blocks)


def add_then_kill(*arguments):
    add(*arguments)
    if pools and sys.argv[1] == "node":
        cluster.remove_node(node, allow_graceful=False)
    elif pools and sys.argv[1] == "worker":
        os.kill(pools[0].workers[0].actor.__ray_call__.remote(lambda _: os.getpid()).future().result(), signal.SIGKILL)
    pools.clear()


try:
    with mock.patch.object(Record, "add", add_then_kill), mock.patch.object(workers.WorkerPool, "examine", remember):
        geoslide.survey("in", "region.geojson", ray=cluster.address, model="yolox-pro-nano", geometry="outline")
finally:
    cluster.shutdown()
