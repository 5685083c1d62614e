"""The exported learner on an endless stream: noisy labels, a moving boundary, and a warm start.

Each core is the one that ``export --learner`` writes with default options, and is simulated from
its netlist. To freeze it is to load its weights into the same core with learning off, and to score
that on new samples with true labels. The inputs are normal, with a deviation of 1.

Run: python benchmarks/streams.py [linear] [layers] (needs the ``bench`` extra; takes minutes).
"""

import sys
from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

from perceptron_hdl import Learner, learning_core
from perceptron_sim import train
from perceptron_sim.backends.learner_design import resolve_learner
from perceptron_sim.data.array_input import load_unlabelled_array
from perceptron_sim.model.backprop_learners import create_integer_learner
from perceptron_sim.options.option_groups import HardwareOptions
from perceptron_sim.simulation.core_simulator import CoreSimulator
from perceptron_sim.simulation.samples import BATCH_STEPS

INPUTS, LABEL_NOISE, WARMUP_SAMPLES = 8, 0.05, 20_000
TEST_SAMPLES, SEEDS = 10_000, range(5)
CURVED_BOUNDARIES = {
    "a circle": lambda x1, x2, x3, x4: x1**2 + x2**2 > 1.386,
    "an annulus": lambda x1, x2, x3, x4: (x1**2 + x2**2 > 0.58) & (x1**2 + x2**2 < 2.77),
    "x1·x3 > 0": lambda x1, x2, x3, x4: x1 * x3 > 0,
    "sin 2x1 + x2·x4 > 0": lambda x1, x2, x3, x4: np.sin(2 * x1) + x2 * x4 > 0,
}


def generate_samples(
    rng: np.random.Generator, boundary: np.ndarray, count: int, flipped: float = LABEL_NOISE
):
    codes = np.rint(rng.normal(0, 32, (count, INPUTS))).clip(-128, 127).astype(np.int8)
    return codes, (codes / 32 @ boundary[1:] + boundary[0] / 2 > 0) ^ (rng.random(count) < flipped)


def iter_frozen_accuracies(
    core: Learner, stream: tuple, points: range, tests: tuple
) -> Iterator[float]:
    """Yield the accuracy on ``tests`` after each sample count in ``points``.

    The weights come from the integer model, which is compared with the core on every sample. The
    model also computes the accuracy, and the core confirms the last value.
    """
    simulator, model, sample_count = (
        CoreSimulator(core, *stream, epochs=1),
        create_integer_learner(core.parameters),
        0,
    )
    for point in points:
        results = simulator.run_samples(point - sample_count)
        expected = model.learn_rows(*(array[sample_count:point] for array in stream))
        assert np.array_equal(results.sums, expected.sums)
        accuracy, sample_count = np.mean(model.classify_rows(tests[0]).y == tests[1]), point
        yield float(accuracy)
    learned = core.parameters.replace_weights(core.parameters.split_weights(model.weights.tolist()))
    frozen = CoreSimulator(learning_core(learned, core.kind), *tests, epochs=1, learn=False)
    assert np.mean(frozen.run_samples(len(tests[1])).y == tests[1]) == accuracy


def benchmark_noisy_labels(core: Learner) -> None:
    scores = []
    for rng in map(np.random.default_rng, SEEDS):
        boundary, points = (
            rng.normal(size=INPUTS + 1),
            range(WARMUP_SAMPLES, 2 * WARMUP_SAMPLES, 100),
        )
        tests = generate_samples(rng, boundary, TEST_SAMPLES, 0)
        scores += iter_frozen_accuracies(
            core, generate_samples(rng, boundary, points.stop), points, tests
        )
    print(f"frozen at {len(scores):,} points: mean {np.mean(scores):.2%}, worst {min(scores):.2%}")


def benchmark_saturation(core: Learner, count: int = 10**7) -> None:
    rng = np.random.default_rng(0)
    # One input decides, which is the worst case: its weight alone must make the margin.
    simulator = CoreSimulator(core, *generate_samples(rng, np.eye(INPUTS + 1)[1], count), epochs=1)
    while not simulator.done:
        simulator.run_samples(BATCH_STEPS)
    state, max_weight = simulator.read_state(), core.parameters.weight_range.high
    largest = max(map(abs, state.weights))
    print(
        f"after {count:,}: saturated {state.saturated}, "
        f"largest weight {largest:,} of {max_weight:,}"
    )


def benchmark_drift(core: Learner, name: str) -> None:
    recovery_times = []
    for rng in map(np.random.default_rng, SEEDS):
        old, new = rng.normal(size=(2, INPUTS + 1))
        new = -old if name == "reversed" else new
        parts = (
            generate_samples(rng, old, WARMUP_SAMPLES),
            generate_samples(rng, new, WARMUP_SAMPLES),
        )
        stream, points = (
            tuple(map(np.concatenate, zip(*parts, strict=True))),
            range(WARMUP_SAMPLES, 2 * WARMUP_SAMPLES, 50),
        )
        scores = np.array(
            [
                *iter_frozen_accuracies(
                    core, stream, points, generate_samples(rng, new, TEST_SAMPLES, 0)
                )
            ]
        )
        recovery_times.append(points[np.flatnonzero(scores < 0.95).max() + 1] - WARMUP_SAMPLES)
    print(
        f"{name} boundary: stays above 95% "
        f"after {min(recovery_times):,} to {max(recovery_times):,} samples"
    )


def benchmark_warm_start(name: str, X: np.ndarray, y: np.ndarray) -> None:
    """Train on 40% of the rows, feed the exported learner the next 30%, and test on the rest."""
    changes = []
    for seed in range(10):
        X_a, X_rest, y_a, y_rest = train_test_split(
            X, y, train_size=0.4, stratify=y, random_state=seed
        )
        X_b, X_c, y_b, y_c = train_test_split(X_rest, y_rest, test_size=0.5, random_state=seed)
        saved = train(X_a, y_a).classifier
        stream_codes, tests = (
            saved.encoding.encode(load_unlabelled_array(rows)).codes for rows in (X_b, X_c)
        )
        core = resolve_learner(saved, HardwareOptions.from_keywords(core="parallel")).core
        before = np.mean(create_integer_learner(core.parameters).classify_rows(tests).y == y_c)
        (after,) = iter_frozen_accuracies(
            core, (stream_codes, y_b), range(len(y_b), len(y_b) + 1), (tests, y_c)
        )
        changes.append(100 * (after - before))
    print(f"exported from a model of {name}, and fed more: {np.mean(changes):+.2f} points")


def generate_curved_samples(rng: np.random.Generator, name: str, count: int, flipped: float):
    codes = np.rint(rng.normal(0, 32, (count, 4))).clip(-128, 127).astype(np.int8)
    return codes, CURVED_BOUNDARIES[name](*codes.T / 32) ^ (rng.random(count) < flipped)


def benchmark_hidden_layer(frozen_count: int = 100_000, total_count: int = 10**7) -> None:
    """Learn each curved boundary with 16 hidden neurons, from the default initial weights."""
    core = resolve_learner(None, HardwareOptions.from_keywords(inputs=4, layers=16)).core
    for name in CURVED_BOUNDARIES:
        scores = []
        for rng in map(np.random.default_rng, SEEDS):
            stream = generate_curved_samples(rng, name, frozen_count, LABEL_NOISE)
            tests = generate_curved_samples(rng, name, TEST_SAMPLES, 0)
            scores += iter_frozen_accuracies(
                core, stream, range(frozen_count, frozen_count + 1), tests
            )
        print(f"{name}: mean {np.mean(scores):.2%}, worst {min(scores):.2%}")
        model = create_integer_learner(core.parameters)
        for _ in range(total_count // frozen_count):
            model.learn_rows(*generate_curved_samples(rng, name, frozen_count, LABEL_NOISE))
        print(
            f"  the integer model after {total_count:,}: saturated {model.saturated}, "
            f"largest weight {abs(model.weights).max():,} of {core.parameters.weight_range.high:,}"
        )


def benchmark_single_layer() -> None:
    core = resolve_learner(None, HardwareOptions.from_keywords(inputs=INPUTS)).core
    benchmark_noisy_labels(core)
    benchmark_saturation(core)
    benchmark_drift(core, "new")
    benchmark_drift(core, "reversed")
    rng = np.random.default_rng(0)
    codes, targets = generate_samples(rng, rng.normal(size=INPUTS + 1), WARMUP_SAMPLES)
    benchmark_warm_start("the noisy stream", codes / 32, targets.astype(int))
    for name in ("breast_cancer", "iris", "wine"):
        benchmark_warm_start(name, *getattr(datasets, f"load_{name}")(return_X_y=True))


GROUPS = {"linear": benchmark_single_layer, "layers": benchmark_hidden_layer}

if __name__ == "__main__":
    for group_name in sys.argv[1:] or GROUPS:
        GROUPS[group_name]()
