"""One step of backpropagation as an and-inverter graph. It shares no code with the core."""

from collections.abc import Sequence

from perceptron_hdl import BackpropParameters

from ...logic.aig import FALSE, Literal
from .rule_specification import RuleStep, build_weighted_sum, encode_signed
from .word_arithmetic import Word, WordArithmetic, extend_word

type Layer = list[list[Word]]
"""For each neuron, the words of its bias and its weights."""


class BackpropStep(RuleStep):
    """The forward pass, the decision and the update that :class:`BackpropParameters` defines.

    The base class specifies the output layer, whose features are the last activations. ``weights``
    covers all layers, in the order of the weight port.
    """

    parameters: BackpropParameters

    def __init__(
        self,
        arithmetic: WordArithmetic,
        parameters: BackpropParameters,
        weights: Sequence[Word],
        features: Sequence[Word],
        target: Word,
        learning: Literal,
        mistake: Literal | None = None,
    ) -> None:
        self.arithmetic, self.parameters = arithmetic, parameters
        words = iter(weights)
        layers = [
            [[next(words) for _ in row] for row in layer] for layer in parameters.layer_weights
        ]
        operands = [[[FALSE] * parameters.feature_shift + x for x in features]]
        for layer in layers[:-1]:
            operands.append([self._activate(u) for u in self._build_sums(layer, operands[-1])])
        sums = self._build_sums(layers[-1], operands[-1])
        output_weights = [w for row in layers[-1] for w in row]
        super().__init__(
            arithmetic, parameters, output_weights, operands[-1], sums, target, learning, mistake
        )

        errors = self.errors
        for index in reversed(range(len(layers) - 1)):
            errors = [
                self._propagate_error(errors, [row[slot] for row in layers[index + 1]], activation)
                for slot, activation in enumerate(operands[index + 1], 1)
            ]
            layer_weights = [w for row in layers[index] for w in row]
            step = parameters.hidden_step
            updated = self.update_layer(layer_weights, operands[index], errors, target, step)
            self.weights = updated + self.weights

    def _build_sums(self, layer: Layer, operands: Sequence[Word]) -> list[Word]:
        one, width = self.parameters.one, self.parameters.accumulator_range.signed_bits
        return [
            build_weighted_sum(self.arithmetic, [*map(self._truncate, row)], one, operands, width)
            for row in layer
        ]

    def _truncate(self, weight: Word) -> Word:
        return weight[self.parameters.truncated_bits :]

    def _activate(self, u: Word) -> Word:
        """Return the shifted sum ``u``, clipped to the activation range, as a signed word."""
        arithmetic, shift = self.arithmetic, self.parameters.activation_shift
        limit = encode_signed(self.parameters.activation_range.high)
        shifted = extend_word(u, len(u) + shift + len(limit), True)[shift:]
        exceeds_limit = arithmetic.compare_greater(shifted, limit, True)
        clipped = arithmetic.select_word(exceeds_limit, limit, shifted[: len(limit)])
        return arithmetic.select_word(u[-1], [FALSE] * len(limit), clipped)

    def _propagate_error(
        self, next_errors: Sequence[tuple[Literal, Literal]], weights: list[Word], activation: Word
    ) -> tuple[Literal, Literal]:
        """Return the error of the neuron whose ``activation`` the given ``weights`` multiply."""
        arithmetic, aig = self.arithmetic, self.arithmetic.aig
        width = self.parameters.weight_bits + len(weights).bit_length() + 1
        total = [FALSE] * width
        for (is_nonzero, is_positive), weight in zip(next_errors, weights, strict=True):
            term = extend_word(self._truncate(weight), width, True)
            term = arithmetic.select_word(is_positive, term, arithmetic.add_terms([(-1, term)]))
            term = arithmetic.select_word(is_nonzero, term, [FALSE] * width)
            total = arithmetic.add_terms([(1, total), (1, term)])
        limit = encode_signed(self.parameters.activation_range.high)
        is_unclipped = aig.and_(
            arithmetic.reduce_or(activation), arithmetic.compare_not_equal(activation, limit, True)
        )
        return aig.and_(is_unclipped, arithmetic.reduce_or(total)), total[-1] ^ 1
