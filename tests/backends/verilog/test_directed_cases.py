from dataclasses import replace

import pytest

from perceptron_hdl import Format, Inputs, LearnerParameters
from perceptron_sim.backends.verilog.directed_cases import generate_directed_cases
from perceptron_sim.model.software_learners import IntegerLearner


@pytest.mark.parametrize("input_format", ["s8", "u8", "u1", "SQ2.6"])
def test_directed_cases_reach_boundary_sums_and_saturate_every_weight(input_format):
    parameters = LearnerParameters.from_zero(Inputs(8, Format.parse(input_format)), 16)
    narrow, wide = IntegerLearner(parameters), IntegerLearner(replace(parameters, weight_bits=20))
    sums, clipped = set(), set()
    for case in generate_directed_cases(parameters):
        for model in narrow, wide:
            model.weights[:] = case.weights
            sums.add(model.run_step(case.codes, case.target, case.learn)[0])
        excess = (wide.weights - narrow.weights).tolist()
        clipped |= {
            (index, difference > 0) for index, difference in enumerate(excess) if difference
        }
    assert {parameters.sum_range.low, -1, 0, 1, parameters.sum_range.high} <= sums
    assert len(clipped) == 2 * 9
