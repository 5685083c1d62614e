"""Trains a learning core in lockstep with the integer model and the float reference."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import hypot, inf
from time import perf_counter

from perceptron_hdl import Learner

from ..model.backprop_learners import create_integer_learner
from ..model.code_arrays import Array, slice_cyclic_rows
from ..model.learner_setup import LearnerSetup
from ..model.learning_rule import Decisions
from ..support.errors import CheckFailed
from ..support.threads import run_in_background
from .core_simulator import CoreResults, CoreSimulator, CoreState
from .divergence import Divergence, diagnose_divergence, find_first_difference
from .engine_cache import EngineCache
from .epoch_statistics import EpochStatistics
from .learner_trace import LearnerTracer
from .model_checks import check_results
from .samples import Samples, compute_batch_size
from .trace_recording import Recording

ProgressCallback = Callable[[int, int], None]

UNBATCHED_EPOCHS = 100  # these epochs are simulated one at a time, to record their weights
MAX_UNCHECKED_SAMPLES = 1 << 15  # how far the core may run ahead while the models compile
MAX_CURVE_EPOCHS = 10**6  # the maximum length of a report's learning curve


@dataclass(frozen=True)
class Timings:
    """The wall time of a run's phases, in seconds.

    ``simulate`` covers all clock cycles. ``reference`` is the time that the software models add.
    """

    compile: float
    simulate: float
    reference: float


class TrainingRun:
    """Trains ``core`` on ``samples`` for at most ``epochs`` epochs.

    Any difference from the integer model of ``setup`` raises ``CheckFailed``.

    Attributes
    ----------
    exact, reference
        The integer model and the float reference.
    statistics, float_statistics
        The epoch statistics of the circuit and of the float reference.
    step_log
        Batches of decisions with all weights, covering at least the first ``logged_steps`` steps.
    """

    def __init__(
        self,
        setup: LearnerSetup,
        core: Learner,
        samples: Samples,
        epochs: int,
        engine: str = "compiled",
        recording: Recording | None = None,
        logged_steps: int = 0,
        engine_cache: EngineCache | None = None,
    ) -> None:
        self.setup, self.core, self.samples, self.engine = setup, core, samples, engine
        self._epochs, self._logged_steps, self.engine_cache = epochs, logged_steps, engine_cache
        tracer = LearnerTracer(setup, samples, epochs, recording) if recording else None
        self._tracer = tracer

        self.exact, self.reference = (
            create_integer_learner(setup.parameters),
            setup.create_float_learner(),
        )
        self._preparation = run_in_background(self._prepare_references)  # overlaps with elaboration
        start_time, rows = perf_counter(), (samples.codes, samples.targets)
        self.simulator = CoreSimulator(
            core, *rows, epochs=epochs, engine=engine, tracer=tracer, engine_cache=engine_cache
        )
        self.seconds = Timings(perf_counter() - start_time, 0, 0)
        max_curve_epochs = MAX_CURVE_EPOCHS if recording else 0
        self.statistics = EpochStatistics(len(samples), setup.sum_unit, max_curve_epochs)
        self.float_statistics = EpochStatistics(len(samples), max_curve_epochs=max_curve_epochs)
        self.divergence: Divergence | None = None
        self.step_log: list[Decisions] = []
        self._halfway_norm = 0.0

    def _prepare_references(self) -> None:
        """Compute the models' features, and compile their loops if the run will be long."""
        # With a margin, a run rarely stops early.
        steps = len(self.samples) * (self._epochs if self.setup.margin else 1)
        self.exact.classify_rows(self.samples.features.get_window(0, 2), expected_steps=steps)
        self.reference.classify_rows(
            self.samples.float_features.get_window(0, 2), expected_steps=steps
        )

    @property
    def weight_norm_growth(self) -> float:
        """The norm of the float reference's weights, relative to that halfway through the run."""
        return hypot(*self.reference.weights) / (self._halfway_norm or inf)

    def run_to_completion(self, progress: ProgressCallback | None = None) -> CoreState:
        """Run the core and the float reference until each settles or finishes its last epoch.

        ``progress`` is called with the completed and the total steps. Returns the core's state.
        """
        total_steps, start_time = self._epochs * len(self.samples), perf_counter()
        unchecked: deque[CoreResults] = deque()

        def count_unchecked_samples() -> int:
            return sum(len(results.y) for results in unchecked)

        def simulate_batch() -> None:
            if not self.simulator.done:
                batch_size = self._choose_batch_size(
                    self.statistics.steps + count_unchecked_samples()
                )
                unchecked.append(self.simulator.run_samples(batch_size))

        while not (
            self._preparation.done()
            or self.simulator.done
            or count_unchecked_samples() >= MAX_UNCHECKED_SAMPLES
        ):
            simulate_batch()
        self._preparation.result()
        # The software models run concurrently with the core, and must leave it one CPU.
        with ThreadPoolExecutor(2 if (os.cpu_count() or 1) > 2 else 1) as threads:
            while unchecked or not self.simulator.done:
                first_step, float_future = self.statistics.steps, None
                step_count = min(self._choose_batch_size(first_step), total_steps - first_step)
                if step_count and not self.float_statistics.settled:
                    float_future = threads.submit(self._advance_float, step_count)
                integer_future = threads.submit(self._advance_integer, step_count)
                simulate_batch()
                integer_decisions = (
                    self._advance_integer(step_count)
                    if integer_future.cancel()
                    else integer_future.result()
                )
                float_decisions = float_future.result() if float_future else None
                self._check_batch(unchecked.popleft(), integer_decisions, float_decisions)
                if progress:
                    progress(self.statistics.steps, total_steps)
        while not self.float_statistics.settled and self.reference.steps < total_steps:
            completed_steps = self.reference.steps
            self._advance_float(
                min(self._choose_batch_size(completed_steps), total_steps - completed_steps)
            )
        reference_seconds = perf_counter() - start_time - self.simulator.seconds
        self.seconds = Timings(self.seconds.compile, self.simulator.seconds, reference_seconds)

        traced_divergence = self._tracer and self._tracer.first_divergence
        if self.divergence and traced_divergence and traced_divergence[0] == self.divergence.step:
            self.divergence = replace(self.divergence, cycle=traced_divergence[1])
        return self._check_final_state()

    def _choose_batch_size(self, steps: int) -> int:
        """Return the size of the batch after ``steps`` steps: part of an epoch, or whole ones."""
        rows, max_batch_size = (
            len(self.samples),
            compute_batch_size(self.setup.parameters.feature_count),
        )
        if rows > max_batch_size:
            return min(max_batch_size, rows - steps % rows)
        if steps < (UNBATCHED_EPOCHS if self.simulator.records_weights else 1) * rows:
            return rows
        steps_to_halfway = -(-self._epochs // 2) * rows - steps  # for weight_norm_growth
        return min(
            steps,
            max_batch_size - max_batch_size % rows,
            steps_to_halfway if steps_to_halfway > 0 else steps,
        )

    def _advance_integer(self, count: int) -> Decisions:
        recorded_weights = self.exact.rows.shape[1] if self.exact.steps < self._logged_steps else 0
        return self.samples.run_training_steps(self.exact, count, recorded_weights)

    def _check_batch(
        self, results: CoreResults, integer_decisions: Decisions, float_decisions: Decisions | None
    ) -> None:
        samples, first_step, count = self.samples, self.statistics.steps, len(results.y)
        if count > len(integer_decisions.y):
            raise CheckFailed(
                f"by cycle {self.simulator.cycles} the circuit has more results than samples"
            )
        integer_decisions, targets = (
            integer_decisions.take_first(count),
            slice_cyclic_rows(samples.targets, first_step, count),
        )

        def locate_result(index: int) -> tuple[int, Array]:
            step = first_step + index
            return self.simulator.find_result_cycle(step), samples.codes[step % len(samples)]

        check_results(results, integer_decisions, targets, locate_result)
        self.statistics.add_decisions(integer_decisions, targets)
        if len(integer_decisions.weights):
            self.step_log.append(integer_decisions)
        if count == len(samples) and results.weights.size:
            bias, *weights = (float(w * self.setup.unit) for w in results.weights[-1].tolist())
            history = self.statistics.history
            history[-1] = replace(history[-1], weights=tuple(weights), bias=bias)
        if float_decisions and not self.divergence:
            float_decisions, models = (
                float_decisions.take_first(count),
                (self.exact, self.reference),
            )
            if (index := find_first_difference(integer_decisions, float_decisions)) is not None:
                self.divergence = diagnose_divergence(
                    self.setup,
                    samples,
                    first_step + index,
                    integer_decisions,
                    float_decisions,
                    models,
                )

    def _advance_float(self, count: int) -> Decisions:
        samples, first_step = self.samples, self.reference.steps
        decisions = samples.run_training_steps(self.reference, count)
        self.float_statistics.add_decisions(
            decisions, slice_cyclic_rows(samples.targets, first_step, count)
        )
        if first_step < self._epochs * len(samples) / 2 <= first_step + count:
            self._halfway_norm = hypot(*self.reference.weights)
        return decisions

    def _check_final_state(self) -> CoreState:
        state, statistics, integer_learner = (
            self.simulator.read_state(),
            self.statistics,
            self.exact,
        )
        mistakes = integer_learner.mistakes % (1 << len(self.core.mistakes))
        converged = bool(statistics.history) and statistics.converged
        expected = CoreState(
            converged, integer_learner.saturated, mistakes, (*integer_learner.weights.tolist(),)
        )
        epochs = statistics.history[-1].epoch if statistics.settled else self._epochs
        if (state, statistics.steps) != (expected, epochs * len(self.samples)):
            raise CheckFailed(
                f"after {statistics.steps} results, in cycle {self.simulator.cycles}, "
                f"the circuit has {state!s:.400}, and after {epochs} epochs the integer model has "
                f"{expected!s:.400}"
            )
        return state
