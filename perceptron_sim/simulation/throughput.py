"""Measures the throughput of a learning core by simulation."""

import numpy as np

from perceptron_hdl import Learner

from ..model.backprop_learners import create_integer_learner
from ..model.code_arrays import select_code_dtype
from ..model.evaluation import compute_outputs
from .core_simulator import CoreSimulator

SAMPLE_COUNT = 4000
FOLDED_SAMPLE_COUNT = 64  # the folded core takes the same time for every sample


def measure_samples_per_cycle(core: Learner, mistake_rate: float, *, learn: bool = True) -> float:
    """Return the throughput of ``core`` on random rows, a ``mistake_rate`` fraction of them wrong.

    With a margin, some correct rows cause updates too. With ``learn`` false, no row does.
    """
    parameters, rng = core.parameters, np.random.default_rng(0)
    count = FOLDED_SAMPLE_COUNT if core.kind == "folded" else SAMPLE_COUNT
    code_range = parameters.features.format.code_range
    codes = rng.integers(code_range.low, code_range.high + 1, (count, parameters.input_count))
    codes = codes.astype(select_code_dtype(parameters.features.format))
    is_mistake = rng.permutation(count) < round(mistake_rate * count)
    model, targets = create_integer_learner(parameters), np.zeros(count, np.uint8)
    for step, x in enumerate(compute_outputs(parameters.features, codes)[:, None]):
        targets[step] = (model.classify_rows(x).y[0] + is_mistake[step]) % parameters.class_count
        if learn:
            model.learn_rows(x, targets[step : step + 1])

    simulator = CoreSimulator(core, codes, targets, epochs=1, learn=learn)
    simulator.run_samples(1)  # exclude the time to fill the pipeline, or to load the weights
    first_result_cycle = simulator.cycles
    simulator.run_samples(count - 1)
    return (count - 1) / (simulator.cycles - first_result_cycle)
