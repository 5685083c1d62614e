"""Width conversion from 32-bit words to a core's beats, for register writes and for DMA."""

from math import gcd

from amaranth.hdl import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..cores import Core
from ..ranges import Range
from .registers import HEADER, WORD_BITS, SampleLayout

WORD_STREAM = stream.Signature(data.StructLayout({"word": WORD_BITS, "last": 1}))


class SamplePacker(wiring.Component):
    """Regroups a sample's 32-bit words into the core's beats.

    :class:`SampleLayout` defines the words. Without back-pressure, one word is accepted per cycle.
    An input outside its format's range saturates. A truncated sample is padded with zeros and only
    classified, so the core never stalls on it, and the next word is a header.

    Members
    -------
    words : In(stream)
        ``last`` ends an epoch. Before a sample's final word, it also truncates the sample.
    cut : In(1)
        Truncate the current sample if it is incomplete.
    beats : Out(stream)
        The core's ``samples``.
    open : Out(1)
        The next word holds inputs, and is not a header.
    short : Out(1)
        High for one cycle when a sample is truncated.
    """

    def __init__(self, core: Core) -> None:
        self.parameters, self.lanes = core.parameters, core.lanes
        self.layout = SampleLayout.from_parameters(core.parameters)
        # The last beat may have more lanes than there are inputs. Zero words pad them.
        self.shift_count = -(-core.beats * core.lanes // self.layout.inputs_per_word)
        self.spare_code_count = (
            self.shift_count * self.layout.inputs_per_word - core.beats * core.lanes
        )
        self.is_single_beat = core.beats == 1
        super().__init__(
            {
                "words": In(WORD_STREAM),
                "cut": In(1),
                "beats": Out(stream.Signature(core.samples.payload.shape())),
                "open": Out(1),
                "short": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        words, beats, lanes, inputs_per_word = (
            self.words,
            self.beats,
            self.lanes,
            self.layout.inputs_per_word,
        )
        shape = self.parameters.features.format.shape

        # Words shift in at the top of `codes`, whose top `occupancy` codes are unsent.
        stride = gcd(lanes, inputs_per_word)  # `occupancy` is always a multiple of this
        capacity = lanes + (
            self.spare_code_count if self.is_single_beat else inputs_per_word - stride
        )
        codes = Signal(capacity * shape.width)
        occupancy = Signal(range(capacity + 1))
        remaining_shifts = Signal(range(self.shift_count + 1))
        is_final_beat = Signal()  # the current output beat ends the sample
        drains = Signal()  # less than one beat remains after this beat
        has_capacity = Signal()  # a word can shift in
        shift = Signal()
        m.d.comb += [
            is_final_beat.eq(
                (remaining_shifts == 0) & (occupancy == lanes + self.spare_code_count)
            ),
            drains.eq(
                is_final_beat
                | occupancy.matches(*range(lanes, min(2 * lanes, capacity + 1), stride))
            ),
            has_capacity.eq(~beats.valid | beats.ready & drains),
            words.ready.eq(has_capacity & (self.open | (remaining_shifts == 0))),
            shift.eq(has_capacity & (remaining_shifts != 0) & (words.valid | ~self.open)),
        ]

        def update_occupancy(count: Value) -> None:
            """Precompute both counts, because the core's ``ready`` is on the critical path."""
            with m.If(shift):
                m.d.sync += [
                    occupancy.eq(count + inputs_per_word),
                    beats.valid.eq(count >= lanes - inputs_per_word),
                ]
            with m.Else():
                m.d.sync += [occupancy.eq(count), beats.valid.eq(count >= lanes)]

        with m.If(beats.valid & beats.ready):
            update_occupancy(Mux(is_final_beat, 0, occupancy - lanes))
        with m.Else():
            update_occupancy(occupancy)
        with m.If(shift):
            word = Mux(self.open, words.p.word, 0)
            fields = (word.word_select(i, self.layout.field_bits) for i in range(inputs_per_word))
            new_codes = Cat(_saturate_field(field, shape) for field in fields)
            m.d.sync += [
                codes.eq(Cat(codes, new_codes)[len(new_codes) :]),
                remaining_shifts.eq(remaining_shifts - 1),
            ]
        m.d.comb += beats.p.x.eq(codes)
        for consumed_count in (
            () if self.is_single_beat else range(stride, capacity - lanes + 1, stride)
        ):
            with m.If(occupancy == capacity - consumed_count):
                m.d.comb += beats.p.x.eq(codes[consumed_count * shape.width :])

        self._add_header_decoder(m, remaining_shifts, is_final_beat)
        return m

    def _add_header_decoder(
        self, m: Module, remaining_shifts: Signal, is_final_beat: Signal
    ) -> None:
        """Latch the header fields, and detect the sample's last word."""
        words, beats = self.words, self.beats
        target, learn, last = (words.p.word[f.shift : f.shift + f.width] for f in HEADER)
        word_accepted = words.valid & words.ready
        ends_epoch = Signal()
        complete = (
            word_accepted
            & self.open
            & (remaining_shifts == self.shift_count - self.layout.word_count + 1)
        )
        m.d.comb += [
            self.short.eq((word_accepted & words.p.last | self.cut & self.open) & ~complete),
            beats.p.last.eq(ends_epoch & is_final_beat),
        ]
        with m.If(word_accepted & ~self.open):
            m.d.sync += [
                self.open.eq(1),
                remaining_shifts.eq(self.shift_count),
                beats.p.target.eq(target),
                beats.p.learn.eq(learn.any() & (target < self.parameters.class_count)),
                ends_epoch.eq(last.any()),
            ]
        with m.If(word_accepted & words.p.last):
            m.d.sync += ends_epoch.eq(1)
        with m.If(complete | self.short):
            m.d.sync += self.open.eq(0)
        with m.If(self.short):
            m.d.sync += beats.p.learn.eq(0)


def _saturate_field(field: Value, shape: Shape) -> Value:
    """Saturate ``field`` to ``shape``. The bits of ``field`` have the signedness of ``shape``."""
    limits, low_bits = Range.from_shape(shape), field[: shape.width]
    if len(field) == shape.width:
        return field
    if not shape.signed:
        return Mux(field[shape.width :].any(), limits.high, low_bits)
    high_bits = field[shape.width - 1 :]
    limit = Mux(field[-1], limits.low, limits.high)[: shape.width]
    return Mux(high_bits.all() | ~high_bits.any(), low_bits, limit)
