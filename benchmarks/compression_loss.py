"""The accuracy that ``convert`` with ``max_loss=1`` loses on new rows, for freshly fitted MLPs.

Each network is converted with the rows that it was fitted on, which is the harder case.

Run: python benchmarks/compression_loss.py [--seed N]
"""

import argparse
import logging
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perceptron_sim import convert, predict

type Task = tuple[str, tuple[np.ndarray, np.ndarray], int, tuple[int, ...]]


def iter_tasks(seed: int) -> Iterator[Task]:
    """Yield a name, the rows and labels, the number of training rows, and the hidden sizes."""
    yield "two moons", datasets.make_moons(20_000, noise=0.25, random_state=seed), 120, (16,)
    yield "breast cancer", datasets.load_breast_cancer(return_X_y=True), 250, (16, 8)
    yield "Hastie 10.2", datasets.make_hastie_10_2(20_000, random_state=seed), 1000, (32,)
    x, y = datasets.make_classification(20_000, 12, n_informative=6, n_classes=3, random_state=seed)
    yield "three classes, uncentred", (x * np.geomspace(0.01, 100, 12) + 500, y), 2000, (32, 16)
    x, y = datasets.make_blobs(20_000, 8, centers=6, cluster_std=5, random_state=seed)
    yield "six classes, integers", (np.rint(x), y), 600, (24, 24, 24)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore", ConvergenceWarning)
    logging.disable(logging.WARNING)
    print("| data | rows | source | circuit | weights | weights kept |\n" + "| --- " * 6 + "|")
    for name, (x, y), row_count, sizes in iter_tasks(seed):
        x_train, x_test, y_train, y_test = train_test_split(
            x, np.unique(y, return_inverse=True)[1], train_size=row_count, random_state=seed
        )
        network = MLPClassifier(sizes, learning_rate_init=0.01, max_iter=60, random_state=seed)
        source = make_pipeline(StandardScaler(), network).fit(x_train, y_train)
        result = convert(source, x_train, y_train, max_loss=1, seed=seed)
        accuracy = np.mean(np.array(predict(result, x_test).outputs) == y_test)
        print(
            f"| {name} | {row_count:,} | {source.score(x_test, y_test):.1%} | {accuracy:.1%} "
            f"| {sum(weights.size for weights in network.coefs_):,} "
            f"| {sum(layer.weights or 0 for layer in result.layers):,} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
