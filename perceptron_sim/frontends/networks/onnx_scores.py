"""Finds the tensor of an ONNX graph whose highest element, or whose sign, is the class."""

from onnx import GraphProto, NodeProto, numpy_helper

# These turn scores into probabilities or labels, which keeps the class on any axis but the batch.
_CLASS_AXIS_OPERATORS = {"Softmax": -1, "LogSoftmax": -1, "ArgMax": 0}  # with the default axis
_FORMAT_OPERATORS = {"Identity", "Cast", "ZipMap", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}


class ScoreFinder:
    """Walks back from the outputs of ``graph``, through the nodes that do not change the class.

    Attributes
    ----------
    classes
        The class names, once the walk has passed a node that holds them.
    """

    def __init__(self, graph: GraphProto) -> None:
        self._graph = graph
        self._producers = {name: node for node in graph.node for name in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        inputs = (item for item in graph.input if item.name not in self._constants)
        self._has_batch_axis = any(len(item.type.tensor_type.shape.dim) > 1 for item in inputs)
        self.classes: tuple[str, ...] = ()

    def find_score_name(self) -> str:
        """Return the name of the scores. Raises ``ValueError`` unless all outputs lead to it."""
        names = {self._skip_decision_nodes(output.name) for output in self._graph.output}
        if len(names) != 1:
            raise ValueError(f"it has {len(names)} independent outputs, and a classifier has one")
        return names.pop()

    def _skip_decision_nodes(self, name: str) -> str:
        for _ in self._graph.node:  # bounds the walk in a cyclic graph
            node = self._producers.get(name)
            if node is not None and node.op_type == "Sigmoid":
                return str(node.input[0])
            if node is None or (operand := self._get_deciding_operand(node)) is None:
                break
            name = operand
        return name

    def _get_deciding_operand(self, node: NodeProto) -> str | None:
        """Return the input of ``node`` that gives the same class as its output, if one does."""
        inputs: list[str] = list(node.input)
        if node.op_type in _CLASS_AXIS_OPERATORS:
            axes = (attribute.i for attribute in node.attribute if attribute.name == "axis")
            axis = next(axes, _CLASS_AXIS_OPERATORS[node.op_type])
            return None if axis == 0 and self._has_batch_axis else inputs[0]
        if node.op_type == "ArrayFeatureExtractor" and inputs[0] in self._constants:
            labels = numpy_helper.to_array(self._constants[inputs[0]])
            self.classes = tuple(map(str, labels.ravel().tolist()))
            return inputs[1]
        if node.op_type == "Concat" and len(inputs) == 2 and self._are_complementary(*inputs):
            return inputs[1]
        return inputs[0] if node.op_type in _FORMAT_OPERATORS else None

    def _are_complementary(self, first: str, second: str) -> bool:
        """Return whether the tensors are ``1 - p`` and a sigmoid ``p``, as skl2onnx writes them."""
        difference, sigmoid = (self._producers.get(name, NodeProto()) for name in (first, second))
        if (difference.op_type, sigmoid.op_type, *difference.input[1:]) != (
            "Sub",
            "Sigmoid",
            second,
        ):
            return False
        minuend = self._constants.get(difference.input[0])
        return minuend is not None and bool((numpy_helper.to_array(minuend) == 1).all())
