"""A learning core on AXI4-Lite, with AXI4-Stream ports for a DMA engine."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from .bus_learner import BusLearner
from .peripheral import Peripheral
from .registers import ADDRESS_BITS, WORD_BITS

OKAY, SLVERR = 0b00, 0b10
PORTS = {
    "aclk": In(1),
    "aresetn": In(1),
    "s_axi_awaddr": In(ADDRESS_BITS),
    "s_axi_awprot": In(3),
    "s_axi_awvalid": In(1),
    "s_axi_awready": Out(1),
    "s_axi_wdata": In(WORD_BITS),
    "s_axi_wstrb": In(WORD_BITS // 8),
    "s_axi_wvalid": In(1),
    "s_axi_wready": Out(1),
    "s_axi_bresp": Out(2),
    "s_axi_bvalid": Out(1),
    "s_axi_bready": In(1),
    "s_axi_araddr": In(ADDRESS_BITS),
    "s_axi_arprot": In(3),
    "s_axi_arvalid": In(1),
    "s_axi_arready": Out(1),
    "s_axi_rdata": Out(WORD_BITS),
    "s_axi_rresp": Out(2),
    "s_axi_rvalid": Out(1),
    "s_axi_rready": In(1),
    "s_axis_tdata": In(WORD_BITS),
    "s_axis_tlast": In(1),
    "s_axis_tvalid": In(1),
    "s_axis_tready": Out(1),
    "m_axis_tdata": Out(WORD_BITS),
    "m_axis_tlast": Out(1),
    "m_axis_tvalid": Out(1),
    "m_axis_tready": In(1),
    "irq": Out(1),
}


class Axi4LiteLearner(BusLearner):
    """An AXI4-Lite subordinate, with a sample input stream and a result output stream.

    Reads and writes are independent, and each takes two cycles unless the write stalls. A write's
    address and data may arrive in either order. A write with only some byte strobes set is refused
    with SLVERR, and one with none is a no-op. Every other response is OKAY. Reset is synchronous,
    and holds each ``valid`` low. No other input reaches an output combinationally.
    """

    title, clock, has_dma = "AXI4-Lite", "aclk", True
    ports = PORTS

    def elaborate(self, platform: object) -> Module:
        m = Module()
        peripheral = self.add_peripheral(m, reset=~self.aresetn)
        self._add_write_channels(m, peripheral)
        self._add_read_channels(m, peripheral)
        words, results = peripheral.dma_words, peripheral.dma_results
        m.d.comb += [
            words.valid.eq(self.s_axis_tvalid),
            words.p.word.eq(self.s_axis_tdata),
            words.p.last.eq(self.s_axis_tlast),
            self.s_axis_tready.eq(words.ready & self.aresetn & ~peripheral.soft_reset),
            self.m_axis_tvalid.eq(results.valid & self.aresetn),
            self.m_axis_tdata.eq(results.p.word),
            self.m_axis_tlast.eq(results.p.last),
            results.ready.eq(self.m_axis_tready),
        ]
        return m

    def _add_write_channels(self, m: Module, peripheral: Peripheral) -> None:
        writes = peripheral.writes
        has_address = Signal()
        has_data = Signal()
        responding = Signal()
        is_partial = Signal()  # registered, as the next write's strobes can precede the response
        m.d.comb += [
            self.s_axi_awready.eq(~has_address),
            self.s_axi_wready.eq(~has_data),
            self.s_axi_bresp.eq(Mux(is_partial, SLVERR, OKAY)),
            self.s_axi_bvalid.eq(responding & self.aresetn),
            writes.valid.eq(has_address & has_data & ~responding),
        ]
        with m.If(self.s_axi_awvalid & self.s_axi_awready):
            m.d.sync += [has_address.eq(1), writes.p.address.eq(self.s_axi_awaddr)]
        with m.If(self.s_axi_wvalid & self.s_axi_wready):
            m.d.sync += [
                has_data.eq(1),
                writes.p.word.eq(self.s_axi_wdata),
                writes.p.strobes.eq(self.s_axi_wstrb),
            ]
        with m.If(writes.valid & writes.ready):
            m.d.sync += [has_address.eq(0), has_data.eq(0), responding.eq(1)]
            m.d.sync += is_partial.eq(writes.p.strobes.any() & ~writes.p.strobes.all())
        with m.Elif(self.s_axi_bready):
            m.d.sync += responding.eq(0)

    def _add_read_channels(self, m: Module, peripheral: Peripheral) -> None:
        has_word = Signal()
        m.d.comb += [
            self.s_axi_arready.eq(~has_word),
            self.s_axi_rresp.eq(OKAY),
            self.s_axi_rvalid.eq(has_word & self.aresetn),
            peripheral.read_address.eq(self.s_axi_araddr),
        ]
        with m.If(self.s_axi_arvalid & self.s_axi_arready):
            m.d.sync += [has_word.eq(1), self.s_axi_rdata.eq(peripheral.read_word)]
        with m.Elif(self.s_axi_rready):
            m.d.sync += has_word.eq(0)
