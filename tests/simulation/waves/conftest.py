import pytest

from perceptron_sim.simulation.waves.vcd_writer import VcdWriter


@pytest.fixture
def write_vcd(tmp_path):
    """A function that writes ``{variable: column}`` as a VCD and returns its path."""

    def write_trace(trace, *, first_cycle=0, batch_size=10**9, name="trace.vcd"):
        columns = list(trace.values())
        with (tmp_path / name).open("wb") as file:
            writer = VcdWriter(file, list(trace))
            for start in range(0, len(columns[0]), batch_size):
                writer.write(
                    first_cycle + start, [column[start : start + batch_size] for column in columns]
                )
            writer.close()
        return tmp_path / name

    return write_trace
