"""The result of ``convert``, and the summary of a model's layers in it."""

from dataclasses import dataclass, field, replace
from string import digits

from perceptron_hdl import Range

from ...model.layers import (
    INPUT,
    ClipLayer,
    DenseLayer,
    MultiplyLayer,
    RequantizeLayer,
    TableLayer,
)
from ...model.model import Model
from ...model_file import Classifier
from ...support.result_repr import EXCLUDE_FROM_JSON, add_repr_methods


@dataclass(frozen=True)
class LayerSummary:
    """A dense or product layer, with the requantization and the activation that follow it.

    Attributes
    ----------
    name
        The name of the layer in the model, which is the prefix of its signals.
    operation
        ``input``, ``dense`` or ``product``, and then any activation, as in ``dense, relu``.
    size
        The number of outputs.
    weights, weight_bits
        The number of nonzero weights, and the signed width that holds each of them.
    table_bits
        The width of a lookup table's input.
    output_bits
        The width of the widest output.
    """

    name: str
    operation: str
    size: int
    weights: int | None
    weight_bits: int | None
    table_bits: int | None
    output_bits: int


@add_repr_methods("agreement", "accuracy", "source_accuracy", "files")
@dataclass(frozen=True)
class ConvertResult:
    """The result of ``convert``. It is a design for the other commands.

    Attributes
    ----------
    agreement
        The fraction of the held-out rows on which the simulated circuit gives the source's class.
        It is None for a model from ``weight_codes``, which takes no rows.
    accuracy, source_accuracy
        The accuracy of the simulated circuit and of the source on the held-out rows that have a
        label, or None if none has.
    rows, held_out
        The number of complete rows, and the number of those that no choice depended on.
    skipped
        The lines that were left out for a missing value.
    """

    name: str
    agreement: float | None
    accuracy: float | None
    source_accuracy: float | None
    rows: int
    held_out: int
    input_format: str
    classes: tuple[str, ...]
    layers: tuple[LayerSummary, ...]
    skipped: tuple[int, ...]
    files: tuple[str, ...]
    classifier: Classifier = field(metadata=EXCLUDE_FROM_JSON)


def summarize_layers(model: Model) -> tuple[LayerSummary, ...]:
    """Return a summary of the inputs, and one for each dense or product layer of ``model``."""

    def measure_width(layer_name: str) -> int:
        signals = model.get_layer_signals(layer_name).flat
        return int(max(model.circuit.ranges[signal].shape.width for signal in signals))

    summaries = [
        LayerSummary(INPUT, INPUT, len(model.inputs), None, None, None, measure_width(INPUT))
    ]
    for layer in model.layers:
        size, width = model.get_layer_signals(layer.name).size, measure_width(layer.name)
        last = summaries[-1]
        match layer:
            case DenseLayer():
                codes = [code for row in layer.weights for code in row if code]
                weight_bits = Range(min(codes, default=0), max(codes, default=0)).signed_bits
                summaries.append(
                    LayerSummary(layer.name, "dense", size, len(codes), weight_bits, None, width)
                )
            case MultiplyLayer():
                summaries.append(LayerSummary(layer.name, "product", size, None, None, None, width))
            case RequantizeLayer():
                summaries[-1] = replace(last, output_bits=width)
            case ClipLayer() | TableLayer():
                operation = f"{last.operation}, {layer.name.rstrip(digits)}"
                table_bits = last.output_bits if isinstance(layer, TableLayer) else None
                summaries[-1] = replace(
                    last, operation=operation, table_bits=table_bits, output_bits=width
                )
    return tuple(summaries)
