"""A board demo: a perceptron that learns a two-input gate, with LEDs and buttons."""

from collections.abc import Sequence

from amaranth.build import Platform
from amaranth.hdl import Cat, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from .cores import learning_core
from .feature_maps import Inputs
from .learner_parameters import LearnerParameters


class BoardDemo(wiring.Component):
    """Learns ``table`` from zero weights, a row every ``period`` cycles, then follows the buttons.

    ``table`` holds the outputs for the rows 00, 01, 10 and 11. If no neuron computes it, then
    training never ends. The inputs may come straight from pins.

    Members
    -------
    x1, x2 : In(1)
        The buttons. They are ignored until ``converged``.
    restart : In(1)
        Resets the weights, and restarts training.
    converged : Out(1)
        An epoch had no mistake.
    y : Out(1)
        The neuron's output for the inputs shown.
    shown_x1, shown_x2 : Out(1)
        The latest inputs: a row of the table, and later the buttons.
    mistake : Out(1)
        That row was misclassified, and the weights were updated.
    """

    def __init__(self, *, table: Sequence[int], period: int) -> None:
        if len(table) != 4 or not set(table) <= {0, 1}:
            raise ValueError(f"table must be four outputs, each 0 or 1, not {table!r}")
        if period < 1:
            raise ValueError(f"period must be at least 1 cycle, not {period}")
        self.table, self.period = table, period
        buttons = {name: In(1) for name in ("x1", "x2", "restart")}
        leds = {name: Out(1) for name in ("converged", "y", "shown_x1", "shown_x2", "mistake")}
        super().__init__({**buttons, **leds})

    def elaborate(self, platform: Platform | None) -> Module:
        m = Module()
        buttons = Signal(2)
        restart = Signal()
        m.submodules.pins = FFSynchronizer(
            Cat(self.x1, self.x2, self.restart), Cat(buttons, restart)
        )
        core = learning_core(LearnerParameters.from_zero(Inputs(2), weight_bits=4))
        m.submodules.core = ResetInserter(restart)(core)

        timer = Signal(range(self.period))
        row = Signal(2)
        tick = timer == self.period - 1
        m.d.sync += timer.eq(Mux(tick, 0, timer + 1))
        rom = Const(sum(output << index for index, output in enumerate(self.table)), 4)
        learning = ~core.converged
        m.d.comb += [
            core.s_axis_tvalid.eq(tick | ~learning),
            core.s_axis_tdata.eq(Mux(learning, row[::-1], buttons)),
            core.s_axis_tuser.eq(Cat(rom.bit_select(row, 1), learning)),
            core.s_axis_tlast.eq(row == 3),
            core.m_axis_tready.eq(1),
            self.converged.eq(core.converged),
            self.y.eq(core.m_axis_tdata[0]),
            self.mistake.eq(learning & core.m_axis_tdata[1]),
        ]
        shown = Cat(self.shown_x1, self.shown_x2)
        with m.If(restart):
            m.d.sync += [timer.eq(0), row.eq(0), shown.eq(0)]
        with m.Elif(core.s_axis_tvalid):
            m.d.sync += [row.eq(row + 1), shown.eq(core.s_axis_tdata)]
        return m
