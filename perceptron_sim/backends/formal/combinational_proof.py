"""Equivalence checking between words of an and-inverter graph and a circuit's outputs."""

from collections.abc import Collection, Mapping, Sequence
from random import Random

import numpy as np

from perceptron_hdl.circuit import Circuit

from ...logic.aig import Literal
from ...logic.bit_columns import find_first_row, pack_column, pack_word_columns, read_row_value
from ...logic.cones import Cone
from ...model.code_arrays import Array
from ...model.evaluation import evaluate_circuit
from ...model.input_vectors import enumerate_input_rows
from ..verilog.fixed_test_vectors import generate_test_rows
from .abc_solver import find_satisfying_assignment
from .circuit_specification import CircuitSpecification
from .node_matching import NodeMatcher
from .time_frames import TimeFrames
from .verify_result import VerifyResult
from .word_arithmetic import Word, decode_input_code

MAX_EXHAUSTIVE_BITS = 20
MAX_EXHAUSTIVE_GATES = 1 << 20  # gate count times batch count
ROWS_PER_BATCH = 4096
# The row count and the effort per row. In a deep network, requantization masks an error on most
# rows, even near a class boundary, so the last step has many rows.
SEARCH_SCHEDULE = ((128, 4), (128, 8), (32, 12), (4, 16), (8192, 0))


class CombinationalProof:
    """Methods that compare the words ``y``, built in ``frames`` from ``x``, with ``circuit``.

    Each method returns None if it reaches no verdict.

    Parameters
    ----------
    initial_values
        The power-up value of each state variable that has one.
    other_cycle_variables, timing_message
        The variables of other cycles, and the message for an output that depends on them.

    Attributes
    ----------
    free_variables
        The variables in the support of ``y``, other than ``x``.
    """

    def __init__(
        self,
        frames: TimeFrames,
        circuit: Circuit,
        x: Sequence[Word],
        y: Sequence[Word],
        *,
        initial_values: Mapping[Literal, int] = {},
        other_cycle_variables: Collection[Literal] = (),
        timing_message: str = "",
    ) -> None:
        self.frames, self.circuit, self.x, self.y = frames, circuit, x, y
        self.initial_values = initial_values
        self.arithmetic, self.deadline = frames.arithmetic, frames.deadline
        self.aig = frames.arithmetic.aig
        self.cone = Cone(self.aig, (bit for word in y for bit in word))
        self.free_variables = set(self.cone.variables).difference(*x)
        undefined_message = "depends on an x, or on an undriven wire"
        self.free_variable_cause = (
            undefined_message
            if self.free_variables.isdisjoint(other_cycle_variables)
            else timing_message
        )

    def compute_verdict(self) -> VerifyResult:
        return (
            self.check_by_enumeration()
            or self.prove_by_algebra()
            or self.refute_by_search()
            or self.check_by_sat()
        )

    def check_by_enumeration(self) -> VerifyResult | None:
        input_bits = sum(map(len, self.x))
        if self.free_variables or input_bits > MAX_EXHAUSTIVE_BITS:
            return None
        if len(self.cone.gates) << input_bits > MAX_EXHAUSTIVE_GATES * ROWS_PER_BATCH:
            return None
        for first_row in range(0, 1 << input_bits, ROWS_PER_BATCH):
            rows = enumerate_input_rows(self.circuit, slice(first_row, first_row + ROWS_PER_BATCH))
            if refutation := self._find_mismatch(rows):
                return refutation
        return _create_proved_result(f"all {1 << input_bits:,} inputs were tried")

    def prove_by_algebra(self) -> VerifyResult | None:
        if self.free_variables:
            return None
        specification = CircuitSpecification(self.arithmetic, self.circuit, self.x, self.deadline)
        hints = dict(zip(self.circuit.drivers, self.y, strict=True))
        matcher = NodeMatcher(specification, self.frames, self.cone, self._simulate, hints)
        if matcher.failed:
            return None
        mismatch = self.arithmetic.reduce_or(
            [matcher.mismatch, *specification.build_mismatches(self.y)]
        )
        if (
            find_satisfying_assignment(self.aig, mismatch, self.deadline, matcher.cut_points)
            is not None
        ):
            return None
        if len(self.circuit.compared_sums) == 1:
            return _create_proved_result(
                "the equations of its adders reduce to the model's weighted sum"
            )
        return _create_proved_result(
            "each of the model's nodes was found in it, and proved from those before"
        )

    def refute_by_search(self) -> VerifyResult | None:
        rng = Random(0)
        for row_count, effort in SEARCH_SCHEDULE:
            rows = generate_test_rows(self.circuit, row_count, effort)
            free_values = {bit: rng.getrandbits(len(rows)) for bit in sorted(self.free_variables)}
            if refutation := self._find_mismatch(rows, free_values):
                return refutation
        return None

    def check_by_sat(self) -> VerifyResult:
        specification = CircuitSpecification(
            self.arithmetic, self.circuit, self.x, self.deadline
        ).build_all()
        assignment = find_satisfying_assignment(
            self.aig,
            self.arithmetic.reduce_or(specification.build_mismatches(self.y)),
            self.deadline,
        )
        if assignment is None:
            return _create_proved_result(
                "a SAT solver found that no input distinguishes it from the model"
            )
        row = []
        for word, input_format in zip(self.x, self.circuit.input_formats, strict=True):
            bits = read_row_value((assignment.get(bit, 0) for bit in word), 0)
            row.append(decode_input_code(bits, input_format.code_range))
        return self._find_mismatch(np.array([row]), assignment) or VerifyResult(
            result="undecided",
            reason="it differs from the model in a register state that may be unreachable",
        )

    def _simulate(self, rows: Array, free_values: Mapping[Literal, int] = {}) -> dict[Literal, int]:
        """Return every literal's column on ``rows``. ``free_values`` sets non-input variables."""
        self.deadline.check_remaining_seconds()
        columns = {
            **free_values,
            **{bit: value * ((1 << len(rows)) - 1) for bit, value in self.initial_values.items()},
        }
        return self.cone.simulate(columns | pack_word_columns(self.x, rows), len(rows))

    def _find_mismatch(
        self, rows: Array, free_values: Mapping[Literal, int] = {}
    ) -> VerifyResult | None:
        """Return a refutation for the first of ``rows`` on which module and model differ."""
        expected, values = (
            evaluate_circuit(self.circuit, rows).signals,
            self._simulate(rows, free_values),
        )
        for y, (name, driver) in zip(self.y, self.circuit.outputs, strict=True):
            for bit_index, bit in enumerate(y):
                if mismatch_rows := values[bit] ^ pack_column(expected[driver] >> bit_index & 1):
                    row = find_first_row(mismatch_rows)
                    actual = read_row_value(map(values.__getitem__, y), row)
                    reason = f"the model gives {name} = {expected[driver][row]}, and the Verilog "
                    reason += (
                        f"can give {actual}: {name} {self.free_variable_cause}"
                        if self.free_variables
                        else f"gives {actual}"
                    )
                    codes = rows[row].tolist()
                    return VerifyResult(result="refuted", counterexample=codes, reason=reason)
        return None


def _create_proved_result(reason: str) -> VerifyResult:
    return VerifyResult(result="proved", reason=reason)
