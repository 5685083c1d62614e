"""Traces an ONNX graph for one sample, from its inputs to the scores that decide the class."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from ...data.cell_parsing import quote_text
from ...model.code_arrays import Array
from .float_graph import FloatGraph, SourceNetwork, classify_scores
from .graph_builder import GraphBuilder, check_network_size
from .onnx_file import summarize_error
from .onnx_operators import LAYOUT_OPERATORS, OPERATORS, SHAPE_OPERATORS
from .onnx_scores import ScoreFinder
from .traced_tensor import TracedTensor

_DOMAINS = ("", "ai.onnx.ml")
_CONSTANT_OPERATORS = {
    "Constant",
    "ConstantOfShape",
    "Equal",
    "Mod",
    "Range",
    "ReduceProd",
    "Where",
}
_QUANTIZED_MARKERS = ("Quant", "Dequant", "QLinear", "Integer", "QGemm")

_CHECKED_ROW_COUNT = 16
_MAX_CHECKED_CELLS = 1 << 24
_RELATIVE_TOLERANCE = 0.02  # the reference computes in the model's own precision


def import_onnx_model(model: onnx.ModelProto) -> SourceNetwork:
    """Return the classifier that ``model`` computes. Raises ``ValueError`` if it is unsupported."""
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise ValueError("the model's weights are in a separate file; give the model's path")
    with _translate_errors("cannot convert the ONNX model"):
        model = inline_local_functions(model) if model.functions else model
        finder = ScoreFinder(model.graph)
        score_name, classes = finder.find_score_name(), finder.classes
    if model.producer_name == "skl2onnx" and model.graph.output[0].name == "variable":
        raise ValueError("the ONNX model is a regression model or a transformer; give a classifier")
    nodes = _select_ancestors(model.graph, score_name)
    _check_operators(nodes)
    tracer = _Tracer(model)
    for node in nodes:
        with _translate_errors(f"cannot convert {_describe_node(node)}"):
            tracer.trace_node(node)
    scores = tracer.values.get(score_name)
    if not isinstance(scores, TracedTensor):
        raise ValueError("the network's output does not depend on its inputs")
    if max(scores.shape, default=1) != prod(scores.shape):
        raise ValueError(f"a classifier gives one vector of scores; got the shape {scores.shape}")
    graph = tracer.builder.build_graph(scores.signals)

    def predict_indices(rows: Array) -> Array:
        tracer.check_scores(graph, nodes, score_name, rows)
        return classify_scores(graph.compute_scores(rows))

    return SourceNetwork(
        graph, classes if len(classes) == graph.class_count else (), predict_indices
    )


def _describe_node(node: NodeProto) -> str:
    return f"operator {quote_text(node.op_type)} in node {quote_text(_get_node_name(node))}"


def _get_node_name(node: NodeProto) -> str:
    return str(node.name or "".join(node.output[:1]))


@contextmanager
def _translate_errors(context: str) -> Iterator[None]:
    """Report any failure on a malformed graph as a ``ValueError`` that begins with ``context``."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # the reference operators raise many types
        raise ValueError(f"{context}: {summarize_error(error)}") from None


def _select_ancestors(graph: onnx.GraphProto, name: str) -> list[NodeProto]:
    """Return the nodes that the tensor ``name`` depends on, in evaluation order."""
    needed, nodes = {name}, []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _check_operators(nodes: Sequence[NodeProto]) -> None:
    supported = {*OPERATORS, *LAYOUT_OPERATORS, *SHAPE_OPERATORS, *_CONSTANT_OPERATORS}
    for node in nodes:
        if node.op_type in supported and node.domain in _DOMAINS:
            continue
        hint = ""
        if any(marker in node.op_type for marker in _QUANTIZED_MARKERS):
            hint = ": the graph is already quantized; export the float network"
        elif "Conv" in node.op_type:
            hint = ": convolutions cannot be converted, only dense layers"
        elif "Regressor" in node.op_type:
            hint = ": it is a regression model; give a classifier"
        elif "Softmax" in node.op_type or node.op_type == "ArgMax":
            hint = " here, only at the output and along the axis of the classes"
        elif node.op_type == "LinearClassifier":
            hint = "; pass the scikit-learn estimator to from_sklearn"
        raise ValueError(f"{_describe_node(node)} is not supported{hint}")


class BatchNormalization(OpRun):
    """Replaces the reference operator, which in opsets 9 to 13 mixes in batch statistics."""

    def _run(self, x: Array, *statistics: Array, epsilon: float = 1e-5, **_: Any) -> tuple[Array]:
        scale, bias, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in statistics)
        return ((scale * (x - mean) / np.sqrt(variance + epsilon) + bias).astype(x.dtype),)


class _Tracer:
    """Holds the value of each tensor for one sample: a constant array, or a ``TracedTensor``."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._opsets = {item.domain: item.version for item in model.opset_import}
        self.values: dict[str, Any] = {}
        for tensor in model.graph.initializer:
            check_network_size(prod(tensor.dims))
            with _translate_errors(f"the weights {quote_text(tensor.name)} are damaged"):
                self.values[tensor.name] = weights = numpy_helper.to_array(tensor)
            if weights.dtype.kind == "f" and np.isnan(weights).any():
                raise ValueError(f"the weights {quote_text(tensor.name)} contain NaN")
        # Old exporters list the weights among the inputs.
        self._inputs = [item for item in model.graph.input if item.name not in self.values]
        self._batch_size: int | None = None
        shapes = [self._read_sample_shape(item) for item in self._inputs]
        self.builder = GraphBuilder(sum(map(prod, shapes)))
        parts = np.split(self.builder.inputs, np.cumsum([prod(shape) for shape in shapes])[:-1])
        for item, shape, signals in zip(self._inputs, shapes, parts, strict=True):
            self.values[item.name] = TracedTensor(self.builder, signals.reshape(shape))

    def _read_sample_shape(self, item: onnx.ValueInfoProto) -> tuple[int, ...]:
        """Return the shape of the input ``item`` for one sample, and record a fixed batch size."""
        sizes = [dimension.dim_value for dimension in item.type.tensor_type.shape.dim]
        if len(sizes) == 1 and sizes[0] > 0:  # a vector without a batch axis
            self._batch_size = 1
            return tuple(sizes)
        if not sizes or min(sizes[1:], default=1) < 1:
            raise ValueError(
                f"input {quote_text(item.name)} needs a fixed size on each axis but the first; "
                "export the network with one"
            )
        if sizes[0] > 0:
            self._batch_size = sizes[0]
        return 1, *sizes[1:]

    def trace_node(self, node: NodeProto) -> None:
        """Compute the outputs of ``node`` from ``values``, and store them there."""
        if undefined := [name for name in node.input if name and name not in self.values]:
            raise ValueError(f"its input {quote_text(undefined[0])} is not defined")
        operands = [self.values[name] if name else None for name in node.input]
        traced = [x for x in operands if isinstance(x, TracedTensor)]
        if not traced:
            results = self._run_reference(node, operands)
        elif node.op_type in SHAPE_OPERATORS:
            results = self._run_reference(node, [traced[0].base])
        elif node.op_type in LAYOUT_OPERATORS:
            signals = self._run_reference(node, self._get_layout_operands(node, operands))
            results = [traced[0].replace_signals(item.astype(np.intp)) for item in signals]
        elif node.op_type in OPERATORS:
            attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
            self.builder.stage_name = _get_node_name(node)
            results = [OPERATORS[node.op_type](*map(_widen_constant, operands), **attributes)]
        else:
            raise ValueError("it is supported only on constants")
        self.values |= zip(node.output, results, strict=False)

    def _get_layout_operands(self, node: NodeProto, operands: list[Any]) -> list[Any]:
        """Return the operands of a layout operator, with signal numbers for its data."""
        data_count = len(operands) if node.op_type == "Concat" else 1
        data, parameters = operands[:data_count], operands[data_count:]
        if any(isinstance(x, TracedTensor) for x in parameters):
            raise ValueError("its indices or shape depend on the input values")
        if not all(isinstance(x, TracedTensor) for x in data):
            zero = self.builder.inputs[0]
            data = [
                x
                if isinstance(x, TracedTensor)
                else TracedTensor(self.builder, self.builder.add_weighted_sum([(zero, 0.0)], x))
                for x in data
            ]
        batch_size = self._batch_size or 1
        if node.op_type == "Reshape" and batch_size > 1:
            shape = parameters[0].copy()
            if shape[0] > 0 and shape[0] % batch_size == 0:
                shape[0] //= batch_size
            parameters = [shape]
        if node.op_type == "Expand":
            check_network_size(signal_count=prod(parameters[0].tolist()))
        return [x.signals for x in data] + parameters

    def _run_reference(self, node: NodeProto, operands: Sequence[Any]) -> list[Any]:
        if node.op_type == "ConstantOfShape":
            check_network_size(prod(operands[0].tolist()))
        feeds = dict(zip(node.input, operands, strict=True))
        return self._evaluate_nodes([node], feeds, list(filter(None, node.output)))

    def _evaluate_nodes(
        self, nodes: Sequence[NodeProto], feeds: dict[str, Any], outputs: list[str]
    ) -> list[Any]:
        """Run ``nodes`` on ONNX's reference implementation, at the model's operator versions."""
        sources, sinks = [
            [*map(helper.make_empty_tensor_value_info, names)] for names in (feeds, outputs)
        ]
        graph = helper.make_graph(nodes, "graph", sources, sinks)
        evaluator = ReferenceEvaluator(graph, opsets=self._opsets, new_ops=[BatchNormalization])
        results = evaluator.run(None, feeds)
        return [np.asarray(result) for result in results]

    def check_scores(
        self, graph: FloatGraph, nodes: Sequence[NodeProto], score_name: str, rows: Array
    ) -> None:
        """Raise ``ValueError`` unless ``graph`` has the reference's scores on the first ``rows``.

        This detects a graph that mixes the samples of a batch, which tracing one sample misses.
        """
        batch_size = self._batch_size or _CHECKED_ROW_COUNT
        if batch_size * graph.signal_count > _MAX_CHECKED_CELLS:
            return
        batch_count = -(-_CHECKED_ROW_COUNT // batch_size)
        batches = np.resize(rows[:_CHECKED_ROW_COUNT], (batch_count, batch_size, graph.input_count))
        feeds = {tensor.name: self.values[tensor.name] for tensor in self._model.graph.initializer}
        results, samples = [], []
        with _translate_errors("ONNX's reference implementation cannot run the network"):
            for batch in batches:
                for item in self._inputs:
                    signals = self.values[item.name].base
                    dtype = helper.tensor_dtype_to_np_dtype(item.type.tensor_type.elem_type)
                    values = batch[:, signals.ravel()].astype(dtype)
                    batch[:, signals.ravel()] = values
                    feeds[item.name] = values.reshape(-1, *signals.shape[1:])
                results.append(self._evaluate_nodes(nodes, feeds, [score_name])[0].ravel())
                samples.append(batch)
        actual, expected = graph.compute_scores(np.vstack(samples)), np.concatenate(results)
        tolerance = _RELATIVE_TOLERANCE * max(np.abs(expected).max(), 1e-3)
        if graph.class_count == 2 and expected.size == 2 * actual.size:
            expected = expected[1::2] - expected[::2]
        if expected.size != actual.size or np.abs(actual.ravel() - expected).max() > tolerance:
            raise ValueError(
                "the network's scores for one sample differ from its scores in a batch; "
                "export it with the batch on the first axis, and no operation across that axis"
            )


def _widen_constant(x: Any) -> Any:
    """Return ``x`` in float64 if it is a constant of a float type, and otherwise unchanged."""
    is_float = isinstance(x, np.ndarray) and x.dtype.kind not in "iub"
    return x.astype(np.float64) if is_float else x
