"""Balanced class weights on imbalanced tables, beside ``LogisticRegression`` with the same setting.

``accuracy`` compares the held-out balanced accuracy on the same stratified splits. The product
takes the raw columns, and the peer standardised ones. The public data sets ship with scikit-learn:
breast cancer (Wolberg, Street and Mangasarian), digits (Alpaydin and Kaynak) and diabetes (Efron,
Hastie, Johnstone and Tibshirani).

``retention`` exports a learner from a trained model, streams new rows of the same distribution
into it, and measures its recall of the rare class on test rows at intervals. It runs the integer
model of that learner, which the simulated core is checked against at the end.

Run: python benchmarks/imbalanced.py [accuracy] [retention] (needs the ``bench`` extra).
"""

import logging
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from perceptron_sim import from_sklearn, train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.data.array_input import load_training_arrays, load_unlabelled_array
from perceptron_sim.model.backprop_learners import create_integer_learner
from perceptron_sim.options.option_groups import HardwareOptions, TrainingOptions
from perceptron_sim.simulation.core_simulator import CoreSimulator
from perceptron_sim.training.fitting import fit_split
from perceptron_sim.training.scoring import compute_balanced_accuracy
from perceptron_sim.training.splitting import DataSplit

SEEDS = range(5)
TRAINING_ROWS, TEST_ROWS, STREAM_ROWS, INTERVAL = 10_000, 50_000, 200_000, 2000


def generate_rows(row_count: int, rare_fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two overlapping normal classes in six correlated columns."""
    rng = np.random.default_rng(0)
    mixing = np.eye(6) + 0.3 * rng.normal(size=(6, 6))
    y = rng.random(row_count) < rare_fraction
    return (rng.normal(size=(row_count, 6)) + 0.6 * y[:, None]) @ mixing, y.astype(np.uint8)


def iter_tasks() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits, 8 (10%)", X, y == 8
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "diabetes, the top 15%", X, y > np.quantile(y, 0.85)
    X, y = datasets.load_breast_cancer(return_X_y=True)
    is_kept = (y == 1) | (np.cumsum(y == 0) % 4 == 0)
    yield "breast cancer, with a quarter of the malignant rows (13%)", X[is_kept], y[is_kept]
    yield "synthetic, 5%", *generate_rows(4000, 0.05)
    yield "synthetic, 1%", *generate_rows(10_000, 0.01)
    shares = [0.85, 0.12, 0.03]
    yield (
        "synthetic, classes of 85%, 12% and 3%",
        *datasets.make_classification(
            4000, 8, n_informative=5, n_classes=3, weights=shares, flip_y=0, random_state=0
        ),
    )


def fit_peer(X: np.ndarray, y: np.ndarray) -> Pipeline:
    peer = LogisticRegression(class_weight="balanced", max_iter=1000)
    return make_pipeline(StandardScaler(), peer).fit(X, y)


def compute_scores(X: np.ndarray, y: np.ndarray, seed: int) -> list[float]:
    """Return the balanced accuracies of the core, the saved model and the peer."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    test_set = replace(load_unlabelled_array(X_test), targets=y_test.astype(np.uint8))
    split = DataSplit(load_training_arrays(X_train, y_train), test_set)
    holdout = fit_split(split, TrainingOptions(seed=seed, class_weight="balanced")).holdout
    peer_score = balanced_accuracy_score(y_test, fit_peer(X_train, y_train).predict(X_test))
    return [*map(compute_balanced_accuracy, (holdout.chip, holdout.circuit)), peer_score]


def print_accuracy() -> None:
    print("| table | learning core | saved model | `LogisticRegression` |\n" + "| --- " * 4 + "|")
    means = []
    for name, X, y in iter_tasks():
        means.append(np.mean([compute_scores(X, y, seed) for seed in SEEDS], axis=0))
        print(f"| {name} |", " | ".join(f"{mean:.1%}" for mean in means[-1]), "|", flush=True)
    print("| mean |", " | ".join(f"{mean:.1%}" for mean in np.mean(means, axis=0)), "|")


def measure_recalls(design: object, X: np.ndarray, y: np.ndarray, **options: str) -> list[float]:
    """Return the recall on the last ``TEST_ROWS`` rows, initially and after each interval."""
    learner = resolve_learner(design, HardwareOptions.from_keywords(learner=True, **options))
    codes = learner.encoding.encode(load_unlabelled_array(X)).codes
    rare_rows = codes[-TEST_ROWS:][y[-TEST_ROWS:] == 1]
    model = create_integer_learner(learner.core.parameters)
    recalls = [model.classify_rows(rare_rows).y.mean()]
    for start in range(0, STREAM_ROWS, INTERVAL):
        model.learn_rows(codes[start : start + INTERVAL], y[start : start + INTERVAL])
        recalls.append(model.classify_rows(rare_rows).y.mean())
    simulator = CoreSimulator(learner.core, codes[:STREAM_ROWS], y[:STREAM_ROWS], epochs=1)
    simulator.run_samples(STREAM_ROWS + 1)
    assert list(simulator.read_state().weights) == model.weights.tolist()
    return recalls


def print_retention() -> None:
    print("| rare class | model | initial | mean | lowest | highest |\n" + "| --- " * 6 + "|")
    for rare_fraction in 0.05, 0.01:
        X, y = generate_rows(TRAINING_ROWS + STREAM_ROWS + TEST_ROWS, rare_fraction)
        X_train, y_train = X[:TRAINING_ROWS], y[:TRAINING_ROWS]
        trained = train(X_train, y_train, class_weight="balanced")
        peer = fit_peer(X_train, y_train)
        cases = {
            "`train`": (trained, {}),
            "`from_sklearn` with `y`": (from_sklearn(peer, X_train, y_train), {}),
            "`from_sklearn` without": (from_sklearn(peer, X_train), {}),
            "`train`, exported with `--class-weight 1,1`": (trained, {"class_weight": "1,1"}),
        }
        for name, (design, options) in cases.items():
            first, *later = measure_recalls(design, X[TRAINING_ROWS:], y[TRAINING_ROWS:], **options)
            figures = " | ".join(
                f"{x:.3f}" for x in (first, np.mean(later), min(later), max(later))
            )
            print(f"| {rare_fraction:.0%} | {name} | {figures} |", flush=True)


GROUPS = {"accuracy": print_accuracy, "retention": print_retention}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for group_name in sys.argv[1:] or GROUPS:
        GROUPS[group_name]()
