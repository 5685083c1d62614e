"""Cycles a second of the compiled engine, beside Verilator and CXXRTL on the same design.

    python benchmarks/simulation.py [ROW ...]

Rows are numbered from 1. Needs the ``bench`` extra, Verilator 5 and g++. Each figure is the best of
three runs, in the CPU time of one thread.
"""

import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from time import thread_time
from typing import NamedTuple

import numpy as np
from peers import Timing, build_peers

from perceptron_hdl import CORES, Format
from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.options.option_groups import TrainingOptions
from perceptron_sim.simulation.core_simulator import build_learning_bench
from perceptron_sim.simulation.engine import SimulationBench, compiled_engine, create_engine
from perceptron_sim.simulation.samples import BATCH_STEPS
from perceptron_sim.training.initialization import RunSettings, prepare_run
from perceptron_sim.training.input_formats import fit_initial_encoding
from perceptron_sim.training.splitting import DataSplit

ROWS = 4096
REPEATS = 3


class Case(NamedTuple):
    """``epochs`` keeps the slower peer's run to about a second."""

    core: str
    inputs: int
    format: str
    epochs: int
    lanes: int | None = None
    classes: int = 2
    hidden: int = 0
    layers: int | None = None

    @property
    def batches(self) -> tuple[int, int]:
        """The results in a batch, as ``train`` takes them, and the batches in a run."""
        size = min(BATCH_STEPS, self.epochs * ROWS)
        return size, self.epochs * ROWS // size

    def __str__(self) -> str:
        core = self.core + (f", lanes={self.lanes}" if self.lanes else "")
        hidden = f"layers={self.layers}" if self.layers else self.hidden or ""
        return f"{core} | {self.inputs} × {self.format} | {self.classes} | {hidden}"


TWO_CLASSES = [
    Case(core, inputs, input_format, epochs // 8, max(inputs // 8, 1))
    if core == "folded"
    else Case(core, inputs, input_format, epochs)
    for core in CORES
    for inputs, input_format, epochs in [(2, "u1", 1024), (8, "s8", 512), (64, "s8", 64)]
]
TEN_CLASSES = [
    Case("parallel", 16, "s8", 32, classes=10),
    Case("pipelined", 16, "s8", 32, classes=10),
    Case("folded", 64, "s8", 8, lanes=16, classes=10),
    Case("parallel", 8, "s8", 16, classes=10, hidden=32),
    Case("folded", 64, "s8", 2, lanes=1, classes=10, hidden=512),
    Case("folded", 784, "u8", 1, lanes=2, classes=10, hidden=4096),  # as for Fashion-MNIST
]
BACKPROPAGATION = [
    Case("folded", 4, "SQ3.5", 16, layers=16),
    # The 64 multipliers of Fashion-MNIST. With its 784 inputs, g++ takes minutes on the ROMs.
    Case("folded", 64, "SQ3.5", 1, classes=10, layers=64),
]


def build_case_bench(case: Case) -> tuple[SimulationBench, list[np.ndarray]]:
    """Build the bench of ``train``, on linearly separable random rows with 10% label noise."""
    rng, input_format = np.random.default_rng(0), Format.parse(case.format)
    codes = input_format.code_range
    x = rng.integers(codes.low, codes.high + 1, (ROWS, case.inputs)) * float(input_format.unit)
    labels = ((x - x.mean()) @ rng.normal(size=(case.inputs, case.classes))).argmax(axis=1)
    noise = rng.integers(1, case.classes, ROWS) * (rng.random(ROWS) < 0.1)
    split = DataSplit(load_training_arrays(x, (labels + noise) % case.classes), None)
    options = TrainingOptions(
        input_format=case.format,
        weight_bits=None if case.layers else 16,
        core=case.core,
        lanes=case.lanes,
        hidden=case.hidden,
        layers=case.layers,
    )
    prepared = prepare_run(split, RunSettings(options, fit_initial_encoding(split, options)))
    core, samples = (
        prepared.core_selection.build_core(prepared.setup.parameters),
        prepared.all_samples,
    )
    return build_learning_bench(core, samples.codes, samples.targets, epochs=10**6)


def time_engine(
    bench: SimulationBench, stimulus: list[np.ndarray], size: int, batches: int, *, long: bool
) -> tuple[list[Timing], float]:
    """Return the engine's timings and build time. With ``long``, it specializes the code first."""
    start_time = thread_time()
    engine = create_engine(bench)
    if long:
        engine.specialize(stimulus, 2**62)
    build_seconds, runs = thread_time() - start_time, []
    for _ in range(REPEATS):
        engine.reset()
        start_time, cycles = thread_time(), 0
        for _ in range(batches):
            batch = engine.run(stimulus, [size], 2**62)
            cycles += batch.cycles
        runs.append(Timing(cycles, thread_time() - start_time, np.stack(batch.records[0], axis=1)))
    return runs, build_seconds


def benchmark_case(case: Case, directory: Path) -> list[float]:
    """Print the case's row, and return the engine's two speedups over the faster peer."""
    directory.mkdir()
    runs = [
        time_engine(*build_case_bench(case), *case.batches, long=long) for long in (False, True)
    ]
    for peer in build_peers(*build_case_bench(case), directory).values():
        runs.append(([peer.run(*case.batches) for _ in range(REPEATS)], peer.build_seconds))
    reference, *others = (timings[0] for timings, _ in runs)
    if any(
        run.cycles != reference.cycles or (run.records != reference.records).any() for run in others
    ):
        sys.exit(f"the simulators disagree: {reference}, {others}")
    speeds = [max(run.speed for run in timings) for timings, _ in runs]
    cells = [f"{v / 1e6:.1f} ({build:.2f} s)" for v, (_, build) in zip(speeds, runs, strict=True)]
    speedups = [speed / max(speeds[2:]) for speed in speeds[:2]]
    print(f"| {case} | {' | '.join(cells)} | {speedups[0]:.1f} | {speedups[1]:.1f} |", flush=True)
    return speedups


if __name__ == "__main__":
    print("Million cycles a second, with the build time in brackets.\n")
    print(
        "| core | inputs | classes | hidden | engine, short run | long run | Verilator | CXXRTL "
        "| lead, short | long |"
    )
    print("| --- " * 10 + "|")
    # time_engine specializes explicitly, so automatic specialization is disabled.
    compiled_engine.SPECIALIZATION_THRESHOLD_CYCLES = 2**62
    cases = TWO_CLASSES + TEN_CLASSES + BACKPROPAGATION
    cases = [cases[int(row) - 1] for row in sys.argv[1:]] or cases
    with TemporaryDirectory() as temporary_directory:
        speedups = {
            case: benchmark_case(case, Path(temporary_directory, str(n)))
            for n, case in enumerate(cases)
        }
    if speedups.keys() >= set(TWO_CLASSES):
        short, long = map(geometric_mean, zip(*map(speedups.get, TWO_CLASSES), strict=True))
        print(f"\nWith two classes, the leads' geometric means are {short:.1f} and {long:.1f}.")
