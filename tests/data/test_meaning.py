"""``predict`` interprets a table as ``train`` did, or rejects it with the cause."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from perceptron_hdl import Format
from perceptron_sim import CircuitClassifier, load, predict, sweep, train
from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.input_encoding import Encoding, Input
from perceptron_sim.data.input_scaling import fit_encoding
from perceptron_sim.data.labels import NO_LABEL
from perceptron_sim.data.prediction_input import load_prediction_rows
from perceptron_sim.data.table_reader import read_table
from tools import ROOT

CASES = ROOT / "tests/cases/tables"


def load_case(name, **options):
    return build_training_set(read_table(CASES / name), **options)


@pytest.fixture(scope="module")
def iris():
    return train(ROOT / "examples/iris.csv", positive="virginica")


@pytest.fixture
def parse_for_model(table):
    """A function that parses ``content`` for a model that was trained on the text ``training``."""

    def parse(training, content):
        encoding = fit_encoding(build_training_set(table(training)))
        return load_prediction_rows(
            table(content, trained=encoding), encoding
        ).dataset.cells.tolist()

    return parse


def test_saved_model_stores_decimal_mark(tmp_path):
    train(CASES / "german-train.csv", output=tmp_path / "m.json")
    assert predict(load(tmp_path / "m.json"), CASES / "german-predict.csv").outputs == [1, 1, 1]


GERMAN, ENGLISH = "a;b;y\n1.200;0,5;0\n3;2;1\n", "a,b,y\n1200,0.5,0\n3,2,1\n"


@pytest.mark.parametrize(
    ("training", "content", "cells"),
    [
        (GERMAN, "a\tb\n2.100\t1,250\n", [[2100, 1.25]]),
        (GERMAN, "a,b\n2.100,0.5\n", [[2.1, 0.5]]),
        (ENGLISH, "a;b\n2.100;5\n7;5\n", [[2.1, 5], [7, 5]]),
        (ENGLISH, 'a,b\n"2,100",5\n', [[2100, 5]]),
        (ENGLISH, "a;b\n2.100;0,5\n", [[2100, 0.5]]),
        ("a;y\n0,5;0\n2;1\n", "a\n2,1\n3,0\n", [[2.1], [3]]),
        ("a;y\n0,5;0\n2;1\n", "a\n2.100\n", [[2100]]),
        ("a,y\n5%,0\n70%,1\n", "a\n90%\n", [[90]]),
        ("c,d,y\n" + "red,up,0\nblue,down,1\n" * 2, "red,down\nblue,up\n", [[1, 0], [0, 1]]),
    ],
)
def test_ambiguous_cells_are_parsed_as_in_training(parse_for_model, training, content, cells):
    assert parse_for_model(training, content) == cells


@pytest.mark.parametrize(
    ("training", "content", "message"),
    [
        (GERMAN, "a,b\n2.100,5\n", r"line 2: '2\.100' may have a decimal point"),
        (ENGLISH, "a;b\n2,100;5\n", "line 2: '2,100' may have a decimal comma"),
        (ENGLISH, "a,b\n90%,5\n", "column 'a' has percent signs, and the model's column had none"),
    ],
)
def test_conflicting_number_format_is_rejected(parse_for_model, training, content, message):
    with pytest.raises(ValueError, match=message):
        parse_for_model(training, content)


def test_percent_column_requires_percent_signs(tmp_path):
    train(CASES / "percent-train.csv", output=tmp_path / "m.json")
    with pytest.raises(ValueError, match="'load' has no percent signs, and the model's column had"):
        predict(tmp_path / "m.json", CASES / "percent-predict.csv")
    assert predict(tmp_path / "m.json", [[90], [3]]).outputs == [1, 0]


def test_incomplete_first_row_is_not_a_header(iris):
    assert predict(iris, CASES / "first-row-missing.csv").outputs == [None, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "complete"),
    [
        (",,ok\n1,2,bad\n", [False, True]),
        ("NA,NA\n", [False]),
        ("1,NA,1\n", [False]),
        ("1,2,\n", [True]),
    ],
)
def test_missing_values_without_header_keep_column_positions(table, content, complete):
    classes = ("bad", "ok") if "ok" in content else ("0", "1")
    encoding = Encoding((Input("a"), Input("b")), Format.parse("s8"), classes=classes)
    assert load_prediction_rows(table(content), encoding).complete.tolist() == complete


def test_sentinel_label_is_not_a_class(table):
    rows = build_training_set(table("x,y\n1,0\n2,-9999\n3,1\n"))
    assert (rows.classes, rows.targets.tolist(), rows.skipped_lines) == (("0", "1"), [0, 1], (3,))


def test_extra_numeric_column_is_not_a_label(iris):
    with pytest.raises(ValueError, match="the last column holds no known class"):
        predict(iris, CASES / "id-first.csv")


def test_unknown_labels_give_no_accuracy(iris, caplog):
    result = predict(iris, CASES / "other-spelling.csv")
    assert (result.outputs, result.accuracy) == ([0, 1, 1], None)
    assert "does not know 'Iris-setosa', 'Iris-virginica'" in caplog.text
    assert predict(iris, ROOT / "examples/iris.csv").accuracy == iris.accuracy


@pytest.mark.parametrize(
    ("labels", "targets"),
    [
        ("setosa virginica", [0, 1]),
        ("setosa versicolor", [0, 0]),
        ("Iris-setosa Iris-virginica", [NO_LABEL] * 2),
        ("0.2 2.5", [NO_LABEL] * 2),
    ],
)
def test_model_without_rest_labels_matches_by_spelling(table, iris, labels, targets):
    encoding = replace(iris.classifier.encoding, inputs=(Input("a"),), rest=())
    parsed = table("a,species\n" + "".join(f"1,{label}\n" for label in labels.split()))
    assert load_prediction_rows(parsed, encoding).dataset.targets.tolist() == targets


def test_case_sensitive_categories_stay_distinct(table):
    run = train(CASES / "genotypes.csv")
    assert run.classifier.encoding.categories == {"geno": ("AA", "Aa", "aa")}
    assert run.accuracy == 1
    result = predict(run, [["aa", 0], ["Aa", 0], ["aA", 0]])
    assert (result.outputs[:2], result.unseen) == ([0, 1], 1)
    mixed = build_training_set(table("g,y\n" + "AA,0\naa,1\nBB,1\n" * 10))
    assert mixed.categories == {0: ("AA", "aa", "BB")}


def test_question_mark_matches_trained_category(table):
    votes = Encoding((Input("vote", "?"), Input("vote", "y")), Format.parse("u1"))
    rows = load_prediction_rows(table("vote\n?\nNA\ny\n", trained=votes), votes)
    assert rows.complete.tolist() == [True, False, True]


def test_sentinel_is_missing_in_training_and_prediction(tmp_path, caplog):
    run = train(CASES / "sentinel.csv", output=tmp_path / "m.json")
    assert (run.rows, len(run.skipped), run.accuracy) == (318, 82, 1)
    assert "Column 'temp' holds -9999 in 82 rows" in caplog.text
    assert predict(tmp_path / "m.json", [[35, 50], [-9999, 50]]).outputs == [1, None]


@pytest.mark.parametrize(
    ("readings", "outliers", "sentinels"),
    [
        (range(20, 40), [-99], (-99,)),
        (range(20, 40), [999.9, -9999], (-9999, 999.9)),
        (range(0, 10**6, 50_000), [-999], (-999,)),
        (range(20, 40), [-9999] * 40, (-9999,)),
        (range(20, 40), [999] * 40, None),
        (range(18, 90, 4), [99], None),
        (range(0, 40_000, 2000), [99999], None),
        (range(20, 40), [65535], None),
    ],
)
def test_sentinel_must_be_all_nines_and_far_from_readings(table, readings, outliers, sentinels):
    lines = (f"{value},{index % 2}\n" for index, value in enumerate([*readings, *outliers]))
    assert build_training_set(table("x,y\n" + "".join(lines))).sentinels.get(0) == sentinels


def test_array_sentinels_are_skipped_only_in_training(caplog):
    heat = np.random.default_rng(0).normal(25, 3, 200)
    X = np.c_[np.where(np.arange(200) < 30, -9999, heat)]
    run = train(X, heat > 25)
    outputs = predict(run, X).outputs
    assert (run.rows, None in outputs) == (170, False)
    assert np.mean(outputs[30:] == (heat[30:] > 25)) > 0.97
    assert "holds -9999 in 30 rows. Training skips them" in caplog.text
    assert CircuitClassifier().fit(X, heat > 25).classifier_ == run.classifier


def test_sweep_reports_missed_class(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 2))
    options = {"input_bits": 8, "weight_bits": 8, "epochs": 2, "holdout": 0.25, "tune": False}
    result = sweep(X, np.arange(400) < 8, output=tmp_path / "m.json", **options)
    assert result.advice == ("The saved model finds none of the 8 training rows of class True.",)


def test_question_mark_is_missing_value():
    rows = load_case("question-mark.csv")
    assert (len(rows), rows.skipped_lines, rows.categories) == (7, (5,), {})


def test_tab_runs_merge_only_if_rows_are_ragged(table):
    rows = load_case("double-tab.txt")
    assert (rows.cells.shape, rows.cells[2].tolist()) == ((6, 2), [1.5, 1])
    assert build_training_set(table("1\t2\t0\n3\t\t1\n4\t5\t1\n")).skipped_lines == (2,)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("code-column.csv", {}, "column 'voucher' holds identifiers.*add `ignore=voucher`$"),
        ("label-first.csv", {}, "'b' looks like a measurement.*add `label=kind`$"),
        ("label-first.csv", {"positive": "p"}, "add `label=kind`$"),
        ("dense.libsvm", {}, "is a LIBSVM file"),
        ("toy.arff", {}, "is an ARFF file"),
    ],
)
def test_error_names_cause_and_remedy(name, options, message):
    with pytest.raises(ValueError, match=message):
        load_case(name, **options)


def test_error_lists_all_unusable_columns(table):
    names = [f"voucher number {n}" for n in range(8)] + ["city, state"]
    lines = (
        f"{'K' * (index % 2)}{index * 37}," * 9 + f"{index % 7},{index % 2}\n"
        for index in range(20)
    )
    parsed = table("".join(f'"{name}",' for name in names) + "x,y\n" + "".join(lines))
    ignore = [",".join(names[:8]), names[8]]
    with pytest.raises(ValueError, match=f"`ignore='{ignore[0]}'` `ignore='{ignore[1]}'`$"):
        build_training_set(parsed)
    assert build_training_set(parsed, ignore=ignore).columns == ("x",)


def test_encoding_option_applies_to_all_commands(shell, work_directory):
    (work_directory / "t.csv").write_text(
        "вес,пол\n" + "1,м\n2,м\n8,ж\n9,ж\n" * 3, encoding="koi8-r"
    )
    assert "пол = м" in shell("train t.csv --encoding koi8-r -o m.json").out
    assert json.loads(shell("predict m.json t.csv --encoding koi8-r --json").out)["accuracy"] == 1
    assert "not in ascii" in shell("sweep t.csv --encoding ascii").err


def test_masked_value_is_missing(iris):
    X = np.ma.masked_equal([[1, 2], [3, -1], [5, 6], [7, 8]], -1)
    for y in ([0, 1, 1, 2], ["a", "b", "b", "c"]):
        assert load_training_arrays(X, np.ma.array(y, mask=[0, 0, 0, 1])).skipped_lines == (2, 4)
    flowers = np.ma.masked_equal([[6.3, 3.3, 6, 2.5], [5.1, 0, 1.4, 0.2]], 0)
    assert predict(iris, flowers).outputs == predict(iris, list(flowers)).outputs == [1, None]


@pytest.mark.parametrize("names", [[0, 1], [410, 400]])
def test_integer_column_names_match_by_name(names):
    frame = pd.DataFrame([[1, 9], [2, 7], [8, 1], [9, 3]], columns=names)
    run = train(frame, [0, 0, 1, 1])
    assert predict(run, frame[names[::-1]]).outputs == [0, 0, 1, 1]
    assert predict(run, frame.to_numpy()).outputs == [0, 0, 1, 1]


def test_frame_with_default_names_matches_by_position(iris):
    assert predict(iris, pd.DataFrame([[6.3, 3.3, 6, 2.5]])).outputs == [1]


def test_sparse_matrix_is_accepted():
    X = np.array([[0, 2.5], [3, 0]])
    assert load_training_arrays(sparse.csr_matrix(X), [0, 1]).cells.tolist() == X.tolist()
    with pytest.raises(ValueError, match="past the limit"):
        load_training_arrays(sparse.csr_array((10**6, 4000)), [0, 1])


def test_seed_none_is_rejected():
    with pytest.raises(ValueError, match="`seed` must be an integer; got None"):
        train([[0.5], [2]], [0, 1], seed=None)
