# amaranth: UnusedElaboratable=no
"""Accuracy, area and time of ``convert --max-loss``, beside uniform widths built by alkaid.

The directory holds ``digits_mlp.onnx``, ``jets_mlp.onnx`` and ``jets.npz``, as conversion.py
describes. The baseline keeps the source's weights, with one width for all weights and one for all
signals: the cheapest pair that loses at most as much on the test rows themselves.

Run: python benchmarks/network_compression.py MODELS_DIRECTORY [--only digits_mlp] [--alkaid]
"""

import argparse
from fractions import Fraction
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from conversion import load_rows, measure_command

from perceptron_hdl import Format, Inputs, Network
from perceptron_hdl.network import EXPORT_EFFORT
from perceptron_sim import load, predict
from perceptron_sim.backends.synthesis.measurement import Measurement, measure_module
from perceptron_sim.backends.verilog.verilog_conversion import to_verilog
from perceptron_sim.frontends.networks.onnx_file import load_onnx_model
from perceptron_sim.frontends.networks.onnx_import import import_onnx_model
from perceptron_sim.model.evaluation import evaluate_circuit
from perceptron_sim.model.layers import ArgmaxLayer, DenseLayer, RequantizeLayer
from perceptron_sim.model.model import Model

TARGET = "ice40-hx8k"
MAX_LOSS = 1
WIDTHS = range(2, 9)

type Stack = list[tuple[np.ndarray, np.ndarray]]


def fit_step(values: np.ndarray, low: int, high: int, is_power_of_two: bool = False) -> float:
    """Return the step with the least squared error for codes from ``low`` to ``high``."""
    steps = abs(values).max() / high * np.geomspace(0.1, 2, 40)
    steps = np.unique(2 ** np.rint(np.log2(steps))) if is_power_of_two else steps
    return min(steps, key=lambda s: ((np.rint(values / s).clip(low, high) * s - values) ** 2).sum())


def quantize_uniformly(
    stack: Stack, rows: np.ndarray, weight_bits: int, signal_bits: int
) -> tuple[Model, float]:
    """Return the model of ``stack`` with uniform widths, and the step of its input codes."""
    is_whole = (rows == np.rint(rows)).all() and rows.min() >= 0
    width = int(rows.max()).bit_length() if is_whole else signal_bits
    code_format = Format(not is_whole, width, 0)
    low, high = code_format.code_range.low, code_format.code_range.high
    step = input_step = 1.0 if is_whole else fit_step(rows, low, high)
    model = Model.from_inputs(Inputs(rows.shape[1], code_format))
    values, codes = rows, np.rint(rows / step).clip(low, high)
    max_weight, max_code = 2 ** (weight_bits - 1) - 1, 2**signal_bits - 1
    if is_whole and signal_bits < width:
        step = fit_step(rows, 0, max_code, is_power_of_two=True)
        shift, codes = int(np.log2(step)), (rows // step).clip(0, max_code)
        model = model.append_layers(RequantizeLayer("narrow", (shift,), (0,), (max_code,)))
    for number, (weights, biases) in enumerate(stack, 1):
        weight_step = fit_step(weights, -max_weight - 1, max_weight)
        matrix = np.rint(weights / weight_step).clip(-max_weight - 1, max_weight).astype(int)
        values, sums, step = values @ weights.T + biases, codes @ matrix.T, step * weight_step
        offsets = np.rint((values / step - sums).mean(axis=0)).astype(int)
        if number < len(stack):
            values = values.clip(0)
            shift = max(int(np.log2(fit_step(values / step, 0, max_code, True))), 0)
            offsets += 2**shift // 2
            codes, step = ((sums + offsets) // 2**shift).clip(0, max_code), step * 2**shift
            following = RequantizeLayer(f"relu{number}", (shift,), (0,), (max_code,))
        dense = DenseLayer(
            f"dense{number}", (*map(tuple, matrix.tolist()),), (*offsets.tolist(),), (Fraction(1),)
        )
        model = model.append_layers(dense, following if number < len(stack) else ArgmaxLayer("y"))
    return model, input_step


def count_adder_bits(model: Model) -> int:
    """Return the sum over all weights of the signed digits times the width of the input."""
    return sum(
        (abs(weight) ^ 3 * abs(weight)).bit_count() * model.circuit.ranges[name].shape.width
        for node in model.weighted_nodes
        for name, weight in zip(node.inputs, node.weights, strict=True)
    )


def measure_baseline(stack: Stack, rows: list[np.ndarray], min_accuracy: float) -> str:
    """Describe alkaid's circuit for the cheapest uniform widths that reach ``min_accuracy``."""
    from fixed_networks import ALKAID_SETTINGS, generate_alkaid_verilog

    x_train, _, x_test, y_test = rows
    candidates = []
    for weight_bits, signal_bits in product(WIDTHS, WIDTHS):
        model, step = quantize_uniformly(stack, x_train[:2000] * 1.0, weight_bits, signal_bits)
        limits = model.circuit.format.code_range
        codes = np.rint(x_test / step).clip(limits.low, limits.high).astype(int)
        accuracy = np.mean(evaluate_circuit(model.circuit, codes).signals["y"] == y_test)
        if accuracy >= min_accuracy:
            description = f"{accuracy:.1%} with widths {weight_bits} and {signal_bits}"
            candidates.append((count_adder_bits(model), description, model))
    _, description, model = min(candidates, key=lambda candidate: candidate[0])
    texts = {generate_alkaid_verilog(model, *settings) for settings in ALKAID_SETTINGS}
    luts = min(measure_module(text, "neuron", TARGET, seeds=()).luts for text in texts)
    return f"{luts:,} LUTs for {description}"


def measure_area(model: Model) -> Measurement:
    verilog = to_verilog(Network(model.circuit, effort=EXPORT_EFFORT), "network")
    return measure_module(verilog, "network", TARGET, seeds=())


def benchmark_network(model_path: Path, directory: Path, seed: int, runs_alkaid: bool) -> list[str]:
    """Return the cells of the table's row for one network."""
    x_train, y_train, x_test, y_test = rows = load_rows(model_path)
    data, design = directory / "data.csv", directory / f"{model_path.stem}.json"
    np.savetxt(data, np.c_[x_train, y_train], "%.7g", ",")
    options = ["--max-loss", str(MAX_LOSS), "--seed", str(seed), "-o", design]
    seconds, megabytes = measure_command("convert", model_path, data, *options)
    source = import_onnx_model(load_onnx_model(model_path)[0])
    source_accuracy = np.mean(source.predict_indices(x_test * 1.0) == y_test)
    area, baseline = measure_area(load(design).model), "not run"
    if runs_alkaid:
        stack = source.graph.extract_dense_stack()
        baseline = measure_baseline(stack, rows, source_accuracy - MAX_LOSS / 100)
    return [
        model_path.stem,
        f"{np.mean(np.array(predict(design, x_test).outputs) == y_test):.2%}",
        f"{source_accuracy:.2%}",
        f"{area.luts:,}",
        f"{area.logic_cells:,}{'' if area.fits else ' (does not fit)'}",
        f"{seconds:.0f}",
        f"{megabytes:.0f}",
        baseline,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", default="*_mlp", help="a pattern for the networks' names")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alkaid", action="store_true", help="also synthesize the baseline")
    parser.add_argument("--output", type=Path, help="an existing directory that keeps the models")
    arguments = parser.parse_args()
    print("| network | accuracy | source | LUTs | cells | CPU s | MB | uniform widths and alkaid |")
    print("| --- " * 8 + "|")
    for model_path in sorted(arguments.directory.glob(f"{arguments.only}.onnx")):
        with TemporaryDirectory() as temporary:
            directory = arguments.output or Path(temporary)
            cells = benchmark_network(model_path, directory, arguments.seed, arguments.alkaid)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
