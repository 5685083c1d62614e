# amaranth: UnusedElaboratable=no

from itertools import product

import pytest
from amaranth.sim import Simulator

from perceptron_hdl.board_demo import BoardDemo


@pytest.mark.parametrize("table", list(product((0, 1), repeat=4)), ids=str)
def test_demo_learns_every_linearly_separable_gate(table):
    demo, outputs = BoardDemo(table=table, period=1), []

    async def press_buttons(ctx):
        await ctx.tick().repeat(100)
        for x1, x2 in product((0, 1), repeat=2):
            ctx.set(demo.x1, x1)
            ctx.set(demo.x2, x2)
            await ctx.tick().repeat(3)
            outputs.append(ctx.get(demo.y) if ctx.get(demo.converged) else None)

    simulator = Simulator(demo)
    simulator.add_clock(1e-6)
    simulator.add_testbench(press_buttons)
    simulator.run()
    assert outputs == ([None] * 4 if table in {(0, 1, 1, 0), (1, 0, 0, 1)} else list(table))


def test_invalid_parameters_raise_value_error():
    with pytest.raises(ValueError, match="table must be four outputs"):
        BoardDemo(table=(0, 1), period=1)
    with pytest.raises(ValueError, match="period must be at least 1 cycle, not 0"):
        BoardDemo(table=(0, 0, 0, 1), period=0)
