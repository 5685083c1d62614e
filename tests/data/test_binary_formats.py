"""Gzip-compressed and Parquet tables."""

import gzip
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from perceptron_sim import gate, predict, train
from perceptron_sim.data.column_selection import build_training_set
from perceptron_sim.data.table_reader import read_table
from tools import ROOT

SENTINEL_CSV = ROOT / "tests/cases/tables/sentinel.csv"


def test_gzip_and_parquet_give_same_model_and_predictions_as_csv(work_directory):
    (work_directory / "t.csv.gz").write_bytes(gzip.compress(SENTINEL_CSV.read_bytes()))
    pd.read_csv(SENTINEL_CSV).to_parquet("t.parquet", row_group_size=150)
    expected = train(SENTINEL_CSV, epochs=3)
    outputs = predict(expected, SENTINEL_CSV).outputs
    for name in ("t.csv.gz", "t.parquet"):
        assert train(name, epochs=3).classifier == expected.classifier
        assert predict(expected, name, output="out.csv.gz").outputs == outputs
        assert pd.read_csv("out.csv.gz")["prediction"].isna().sum() == 82
    with pytest.raises(ValueError, match="`output` is written as CSV"):
        predict(expected, "t.parquet", output="out.parquet")


def test_parquet_column_types(work_directory):
    columns = {
        "single": pa.array([999.9, 0.1, None, 2], pa.float32()),
        "money": [Decimal("1.25")] * 4,
        "flag": [True, False, True, False],
        "colour": pa.array(["red", "blue", "red", "blue"]).dictionary_encode(),
        "nested": [[1], [2], None, []],
        "y": pa.array([0, 1, 0, 1], pa.uint8()),
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    dataset = build_training_set(read_table("t.parquet"), ignore="nested", missing_values=())
    assert dataset.cells.tolist() == [[999.9, 1.25, 1, 1], [0.1, 1.25, 0, 0], [2, 1.25, 0, 0]]
    assert (dataset.skipped_lines, dataset.format_location(2)) == ((3,), "record 4")


@pytest.mark.parametrize(("index_name", "columns"), [(None, ("x",)), ("depth", ("depth", "x"))])
def test_pandas_index_is_not_the_label(work_directory, index_name, columns):
    index = pd.Index([7, 3, 4], name=index_name)
    pd.DataFrame({"x": [1.5, 2, 3], "y": [0, 1, 1]}, index).to_parquet("t.parquet")
    dataset = build_training_set(read_table("t.parquet"))
    assert (dataset.columns, dataset.label) == (columns, "y")


def test_truth_table_may_be_compressed_or_parquet(work_directory):
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 0, 0, 1]})
    frame.to_csv("both.csv.gz", index=False)
    frame.to_parquet("both.parquet")
    for name in ("both.csv.gz", "both.parquet"):
        assert (gate(name).name, predict(name, frame).accuracy) == ("both", 1)
    frame.assign(b=0).to_parquet("bad.parquet")
    with pytest.raises(ValueError, match="record 4: this row contradicts record 3"):
        gate("bad.parquet")


def test_truncated_or_oversized_file_is_rejected(table):
    compressed = gzip.compress(b"1,0\n" * 300_000)
    with pytest.raises(ValueError, match="damaged gzip data"):
        table(compressed[:-9])
    with pytest.raises(ValueError, match="once decompressed, is past the limit of 1 MiB"):
        table(compressed, max_bytes=1 << 20)
    with pytest.raises(ValueError, match="is not a valid Parquet file"):
        table(pd.DataFrame({"x": [1]}).to_parquet()[:-9])
    with pytest.raises(ValueError, match="has no rows of values"):
        table(pd.DataFrame({"x": []}).to_parquet())
