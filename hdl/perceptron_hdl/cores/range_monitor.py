# amaranth: UnusedElaboratable=no
"""Flags the samples of a learning core that have an input outside its bounds."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters
from ..node_logic import build_range_check
from ..ranges import Range
from .memory_ports import add_lookup_table


class RangeMonitor(wiring.Component):
    """Compares accepted samples with ``parameters.input_bounds``, and queues one flag for each.

    Reset empties the queue. A sample of several beats must be decided at least two cycles after
    its last beat.

    Parameters
    ----------
    lanes
        The number of inputs in a beat.
    depth
        The most samples that the core can hold undecided. With 0, it decides as it accepts.

    Members
    -------
    accept : In(1)
        A beat is transferred in this cycle.
    x, last : In
        The beat's input codes, and whether it ends its sample early or ends an epoch.
    decide : In(1)
        The oldest undecided sample is decided in this cycle.
    out_of_range : Out(1)
        The flag of the sample that was decided last. It is registered.
    """

    def __init__(self, parameters: LearnerParameters, *, lanes: int, depth: int) -> None:
        assert parameters.input_bounds is not None
        input_format, self._lanes, self._depth = parameters.features.format, lanes, depth
        padding = [input_format.code_range] * (-parameters.input_count % lanes)
        self._bounds = [*parameters.input_bounds, *padding]
        super().__init__(
            {
                "accept": In(1),
                "x": In(data.ArrayLayout(input_format.shape, lanes)),
                "last": In(1),
                "decide": In(1),
                "out_of_range": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if len(self._bounds) == self._lanes:
            push, flag = self.accept, build_range_check(list(self.x), self._bounds)
        else:
            push, flag = self._check_beats(m)
        if self._depth:
            flag = self._add_queue(m, push, flag)
        with m.If(self.decide):
            m.d.sync += self.out_of_range.eq(flag)
        return m

    def _add_queue(self, m: Module, push: Value, flag: Value) -> Value:
        """Enqueue ``flag`` on ``push``, and dequeue on ``decide``. Returns the oldest flag."""
        flags = Signal(self._depth)  # the oldest in bit 0; free entries are 0
        occupied = Signal(self._depth)  # a thermometer code, for a simple proof invariant
        remaining_flags = Mux(self.decide, flags >> 1, flags)
        remaining = Mux(self.decide, occupied >> 1, occupied)
        first_free = Cat(1, remaining) & ~remaining
        m.d.sync += [
            occupied.eq(Mux(push, Cat(1, remaining), remaining)),
            flags.eq(remaining_flags | Mux(push & flag, first_free, 0)),
        ]
        return flags[0]

    def _check_beats(self, m: Module) -> tuple[Value, Value]:
        """Compare each beat with its bounds from a ROM, one cycle after it is accepted.

        Returns a strobe for the end of a sample, and the flag of that sample.
        """
        beat_count = len(self._bounds) // self._lanes
        beat = Signal(range(beat_count))
        ends_sample = self.last | (beat == beat_count - 1)
        with m.If(self.accept):
            m.d.sync += beat.eq(Mux(ends_sample, 0, beat + 1))

        codes = Signal.like(self.x, reset_less=True)
        beat_valid = Signal()
        sample_complete = Signal()
        m.d.sync += [
            codes.eq(self.x),
            beat_valid.eq(self.accept),
            sample_complete.eq(self.accept & ends_sample),
        ]
        columns = {}
        for lane in range(self._lanes):
            bounds = self._bounds[lane :: self._lanes]
            columns[f"low{lane}"] = [bound.low for bound in bounds]
            columns[f"high{lane}"] = [bound.high for bound in bounds]
        limits = add_lookup_table(m, "bounds", columns, beat)
        violations = []
        for lane, code in enumerate(codes):
            low, high = limits[f"low{lane}"], limits[f"high{lane}"]
            representable = Range.from_shape(code.shape())
            if low.range.high > representable.low:
                violations.append(code < low.value)
            if high.range.low < representable.high:
                violations.append(code > high.value)

        earlier_violation = Signal()
        flag = earlier_violation | Cat(violations).any() if violations else earlier_violation
        with m.If(beat_valid):
            m.d.sync += earlier_violation.eq(flag & ~sample_complete)
        return sample_complete, flag
