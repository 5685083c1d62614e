"""The step activation of a neuron."""

from amaranth.hdl import Module, Shape
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Threshold(wiring.Component):
    """Outputs 1 for a sum above ``level``, and 0 for one at or below it. Combinational.

    Parameters
    ----------
    shape
        The shape of the sum.
    level
        The threshold.

    Members
    -------
    u : In(shape)
        The sum.
    y : Out(1)
        The decision.
    """

    def __init__(self, *, shape: Shape, level: int = 0) -> None:
        self.level = level
        super().__init__({"u": In(shape), "y": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # In this form, synthesis reduces a level of −1 to the sign bit.
        m.d.comb += self.y.eq(self.u >= self.level + 1)
        return m
