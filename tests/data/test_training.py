import numpy as np
import pytest

from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.data.column_selection import build_training_set


def format_labelled_csv(*labels):
    return "x,y\n" + "".join(f"{index}.5,{label}\n" for index, label in enumerate(labels))


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("0", "1"), ("-1", "1"), ("2", "1"), ("FALSE", "TRUE"), ("zero", "Yes"), ("9", "10"),
     ("cat", "Dog")],
)  # fmt: skip
def test_positive_class_is_chosen_from_two_labels(table, negative, positive):
    dataset = build_training_set(table(format_labelled_csv(positive, negative, negative)))
    assert (dataset.classes, dataset.targets.tolist()) == ((negative, positive), [1, 0, 0])


def test_positive_selects_one_versus_rest(table):
    three_classes = table(format_labelled_csv("a", "b", "c", "a", "b"))
    dataset = build_training_set(three_classes, positive="B")
    assert (dataset.classes, dataset.rest) == (("not b", "b"), ("a", "c"))
    assert dataset.targets.tolist() == [0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("labels", "classes", "targets"),
    [
        ("dog Cat ant cat", ("ant", "Cat", "dog"), [2, 1, 0, 1]),
        ("10 9 1 9.0 1 10", ("1", "9", "10"), [2, 1, 0, 1, 0, 2]),
        ("404 200 500 200 404 500", ("200", "404", "500"), [1, 0, 2, 0, 1, 2]),
        ("9 8 7 6 5 4 3 2 1 0", tuple("0123456789"), [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]),
    ],
)
def test_classes_are_numbered_in_sorted_order(table, labels, classes, targets):
    dataset = build_training_set(table(format_labelled_csv(*labels.split())))
    assert (dataset.classes, dataset.rest, dataset.targets.tolist()) == (classes, (), targets)


def test_class_count_is_limited_to_64(table):
    def build_dataset(count, **options):
        lines = (f"{'ab'[index % 2]},{index}.5,c{index % count}\n" for index in range(200))
        return build_training_set(table("kind,x,y\n" + "".join(lines)), **options)

    assert len(build_dataset(64).classes) == 64
    with pytest.raises(ValueError, match=r"65 different values.*at most 64.*add `label=kind`$"):
        build_dataset(65)
    assert build_dataset(65, positive="c7").classes == ("not c7", "c7")


@pytest.mark.parametrize(
    "labels", [[0.5, 1.5, 2] * 9, list(range(18, 70)) * 3, [3, 170, 42, 9], range(40)]
)
def test_measurement_is_rejected_as_label(labels):
    with pytest.raises(ValueError, match="looks like a measurement"):
        load_training_arrays(np.c_[range(len(labels))], labels)


def test_singleton_label_raises_or_warns(table, caplog):
    with pytest.raises(ValueError, match=r"line 12, column 'y': 'fualt' .* typo of 'fault'"):
        build_training_set(table(format_labelled_csv(*["ok", "fault"] * 5, "fualt")))
    build_training_set(table(format_labelled_csv(*["ok", "fault"] * 5, "total")))
    assert "Class 'total' occurs only on line 12" in caplog.text


def test_rows_with_missing_values_are_skipped(table):
    dataset = build_training_set(
        table("x,c,y\n1,r,0\n,r,1\n2,N/A,1\n3,g,nan\n NA ,g,0\nNaN,g,0\n4,g,1\n5,r,\n")
    )
    assert (dataset.lines.tolist(), dataset.skipped_lines) == ([2, 8], (3, 4, 5, 6, 7, 9))


def test_label_and_ignore_select_columns_by_name(table):
    parsed = table("State,a,note,b,when\nok,1,,2,9:00\nbad,3,x,4,9:05\n")
    dataset = build_training_set(parsed, label="state", ignore=["note,when"])
    assert (dataset.columns, dataset.cells.tolist(), dataset.skipped_lines) == (
        ("a", "b"),
        [[1, 2], [3, 4]],
        (),
    )


def test_boolean_columns_are_numeric(table):
    dataset = build_training_set(table("a,b,y\nTrue,no,0\nfalse,YES,1\n1,no,1\n"))
    assert (dataset.cells.tolist(), dataset.categories) == ([[1, 0], [0, 1], [1, 0]], {})


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("part", "P-{}", "identifiers or free text"),
        ("sample_id", "{}", "identifiers"),
        ("day", "2024-03-01", "dates or times"),
        ("spare", "", "no values"),
    ],
)
def test_unusable_column_is_named_in_error(table, name, cell, kind):
    parsed = table(f"x,{name},y\n" + "".join(f"{i},{cell.format(i)},{i % 2}\n" for i in range(10)))
    with pytest.raises(ValueError, match=f"column '{name}' holds {kind}.*`ignore={name}`"):
        build_training_set(parsed)
    assert build_training_set(parsed, ignore=[name]).columns == ("x",)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\nl.5,a\n2,b\n2,a\n", {}, "line 2, column 'x': 'l.5' is not a number"),
        ("x,y\nabc,rare\n2,b\n2,a\n", {}, "line 2, column 'x': 'abc' is not a number"),
        ("1O,2,a\n2,3,b\n2,4,a\n", {}, "line 1, column 'x1': '1O' is not a number"),
        ("x,y\n0,a\n1,b\nyes,a\n7,b\n", {}, "line 4, column 'x': 'yes' is not a number"),
        ("x,y\n1,a\n-inf,b\n", {}, "line 3, column 'x': the value is infinite"),
        (
            format_labelled_csv(0, 1, "l", 1),
            {"positive": 1},
            "line 4, column 'y': 'l' is not a number",
        ),
        (format_labelled_csv(0, "inf"), {}, "line 3, column 'y': the value is infinite"),
        (
            format_labelled_csv("a", "b", "-Infinity"),
            {"positive": "a"},
            "line 4, column 'y': .* infinite",
        ),
        ("x,y\n5%,a\n0.5,b\n7%,a\n", {}, "line 3, column 'x': '0.5' lacks the %"),
        ("x,y\n5%,a\n1O%,b\n7%,a\n", {}, "line 3, column 'x': '1O%' is not a number"),
        ("x,y\n5,a\n7%,b\n7,a\n", {}, "line 3, column 'x': '7%' is not a number"),
        (format_labelled_csv("a", "A"), {}, "only one class, 'a'"),
        ("x,y\n1,a\n,b\n", {}, "every row of class 'b' has a missing value, most often in 'x'"),
        (
            format_labelled_csv("a", "b"),
            {"positive": "c"},
            "no class 'c'; give `positive` one of 'a', 'b'",
        ),
        (
            format_labelled_csv("a", "b"),
            {"label": "z"},
            "no column 'z'; give `label` one of 'x', 'y'",
        ),
        (format_labelled_csv("a", "b"), {"ignore": ["x"]}, "needs a label and at least one input"),
    ],
)
def test_invalid_table_raises_value_error(table, content, options, message):
    with pytest.raises(ValueError, match=message):
        build_training_set(table(content), **options)


def test_arrays_skip_missing_values():
    dataset = load_training_arrays([[1, 2], [3, np.nan], [5, 6], [7, 8]], ["no", "no", "Yes", None])
    assert (dataset.columns, dataset.classes[1], dataset.skipped_lines) == (
        ("x1", "x2"),
        "Yes",
        (2, 4),
    )
    swapped = dataset.take([1, 0])
    assert (swapped.cells.tolist(), swapped.targets.tolist()) == ([[5, 6], [1, 2]], [1, 0])


def test_data_frame_column_names_are_kept():
    class Frame(list):
        columns = ("height", "width")

    assert load_training_arrays(Frame([[1, 2], [3, 4]]), [True, False]).columns == (
        "height",
        "width",
    )


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([1, 2], [0, 1], r"its shape is \(2,\)"),
        ([[1], [2]], [0, 1, 1], "one label for each of the 2 rows"),
        ([[1], [2, 3]], [0, 1], "matrix of real numbers"),
        ([[1], [2]], [0, np.inf], "row 2, column 'y': the value is infinite"),
        ([[1j], [2]], [0, 1], "complex"),
        ([[1], [np.inf]], [0, 1], "row 2, column 'x1': the value is infinite"),
    ],
)
def test_invalid_arrays_raise_value_error(X, y, message):
    with pytest.raises(ValueError, match=message):
        load_training_arrays(X, y)


@pytest.mark.parametrize("header", ["a,b,y\n", ""])
def test_percentages_are_numeric(table, header):
    dataset = build_training_set(table(header + "12%,1.5 %,ok\n-3%,2%,bad\nNA,7%,ok\n"))
    assert (dataset.cells.tolist(), dataset.categories) == ([[12, 1.5], [-3, 2]], {})


def test_frequent_word_in_numeric_column_is_rejected(table):
    def build_dataset(*cells):
        return build_training_set(table("x,y\n" + "".join(f"{c},0\n{c},1\n" for c in cells)))

    with pytest.raises(ValueError, match=r"line 4, column 'x': '<0\.5' is not a number"):
        build_dataset(1, *["<0.5"] * 9, 2, 3, 4, 5)
    assert build_dataset(1, 2, *["more"] * 9).categories == {0: ("1", "2", "more")}


def test_warning_names_column_with_most_missing_values(table, caplog):
    build_training_set(table("a,b,y\n" + "1,2,0\n3,4,1\n" * 20 + ",2,0\n"))
    assert not caplog.text
    build_training_set(table("a,b,y\n1,2,0\n3,4,1\n,2,0\n" + "1,,0\n" * 20))
    assert "21 of 23 rows" in caplog.text and caplog.text.endswith("`ignore=b`\n")
