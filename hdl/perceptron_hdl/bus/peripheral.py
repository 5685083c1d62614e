"""The bus-independent register interface of a learning core."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..cores import Core
from .register_file import RegisterFile
from .registers import ADDRESS_BITS, WORD_BITS, build_register_map
from .sample_packer import WORD_STREAM
from .sample_router import SampleRouter

WRITE_STREAM = stream.Signature(
    data.StructLayout({"address": ADDRESS_BITS, "word": WORD_BITS, "strobes": WORD_BITS // 8})
)


class Peripheral(wiring.Component):
    """A learning core with the registers that :func:`build_register_map` lists.

    A read never stalls and has no side effect. A write stalls only while the core processes a
    sample that was written through the registers. A write that could stall for any other reason
    is refused, which sets an event, so no access can deadlock the bus.

    Parameters
    ----------
    core
        The learning core. Its parameters must have ``margin_port=True``.

    Members
    -------
    read_address, read_word : In, Out
        A byte address, and combinationally the word at that address.
    writes : In(stream)
        A byte ``address``, a ``word``, and its byte ``strobes``. A write with only some strobes set
        is refused, and one with none is a no-op.
    dma_words, dma_results : In(stream), Out(stream)
        See :class:`SampleRouter`.
    irq : Out(1)
        High while an enabled event is set. Registered.
    soft_reset : Out(1)
        High for one cycle when software requests a reset. Connect it to this component's reset.
    """

    def __init__(self, core: Core) -> None:
        if not core.parameters.margin_port:
            raise ValueError("a bus wrapper requires a core with margin_port=True; got False")
        self.core, self.registers = core, build_register_map(core.parameters)
        super().__init__(
            {
                "read_address": In(ADDRESS_BITS),
                "read_word": Out(WORD_BITS),
                "writes": In(WRITE_STREAM),
                "dma_words": In(WORD_STREAM),
                "dma_results": Out(WORD_STREAM),
                "irq": Out(1),
                "soft_reset": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        m.submodules.router = router = SampleRouter(core)
        wiring.connect(m, router.beats, core.samples)
        wiring.connect(m, core.results, router.results)
        wiring.connect(m, wiring.flipped(self.dma_words), router.dma_words)
        wiring.connect(m, router.dma_results, wiring.flipped(self.dma_results))

        register_file = RegisterFile(self.registers)
        address = Signal(ADDRESS_BITS, name="write_address")
        word = Signal(WORD_BITS, name="write_word")
        selects = register_file.add_decoder(m, address)
        accepted, refused = self._add_write_control(m, register_file, router, selects)
        register_file.add_writes(m, accepted, address, word)
        register_file.add_reads(m, self.read_address, self.read_word)
        m.d.comb += [
            address.eq(self.writes.p.address),
            word.eq(self.writes.p.word),
            router.written.p.word.eq(word),
            core.margin.eq(register_file.margin.value),
            register_file.status.busy.eq(router.busy),
            register_file.status.dma.eq(router.dma),
        ]
        m.d.sync += self.soft_reset.eq(accepted & selects["control"] & register_file.control.reset)
        self._add_weight_access(m, register_file, accepted & selects["weight_command"])
        self._add_counters(m, register_file, router)
        arrives = self._add_result_register(
            m, register_file, router, (accepted | refused) & selects["sample_start"]
        )
        self._add_events(m, register_file, router, refused, arrives)
        return m

    def _add_write_control(
        self,
        m: Module,
        register_file: RegisterFile,
        router: SampleRouter,
        selects: dict[str, Signal],
    ) -> tuple[Value, Value]:
        """Validate each write in one cycle, and execute it from the next.

        Returns the one-cycle pulses ``accepted`` and ``refused``.
        """
        writes, sample_word = self.writes, router.written
        is_header, is_sample_data = selects["sample_start"], selects["sample_data"]
        allowed, must_wait, accepted, refused, ignored = (
            Signal(name=name) for name in ("allowed", "must_wait", "accepted", "refused", "ignored")
        )
        m.d.comb += [
            allowed.eq(
                writes.p.strobes.all()
                & Cat(selects.values()).any()
                & ~((is_header | is_sample_data) & router.claimed)
                & ~(is_sample_data & ~router.open)
                & ~(
                    (selects["weight_command"] | selects["weight"])
                    & register_file.status.weight_busy
                )
            ),
            # These writes are ordered after the preceding sample's result.
            must_wait.eq(
                (is_header | selects["weight_command"] | selects["margin"])
                & router.busy
                & ~router.dma
            ),
            writes.ready.eq(
                Mux(sample_word.valid, sample_word.ready, accepted | refused | ignored)
            ),
        ]
        m.d.sync += [accepted.eq(0), refused.eq(0), ignored.eq(0), router.cut.eq(0)]
        with m.If(sample_word.valid):
            m.d.sync += sample_word.valid.eq(~sample_word.ready)
        with m.Elif(writes.valid & ~accepted & ~refused & ~ignored):
            with m.If(~writes.p.strobes.any()):
                m.d.sync += ignored.eq(1)
            with m.Elif(~allowed):
                m.d.sync += refused.eq(1)
            with m.Elif(must_wait):
                m.d.sync += router.cut.eq(1)
            with m.Else():
                m.d.sync += [accepted.eq(1), sample_word.valid.eq(is_header | is_sample_data)]
        return accepted, refused

    def _add_result_register(
        self, m: Module, register_file: RegisterFile, router: SampleRouter, started: Value
    ) -> Value:
        """Latch the result of a register sample. Returns a pulse that marks its arrival."""
        result, payload = register_file.result, self.core.results.p
        arrives = router.delivered & result.pending
        with m.If(arrives):
            m.d.sync += [result.y.eq(payload.y), result.mistake.eq(payload.mistake)]
            m.d.sync += [result.valid.eq(1), result.pending.eq(0)]
            if self.core.parameters.input_bounds:
                m.d.sync += result.out_of_range.eq(self.core.out_of_range)
        with m.If(started):
            m.d.sync += [result.valid.eq(0), result.pending.eq(router.written.valid)]
        with m.If(router.short):
            m.d.sync += result.pending.eq(0)
        return arrives

    def _add_weight_access(self, m: Module, register_file: RegisterFile, commanded: Value) -> None:
        """Buffer a weight command until the core accepts it, without stalling the bus."""
        port, command, busy = (
            self.core.weight_port,
            register_file.weight_command,
            register_file.status.weight_busy,
        )
        index = Cat(command.slot, getattr(command, "neuron", Cat()))
        m.d.comb += [port.valid.eq(busy), port.wdata.eq(register_file.weight.value)]
        with m.If(commanded):
            m.d.sync += [busy.eq(1), port.index.eq(index), port.write.eq(command.write)]
        with m.If(port.valid & port.ready):
            m.d.sync += busy.eq(0)
            with m.If(~port.write):
                m.d.sync += register_file.weight.value.eq(port.rdata)

    def _add_counters(self, m: Module, register_file: RegisterFile, router: SampleRouter) -> None:
        updated = Signal()  # registered, because the decision is the core's critical path
        m.d.sync += updated.eq(self.core.decide & self.core.update)
        m.d.comb += register_file.mistakes.value.eq(self.core.mistakes)
        for counter, step in (
            (register_file.samples.value, router.delivered),
            (register_file.updates.value, updated),
        ):
            with m.If(step):
                m.d.sync += counter.eq(counter + 1)

    def _add_events(
        self,
        m: Module,
        register_file: RegisterFile,
        router: SampleRouter,
        refused: Value,
        result: Value,
    ) -> None:
        core, status = self.core, register_file.status
        m.d.sync += [status.converged.eq(core.converged), status.saturated.eq(core.saturated)]
        causes = {
            "result": result,
            "epoch": router.ends_epoch,
            "converged": core.converged & ~status.converged,
            "saturated": core.saturated & ~status.saturated,
            "misaligned": router.short,
            "refused": refused,
        }
        if core.parameters.input_bounds:
            causes["out_of_range"] = core.results.valid & core.results.ready & core.out_of_range
        for event in self.registers["events"].fields:
            with m.If(causes[event.name]):  # setting has priority over clearing
                m.d.sync += getattr(register_file.events, event.name).eq(1)
        events, enables = (
            register_file.concatenate_fields(self.registers[name])
            for name in ("events", "irq_enable")
        )
        m.d.sync += self.irq.eq((events & enables).any())
