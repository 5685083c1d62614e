"""Resolves a DESIGN argument and its options to a circuit with fixed weights."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from perceptron_hdl import LOGIC, Format, Inputs
from perceptron_hdl.circuit import Circuit, Neuron, Register

from ..data.input_encoding import Encoding
from ..logic import NAMED_FUNCTIONS, Certificate, TruthTable
from ..model.evaluation import compute_outputs
from ..model.input_vectors import enumerate_input_rows, has_truth_table
from ..model.layers import RequantizeLayer
from ..model.learner_setup import replace_tie
from ..model.model import Model
from ..model.quantization import convert_to_bipolar, replace_input_format
from ..model_file import Classifier, load
from ..options.option_groups import CircuitOptions
from ..simulation.command_results import UNNAMED_DESIGN_NAME, GateResult, TrainResult
from ..support.output_files import PathLike
from ..support.text_formatting import format_count
from .boolean_functions import build_boolean_function, normalize_function_name
from .networks.convert_result import ConvertResult
from .raw_inputs import build_raw_encoding, build_raw_model, compute_input_bounds
from .readers import (
    CIRCUIT_SUFFIXES,
    SourceCircuit,
    is_circuit_file,
    is_circuit_text,
    is_table_file,
)
from .readers.format_detection import is_verilog_file, split_format_suffix
from .weight_format import apply_weight_format

log = logging.getLogger(__name__)


@runtime_checkable
class Estimator(Protocol):
    """The interface that identifies a scikit-learn estimator, without importing scikit-learn."""

    def fit(self, X: Any, y: Any) -> Any: ...

    def get_params(self) -> dict[str, Any]: ...


DesignLike = PathLike | Classifier | GateResult | TrainResult | ConvertResult | Estimator

INLINE_CIRCUIT_NAME = "circuit"  # the name of a circuit that is given as text

_FILE_SUFFIXES = (*CIRCUIT_SUFFIXES, ".json")
_EXPRESSION_PATTERN = re.compile(r"^table:|[&|^(=<>;+*!']|^~\w\d*\.|^\w\d*(\.~?\w\d*)+$", re.I)


@dataclass(frozen=True)
class Design:
    """A circuit with fixed weights, and the encoding of its inputs.

    Attributes
    ----------
    name
        A gate's name, a file's stem, or the expression.
    unrounded_model
        The model before ``weight_format`` was applied.
    certificate
        For a function that needs a network, the proof that it is not linearly separable.
    table
        The truth table that it was built from, if any. It may have don't-care rows.
    """

    name: str
    model: Model
    encoding: Encoding
    unrounded_model: Model
    certificate: Certificate | None = None
    weight_format: Format | None = None
    table: TruthTable | None = None

    @property
    def classifier(self) -> Classifier:
        return Classifier(self.model, self.encoding)


def resolve_design(
    design: DesignLike | None,
    options: CircuitOptions | None = None,
    *,
    add_raw_input_stage: bool = True,
) -> Design:
    """Build the design from a function, a circuit or a model, or else from ``options.weights``.

    With ``options.input_format``, a scaled model gets an input stage for raw values, unless
    ``add_raw_input_stage`` is false.
    """
    options = options or CircuitOptions()
    input_format, fan_in = options.input_format, options.fan_in
    if options.label is not None and not (is_design_file(design) and is_table_file(str(design))):
        raise ValueError("`label` names the outputs of a truth table in a .csv file; drop it")
    if (options.source or options.top is not None) and not is_verilog_file(design):
        option = "source" if options.source else "top"
        raise ValueError(f"`{option}` requires a design in a Verilog file (.v or .sv); drop it")
    if (design is None) == (options.weights is None):
        raise ValueError("give either a design, such as `and` or model.json, or `weights=0.5,0.5`")
    if design is None:
        resolved = _build_from_weights(options)
    elif options.initial_bias is not None:
        raise ValueError("`bias` and `threshold` go with `weights`, not with a design")
    else:
        resolved = _load_design(design, options)
        resolved = _change_input_format(
            resolved, None if _has_fixed_input_codes(resolved) else input_format, options.bipolar
        )
    if options.tie is not None:
        resolved = _apply_tie(resolved, options.tie, has_explicit_weights=design is None)
    if fan_in and (
        wide_count := sum(len(node.inputs) > fan_in for node in resolved.model.circuit.neurons)
    ):
        log.info(
            "`fan_in` does not change explicit neurons: "
            f"{format_count(wide_count, 'neuron')} with more than {fan_in} inputs."
        )
    if options.weight_format:
        model = apply_weight_format(resolved.unrounded_model, options.weight_format)
        resolved = replace(resolved, model=model, weight_format=options.weight_format)
    if input_format and add_raw_input_stage and _has_fixed_input_codes(resolved):
        raw_encoding = build_raw_encoding(resolved.encoding, input_format)
        model = build_raw_model(resolved.model, resolved.encoding, input_format)
        resolved = replace(resolved, model=model, unrounded_model=model, encoding=raw_encoding)
    return resolved


def _has_fixed_input_codes(design: Design) -> bool:
    """Return whether another input format needs a stage that computes the design's own codes.

    That is so for scaled inputs, and for a converted network, whose shifts depend on their range.
    """
    encoding, layers = design.encoding, design.model.layers
    is_requantized = any(isinstance(layer, RequantizeLayer) for layer in layers)
    return encoding.scaled or (encoding.clips and is_requantized)


def is_design_file(design: object) -> bool:
    """Return whether ``design`` is an existing file, or text that looks like a path."""
    if not isinstance(design, str):
        return isinstance(design, os.PathLike)
    if os.path.isfile(design):  # noqa: PTH113 (Path.is_file raises on overlong text)
        return design.lower() not in NAMED_FUNCTIONS
    if design.lower().endswith(_FILE_SUFFIXES):
        return not is_circuit_text(design) or " " not in design
    # A dot may also stand for AND, as in A.B + C.
    return bool(set(design) & set("./\\")) and not _EXPRESSION_PATTERN.search(design)


def build_neuron_model(
    features: Model, weights: Sequence[Fraction] | None, bias: Fraction | None
) -> Model:
    """Return a single neuron on ``features``. Missing ``weights`` or ``bias`` are zero."""
    if weights is None:
        weights = [Fraction(0)] * len(features.circuit.outputs)
    return features.append_output_rows([(bias or Fraction(0), *weights)])


def _build_from_weights(options: CircuitOptions) -> Design:
    assert options.weights is not None
    input_format, bipolar = options.input_format or LOGIC, options.bipolar
    inputs = Model.from_inputs(Inputs(len(options.weights), input_format, bipolar))
    model = build_neuron_model(inputs, options.weights, options.initial_bias)
    return Design(
        UNNAMED_DESIGN_NAME,
        model,
        Encoding.create_unscaled(model.circuit.inputs, input_format, bipolar=bipolar),
        model,
    )


def _load_design(design: DesignLike, options: CircuitOptions) -> Design:
    """Load ``design`` according to its type: a result, an estimator, a file or text."""
    input_format = options.input_format or LOGIC
    if isinstance(design, GateResult | TrainResult | ConvertResult):
        design = design.classifier
    elif isinstance(design, Estimator):
        design = _get_fitted_classifier(design)
    if isinstance(design, Classifier):
        return Design("model", design.model, design.encoding, design.model)
    if is_design_file(design) and is_circuit_file(design):
        from .readers.circuit_files import read_circuit_file

        source = read_circuit_file(design, options)
        return _build_from_source(split_format_suffix(design)[0], source, input_format)
    if is_design_file(design):
        saved = load(design)
        return Design(Path(design).stem, saved.model, saved.encoding, saved.model)
    if not isinstance(design, str):
        raise ValueError(
            f"a design is text, a path or a trained model, not {type(design).__name__}"
        )
    if is_circuit_text(design):
        from .readers.circuit_files import read_circuit_text

        return _build_from_source(
            INLINE_CIRCUIT_NAME, read_circuit_text(design, options), input_format
        )
    source, certificate = build_boolean_function(design, options)
    return replace(
        _build_from_source(normalize_function_name(design), source, input_format),
        certificate=certificate,
    )


def _get_fitted_classifier(estimator: Estimator) -> Classifier:
    """Return the model of a fitted ``CircuitClassifier``, or of a search over one."""
    best_estimator, name = (
        getattr(estimator, "best_estimator_", estimator),
        type(estimator).__name__,
    )
    if isinstance(classifier := getattr(best_estimator, "classifier_", None), Classifier):
        return classifier
    if not hasattr(best_estimator, "classes_"):
        raise ValueError(f"fit this {name} first, or give a fitted classifier")
    raise ValueError(f"a {name} becomes a design through from_sklearn(estimator, X)")


def _build_from_source(name: str, source: SourceCircuit, input_format: Format) -> Design:
    """Return the design of ``source`` on logic inputs, convertible to ``input_format``."""
    model = source.model if input_format == LOGIC else source.build_numeric_model()
    encoding = replace(
        Encoding.create_unscaled(source.input_names, LOGIC),
        renumbered=source.renumbered_buses,
        signed=source.signed_buses,
    )
    return Design(name, model, encoding, model, table=source.table)


def _apply_tie(design: Design, tie: int, *, has_explicit_weights: bool) -> Design:
    """Return ``design`` with the output ``tie`` for a last sum of 0.

    Unless the user gave the weights, a changed truth table raises ``ValueError``.
    """
    original = design.model.circuit
    if not all(isinstance(node, Neuron) for node in design.model.output_nodes):
        raise ValueError("`tie` is for two classes; of more, the lowest number wins a tie")
    model = replace_tie(design.model, 1 if tie else 0)
    if not has_explicit_weights and original.format == LOGIC and model.circuit != original:
        rows = enumerate_input_rows(original) if has_truth_table(original) else None
        if (
            rows is None
            or (compute_outputs(original, rows) != compute_outputs(model.circuit, rows)).any()
        ):
            raise ValueError(
                f"`tie` would change what {design.name} computes; drop it, or give `weights`"
            )
    return replace(design, model=model, unrounded_model=model)


def _change_input_format(design: Design, input_format: Format | None, bipolar: bool) -> Design:
    """Keep the weights on a new ``input_format``, or the truth table on ``bipolar`` inputs."""
    model, original = design.model, design.encoding
    encoding = replace(
        original, format=input_format or original.format, bipolar=bipolar or original.bipolar
    )
    if encoding == original:
        return design
    if compute_input_bounds(original):
        raise ValueError(
            f"{design.name} already takes raw values in {original.format}; "
            "drop `input_format`, or apply it to the scaled model"
        )
    if encoding.bipolar and model.has_pairs:
        raise ValueError("this model's pair features are of 0 and 1; train it again with `bipolar`")
    if encoding.format != original.format and not _accepts_numeric_inputs(model.circuit):
        raise ValueError(f"{design.name} uses its inputs as logic wires; drop `input_format`")
    model = replace_input_format(model, encoding.format)
    model = convert_to_bipolar(model) if encoding.bipolar else model
    return replace(design, model=model, encoding=encoding, unrounded_model=model)


def _accepts_numeric_inputs(circuit: Circuit) -> bool:
    """Return whether only neurons read the inputs, and none of them also reads a logic signal."""
    inputs = set(circuit.inputs)
    logic_signals = {node.name for node in circuit.nodes if isinstance(node, Neuron | Register)}
    mixed_neurons = (
        node
        for node in circuit.neurons
        if inputs & {*node.inputs} and logic_signals & {*node.inputs}
    )
    register_inputs = (register.inputs[0] for register in circuit.registers)
    return inputs.isdisjoint((*circuit.drivers, *register_inputs)) and not any(mixed_neurons)
