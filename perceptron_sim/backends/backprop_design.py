"""Selects the initial weights and the settings of an exported learner with hidden layers."""

from dataclasses import replace
from math import inf

from perceptron_hdl import LOGIC, Inputs
from perceptron_hdl.circuit import Neuron
from perceptron_hdl.learner_parameters import count_output_neurons

from ..data.input_encoding import Encoding
from ..frontends.design import Design
from ..model.backprop_setup import (
    DEFAULT_MARGIN,
    BackpropSetup,
    DenseNetwork,
    choose_input_one,
    choose_rate,
    configure_backprop,
    create_random_network,
    extract_backprop_network,
)
from ..model.class_weights import ClassWeights
from ..model.learner_setup import get_tie
from ..model.model import Model
from ..model.relu_extraction import extract_relu_network
from ..options.option_groups import HardwareOptions
from .core_selection import CoreSelection, select_backprop_core

# A converted network's inputs and activations fill their formats, so an update moves its sums
# further. At the full rate, its first updates lose several points of accuracy.
CONVERTED_RATE_DIVISOR = 8


def has_multibit_hidden_layers(model: Model) -> bool:
    """Return whether ``model`` has hidden neurons other than threshold neurons."""
    return not all(isinstance(node, Neuron) for node in model.hidden_neurons)


def resolve_backprop_setup(
    design: Design,
    encoding: Encoding,
    options: HardwareOptions,
    class_weights: ClassWeights,
    *,
    is_random: bool,
) -> tuple[BackpropSetup, CoreSelection]:
    """Return a learner for the inputs and classes of ``encoding``, and its core.

    It starts from random weights if ``is_random``, and otherwise from those of ``design``.
    """
    learning, model = options.learning, design.model
    if learning.pairs:
        raise ValueError("hidden layers that learn take the inputs unmodified; drop `features`")
    if learning.seed is not None and not is_random:
        raise ValueError(f"`seed` is for random weights; add `from_zero` to drop {design.name}'s")
    network = extract_backprop_network(model)
    keeps_settings = network is not None
    if network is None and not (is_random and learning.layers):
        network = _extract_network(design)
    hidden_sizes = learning.layers or (network.hidden_sizes if network else ())
    if network and not is_random and hidden_sizes != network.hidden_sizes:
        sizes_text = ",".join(map(str, network.hidden_sizes))
        raise ValueError(
            f"{design.name} has `layers={sizes_text}`; drop `layers`, or add `from_zero`"
        )
    class_count = len(encoding.classes)
    layer_sizes = len(encoding.inputs), *hidden_sizes, count_output_neurons(class_count)
    selection = select_backprop_core(
        learning.core, learning.lanes, learning.multipliers, layer_sizes
    )

    is_logic = encoding.format == LOGIC
    if is_random or network is None:
        input_model = Model.from_inputs(Inputs(len(encoding.inputs), encoding.format, is_logic))
        network = create_random_network(
            input_model,
            network.input_one if network else _estimate_input_one(encoding),
            hidden_sizes,
            class_count,
            seed=learning.seed or 0,
            tie=get_tie(model) if class_count == 2 else 0,
        )
    if not keeps_settings:
        model = replace(model, rate=None, margin=None)
    margin = model.margin if learning.margin is None else learning.margin
    default_rate = choose_rate(network, 1 if is_logic and is_random else inf, class_weights)
    if not (keeps_settings or is_random):
        default_rate /= CONVERTED_RATE_DIVISOR
    setup = configure_backprop(
        network,
        learning.rate or model.rate or default_rate,
        DEFAULT_MARGIN if margin is None else margin,
        class_weights=class_weights,
        weight_format=options.circuit.weight_format,
        weight_bits=learning.weight_bits,
    )
    return setup, selection


def _estimate_input_one(encoding: Encoding) -> int:
    """Without data, take a quarter of the format's largest magnitude as a typical input."""
    typical_code = encoding.format.code_range.magnitude / 4
    if encoding.scaled and encoding.format.fraction_bits:
        # These inputs are standardized, however much headroom their format has.
        typical_code = min(typical_code, 1 << encoding.format.fraction_bits)
    return choose_input_one(typical_code)


def _extract_network(design: Design) -> DenseNetwork:
    if not has_multibit_hidden_layers(design.model):
        raise ValueError(
            f"{design.name} has no hidden ReLU layers to start from; "
            "add `from_zero` for random weights, or drop `layers`"
        )
    try:
        return extract_relu_network(design.model, _estimate_input_one(design.encoding))
    except ValueError as error:
        raise ValueError(
            f"a learner has one or two dense hidden ReLU layers, so none can start from "
            f"{design.name}: {error}; use `from_zero` with `layers`"
        ) from None
