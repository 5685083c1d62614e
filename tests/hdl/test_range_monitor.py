import random
from dataclasses import replace

import pytest
from amaranth.sim import Simulator

from perceptron_hdl import Format, Inputs, LearnerParameters, Range
from perceptron_hdl.circuit import Neuron, Requantize
from perceptron_hdl.cores import stream_core
from perceptron_hdl.feature_maps import append_bipolar_levels

BOUNDS = (Range(-7, 6), Range(-8, 5), Range(-6, 7))
SAMPLE_COUNT = 60


def build_parameters(*, scaling=False, hidden=False):
    features = Inputs(len(BOUNDS), Format.parse("s4")).circuit
    if scaling:
        nodes = [
            Requantize(f"{x}_code", (x,), 1, -2, index) for index, x in enumerate(features.inputs)
        ]
        features = features.append_nodes(nodes, [node.name for node in nodes])
    if hidden:
        neuron = Neuron("h1", features.drivers, (1, -1, 1))
        features = append_bipolar_levels(features.append_nodes([neuron], ["h1"]))
    weights = ((0,) * (len(features.outputs) + 1),)
    return LearnerParameters(features, 1, weights, 6, input_bounds=BOUNDS)


@pytest.mark.parametrize(
    ("kind", "lanes", "stages"),
    [
        ("parallel", None, {}),
        ("pipelined", None, {}),
        ("folded", 1, {}),
        ("folded", 3, {}),
        ("folded", 2, {"scaling": True}),
        ("folded", 3, {"scaling": True}),
        ("folded", 3, {"hidden": True}),
        ("folded", 1, {"scaling": True, "hidden": True}),
    ],
)
def test_flag_accompanies_its_result_under_back_pressure(kind, lanes, stages):
    core, rng = stream_core(build_parameters(**stages), kind, lanes), random.Random(0)
    samples = [[rng.choice([-8, -7, -6, 0, 5, 6, 7]) for _ in BOUNDS] for _ in range(SAMPLE_COUNT)]
    flags = []

    async def send_samples(ctx):
        ctx.set(core.samples.valid, 1)
        ctx.set(core.samples.p.learn, 1)
        for codes in samples:
            ctx.set(core.samples.p.target, rng.getrandbits(1))
            for start in range(0, len(codes), core.lanes):
                ctx.set(core.samples.p.x, [*codes, 7][start : start + core.lanes])
                await ctx.tick().until(core.samples.ready)
        ctx.set(core.samples.valid, 0)

    async def receive_results(ctx):
        for cycle in range(50 * SAMPLE_COUNT):
            is_ready = cycle % 200 >= 100  # each stall is long enough to fill every stage
            ctx.set(core.results.ready, is_ready)
            if is_ready and ctx.get(core.results.valid):
                flags.append(ctx.get(core.out_of_range))
            if len(flags) == SAMPLE_COUNT:
                return
            await ctx.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send_samples, background=True)
    simulator.add_testbench(receive_results)
    simulator.run()
    assert flags == [int(a in (-8, 7) or b > 5 or c < -6) for a, b, c in samples]


def test_input_bounds_must_match_input_count():
    with pytest.raises(ValueError, match="input_bounds requires 3 ranges; got 2"):
        replace(build_parameters(), input_bounds=BOUNDS[:2])
