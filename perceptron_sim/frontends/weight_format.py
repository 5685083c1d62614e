"""Rounds the weights of a fixed circuit to a binary format, and checks that its function stays."""

from fractions import Fraction

from perceptron_hdl import Format

from ..model.evaluation import compute_outputs
from ..model.input_vectors import enumerate_input_rows, has_truth_table
from ..model.model import Model
from ..model.quantization import find_narrowest_format, fits_format, round_weights

FRACTION_BITS_SEARCH_LIMIT = 64


def apply_weight_format(unrounded_model: Model, weight_format: Format) -> Model:
    """Return ``unrounded_model`` with its weights rounded to ``weight_format``.

    Raises ``ValueError`` if a weight overflows, the truth table changes or all weights vanish.
    """
    model = round_weights(unrounded_model, weight_format.unit)
    if not fits_format(model, weight_format):
        codes = weight_format.code_range
        low, high = codes.low * weight_format.unit, codes.high * weight_format.unit
        saturated = model.map_weights(lambda row: [min(max(w, low), high) for w in row])
        problem = f"{weight_format} only holds weights from {float(low):g} to {float(high):g}"
        if change := _describe_changed_row(unrounded_model, saturated):
            problem += f", which changes {change}"
    elif change := _describe_changed_row(unrounded_model, model):
        problem = f"rounding the weights to {weight_format} changes {change}"
    elif (
        _has_only_zero_weights(model)
        and not _has_only_zero_weights(unrounded_model)
        and not has_truth_table(unrounded_model.circuit)
    ):
        raise ValueError(f"{weight_format} rounds every weight to 0; give it more fraction bits")
    else:
        return model
    raise ValueError(f"{problem}; {_suggest_format(unrounded_model, weight_format)}")


def _has_only_zero_weights(model: Model) -> bool:
    """Return whether every weight of the first neuron is 0."""
    return not any(weight for node in model.weighted_nodes[:1] for weight in node.weights)


def _describe_changed_row(original: Model, model: Model) -> str:
    """Describe the first truth table row on which the two models differ; empty if there is none."""
    if not has_truth_table(original.circuit):
        return ""
    rows = enumerate_input_rows(original.circuit)
    expected = compute_outputs(original.circuit, rows)
    actual = compute_outputs(model.circuit, rows)
    differs = (expected != actual).any(axis=1)
    if not differs.any():
        return ""
    row, old, new = ("".join(map(str, bits[differs.argmax()])) for bits in (rows, expected, actual))
    return f"row {row} of the truth table from {old} to {new}"


def _suggest_format(original: Model, weight_format: Format) -> str:
    """Return advice that names the narrowest format that keeps the function of ``original``."""
    min_fraction_bits = 0 if has_truth_table(original.circuit) else weight_format.fraction_bits
    for bits in range(min_fraction_bits, min_fraction_bits + FRACTION_BITS_SEARCH_LIMIT):
        if not _describe_changed_row(original, round_weights(original, Fraction(1, 1 << bits))):
            return f"the narrowest format that works is {find_narrowest_format(original, bits)}"
    return "no binary format keeps its ties, so drop `weight_format` to hold the weights exactly"
