"""Builds a learning core from a design and the options of ``--learner``."""

import logging
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import inf

from perceptron_hdl import LOGIC, Format, Inputs, Learner
from perceptron_hdl.learner_parameters import MAX_CLASSES

from ..data.input_encoding import Encoding
from ..frontends.design import Design, DesignLike, resolve_design
from ..frontends.raw_inputs import (
    build_raw_encoding,
    compute_input_bounds,
    compute_unclipped_bounds,
    prepend_scaling_stage,
)
from ..model.class_weights import (
    ClassWeightOption,
    ClassWeights,
    format_class_weights,
    normalize_class_weights,
    resolve_class_weights,
)
from ..model.layers import PairsLayer
from ..model.learner_setup import (
    LearnerSetup,
    compute_unclipped_range,
    configure_learner,
    create_zero_model,
    get_tie,
    replace_tie,
)
from ..model.margins import (
    compute_default_margin,
    estimate_squared_norm,
    scale_rate_to_weights,
)
from ..model.model import Model
from ..options.option_groups import DEFAULT_RATE, HardwareOptions
from .backprop_design import has_multibit_hidden_layers, resolve_backprop_setup
from .core_selection import CoreSelection, select_core

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearnerDesign:
    """A learning core with its ``setup``, and the ``encoding`` of its inputs and classes."""

    name: str
    core: Learner
    setup: LearnerSetup
    encoding: Encoding


@dataclass(frozen=True)
class LearnerPlan:
    """A learner before its core is built, on the inputs of ``encoding`` with no scaling stage."""

    name: str
    selection: CoreSelection
    setup: LearnerSetup
    encoding: Encoding


def resolve_learner(design: DesignLike | None, options: HardwareOptions) -> LearnerDesign:
    """Build a learning core that starts from ``design``, from given weights, or from zero."""
    plan = plan_learner(design, options)
    setup, encoding, raw_format = plan.setup, plan.encoding, options.circuit.input_format
    if raw_format and encoding.scaled:
        # The scaling stage is added last, so that it changes none of the learner's units or widths.
        setup = setup.add_input_stage(
            partial(prepend_scaling_stage, encoding=encoding, raw_format=raw_format)
        )
        if setup.parameters.learning_bounds:
            bounds = compute_unclipped_bounds(encoding, raw_format)
            setup = setup.replace_parameters(learning_bounds=bounds)
        encoding = build_raw_encoding(encoding, raw_format)
    parameters = replace(
        setup.parameters,
        margin_port=options.learning.bus is not None,
        input_bounds=compute_input_bounds(encoding),
    )
    return LearnerDesign(plan.name, plan.selection.build_core(parameters), setup, encoding)


def plan_learner(design: DesignLike | None, options: HardwareOptions) -> LearnerPlan:
    """Select the initial weights, the rule, the widths and the core of :func:`resolve_learner`."""
    circuit, learning = options.circuit, options.learning
    is_blank = design is None and circuit.weights is None
    if is_blank:
        if learning.inputs is None:
            raise ValueError("a learner needs `inputs=N`, or a design to start from")
        default_format = LOGIC if circuit.bipolar else Format.parse("SQ3.5")
        circuit = replace(
            circuit,
            weights=(Fraction(0),) * Inputs(learning.inputs).count,
            input_format=circuit.input_format or default_format,
        )
    initial_design = resolve_design(
        design, replace(circuit, weight_format=None), add_raw_input_stage=False
    )
    learns_hidden_layers = bool(learning.layers) or has_multibit_hidden_layers(initial_design.model)
    _validate_initial_design(initial_design, learning.inputs, learns_hidden_layers)
    if is_blank and learning.classes not in (None, 2) and (circuit.initial_bias or circuit.tie):
        raise ValueError("`bias`, `threshold` and `tie` are for one neuron; drop `classes`")
    if learning.layers and is_blank and circuit.initial_bias is not None:
        raise ValueError("with `layers`, all weights start at random; drop `bias` or `threshold`")
    model, encoding = _apply_class_count(
        initial_design, learning.classes, from_zero=learning.from_zero, is_blank=is_blank
    )
    class_weights = _select_class_weights(learning.class_weight, initial_design, encoding)
    setup: LearnerSetup
    if learns_hidden_layers:
        setup, selection = resolve_backprop_setup(
            initial_design,
            encoding,
            options,
            class_weights,
            is_random=is_blank or learning.from_zero,
        )
    else:
        setup, selection = _resolve_single_layer_setup(
            initial_design, model, options, class_weights, is_from_design=design is not None
        )
    skips_clipped = learning.skip_clipped
    if initial_design.model.skip_clipped if skips_clipped is None else skips_clipped:
        bounds = (compute_unclipped_range(encoding.format),) * len(encoding.inputs)
        setup = setup.replace_parameters(learning_bounds=bounds)
    name = "learner" if design is None else f"{initial_design.name}_learner"
    return LearnerPlan(name, selection, setup, encoding)


def _select_class_weights(
    option: ClassWeightOption | None, initial_design: Design, encoding: Encoding
) -> ClassWeights:
    """Return the weights of ``option``, or else the design's if ``encoding`` has its classes."""
    has_same_classes = len(encoding.classes) == len(initial_design.encoding.classes)
    saved = normalize_class_weights(initial_design.model.class_weights) if has_same_classes else ()
    if option is None:
        return saved
    if option != "balanced":
        return resolve_class_weights(option, encoding.classes)
    if not saved:
        raise ValueError(
            "`class_weight=balanced` needs the row count of each class, which a learner lacks; "
            "train the model with it, or give the weights, as in `class_weight=1,20`"
        )
    log.info(f"The learner keeps the model's class weights, {format_class_weights(saved)}.")
    return saved


def _resolve_single_layer_setup(
    initial_design: Design,
    model: Model,
    options: HardwareOptions,
    class_weights: ClassWeights,
    *,
    is_from_design: bool,
) -> tuple[LearnerSetup, CoreSelection]:
    """Return a learner whose output layer starts from that of ``model``, and its core."""
    circuit, learning, encoding = options.circuit, options.learning, initial_design.encoding
    for name in "multipliers", "seed":
        if getattr(learning, name) is not None:
            raise ValueError(f"`{name}` is for hidden layers that learn; drop it, or add `layers`")
    if learning.pairs and not model.has_pairs:
        model = _add_pair_features(model)
    selection = select_core(
        learning.core,
        learning.lanes,
        feature_count=len(model.output_nodes[0].inputs),
        neuron_count=len(model.output_nodes),
        has_hidden_layer=bool(model.hidden_neurons),
        has_pair_features=model.has_pairs,
    )

    can_choose_rate = is_from_design and learning.rate is None and learning.margin is None
    rate = learning.rate or initial_design.model.rate or Fraction(str(DEFAULT_RATE))
    margin = initial_design.model.margin if learning.margin is None else learning.margin
    if margin is None and model.circuit.format != LOGIC:
        # Scaled inputs are standardized, however much headroom their format has.
        squared_norm = estimate_squared_norm(model.features, 1 if encoding.scaled else inf)
        if can_choose_rate:
            rate = scale_rate_to_weights(model, rate, squared_norm, class_weights)
        margin = compute_default_margin(rate, squared_norm, class_weights)
    setup = configure_learner(
        model,
        rate,
        margin or Fraction(0),
        class_weights=class_weights,
        weight_format=circuit.weight_format,
        weight_bits=learning.weight_bits,
    )
    return setup, selection


def _validate_initial_design(
    initial_design: Design, input_count: int | None, learns_hidden_layers: bool
) -> None:
    """Raise ``ValueError`` unless the design is a classifier that a learner can start from."""
    model, circuit = initial_design.model, initial_design.model.circuit
    if len(circuit.outputs) > 1 or circuit.registers or not model.output_nodes:
        raise ValueError(
            f"{initial_design.name} is no single neuron, so no learner can start from it; "
            "start one from zero with `inputs=N`"
        )
    if model.hidden_neurons and model.rate is None and not learns_hidden_layers:
        raise ValueError(
            f"{initial_design.name} takes {len(circuit.neurons)} neurons, and a learner is one; "
            "start it from zero with `inputs=N`, and add `features=pairs`"
        )
    if input_count not in (None, len(circuit.inputs)):
        raise ValueError(f"{initial_design.name} has {len(circuit.inputs)} inputs; drop `inputs`")


def _apply_class_count(
    initial_design: Design, class_count: int | None, *, from_zero: bool, is_blank: bool
) -> tuple[Model, Encoding]:
    """Return the initial model and its encoding, with zero weights for a new ``class_count``.

    ``is_blank`` means that the user gave no weights, so none can be lost.
    """
    model, encoding = initial_design.model, initial_design.encoding
    current_class_count = max(len(model.output_nodes), 2)
    class_count = current_class_count if class_count is None else class_count
    if not 2 <= class_count <= MAX_CLASSES:
        raise ValueError(f"`classes` must be from 2 to {MAX_CLASSES}, not {class_count}")
    if class_count != current_class_count:
        if not (is_blank or from_zero):
            raise ValueError(
                f"the starting weights are for {current_class_count} classes; "
                "drop `classes`, or add `from_zero`"
            )
        encoding = replace(
            encoding, label=None, classes=tuple(map(str, range(class_count))), rest=()
        )
    if from_zero or class_count != current_class_count:
        tie = get_tie(model) if class_count == 2 else 0
        model = create_zero_model(model.feature_model, class_count, tie)
    return model, encoding


def _add_pair_features(model: Model) -> Model:
    """Return ``model`` with pair features, whose weights are 0."""
    if model.hidden_neurons:
        raise ValueError("a model with hidden neurons has its features already; drop `features`")
    pair_features = model.feature_model.append_layers(PairsLayer("pairs"))
    zeros = [Fraction(0)] * (len(pair_features.circuit.outputs) - len(model.output_nodes[0].inputs))
    pair_model = pair_features.append_output_rows(
        [(*model.row(node), *zeros) for node in model.output_nodes]
    )
    return replace_tie(pair_model, 1) if get_tie(model) else pair_model
