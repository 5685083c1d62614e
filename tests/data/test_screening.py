import shlex

import pytest

from perceptron_sim.data.column_selection import build_training_set

ROWS = range(30)


@pytest.fixture
def screen_column(table):
    """A function that builds a training set from one column and an ordinary second input."""

    def build_dataset(name, cells):
        lines = (f'"{cell}",{index % 7},{index % 2}\n' for index, cell in enumerate(cells))
        return build_training_set(table(f"{name},x,y\n" + "".join(lines)))

    return build_dataset


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("time", [1709251200 + 60 * i for i in ROWS], "dates"),
        ("Timestamp", [1709251200.25 - 60.1 * i for i in ROWS], "dates"),
        ("createdAt", [1709251200_000 + i for i in ROWS], "dates"),
        ("date", [20240301 + i // 10 for i in ROWS], "dates"),
        ("day", [f"Mar {1 + i // 10} 2024" for i in ROWS], "dates"),
        ("day", [f"Fri, {1 + i // 10} September" for i in ROWS], "dates"),
        ("Sample", ROWS, "row numbers"),
        ("serial_number", [10000 + i * 37 % 101 for i in ROWS], "identifiers"),
        ("partID", ROWS, "identifiers"),
        ("remark", ["checked"] * 4 + [""] * 26, "notes"),
    ],
)
def test_non_measurement_column_is_rejected(screen_column, name, cells, kind):
    with pytest.raises(ValueError, match=f"column '{name}' holds {kind}.*`ignore={name}`"):
        screen_column(name, cells)


@pytest.mark.parametrize(
    ("name", "cells", "expects_warning"),
    [
        ("heat", [20 + i * i / 8 for i in ROWS], False),
        ("time", [i * 37 % 101 for i in ROWS], False),
        ("time_ns", [10**9 + i * 37 % 101 for i in ROWS], False),
        ("sample", [i * 37 % 101 for i in ROWS], False),
        ("sample", range(8), False),
        ("month", ["March", "May"] * 15, False),
        ("time", [i / 2 for i in ROWS], True),
        ("atomic number", ROWS, True),
        ("logged", [1709251200 + 60 * i for i in ROWS], True),
    ],
)
def test_possible_measurement_column_is_kept(screen_column, caplog, name, cells, expects_warning):
    assert screen_column(name, cells).columns == (name, "x")
    assert (f"`ignore={shlex.quote(name)}`" in caplog.text) == expects_warning


def test_increasing_column_may_be_only_input(table, caplog):
    rows = build_training_set(table("sample,y\n" + "".join(f"{i},{i > 9}\n" for i in ROWS)))
    assert (rows.columns, caplog.text) == (("sample",), "")


@pytest.mark.parametrize(
    ("unique_name", "expects_warning"),
    [("rnu", True), ("ru", True), ("runn", True), ("tun", True), ("off", False), ("U12", False)],
)
def test_misspelled_category_logs_warning(screen_column, caplog, unique_name, expects_warning):
    screen_column("mode", ["run", "U11"] * 5 + [unique_name])
    assert (f"line 12, column 'mode': '{unique_name}'" in caplog.text) == expects_warning
