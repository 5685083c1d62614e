# amaranth: UnusedElaboratable=no
"""The folded core's front end for inputs that each need their own scaling."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth.hdl import Cat, EnableInserter, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import Term
from ..ranges import Range
from ..saturation import saturate
from .core_interfaces import create_sample_signature, pack_tag
from .feature_stage import FeatureStage
from .feature_tables import ScalingConstants
from .memory_ports import add_lookup_table
from .shift_add_multiplier import build_shift_add_product


class ScalingStep(wiring.Component):
    """Scales one lane by one step, with each beat's :class:`ScalingConstants`. It needs no DSP.

    Members
    -------
    beat : In
        Which of ``steps`` to take, a cycle before ``x``.
    x : In
        A number in that beat's entry of ``ranges``.
    y : Out
        The result, ``latency`` cycles after ``x``.

    Attributes
    ----------
    ranges : list of Range
        The result's range in each beat.
    """

    latency = 3

    def __init__(self, steps: Sequence[ScalingConstants], ranges: Sequence[Range]) -> None:
        self._steps, self._x_range = steps, reduce(or_, ranges)
        pairs = zip(steps, ranges, strict=True)
        self._sums = [x * Range.from_value(s.gain) + Range.from_value(s.offset) for s, x in pairs]
        self._shifted = [
            Range(total.low >> s.shift, total.high >> s.shift)
            for s, total in zip(steps, self._sums, strict=True)
        ]
        self.ranges = [
            Range(*(min(max(end, s.low), s.high) for end in (x.low, x.high)))
            for s, x in zip(steps, self._shifted, strict=True)
        ]
        x, y = self._x_range.shape, reduce(or_, self.ranges).shape
        super().__init__({"beat": In(range(max(len(steps), 2))), "x": In(x), "y": Out(y)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beats = [self.beat, *(Signal.like(self.beat, name=f"beat_stage{n}") for n in (1, 2))]
        m.d.sync += [beats[1].eq(beats[0]), beats[2].eq(beats[1])]

        def look_up_constants(stage: int, *fields: str) -> list[Term]:
            columns = {field: [getattr(step, field) for step in self._steps] for field in fields}
            return list(add_lookup_table(m, f"{fields[0]}_table", columns, beats[stage]).values())

        x, (gain, offset) = Term(self.x, self._x_range), look_up_constants(0, "gain", "offset")
        if gain.range.low == gain.range.high:
            product = x.multiply_constant(gain.range.low)
        else:
            product = build_shift_add_product(m, gain, x)
        total = Term(product.add_term(offset).value, reduce(or_, self._sums)).add_register(
            m, "total"
        )

        (shift,) = look_up_constants(1, "shift")
        shifted = Term(total.value >> shift.value, reduce(or_, self._shifted))
        result = value = shifted.add_register(m, "shifted").value

        low, high = look_up_constants(2, "low", "high")
        if self.ranges != self._shifted:
            result = saturate(value, shifted.range, low.value, high.value)
        m.d.sync += self.y.eq(result)
        return m


class InputScalingStage(FeatureStage):
    """Applies each input's ``steps``, at one beat per cycle.

    Attributes
    ----------
    latency : int
        Cycles from a beat's arrival until its result is valid.
    range : Range
        The range of all results.
    """

    def __init__(
        self, parameters: LearnerParameters, steps: list[list[ScalingConstants]], lanes: int
    ) -> None:
        input_format, steps = parameters.features.format, steps + steps[-1:] * (-len(steps) % lanes)
        beats = len(steps) // lanes
        self.latency = 1 + ScalingStep.latency * len(steps[0])
        self._lanes: list[list[ScalingStep]] = []
        for lane in range(lanes):
            chain, ranges = [], [input_format.code_range] * beats
            for by_beat in zip(*steps[lane::lanes], strict=True):
                chain.append(ScalingStep(by_beat, ranges))
                ranges = chain[-1].ranges
            self._lanes.append(chain)
        self.range = reduce(or_, (values for chain in self._lanes for values in chain[-1].ranges))
        samples, features = (
            create_sample_signature(parameters, s, lanes)
            for s in (input_format.shape, self.range.shape)
        )
        super().__init__(samples, features, beats)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        advance = Signal()
        m.d.comb += advance.eq(~self.features.valid | self.features.ready)
        beat, beat_accepted, _ = self.count_beats(m, advance)

        valid = Signal(self.latency)
        tag, beats = pack_tag(self.samples.p), [beat]
        x = Signal.like(self.samples.p.x, reset_less=True)
        with m.If(advance):
            m.d.sync += [valid.eq(Cat(beat_accepted, valid)), x.eq(self.samples.p.x)]
            for stage in range(1, self.latency + 1):
                delayed = Signal(len(tag), name=f"tag_stage{stage}", reset_less=True)
                beats.append(Signal.like(beat, name=f"beat_stage{stage}"))
                m.d.sync += [delayed.eq(tag), beats[-1].eq(beats[-2])]
                tag = delayed

        for lane, chain in enumerate(self._lanes):
            value = x[lane]
            for index, step in enumerate(chain):
                m.submodules[f"lane{lane}_step{index}"] = EnableInserter(advance)(step)
                m.d.comb += [step.beat.eq(beats[index * step.latency]), step.x.eq(value)]
                value = step.y
            m.d.comb += self.features.p.x[lane].eq(value)
        m.d.comb += [
            pack_tag(self.features.p).eq(tag),
            self.features.valid.eq(valid[-1]),
            self.busy.eq(valid.any() | (beat != 0)),
        ]
        return m
