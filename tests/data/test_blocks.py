import numpy as np
import pytest

from perceptron_sim.data import row_blocks
from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.data.input_scaling import fit_encoding


@pytest.mark.parametrize("shape", [(1, 1), (5, 3000), (70_001, 31)])
def test_column_ranges_ignore_nan(shape):
    cells = np.random.default_rng(0).normal(size=shape)
    cells[1::3] = np.nan
    assert row_blocks.compute_column_ranges(cells) == [
        *zip(np.nanmin(cells, 0), np.nanmax(cells, 0), strict=True)
    ]


def test_multithreaded_blocks_match_single_block(monkeypatch):
    x = np.random.default_rng(0).standard_t(2, (500, 3))
    x[7, 1] = np.nan

    def encode_rows():
        rows = load_training_arrays(x, x[:, 0] > 0).take(np.arange(499)[::-1])
        result = fit_encoding(rows).encode(rows)
        return result.values.tolist(), result.codes.tolist(), result.clipped

    single_block_result = encode_rows()
    monkeypatch.setattr(row_blocks, "_BLOCK_CELLS", 21)
    assert encode_rows() == single_block_result
    assert single_block_result[2] > 0


def test_error_names_first_row_regardless_of_thread(monkeypatch):
    monkeypatch.setattr(row_blocks, "_BLOCK_CELLS", 2)
    x = np.arange(300.0)[:, None]
    rows = load_training_arrays(x, np.arange(300) % 2).take(np.arange(300)[::-1])
    with pytest.raises(ValueError, match="row 17, column 'x1': 16 is outside"):
        fit_encoding(rows, input_format="u4").encode(rows)
