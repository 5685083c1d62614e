"""Migration of format version 1, which has one output neuron and an optional hidden layer."""

from dataclasses import replace
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from perceptron_hdl import Format, Inputs

from ..data.input_encoding import Encoding, Input
from ..model.layers import BipolarLayer, PerceptronLayer
from ..model.model import Model
from .serialization import parse_record


class _NeuronRecord(Struct):
    unit: Fraction
    bias: int
    weights: tuple[int, ...]


class _InputRecord(Struct):
    column: str
    category: str | None
    centre: float
    scale: float


class _EncodingRecord(Struct):
    inputs: tuple[_InputRecord, ...]
    format: str
    bipolar: bool
    clips: bool
    label: str | None
    positive: str | None
    negative: str | None


class _FileRecord(Struct):
    features: Literal["pairs"] | None
    hidden: tuple[_NeuronRecord, ...]
    output: _NeuronRecord
    rate: Fraction | None
    averaged: bool
    encoding: _EncodingRecord


def migrate_version_1(document: object) -> tuple[Model, Encoding]:
    """Return the model and the encoding in the parsed JSON ``document``."""
    record = parse_record(document, _FileRecord)
    encoding = _migrate_encoding(record.encoding)
    inputs = Inputs(len(encoding.inputs), encoding.format, encoding.bipolar, bool(record.features))
    features = Model.from_inputs(inputs)
    if record.hidden:
        hidden_layer = PerceptronLayer(
            "hidden",
            weights=tuple(neuron.weights for neuron in record.hidden),
            biases=tuple(neuron.bias * inputs.one for neuron in record.hidden),
            weight_units=tuple(neuron.unit for neuron in record.hidden),
            signal_names=tuple(f"h{index + 1}" for index in range(len(record.hidden))),
        )
        features = features.append_layers(hidden_layer)
        if encoding.bipolar:
            features = features.append_layers(BipolarLayer("hidden_levels"))
    output = record.output
    model = features.append_output_codes([(output.bias, *output.weights)], output.unit)
    return replace(model, rate=record.rate, averaged=record.averaged), encoding


def _migrate_encoding(record: _EncodingRecord) -> Encoding:
    inputs = tuple(Input(x.column, x.category, x.centre, x.scale) for x in record.inputs)
    classes = record.negative or "0", record.positive or "1"
    input_format = Format.parse(record.format)
    return Encoding(inputs, input_format, record.bipolar, record.clips, record.label, classes)
