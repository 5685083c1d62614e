"""Fashion-MNIST on the simulated learning core, beside scikit-learn's ``MLPClassifier``.

The core takes raw pixels, two a beat, and learns from zero for six epochs behind 4,096 hidden
neurons. Its accuracy is its own, with learning off, on the 10,000 test images. The peer has its
default 100 hidden neurons and ten epochs, on pixels scaled to 0..1 in float32, its fastest type.
The data set is by Xiao, Rasul and Vollgraf (2017); Debian has it as dataset-fashion-mnist.

Run: python benchmarks/fashion_mnist.py /usr/share/datasets/fashion-mnist (takes half a minute).
"""

import argparse
import gzip
import warnings
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from perceptron_sim.data.array_input import load_training_arrays
from perceptron_sim.options.option_groups import TrainingOptions
from perceptron_sim.training.fitting import fit_split
from perceptron_sim.training.splitting import DataSplit


def load_images(directory: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    def read_idx_file(name: str, header: int) -> np.ndarray:
        data = gzip.decompress((directory / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    return read_idx_file("images-idx3", 16).reshape(-1, 28 * 28), read_idx_file("labels-idx1", 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--lanes", type=int, default=2)
    parser.add_argument("--layers", type=int, help="learn this many ReLU neurons, on scaled pixels")
    parser.add_argument("-o", "--output", help="save the model, for `synth --learner --from-zero`")
    arguments = parser.parse_args()
    (X, y), (X_test, y_test) = (
        load_images(arguments.data_directory, "train"),
        load_images(arguments.data_directory, "t10k"),
    )

    options = TrainingOptions(input_format="u8", hidden=4096, epochs=6, lanes=arguments.lanes)
    if arguments.layers:
        options = TrainingOptions(layers=arguments.layers, epochs=6)
    start_time, cpu_seconds = perf_counter(), process_time()
    run = fit_split(
        DataSplit(load_training_arrays(X, y), load_training_arrays(X_test, y_test)), options
    )
    wall_seconds, cpu_seconds = perf_counter() - start_time, process_time() - cpu_seconds
    if arguments.output:
        run.classifier.save(arguments.output)

    warnings.simplefilter("ignore", ConvergenceWarning)
    start_time, peer_cpu = perf_counter(), process_time()
    peer = MLPClassifier(max_iter=10, random_state=0).fit(X.astype(np.float32) / 255, y)
    peer_seconds, peer_cpu = perf_counter() - start_time, process_time() - peer_cpu

    simulation_seconds = run.seconds.simulate + run.seconds.reference
    print(f"learning core, test images: {run.holdout.chip.accuracy:.2%}")
    print(f"saved model, {run.model.bits}-bit weights: {run.holdout.circuit.accuracy:.2%}")
    print(f"MLPClassifier: {peer.score(X_test / 255, y_test):.2%}")
    print(f"saturated: {run.saturated}; cycles a sample: {run.cycles / run.steps:.0f}")
    print(f"ten epochs of MLPClassifier: {peer_seconds:.1f} s ({peer_cpu:.1f} s of CPU)")
    print(
        f"six epochs, with both references: {simulation_seconds:.1f} s, "
        f"{simulation_seconds / peer_seconds:.1f} times that"
    )
    print(f"  {run.seconds}")
    print(
        f"with choosing neurons, compiling and scoring: {wall_seconds:.1f} s "
        f"({cpu_seconds:.1f} s of CPU)"
    )


if __name__ == "__main__":
    main()
