import re

import pytest

from perceptron_sim.frontends.design import resolve_design
from perceptron_sim.model.evaluation import compute_outputs
from perceptron_sim.model.input_vectors import enumerate_input_rows
from perceptron_sim.options.option_groups import CircuitOptions


class ParsedDesign:
    """A parsed design, with its outputs as the integer model computes them."""

    def __init__(self, design):
        self.model, self.circuit = design.model, design.model.circuit
        self.inputs = " ".join(design.encoding.names)
        self.neurons = {n.name: (n.inputs, n.weights, n.bias) for n in self.circuit.neurons}

    def run(self, rows):
        """Return each output's values as a string, for ``rows`` of bits such as "01 10"."""
        if isinstance(rows, str):
            rows = [[int(bit) for bit in row] for row in rows.split()]
        columns = compute_outputs(self.circuit, rows).T.tolist()
        names = (name for name, _ in self.circuit.outputs)
        return {name: "".join(map(str, bits)) for name, bits in zip(names, columns, strict=True)}

    @property
    def tables(self):
        return self.run(enumerate_input_rows(self.circuit))


@pytest.fixture
def read(work_directory):
    """A function that resolves a DESIGN, after writing ``text`` to a file of that name."""

    def read(design, text=None, **options):
        if text is not None:
            (work_directory / design).write_bytes(
                text if isinstance(text, bytes) else text.encode()
            )
        return ParsedDesign(resolve_design(design, CircuitOptions(**options)))

    return read


@pytest.fixture
def assert_rejected(read):
    def assert_rejected(message, *design, **options):
        with pytest.raises(ValueError, match=re.escape(message)) as refusal:
            read(*design, **options)
        assert str(refusal.value).isprintable()

    return assert_rejected
