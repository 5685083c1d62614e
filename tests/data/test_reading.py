import gzip
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptron_hdl.feature_maps import MAX_INPUTS
from perceptron_sim.data import table_limits, table_reader
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.header_detection import RaggedRowError
from perceptron_sim.data.table_reader import read_table
from tools import ROOT

CASES = ROOT / "tests" / "cases" / "csv"
CLEAN = (CASES / "clean.csv").read_text()
HEADER, ROWS = CLEAN.split("\n", 1)
CELLS = np.loadtxt(CASES / "clean.csv", delimiter=",", skiprows=1, usecols=(0, 1)).tolist()
TARGETS = [int(line.endswith("fault")) for line in ROWS.splitlines()]

LAYOUT_VARIANTS = {
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled Windows line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "a spreadsheet's blank rows": CLEAN.replace("\n", "\n,,\n,,\n"),
    "bars": CLEAN.replace(",", "|"),
    "lined up with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "all in quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "quoted decimal commas": '"'
    + CLEAN.strip().replace(",", '","').replace("\n", '"\n"').replace(".", ",")
    + '"',
    "a code fence": f"```csv\n{CLEAN}```\n",
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": f"# by pump 3, at noon, today\n{CLEAN}# the end\n",
    "NumPy's header": "# " + CLEAN,
    "details of the export": "Logger 5,,\nRate,100,\n\n" + CLEAN,
    "a title with a comma": "Pump log, March\n" + CLEAN,
    "groups above the names": "Input,Input,Output\n" + CLEAN,
    "units below the names": f"{HEADER}\n°C,mm/s,\n{ROWS}",
    "R's row numbers": HEADER
    + "".join(f'\n"{index}",{row}' for index, row in enumerate(ROWS.splitlines(), 1)),
    "an index saved twice over": f"Unnamed: 0,{HEADER}"
    + "".join(f"\n{index},{row}" for index, row in enumerate(ROWS.splitlines())),
}


@pytest.mark.parametrize("path", sorted(CASES.glob("*.[ct][sx][vt]")), ids=lambda path: path.name)
def test_case_files_give_same_dataset(path):
    rows = build_training_set(read_table(path), positive="fault")
    assert (rows.cells.tolist(), rows.targets.tolist(), rows.skipped_lines) == (CELLS, TARGETS, ())


@pytest.mark.parametrize("kind", LAYOUT_VARIANTS)
def test_layout_variants_give_same_dataset(table, kind):
    rows = build_training_set(table(LAYOUT_VARIANTS[kind]), positive="fault")
    assert (*rows.columns, rows.label) == ("temperature", "vibration", "state")
    assert (rows.cells.tolist(), rows.targets.tolist(), rows.skipped_lines) == (CELLS, TARGETS, ())


def test_column_names_are_decoded():
    assert read_table(CASES / "shift_jis.csv").names[0] == "温度"
    assert read_table(CASES / "semicolons_decimal_commas.csv").names[0] == "Temperatur °C"
    assert read_table(CASES / "excel_utf8.csv").names[0] == "temperature"


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "temp (°C),I µA,état"),
        ("cp1250", "długość,szerokość,błąd"),
        ("cp1252", "año,señal,clase"),
        ("cp1252", "Größe,Gewicht,Klasse"),
        ("cp1251", "вес,рост,пол"),
        ("cp932", "温度,振動,状態"),
        ("cp950", "溫度,濕度,故障"),
        ("gbk", "温度,湿度,故障"),
        ("utf-16-le", "temp °C,I µA,state"),
        ("utf-8", "é,b,c"),
    ],
)
def test_encoding_is_detected_from_short_header(table, caplog, encoding, header):
    caplog.set_level("INFO")
    assert ",".join(table(f"{header}\n{ROWS * 300}".encode(encoding)).names) == header
    assert ("If its names look wrong" in caplog.text) != encoding.startswith("utf")


@pytest.mark.parametrize(
    ("encoding", "header"),
    [("cp1252", "año,señal,clase"), ("cp1251", "вес,рост,пол"), ("big5", "溫度,濕度,故障")],
)
def test_explicit_encoding_logs_no_notice(table, caplog, encoding, header):
    caplog.set_level("INFO")
    parsed = table(f"{header}\n{ROWS * 300}".encode(encoding), encoding=encoding)
    assert (",".join(parsed.names), caplog.text) == (header, "")


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "is not in utf-8"), ("klingon", "not 'klingon'"), ("hex", "not 'hex'")],
)
def test_wrong_encoding_is_rejected(table, encoding, message):
    with pytest.raises(ValueError, match=message):
        table("é,b\n1,2\n".encode("cp1252"), encoding=encoding)


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize(("row", "size"), [(0, 140_000), (0, 2_500_000), (5, 2_500_000)])
def test_long_cell_is_read(table, row, size, quote):
    notes = ["none"] * 10
    notes[row] = quote + ("line\n" if quote else "word ") * (size // 5) + quote
    lines = map(",".join, zip(notes, ROWS.splitlines(), strict=True))
    parsed = table("\n".join([f"note,{HEADER}", *lines]))
    assert build_training_set(parsed, ignore="note").cells.tolist() == CELLS


def test_oversized_row_is_rejected(table):
    with pytest.raises(ValueError, match="a row past the limit of 16 MiB"):
        table("x" * (17 << 20) + ",1\n")


def test_decimal_mark_is_detected_below_sampled_rows(table):
    rows = build_training_set(table("x;z;y\n" + "7;1;0\n" * 300 + "1.234;2;1\n5;2,5;1\n"))
    assert (rows.cells[-2:].tolist(), rows.decimal) == ([[1234, 2], [5, 2.5]], ",")


def test_utf8_is_detected_from_last_line(table):
    content = f"{HEADER}\n{ROWS * 3000}1,2,défaut\n".replace("\n", "\r")
    assert build_training_set(table(content.encode()), positive="défaut").targets.sum() == 1


def test_single_nul_byte_is_ignored(table):
    assert build_training_set(table(f"{CLEAN}\0"), positive="fault").cells.tolist() == CELLS


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("0,0,0\n0,1,0\n1,0,0\n1,1,1\n", ("x1", "x2", "x3"), 4),
        ("0,1,yes\n0,0,no\n1,0,no\n1,1,no\n1,1,no\n", ("x1", "x2", "x3"), 5),
        ("NA,NA,ok\n" + ROWS, ("x1", "x2", "x3"), 11),
        ("?,?,?\n" + ROWS, ("x1", "x2", "x3"), 11),
        ("#N/A,#N/A,#N/A\n" + ROWS, ("x1", "x2", "x3"), 11),
        (",,\n" + ROWS, ("x1", "x2", "x3"), 11),
        ("true,false\nfalse,true\n", ("x1", "x2"), 2),
        ("0,1,state\n" + ROWS, ("0", "1", "state"), 10),
        ("0,1,2\n" + ROWS, ("0", "1", "2"), 10),
        ("a,b,fault\n" + ROWS, ("a", "b", "fault"), 10),
        ("a,a,y\n" + ROWS, ("a", "a_2", "y"), 10),
        ("sky,play\nsun,yes\nrain,no\nsun,no\nfog,yes\n", ("sky", "play"), 4),
        ("sun,yes\nrain,no\nsun,no\nfog,yes\n", ("x1", "x2"), 4),
        ("?,red,yes\nbig,blue,no\nsmall,green,yes\nbig,blue,no\n", ("x1", "x2", "x3"), 4),
        ("?,F,F\nF,T,T\nT,T,T\n", ("x1", "x2", "x3"), 3),
        ("sky,play\n?,yes\nrain,no\nsun,no\n", ("sky", "play"), 3),
        ("level\n3\n4\n", ("level",), 2),
        ("water level\n3\n4\n", ("water level",), 2),
        ("3,4\n", ("x1", "x2"), 1),
        ("a,b\n3,4", ("a", "b"), 1),
    ],
)
def test_header_is_distinguished_from_values(table, content, names, rows):
    parsed = table(content)
    assert (parsed.names, len(parsed)) == (names, rows)


def test_rows_record_source_lines(table):
    parsed = table('Log\n\nx,note\n1,a\n\n  \n2,"two\nlines"\n# pause\n,\n3,a\n')
    assert parsed.lines.tolist() == [4, 7, 10, 11]


def test_skipped_lines_exclude_blank_rows(table):
    rows = build_training_set(table("a,b\n1,0\nNA,NA\n,\n3,1\n"))
    assert (rows.lines.tolist(), rows.skipped_lines) == ([2, 5], (3,))


def test_error_in_large_file_names_its_line(table):
    rows = ROWS * 12_000
    with pytest.raises(ValueError, match=r"line 120002, column 'vibration': '1\.\.5' is not a"):
        build_training_set(table(f"{HEADER}\n{rows}20,1..5,ok\n{ROWS}"))
    with pytest.raises(ValueError, match="line 120002 has 2 cells where the other rows have 3"):
        table(f"{HEADER}\n{rows}20,ok\n{ROWS}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,, \n", "is empty"),
        (HEADER, "no rows of values below its header"),
        (gzip.compress(bytes(500), mtime=0), "is a binary file"),
        (bytes(range(256)) * 4, "is a binary file"),
        (bytes(500), "is a binary file"),
        (CLEAN.encode("utf-16")[:-1], "is damaged, or is not in utf-16"),
        (CLEAN + "1,2,ok,4\n", "line 12 has 4 cells where the other rows have 3"),
        (f"{HEADER}\n1,ok\n{ROWS}", "line 2 has 2 cells"),
        ("temperature,state\n" + ROWS, "line 1 has 2 cells"),
        (f'{HEADER}\n1,2,"o\nk"\n{ROWS}1,2\n', "line 14 has 2 cells"),
        (f'{CLEAN}1,2,"ok\n{ROWS}', "line 12 opens a quote that is never closed"),
        (",".join("1" * 5000), "5,000 columns, past the limit of 4,097"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_malformed_file_raises_value_error(table, content, message):
    with pytest.raises(ValueError, match=message):
        table(content)


def test_missing_file_is_named_in_error(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read .*absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


def test_row_limit_is_checked_before_parsing(table, monkeypatch):
    monkeypatch.setattr(table_reader, "CsvBody", None)
    with pytest.raises(ValueError, match="10,000,001 rows, past the limit of 10,000,000"):
        table(b"1,0\n" * (table_limits.MAX_ROWS + 1))


def test_ambiguous_decimal_mark_is_rejected(table):
    with pytest.raises(ValueError, match="line 2, column 'x': '1,234' may have a decimal comma"):
        build_training_set(table('x,y\n"1,234",0\n"2,500",1\n'))
    with pytest.raises(ValueError, match=r"line 3: '1\.234' may have a decimal point"):
        table("x;y\n987;0\n1.234;1\n")
    assert build_training_set(table("x;y\n1,234;0\n2;1\n")).cells.tolist() == [[1.234], [2]]
    assert build_training_set(table('x,y\n"1,234",0\n2.5,1\n')).cells.tolist() == [[1234], [2.5]]
    assert build_training_set(table("x;y\n1.234;0\n2,5;1\n")).cells.tolist() == [[1234], [2.5]]


@given(st.lists(st.sampled_from([*',,;\t "\n\n\r#10a.-', "NA", "é", "1,0\n"]), max_size=40))
def test_arbitrary_text_parses_or_raises_value_error(tmp_path, pieces):
    (tmp_path / "any.csv").write_text("".join(pieces), encoding="utf-8", newline="")
    try:
        rows = build_training_set(read_table(tmp_path / "any.csv"))
    except ValueError as error:
        assert type(error) in (ValueError, RaggedRowError) and "\n" not in str(error)
    else:
        assert set(rows.targets) == set(range(len(rows.classes)))


def test_reading_a_table_does_not_import_pandas():
    script = f"""
import sys
from perceptron_sim.data.input_scaling import fit_encoding
assert "pyarrow" not in sys.modules
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.prediction_input import load_prediction_rows
from perceptron_sim.data.table_reader import read_table
table = read_table({str(CASES / "title_and_blank_rows.csv")!r})
load_prediction_rows(table, fit_encoding(build_training_set(table)))
print("pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_column_limit_matches_hardware_input_limit():
    assert table_limits.MAX_COLUMNS == MAX_INPUTS + 1
