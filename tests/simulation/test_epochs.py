import tracemalloc

import numpy as np
import pytest

from perceptron_hdl import Inputs, LearnerParameters, learning_core
from perceptron_sim import train
from perceptron_sim.model.learning_rule import NO_UPDATE, Decisions
from perceptron_sim.simulation.epoch_statistics import EpochStatistics
from perceptron_sim.simulation.throughput import measure_samples_per_cycle


def test_criterion_sums_distances_of_mistakes():
    history = train("and").history
    assert [epoch.mistakes for epoch in history] == [1, 3, 3, 2, 1, 0]
    assert [epoch.criterion for epoch in history] == [0, 0.2, 0.3, 0.1, 0.1, 0]
    assert (history[1].weights, history[1].bias) == ((0.2, 0.1), 0)


def test_epoch_can_span_batches():
    statistics = EpochStatistics(row_count=4, max_curve_epochs=9)
    parts = ([-1, -2, 3], [0, 0, 0]), ([-4], [0]), ([5] * 12, [0] + [NO_UPDATE] * 11)
    for leads, rivals in (map(np.array, part) for part in parts):
        statistics.add_decisions(
            Decisions(None, leads, leads > 0, rivals, None), np.ones(len(leads))
        )
    history = [(e.mistakes, e.updates, e.criterion) for e in statistics.history]
    assert (
        history
        == [(3, 4, 7), (0, 1, 0), (0, 0, 0)]
        == [*map(tuple, statistics.get_learning_curve().T)]
    )
    assert statistics.settled


def test_long_history_is_subsampled_and_keeps_last_epoch():
    numbers = [epoch.epoch for epoch in train("xor", epochs=12_345).history]
    assert numbers == [
        *range(1, 1000),
        *range(1000, 10_000, 10),
        *range(10_000, 12_301, 100),
        12_345,
    ]


def test_memory_is_independent_of_epoch_count():
    def measure_peak_memory(epochs):
        tracemalloc.start()
        assert train("xor", epochs=epochs).steps == 4 * epochs
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    train("xor", epochs=50_000)  # warm up the imports and the compiled loops
    assert measure_peak_memory(1_000_000) < measure_peak_memory(100_000) + 1_000_000


def test_mistakes_slow_only_the_pipelined_core():
    parameters = LearnerParameters.from_zero(Inputs(4))
    assert measure_samples_per_cycle(learning_core(parameters), 0.4) == 1
    assert measure_samples_per_cycle(learning_core(parameters, "pipelined"), 0) == pytest.approx(1)
    assert measure_samples_per_cycle(learning_core(parameters, "pipelined"), 0.4) < 0.7
    assert measure_samples_per_cycle(
        learning_core(parameters, "pipelined"), 0.4, learn=False
    ) == pytest.approx(1)
