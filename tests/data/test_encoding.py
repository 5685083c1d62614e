import json

import numpy as np
import pytest

from perceptron_hdl import LOGIC, Format
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.data.input_encoding import Encoding, Input
from perceptron_sim.model_file import schema, serialization

SQ3_5 = Format.parse("SQ3.5")
PUMP = Encoding(
    (Input("heat", None, -20.0, 8.0), Input("mode", "eco", 0.25, 0.5)),
    SQ3_5,
    clips=True,
    label="state",
    classes=("ok", "fault"),
)


def test_unscaled_values_round_to_even():
    encoding = Encoding.create_unscaled(["a"], Format.parse("SQ3.1"))
    result = encoding.encode(load_unlabelled_array([[-4], [0.25], [0.75], [3.5]]))
    assert (result.codes.ravel().tolist(), result.rounded) == ([-8, 0, 2, 7], 2)
    assert result.values.ravel().tolist() == [-4, 0.25, 0.75, 3.5]


def test_unscaled_value_out_of_range_is_rejected():
    with pytest.raises(ValueError, match=r"row 2, column 'b': 256 is outside UQ8\.0.* 0 to 255"):
        Encoding.create_unscaled("ab", Format.parse("u8")).encode(
            load_unlabelled_array([[0, 255], [1, 256]])
        )


def test_clipping_affects_codes_but_not_values():
    result = Encoding((Input("a", centre=10, scale=2),), SQ3_5, clips=True).encode(
        load_unlabelled_array([[11], [30], [-30]])
    )
    assert (result.codes.ravel().tolist(), result.clipped) == ([16, 127, -128], 2)
    assert result.values.ravel().tolist() == [0.5, 10, -20]


@pytest.mark.parametrize(
    ("format", "dtype"),
    [("s1", np.int8), ("u8", np.uint8), ("s9", np.int16), ("s32", np.int32), ("u32", np.uint32)],
)
def test_codes_use_narrowest_dtype(format, dtype):
    format = Format.parse(format)
    extremes = [[format.code_range.low, format.code_range.high]]
    codes = Encoding.create_unscaled("ab", format).encode(load_unlabelled_array(extremes)).codes
    assert (codes.dtype, codes.tolist()) == (dtype, extremes)


def test_describe_inputs_gives_conversion_formulas():
    assert PUMP.describe_inputs() == [
        "round((heat + 20) / 8 * 32), clipped to -128..127",
        "48 if mode is eco, else -16",
    ]
    assert Encoding.create_unscaled(["a\nb"], LOGIC).describe_inputs() == [r"a\nb"]


def convert_to_document(encoding):
    return json.loads(serialization.format_json(serialization.convert_to_record(encoding)))


def parse_encoding(document):
    record = serialization.parse_record(document, schema.EncodingRecord)
    return serialization.convert_from_record(record)


def test_encoding_round_trips_through_json():
    assert parse_encoding(convert_to_document(PUMP)) == PUMP


def build_inputs_json(*changes):
    return {"inputs": [convert_to_document(PUMP)["inputs"][0] | change for change in changes]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": [7]}, r"Expected `object`, got `int` - at `\$.inputs\[0\]`"),
        (build_inputs_json(*({"column": f"x{n}"} for n in range(4097))), "4,096 inputs"),
        ({"format": "s99"}, "at most 32 bits"),
        ({"bipolar": 1}, r"Expected `bool`, got `int` - at `\$.bipolar`"),
        ({"bipolar": True}, "single wires"),
        (build_inputs_json({"scale": 0}), "a scale above 0"),
        (build_inputs_json({"centre": float("nan")}), "a finite centre"),
        (build_inputs_json({"centre": 10**400}), "Number out of range .*centre"),
        (build_inputs_json({"centre": "1"}), "Expected `float`, got `str` .*centre"),
        (build_inputs_json({}, {}), "the same name"),
        (build_inputs_json({}, {"category": "x"}), "both numbers and categories"),
    ],
)
def test_invalid_encoding_is_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        parse_encoding(convert_to_document(PUMP) | changes)


def test_range_error_names_first_source_row():
    shuffled = load_unlabelled_array([[1], [300], [2], [400]]).take([3, 0, 1, 2])
    with pytest.raises(ValueError, match="row 2, column 'a': 300 is outside"):
        Encoding.create_unscaled("a", Format.parse("u8")).encode(shuffled)
