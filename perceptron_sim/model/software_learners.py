"""Learners in software: the float reference and the bit-exact integer model."""

from collections.abc import Sequence
from math import inf

import numpy as np

from perceptron_hdl import LearnerParameters, Range

from .backprop_rule import BackpropConstants
from .code_arrays import Array, select_integer_dtype
from .evaluation import compute_outputs
from .learning_rule import Decisions, RuleConstants, run_learning_steps
from .loop_runner import run_loop

MAX_WORD_SUM = 1 << 61  # the difference of two such sums fits int64
STEP_OVERHEAD = 12  # the fixed cost of a step, in multiplications

type Rule = RuleConstants | BackpropConstants


class SoftwareLearner:
    """Layers that learn by ``rule``, in the dtype of their initial weights.

    An update toward the target ``t`` is multiplied by ``class_factors[t]``, which defaults to 1.

    Attributes
    ----------
    weights
        Every bias and weight, in the order of the weight port.
    layers, rows
        Views of ``weights`` with a row per neuron: of each layer, and of the output layer.
    steps, mistakes, updates, saturated
        The statistics so far. Samples that are only classified do not count.
    """

    def __init__(
        self, layers: Sequence[Array], rule: Rule, class_factors: Sequence[float] = ()
    ) -> None:
        self.weights, self.rule = np.concatenate([layer.ravel() for layer in layers]), rule
        parts = np.split(self.weights, np.cumsum([layer.size for layer in layers[:-1]], dtype=int))
        self.layers = [part.reshape(x.shape) for part, x in zip(parts, layers, strict=True)]
        self.rows: Array = self.layers[-1]
        self._class_factors = class_factors or (1,) * max(len(self.rows), 2)
        self.steps = self.mistakes = self.updates = 0
        self.saturated = False

    def learn_rows(
        self, features: Array, targets: Array, recorded_weight_count: int = 0
    ) -> Decisions:
        """Train on each row, and record each neuron's first ``recorded_weight_count`` weights."""
        decisions, saturated = self._run(
            self.layers, self.rule, features, targets, recorded_weight_count
        )
        self.steps += len(targets)
        self.mistakes += int(np.count_nonzero(decisions.y != targets))
        self.updates += int(np.count_nonzero(decisions.updates))
        self.saturated |= saturated
        return decisions

    def classify_rows(self, features: Array, expected_steps: int = 0) -> Decisions:
        """Classify without updates. A large ``expected_steps`` triggers compilation at once."""
        frozen, targets = self.rule._replace(learns=False), np.zeros(len(features), np.uint8)
        return self._run(self.layers, frozen, features, targets, expected_steps=expected_steps)[0]

    def _run(
        self,
        layers: list[Array],
        rule: Rule,
        features: Array,
        targets: Array,
        recorded_weight_count: int = 0,
        expected_steps: int = 0,
    ) -> tuple[Decisions, bool]:
        dtype, count = layers[0].dtype, len(targets)
        recorded_steps = count if recorded_weight_count else 0
        decisions = Decisions(
            np.zeros((count, len(self.rows)), dtype),
            np.zeros(count, dtype),
            np.zeros(count, np.uint8),
            np.zeros(count, np.int8),
            np.zeros((recorded_steps, sum(map(len, layers)), recorded_weight_count), dtype),
        )
        multiplication_count = max(count, expected_steps) * (self.weights.size + STEP_OVERHEAD)
        inputs = [features, targets, np.array(rule, dtype), np.array(self._class_factors, dtype)]
        return decisions, self._run_loop(layers, decisions, inputs, multiplication_count)

    def _run_loop(
        self,
        layers: list[Array],
        decisions: Decisions,
        inputs: list[Array],
        multiplication_count: int,
    ) -> bool:
        """Fill in ``decisions``, and return whether a weight saturated."""
        return bool(
            run_loop(run_learning_steps, [*layers, *decisions], inputs, multiplication_count)
        )


class FloatLearner(SoftwareLearner):
    """The float reference: the textbook perceptron in float64."""

    def __init__(
        self,
        start: Array,
        rate: float,
        margin: float = 0,
        tie: int = 0,
        learns_bias: bool = True,
        class_weights: Sequence[float] = (),
    ) -> None:
        rule = RuleConstants(1, rate, 1, -inf, inf, margin, tie, learns_bias)
        super().__init__([start.astype(float)], rule, class_weights)


class CoreModel(SoftwareLearner):
    """The arithmetic of the core that ``parameters`` describe, in codes and without its clock."""

    parameters: LearnerParameters

    def run_step(
        self, codes: Sequence[int], target: int, learn: bool = True
    ) -> tuple[int | tuple[int, ...], int]:
        """Return ``u`` and ``y`` for one row of input ``codes``, with a ``u`` for each neuron.

        As in the cores, a sample is only classified if its ``target`` is not a class index, or if
        an input lies outside ``parameters.learning_bounds``.
        """
        x = compute_outputs(self.parameters.features, np.array([codes], np.int64))
        parameters = self.parameters
        learning = learn and target < parameters.class_count and not parameters.is_skipped(codes)
        decided = (
            self.learn_rows(x, np.array([target], np.uint8)) if learning else self.classify_rows(x)
        )
        u = decided.sums[0].tolist()
        return tuple(u) if len(u) > 1 else u[0], int(decided.y[0])


class IntegerLearner(CoreModel):
    """The integer model of a core in which only the output layer learns."""

    def __init__(self, parameters: LearnerParameters) -> None:
        self.parameters, one = parameters, parameters.one
        limits, max_feature = parameters.weight_range, parameters.feature_range.magnitude
        numerator, denominator = parameters.base_step.as_integer_ratio()
        max_numerator = numerator * max(parameters.class_factors)
        max_update = max(max_feature, one) * max_numerator + 2 * denominator
        max_magnitude = max(2 * parameters.sum_range.magnitude + max_update, parameters.margin)
        rule = RuleConstants(
            *(one, numerator, denominator, limits.low, limits.high),
            *(parameters.margin, parameters.tie, parameters.learns_bias),
        )
        dtype = select_integer_dtype(Range(-max_magnitude, max_magnitude))
        super().__init__(
            [np.array(parameters.initial_weights, dtype)], rule, parameters.class_factors
        )
        gain = parameters.feature_count * max_feature + one
        self._max_int64_weight = (
            MAX_WORD_SUM // gain if max(max_update, parameters.margin) < MAX_WORD_SUM else 0
        )

    def _run(
        self,
        layers: list[Array],
        rule: Rule,
        features: Array,
        targets: Array,
        recorded_weight_count: int = 0,
        expected_steps: int = 0,
    ) -> tuple[Decisions, bool]:
        # Wide weights rarely use their full width. While they are small, int64 suffices, and is
        # a hundred times faster than Python integers.
        (rows,) = layers
        if rows.dtype == object and abs(rows).max() < self._max_int64_weight < rule.high:
            words, int64_rule = (
                rows.astype(np.int64),
                rule._replace(low=-self._max_int64_weight, high=self._max_int64_weight),
            )
            decisions, overflowed = super()._run(
                [words], int64_rule, features, targets, recorded_weight_count, expected_steps
            )
            if not overflowed:
                rows[:] = words
                return decisions, False
        return super()._run(layers, rule, features, targets, recorded_weight_count, expected_steps)
