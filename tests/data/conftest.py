import pytest

from perceptron_sim.data.table_reader import read_table


@pytest.fixture
def table(tmp_path):
    """A function that writes text or bytes to a file, and returns the parsed table."""

    def write_and_read(content, **options):
        path = tmp_path / "rows.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return write_and_read
