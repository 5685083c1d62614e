"""Clears ``learn`` in the samples that have an input outside ``parameters.learning_bounds``."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream

from ..learner_parameters import LearnerParameters
from ..multiply_accumulate import build_mux_tree
from ..node_logic import build_range_check
from ..ranges import Range


def add_sample_filter(
    m: Module, parameters: LearnerParameters, samples: stream.Interface
) -> stream.Interface:
    """Return the filtered stream, or ``samples`` itself without bounds. It adds no latency.

    ``learn`` is low from the first beat with a violation on. The cores read it in the last beat.
    """
    if (bounds := parameters.learning_bounds) is None:
        return samples
    filtered = stream.Signature(samples.p.shape()).create(path=("filtered",))
    lanes = len(samples.p.x)
    is_skipped = Signal()
    m.d.comb += [
        filtered.valid.eq(samples.valid),
        samples.ready.eq(filtered.ready),
        filtered.p.eq(samples.p),
        filtered.p.learn.eq(samples.p.learn & ~is_skipped),
    ]
    if lanes == len(bounds):
        m.d.comb += is_skipped.eq(build_range_check(list(samples.p.x), bounds))
        return filtered

    beat_count = -(-len(bounds) // lanes)
    beat = Signal(range(beat_count), name="filter_beat")
    is_final_beat = beat == beat_count - 1
    violations = []
    for lane, code in enumerate(samples.p.x):
        lane_bounds = bounds[lane::lanes]
        violation = _check_lane(code, lane_bounds, beat)
        is_padded = len(lane_bounds) < beat_count
        violations.append(violation & ~is_final_beat if is_padded else violation)
    was_skipped = Signal()
    m.d.comb += is_skipped.eq(was_skipped | Cat(violations).any())
    with m.If(samples.valid & samples.ready):
        ends_sample = is_final_beat | samples.p.last
        m.d.sync += [
            beat.eq(Mux(ends_sample, 0, beat + 1)),
            was_skipped.eq(is_skipped & ~ends_sample),
        ]
    return filtered


def _check_lane(code: Value, bounds: tuple[Range, ...], beat: Value) -> Value:
    """Return 1 if ``code`` lies outside ``bounds[beat]``."""
    if len(set(bounds)) == 1:
        return build_range_check([code], bounds[:1])
    low = build_mux_tree([Const(bound.low, code.shape()) for bound in bounds], beat)
    high = build_mux_tree([Const(bound.high, code.shape()) for bound in bounds], beat)
    return (code < low) | (code > high)
