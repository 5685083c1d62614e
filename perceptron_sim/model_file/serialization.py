"""Conversion between JSON, the records of the schema, and a model with its encoding.

A record has the same field names as the dataclass that it stores. Saving fails if the dataclass
has a field that the schema lacks. Loading fails if a file sets a key that the dataclass lacks.
"""

import json
import re
from dataclasses import fields
from fractions import Fraction
from typing import Any

import msgspec

from perceptron_hdl import Format, circuit

from ..data.input_encoding import Encoding, Input
from ..model import layers
from ..model.model import Model
from . import schema

DATACLASS_TYPES: dict[type[schema.Record], Any] = {
    schema.SumRecord: circuit.Sum,
    schema.NeuronRecord: circuit.Neuron,
    schema.ProductRecord: circuit.Product,
    schema.RequantizeRecord: circuit.Requantize,
    schema.ArgmaxRecord: circuit.Argmax,
    schema.RegisterRecord: circuit.Register,
    schema.DenseLayerRecord: layers.DenseLayer,
    schema.PerceptronLayerRecord: layers.PerceptronLayer,
    schema.AffineLayerRecord: layers.AffineLayer,
    schema.ClipLayerRecord: layers.ClipLayer,
    schema.RequantizeLayerRecord: layers.RequantizeLayer,
    schema.TableLayerRecord: layers.TableLayer,
    schema.AddLayerRecord: layers.AddLayer,
    schema.MeanLayerRecord: layers.MeanLayer,
    schema.MultiplyLayerRecord: layers.MultiplyLayer,
    schema.GatherLayerRecord: layers.GatherLayer,
    schema.ArgmaxLayerRecord: layers.ArgmaxLayer,
    schema.RangeCheckLayerRecord: layers.RangeCheckLayer,
    schema.BipolarLayerRecord: layers.BipolarLayer,
    schema.PairsLayerRecord: layers.PairsLayer,
    schema.NetlistLayerRecord: layers.NetlistLayer,
    schema.ModelRecord: Model,
    schema.InputRecord: Input,
    schema.EncodingRecord: Encoding,
}
_RECORD_TYPES = {dataclass: record for record, dataclass in DATACLASS_TYPES.items()}
_FORMAT_KEYS = ("format", "input_formats")
_FRACTION = re.compile(r"-?\d{1,1000}(/[1-9]\d{0,1000})?")


class UnsupportedKeyError(Exception):
    """A valid file sets a key of the schema that this release does not implement."""


def parse_record[T](document: object, record_type: type[T]) -> T:
    """Validate parsed JSON against ``record_type``. The ``ValueError`` names the invalid key."""
    return msgspec.convert(document, record_type, dec_hook=_parse_fraction)


def _parse_fraction(_: type, value: object) -> Fraction:
    if not (isinstance(value, str) and _FRACTION.fullmatch(value)):
        raise ValueError('Expected a fraction such as "1/10"')
    return Fraction(value)


def convert_from_record(record: schema.Record) -> Any:
    """Return the node, layer, model or encoding that ``record`` stores."""
    dataclass_type = DATACLASS_TYPES[type(record)]
    values = msgspec.structs.asdict(record)
    for key in values.keys() - dataclass_type.__dataclass_fields__.keys():
        defaults = {field.name: field.default for field in msgspec.structs.fields(record)}
        if values.pop(key) != defaults[key]:
            raise UnsupportedKeyError(key)
    return dataclass_type(**{key: _convert_field(key, value) for key, value in values.items()})


def _convert_field(key: str, value: Any) -> Any:
    if key in _FORMAT_KEYS:
        return Format.parse(value) if isinstance(value, str) else tuple(map(Format.parse, value))
    if isinstance(value, tuple) and value and isinstance(value[0], schema.Record):
        return tuple(map(convert_from_record, value))
    return value


def convert_to_record(value: Any) -> Any:
    """Return the record that stores a node, layer, model or encoding. Other values pass through."""
    if isinstance(value, Format):
        return str(value)
    if isinstance(value, tuple) and value and not isinstance(value[0], int | str):
        return tuple(map(convert_to_record, value))
    if record_type := _RECORD_TYPES.get(type(value)):
        values = {field.name: getattr(value, field.name) for field in fields(value)}
        return record_type(**{key: convert_to_record(item) for key, item in values.items()})
    return value


def format_json(record: schema.Record) -> str:
    """Return JSON text with one line for each node, each input and each row of weights."""
    return _format_value(msgspec.to_builtins(record, enc_hook=_convert_scalar), "") + "\n"


def _convert_scalar(value: object) -> str | float:
    match value:
        case Fraction() | str():
            return str(value)
        case float():  # a NumPy subclass
            return float(value)
    raise TypeError(f"a model file cannot store a {type(value).__name__}")


def _format_value(value: Any, indent: str, *, is_array_item: bool = False) -> str:
    inner = indent + "  "
    if _is_nested_array(value):
        lines = (inner + _format_value(item, inner, is_array_item=True) for item in value)
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    is_object = isinstance(value, dict) and len(value) > 0
    if is_object and (not is_array_item or any(map(_is_nested_array, value.values()))):
        lines = (f"{inner}{json.dumps(k)}: {_format_value(v, inner)}" for k, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value)


def _is_nested_array(value: Any) -> bool:
    """Return whether ``value`` is a JSON array of arrays or of objects."""
    is_array = isinstance(value, list | tuple) and len(value) > 0
    return is_array and isinstance(value[0], list | tuple | dict)
