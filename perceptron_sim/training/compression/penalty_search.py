"""Finds the highest area penalty at which the compressed network keeps its accuracy.

The penalty is the cross-entropy that one LUT is worth. It rises in stages, because a deep network
that starts with the full penalty is pruned to nothing.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from ...data.input_encoding import Encoding
from ...model_file import Classifier
from .area_model import ARGMAX_LUTS_PER_BIT
from .fine_tuning import MAX_WIDTH, FineTuner
from .input_quantizers import align_input_quantizers, fit_scaled_encoding
from .loss_estimation import LossEstimator
from .network_lowering import build_classifier
from .quantized_network import QuantizedNetwork
from .weight_rounding import round_weights

STAGE_STEPS = 600
_MAX_STAGES = 48
_INITIAL_PENALTY = 0.1  # times the permitted loss, per weight
_MAX_PENALTY = 0.02
_FAST_GROWTH, _SLOW_GROWTH = 1.5, 1.12
_SLOW_GROWTH_RATIO = 0.5  # the budget ratio from which the penalty grows slowly
_CANDIDATE_OFFSETS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 31)
_FALLBACK_FACTORS = tuple(4.0**exponent for exponent in range(1, -7, -1))
_PROGRESS_TOTAL, _TRAINING_PROGRESS = 100, 75


class Candidate(NamedTuple):
    """A ``network`` to round at ``penalty``, with ``step_count`` steps in a stage of training."""

    network: QuantizedNetwork
    penalty: float
    step_count: int


@dataclass(frozen=True)
class PenaltySearch:
    """Compresses the network of ``tuner``.

    An unscaled ``encoding`` is kept. A scaled one is fitted to the learned range of each input.
    """

    tuner: FineTuner
    estimator: LossEstimator
    encoding: Encoding
    progress: Callable[[int, int], None] | None

    def find_smallest(self) -> Classifier | None:
        """Return the acceptable model with the highest penalty, or None if there is none."""
        for index, candidate in enumerate(self._iter_candidates()):
            self._report_progress(
                _PROGRESS_TOTAL - (_PROGRESS_TOTAL - _TRAINING_PROGRESS) * 0.7**index
            )
            classifier = self._round_candidate(candidate)
            if self.estimator.is_acceptable(classifier):
                self._report_progress(_PROGRESS_TOTAL)
                return classifier
        return None

    def _iter_candidates(self) -> Iterator[Candidate]:
        """Yield the stages that met the budget, last first, and then the untrained source."""
        weight_count = sum(weights.size for weights, _ in self.tuner.teacher.stack)
        penalty = _INITIAL_PENALTY * self.estimator.max_loss / weight_count
        stages = self._train_stages(penalty)
        yield from (stages[-offset] for offset in _CANDIDATE_OFFSETS if offset <= len(stages))
        source = self.tuner.create_network(MAX_WIDTH)
        yield from (Candidate(source, penalty * factor, 0) for factor in _FALLBACK_FACTORS)

    def _train_stages(self, penalty: float) -> list[Candidate]:
        """Raise ``penalty`` until two stages in a row exceed the budget. Return those within it."""
        tuner, stages = self.tuner, []
        network, previous_ratio, completion = tuner.create_network(), 0.0, 0.0
        for index in range(_MAX_STAGES):
            network = network.copy()
            tuner.train_network(network, tuner.create_learning_rates(network), STAGE_STEPS, penalty)
            network = tuner.simplify_network(network)
            ratio = self.estimator.compute_budget_ratio(network)
            if ratio <= 1:
                stages.append(Candidate(network, penalty, STAGE_STEPS))
            completion = max(completion, min(ratio, 1), (index + 1) / _MAX_STAGES)
            self._report_progress(completion * _TRAINING_PROGRESS)
            if min(ratio, previous_ratio) > 1 or penalty > _MAX_PENALTY:
                break
            penalty *= _FAST_GROWTH if ratio < _SLOW_GROWTH_RATIO else _SLOW_GROWTH
            previous_ratio = ratio
        return stages

    def _round_candidate(self, candidate: Candidate) -> Classifier:
        """Fix the widths, then the quantizers, and then the weights of ``candidate``."""
        tuner, network, penalty = self.tuner, candidate.network.copy(), candidate.penalty
        rates = tuner.create_learning_rates(network)
        rates.parameters[:] /= 2
        for layer_rates in rates.layers:
            layer_rates.widths[:] = 0
        encoding = self.encoding
        if not encoding.scaled:
            input_layer = align_input_quantizers(network, tuner.teacher, tuner.draw_samples())
            rates.layers[0].lows[:] = rates.layers[0].highs[:] = 0
        tuner.train_network(network, rates, candidate.step_count, penalty)
        if encoding.scaled:
            encoding, input_layer = fit_scaled_encoding(network, tuner.teacher, encoding)
        round_weights(network, tuner, penalty, candidate.step_count // 2)
        score_step = self._choose_score_step(network, penalty)
        return build_classifier(network, encoding, input_layer, score_step)

    def _choose_score_step(self, network: QuantizedNetwork, penalty: float) -> Fraction:
        """Return the resolution of the scores at which one more bit is not worth its LUTs."""
        values = network.run_forward(self.tuner.draw_samples())
        curvatures = network.sample_curvatures(values, self.tuner.generator)[-1]
        bit_cost = penalty * ARGMAX_LUTS_PER_BIT * len(curvatures)
        # Rounding adds step**2 / 24 times the curvature, and one more bit saves 3/4 of that.
        step = math.sqrt(32 * bit_cost / (curvatures.sum(axis=0).mean() + 1e-6))
        return Fraction(2) ** min(math.floor(math.log2(step)), -1)

    def _report_progress(self, done: float) -> None:
        if self.progress:
            self.progress(round(done), _PROGRESS_TOTAL)
