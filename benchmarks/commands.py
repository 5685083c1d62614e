"""Every command on a small and a large input, from the shell and from a running Python.

    python benchmarks/commands.py

Needs the ``bench`` extra. A time under a second is the better of two.
"""

import contextlib
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import perceptron_sim
from perceptron_sim.cli import cli

WEIGHTS = ",".join(map(str, np.random.default_rng(1).integers(-999, 999, 500)))
JOBS = {
    "demo": "demo",
    "gate: AND": "gate and",
    "gate: 16 inputs, every row": "gate --weights=9,8,7,6,5,4,3,2,1,-1,-2,-3,-4,-5,-6,-7",
    "gate: 500 × s8": f"gate --weights={WEIGHTS} --input-format=s8",
    "gate: a 32-bit adder in BENCH": "gate adder.bench",
    "train: AND": "train and",
    "train: XOR, a million epochs": "train xor --epochs=1000000",
    "train: small": "train small.csv -o small.json",
    "train: small, VCD and report": "train small.csv --vcd=small.vcd --report=small.html",
    "train: large, parallel": "train large.csv --epochs=20 -o large.json",
    "train: large, pipelined": "train large.csv --epochs=20 --core=pipelined",
    "train: large, folded, 4 lanes": "train large.csv --epochs=20 --lanes=4",
    "train: large, VCD of one epoch": "train large.csv --epochs=1 --vcd=large.vcd",
    "train: large, report of one epoch": "train large.csv --epochs=1 --report=large.html",
    "train: 3,000 inputs": "train wide.csv -o wide.json",
    "train: 7 classes": "train classes.csv --epochs=10 -o classes.json",
    "train: small, 64 hidden neurons": "train small.csv --hidden=64",
    "train: 7 classes, 512 hidden": "train classes.csv --hidden=512 --epochs=3 -o hidden.json",
    "predict: small": "predict small.json small.csv -o out.csv",
    "predict: large": "predict large.json large.csv -o out.csv",
    "predict: 3,000 inputs": "predict wide.json wide.csv -o out.csv",
    "predict: 7 classes, raw inputs": "predict classes.json classes.csv --input-format=UQ5.7",
    "predict: 7 classes, 512 hidden": "predict hidden.json classes.csv -o out.csv",
    "sweep: small": "sweep small.csv",
    "sweep: large": "sweep large.csv --epochs=20",
    "view: small, as a page": "view small.vcd -o page.html",
    "view: 40 cycles of the large VCD": "view large.vcd --cycles=150000:150040",
    "export: AND": "export and -o rtl",
    "export: 500 × s8": f"export --weights={WEIGHTS} --input-format=s8 -o rtl",
    "export: learner, 100 inputs": "export --learner --inputs=100 -o rtl",
    "export: learner, 3,000 inputs": "export wide.json --learner -o rtl",
    "export: the same, folded": "export wide.json --learner --lanes=16 -o rtl",
    "export: 7 classes on AXI4-Lite": "export classes.json --learner --bus=axi4-lite -o rtl",
    "verify: AND": "verify and",
    "verify: the large table's model": "verify large.json",
    "synth: AND": "synth and --target=ice40-hx8k",
    "synth: the large table's model": "synth large.json --target=ice40-hx8k",
}


def write_table(path: str, rows: int, columns: int, classes: int = 2) -> None:
    rng = np.random.default_rng(rows)
    x = rng.gamma(3, size=(rows, columns))
    scores = (x - 3) @ rng.normal(size=(columns, classes)) + rng.normal(size=(rows, classes))
    y = scores.argmax(axis=1)
    header = ",".join([*(f"c{i}" for i in range(columns)), "y"])
    np.savetxt(path, np.c_[x, y], "%.5g", ",", header=header, comments="")


def write_adder(path: str, bits: int) -> None:
    lines = ["INPUT(c0)", f"OUTPUT(c{bits})"]
    for i in range(bits):
        lines += [f"INPUT(a{i})", f"INPUT(b{i})", f"OUTPUT(s{i})", f"p{i} = XOR(a{i}, b{i})"]
        lines += [f"s{i} = XOR(p{i}, c{i})", f"g{i} = AND(a{i}, b{i})", f"t{i} = AND(p{i}, c{i})"]
        lines += [f"c{i + 1} = OR(g{i}, t{i})"]
    Path(path).write_text("\n".join(lines))


def measure_best_time(job: Callable[[], object]) -> float:
    def measure_time() -> float:
        start_time = perf_counter()
        job()
        return perf_counter() - start_time

    return min(first, measure_time()) if (first := measure_time()) < 1 else first


def run_command(arguments: list[str]) -> None:
    command = [sys.executable, "-m", "perceptron_sim", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def call_function(arguments: list[str]) -> None:
    context = cli.commands[arguments[0]].make_context(arguments[0], arguments[1:])
    keywords = {
        k: v for k, v in context.params.items() if context.get_parameter_source(k).name != "DEFAULT"
    }
    getattr(perceptron_sim, arguments[0])(**keywords)


def benchmark_wide_table() -> None:
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (60_000, 784), np.uint8)
    y = (x[:, :100] - 128.0) @ rng.normal(size=100) + rng.normal(0, 200, len(x)) > 0
    start_time, first = perf_counter(), []
    run = perceptron_sim.train(x, y, epochs=1, progress=lambda *_: first.append(perf_counter()))
    print(
        f"\n60,000 × 784 arrays on the {run.core} core: the first batch is checked after "
        f"{first[0] - start_time:.2f} s, an epoch simulates in {run.seconds.simulate:.2f} s, "
        f"and the whole call takes {perf_counter() - start_time:.2f} s."
    )


def benchmark_estimator() -> None:
    table = np.loadtxt("classes.csv", delimiter=",", skiprows=1)
    x, y, model = table[:, :-1], table[:, -1], perceptron_sim.CircuitClassifier(epochs=10)
    for name, job in ("fit", partial(model.fit, x, y)), ("predict", partial(model.predict, x)):
        print(f"| `CircuitClassifier.{name}`: 7 classes | | {measure_best_time(job):.2f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_table("small.csv", 300, 6)
        write_table("large.csv", 200_000, 20)
        write_table("wide.csv", 200, 3000)
        write_table("classes.csv", 50_000, 24, classes=7)
        write_adder("adder.bench", 32)
        print("The small table is 300 × 6, and the large one 200,000 × 20.")
        print("3,000 inputs have 200 rows, and 7 classes 50,000 × 24.\n")
        print("| job | command, s | function, s |\n| --- | --- | --- |")
        print(f"| `--help` | {measure_best_time(partial(run_command, ['--help'])):.2f} | |")
        for name, line in JOBS.items():
            times = [
                measure_best_time(partial(interface, line.split()))
                for interface in (run_command, call_function)
            ]
            print(f"| {name} | {times[0]:.2f} | {times[1]:.2f} |", flush=True)
        benchmark_estimator()
        benchmark_wide_table()
