# amaranth: UnusedElaboratable=no
"""The testbench and the proof check a core's class weights and its skipping of clipped samples."""

from dataclasses import replace
from fractions import Fraction

import pytest

from icarus import assert_passes, run_testbench, write_exports
from perceptron_hdl import Format, Inputs, LearnerParameters, Range, learning_core
from perceptron_sim.backends.formal.abc_solver import Deadline
from perceptron_sim.backends.formal.cell_netlist import read_component
from perceptron_sim.backends.formal.learner_proof import prove_learner
from perceptron_sim.backends.formal.reduced_cores import reduce_for_bounded_check
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from tools import needs, needs_fpga

PARAMETERS = replace(
    LearnerParameters.from_zero(Inputs(2, Format.parse("s3")), weight_bits=5),
    class_weights=(Fraction(1), Fraction(5, 2)),
    learning_bounds=(Range(-3, 2),) * 2,
)
FAULTS = [{"class_weights": ()}, {"learning_bounds": (Range(-3, 2), Range(-3, 3))}]


@needs("iverilog")
def test_testbench_passes_core_and_fails_without_each_option(tmp_path):
    write_exports(tmp_path, {"learner": learning_core(PARAMETERS, "folded")})
    assert_passes(tmp_path, "learner")
    for fault in FAULTS:
        faulty_core = learning_core(replace(PARAMETERS, **fault), "folded")
        (tmp_path / "learner.v").write_text(to_verilog(faulty_core, "learner"))
        assert "FAIL" in run_testbench(tmp_path, "learner").stdout


@needs_fpga
@pytest.mark.parametrize("fault", [{}, *FAULTS])
def test_proof_holds_only_with_both_options(fault):
    netlist = read_component(learning_core(replace(PARAMETERS, **fault)), Deadline(120))
    result = prove_learner(netlist, learning_core(PARAMETERS), Deadline(120))
    assert result.result == ("refuted" if fault else "proved")


def test_reduced_core_keeps_both_options():
    reduced = reduce_for_bounded_check(learning_core(PARAMETERS, "pipelined")).parameters
    assert reduced.class_weights
    assert reduced.learning_bounds
