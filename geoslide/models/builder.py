"""Adding nodes to an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ORT = "com.microsoft"  # the domain of ONNX Runtime's own operators
Operand = str | np.ndarray | np.generic


class Builder:
    """Edits a model in place. `finish` names the outputs and drops whatever they do not need."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.graph = model.graph
        self.count = len(self.graph.node) + len(self.graph.initializer)
        self.prefix = f"built{self.count}"

    def name(self) -> str:
        self.count += 1
        return f"{self.prefix}_{self.count}"

    def take_nodes(self) -> list[onnx.NodeProto]:
        """Empties the graph, to be built again in order."""
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in self.graph.node]
        del self.graph.node[:]
        return nodes

    def constant(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        name = self.name()
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def __call__(self, op: str, *inputs: Operand, output: str | None = None, **attributes: Any) -> str:
        output = output or self.name()
        self.graph.node.append(helper.make_node(op, [self.constant(x) for x in inputs], [output], output, **attributes))
        return output

    def finish(self, outputs: Sequence[onnx.ValueInfoProto]) -> onnx.ModelProto:
        needed = {output.name for output in outputs}
        nodes = []
        for node in reversed(self.graph.node):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        weights = [weight for weight in self.graph.initializer if weight.name in needed]
        graph = helper.make_graph(nodes[::-1], "geoslide", self.graph.input, outputs, weights)
        # Older runtimes refuse a model that lists a newer opset, even one that no node uses.
        opsets = [opset for opset in self.model.opset_import if opset.domain == ""]
        if any(node.domain == ORT for node in nodes):
            opsets.append(helper.make_opsetid(ORT, 1))
        return helper.make_model(graph, ir_version=self.model.ir_version, opset_imports=opsets)
