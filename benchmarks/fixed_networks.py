# amaranth: UnusedElaboratable=no
"""Area, clock rate and proof time of ReLU networks with fixed weights, beside alkaid.

Run: python benchmarks/fixed_networks.py MODEL.json... (needs the ``bench`` extra and Icarus; takes
minutes for each model). The models are stacks of dense ReLU layers, as ``convert`` saves them.
"""

import argparse
import os
import tempfile
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from alkaid.codegen.rtl import RTLModel
from alkaid.trace import FVArray, FVArrayInput, HWConfig, trace
from alkaid.trace.ops import quantize, relu
from fixed_weights import check_peer_verilog

from perceptron_hdl import Network, Range
from perceptron_hdl.circuit import Argmax, Circuit, Clip, Node, Requantize, Sum
from perceptron_hdl.network import EXPORT_EFFORT
from perceptron_sim import load, verify
from perceptron_sim.backends.synthesis.measurement import measure_module
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.model.model import Model

AREA_TARGET, CLOCK_TARGET = "ice40-hx8k", "ecp5-25k"
# alkaid's solver options, and whether to fuse three-operand adders.
ALKAID_SETTINGS: list[tuple[dict[str, Any], bool]] = [
    ({}, False),
    ({}, True),
    ({"hard_dc": 2}, False),
]


def trace_sums(nodes: Sequence[Sum], signals: dict[str, Any], x: Any) -> list[Any]:
    """Trace ``nodes`` as one matrix product, so that alkaid can share subexpressions."""
    inputs = [*dict.fromkeys(name for node in nodes for name in node.inputs)]
    matrix = np.zeros((len(inputs), len(nodes)))
    for column, node in enumerate(nodes):
        matrix[[*map(inputs.index, node.inputs)], column] = node.weights
    operands = FVArray(np.array([signals[name] for name in inputs]), x.solver_options)
    return [*(operands @ matrix + np.array([node.bias for node in nodes], float))]


def trace_argmax(entries: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Trace alkaid's comparator tree in index order, so that the lowest index wins a tie."""
    if len(entries) == 1:
        return entries[0]
    middle = len(entries) // 2
    (index, value), (other_index, other) = map(trace_argmax, (entries[:middle], entries[middle:]))
    keeps_lead = value >= other
    return keeps_lead.msb_mux(index, other_index), keeps_lead.msb_mux(value, other)


def trace_node(node: Node, signals: dict[str, Any], circuit: Circuit, x: Any) -> Any:
    """Trace an activation or an argmax. Saturation that the ranges rule out is omitted."""
    operands = FVArray(np.array([signals[name] for name in node.inputs]), x.solver_options)
    input_range, output_range = circuit.ranges[node.inputs[0]], circuit.ranges[node.name]
    match node:
        case Argmax():
            return trace_argmax([*enumerate(operands)])[0]
        case Clip() if input_range == output_range:
            return operands[0]
        case Clip(low=0, high=None):
            return relu(operands)[0]
        case Requantize():
            shifted, shape = node.compute_shifted_range(input_range), output_range.shape
            operands *= 2.0**-node.shift
            if shifted.low < 0 and node.low == 0:
                operands, shifted = relu(operands), shifted.clip_to(0, None)
            mode = "WRAP" if shifted == output_range else "SAT"
            if shifted.clip_to(*astuple(Range.from_shape(shape))) != output_range:
                operands, mode = np.floor(operands), "WRAP"  # the limits are not those of a format
                if shifted.low < node.low:
                    operands = np.maximum(operands, node.low)
                if shifted.high > node.high:
                    operands = np.minimum(operands, node.high)
            return quantize(operands, shape.signed, shape.width - shape.signed, 0, mode, "TRN")[0]
        case _:
            raise SystemExit(f"node {node.name!r} is not part of a dense ReLU network")


def generate_alkaid_verilog(model: Model, options: dict[str, Any], fuse: bool) -> str:
    circuit, number_format = model.circuit, model.circuit.format
    x = FVArrayInput(len(circuit.inputs), HWConfig(1, 1, -1), solver_options=options)
    codes = x.quantize(number_format.signed, number_format.width - number_format.signed, 0)
    signals = dict(zip(circuit.inputs, codes, strict=True))
    for layer in model.layers:
        names = [*model.get_layer_signals(layer.name).flat]
        nodes = [circuit.nodes_by_name[name] for name in names if name not in signals]
        if sums := [node for node in nodes if type(node) is Sum]:
            signals |= zip((node.name for node in sums), trace_sums(sums, signals, x), strict=True)
        else:
            signals |= {node.name: trace_node(node, signals, circuit, x) for node in nodes}
    logic = trace(x, FVArray(np.array([signals[name] for name in circuit.drivers])))
    with tempfile.TemporaryDirectory() as directory:
        RTLModel(logic, directory, "neuron", ternary_fuse=fuse).write()
        return "".join(path.read_text() for path in sorted(Path(directory).glob("src/**/*.v")))


def count_alkaid_cells(model: Model) -> int:
    """Return the logic cells of alkaid's smallest circuit. Each must pass our testbench."""
    texts = {generate_alkaid_verilog(model, *settings) for settings in ALKAID_SETTINGS}
    for text in texts:
        check_peer_verilog(text, model.circuit, 0)
    return min(measure_module(x, "neuron", AREA_TARGET, seeds=()).logic_cells for x in texts)


def export_circuit(circuit: Circuit, pipeline: int = 0) -> str:
    return to_verilog(Network(circuit, pipeline=pipeline, effort=EXPORT_EFFORT), "network")


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished child processes."""
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="the model files")
    parser.add_argument("--pipeline", type=int, help="the latency for the clock rate and the proof")
    arguments = parser.parse_args()
    print(
        "| model | LUTs | cells | alkaid's cells | ratio | export, s | pipelined MHz "
        "| `verify`, s |"
    )
    print("| --- " * 8 + "|")
    for path in arguments.models:
        model, start = load(path).model, get_cpu_seconds()
        verilog = export_circuit(model.circuit)
        export_seconds = get_cpu_seconds() - start
        area = measure_module(verilog, "network", AREA_TARGET, seeds=())
        clock_text = ""
        if arguments.pipeline:
            pipelined = export_circuit(model.circuit, arguments.pipeline)
            clock = measure_module(pipelined, "network", CLOCK_TARGET, seeds=(1,))
            clock_text = f"{clock.fmax_mhz:.0f}" if clock.fits else "does not fit"
        peer_cells, start = count_alkaid_cells(model), get_cpu_seconds()
        if (result := verify(path, pipeline=arguments.pipeline)).result != "proved":
            raise SystemExit(f"{path} was not proved: {result.reason}")
        print(
            f"| {path.stem} | {area.luts:,} | {area.logic_cells:,} | {peer_cells:,} "
            f"| {area.logic_cells / peer_cells:.2f} | {export_seconds:.1f} "
            f"| {clock_text} | {get_cpu_seconds() - start:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
