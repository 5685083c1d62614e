# amaranth: UnusedElaboratable=no
"""Area and clock rate of fixed-weight neurons on iCE40 HX8K, beside alkaid.

Run: python benchmarks/fixed_weights.py (needs the ``bench`` extra and Icarus; takes minutes).
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from alkaid.codegen.rtl import RTLModel
from alkaid.trace import FVArrayInput, HWConfig, to_pipeline, trace

from perceptron_hdl import Format, Gate, GateParameters, Inputs
from perceptron_hdl.circuit import Circuit
from perceptron_hdl.network import EXPORT_EFFORT
from perceptron_sim.backends.synthesis.measurement import Measurement, measure_module
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.backends.verilog.verilog_testbench import render_testbench_files

TARGET = "ice40-hx8k"
# Inputs, their format, weight bits, the weights' seed, and latencies in cycles.
CASES = [
    (16, "u4", 6, 0, (0, 2)),
    (64, "u5", 8, 0, (0, 2, 4)),
    (32, "u1", 6, 0, (0, 2)),
    (16, "s8", 8, 1, (0,)),
    (32, "s4", 12, 2, (0,)),
]


def generate_neuron(count: int, input_format: str, weight_bits: int, seed: int) -> Circuit:
    """Random weights, with the threshold in the middle of the sum's range."""
    number_format, half = Format.parse(input_format), 2 ** (weight_bits - 1)
    weights = tuple(np.random.default_rng(seed).integers(-half, half, count).tolist())
    bias = -(sum(weights) * (number_format.code_range.low + number_format.code_range.high) // 2)
    return GateParameters(Inputs(count, number_format), weights, bias)


def iter_alkaid_settings(gate: Circuit) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yield alkaid's solver options, and whether to fuse three-operand adders."""
    solver: list[dict[str, Any]] = [{}, {"hard_dc": 0}]
    if gate.format.width == 1:
        solver = [{"binary_lut_width": 4}, {"binary_lut_width": 6}, {"binary_lut": False}]
    return ((options, fuse) for options in solver for fuse in (False, True))


def generate_alkaid_verilog(
    gate: Circuit, latency: int, options: dict[str, Any], fuse: bool
) -> str:
    number_format, (node,) = gate.format, gate.neurons
    x = FVArrayInput(len(gate.inputs), HWConfig(1, 1, -1), solver_options=options)
    codes = x.quantize(number_format.signed, number_format.width - number_format.signed, 0)
    logic = trace(x, codes @ np.array(node.weights, float)[:, None] + node.bias > 0)
    if latency:
        logic = to_pipeline(logic, latency + 1, reg_inp=False, reg_out=False, verbose=False)
    with tempfile.TemporaryDirectory() as directory:
        RTLModel(logic, directory, "neuron", ternary_fuse=fuse).write()
        return "".join(path.read_text() for path in sorted(Path(directory).glob("src/**/*.v")))


def check_peer_verilog(text: str, gate: Circuit, latency: int) -> None:
    """Exit unless alkaid's Verilog passes the testbench that ``export`` writes for ``gate``."""
    x = [f"x{number}" for number in range(len(gate.inputs), 0, -1)]
    ports = "".join(f"input [{gate.format.width - 1}:0] {name}, " for name in x)
    clock, clocked = ("input clk, ", ".clk(clk), ") if latency else ("", "")
    (output_shape,) = gate.output_shapes
    adapter = (
        f"module peer({clock}{ports}output [{output_shape.width - 1}:0] y);\n"
        f"neuron_wrapper n({clocked}.model_inp({{{', '.join(x)}}}), .model_out(y));\nendmodule\n"
    )
    testbench, vectors = render_testbench_files(Gate(gate, pipeline=latency), "peer")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "peer.v").write_text(text + adapter + testbench)
        Path(directory, "peer_tb.hex").write_text(vectors)
        subprocess.run(["iverilog", "-g2012", "-s", "peer_tb", "peer.v"], cwd=directory, check=True)
        run = subprocess.run(
            ["vvp", "a.out"], cwd=directory, capture_output=True, text=True, check=False
        )
    if not run.stdout.startswith("PASS"):
        raise SystemExit(f"alkaid's circuit differs at latency {latency}: {run.stdout}")


def measure_implementations(
    gate: Circuit, latency: int
) -> tuple[Measurement, Measurement, Measurement]:
    """Measure the exported circuit, alkaid's smallest circuit and alkaid's fastest circuit."""
    texts = {
        generate_alkaid_verilog(gate, latency, *setting) for setting in iter_alkaid_settings(gate)
    }
    for text in texts:
        check_peer_verilog(text, gate, latency)
    verilog = to_verilog(Gate(gate, pipeline=latency, effort=EXPORT_EFFORT), "neuron")
    measurement, *results = (
        measure_module(text, "neuron", TARGET) for text in (verilog, *sorted(texts))
    )
    return (
        measurement,
        min(results, key=lambda r: r.logic_cells),
        max(results, key=lambda r: r.fmax_mhz or 0),
    )


def format_measurement(result: Measurement) -> str:
    return f"{result.logic_cells} | {result.fmax_mhz:.0f}"


def main() -> None:
    """A row wins on both if no setting of alkaid's has as few cells, or as high a clock rate."""
    print(
        "| inputs | weight bits | latency | cells | MHz | alkaid's smallest: cells "
        "| MHz | its fastest: cells | MHz | cell ratio | wins on both |"
    )
    print("| --- " * 11 + "|")
    for count, input_format, weight_bits, seed, latencies in CASES:
        gate = generate_neuron(count, input_format, weight_bits, seed)
        for latency in latencies:
            measurement, smallest, fastest = measure_implementations(gate, latency)
            wins = measurement.logic_cells < smallest.logic_cells and (
                measurement.fmax_mhz or 0
            ) > (fastest.fmax_mhz or 0)
            ratio = measurement.logic_cells / smallest.logic_cells
            print(
                f"| {count} × {input_format} | {weight_bits} | {latency} "
                f"| {format_measurement(measurement)} "
                f"| {format_measurement(smallest)} | {format_measurement(fastest)} | {ratio:.2f} "
                f"| {'yes' if wins else 'no'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
