# amaranth: UnusedElaboratable=no
"""Shared subexpressions, saturation and pipeline stages in networks of several layers."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st

from perceptron_hdl import Circuit, Format, Network
from perceptron_hdl.adders import subexpressions
from perceptron_hdl.adders.layer_plan import DIGIT_WINDOWS, LayerPlanner
from perceptron_hdl.adders.subexpressions import Subexpression, extract_subexpressions
from perceptron_hdl.circuit import Neuron, Requantize, Sum
from perceptron_hdl.pipeline_schedule import Operation, Timing, schedule_pipeline
from perceptron_sim.model.evaluation import compute_outputs
from relu_circuits import generate_relu_circuit


def assert_matches_integer_model(network, rows):
    """Feed one of ``rows`` in every cycle, and compare all outputs with the integer model."""
    m, outputs = Module(), []
    m.domains.sync = ClockDomain()
    m.submodules.network = network

    async def bench(ctx):
        for row in [*rows, *rows[:1] * network.latency]:
            for port, code in zip(network.x, row, strict=True):
                ctx.set(port, code)
            outputs.append([ctx.get(port) for port in network.outputs])
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    expected = compute_outputs(network.circuit, np.array(rows))
    assert outputs[network.latency :] == expected.tolist()


def generate_rows(circuit, row_count=20):
    rng, codes = random.Random(0), circuit.format.code_range
    choices = [codes.low, codes.high, *range(codes.low, codes.high)]
    return [rng.choices(choices, k=len(circuit.inputs)) for _ in range(row_count)]


def create_planner(circuit, *, share):
    sums = [circuit.inline_affine_inputs(x) for x in circuit.nodes if isinstance(x, Sum)]
    return LayerPlanner(sums, circuit.ranges, share=share)


def test_pair_is_shared_at_any_shift_and_sign():
    rows = [{0: 1, 1: -2}, {0: -4, 1: 8, 2: 1}, {0: 1, 1: 2}]
    pairs, rewritten = extract_subexpressions(rows, [8, 8, 8])
    assert pairs == [Subexpression(0, 1, 1, True)]
    assert rewritten == [{3: 1}, {2: 1, 3: -4}, {0: 1, 1: 2}]


def test_pair_is_shared_between_different_odd_factors():
    pairs, rewritten = extract_subexpressions([{0: 5, 1: 10}, {0: -7, 1: -14}], [8, 8], window=4)
    assert (pairs, rewritten) == ([Subexpression(0, 1, 1, False)], [{2: 5}, {2: -7}])


def test_pair_of_single_bits_is_not_shared():
    assert extract_subexpressions([{0: 1, 1: 1}] * 50, [1, 1])[0] == []


@given(
    st.lists(st.dictionaries(st.integers(0, 4), st.integers(-400, 400).filter(bool)), max_size=8),
    st.sampled_from(DIGIT_WINDOWS),
)
def test_rewritten_rows_expand_to_the_original_weights(rows, window):
    pairs, rewritten = extract_subexpressions(rows, [8] * 5, window)
    for row, weights in zip(rows, map(Counter, rewritten), strict=True):
        for index, pair in reversed([*enumerate(pairs, 5)]):
            weight = weights.pop(index, 0)
            weights[pair.first] += weight
            weights[pair.second] += (-weight if pair.negative else weight) << pair.shift
        assert {index: weight for index, weight in weights.items() if weight} == row


def test_only_operands_of_one_block_are_paired(monkeypatch):
    monkeypatch.setattr(subexpressions, "MAX_BLOCK_TERMS", 2)
    pairs, _ = extract_subexpressions([dict.fromkeys(range(4), 1)] * 9, [8] * 4)
    assert pairs == [Subexpression(0, 1, 0, False), Subexpression(2, 3, 0, False)]


def test_sharing_saves_a_tenth_of_a_dense_layer():
    circuit = generate_relu_circuit((8, 24), input_format="u8")
    shared, separate = (create_planner(circuit, share=x).default_plan for x in (True, False))
    assert shared.estimate_cell_count() < 0.9 * separate.estimate_cell_count()


@pytest.mark.parametrize(("input_format", "pipeline"), [("s5", 0), ("u6", 3), ("s5", 40)])
def test_sums_and_neurons_that_share_adders_are_exact(input_format, pipeline):
    circuit = generate_relu_circuit((4, 8), input_format=input_format)
    sums = [node for node in circuit.nodes if isinstance(node, Sum)]
    neurons = [
        Neuron(f"{x.name}_fires", x.inputs, tuple(3 * w for w in x.weights), 5) for x in sums[:2]
    ]
    circuit = circuit.append_nodes(neurons, [node.name for node in (*sums, *neurons)])
    assert create_planner(circuit, share=True).default_plan.shared.adders
    network = Network(circuit, pipeline=pipeline, effort=2000)
    assert_matches_integer_model(network, generate_rows(circuit))


@pytest.mark.parametrize("pipeline", [1, 4, 7, 64])
def test_deep_network_has_exactly_the_requested_latency(pipeline):
    circuit = generate_relu_circuit((3, 4, 3, 5), density=0.7)
    assert_matches_integer_model(
        Network(circuit, pipeline=pipeline, effort=1), generate_rows(circuit)
    )


@pytest.mark.parametrize("input_format", ["s5", "u5"])
def test_saturation_is_exact_at_every_limit(input_format):
    number_format = Format.parse(input_format)
    limits = [-16, -8, -5, -2, -1, 0, 1, 3, 6, 7, 15]
    bounds = [*pairwise(limits), *((low, 15) for low in limits), *((-16, high) for high in limits)]
    nodes = tuple(Requantize(f"q{i}", ("x1",), i % 2, *pair) for i, pair in enumerate(bounds))
    circuit = Circuit(("x1",), nodes, tuple((x.name, x.name) for x in nodes), (number_format,))
    codes = number_format.code_range
    rows = [[code] for code in range(codes.low, codes.high + 1)]
    assert_matches_integer_model(Network(circuit), rows)


def test_schedule_gives_every_stage_the_same_level_count():
    operations = [
        Operation(["x"], ["u1", "u2"], 5),
        Operation(["u1"], ["relu"], 1),
        Operation(["relu"], ["shifted"], 0),
        Operation(["shifted", "u2"], ["y"], 6),
        Operation(["y"], ["unused"], 9),
    ]
    timings = schedule_pipeline(operations, ["y"], 3)
    assert [timings.get(name) for name in ("u2", "relu", "shifted", "y")] == [
        Timing(0, (3,)),
        Timing(1, ()),
        None,
        Timing(2, (3,)),
    ]
