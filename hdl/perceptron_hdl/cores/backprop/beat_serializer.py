"""The input register of the backpropagation core."""

from amaranth.hdl import Module, Mux, Signal

from ...learner_parameters import LearnerParameters
from ..core_interfaces import create_sample_signature, pack_tag
from ..feature_stage import FeatureStage


class BeatSerializer(FeatureStage):
    """Registers a beat of ``lanes`` inputs, and outputs one input per cycle, without the padding.

    Only the final input of a beat carries that beat's ``last``.
    """

    latency = 1

    def __init__(self, parameters: LearnerParameters, lanes: int) -> None:
        self._lanes, shape = lanes, parameters.features.format.shape
        self._final_beat_inputs = (parameters.input_count - 1) % lanes + 1
        super().__init__(
            create_sample_signature(parameters, shape, lanes),
            create_sample_signature(parameters, shape, 1),
            -(-parameters.input_count // lanes),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stored = Signal.like(self.samples.p, reset_less=True)
        remaining = Signal(range(self._lanes + 1))
        is_final_input = remaining == 1
        has_capacity = (remaining == 0) | is_final_input & self.features.ready
        beat, beat_accepted, _ = self.count_beats(m, has_capacity)

        with m.If(beat_accepted):
            input_count = Mux(beat == self.beats - 1, self._final_beat_inputs, self._lanes)
            m.d.sync += [stored.eq(self.samples.p), remaining.eq(input_count)]
        with m.Elif(self.features.valid & self.features.ready):
            m.d.sync += remaining.eq(remaining - 1)
            m.d.sync += [stored.x[lane - 1].eq(stored.x[lane]) for lane in range(1, self._lanes)]
        m.d.comb += [
            self.features.valid.eq(remaining != 0),
            self.features.p.x[0].eq(stored.x[0]),
            pack_tag(self.features.p).eq(pack_tag(stored)),
            self.features.p.last.eq(stored.last & is_final_input),
            self.busy.eq(self.features.valid | (beat != 0)),
        ]
        return m
