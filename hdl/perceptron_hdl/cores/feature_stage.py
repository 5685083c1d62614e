"""The input stages of the folded cores: their base class, and their connection."""

from collections.abc import Mapping

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .core import Core
from .result_stage import is_reset_inactive
from .sample_filter import add_sample_filter


class FeatureStage(wiring.Component):
    """Transforms a stream of beats, with one output sample for each input sample.

    Members
    -------
    samples, features : stream
        The input stream, with ``beats`` transfers per sample, and the output stream.
    hold : In(1)
        Begin no new sample.
    busy : Out(1)
        The stage holds part of a sample.
    truncated : Out(1)
        A sample's beats end early in this cycle.

    Attributes
    ----------
    latency : int
        The cycles that the stage adds to a sample's latency.
    """

    latency: int

    def __init__(self, samples: stream.Signature, features: stream.Signature, beats: int) -> None:
        self.beats = beats
        flags = {"hold": In(1), "busy": Out(1), "truncated": Out(1)}
        super().__init__({"samples": In(samples), "features": Out(features), **flags})

    def count_beats(self, m: Module, has_capacity: Value) -> tuple[Signal, Signal, Signal]:
        """Accept beats while ``has_capacity`` is high.

        Returns the index of the current beat, whether it is accepted, and whether it ends a sample.
        """
        beat = Signal(range(max(self.beats, 2)))
        beat_accepted = Signal()
        ends_sample = Signal()
        is_final_beat = beat == self.beats - 1
        m.d.comb += [
            self.samples.ready.eq(has_capacity & ~(self.hold & (beat == 0))),
            beat_accepted.eq(self.samples.valid & self.samples.ready),
            ends_sample.eq(is_final_beat | self.samples.p.last),
            self.truncated.eq(beat_accepted & ends_sample & ~is_final_beat),
        ]
        with m.If(beat_accepted):
            m.d.sync += beat.eq(Mux(ends_sample, 0, beat + 1))
        return beat, beat_accepted, ends_sample


def connect_feature_stages(
    m: Module, core: Core, stages: Mapping[str, FeatureStage], ready: Value
) -> tuple[stream.Interface, Value]:
    """Add ``stages`` to ``m``, in series between ``core.samples`` and a consumer's ``ready``.

    Returns the last stream, and the weight port's request once all stages are empty.
    """
    source = samples = add_sample_filter(m, core.parameters, core.samples)
    request = core.weight_port.valid

    def drive_ready(ready: Value) -> None:
        m.d.comb += source.ready.eq(ready & is_reset_inactive() if source is samples else ready)

    for name, stage in stages.items():
        m.submodules[name] = stage
        m.d.comb += [stage.samples.valid.eq(source.valid), stage.samples.p.eq(source.p)]
        drive_ready(stage.samples.ready)
        # A request stops each stage in turn, once those before it have emptied.
        m.d.comb += stage.hold.eq(request)
        source, request = stage.features, request & ~stage.busy
    drive_ready(ready)
    return source, request
