"""How fast traces are written and read, beside Amaranth's simulator and Verilator.

    python benchmarks/waveforms.py

All three trace the same 8-input learner on the same samples, for 100,000 cycles.
"""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from amaranth.sim import Simulator

from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.options.option_groups import HardwareOptions

ROWS, EPOCHS = 1000, 100
TRAIN = ("train", "samples.csv", "--input-format", "s8", "--weight-bits", "16", "--no-shuffle")
TRAIN += ("--margin", "0")

DRIVER = """
#include <cstdio>
#include "Vlearner.h"
#include "verilated_vcd_c.h"

int main() {
    static uint64_t samples[ROWS][2];  // the packed inputs, then the target
    if (!fread(samples, sizeof samples, 1, fopen("samples.bin", "rb"))) return 1;
    Verilated::traceEverOn(true);
    Vlearner core;
    VerilatedVcdC vcd;
    core.trace(&vcd, 99);
    vcd.open("verilator.vcd");
    core.s_axis_tvalid = core.m_axis_tready = 1;
    for (uint64_t cycle = 0; cycle < ROWS * EPOCHS; cycle++) {
        core.s_axis_tdata = samples[cycle % ROWS][0];
        core.s_axis_tuser = samples[cycle % ROWS][1] | 2;
        core.s_axis_tlast = cycle % ROWS == ROWS - 1;
        for (int level = 0; level < 2; level++) {
            core.clk = level;
            core.eval();
            vcd.dump(10 * cycle + 5 * level);
        }
    }
    vcd.close();
    printf("%u\\n", core.mistakes);
}
"""


def time_command(*command):
    """Return the wall time and the standard output of ``command``."""
    start_time = perf_counter()
    completed = subprocess.run(command, check=True, capture_output=True, text=True)
    return perf_counter() - start_time, completed.stdout


def time_product_command(*arguments):
    """Return the median of three runs of a command, including start-up."""
    return sorted(
        time_command(sys.executable, "-m", "perceptron_sim", *arguments) for _ in range(3)
    )[1]


def build_learner():
    options = HardwareOptions.from_keywords(inputs=8, input_format="s8", weight_bits=16, margin=0)
    return resolve_learner(None, options).core


def run_amaranth(samples):
    core, mistakes = build_learner(), []

    async def feed(ctx):
        ctx.set(core.s_axis_tvalid, 1)
        ctx.set(core.m_axis_tready, 1)
        for row, (data, target) in [*enumerate(samples.tolist(), 1)] * EPOCHS:
            ctx.set(core.s_axis_tdata, data)
            ctx.set(core.s_axis_tuser, target | 2)
            ctx.set(core.s_axis_tlast, row == ROWS)
            await ctx.tick()
        mistakes.append(ctx.get(core.mistakes))

    start_time = perf_counter()
    simulator = Simulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(feed)
    with simulator.write_vcd("amaranth.vcd"):
        simulator.run()
    return perf_counter() - start_time, mistakes[0]


def run_verilator(samples):
    samples.tofile("samples.bin")
    Path("learner.v").write_text(to_verilog(build_learner(), "learner"))
    Path("main.cpp").write_text(f"#define ROWS {ROWS}\n#define EPOCHS {EPOCHS}\n{DRIVER}")
    options = ("--cc", "--exe", "--build", "-j", "0", "--trace", "-Wno-fatal")
    build, _ = time_command(
        "verilator", *options, "--top-module", "learner", "learner.v", "main.cpp"
    )
    run, mistakes = time_command("obj_dir/Vlearner")
    return build + run, int(mistakes)


def format_file_size(name):
    return f"{Path(name).stat().st_size / 1e6:.1f} MB"


def write_traces():
    rng = np.random.default_rng(0)
    codes = rng.integers(-128, 128, (ROWS, 8), dtype=np.int8)
    targets = (codes.sum(axis=1) > 0) ^ (rng.random(ROWS) < 0.1)
    table, header = np.column_stack([codes, targets]), "x1,x2,x3,x4,x5,x6,x7,x8,y"
    np.savetxt("samples.csv", table, "%d", ",", header=header, comments="")
    samples = np.column_stack([codes.view("<u8"), targets.astype("<u8")])

    seconds, output_text = time_product_command(
        *TRAIN, "--epochs", str(EPOCHS), "--vcd", "ours.vcd", "--json"
    )
    print("| 100,000 cycles to a VCD | seconds | times ours | file |\n| --- | --- | --- | --- |")
    print(
        f"| `train --vcd`, the whole command | {seconds:.2f} | 1 | {format_file_size('ours.vcd')} |"
    )
    version = time_command("verilator", "--version")[1].split()[1]
    peers = {
        run_amaranth: "Amaranth's simulator",
        run_verilator: f"Verilator {version}, build and run",
    }
    for peer, name in peers.items():
        peer_seconds, mistakes = peer(samples)
        if mistakes != json.loads(output_text)["mistakes"]:
            sys.exit(f"{name} made {mistakes} mistakes, so it did not do the same run")
        size = format_file_size(f"{peer.__name__.removeprefix('run_')}.vcd")
        print(f"| {name} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} | {size} |")


def read_traces():
    epochs = str(EPOCHS * 10**8 // Path("ours.vcd").stat().st_size + 1)
    time_command(
        sys.executable, "-m", "perceptron_sim", *TRAIN, "--epochs", epochs, "--vcd", "long.vcd"
    )
    print("\n| command | seconds | file |\n| --- | --- | --- |")
    for arguments, file in [
        (("view", "long.vcd", "--cycles", "50000:50020"), "long.vcd"),
        (("view", "verilator.vcd", "--cycles", "50000:50020"), "verilator.vcd"),
        (("view", "long.vcd"), "long.vcd"),
        (("view", "long.vcd", "-o", "long.html"), "long.html"),
    ]:
        print(
            f"| `{' '.join(arguments)}` | {time_product_command(*arguments)[0]:.2f} "
            f"| {format_file_size(file)} |"
        )
    seconds, _ = time_product_command(*TRAIN, "--epochs", "1000", "--report", "report.html")
    print(
        f"| `train --report`, a million cycles | {seconds:.2f} "
        f"| {format_file_size('report.html')} |"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as directory, chdir(directory):
        write_traces()
        read_traces()
