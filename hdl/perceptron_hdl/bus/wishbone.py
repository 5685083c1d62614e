"""A learning core on Wishbone."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from .bus_learner import BusLearner
from .registers import ADDRESS_BITS, WORD_BITS

PORTS = {
    "clk": In(1),
    "rst": In(1),
    "wb_adr": In(ADDRESS_BITS),
    "wb_dat_w": In(WORD_BITS),
    "wb_dat_r": Out(WORD_BITS),
    "wb_sel": In(WORD_BITS // 8),
    "wb_cyc": In(1),
    "wb_stb": In(1),
    "wb_we": In(1),
    "wb_ack": Out(1),
    "irq": Out(1),
}


class WishboneLearner(BusLearner):
    """A Wishbone B4 slave for classic cycles. ``wb_adr`` is a byte address.

    A read takes two cycles, and a write three unless it stalls. Reset is synchronous. ``wb_ack``
    falls combinationally with ``wb_cyc`` or ``wb_stb``. A write that the master aborts is still
    executed, but not acknowledged.
    """

    title, clock, has_dma = "Wishbone", "clk", False
    ports = PORTS

    def elaborate(self, platform: object) -> Module:
        m = Module()
        peripheral = self.add_peripheral(m, reset=self.rst)
        writes = peripheral.writes
        requested = Signal()
        acknowledged = Signal()
        write_pending = Signal()  # the master has not aborted the write in progress
        m.d.comb += [
            requested.eq(self.wb_cyc & self.wb_stb),
            peripheral.read_address.eq(self.wb_adr),
            self.wb_ack.eq(acknowledged & requested),
        ]
        m.d.sync += [acknowledged.eq(0), self.wb_dat_r.eq(peripheral.read_word)]
        with m.If(writes.valid):
            m.d.sync += write_pending.eq(write_pending & requested)
            with m.If(writes.ready):
                m.d.sync += [writes.valid.eq(0), acknowledged.eq(write_pending & requested)]
        with m.Elif(requested & ~acknowledged):
            m.d.sync += [
                acknowledged.eq(~self.wb_we),
                write_pending.eq(1),
                writes.valid.eq(self.wb_we),
                writes.p.address.eq(self.wb_adr),
                writes.p.word.eq(self.wb_dat_w),
                writes.p.strobes.eq(self.wb_sel),
            ]
        return m
