"""Truth tables in table files, including the exports of Digital and Logisim."""

import logging

import pytest

from perceptron_sim import predict, train
from tools import ROOT

CASES = ROOT / "tests/cases/logic"
HALF_ADDER = "a,b,sum,carry\n0,0,0,0\n0,1,1,0\n1,0,1,0\n1,1,0,1\n"


@pytest.fixture(autouse=True)
def info_logging(caplog):
    caplog.set_level(logging.INFO)


def test_label_selects_and_orders_outputs(read, caplog):
    half = read("a.csv", HALF_ADDER, label="Carry, sum")
    assert list(half.tables.items()) == [("carry", "0001"), ("sum", "0110")]
    assert (half.inputs, len(half.neurons), caplog.text) == ("a b", 2, "")


def test_missing_row_is_dont_care_with_notice(read, caplog):
    assert read("a.csv", "p,q,r\n0,1,1\n0,0,0\n1,0,1\n").tables == {"r": "0111"}
    assert "Taking 1 missing row of 4 as don't-cares." in caplog.text
    read("a.csv", HALF_ADDER)
    assert "If the outputs are 'sum,carry', name them" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "a;b;y\r\nF;F;F\r\nF;T;T\r\n;;\r\nT;F;T\r\nT;T;x\r\n",
        "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,\n",
        "a\tb\ty\nx\t1\t1\n1\t-\t1\n0\t0\t0\n",
        "0,0,0\n0,1,1\n1,0,1\n1,1,-\n",
        "a,b,y\nFALSE,FALSE,0.0\nFALSE,TRUE,1.0\nTRUE,X,1.0\n",
    ],
)
def test_level_notations_are_equivalent(read, text):
    design = read("a.csv", text)
    assert (design.tables, len(design.neurons)) == ({"y": "0111"}, 1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b,y\n0,0,0\n1,x,1\n1,1,0\n", "line 4: this row contradicts line 3"),
        ("a.csv", "a,b,y\n0,0,0\n0,2,1\n", "line 3: '2' in column 'b' is not 0, 1 or x"),
        ("a.csv", "a,b,y\n0,0,0\n,1,1\n1,1,1\n", "line 3: '' in column 'a'"),
        ("a.csv", "L,H,H\nH,L,L\nH,H,L\n", "line 1: this could be a header or a row of values"),
        ("a.csv", "a,b,y\n0,0,\n0,1,\n", "the output 'y' has no value in any row"),
        ("examples/iris.csv", None, "make one with `train examples/iris.csv -o model.json`"),
    ],
)
def test_error_names_line(assert_rejected, name, text, message):
    assert_rejected(message, name, text)


def test_label_must_name_table_columns(assert_rejected):
    assert_rejected("there is no column 'cout'", "a.csv", HALF_ADDER, label="sum,cout")
    assert_rejected("`label` names the outputs of a truth table", "xor", label="y")


def test_empty_column_divides_inputs_from_outputs(read, caplog):
    comparator = read(CASES / "empty_column.csv")
    assert (comparator.inputs, caplog.text) == ("a b", "")
    assert comparator.tables == {"lt": "0100", "eq": "1001", "gt": "0010"}
    assert read(CASES / "empty_column.csv", label="eq").tables == {"eq": "1001"}


def test_empty_column_inside_complete_inputs_is_spacing(read):
    assert read("a.csv", "a,,b,y\n0,,0,0\n0,,1,0\n1,,0,0\n1,,1,1\n").tables == {"y": "0001"}
    assert read("a.csv", "y,,a\n1,,0\n0,,1\n", label="y").tables == {"y": "10"}


def test_list_of_true_rows_is_zero_elsewhere(read, caplog):
    assert read(CASES / "only_ones.csv").tables == {"s": "00010111"}
    assert "Taking 4 missing rows of 8 as 0 for 's': no row is 0." in caplog.text
    assert len(read("a.csv", "a,b,y\n0,1,1\n1,0,1\n1,1,x\n").neurons) == 1


def test_list_of_false_rows_is_one_elsewhere(read):
    assert read("a.csv", "a,b,y\n0,0,0\n1,1,0\n").tables == {"y": "0110"}


def test_list_of_true_rows_too_wide_for_truth_table(read):
    header = ",".join(f"x{number}" for number in range(1, 21))
    design = read("a.csv", f"{header},y\n{'1,' * 20}1\n{'0,' * 20}1\n")
    assert design.run(f"{'1' * 20} {'0' * 20} {'01' * 10}") == {"y": "110"}


@pytest.mark.parametrize("title", ["", "Truth table | circuit main\nExported 8 January, 12:00\n\n"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("logisim.csv", {"r": "01110000"}),
        ("logisim.txt", {"r[1]": "00110000", "r[0]": "01010000"}),
    ],
)
def test_logisim_exports(read, title, name, expected):
    design = read(name, title + (CASES / name).read_text())
    assert (design.inputs, design.tables) == ("p q[1] q[0]", expected)


def test_logisim_output_bus_and_hexadecimal_fields(read):
    expected = {"r[1]": "01", "r[0]": "10"}
    assert read("a.csv", "a;|;r[1..0];\n0;|;0;1\n1;|;1;0\n").tables == expected
    assert read("a.txt", "a | r[1..0]\n~~~\n0 | 1  # hexadecimal\n1 | 2\n").tables == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 0 | 0", "line 5: this row contradicts line 4"),
        ("1 | 0", "line 5: a row needs 2 input and 1 output values"),
        ("1 4 | 0", "line 5: column 'q' must be 2 bits, in binary or hexadecimal; got '4'"),
    ],
)
def test_logisim_error_names_line(assert_rejected, row, message):
    assert_rejected(message, "a.txt", f"# title\np q[1..0] | r\n~~~~\n1 -- | 1\n{row}\n")


def test_spreadsheet_error_in_logisim_table_is_not_a_comment(assert_rejected):
    assert_rejected("line 3: '#DIV/0!' in column 'a'", "a.csv", "a,|,y\n0,|,1\n#DIV/0!,|,0\n")


def test_bar_separated_data_is_not_a_logisim_table(work_directory):
    (work_directory / "a.txt").write_text("oil temp | fault\n" + "20.5 | 0\n80 | 1\n" * 3)
    assert train("a.txt").classifier.encoding.names == ("oil temp",)


def test_train_and_predict_accept_exports():
    assert train(CASES / "empty_column.csv", label="lt").classifier.encoding.names == ("a", "b")
    for name in ("only_ones.csv", "logisim.csv"):
        result = train(CASES / name)
        assert (result.rows, result.accuracy) == (8, 1)
    with pytest.raises(ValueError, match="the outputs 'lt', 'eq', 'gt', and a learner has one"):
        train(CASES / "empty_column.csv")
    assert predict(CASES / "empty_column.csv", CASES / "empty_column.csv").accuracy == 1
