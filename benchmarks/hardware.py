"""Area and speed of the learning cores, then of fixed-weight neurons beside alkaid.

Run: python benchmarks/hardware.py (needs the ``bench`` extra; takes several minutes).
"""

from collections.abc import Sequence

import numpy as np

from perceptron_hdl import Format, Inputs, LearnerParameters, learning_core
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.backends.synthesis.measurement import measure_module
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.options.option_groups import HardwareOptions
from perceptron_sim.simulation.core_simulator import CoreSimulator
from perceptron_sim.simulation.throughput import measure_samples_per_cycle

SHAPES = {
    "8 × s8, 16 bits": LearnerParameters.from_zero(Inputs(8, Format.parse("s8")), 16),
    "784 × u8, 24 bits": LearnerParameters.from_zero(Inputs(784, Format.parse("u8")), 24),
}
SMALL, WIDE = SHAPES
CASES = [
    (SMALL, "ecp5-25k", "parallel", None),
    (SMALL, "ecp5-25k", "pipelined", None),
    (SMALL, "ice40-hx8k", "parallel", None),
    (SMALL, "ice40-hx8k", "folded", 1),
    (WIDE, "ice40-hx8k", "folded", 1),
    (WIDE, "ecp5-25k", "folded", 8),
]
LAYERED_CASES = [
    ("ice40-hx8k", {"inputs": 4, "layers": 16}),
    ("ecp5-85k", {"inputs": 784, "layers": 64, "classes": 10}),
]
# The mistake rate, and whether learning is enabled.
LOADS = {
    "classifying only": (0.4, False),
    "learning, 5% mistakes": (0.05, True),
    "learning, 40% mistakes": (0.4, True),
}


def benchmark_learners() -> None:
    """Samples a second are the median routed clock rate times the simulated samples a cycle."""
    rates = " | ".join(f"M samples/s, {load}" for load in LOADS)
    print(f"| inputs, weights | chip | core | LUTs | cells | DSPs | RAMs | MHz | {rates} |")
    print("| --- " * (8 + len(LOADS)) + "|")
    parallel: dict[tuple[str, str, str], float] = {}
    for shape, target, name, lanes in CASES:
        verilog = to_verilog(learning_core(SHAPES[shape], name, lanes), "learner")
        size = measure_module(verilog, "learner", target)
        if size.fmax_mhz is None:
            raise SystemExit(f"{name}, {shape} does not fit {target}: {size.shortages}")
        speeds = []
        for load, (rate, learn) in LOADS.items():
            core = learning_core(SHAPES[shape], name, lanes)
            speed = size.fmax_mhz * measure_samples_per_cycle(core, rate, learn=learn)
            if name == "parallel":
                parallel[shape, target, load] = speed
            ratio = (
                f" ({speed / parallel[shape, target, load]:.2f} ×)" if name == "pipelined" else ""
            )
            speeds.append(f"{speed:.3g}{ratio}")
        label = f"{name}, lanes={lanes}" if lanes else name
        print(
            f"| {shape} | {target} | {label} | {size.luts} | {size.logic_cells} | {size.dsps} "
            f"| {size.rams} | {size.fmax_mhz:.1f} | {' | '.join(speeds)} |",
            flush=True,
        )


def benchmark_default_margin() -> None:
    """The pipelined core, as exported by default, on a stream with 5% of its labels flipped."""
    rng, count = np.random.default_rng(0), 20_000
    x = rng.normal(0, 32, (2 * count, 8)).round().clip(-128, 127).astype(np.int8)
    targets = (x @ rng.normal(size=8) > 0) ^ (rng.random(2 * count) < 0.05)
    print("| margin | weight bits | LUTs | cells | MHz | samples that update | M samples/s |")
    print("| --- " * 7 + "|")
    for label, margin in (("0", 0), ("default", None)):
        core = resolve_learner(
            None, HardwareOptions.from_keywords(inputs=8, core="pipelined", margin=margin)
        ).core
        size = measure_module(to_verilog(core, "learner"), "learner", "ecp5-25k")
        assert size.fmax_mhz
        simulator = CoreSimulator(core, x, targets.astype(np.uint8), epochs=1)
        simulator.run_samples(count)  # exclude the warm-up, in which every sample causes an update
        warmup_cycles, updates = simulator.cycles, simulator.run_samples(count).update.mean()
        print(
            f"| {label} | {core.parameters.weight_bits} | {size.luts} | {size.logic_cells} "
            f"| {size.fmax_mhz:.1f} | {updates:.0%} "
            f"| {size.fmax_mhz * count / (simulator.cycles - warmup_cycles):.3g} |",
            flush=True,
        )


def benchmark_hidden_layers(cases: Sequence[tuple[str, dict[str, int]]] = LAYERED_CASES) -> None:
    """The default learners with hidden layers, routed once, when every sample causes an update."""
    print("| network | chip | multipliers | LUTs | DSPs | RAMs | MHz | cycles | samples/s |")
    print("| --- " * 9 + "|")
    for target, options in cases:
        core = resolve_learner(None, HardwareOptions.from_keywords(**options)).core
        size = measure_module(to_verilog(core, "learner"), "learner", target, seeds=(1,))
        if size.fmax_mhz is None:
            raise SystemExit(f"{options} does not fit {target}: {size.shortages}")
        cycles = 1 / measure_samples_per_cycle(core, mistake_rate=1)
        print(
            f"| {options} | {target} | {core.multipliers} | {size.luts} | {size.dsps} "
            f"| {size.rams} | {size.fmax_mhz:.1f} | {cycles:.0f} "
            f"| {size.fmax_mhz * 1e6 / cycles:,.0f} |",
            flush=True,
        )


def main() -> None:
    import fixed_weights  # loads alkaid, which the learners' tables do not need

    benchmark_learners()
    print()
    benchmark_default_margin()
    print()
    benchmark_hidden_layers()
    print()
    fixed_weights.main()


if __name__ == "__main__":
    main()
