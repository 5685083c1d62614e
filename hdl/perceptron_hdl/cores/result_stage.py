"""The last stage of every learning core."""

from amaranth.hdl import Cat, Module, ResetSignal, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out


def is_reset_inactive() -> Value:
    """Low in reset, when no handshake may complete: the transfer would be lost."""
    return ~ResetSignal(allow_reset_less=True)


class ResultStage(wiring.Component):
    """Holds a result until it is accepted, counts mistakes and detects convergence.

    The latency from a decision to a valid result is one cycle.

    Members
    -------
    decide : In(1)
        Make a decision in this cycle. Raise it only while ``ready``.
    y, mistake, last : In
        The decision, whether it is wrong, and whether it ends an epoch.
    learning : In(1)
        Learning is enabled for the sample. Otherwise it changes no counter or flag.
    clear_converged : In(1)
        Clear ``converged``.
    ready : Out(1)
        The stage can accept a decision.
    results, converged, mistakes : Out
        See :class:`Core`. They are registered, and reset holds ``results.valid`` low.
    """

    def __init__(self, class_bits: int) -> None:
        result = data.StructLayout({"y": class_bits, "mistake": 1, "last": 1})
        flags = {
            name: In(1) for name in ("decide", "mistake", "last", "learning", "clear_converged")
        }
        outputs = {"ready": Out(1), "converged": Out(1), "mistakes": Out(32)}
        super().__init__(
            {"y": In(class_bits), **flags, **outputs, "results": Out(stream.Signature(result))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        has_result = Signal()
        epoch_has_mistake = Signal()

        m.d.comb += [
            self.ready.eq(~has_result | self.results.ready),
            self.results.valid.eq(has_result & is_reset_inactive()),
        ]
        m.d.sync += has_result.eq(self.decide | ~self.ready)
        with m.If(self.decide):
            m.d.sync += self.results.payload.eq(Cat(self.y, self.mistake, self.last))
        with m.If(self.decide & self.learning):
            m.d.sync += epoch_has_mistake.eq(~self.last & (epoch_has_mistake | self.mistake))
            with m.If(self.mistake):
                m.d.sync += self.mistakes.eq(self.mistakes + 1)
            with m.If(self.last):
                m.d.sync += self.converged.eq(~(epoch_has_mistake | self.mistake))
        with m.If(self.clear_converged):
            m.d.sync += self.converged.eq(0)
        return m
