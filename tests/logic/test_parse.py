import re

import pytest

from perceptron_sim.logic import NAMED_FUNCTIONS, TruthTable, parse_function


def test_first_input_is_most_significant_row_bit():
    assert NAMED_FUNCTIONS["and"].rows.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert parse_function("table:0010") == TruthTable(("x1", "x2"), "0010")


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("AND", "x1 & x2"),
        ("Nand", "~(x1 & x2)"),
        (" or ", "x1 | x2"),
        ("nor", "~(x1 | x2)"),
        ("not", "~x1"),
        ("xor", "x1 ^ x2"),
        ("xnor", "~x1 ^ x2"),
        ("majority", "x1 & x2 | x1 & x3 | x2 & x3"),
    ],
)
def test_named_gate_equals_its_expression(name, expression):
    assert parse_function(name) == parse_function(expression)


def test_x_and_a_dash_are_dont_cares():
    table = parse_function("table:0-X1")
    assert (table.outputs, table.cares.tolist()) == ("0xx1", [True, False, False, True])


def test_true_is_a_constant():
    assert parse_function("True") == parse_function("1")


@pytest.mark.parametrize("text", ["a", "Q", "x1", "(banana)"])
def test_single_letter_is_a_variable(text):
    assert parse_function(text) == TruthTable((text.strip("()"),), "01")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nadn", "unknown gate 'nadn'; did you mean nand?"),
        ("banana", "unknown gate 'banana';"),
        ("0110", "write table: in front"),
        ("table:", "power of two from 2 to 65,536"),
        ("table:1", "power of two from 2 to 65,536"),
        ("table:011", "(1 to 16 inputs), not 3"),
        ("table:01\x1b0", r"output 3 is '\x1b'"),
        pytest.param("table:" + "01" * 2**16, "past the limit of 16 inputs", id="17 inputs"),
    ],
)
def test_invalid_function_error_names_the_cause(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        parse_function(text)


@pytest.mark.parametrize(("names", "outputs"), [((), "1"), (("a",), "011"), (("a", "b"), "0210")])
def test_truth_table_constructor_validates_arguments(names, outputs):
    with pytest.raises(ValueError, match="truth table"):
        TruthTable(names, outputs)
