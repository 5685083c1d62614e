# amaranth: UnusedElaboratable=no
"""Runs a learning core on a simulation engine, one batch of samples at a time."""

from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from amaranth.hdl import Cat, Module

from perceptron_hdl import Learner, LearnerParameters

from ..model.code_arrays import Array
from ..support.errors import CheckFailed
from .core_harness import Harness
from .engine import InputFeed, SignalTap, SimulationBench, create_engine
from .engine_cache import EngineCache
from .samples import BATCH_STEPS

if TYPE_CHECKING:
    from .learner_trace import LearnerTracer

TRACE_BATCH_CYCLES = 1 << 13
# Recording the weights after every sample slows the simulation, so it is limited to this many
# weights besides the bias, and to runs of this many beats.
MAX_RECORDED_WEIGHTS, MAX_RECORDED_BEATS = 4, 10**6


class CoreResults(NamedTuple):
    """A core's outputs, with one row per sample.

    ``weights`` holds the codes after each sample, and has no columns if they were not recorded.
    """

    sums: Array
    y: Array
    mistake: Array
    update: Array
    weights: Array


@dataclass(frozen=True)
class CoreState:
    """A core's status registers, and its ``weights`` as codes: per neuron, the bias first."""

    converged: bool
    saturated: bool
    mistakes: int
    weights: tuple[int, ...]


def compute_sample_timeout(parameters: LearnerParameters) -> int:
    """Return a number of cycles that no core with these ``parameters`` needs for one sample."""
    hidden_cycles = 4 * parameters.weight_count if len(parameters.layer_weights) > 1 else 0
    return 4 * max(parameters.input_count, parameters.feature_count) + hidden_cycles + 64


def build_learning_bench(
    core: Learner,
    codes: Array,
    targets: Array,
    *,
    epochs: int,
    learn: bool = True,
    tracer: LearnerTracer | None = None,
) -> tuple[SimulationBench, list[Array]]:
    """Return a bench with ``core`` in its harness, and the stimulus array of each feed.

    If the core has a margin port, the margin and the beat count are fed as stimulus, so that runs
    which differ only in those values share a netlist.
    """
    if padding := core.beats * core.lanes - codes.shape[1]:
        codes = np.pad(codes, [(0, 0), (0, padding)])
    beats = np.ascontiguousarray(codes).reshape(-1, core.lanes)
    stimulus = [beats, np.repeat(targets.astype(np.uint8), core.beats)]

    m = Module()
    m.submodules.harness = harness = Harness(
        core, beats=len(beats), epochs=epochs, item_bits=8 * beats.itemsize, learn=learn
    )
    feeds = [InputFeed(harness.row, harness.index), InputFeed(harness.target, harness.index)]
    if core.parameters.margin_port:
        settings = Cat(harness.last_beat, core.margin)
        packed_settings = len(beats) - 1 | core.parameters.margin << len(harness.last_beat)
        feeds.append(InputFeed(settings, harness.index))
        settings_row = np.frombuffer(
            packed_settings.to_bytes(-(-len(settings) // 8), "little"), np.uint8
        )
        stimulus.append(np.tile(settings_row, (len(beats), 1)))
    weights = core.weights if learn else []
    # Only the parallel core completes a sample's update before its result is valid.
    is_small_run = (
        len(weights) <= MAX_RECORDED_WEIGHTS + 1 and len(beats) * epochs <= MAX_RECORDED_BEATS
    )
    recorded_weights = weights if is_small_run and core.kind == "parallel" else []
    values = [core.m_axis_tdata, harness.update, *harness.sums]
    taps = [SignalTap(values, core.m_axis_tvalid, recorded_weights)]
    if tracer:
        taps.append(tracer.attach(m, core, harness.settled))
    state = [core.converged, core.saturated, core.mistakes, *weights]
    return SimulationBench(m, feeds, taps, harness.done, state), stimulus


class CoreSimulator:
    """Simulates ``core`` for ``epochs`` epochs, or until an epoch makes no update.

    Parameters
    ----------
    codes, targets
        The input codes and the class index of each sample.
    learn
        False only classifies the samples.
    engine
        The name of the simulation engine.
    tracer
        Receives the signals of every cycle.
    engine_cache
        Supplies an engine that was compiled for an equal netlist.

    Attributes
    ----------
    cycles, seconds
        The clock cycles simulated so far, and the wall time that they took.
    done
        The run has ended.
    """

    def __init__(
        self,
        core: Learner,
        codes: Array,
        targets: Array,
        *,
        epochs: int,
        learn: bool = True,
        engine: str = "compiled",
        tracer: LearnerTracer | None = None,
        engine_cache: EngineCache | None = None,
    ) -> None:
        self.done, self.cycles, self.seconds = False, 0, 0.0
        self._parameters, self._tracer = core.parameters, tracer
        self._create_replay = partial(
            CoreSimulator, core, codes, targets, epochs=epochs, learn=learn, engine=engine
        )
        bench, self._stimulus = build_learning_bench(
            core, codes, targets, epochs=epochs, learn=learn, tracer=tracer
        )
        self.records_weights = bool(bench.taps[0].state)
        if engine_cache and core.parameters.margin_port and not tracer:
            core_key = core.kind, replace(core.parameters, margin=0), epochs, learn
            widths = (
                (len(self._stimulus[0]) - 1).bit_length(),
                *(len(feed.target) for feed in bench.feeds),
            )
            self._engine = engine_cache.start_engine(
                (core_key, widths, self.records_weights), lambda: bench, engine
            )
        else:
            self._engine = create_engine(bench, engine)

    def run_samples(self, count: int) -> CoreResults:
        """Simulate until ``count`` more results or the end of the run, and return the results."""
        batches: list[list[Array]] = []
        parameters = self._parameters
        cycles_left = (count + 4) * compute_sample_timeout(parameters)
        while count and not self.done:
            if cycles_left <= 0:
                raise CheckFailed(f"timeout: the core produced no result by cycle {self.cycles}")
            start_time = perf_counter()
            limits = [count, TRACE_BATCH_CYCLES] if self._tracer else [count]
            batch = self._engine.run(self._stimulus, limits, cycles_left)
            self.seconds += perf_counter() - start_time
            if self._tracer:
                self._tracer.write(batch.records[1])
            batches.append([column.copy() for column in batch.records[0]])
            count -= len(batches[-1][0])
            cycles_left -= batch.cycles
            self.cycles += batch.cycles
            self.done = batch.stopped
        result_data, update, *other_columns = (
            np.concatenate(column) for column in zip(*batches, strict=True)
        )
        sums, weights = np.split(np.array(other_columns).T, [parameters.neuron_count], axis=1)
        class_bits = parameters.class_bits
        return CoreResults(
            sums, result_data & (1 << class_bits) - 1, result_data >> class_bits, update, weights
        )

    def read_state(self) -> CoreState:
        """Return the current contents of the core's status registers and weights."""
        converged, saturated, mistakes, *weights = self._engine.read_state()
        return CoreState(bool(converged), bool(saturated), mistakes, tuple(weights))

    def find_result_cycle(self, step: int) -> int:
        """Return the cycle in which the result of ``step`` is valid, by replaying the run."""
        simulator = self._create_replay()
        for start in range(0, step + 1, BATCH_STEPS):
            simulator.run_samples(min(BATCH_STEPS, step + 1 - start))
        return simulator.cycles - 1
