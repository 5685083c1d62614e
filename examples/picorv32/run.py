"""A PicoRV32 runs main.c, which trains a core on iris through the driver that `export` writes.

    python examples/picorv32/run.py [--bus wishbone] [--core folded] [--epochs N] [--output DIR]

It needs Icarus Verilog, riscv64-unknown-elf-gcc, and `pip install pythondata-cpu-picorv32`.
"""

import argparse
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pythondata_cpu_picorv32

from perceptron_sim import export, train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.model.software_learners import IntegerLearner
from perceptron_sim.options.option_groups import HardwareOptions

HERE = Path(__file__).resolve().parent
IRIS = HERE.parent / "iris.csv"


def load_shuffled_rows(encoding):
    """Return each row's input codes and class index."""
    table = np.loadtxt(IRIS, str, delimiter=",", skiprows=1)
    np.random.default_rng(0).shuffle(table)
    codes = encoding.encode(load_unlabelled_array(table[:, :-1].astype(float))).codes
    return codes.tolist(), [encoding.classes.index(name) for name in table[:, -1]]


def compile_program(directory, codes, species, epochs):
    """Write program.hex, the contents of the RAM."""
    c_array = str.maketrans("[]", "{}")
    (directory / "rows.h").write_text(
        f"#define ROWS {len(codes)}\n#define EPOCHS {epochs}\n"
        f"static const int32_t codes[ROWS][IRIS_INPUTS] = {str(codes).translate(c_array)};\n"
        f"static const uint8_t species[ROWS] = {str(species).translate(c_array)};\n"
    )
    flags = "-march=rv32i -mabi=ilp32 -std=c99 -O2 -Wall -Wextra -ffreestanding -nostdlib -I."
    link = ["-T", HERE / "link.ld", "-Wl,--no-warn-rwx-segments", "-lgcc", "-o", "program.elf"]
    run_tool(
        directory,
        "riscv64-unknown-elf-gcc",
        *flags.split(),
        HERE / "start.S",
        HERE / "main.c",
        *link,
    )
    run_tool(directory, "riscv64-unknown-elf-objcopy", "-O", "binary", "program.elf", "program.bin")
    ram = (directory / "program.bin").read_bytes().ljust(16 * 1024, b"\0")
    words = struct.iter_unpack("<I", ram)
    (directory / "program.hex").write_text("".join(f"{word:08x}\n" for (word,) in words))


def simulate(directory, bus):
    """Return the lines that the program prints, followed by the cycle count."""
    sources = HERE / "system.v", pythondata_cpu_picorv32.data_file("picorv32.v"), "iris.v"
    defines = ["-DWISHBONE"] if bus == "wishbone" else []
    run_tool(directory, "iverilog", *defines, "-s", "system", "-o", "system.vvp", *sources)
    return run_tool(directory, "vvp", "system.vvp").splitlines()


def iter_expected_lines(parameters, codes, species, epochs):
    """Yield the lines that main.c must print, according to the integer model."""
    model, rows = IntegerLearner(parameters), list(zip(codes, species, strict=True))
    for _ in range(epochs):
        yield "learning: " + "".join(str(model.run_step(x, target)[1]) for x, target in rows)
    yield f"mistakes: {model.mistakes}"
    yield f"updates: {model.updates}"
    for weights in model.rows.tolist():
        yield "weights: " + " ".join(map(str, weights))
    yield f"right: {sum(model.run_step(x, 0, learn=False)[1] == target for x, target in rows)}"


def run_tool(directory, *command):
    try:
        return subprocess.check_output(command, cwd=directory, text=True)
    except FileNotFoundError:
        sys.exit(f"this example needs {command[0]}, which is not on the PATH")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bus", choices=["axi4-lite", "wishbone"], default="axi4-lite")
    parser.add_argument("--core", choices=["parallel", "pipelined", "folded"], default="parallel")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--output", type=Path, default=Path("build/picorv32"))
    options = parser.parse_args(arguments)

    # This run only chooses the scaling and the margin. The chip starts from zero weights.
    trained = train(IRIS, epochs=1)
    core_options = {"from_zero": True, "core": options.core}
    export(
        trained, learner=True, bus=options.bus, name="iris", output=options.output, **core_options
    )
    learner = resolve_learner(trained, HardwareOptions.from_keywords(**core_options))
    codes, species = load_shuffled_rows(learner.encoding)

    compile_program(options.output, codes, species, options.epochs)
    *printed, cycles = simulate(options.output, options.bus)
    print(*printed, cycles, sep="\n")
    if printed != list(
        iter_expected_lines(learner.setup.parameters, codes, species, options.epochs)
    ):
        sys.exit("The processor's results differ from the integer model's.")
    print("Every result, counter and weight equals the integer model's.")


if __name__ == "__main__":
    main()
