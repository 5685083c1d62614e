"""Cycle-by-cycle comparison of every core with the learning rule."""

import random
from dataclasses import replace
from fractions import Fraction

import pytest
from amaranth.lib.wiring import In, Out
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from core_bench import CoreTestbench, Traffic
from perceptron_hdl import CORES, Format, Inputs, LearnerParameters, WeightUpdate, learning_core
from perceptron_hdl.circuit import Sum
from perceptron_hdl.cores import pipelined_core
from perceptron_hdl.cores.decision_stage import DecisionStage
from sample_cores import append_random_hidden_layer, append_random_scaling, build_small_core


def build_random_core(name, rng):
    width, signed = rng.choice([1, 1, 2, 3, 8, 17, 32]), rng.random() < 0.5
    fraction_bits = rng.randint(0, width - signed)
    input_format = Format(signed, width - fraction_bits, fraction_bits)
    bipolar, pairs = rng.random() < 0.2, name != "folded" and rng.random() < 0.2
    classes = rng.choice([2, 2, 2, 3, 4, 5])
    count = rng.choice([1, 2, 3, 4] if pairs or classes > 2 else [*range(1, 10), 17])
    inputs = Inputs(count, Format.parse("u1") if bipolar else input_format, bipolar, pairs)
    features, one = inputs.circuit, inputs.one
    if rng.random() < 0.3:
        features = append_random_scaling(features, rng)
    if rng.random() < 0.3:
        features, one = append_random_hidden_layer(features, rng.randint(1, 9), rng), 1

    bits = rng.choice([2, 3, 5, 16, 40])
    limit = rng.choice([0, 2 ** (bits - 1)])
    start = tuple(
        tuple(rng.randint(-limit, max(limit - 1, 0)) for _ in range(len(features.outputs) + 1))
        for _ in range(1 if classes == 2 else classes)
    )
    parameters = LearnerParameters(
        features,
        one,
        start,
        bits,
        step=Fraction(rng.choice(["1", "1", "3", "1/2", "3/8", "1/10", "7/3", "1/1000"])),
        margin=rng.choice([0, 0, 1, 2, rng.getrandbits(bits + width)]),
        tie=rng.randint(0, classes == 2),
        learns_bias=rng.random() < 0.8,
        margin_port=rng.random() < 0.2,
    )
    return learning_core(parameters, name, rng.randint(1, count) if name == "folded" else None)


TRAFFIC = st.builds(
    Traffic,
    offer=st.sampled_from([1, 0.7, 0.2]),
    take=st.sampled_from([1, 0.7, 0.2]),
    learn=st.sampled_from([1, 0.6]),
    access=st.sampled_from([0.03, 0, 0.2]),
    reset=st.sampled_from([0.01, 0]),
    short=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 2**16),
)
STRESS_TRAFFIC = Traffic(offer=0.8, take=0.7, learn=0.8, access=0.03, reset=0.005, short=0.1)


@pytest.mark.parametrize("name", CORES)
@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(seed=st.integers(0, 2**32), traffic=TRAFFIC)
def test_core_matches_reference_learner(name, seed, traffic):
    core = build_random_core(name, random.Random(f"{seed} {traffic}"))
    CoreTestbench(core, traffic).run(250 if name == "folded" else 80)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in CORES),
        ("pipelined", {"count": 2, "neurons": 3}),
        ("folded", {"neurons": 3, "layer": 5, "scale": True, "step": Fraction(3)}),
    ],
)
def test_stress_traffic_covers_every_case(name, options):
    core = build_small_core(name, margin=6, **options)
    coverage = CoreTestbench(core, STRESS_TRAFFIC).run(1500 if name == "folded" else 400).coverage
    short = {"short"} if name == "folded" else set()
    assert set(+coverage) == {
        "converged",
        "saturated",
        "read",
        "write",
        "reset",
        "below margin",
        *short,
    }


def test_core_can_output_last_of_64_classes():
    parameters = LearnerParameters.from_zero(Inputs(1), 4, classes=64)
    parameters = replace(parameters, initial_weights=(*parameters.initial_weights[1:], (1, 0)))
    assert CoreTestbench(learning_core(parameters, "folded"), Traffic()).run(60).decision_cycles


@pytest.mark.parametrize("neurons", [1, 3])
def test_testbench_detects_margin_off_by_one(neurons, monkeypatch):
    elaborate = DecisionStage.elaborate

    def elaborate_with_wider_margin(rule, platform):
        rule.parameters = replace(rule.parameters, margin=rule.parameters.margin + 1)
        return elaborate(rule, platform)

    monkeypatch.setattr(DecisionStage, "elaborate", elaborate_with_wider_margin)
    with pytest.raises(AssertionError):
        CoreTestbench(
            build_small_core("parallel", 2, neurons=neurons, margin=2), STRESS_TRAFFIC
        ).run(400)


def test_testbench_detects_replay_that_drops_samples(monkeypatch):
    circulate = pipelined_core._shift_replay_ring
    monkeypatch.setattr(
        pipelined_core, "_shift_replay_ring", lambda m, ring, new, _: circulate(m, ring, new, 0)
    )
    with pytest.raises(AssertionError):
        CoreTestbench(build_small_core("pipelined"), STRESS_TRAFFIC).run(200)


@pytest.mark.parametrize("name", CORES)
def test_testbench_detects_wrong_step(name, monkeypatch):
    elaborate = WeightUpdate.elaborate

    def elaborate_with_doubled_step(rule, platform):
        rule.step *= 2
        return elaborate(rule, platform)

    monkeypatch.setattr(WeightUpdate, "elaborate", elaborate_with_doubled_step)
    with pytest.raises(AssertionError):
        CoreTestbench(build_small_core(name), STRESS_TRAFFIC).run(200)


def test_folded_core_pads_bipolar_inputs_with_zero():
    parameters = LearnerParameters.from_zero(Inputs(4, bipolar=True), 5)
    assert (
        CoreTestbench(learning_core(parameters, lanes=3), STRESS_TRAFFIC).run(300).decision_cycles
    )


@pytest.mark.parametrize(
    ("count", "neurons", "depth"), [(1, 1, 2), (9, 1, 2), (10, 1, 3), (50, 1, 4), (2, 3, 5)]
)
def test_pipelined_core_stalls_for_depth_cycles_on_update(count, neurons, depth):
    bench = CoreTestbench(build_small_core("pipelined", count, neurons=neurons), Traffic()).run(60)
    assert bench.core.depth == depth
    assert bench.get_decision_intervals() == {(False, 1), (True, 1 + depth)}
    assert bench.decision_cycles[0][0] - bench.start_cycles[0] == depth + 1


@pytest.mark.parametrize("name", ["parallel", "pipelined"])
def test_classification_takes_one_cycle_per_sample(name):
    assert CoreTestbench(build_small_core(name), Traffic(learn=0)).run(
        40
    ).get_decision_intervals() == {(False, 1)}


@pytest.mark.parametrize(
    ("options", "period", "latency"),
    [
        ({"count": 8, "lanes": 1}, 12, 13),
        ({"count": 8, "lanes": 3}, 8, 9),
        ({"count": 8, "lanes": 8}, 7, 8),
        ({"count": 4, "lanes": 2, "neurons": 3}, 10, 11),
        ({"count": 4, "lanes": 1, "scale": True}, 8, 16),
        ({"count": 6, "lanes": 2, "layer": 9}, 8, 15),
        ({"count": 12, "lanes": 1, "layer": 3}, 12, 23),  # limited by the beat rate
    ],
)
def test_folded_core_period_is_independent_of_updates(options, period, latency):
    bench = CoreTestbench(build_small_core("folded", **options), Traffic()).run(200)
    assert (bench.core.period, bench.core.latency) == (period, latency)
    assert bench.get_decision_intervals() == {(False, period), (True, period)}
    first = CoreTestbench(build_small_core("folded", **options), Traffic()).run(1, after=20)
    assert first.decision_cycles[0][0] + 1 - first.start_cycles[0] == latency


def test_hidden_unit_count_matches_beat_rate_up_to_32():
    cores = (build_small_core("folded", 784, lanes, layer=4096) for lanes in (2, 4, 16))
    assert [(core.width, core.rows) for core in cores] == [(11, 373), (21, 196), (32, 128)]


def test_folded_core_rejects_feature_of_several_inputs():
    features = Inputs(2).circuit.append_nodes([Sum("both", ("x1", "x2"), (1, 1))], ["x1", "both"])
    with pytest.raises(ValueError, match="both is not one input, scaled; use the parallel"):
        learning_core(LearnerParameters(features, 1, ((0, 0, 0),)), "folded")


@pytest.mark.parametrize(
    ("inputs", "name", "lanes", "message"),
    [
        (Inputs(4), "serial", None, "one of parallel, pipelined, folded, not 'serial'"),
        (Inputs(4), "parallel", 2, "drop the lanes, or use the folded core"),
        (Inputs(4), "pipelined", 4, "drop the lanes, or use the folded core"),
        (Inputs(4), "folded", 0, "lanes must be 1 to 4, the input count, not 0"),
        (Inputs(4), "folded", 5, "lanes must be 1 to 4, the input count, not 5"),
        (Inputs(4, pairs=True), "folded", 1, "cannot form pair features; use the parallel"),
    ],
)
def test_invalid_core_options_are_rejected(inputs, name, lanes, message):
    with pytest.raises(ValueError, match=message):
        learning_core(LearnerParameters.from_zero(inputs), name, lanes)


@pytest.mark.parametrize(
    ("name", "options"), [*((name, {}) for name in CORES), ("folded", {"neurons": 3, "layer": 3})]
)
def test_only_documented_combinational_paths_exist(name, options):
    core, paths = build_small_core(name, 2, 1, margin_port=True, **options), set()
    ports = {port: member.flow for port, member in core.signature.members.items()}

    class Probe(CoreTestbench):
        def check_result(self, ctx):
            def read_outputs():
                return {(x, ctx.get(getattr(core, x))) for x, flow in ports.items() if flow == Out}

            before = read_outputs()
            for port in (x for x, flow in ports.items() if flow == In):
                value = ctx.get(signal := getattr(core, port))
                ctx.set(signal, ~value)
                paths.update((port, output) for output, _ in read_outputs() - before)
                ctx.set(signal, value)
            super().check_result(ctx)

    Probe(core, STRESS_TRAFFIC).run(100)
    ready = {(port, "s_axis_tready") for port in ("m_axis_tready", "weight_valid", "margin")}
    assert paths and paths <= {*ready, ("weight_index", "weight_rdata")}
