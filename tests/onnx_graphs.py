"""Builds small ONNX graphs for tests."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tools import ROOT

NETWORKS = ROOT / "tests" / "cases" / "networks"


class GraphWriter:
    """Collects nodes. ``writer.Add(x, 1.0)`` adds an ``Add`` node and returns its output's name."""

    def __init__(self, shape=("batch", 8), opset=20):
        self.shape, self.opset, self.nodes, self.initializers = shape, opset, [], []
        self.rng = np.random.default_rng(0)

    def __getattr__(self, operator):
        def add_node(*operands, output_count=1, **attributes):
            name = f"{operator}_{len(self.nodes)}"
            inputs = [x if isinstance(x, str) else self.add_constant(x) for x in operands]
            outputs = [f"{name}_output{index}" for index in range(output_count)]
            self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
            return outputs[0] if output_count == 1 else outputs

        return add_node

    def add_constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def draw_weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(shape[0])

    def add_dense(self, x, input_count, neuron_count):
        product = self.MatMul(x, self.draw_weights(input_count, neuron_count))
        return self.Add(product, self.draw_weights(neuron_count) / 4)

    def build_model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.initializers,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])


def build_network(add_block, class_count=3, **options):
    """Return a dense layer, ``add_block(writer, hidden)`` on its 8 outputs, and a dense layer."""
    writer = GraphWriter(**options)
    hidden = add_block(writer, writer.add_dense("x", 8, 8))
    return writer.build_model(writer.add_dense(hidden, 8, class_count))


def build_relu_network(class_count=3):
    return build_network(lambda g, h: g.Relu(h), class_count)


def draw_rows(row_count, seed=1):
    return np.random.default_rng(seed).normal(size=(row_count, 8)).astype(np.float32).astype(float)
