"""Held-out accuracy of the learning core with learning off, beside scikit-learn's classifiers.

All get the same stratified splits. The product takes the raw columns and its default options. The
peers take standardised columns, or on the synthetic tasks robustly scaled and clipped ones. The
data sets ship with scikit-learn: iris (Fisher), wine (Forina et al.), breast cancer
(Wolberg, Street and Mangasarian), digits (Alpaydin and Kaynak) and diabetes (Efron, Hastie,
Johnstone and Tibshirani).

Run: python benchmarks/accuracy.py [binary] [classes] [synthetic] [hidden] [layers] [parity]
(needs the ``bench`` extra; ``hidden`` takes ten minutes, and the others ten together).
"""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Perceptron, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler, StandardScaler

from perceptron_sim import train
from perceptron_sim.data.array_input import load_training_arrays, load_unlabelled_array
from perceptron_sim.options.option_groups import TrainingOptions
from perceptron_sim.training.fitting import fit_split
from perceptron_sim.training.splitting import DataSplit

SEEDS = range(10)
TEST_FRACTION = 0.25

Task = tuple[str, np.ndarray, np.ndarray]
Peers = dict[str, Callable[[int], object]]

LINEAR_PEERS: Peers = {
    "`Perceptron`": lambda seed: Perceptron(random_state=seed),
    "averaged perceptron": lambda seed: SGDClassifier(
        "perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1,
        average=True,
        random_state=seed,
    ),
    "`LogisticRegression`": lambda _: LogisticRegression(),
}
MLP_PEERS: Peers = {
    "`MLPClassifier`": lambda seed: MLPClassifier(random_state=seed),
    "the same, run until it converges": lambda seed: MLPClassifier(
        max_iter=5000, random_state=seed
    ),
}
SMALL_MLP_PEERS: Peers = {
    "`MLPClassifier((32,))`": lambda seed: MLPClassifier((32,), random_state=seed),
    "the same, run until it converges": lambda seed: MLPClassifier(
        (32,), max_iter=5000, random_state=seed
    ),
}
STANDARD_SCALING = (StandardScaler(),)
ROBUST_SCALING = (RobustScaler(), FunctionTransformer(lambda x: x.clip(-4, 4)))


def iter_binary_tasks() -> Iterator[Task]:
    for name, data in [("iris", datasets.load_iris()), ("wine", datasets.load_wine())]:
        for target, positive in enumerate(data.target_names):
            yield f"{name}, {positive}", data.data, data.target == target
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer", X, y == 1
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits, 8", X, y == 8
    yield "digits, odd", X, y % 2 == 1
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "diabetes, above the median", X, y > np.median(y)


def iter_multiclass_tasks() -> Iterator[Task]:
    for name in ("iris", "wine", "digits"):
        yield f"{name}, all classes", *getattr(datasets, f"load_{name}")(return_X_y=True)


def iter_nonlinear_tasks() -> Iterator[Task]:
    yield "moons", *datasets.make_moons(1000, noise=0.25, random_state=0)
    yield "circles", *datasets.make_circles(1000, noise=0.15, factor=0.5, random_state=0)


def iter_outlier_tasks() -> Iterator[Task]:
    """Yield synthetic sensor logs with outliers, which are informative only in the first task."""
    rng, rows = np.random.default_rng(0), 2000
    temperature, humidity = rng.normal(25, 3, rows), rng.normal(50, 5, rows)
    uniform = rng.random(rows)
    speed = np.where(uniform < 0.07, rng.normal(1500, 200, rows), rng.normal(0, 1, rows))
    yield "idle in 93% of rows", np.c_[speed, humidity], speed > 1500
    glitched = np.where(uniform < 0.03, rng.uniform(1e3, 65535, rows), temperature)
    yield "glitches in 3% of rows", np.c_[glitched, humidity], temperature > 25
    yield (
        "−9999 in 15% of rows",
        np.c_[np.where(uniform < 0.15, -9999, temperature), humidity],
        temperature > 25,
    )


def compute_accuracies(
    task: Task, seed: int, peers: Peers, scalings: list, options: dict[str, int]
) -> np.ndarray:
    """Return the accuracies of the core, the saved model and each peer, in one row per scaling."""
    _, X, y = task
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=TEST_FRACTION, stratify=y, random_state=seed
    )
    # Every held-out row is scored, also one that training would skip for a missing value.
    test_set = replace(load_unlabelled_array(X_test), targets=y_test.astype(np.uint8))
    split = DataSplit(load_training_arrays(X_train, y_train), test_set)
    holdout = fit_split(split, TrainingOptions(seed=seed, **options)).holdout
    rows = []
    for scaling in scalings:
        fitted = (
            make_pipeline(*scaling, peer(seed)).fit(X_train, y_train) for peer in peers.values()
        )
        peer_accuracies = [pipeline.score(X_test, y_test) for pipeline in fitted]
        rows.append([holdout.chip.accuracy, holdout.circuit.accuracy, *peer_accuracies])
    return np.array(rows)


def print_comparison(group: Iterable[Task], peers: Peers, scalings: list, **options: int) -> None:
    """Print a table. On each task, each peer gets the better of the ``scalings``."""
    print("\n| task | learning core | saved model |", " | ".join(peers), "|")
    print("| --- " * (len(peers) + 3) + "|")
    means = []
    for task in group:
        seed_accuracies = [
            compute_accuracies(task, seed, peers, scalings, options) for seed in SEEDS
        ]
        means.append(np.mean(seed_accuracies, axis=0).max(axis=0))
        print(f"| {task[0]} |", " | ".join(f"{mean:.1%}" for mean in means[-1]), "|", flush=True)
    print("| mean |", " | ".join(f"{mean:.2%}" for mean in np.mean(means, axis=0)), "|")


def print_parity_convergence() -> None:
    """Print for how many of 20 seeds hidden layers learn a parity function."""
    for function, layers, epochs in ("xor", 2, 100), ("xor", 8, 100), ("x1^x2^x3^x4", 16, 2000):
        runs = [train(function, layers=layers, epochs=epochs, seed=seed) for seed in range(20)]
        count = sum(run.converged for run in runs)
        print(f"{function}, layers={layers}: {count} of 20 converge; seed 0: {runs[0].converged}")


GROUPS = {
    "binary": lambda: print_comparison(iter_binary_tasks(), LINEAR_PEERS, [STANDARD_SCALING]),
    "classes": lambda: print_comparison(iter_multiclass_tasks(), LINEAR_PEERS, [STANDARD_SCALING]),
    "synthetic": lambda: print_comparison(
        iter_outlier_tasks(), LINEAR_PEERS, [STANDARD_SCALING, ROBUST_SCALING]
    ),
    "hidden": lambda: print_comparison(
        chain(iter_binary_tasks(), iter_multiclass_tasks(), iter_nonlinear_tasks()),
        MLP_PEERS,
        [STANDARD_SCALING],
        hidden=1024,
    ),
    "layers": lambda: print_comparison(
        chain(iter_binary_tasks(), iter_multiclass_tasks(), iter_nonlinear_tasks()),
        SMALL_MLP_PEERS,
        [STANDARD_SCALING],
        layers=32,
    ),
    "parity": print_parity_convergence,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    logging.disable(logging.WARNING)
    for group_name in sys.argv[1:] or GROUPS:
        GROUPS[group_name]()
