"""The data of a report's network panel, for a learner whose hidden layers learn."""

import numpy as np

from ...model.backprop_setup import BackpropSetup
from ...model.evaluation import compute_outputs
from ...simulation.command_results import ReportData
from ...simulation.learner_trace import MAX_TRACED_INPUTS, list_traced_weights
from ...support.text_formatting import escape_unprintable


def build_network_data(report: ReportData) -> dict[str, object] | None:
    """Describe the layers and the arithmetic of the network, or return None if there is none.

    The page computes the activations, which are not traced, from the traced inputs and weights.
    """
    setup, samples = report.setup, report.samples
    if not isinstance(setup, BackpropSetup):
        return None
    parameters = setup.parameters
    traced_slots: dict[int, int] = {}
    scopes: dict[int, str] = {}
    for weight in list_traced_weights(parameters):
        traced_slots[weight.neuron] = weight.slot + 1
        scopes[weight.neuron] = "".join(f"{part}." for part in weight.scope)
    layers, first_neuron = [], 0
    for rows in parameters.layer_weights:
        neurons = range(first_neuron, first_neuron + len(rows))
        layers.append(
            {
                "size": len(rows),
                "fanIn": len(rows[0]) - 1,
                "tracedSlots": traced_slots[first_neuron],
                "scopes": [scopes[neuron] for neuron in neurons if neuron in scopes],
            }
        )
        first_neuron += len(rows)

    # The first layer's operands are an affine function of the inputs, which two codes determine.
    codes = np.repeat([[0], [1]], len(samples.encoding.inputs), axis=1)
    values = samples.decode_inputs(codes)[:, 0]
    operands = compute_outputs(parameters.features, codes)[:, 0] * get_operand_unit(setup)
    slope = float(np.diff(operands)[0] / np.diff(values)[0])
    return {
        "inputs": [escape_unprintable(name) for name in samples.encoding.names[:MAX_TRACED_INPUTS]],
        "inputSlope": slope,
        "inputOffset": float(operands[0] - slope * values[0]),
        "layers": layers,
        "weightStep": float(setup.unit * (1 << parameters.truncated_bits)),
        "activationStep": 1 / parameters.one,
        "activationLimit": parameters.activation_range.high / parameters.one,
    }


def get_operand_unit(setup: BackpropSetup) -> float:
    """Return the real value that the first layer of ``setup`` reads for a feature code of 1."""
    return (1 << setup.parameters.feature_shift) / setup.parameters.one
