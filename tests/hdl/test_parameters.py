import pytest

from perceptron_hdl import Format, GateParameters, Inputs, LearnerParameters, Range

S8 = Format.parse("s8")


def test_the_sum_has_room_for_the_most_negative_weight_times_the_most_negative_input():
    learner = LearnerParameters.from_zero(Inputs(2, S8), weight_bits=8)
    assert learner.sum_range == Range(2 * -128 * 127 - 128, 2 * 128 * 128 + 127)


def test_a_gate_is_only_as_wide_as_its_own_weights_need():
    gate = GateParameters(Inputs(2), (5, 5), -6)
    assert gate.compute_sum_range(gate.neurons[0]) == Range(-6, 4)


def test_pairs_follow_the_inputs():
    assert Inputs(3, pairs=True).circuit.drivers == ("x1", "x2", "x3", "x1_x2", "x1_x3", "x2_x3")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Inputs(0), "1 to 4,096 inputs, not 0"),
        (lambda: Inputs(1, Format.parse("u33")), "at most 32 bits, not 33"),
        (lambda: Inputs(4096, Format.parse("s9")), "use at most 8 bits an input"),
        (lambda: Inputs(2, S8, bipolar=True), "single wires"),
        (lambda: Inputs(33, pairs=True), "at most 32 inputs, not 33"),
        (lambda: GateParameters(Inputs(2), (1,), 0), "2 weights are needed"),
        (lambda: LearnerParameters(Inputs(1).circuit, 1, ((0, 128),), 8), "need 9 bits"),
    ],
)
def test_errors_name_the_limit_and_the_value(make, message):
    with pytest.raises(ValueError, match=message):
        make()
