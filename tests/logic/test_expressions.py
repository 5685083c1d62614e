import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_sim.logic import TruthTable, parse_function

expressions = st.recursive(
    st.sampled_from("abcd01"),
    lambda inner: st.one_of(
        st.builds("~{}".format, inner),
        st.builds("({})".format, inner),
        st.builds("{} {} {}".format, inner, st.sampled_from("&|^"), inner),
    ),
)


@given(expressions)
def test_operator_precedence_matches_python(text):
    table = parse_function(text)
    rows = (
        dict(zip(table.names, row, strict=True))
        for row in product((0, 1), repeat=table.input_count)
    )
    assert table.outputs == "".join(str(eval(text, row) & 1) for row in rows)


def test_variables_are_ordered_by_first_use():
    assert parse_function("rain & ~cover | rain & 0") == TruthTable(("rain", "cover"), "0010")


@pytest.mark.parametrize(
    ("text", "ports", "outputs"),
    [
        ("x1 & x3 | x2", "x1 x2 x3", "00110111"),
        ("x2 & ~x1", "x1 x2", "0100"),
        ("X2 & ~X1", "X1 X2", "0100"),
        ("X1 & ~x1", "x1 X1", "0100"),
        ("x1 & x3", "x1 x2 x3", "00000101"),
        ("x1 & ~x0", "x0 x1", "0100"),
        ("a & ~x1", "x1 a", "0100"),
        ("x3 & ~a", "a x2 x3", "01010000"),
        ("b & x2 & ~a", "b x2 a", "00000010"),
    ],
)
def test_variable_xn_is_assigned_port_n(text, ports, outputs):
    assert parse_function(text) == TruthTable(tuple(ports.split()), outputs)


def test_true_and_false_are_constants():
    assert parse_function("True & a | FALSE") == TruthTable(("a",), "01")


def test_operator_keywords_are_case_insensitive():
    assert parse_function("a OR not b and c Xor d") == parse_function("a | ((~b & c) ^ d)")


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("A'B + AB'", "A ^ B"),
        ("A’B + AB′", "A ^ B"),
        ("AB + BC + AC", "A & B | B & C | A & C"),
        ("A + AB", "A | A & B"),
        ("S'A + SB", "~S & A | S & B"),
        ("A'B'Cin + ABCin", "~A & ~B & Cin | A & B & Cin"),
        ("(a + b)(a' + c)'", "(a | b) & ~(~a | c)"),
        ("x1x2 + x3'", "x1 & x2 | ~x3"),
        ("A.B + C*D + E·F", "A & B | C & D | E & F"),
        ("rain + cold'", "rain | ~cold"),
        ("a + b + cin", "a | b | cin"),
        ("IN1 + IN2", "IN1 | IN2"),
        ("!a && b || c", "~a & b | c"),
        ("a nand b", "~(a & b)"),
        ("a NOR b xnor c", "~(a | ~(b ^ c))"),
        ("a & b -> c", "~(a & b) | c"),
        ("a <-> b | c", "~a ^ (b | c)"),
        ("a ⊕ b ∧ ¬c ∨ d", "a ^ b & ~c | d"),
        ("maj(a, b, c)", "a & b | a & c | b & c"),
        ("mux(s, a, b)", "~s & a | s & b"),
        ("not(a) and nor(b, c, d)", "~a & ~(b | c | d)"),
        ("Σm(1, 2, 4, 7)", "x1 ^ x2 ^ x3"),
        ("ΠM(0, 3)", "x1 ^ x2"),
        ("sum m(1 2 5-6) + d(0)", "table:x1100110"),
    ],
)
def test_textbook_notation_equals_plain_notation(text, plain):
    assert parse_function(text) == parse_function(plain)


@pytest.mark.parametrize(
    ("text", "names"),
    [("ab & c", "ab c"), ("AB | A & B", "AB A B"), ("(AB)", "AB"), ("nand & maj", "nand maj")],
)
def test_word_is_one_name_without_textbook_notation(text, names):
    assert parse_function(text).names == tuple(names.split())


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("AB + C", "A & B | C", "AB | C"),
        ("AB'", "A & ~B", "~AB"),
        ("IN + ON", "I & N | O & N", "IN | ON"),
        ("s + rst", "s | r & s & t", "s | rst"),
        ("a*b + cd", "a & b | c & d", "a & b | cd"),
        ("en'(q + d)", "e & ~n & (q | d)", "~en & (q | d)"),
        ("a nand b nand c", "(a nand b) nand c", "a nand (b nand c)"),
        ("a -> b -> c", "(a -> b) -> c", "a -> (b -> c)"),
        ("a && b | c", "(a && b) | c", "a && (b | c)"),
    ],
)
def test_ambiguous_expression_error_lists_both_interpretations(text, one, other):
    with pytest.raises(ValueError, match="can be read two ways") as error:
        parse_function(text)
    assert re.findall('"(.*?)"', str(error.value))[:2] == [one, other]
    assert parse_function(one) != parse_function(other)


def test_constant_has_one_unused_input():
    assert parse_function("1 ^ 0") == TruthTable(("x1",), "11")


def test_nesting_has_no_limit():
    assert parse_function("~(a & " * 20_001 + "a" + ")" * 20_001).outputs == "10"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a &| b", 'expected a variable, 0, 1, ~ or ( at position 4: "a &>>>| b"'),
        ("a % b", 'expected an operator (such as & | ^ +, and, or, xor) at position 3: "a >>>% b"'),
        ("a xro b", "expected an operator"),
        ("nadn(a, b)", "unknown gate or block 'nadn' (did you mean nand?)"),
        ("maj(a, b)", "maj takes an odd number of inputs"),
        ("Ā + B", "for a bar over A or AB, write A' or (AB)'"),
        ("Σm(1, two)", "expected a row's number"),
        ("Σm(1, 2) + d(2)", "row 2 is listed both"),
        ("Σm(70000)", "16 inputs have only the rows 0 to 65,535"),
        ("a & (b | c", "this ( is never closed at position 5"),
        ("a) & b", "this ) closes nothing at position 2"),
        ("a &", "ends early"),
        ("", "ends early"),
        ("x1 & x17", "has 17 inputs, past a truth table's limit of 16"),
        ("x1 & x5000", "x5000 is input number 5,000, past the limit of 4,096 inputs"),
        ("a & 2", "at position 5"),
        ("__import__('os').getcwd()", "unknown gate or block '__import__'"),
        ("a\n& \x1b[2J", r'"a\n& >>>\x1b[2J"'),
        pytest.param("a & " * 999 + "?" + "a" * 999, "at position 3997", id="long"),
    ],
)
def test_syntax_error_marks_offset_in_one_line(text, message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        parse_function(text)
    assert str(error.value).isprintable()
    assert len(str(error.value)) < 150
