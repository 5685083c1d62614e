"""The steps of a learner's testbench, with expected values from the integer model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from perceptron_hdl import Learner, LearnerParameters

from ...model.backprop_learners import create_integer_learner
from ...model.input_vectors import generate_test_vectors
from .directed_cases import (
    FeatureCache,
    clip_to_learning_bounds,
    generate_directed_cases,
    subsample_evenly,
)

SAMPLES_PER_EPOCH = 24
# A core with thousands of weights gets fewer cases, to bound the testbench's run time.
MAX_WRITES = 150_000
MAX_READS = 2048


class SampleStep(NamedTuple):
    """Send ``codes``, and expect the class ``y`` with the flag ``converged``.

    A sample with too few codes is truncated by ``last``. Its ``y`` is None, and is not checked.
    """

    codes: list[int]
    target: int
    learn: bool
    last: bool
    y: int | None
    converged: bool


class WeightAccessStep(NamedTuple):
    """Write ``weights`` to ``addresses`` on the weight port, or expect to read them there."""

    write: bool
    addresses: list[int]
    weights: list[int]


class StatusStep(NamedTuple):
    """The expected flags and mistake count, after all results have been received."""

    converged: bool
    saturated: bool
    misaligned: bool
    mistakes: int


class ResetStep(NamedTuple):
    """Assert reset for one cycle."""


type SequenceStep = SampleStep | WeightAccessStep | StatusStep | ResetStep


def pack_fields(codes: Sequence[int], width: int) -> int:
    """Concatenate ``codes`` of ``width`` bits, at most 32, with the first in the lowest bits."""
    if len(codes) > 64:  # shifting a long integer once per code would take quadratic time
        bits = np.array(codes, np.int64)[:, None] >> np.arange(width) & 1
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
    word, mask = 0, (1 << width) - 1
    for code in reversed(codes):
        word = word << width | code & mask
    return word


def unpack_fields(word: int, width: int, count: int) -> list[int]:
    """Return the lowest ``count`` unsigned ``width``-bit fields of ``word``, lowest first."""
    if count > 64:  # avoids quadratic time, as in pack_fields
        half = count // 2
        low, high = word & (1 << half * width) - 1, word >> half * width
        return unpack_fields(low, width, half) + unpack_fields(high, width, count - half)
    mask = (1 << width) - 1
    return [word >> first & mask for first in range(0, count * width, width)]


def split_into_beats(core: Learner, codes: Sequence[int]) -> list[int]:
    """Return ``s_axis_tdata`` for each transfer of the sample ``codes`` to ``core``."""
    width = core.parameters.features.format.width
    return unpack_fields(
        pack_fields(codes, width), core.lanes * width, -(-len(codes) // core.lanes)
    )


def is_out_of_range(parameters: LearnerParameters, codes: Sequence[int]) -> bool:
    """Return the expected ``out_of_range`` of a sample. It is false for a core without bounds."""
    bounds = parameters.input_bounds or ()
    return any(code not in bound for code, bound in zip(codes, bounds, strict=False))


def list_weight_addresses(core: Learner) -> list[int]:
    """Return each weight's index on the weight port of ``core``: neuron by neuron, bias first."""
    parameters = core.parameters
    return [
        parameters.get_weight_index(neuron, slot)
        for neuron, row in enumerate(parameters.weight_rows)
        for slot in range(len(row))
    ]


def generate_learner_sequence(core: Learner) -> Iterator[SequenceStep]:
    """Yield training epochs, the directed cases and a reset, each with a check of the weights."""
    builder, limits = _SequenceBuilder(core), core.parameters.weight_range
    weight_count = len(builder.addresses)
    yield builder.apply_reset()
    for mistake_rate in 0.5, 0.1, 0:
        yield from builder.send_epoch(mistake_rate)
    yield from builder.check_state()
    patterns = (0,), (limits.low,), (limits.high, limits.low), (limits.low, limits.high)
    for pattern in subsample_evenly(patterns, max(MAX_WRITES // weight_count // 8, 1)):
        yield builder.write_weights((pattern * weight_count)[:weight_count])
        yield from builder.send_epoch(0.9)
        yield from builder.check_state()
    for case in generate_directed_cases(
        core.parameters, MAX_WRITES // weight_count, builder.feature_cache
    ):
        yield builder.write_weights(case.weights)
        yield builder.send_sample(case.codes, case.target, case.learn)
        if case.learn:
            yield from builder.check_state()
    yield builder.apply_reset()
    yield from builder.check_state()
    yield from builder.send_non_learning_samples()
    yield from builder.send_epoch(0.5)
    yield from builder.check_state()


class _SequenceBuilder:
    """Creates test steps, and applies each to the integer model to get its expected values."""

    def __init__(self, core: Learner) -> None:
        self.core, self.class_count = core, core.parameters.class_count
        self.addresses = np.array(list_weight_addresses(core))
        self.rng = np.random.default_rng(0)
        features = core.parameters.features
        self.rows = generate_test_vectors(
            features.extract_cone(features.inputs), 8 * SAMPLES_PER_EPOCH, 0
        )
        for index, row in enumerate(self.rows.tolist()):
            if index % 4:  # otherwise a core with many inputs would skip nearly every row
                self.rows[index] = clip_to_learning_bounds(core.parameters, row)
        self.feature_cache = FeatureCache(features)
        self.feature_cache.add_rows(self.rows.tolist())

    def apply_reset(self) -> ResetStep:
        self.model, self.mistakes = create_integer_learner(self.core.parameters), 0
        self.converged = self.epoch_has_mistake = self.misaligned = False
        return ResetStep()

    def predict_class(self, codes: list[int]) -> int:
        return int(self.model.classify_rows(self.feature_cache[tuple(codes)]).y[0])

    def send_sample(
        self, codes: list[int], target: int, learn: bool, last: bool = False
    ) -> SampleStep:
        y = self.predict_class(codes)
        if learn and target < self.class_count and not self.core.parameters.is_skipped(codes):
            self.model.learn_rows(self.feature_cache[tuple(codes)], np.array([target], np.uint8))
            if y != target:
                self.mistakes += 1
                self.epoch_has_mistake = True
            if last:
                self.converged, self.epoch_has_mistake = not self.epoch_has_mistake, False
        return SampleStep(codes, target, learn, last, y, self.converged)

    def send_epoch(self, mistake_rate: float) -> Iterator[SequenceStep]:
        """Yield samples with about ``mistake_rate`` mistakes. A fifth are only classified."""
        for number, codes in enumerate(self.rng.choice(self.rows, SAMPLES_PER_EPOCH).tolist(), 1):
            y = self.predict_class(codes)
            last = number == SAMPLES_PER_EPOCH
            learn = self.rng.random() < 0.8 or last
            is_mistake = self.rng.random() < (mistake_rate if learn else 0.5)
            offset = int(self.rng.integers(1, self.class_count))
            target = (y + offset) % self.class_count if is_mistake else y
            yield self.send_sample(codes, target, learn, last)

    def send_non_learning_samples(self) -> Iterator[SequenceStep]:
        """Yield samples that must not update weights: classify-only, invalid class, truncated."""
        codes = self.rows[-1].tolist()
        yield self.send_sample(codes, self.predict_class(codes), False, last=True)
        if self.class_count < 1 << self.core.parameters.class_bits:
            yield self.send_sample(codes, self.class_count, True)
        for beats in sorted({1, self.core.beats - 1} - {0, self.core.beats}):
            self.misaligned = True
            yield SampleStep(codes[: beats * self.core.lanes], 1, True, True, None, self.converged)
        yield from self.check_state()

    def write_weights(self, weights: Sequence[int]) -> WeightAccessStep:
        """Return a step that writes those of ``weights`` that differ from the current ones."""
        current_weights = self.model.weights
        new_weights = np.array(weights, current_weights.dtype)
        changes = new_weights != current_weights
        current_weights[:] = new_weights
        self.converged &= not changes.any()
        return WeightAccessStep(
            True, self.addresses[changes].tolist(), new_weights[changes].tolist()
        )

    def check_state(self) -> Iterator[SequenceStep]:
        indices = subsample_evenly(range(len(self.addresses)), MAX_READS)
        yield WeightAccessStep(
            False, self.addresses[indices].tolist(), self.model.weights[indices].tolist()
        )
        yield StatusStep(self.converged, self.model.saturated, self.misaligned, self.mistakes)
