# amaranth: UnusedElaboratable=no
"""Neurons, depth and time for mapped logic, and how fast the multiplier's network simulates.

Run: python benchmarks/mapping.py DIRECTORY (needs Verilator and g++; takes about four minutes).

DIRECTORY holds ISCAS circuits as NAME.aig or NAME.bench, with their flip-flops cut into inputs and
outputs. Times are CPU seconds. Each covers reading, mapping and proving one circuit.
Sizes are neurons / depth.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from string import Template
from time import process_time

import generated_logic as generated
import numpy as np
from amaranth.hdl import Cat, Signal
from peers import VERILATOR_BUILD

from perceptron_hdl import Circuit, Network
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.frontends.design import resolve_design
from perceptron_sim.logic.mapping import map_logic
from perceptron_sim.options.option_groups import CircuitOptions
from perceptron_sim.simulation.engine import InputFeed, SignalTap, SimulationBench, create_engine
from perceptron_sim.simulation.fixed_circuit import simulate_circuit

# Neurons and depth, as published with threABC by Lee and Jiang.
THREABC = {
    "c6288": (1102, 29),
    "c7552": (713, 10),
    "s13207": (1049, 8),
    "s15850": (1356, 10),
    "s35932": (4299, 5),
    "s38417": (4220, 8),
}
HELD_OUT = ("c432", "c880")
OBJECTIVES = ("neurons", "depth")
OBJECTIVE_TITLES = ("default", "seconds", "`--objective depth`", "seconds")
ROWS = 1 << 21

LOOP = Template("""
#include <cstdint>
#include <cstdio>
#include <ctime>
#include "Vnetwork.h"
static uint8_t x[$rows][$inputs], y[$rows][$outputs];

int main() {
    if (!fread(x, sizeof x, 1, fopen("x.bin", "rb"))) return 1;
    Vnetwork top;
    double best = 1e9;
    for (int run = 0; run < 3; run++) {
        clock_t start_time = clock();
        for (int row = 0; row < $rows; row++) {
            $drive
            top.eval();
            $record
        }
        double seconds = double(clock() - start_time) / CLOCKS_PER_SEC;
        if (seconds < best) best = seconds;
    }
    fwrite(y, sizeof y, 1, fopen("y.bin", "wb"));
    printf("%f\\n", best);
}
""")


def measure_cpu_time(function, *args):
    start_time = process_time()
    return function(*args), process_time() - start_time


def print_row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def format_size(neuron_count: int, depth: int) -> str:
    return f"{neuron_count:,} / {depth}"


def measure_objectives(build_circuit: Callable[[str], Circuit]) -> tuple[list[Circuit], list[str]]:
    """Call ``build_circuit`` with each objective. Return the circuits and their table cells."""
    circuits, cells = [], []
    for objective in OBJECTIVES:
        circuit, seconds = measure_cpu_time(build_circuit, objective)
        circuits.append(circuit)
        cells += [format_size(len(circuit.neurons), circuit.depth), f"{seconds:.1f}"]
    return circuits, cells


def read_circuit(path: Path, objective: str) -> Circuit:
    return resolve_design(path, CircuitOptions(objective=objective)).model.circuit


def benchmark_published_circuits(directory: Path) -> dict[str, list[Circuit]]:
    print_header("circuit", "threABC", *OBJECTIVE_TITLES)
    results = {}
    for name in (*THREABC, *HELD_OUT):
        path = next(directory.glob(f"{name}.*"))
        results[name], cells = measure_objectives(partial(read_circuit, path))
        print_row(name, format_size(*THREABC[name]) if name in THREABC else "", *cells)
    print()
    for index, objective in enumerate(OBJECTIVES):
        ratios = [
            (len(results[name][index].neurons) / neuron_count, results[name][index].depth / depth)
            for name, (neuron_count, depth) in THREABC.items()
        ]
        neuron_ratio, depth_ratio = map(geometric_mean, zip(*ratios, strict=True))
        print(
            f"{objective}: {neuron_ratio:.3f} of threABC's neurons, {depth_ratio:.3f} of its depth"
        )
    print()
    return results


def benchmark_generated_circuits() -> None:
    print_header("logic", "two-input gates", *OBJECTIVE_TITLES)
    for name, aig in {
        "32-bit Kogge-Stone adder": generated.build_adder(32, generated.add_kogge_stone),
        "parity of 64": generated.build_parity(64),
        "32-bit rotator": generated.build_rotator(5),
        "16-bit ALU": generated.build_alu(16),
        "64-input priority encoder": generated.build_priority_encoder(6),
        "CRC-16 of 16 bits": generated.build_crc(16),
        "sorter of four 6-bit words": generated.build_sorter(4, 6),
        "random PLA of 24 inputs": generated.build_random_pla(24, 8, 100),
        "6-bit multiplier": generated.build_multiplier(6),
        "6-bit divider": generated.build_divider(6),
        "random table of 10 inputs": generated.build_random_table(10, 1),
    }.items():
        _, cells = measure_objectives(
            lambda objective, aig=aig: map_logic(aig, objective=objective)
        )
        print_row(name, len(aig.gates), *cells)
    print()


def rename_ports(circuit: Circuit) -> Circuit:
    """Rename the ports to x0, x1, … and y0, y1, …, which are valid C++ identifiers."""
    names = {name: f"x{i}" for i, name in enumerate(circuit.inputs)}
    names |= {node.name: f"h{i}" for i, node in enumerate(circuit.nodes)}
    nodes = (
        replace(node, name=names[node.name], inputs=tuple(map(names.get, node.inputs)))
        for node in circuit.nodes
    )
    outputs = ((f"y{i}", names[driver]) for i, driver in enumerate(circuit.drivers))
    return Circuit(tuple(map(names.get, circuit.inputs)), tuple(nodes), tuple(outputs))


def run_verilator(circuit: Circuit, rows: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Simulate the exported Verilog. Return the outputs, the build time and the run time."""
    circuit = rename_ports(circuit)
    outputs = [name for name, _ in circuit.outputs]
    loop = LOOP.substitute(
        rows=len(rows),
        inputs=len(circuit.inputs),
        outputs=len(outputs),
        drive=" ".join(f"top.{name} = x[row][{i}];" for i, name in enumerate(circuit.inputs)),
        record=" ".join(f"y[row][{i}] = top.{name};" for i, name in enumerate(outputs)),
    )
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "network.v").write_text(to_verilog(Network(circuit), "network"))
        Path(directory, "loop.cc").write_text(loop)
        rows.tofile(Path(directory, "x.bin"))
        start_time = os.times().children_user
        command = [*VERILATOR_BUILD, "-o", "../loop", "network.v", "loop.cc"]
        subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        build_seconds = os.times().children_user - start_time
        seconds = float(subprocess.check_output([Path(directory, "loop")], cwd=directory))
        return (
            np.fromfile(Path(directory, "y.bin"), np.uint8).reshape(len(rows), -1),
            build_seconds,
            seconds,
        )


def benchmark_simulation(circuit: Circuit) -> None:
    """Both sides read a byte for each input from memory, and write a byte for each output."""
    rows = np.random.default_rng(0).integers(0, 2, (ROWS, len(circuit.inputs)), np.uint8)
    peer_outputs, peer_startup_seconds, peer_seconds = run_verilator(circuit, rows)

    def build_engine():
        network = Network(circuit)
        wires = Cat(Cat(x, Signal(7)) for x in network.x)
        return create_engine(
            SimulationBench(network, [InputFeed(wires)], [SignalTap(network.outputs)])
        )

    simulator, startup_seconds = measure_cpu_time(build_engine)
    runs = (measure_cpu_time(simulator.run, [rows], [ROWS], ROWS) for _ in range(3))
    batch, run_seconds = min(runs, key=lambda run: run[1])
    if not np.array_equal(np.transpose(batch.records[0]), peer_outputs):
        raise SystemExit("Verilator and the engine disagree")
    checked_seconds = measure_cpu_time(simulate_circuit, circuit, rows)[1] - startup_seconds

    print("| c6288 | seconds to start | million rows a second | times Verilator |")
    print("| --- " * 4 + "|")
    for name, startup, run in (
        ("Verilator", peer_startup_seconds, peer_seconds),
        ("the engine", startup_seconds, run_seconds),
        (
            "the engine, with each row checked against the integer model",
            startup_seconds,
            checked_seconds,
        ),
    ):
        print(f"| {name} | {startup:.1f} | {ROWS / run / 1e6:.1f} | {peer_seconds / run:.1f} |")


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    circuits = benchmark_published_circuits(Path(sys.argv[1]))
    benchmark_generated_circuits()
    benchmark_simulation(circuits["c6288"][0])


if __name__ == "__main__":
    main()
