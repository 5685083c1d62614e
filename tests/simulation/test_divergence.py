import numpy as np

from perceptron_sim import gate, train


def get_divergence(result):
    return result.divergence and (result.divergence.step, result.divergence.cause)


def test_nand_diverges_on_float_tie_at_step_14():
    run = train("nand")
    assert get_divergence(run) == (14, "float-tie")
    assert (run.divergence.u, f"{run.divergence.float_u:.1e}") == (0, "2.8e-17")
    assert (run.float.epochs, run.float.bias) == (4, 0.20000000000000004)
    assert gate(weights=run.float.weights, bias=run.float.bias, input_format="u1").table == "1110"
    assert gate(weights=run.float.weights, bias=0.2).table != "1110"


def test_exactly_representable_rate_never_diverges():
    assert get_divergence(train("nand", rate=0.125)) is None


def test_input_rounded_to_zero_is_diagnosed():
    # The weight is 1 and the bias 0. The float input is 0.3, and its code is 0.
    run = train([[0.3], [-1]], [1, 0], weights=[1], input_format="s4", shuffle=False)
    assert get_divergence(run) == (0, "input-rounding")
    assert run.rounded == 1


def test_rounded_initial_weight_is_diagnosed():
    run = train("or", weights="0.1,0.1", rate=0.5, weight_format="SQ3.1")
    assert get_divergence(run) == (1, "weight-rounding")


def test_rounded_update_is_diagnosed():
    # The first mistake leaves w = 0.25 and b = 1 in float. The circuit's w rounds to 0.
    options = {"rate": 1, "input_format": "SQ4.2", "weight_format": "s8", "shuffle": False}
    assert get_divergence(train([[0.25], [-8]], [1, 0], **options)) == (1, "weight-rounding")


def test_saturation_is_diagnosed():
    run = train("nand", rate=1, weight_bits=2)
    assert (run.divergence.cause, run.saturated, run.converged) == ("saturation", True, False)
    assert "more epochs may not help" in run.advice[1]


def test_divergence_step_counts_across_batches():
    # 40,000 correct rows, then one that only the float reference classifies correctly.
    x = np.append(np.tile([2.0, -2.0], 20_000), 0.25)[:, None]
    run = train(x, x > 0, weights=[1], input_format="s4", shuffle=False, epochs=1)
    assert get_divergence(run) == (40_000, "input-rounding")


def test_multiclass_explanation_names_outputs_and_rivals():
    # The first row leaves w = 4 for b and −4 for a. The second row's code is 0, so the
    # circuit's sums are the biases 1 and −1, while the float sums are 1 − 1.2 and −1 + 1.2.
    options = {"rate": 1, "margin": 0, "input_format": "s4", "shuffle": False, "epochs": 1}
    run = train([[4], [-0.3], [1]], ["b", "c", "a"], **options)
    assert get_divergence(run) == (1, "input-rounding")
    assert run.divergence.explanation.startswith(
        "for the target class 2 (c), the circuit outputs class 1 (b) and updates against the rival "
        "class 1 (b), and the float reference outputs class 0 (a) and updates against the rival "
        "class 0 (a); the circuit's sum for class 1 (b) is 1 and the float reference's -0.2"
    )


def test_gate_diverges_on_float_tie():
    result = gate(weights="0.1,0.2", threshold="0.3")
    assert (result.table, get_divergence(result)) == ("0000", (3, "float-tie"))
