import csv
from dataclasses import replace

import numpy as np
import pytest

from perceptron_hdl import LOGIC, Format
from perceptron_sim.data.input_encoding import Encoding, Input
from perceptron_sim.data.labels import NO_LABEL
from perceptron_sim.data.prediction_input import load_prediction_rows
from perceptron_sim.data.prediction_writer import write_predictions

S8 = Format.parse("s8")
PUMP = Encoding((Input("heat"), Input("hum")), S8, label="state", classes=("ok", "fault"))
GATE = Encoding.create_unscaled(["x1", "x2"], LOGIC)
PAINT = Encoding((Input("size"), Input("colour", "red"), Input("colour", "blue")), S8)


@pytest.mark.parametrize(
    ("encoding", "content", "target"),
    [
        (PUMP, "HUM,state,note,Heat\n0,Fault,any,1\n", 1),
        (PUMP, "heat,hum,other\n1,0,ok\n", NO_LABEL),
        (PUMP, "1,0\n", NO_LABEL),
        (PUMP, "1,0,ok\n", 0),
        (replace(PUMP, classes=("not fault", "fault")), "heat,hum,state\n1,0,idle\n", 0),
        (GATE, "x2,x1\n0,1\n", NO_LABEL),
        (GATE, "a,b\ntrue,false\n", NO_LABEL),
        (GATE, ",a,b,out\n0,1,0,yes\n", 1),
        (GATE, "1,0,-1\n", 0),
        (replace(Encoding.create_unscaled(["x2", "x3"], S8), label="x1"), "0,1,0\n", 0),
    ],
)
def test_columns_match_by_name_or_position(table, encoding, content, target):
    rows = load_prediction_rows(table(content), encoding).dataset
    assert (rows.cells.tolist(), rows.targets.tolist()) == ([[1, 0]], [target])


@pytest.mark.parametrize(
    ("encoding", "content", "message"),
    [
        (PUMP, "heat,noise\n1,2\n", "no column 'hum', which the circuit needs"),
        (PUMP, "a,b\n1,2\n", "no column 'heat', 'hum'"),
        (PUMP, "1,2,3\n", "has 3 columns, but the circuit takes 2"),
        (PUMP, "heat,hum\n1,2\n3,loud\n", "line 3, column 'hum': 'loud' is not a number"),
        (PUMP, "heat,hum,state\n1,2,ok\n3,4,inf\n", "line 3, column 'state': .* infinite"),
        (GATE, "1,0,1,1\n", "has 4 columns"),
        (GATE, "x2,b\n1,0\n", "no column 'x1'"),
        (GATE, "a\n1\n", "has 1 column, but the circuit takes 2"),
    ],
)
def test_mismatched_columns_are_rejected(table, encoding, content, message):
    with pytest.raises(ValueError, match=message):
        load_prediction_rows(table(content), encoding)


def write_classes(path, table, outputs, encoding):
    write_predictions(path, table, {"prediction": (encoding.classes, np.array(outputs))})


def test_incomplete_and_unlabelled_rows_are_marked(table, caplog):
    rows = load_prediction_rows(table("heat,hum,state\n1,2,\n3,NA,ok\n5,6,ok\n7,8,odd\n"), PUMP)
    assert rows.complete.tolist() == [True, False, True, True]
    assert rows.labelled.tolist() == [False, True, False]
    assert "'odd' (first on line 5)" in caplog.text


def test_multiclass_labels_are_matched_and_written_by_name(table, tmp_path):
    three_classes = replace(PUMP, classes=("fault", "idle", "ok"))
    parsed = table("heat,hum,state\n1,2,OK\n3,4,idle\n5,6,lost\n,8,fault\n")
    assert load_prediction_rows(parsed, three_classes).dataset.targets.tolist() == [2, 1, NO_LABEL]
    write_classes(tmp_path / "out.csv", parsed, [2, 0, 1, -1], three_classes)
    written = [line.split(",")[-1] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert written == ["prediction", "ok", "fault", "idle", ""]


def test_unseen_category_sets_no_indicator(table):
    from_file = table("colour,size\nBLUE,1\ngreen,2\nred,3\n")
    for source in [from_file, [[1, "BLUE"], [2, "green"], [3, "red"]]]:
        result = PAINT.encode(load_prediction_rows(source, PAINT).dataset)
        assert (result.codes.tolist(), result.unseen) == ([[1, 0, 1], [2, 0, 0], [3, 1, 0]], 1)


def test_arrays_match_by_position_and_frames_by_name():
    class Frame(dict):
        columns = ("hum", "heat")

    assert load_prediction_rows([[1, 2], [np.nan, 3]], PUMP).complete.tolist() == [True, False]
    assert load_prediction_rows(Frame(hum=[1], heat=["0.1"]), PUMP).dataset.cells.tolist() == [
        [0.1, 1]
    ]
    with pytest.raises(ValueError, match="X has 3 columns"):
        load_prediction_rows([[1, 2, 3]], PUMP)


def test_output_preserves_original_cell_text(table, tmp_path):
    parsed = table("Log;;\nheat;hum;prediction\n007;-1,50;a\n\n2;NA;b\n3;4;c\n")
    write_classes(tmp_path / "out.csv", parsed, [1, -1, 0], PUMP)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "heat;hum;prediction;prediction_4",
        "007;-1,50;a;fault",
        "",
        "2;NA;b;",
        "3;4;c;ok",
    ]


@pytest.mark.parametrize("cell", ["=1+1", " @SUM(A1)", "+A1", "-1-1", "\t=A1", '=T("a,b")'])
def test_output_escapes_formulas(table, tmp_path, cell):
    quoted_cell = '"' + cell.replace('"', '""') + '"'
    parsed = table(f"heat,=hum,note\n-1,-2e3,{quoted_cell}\n")
    write_classes(tmp_path / "out.csv", parsed, [1], replace(PUMP, classes=("ok", cell)))
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["heat", "'=hum", "note", "prediction"],
            ["-1", "-2e3", f"'{cell}", f"'{cell}"],
        ]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_output_lines_align_with_input(table, tmp_path, line_ending):
    parsed = table(line_ending.join(["heat,hum", ",", "1,2", "", ",", "NA,NA", "3,4", ",", ""]))
    assert load_prediction_rows(parsed, PUMP).complete.tolist() == [False, True, False, False, True]
    write_classes(tmp_path / "out.csv", parsed, [-1, 1, -1, -1, 0], PUMP)
    written = (tmp_path / "out.csv").read_text().splitlines()
    assert written == ["heat,hum,prediction", ",,", "1,2,fault", "", ",,", "NA,NA,", "3,4,ok"]


def test_empty_line_in_single_column_is_missing(table):
    rows = load_prediction_rows(table("a\n1\n\n2\n\n"), Encoding.create_unscaled(["a"], S8))
    assert rows.complete.tolist() == [True, False, True]
