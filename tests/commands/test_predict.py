import json

import numpy as np
import pytest

from perceptron_sim import gate, predict, train
from tools import ROOT

CSV = ROOT / "tests/cases/csv"


@pytest.mark.parametrize("name", sorted(p.name for p in CSV.iterdir() if p.suffix != ".md"))
def test_csv_dialects_give_equal_weights(name):
    clean, run = (train(CSV / file_name, positive="fault") for file_name in ("clean.csv", name))
    assert (run.weights, run.bias) == (clean.weights, clean.bias)


def test_columns_match_by_name_and_incomplete_rows_keep_their_index(shell, work_directory):
    train(CSV / "clean.csv", positive="fault", output="pump.json")
    (work_directory / "new.csv").write_text(
        "note,vibration,temperature\n=1+1,5,36\nb,,20\nc,1,20\nd,9e9,40\n"
    )
    result = json.loads(shell("predict pump.json new.csv -o out.csv --json").out)
    assert (result["outputs"], result["accuracy"], result["clipped"]) == ([1, None, 0, 1], None, 1)
    header, first, second, *_ = (work_directory / "out.csv").read_text().splitlines()
    assert (header.endswith("prediction"), first, second) == (True, "'=1+1,5,36,fault", "b,,20,")


def test_boolean_function_accepts_lists():
    assert predict("xor", [[0, 0], [0, 1], [1, 1]]).outputs == [0, 1, 0]
    assert predict("xor", [[-1, -1], [-1, 1], [1, 1]], bipolar=True).outputs == [0, 1, 0]


def test_output_lists_class_names(shell):
    shell("train examples/iris.csv --positive setosa -o iris.json")
    words = shell("predict iris.json examples/iris.csv").words
    assert "1 1 setosa" in words
    assert "50 gave setosa and 100 gave not setosa" in words


def test_warning_counts_rows_whose_class_clipping_changed(caplog):
    x = np.random.default_rng(0).normal(30, 5, (200, 2))
    result = predict(train(x, x[:, 0] > x[:, 1]), [[90, 30], [0, 5], [5, 0]])
    assert result.clipped == 5
    assert "Clipping decided the class of 1 row with a value past the input range" in caplog.text


@pytest.mark.parametrize("input_format", [None, "u12"])
def test_rows_outside_training_range_are_counted(input_format):
    rows = np.random.default_rng(0).integers(100, 201, (1000, 2))
    model = train(rows, rows[:, 0] > rows[:, 1], epochs=1)
    assert predict(model, rows, input_format=input_format).out_of_range == 0
    new_rows = [[100, 200], [99, 150], [150, 201], [0, 4000], [np.nan, 4000]]
    assert predict(model, new_rows, input_format=input_format).out_of_range == 3


def test_out_of_range_count_is_printed(shell, work_directory):
    shell("train examples/iris.csv --epochs 1 -o iris.json")
    (work_directory / "new.csv").write_text("5.1,3.5,1.4,0.2\n5.1,3.5,1.4,7\n")
    command = "predict iris.json new.csv --input-format UQ3.9"
    assert "1 row had an input outside its training range." in shell(command).words
    assert json.loads(shell(f"{command} --json").out)["out_of_range"] == 1
    assert predict("and", [[0, 1]]).out_of_range is None


def test_sum_output_is_not_truncated(shell, work_directory):
    model = ROOT / "tests/cases/sum_output_model.json"
    (work_directory / "rows.csv").write_text("x1,x2\n100,10\n-100,0\n")
    assert predict(model, "rows.csv", output="out.csv").outputs == [3370, -2830]
    assert (
        work_directory / "out.csv"
    ).read_text() == "x1,x2,prediction\n100,10,3370\n-100,0,-2830\n"
    assert (
        "2 rows through the circuit. row y 1 3370 2 -2830"
        in shell(f"predict {model} rows.csv").words
    )
    assert gate(model)(100, 10) == 3370
