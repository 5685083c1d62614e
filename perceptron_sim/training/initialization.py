"""Prepares a training run: its features, samples, initial weights, margin and core."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from perceptron_hdl import LOGIC, Inputs
from perceptron_hdl.learner_parameters import count_output_neurons

from ..backends.core_selection import CoreSelection, select_backprop_core, select_core
from ..data.input_encoding import EncodedRows, Encoding
from ..frontends.design import build_neuron_model
from ..model.backprop_setup import (
    DEFAULT_MARGIN,
    choose_input_one,
    choose_rate,
    configure_backprop,
    create_random_network,
)
from ..model.class_weights import ClassWeightOption, ClassWeights, resolve_class_weights
from ..model.code_arrays import Array
from ..model.learner_setup import (
    LearnerSetup,
    compute_unclipped_range,
    configure_learner,
    create_zero_model,
    replace_tie,
)
from ..model.margins import compute_default_margin, compute_mean_squared_norm, round_to_four_digits
from ..model.model import Model
from ..options.option_groups import DEFAULT_RATE, TrainingOptions
from ..simulation.samples import Samples
from .hidden_selection import select_hidden_layer
from .splitting import DataSplit

# With more inputs, the parallel core is slow to build and fits no small FPGA.
MAX_PARALLEL_INPUTS = 128
DEFAULT_FOLDED_LANES = 16
MAX_LISTED_WEIGHTS = 64


@dataclass(frozen=True)
class RunSettings:
    """The settings of one run: the user's options, and what tuning may change.

    Attributes
    ----------
    margin_factor
        Multiplies the default margin. It has no effect if ``options.margin`` is given.
    """

    options: TrainingOptions
    encoding: Encoding
    margin_factor: Fraction = Fraction(1)


@dataclass(frozen=True)
class PreparedRun:
    """The inputs of a run, which learns ``training_samples`` and is scored on ``all_samples``."""

    settings: RunSettings
    core_selection: CoreSelection
    setup: LearnerSetup
    encoded: EncodedRows
    all_samples: Samples
    training_samples: Samples


def prepare_run(split: DataSplit, settings: RunSettings) -> PreparedRun:
    """Encode the training rows of ``split``, and configure the learner for them."""
    options, encoding = settings.options, settings.encoding
    core_selection = select_training_core(encoding, options)
    encoded = encoding.encode(split.rows)
    features = build_feature_map(split, encoding, encoded, options)
    all_samples = Samples(encoded, split.rows.targets, encoding, features.circuit)
    samples = _drop_clipped_rows(all_samples) if options.skip_clipped else all_samples
    setup = (initialize_backprop_learner if options.layers else initialize_learner)(
        features,
        samples,
        options,
        truth_table=bool(split.table),
        margin_factor=settings.margin_factor,
    )
    if options.skip_clipped:
        bounds = (compute_unclipped_range(encoding.format),) * len(encoding.inputs)
        setup = setup.replace_parameters(learning_bounds=bounds)
    return PreparedRun(settings, core_selection, setup, encoded, all_samples, samples)


def find_unclipped_rows(samples: Samples) -> Array:
    """Return a mask of the rows with no input at either end of its format."""
    bounds = compute_unclipped_range(samples.encoding.format)
    return np.asarray(((samples.codes >= bounds.low) & (samples.codes <= bounds.high)).all(1))


def _drop_clipped_rows(samples: Samples) -> Samples:
    """Drop the rows that the core would only classify, as they change none of its state."""
    is_unclipped = find_unclipped_rows(samples)
    if not is_unclipped.any():
        raise ValueError(
            f"`skip_clipped` leaves nothing to learn, as every row has an input at an end of "
            f"{samples.encoding.format}; drop it, or use wider inputs"
        )
    return samples.take(is_unclipped)


def compute_class_weights(option: ClassWeightOption | None, samples: Samples) -> ClassWeights:
    """Resolve the ``class_weight`` option for the training ``samples``."""
    classes = samples.encoding.classes
    row_counts = np.bincount(samples.targets, minlength=len(classes)).tolist()
    return resolve_class_weights(option, classes, row_counts)


def select_training_core(encoding: Encoding, options: TrainingOptions) -> CoreSelection:
    """Select the core, and reject options that do not suit the class and feature counts."""
    class_count, input_count = len(encoding.classes), len(encoding.inputs)
    neuron_count = count_output_neurons(class_count)
    feature_count = options.hidden or len(_build_input_stage(encoding, options).circuit.outputs)
    for name in ("weights", "bias", "threshold", "tie"):
        is_given = options.tie if name == "tie" else getattr(options, name) is not None
        if is_given and neuron_count > 1:
            raise ValueError(
                f"`{name}` is for one neuron, and {class_count} classes have one each; "
                "drop it, or pick one class against the rest with `positive`"
            )
    if options.steps and neuron_count * feature_count > MAX_LISTED_WEIGHTS:
        raise ValueError(
            f"`steps` lists at most {MAX_LISTED_WEIGHTS} weights, and there are "
            f"{neuron_count * feature_count:,}; use `vcd` or `report`"
        )
    if options.layers:
        sizes = input_count, *options.layers, neuron_count
        return select_backprop_core(options.core, options.lanes, options.multipliers, sizes)
    has_hidden, lanes = bool(options.hidden), options.lanes
    selection = select_core(
        options.core,
        lanes,
        feature_count=feature_count,
        neuron_count=neuron_count,
        has_hidden_layer=has_hidden,
        has_pair_features=options.pairs,
    )
    prefers_folded = not has_hidden and (
        input_count > MAX_PARALLEL_INPUTS or selection.core == "folded"
    )
    if prefers_folded and (options.core, lanes) == (None, None):
        return CoreSelection("folded", min(DEFAULT_FOLDED_LANES, input_count))
    return selection


def build_feature_map(
    split: DataSplit, encoding: Encoding, encoded: EncodedRows, options: TrainingOptions
) -> Model:
    """Return the layers that compute the features of the learning layer from the inputs."""
    inputs, rows = _build_input_stage(encoding, options), split.rows
    if not options.hidden:
        return inputs
    class_count = len(encoding.classes)
    return select_hidden_layer(
        inputs, encoded.codes, rows.targets, class_count, options.hidden, options.seed
    )


def initialize_learner(
    features: Model,
    samples: Samples,
    options: TrainingOptions,
    *,
    truth_table: bool,
    margin_factor: Fraction = Fraction(1),
) -> LearnerSetup:
    """Configure a learner behind ``features``. ``margin_factor`` multiplies the default margin."""
    initial_model = _build_initial_model(features, len(samples.encoding.classes), options)
    rate, margin = options.rate or Fraction(str(DEFAULT_RATE)), options.margin
    class_weights = compute_class_weights(options.class_weight, samples)
    if margin is None and not truth_table:
        squared_norm = _measure_squared_norm(initial_model, samples)
        margin = compute_default_margin(rate, squared_norm, class_weights)
        margin = round_to_four_digits(margin * margin_factor)
    max_feature_code = None
    if options.weight_format:
        max_feature_code = max(
            max(-int(x.min()), int(x.max()), 1) for _, x in samples.features.iter_batches()
        )
    return configure_learner(
        initial_model,
        rate,
        margin or Fraction(0),
        class_weights=class_weights,
        learns_bias=options.threshold is None,
        weight_format=options.weight_format,
        weight_bits=options.weight_bits,
        step_count=options.epochs * len(samples),
        max_feature_code=max_feature_code,
    )


def initialize_backprop_learner(
    features: Model,
    samples: Samples,
    options: TrainingOptions,
    *,
    truth_table: bool,
    margin_factor: Fraction = Fraction(1),
) -> LearnerSetup:
    """Like :func:`initialize_learner`, for random hidden layers of the sizes ``options.layers``."""
    assert options.layers
    encoding = samples.encoding
    if encoding.scaled or encoding.format == LOGIC:
        input_one = 1 << encoding.format.fraction_bits
    else:
        mean_square = (compute_mean_squared_norm(samples.codes) - 1) / len(encoding.inputs)
        input_one = choose_input_one(mean_square**0.5)
    network = create_random_network(
        features,
        input_one,
        options.layers,
        len(encoding.classes),
        seed=options.seed,
        tie=options.tie,
    )
    # A truth table has no noise to average out, so it takes the highest stable rate.
    step_count = 1 if truth_table else options.epochs * len(samples)
    class_weights = compute_class_weights(options.class_weight, samples)
    return configure_backprop(
        network,
        options.rate or choose_rate(network, step_count, class_weights),
        DEFAULT_MARGIN * margin_factor if options.margin is None else options.margin,
        class_weights=class_weights,
        weight_format=options.weight_format,
        weight_bits=options.weight_bits,
    )


def _measure_squared_norm(initial_model: Model, samples: Samples) -> float:
    """Return the mean squared norm of the features, including the constant input of the bias."""
    if initial_model.hidden_neurons:  # every feature is −1 or +1
        return 1 + len(initial_model.features.outputs)
    one = int(initial_model.get_one_code(initial_model.output_nodes[0]))
    total = sum(
        compute_mean_squared_norm(x, one) * len(x) for _, x in samples.features.iter_batches()
    )
    return total / len(samples)


def _build_input_stage(encoding: Encoding, options: TrainingOptions) -> Model:
    # Hidden layers learn faster from inputs that are centred on 0.
    bipolar = encoding.bipolar or (bool(options.layers) and encoding.format == LOGIC)
    return Model.from_inputs(Inputs(len(encoding.inputs), encoding.format, bipolar, options.pairs))


def _build_initial_model(features: Model, class_count: int, options: TrainingOptions) -> Model:
    bias = options.initial_bias
    if options.weights is None and bias is None:
        return create_zero_model(features, class_count, options.tie)
    return replace_tie(build_neuron_model(features, options.weights, bias), options.tie)
