"""Recovers the real weights of a quantized ReLU network, so that a learner can start from them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from perceptron_hdl import Circuit, Inputs
from perceptron_hdl.backprop_parameters import ACTIVATION_INTEGER_BITS, MAX_HIDDEN_LAYERS
from perceptron_hdl.circuit import Argmax, Clip, Neuron, Requantize, Sum

from .backprop_setup import MIN_OPERAND_FRACTION_BITS, DenseNetwork
from .layers import RequantizeLayer
from .learner_setup import get_tie
from .model import Model

PRODUCT_FRACTION_BITS = 10  # the source's weights are on no common grid, so they keep more bits
CONSTANT = ""

type AffineForm = dict[str, float]
"""The coefficient of each input or ReLU output, in codes. ``CONSTANT`` is the key of the offset."""


@dataclass
class _ReluNeuron:
    """The sum in front of a ReLU, and the code at which its result saturates."""

    form: AffineForm
    limit: float


def extract_relu_network(model: Model, input_one: int) -> DenseNetwork:
    """Return the dense network that approximates ``model``, with the input code ``input_one`` as 1.

    All affine steps are folded into the weights. Each hidden neuron is scaled so that it saturates
    at the learner's activation limit. Raises ``ValueError`` if ``model`` has another structure.
    """
    circuit = model.circuit
    forms, neurons = _trace_affine_forms(circuit, {node.name for node in model.output_nodes})
    one = max(input_one, 1 << MIN_OPERAND_FRACTION_BITS)
    activation_limit = (1 << ACTIVATION_INTEGER_BITS) - 1 / one
    codes_per_operand = dict.fromkeys(circuit.inputs, float(input_one)) | {CONSTANT: 1.0}
    codes_per_operand |= {name: neuron.limit / activation_limit for name, neuron in neurons.items()}

    layer_forms = [forms[node.name] for node in model.output_nodes]
    gains = [float(model.get_sum_unit(node)) for node in model.output_nodes]
    layers = []
    unused_neurons = set(neurons)
    while True:
        sources = {name for form in layer_forms for name in form} - {CONSTANT}
        is_first_layer = sources <= set(circuit.inputs)
        if not is_first_layer and not sources <= unused_neurons:
            raise ValueError("it has a skip connection")
        unused_neurons -= sources
        operands = circuit.inputs if is_first_layer else [x for x in neurons if x in sources]
        columns = [CONSTANT, *operands]
        rows = np.array([[form.get(name, 0) for name in columns] for form in layer_forms])
        layers.append(rows * [codes_per_operand[name] for name in columns] * np.c_[gains])
        if len(layers) > 1:
            layers[-1][:, 0] += 0.5 / one  # the core truncates its activations
        if is_first_layer:
            break
        layer_forms = [neurons[name].form for name in operands]
        gains = [1 / codes_per_operand[name] for name in operands]
    if not 1 <= len(layers) - 1 <= MAX_HIDDEN_LAYERS:
        raise ValueError(f"it has {len(layers) - 1} hidden ReLU layers")
    input_model = _build_input_model(circuit)
    return DenseNetwork(input_model, input_one, layers[::-1], get_tie(model), PRODUCT_FRACTION_BITS)


def _build_input_model(circuit: Circuit) -> Model:
    """Return the features of a learner: the inputs of ``circuit``, saturated where it does so.

    A fine-tuned network relies on that saturation, which no weights can reproduce.
    """
    code_range = circuit.format.code_range
    input_names = set(circuit.inputs)
    lows: dict[str, int] = {}
    highs: dict[str, int] = {}
    for node in circuit.nodes:
        for name in input_names.intersection(node.inputs):
            low, high = code_range.low, code_range.high
            if isinstance(node, Requantize) and node.shift >= 0:
                low = max(low, node.low << node.shift)
                high = min(high, ((node.high + 1) << node.shift) - 1)
            lows[name] = min(low, lows.get(name, low))
            highs[name] = max(high, highs.get(name, high))
    layer = RequantizeLayer(
        "input_limits",
        (0,),
        tuple(lows.get(name, code_range.low) for name in circuit.inputs),
        tuple(highs.get(name, code_range.high) for name in circuit.inputs),
    )
    model = Model.from_inputs(Inputs(len(circuit.inputs), circuit.format))
    saturates = max(layer.lows) > code_range.low or min(layer.highs) < code_range.high
    return model.append_layers(layer) if saturates else model


def _trace_affine_forms(
    circuit: Circuit, output_names: set[str]
) -> tuple[dict[str, AffineForm], dict[str, _ReluNeuron]]:
    """Return each signal as an affine form, and the ReLU neurons that those forms refer to."""
    forms: dict[str, AffineForm] = {name: {name: 1.0} for name in circuit.inputs}
    neurons: dict[str, _ReluNeuron] = {}
    for node in circuit.nodes:
        high = circuit.ranges[node.name].high
        match node:
            case Argmax():
                pass
            case Sum() if node.name in output_names or not isinstance(node, Neuron):
                form: AffineForm = defaultdict(float, {CONSTANT: node.bias})
                for source, weight in zip(node.inputs, node.weights, strict=True):
                    for name, coefficient in forms[source].items():
                        form[name] += weight * coefficient
                forms[node.name] = form
            case Clip(low=0):
                source_form = forms[node.inputs[0]]
                if source_form.keys() <= {CONSTANT}:
                    forms[node.name] = {CONSTANT: min(max(source_form[CONSTANT], 0), high)}
                else:
                    neurons[node.name] = _ReluNeuron(dict(source_form), max(high, 1))
                    forms[node.name] = {node.name: 1.0}
            case Requantize():
                divisor, source = 2.0**node.shift, node.inputs[0]
                form = {name: coefficient / divisor for name, coefficient in forms[source].items()}
                mean_truncation = max(divisor - 1, 0) / 2
                if neuron := neurons.get(source):  # an activation of 0 is not truncated
                    neuron.form[CONSTANT] = neuron.form.get(CONSTANT, 0) - mean_truncation
                    neuron.limit = max(high, 1) * divisor
                else:
                    form[CONSTANT] = form.get(CONSTANT, 0) - mean_truncation / divisor
                forms[node.name] = form
            case _:
                raise ValueError(f"its node {node.name!r} is neither affine nor a ReLU")
    return forms, neurons
