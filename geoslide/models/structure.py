"""Finding the parts of a network's graph by how its nodes are wired, since exporters name them as they please."""

from collections import defaultdict
from collections.abc import Sequence

import onnx

from geoslide.common.errors import GeoslideError


class Wiring:
    def __init__(self, nodes: Sequence[onnx.NodeProto]) -> None:
        self.producer = {name: node for node in nodes for name in node.output}
        self.consumers = defaultdict[str, list[onnx.NodeProto]](list)
        for node in nodes:
            for name in node.input:
                self.consumers[name].append(node)

    def after(self, tensor: str, *operators: str) -> onnx.NodeProto:
        """The last of a chain of `operators` that starts from `tensor`."""
        for operator in operators:
            node = next((node for node in self.consumers[tensor] if node.op_type == operator), None)
            if node is None:
                raise unexpected(f"no {operator} takes {tensor}")
            tensor = node.output[0]
        return self.producer[tensor]

    def before(self, tensor: str, operator: str) -> onnx.NodeProto:
        """The nearest `operator` upstream of `tensor`, along first inputs."""
        while node := self.producer.get(tensor):
            if node.op_type == operator:
                return node
            tensor = node.input[0]
        raise unexpected(f"no {operator} leads to {tensor}")

    @property
    def image(self) -> str:
        """The tiles as floats from 0 to 1, channels first."""
        return self.after("tiles", "Transpose", "Cast", "Div").output[0]


def unexpected(what: str) -> GeoslideError:
    return GeoslideError(f"The model's graph is not as geoslide wrote it ({what}). Use a file from `geoslide train`.")


def feeding_convolutions(graph: onnx.GraphProto) -> set[str]:
    """The tensors that some convolution depends on. The rest come from the heads' last layers, or decode them."""
    tensors = set[str]()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or tensors.intersection(node.output):
            tensors.update(node.input)
    return tensors
