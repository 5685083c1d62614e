import numpy as np
import pytest

from perceptron_sim.views.pages.column_packing import ChunkPacker, encode_column

DELTAS = np.random.default_rng(0).integers(-1, 2, 10_000)


@pytest.mark.parametrize(
    ("values", "max_bytes"),
    [
        (np.arange(10_000) * 10 + 2**40, 300),
        (DELTAS.cumsum(), 3500),
        (np.array([np.nan, np.inf, 0.1])[DELTAS], 3500),
        ((DELTAS * 0.1).cumsum(), 9000),
    ],
    ids=["times", "walk", "few values", "float walk"],
)
def test_regular_columns_compress_well(values, max_bytes):
    column = encode_column(values)
    np.testing.assert_array_equal(column.values, values)
    assert len(ChunkPacker().pack_chunk(column)) < max_bytes * 4 / 3


def test_column_is_deduplicated_unless_its_chunk_was_rejected():
    packer = ChunkPacker()
    assert packer.pack_chunk(encode_column(DELTAS), max_size=100) is None
    assert len(packer.pack_chunk(encode_column(DELTAS))) > 2000
    assert len(packer.pack_chunk(encode_column(DELTAS))) < 100
