# amaranth: UnusedElaboratable=no
"""Small learning cores that stand in for one that is too large for the model checker."""

from dataclasses import replace
from fractions import Fraction

from perceptron_hdl import (
    BackpropParameters,
    Format,
    Inputs,
    Learner,
    LearnerParameters,
    Range,
    learning_core,
)
from perceptron_hdl.circuit import Neuron, Product, Requantize
from perceptron_hdl.feature_maps import append_bipolar_levels, make_bipolar_level

from .verify_result import CoreConfiguration


def get_configuration(core: Learner) -> CoreConfiguration:
    """Return the parameters of ``core`` in the form that ``verify`` reports."""
    parameters, features = core.parameters, core.parameters.features
    return CoreConfiguration(
        core=core.kind,
        inputs=parameters.input_count,
        input_format=str(features.format),
        weight_bits=parameters.weight_bits,
        step=str(parameters.step),
        lanes=core.lanes,
        bipolar=make_bipolar_level(features.inputs[0]) in features.nodes,
        pairs=any(isinstance(node, Product) for node in features.nodes),
        start=tuple(weight for row in parameters.weight_rows for weight in row),
        classes=parameters.class_count,
        margin=parameters.margin,
        tie=parameters.tie,
        hidden=len(features.neurons),
        scaled=any(
            isinstance(node, Requantize) and not features.is_lossless(node)
            for node in features.nodes
        ),
        class_weights=tuple(map(float, parameters.class_weights)),
        skip_clipped=parameters.learning_bounds is not None,
        layers=tuple(map(len, parameters.layer_weights[:-1])),
    )


def reduce_for_induction(core: Learner) -> Learner:
    """Return a core that PDR proves in seconds: up to two 1-bit inputs, two classes, no margin."""
    configuration = replace(get_configuration(core), classes=2, margin=0, hidden=0)
    return _build_reduced_core(
        configuration,
        input_count=min(configuration.inputs, 2),
        input_format=Format(core.parameters.features.format.signed, 1, 0),
        max_weight_bits=2,
        step=Fraction(1),
        original=core.parameters,
    )


def reduce_for_bounded_check(core: Learner) -> Learner:
    """Return a core that is wide enough to have a multiplier and the same kind of rounding."""
    configuration, parameters = get_configuration(core), core.parameters
    input_format, step = parameters.features.format, parameters.step
    is_multiclass = configuration.classes > 2
    width = min(input_format.width, 2 if configuration.pairs or is_multiclass else 3)
    fraction_bits = min(input_format.fraction_bits, 1, width - input_format.signed)
    if step.denominator > 1:
        step = Fraction(3, 2) if step.denominator.bit_count() == 1 else Fraction(5, 6)
    # With several lanes, a third input leaves the last beat partly empty.
    max_input_count = 3 if 1 < configuration.lanes < configuration.inputs else 2
    return _build_reduced_core(
        configuration,
        input_count=min(configuration.inputs, max_input_count),
        input_format=Format(input_format.signed, width - fraction_bits, fraction_bits),
        max_weight_bits=3 if is_multiclass else 5,
        step=min(step, Fraction(3)),
        original=parameters,
    )


def reduce_backprop_core(core: Learner) -> Learner:
    """Return a core for a bounded check, with one input and one neuron in each of its layers."""
    original = core.parameters
    inputs = Inputs(1, Format(original.features.format.signed, 2, 0))
    low, high = inputs.format.code_range.low, inputs.format.code_range.high
    parameters = BackpropParameters(
        inputs.circuit,
        inputs.one,
        initial_weights=((0, 2),),
        hidden_weights=(((2, -1),),) * (len(original.layer_weights) - 1),
        weight_bits=3,
        truncated_bits=1,
        step=Fraction(2),
        margin=min(original.margin, 1),
        input_bounds=(Range(low + 1, high),) if original.input_bounds else None,
        class_weights=(Fraction(1), Fraction(2)) if original.class_weights else (),
        learning_bounds=(Range(low + 1, high - 1),) if original.learning_bounds else None,
    )
    return learning_core(parameters)


def _build_reduced_core(
    configuration: CoreConfiguration,
    *,
    input_count: int,
    input_format: Format,
    max_weight_bits: int,
    step: Fraction,
    original: LearnerParameters,
) -> Learner:
    """Build a core of the given sizes, structured like ``configuration`` and ``original``."""
    inputs = Inputs(input_count, input_format, configuration.bipolar, configuration.pairs)
    features, one = inputs.circuit, inputs.one
    if configuration.hidden:
        x = features.drivers
        hidden = [Neuron(f"h{k}", x, (1, -1, 1, -1)[k - 1 :][: len(x)], k - 1) for k in (1, 2)]
        features = features.append_nodes(hidden, [node.name for node in hidden])
        features, one = append_bipolar_levels(features), 1
    row = ((1, -2, 1, -1) if any(configuration.start) else (0,) * 4)[: len(features.outputs) + 1]
    weight_bits = min(configuration.weight_bits, max_weight_bits)
    low, high = input_format.code_range.low, input_format.code_range.high
    input_bounds = (Range(low + 1, high), Range(low, high - 1), Range(low, high))[:input_count]
    # A 1-bit input has no code between its ends, so only the first input is bounded.
    learning_bounds = (
        input_bounds
        if high - low > 1
        else (input_bounds[0], *[Range(low, high)] * (input_count - 1))
    )
    class_weights = (Fraction(1), Fraction(3), Fraction(2))[: configuration.classes]
    parameters = LearnerParameters(
        features,
        one,
        initial_weights=(row,) * (1 if configuration.classes == 2 else 3),
        weight_bits=weight_bits,
        step=step,
        margin=min(configuration.margin, weight_bits),
        tie=configuration.tie,
        learns_bias=original.learns_bias,
        input_bounds=input_bounds if original.input_bounds else None,
        class_weights=class_weights if original.class_weights else (),
        learning_bounds=learning_bounds if original.learning_bounds else None,
    )
    lanes = min(configuration.lanes, 2, input_count) if configuration.core == "folded" else None
    return learning_core(parameters, configuration.core, lanes)
