"""Runs a survey on a real two-node Ray cluster on loopback, and kills a node or a worker once a block is done."""

import os
import signal
import sys
from unittest import mock

from geoslide.surveying.cluster import LOCAL

os.environ.update(LOCAL)

from ray.cluster_utils import Cluster

import geoslide
from geoslide.record import Record
from geoslide.surveying import crew

with mock.patch("ray._private.node.Node.start_api_server"):
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False, "object_store_memory": 2**27}
    )
node, add, crews = cluster.add_node(num_cpus=1, object_store_memory=2**27), Record.add, []
examine = crew.Crew.examine


def remember(self, blocks):
    crews.append(self)
    crew.wait(self.busy)  # so that both nodes take part
    return examine(self, blocks)


def add_then_kill(*arguments):
    add(*arguments)
    if crews and sys.argv[1] == "node":
        cluster.remove_node(node, allow_graceful=False)
    elif crews and sys.argv[1] == "worker":
        os.kill(crews[0].hands[0].actor.__ray_call__.remote(lambda _: os.getpid()).future().result(), signal.SIGKILL)
    crews.clear()


try:
    with mock.patch.object(Record, "add", add_then_kill), mock.patch.object(crew.Crew, "examine", remember):
        geoslide.survey("in", "region.geojson", ray=cluster.address, model="yolox-pro-nano", geometry="outline")
finally:
    cluster.shutdown()
