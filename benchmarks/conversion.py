"""Converts each network in a directory with the defaults, and scores it on rows it never saw.

The directory holds ``digits_*.onnx``, for scikit-learn's digits, of which every third row is new,
and ``jets_*.onnx`` with ``jets.npz``, which holds ``x_train``, ``y_train``, ``x_test`` and
``y_test``. Time and memory are those of the whole command, which reads a CSV file. With
``--icarus``, the exported Verilog also runs its testbench against the integer model.

Run: python benchmarks/conversion.py MODELS_DIRECTORY [--icarus] [--only digits_mlp]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_digits

from perceptron_sim import export, load, predict
from perceptron_sim.frontends.networks.convert_result import summarize_layers
from perceptron_sim.frontends.networks.onnx_file import load_onnx_model
from perceptron_sim.frontends.networks.onnx_import import import_onnx_model


def load_rows(model_path: Path) -> list[np.ndarray]:
    """Return the training rows and labels, then the test rows and labels, for a network."""
    if model_path.name.startswith("jets"):
        jets = np.load(model_path.with_name("jets.npz"))
        return [jets[name] for name in ("x_train", "y_train", "x_test", "y_test")]
    x, y = load_digits(return_X_y=True)
    is_test = np.arange(len(x)) % 3 == 0
    return [x[~is_test], y[~is_test], x[is_test], y[is_test]]


def measure_command(*arguments: str | Path) -> tuple[float, float]:
    """Run perceptron-sim, and return its CPU time in seconds and its peak memory in MB (Linux)."""
    command = [sys.executable, "-m", "perceptron_sim", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_testbench(design: Path) -> str:
    """Export ``design``, and return the verdict of its testbench in Icarus Verilog."""
    export(design, name="net", output=design.parent)
    subprocess.run(
        ["iverilog", "-o", "net.vvp", "net.v", "net_tb.v"], cwd=design.parent, check=True
    )
    return subprocess.check_output(["vvp", "net.vvp"], cwd=design.parent, text=True).strip()


def benchmark_network(model_path: Path, directory: Path, runs_icarus: bool) -> list[str]:
    """Return the cells of the table's row for one network."""
    x_train, y_train, x_test, y_test = load_rows(model_path)
    data, design = directory / "data.csv", directory / "model.json"
    np.savetxt(data, np.c_[x_train, y_train], "%.7g", ",")
    seconds, megabytes = measure_command("convert", model_path, data, "-o", design)
    expected = import_onnx_model(load_onnx_model(model_path)[0]).predict_indices(x_test * 1.0)
    actual = np.array(predict(design, x_test).outputs)
    weight_bits = [layer.weight_bits for layer in summarize_layers(load(design).model)]
    return [
        model_path.stem,
        f"{min(filter(None, weight_bits))}–{max(filter(None, weight_bits))}",
        *(
            f"{np.mean(a == b):.1%}"
            for a, b in [(actual, expected), (actual, y_test), (expected, y_test)]
        ),
        f"{seconds:.1f}",
        f"{megabytes:.0f}",
        run_testbench(design) if runs_icarus else "not run",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--icarus", action="store_true", help="also simulate the Verilog")
    parser.add_argument("--only", default="*", help="a pattern for the networks' names")
    arguments = parser.parse_args()
    print("| network | weight bits | agreement | accuracy | source | CPU s | MB | Icarus |")
    print("| --- " * 8 + "|")
    for model_path in sorted(arguments.directory.glob(f"{arguments.only}.onnx")):
        with TemporaryDirectory() as directory:
            cells = benchmark_network(model_path, Path(directory), arguments.icarus)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
