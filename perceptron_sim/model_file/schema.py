"""The JSON schema of model format version 4. docs/model-file.md describes each key.

The keys are declared here and nowhere else, so renaming a class elsewhere cannot change the file.
To extend the format, add a key with a default, or a layer kind. A reader rejects unknown keys and
kinds, so that it never ignores one that would change the result.
"""

from fractions import Fraction
from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT_NAME = "perceptron-sim model"
VERSION = 4


class Record(Struct, forbid_unknown_fields=True):
    """A JSON object. Fractions and number formats are strings, such as "1/10" and "SQ3.5"."""


class NodeRecord(Record, tag_field="kind"):
    name: str


class SumRecord(NodeRecord, tag="sum"):
    inputs: tuple[str, ...]
    weights: tuple[int, ...]
    bias: int


class NeuronRecord(SumRecord, tag="neuron"):
    tie: Literal[0, 1]


class ProductRecord(NodeRecord, tag="product"):
    inputs: tuple[str, str]


class RequantizeRecord(NodeRecord, tag="requantize"):
    inputs: tuple[str]
    shift: int
    low: int
    high: int


class ArgmaxRecord(NodeRecord, tag="argmax"):
    inputs: tuple[str, ...]


class RegisterRecord(NodeRecord, tag="register", omit_defaults=True):
    inputs: tuple[str]
    low: int = 0
    high: int = 1


type AnyNodeRecord = (
    SumRecord | NeuronRecord | ProductRecord | RequantizeRecord | ArgmaxRecord | RegisterRecord
)


class LayerRecord(Record, kw_only=True, tag_field="kind", omit_defaults=True):
    name: str
    sources: tuple[str, ...] = ()
    signal_names: tuple[str, ...] = ()


class DenseLayerRecord(LayerRecord, kw_only=True, tag="dense"):
    weight_units: tuple[Fraction, ...]
    biases: tuple[int, ...]
    weights: tuple[tuple[int, ...], ...]
    taps: tuple[tuple[int, ...], ...] = ()


class PerceptronLayerRecord(DenseLayerRecord, kw_only=True, tag="perceptron"):
    tie: Literal[0, 1]


class AffineLayerRecord(LayerRecord, kw_only=True, tag="affine"):
    gain_units: tuple[Fraction, ...]
    gains: tuple[int, ...]
    offsets: tuple[int, ...]


class ClipLayerRecord(LayerRecord, kw_only=True, tag="clip"):
    low: Fraction | None
    high: Fraction | None


class RequantizeLayerRecord(LayerRecord, kw_only=True, tag="requantize"):
    shifts: tuple[int, ...]
    lows: tuple[int, ...]
    highs: tuple[int, ...]


class TableLayerRecord(LayerRecord, kw_only=True, tag="table"):
    unit: Fraction
    first_code: int
    entries: tuple[int, ...]


class AddLayerRecord(LayerRecord, kw_only=True, tag="add"):
    gains: tuple[int, ...] = ()


class MeanLayerRecord(LayerRecord, tag="mean"):
    pass


class MultiplyLayerRecord(LayerRecord, tag="multiply"):
    pass


class GatherLayerRecord(LayerRecord, kw_only=True, tag="gather"):
    shape: tuple[int, ...] = ()
    indices: tuple[int, ...] = ()


class ArgmaxLayerRecord(LayerRecord, tag="argmax"):
    pass


class RangeCheckLayerRecord(LayerRecord, kw_only=True, tag="range_check"):
    lows: tuple[int, ...]
    highs: tuple[int, ...]


class BipolarLayerRecord(LayerRecord, tag="bipolar"):
    pass


class PairsLayerRecord(LayerRecord, tag="pairs"):
    pass


class NetlistLayerRecord(LayerRecord, kw_only=True, tag="netlist"):
    inputs: tuple[str, ...]
    nodes: tuple[AnyNodeRecord, ...]
    outputs: tuple[str, ...]
    weight_units: dict[str, Fraction]


type AnyLayerRecord = (
    DenseLayerRecord
    | PerceptronLayerRecord
    | AffineLayerRecord
    | ClipLayerRecord
    | RequantizeLayerRecord
    | TableLayerRecord
    | AddLayerRecord
    | MeanLayerRecord
    | MultiplyLayerRecord
    | GatherLayerRecord
    | ArgmaxLayerRecord
    | RangeCheckLayerRecord
    | BipolarLayerRecord
    | PairsLayerRecord
    | NetlistLayerRecord
)


class ModelRecord(Record, omit_defaults=True):
    inputs: tuple[str, ...]
    input_formats: tuple[str, ...]
    layers: Annotated[tuple[AnyLayerRecord, ...], Meta(min_length=1)]
    output_names: tuple[str, ...]
    rate: Fraction | None
    margin: Fraction | None
    averaged: bool
    wrong_rows: tuple[int, ...]
    class_weights: tuple[Fraction, ...] = ()
    skip_clipped: bool = False
    threshold: Fraction | None = None


class InputRecord(Record, omit_defaults=True):
    column: str
    category: str | None
    centre: float
    scale: float
    percent: bool | None
    missing: tuple[float, ...]
    span: tuple[float, float] | None
    whole: bool


class EncodingRecord(Record, omit_defaults=True):
    inputs: tuple[InputRecord, ...]
    format: str
    bipolar: bool
    clips: bool
    label: str | None
    classes: tuple[str, ...]
    rest: tuple[str, ...]
    decimal: str | None
    renumbered: tuple[str, ...]
    signed: tuple[str, ...] = ()
    window: int = 1


class FileRecord(Record):
    format: str
    version: int
    model: ModelRecord
    encoding: EncodingRecord


class HeaderRecord(Struct):
    """The keys that every version has."""

    format: str
    version: int
