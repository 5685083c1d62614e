"""Arbitration of one core between register writes and a DMA stream."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..cores import Core
from .registers import WORD_BITS
from .sample_packer import WORD_STREAM, SamplePacker

IN_FLIGHT_BITS = 8  # the counter exceeds every core's pipeline depth


def _add_stream_register(
    m: Module, source: stream.Interface, sink: stream.Interface, payload: Value, valid: Value
) -> None:
    """Connect two streams through a register, which breaks the combinational ``ready`` path.

    Throughput is one transfer per two cycles, which suffices as a sample has at least two words.
    """
    m.d.comb += source.ready.eq(~sink.valid)
    with m.If(sink.valid):
        m.d.sync += sink.valid.eq(~sink.ready)
    with m.Else():
        m.d.sync += [sink.valid.eq(valid), sink.payload.eq(payload)]


class SampleRouter(wiring.Component):
    """Feeds a core from register writes or DMA, and returns each result to its sample's source.

    The source changes only while no sample is in flight. DMA has priority, and truncates an
    incomplete register sample. Results of register samples see no back-pressure, so their latency
    depends only on the core.

    Members
    -------
    written : In(stream)
        Words from register writes. Send one only after a cycle in which ``claimed`` was low,
        and a header only if ``busy`` was low too.
    cut : In(1)
        Truncate an incomplete register sample.
    dma_words, dma_results : In(stream), Out(stream)
        The DMA streams. No output depends combinationally on them. A result is ``{mistake, y}``.
    beats, results : Out(stream), In(stream)
        The core's ``samples`` and ``results``.
    dma : Out(1)
        DMA is the source.
    claimed : Out(1)
        DMA is the source, or requests the core.
    busy : Out(1)
        A sample has begun, and its result has not been delivered.
    open, short : Out(1)
        See :class:`SamplePacker`.
    delivered, ends_epoch : Out(1)
        A result is delivered in this cycle; and that result is the last of an epoch.
    """

    def __init__(self, core: Core) -> None:
        self._packer, self._registers_beats = SamplePacker(core), core.kind == "pipelined"
        flags = ("dma", "claimed", "busy", "open", "short", "delivered", "ends_epoch")
        super().__init__(
            {
                "written": In(WORD_STREAM),
                "cut": In(1),
                "dma_words": In(WORD_STREAM),
                "dma_results": Out(WORD_STREAM),
                "beats": self._packer.signature.members["beats"],
                "results": In(stream.Signature(core.results.payload.shape())),
                **dict.fromkeys(flags, Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.packer = packer = self._packer
        if self._registers_beats:  # that core's `ready` is on its critical path
            _add_stream_register(
                m, packer.beats, self.beats, packer.beats.payload, packer.beats.valid
            )
        else:
            wiring.connect(m, packer.beats, wiring.flipped(self.beats))
        words, results, output = packer.words, self.results, self.dma_results

        dma_requested = Signal()  # the DMA stream was valid in the previous cycle
        m.d.sync += dma_requested.eq(self.dma_words.valid)
        m.d.comb += [
            words.valid.eq(Mux(self.dma, self.dma_words.valid, self.written.valid)),
            words.payload.eq(Mux(self.dma, self.dma_words.payload, self.written.payload)),
            self.dma_words.ready.eq(self.dma & words.ready),
            self.written.ready.eq(~self.dma & words.ready),
            packer.cut.eq(~self.dma & ~self.written.valid & (self.cut | dma_requested)),
            self.claimed.eq(self.dma | dma_requested),
            self.open.eq(packer.open),
            self.short.eq(packer.short),
        ]

        word = Cat(results.p.y, results.p.mistake, Const(0, WORD_BITS))[:WORD_BITS]
        _add_stream_register(
            m, results, output, Cat(word, results.p.last), results.valid & self.dma
        )

        in_flight = Signal(IN_FLIGHT_BITS)
        header_accepted = Signal()  # delayed by one cycle
        m.d.sync += header_accepted.eq(words.valid & words.ready & ~packer.open)
        m.d.comb += [
            self.delivered.eq(Mux(self.dma, output.valid & output.ready, results.valid)),
            self.ends_epoch.eq(self.delivered & Mux(self.dma, output.p.last, results.p.last)),
            self.busy.eq(header_accepted | in_flight.any()),
        ]
        with m.If(header_accepted != self.delivered):
            m.d.sync += in_flight.eq(in_flight + Mux(header_accepted, 1, -1))
        with m.If(~self.busy & ~self.written.valid):
            m.d.sync += self.dma.eq(self.dma_words.valid & self.claimed)
        return m
