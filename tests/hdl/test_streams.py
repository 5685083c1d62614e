"""A core joined to a user's design with `wiring.connect`."""

import pytest
from amaranth.hdl import Module
from amaranth.lib import data, fifo, stream, wiring
from amaranth.sim import Simulator

from perceptron_hdl import CORES, Inputs, LearnerParameters, WeightPort, stream_core

BEAT = data.StructLayout({"x": data.ArrayLayout(1, 2), "target": 1, "learn": 1, "last": 1})


async def wait_until_ready(ctx, interface, *values):
    """Offer a transfer, and give `values` as they are when it is taken."""
    ctx.set(interface.valid, 1)
    async for _, _, ready, *sampled in ctx.tick().sample(interface.ready, *values):
        if ready:
            ctx.set(interface.valid, 0)
            return sampled
    raise AssertionError


@pytest.mark.parametrize("name", CORES)
def test_connected_core_learns_and_gate(name):
    parameters = LearnerParameters.from_zero(Inputs(2))
    source, port = stream.Signature(BEAT).create(), WeightPort(parameters).create()
    m = Module()
    m.submodules.core = core = stream_core(parameters, name, 2 if name == "folded" else None)
    m.submodules.results = results = fifo.SyncFIFO(width=3, depth=32)
    wiring.connect(m, source, core.samples)
    wiring.connect(m, core.results, results.w_stream)
    wiring.connect(m, port, core.weight_port)
    weights = []

    async def testbench(ctx):
        for a, b in [(0, 0), (0, 1), (1, 0), (1, 1)] * 6:
            ctx.set(source.payload, {"x": [a, b], "target": a & b, "learn": 1, "last": a & b})
            await wait_until_ready(ctx, source)
        for index in range(3):
            ctx.set(port.index, index)
            weights.extend(await wait_until_ready(ctx, port, port.rdata))
        assert (ctx.get(core.converged), ctx.get(results.level)) == (1, 24)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run_until(500e-6)
    assert weights == [-2, 2, 1]
