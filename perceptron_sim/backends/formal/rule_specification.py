"""One step of the learning rule as an and-inverter graph. It shares no code with the cores."""

from collections.abc import Sequence
from fractions import Fraction

from perceptron_hdl import LearnerParameters, Range

from ...logic.aig import FALSE, TRUE, Literal
from .circuit_specification import select_maximum
from .word_arithmetic import Word, WordArithmetic, encode_constant, extend_word, split_into_chunks


def build_weighted_sums(
    arithmetic: WordArithmetic,
    parameters: LearnerParameters,
    weights: Sequence[Word],
    features: Sequence[Word],
) -> list[Word]:
    """Return each neuron's sum, wide enough for any weights and features. All words are signed."""
    width = parameters.sum_range.signed_bits
    rows = split_into_chunks(weights, len(features) + 1)
    return [build_weighted_sum(arithmetic, row, parameters.one, features, width) for row in rows]


def build_weighted_sum(
    arithmetic: WordArithmetic, row: Sequence[Word], one: int, features: Sequence[Word], width: int
) -> Word:
    """Return the ``width``-bit sum of a ``row`` of weights, whose first multiplies ``one``."""
    total = encode_constant(0, width)
    for w, x in zip(row, [encode_signed(one), *features], strict=True):
        total = arithmetic.add_terms([(1, total), (1, arithmetic.multiply(w, x, True, width))])
    return total


class RuleStep:
    """The effect on ``weights`` of a sample with ``features`` and ``target``, if ``learning`` is 1.

    ``mistake`` replaces the comparison of ``y`` with ``target``, if the caller already has it.

    Attributes
    ----------
    y
        The decision.
    update, clipped
        Whether the weights are updated, and whether one of them saturates.
    errors
        For each neuron, whether it is updated, and whether the update adds to its weights.
    weights
        The weights after the step.
    candidates
        Each weight's value if it is updated, with an extra top bit that is 1 on saturation.
    """

    def __init__(
        self,
        arithmetic: WordArithmetic,
        parameters: LearnerParameters,
        weights: Sequence[Word],
        features: Sequence[Word],
        sums: Sequence[Word],
        target: Word,
        learning: Literal,
        mistake: Literal | None = None,
    ) -> None:
        self.arithmetic, self.parameters, aig = arithmetic, parameters, arithmetic.aig
        decide = self._decide_binary if parameters.neuron_count == 1 else self._decide_multiclass
        self.y, lead, is_updated, is_increased = decide(sums, target)
        mistake = (
            arithmetic.compare_not_equal(self.y, target, False) if mistake is None else mistake
        )
        # With margin 0, a negative lead already implies a mistake.
        is_within_margin = parameters.margin and arithmetic.compare_greater(
            encode_signed(parameters.margin), lead, True
        )
        self.update = aig.and_(learning, aig.or_(mistake, is_within_margin))

        self.candidates: list[Word] = []
        self.clipped = FALSE
        self.errors = list(zip(is_updated, is_increased, strict=True))
        self.weights = self.update_layer(weights, features, self.errors, target, parameters.step)

    def update_layer(
        self,
        weights: Sequence[Word],
        features: Sequence[Word],
        errors: Sequence[tuple[Literal, Literal]],
        target: Word,
        step: Fraction,
    ) -> list[Word]:
        """Return one layer's ``weights`` after the step, and extend ``clipped`` to cover them."""
        arithmetic, aig, parameters = self.arithmetic, self.arithmetic.aig, self.parameters
        operands = encode_signed(parameters.one), *features
        deltas = [self._compute_delta(x, target, step) for x in operands]
        new_weights = []
        for row, (is_selected, increases) in zip(
            split_into_chunks(weights, len(deltas)), errors, strict=True
        ):
            row_updates, saturations = aig.and_(self.update, is_selected), []
            for slot, (w, delta) in enumerate(zip(row, deltas, strict=True)):
                updated, saturates = (
                    self._add_saturating(w, delta, increases)
                    if slot or parameters.learns_bias
                    else (w, FALSE)
                )
                new_weights.append(arithmetic.select_word(row_updates, updated, w))
                self.candidates.append([*updated, saturates])
                saturations.append(saturates)
            self.clipped = aig.or_(
                self.clipped, aig.and_(row_updates, arithmetic.reduce_or(saturations))
            )
        return new_weights

    def _decide_binary(self, sums: Sequence[Word], target: Word) -> tuple[Word, Word, Word, Word]:
        """Return the decision, the lead, and for each neuron its update enable and direction."""
        (u,), arithmetic = sums, self.arithmetic
        y = arithmetic.compare_greater(u, encode_signed(-self.parameters.tie), True)
        u = extend_word(u, len(u) + 1, True)
        return (
            [y],
            arithmetic.select_word(target[0], u, arithmetic.add_terms([(-1, u)])),
            [TRUE],
            target,
        )

    def _decide_multiclass(
        self, sums: Sequence[Word], target: Word
    ) -> tuple[Word, Word, Word, Word]:
        """As :meth:`_decide_binary`. The decision is the target or the highest other class."""
        arithmetic, aig = self.arithmetic, self.arithmetic.aig
        width = max(map(len, sums)) + 1
        entries = [
            (encode_constant(k, len(target)), extend_word(u, width, True))
            for k, u in enumerate(sums)
        ]
        is_target = [
            arithmetic.compare_not_equal(target, class_index, False) ^ 1
            for class_index, _ in entries
        ]
        target_sum = select_by_index(arithmetic, target, {k: u for k, (_, u) in enumerate(entries)})
        below_minimum = encode_constant(self.parameters.sum_range.low - 1, width)
        contenders = [
            (class_index, arithmetic.select_word(is_excluded, below_minimum, u))
            for (class_index, u), is_excluded in zip(entries, is_target, strict=True)
        ]
        while len(contenders) > 1:
            contenders = [
                select_maximum(arithmetic, pair[0], pair[1]) if pair[1:] else pair[0]
                for pair in split_into_chunks(contenders, 2)
            ]
        (rival, rival_sum), is_valid_target = contenders[0], arithmetic.reduce_or(is_target)
        lead = arithmetic.add_terms([(1, target_sum), (-1, rival_sum)])
        is_tie, rival_wins_tie = (
            arithmetic.reduce_or(lead) ^ 1,
            arithmetic.compare_greater(target, rival, False),
        )
        is_mistake = arithmetic.reduce_or(
            [is_valid_target ^ 1, lead[-1], aig.and_(is_tie, rival_wins_tie)]
        )
        is_rival = [
            arithmetic.compare_not_equal(rival, class_index, False) ^ 1
            for class_index, _ in entries
        ]
        is_updated = [aig.or_(*pair) for pair in zip(is_target, is_rival, strict=True)]
        return arithmetic.select_word(is_mistake, rival, target), lead, is_updated, is_target

    def _add_saturating(self, w: Word, delta: Word, increases: Literal) -> tuple[Word, Literal]:
        """Return ``w ± delta`` saturated to the width of ``w``, and whether it saturated."""
        arithmetic, width = self.arithmetic, max(len(w), len(delta) + 1) + 1
        delta = extend_word(delta, width, True)
        addend = arithmetic.select_word(increases, delta, [bit ^ 1 for bit in delta])  # −d = ~d + 1
        updated = arithmetic.add_terms([(1, extend_word(w, width, True)), (1, addend)])
        updated = arithmetic.add_terms(
            [(1, updated), (1, extend_word([increases ^ 1], width, False))]
        )
        clipped = arithmetic.compare_not_equal(updated[: len(w)], updated, True)
        limit = [*[updated[-1] ^ 1] * (len(w) - 1), updated[-1]]
        return arithmetic.select_word(clipped, limit, updated[: len(w)]), clipped

    def _compute_delta(self, x: Word, target: Word, step: Fraction) -> Word:
        """Return ``x`` times ``step`` and the class weight of ``target``, rounded."""
        class_weights = self.parameters.class_weights
        if not class_weights:
            return self._scale_and_round(x, step)
        deltas = [self._scale_and_round(x, step * weight) for weight in class_weights]
        width = max(map(len, deltas))
        words = {index: extend_word(delta, width, True) for index, delta in enumerate(deltas)}
        return select_by_index(self.arithmetic, target, words)

    def _scale_and_round(self, x: Word, step: Fraction) -> Word:
        """Return ``step·x`` rounded to nearest, ties to even, by long division."""
        arithmetic, (numerator, denominator) = self.arithmetic, step.as_integer_ratio()
        bits = len(x) + numerator.bit_length() + 1
        if denominator == 1:
            return arithmetic.add_terms([(numerator, extend_word(x, bits, True))])
        # Add one half, and an even offset that makes the quotient positive.
        divisor, offset, width = 2 * denominator, 1 << bits - 1, bits + denominator.bit_length() + 2
        terms = (
            (2 * numerator, extend_word(x, width, True)),
            (1, encode_constant(denominator + offset * divisor, width)),
        )
        remainder, quotient = arithmetic.add_terms(terms), list[Literal]()
        for bit_index in reversed(range(bits)):
            difference = arithmetic.add_terms(
                [(1, remainder), (-1, encode_constant(divisor << bit_index, width))]
            )
            quotient.insert(0, difference[-1] ^ 1)
            remainder = arithmetic.select_word(difference[-1], remainder, difference)
        quotient[0] = arithmetic.aig.and_(quotient[0], arithmetic.reduce_or(remainder))
        return [*quotient[:-1], quotient[-1] ^ 1]


def select_by_index(arithmetic: WordArithmetic, index: Word, words: dict[int, Word]) -> Word:
    """Return ``words[index]``, or 0 if ``index`` is not a key of ``words``."""
    zero = [FALSE] * len(next(iter(words.values())))
    for bit in index:
        parent_keys = {child_key >> 1 for child_key in words}
        words = {
            key: arithmetic.select_word(bit, words.get(2 * key + 1, zero), words.get(2 * key, zero))
            for key in parent_keys
        }
    return words[0]


def encode_signed(value: int) -> Word:
    return encode_constant(value, Range.from_value(value).signed_bits)
