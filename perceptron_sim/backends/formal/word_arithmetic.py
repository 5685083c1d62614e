"""Arithmetic on words of literals, which records integer equations and ranges for its results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import product
from math import ceil, floor

from perceptron_hdl import Range

from ...logic.aig import FALSE, TRUE, Aig, Literal
from .linear_forms import LinearEquations, LinearForm, combine_forms, compute_bounds, word_to_form

type Word = list[Literal]
"""A bit vector, least significant bit first."""
type Terms = Sequence[tuple[int, Word]]
type Operand = tuple[tuple[Literal, ...], bool]
"""A word without redundant sign or zero extension, and whether it is signed."""
type Operands = tuple[tuple[int, Operand], ...]


def extend_word(word: Sequence[Literal], width: int, signed: bool) -> Word:
    """Truncate ``word`` to ``width`` bits, or sign- or zero-extend it."""
    return [*word[:width], *[word[-1] if signed and word else FALSE] * (width - len(word))]


def split_into_chunks[T](items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def encode_constant(value: int, width: int) -> Word:
    return [value >> bit_index & 1 for bit_index in range(width)]


def decode_input_code(bits: int, codes: Range) -> int:
    """Return the value in the range ``codes`` whose two's complement ends in ``bits``."""
    return (bits - codes.low) % (codes.high + 1 - codes.low) + codes.low


def trim_word(word: Word, signed: bool) -> Operand:
    """Remove redundant top bits from ``word``. A word whose sign bit is 0 becomes unsigned."""
    signed, width = signed and word[-1] != FALSE, len(word)
    while width > 1 and word[width - 1] == (word[width - 2] if signed else FALSE):
        width -= 1
    return tuple(word[:width]), signed


class WordArithmetic:
    """Builds adders, multipliers and comparators in ``aig``.

    Operands are normalized, so the same operation on the same values yields the same literals.

    Parameters
    ----------
    abstract_products
        Represent the product of two signals by new variables, of which only the range is known.

    Attributes
    ----------
    equations
        For each adder that cannot overflow, the equation between its result and its operands.
    """

    def __init__(self, *, abstract_products: bool = False) -> None:
        self.aig, self.equations = Aig(), LinearEquations()
        self.abstract_products = abstract_products
        self._ranges: dict[Operand, Range] = {}
        self._comparisons: defaultdict[Literal, list[tuple[Word, Word]]] = defaultdict(list)
        self._sums: defaultdict[Literal, list[tuple[Word, Operands]]] = defaultdict(list)
        # The sums that may overflow, by their result: a sequence number, the width, the operands.
        self._wrapping_sums: dict[Operand, tuple[int, int, Operands]] = {}
        self._word_cache: dict[object, Word] = {}

    def iter_margin_forms(self, literal: Literal) -> Iterator[LinearForm]:
        """Yield integer-valued forms that are positive if and only if ``literal`` is true."""
        for a, b in self._comparisons.get(literal, ()):
            yield combine_forms((1, word_to_form(a, True)), (-1, word_to_form(b, True)))
        for a, b in self._comparisons.get(literal ^ 1, ()):
            yield combine_forms(
                (1, {0: 1}), (-1, word_to_form(a, True)), (1, word_to_form(b, True))
            )
        yield word_to_form([literal])

    def compute_residue(
        self, form: LinearForm, width: int
    ) -> frozenset[tuple[int, int | Fraction]]:
        """Return a key that is equal only for forms that are congruent modulo ``2**width``."""
        terms = (
            (node, coefficient % (1 << width))
            for node, coefficient in self.equations.expand_form(form).items()
        )
        return frozenset(term for term in terms if term[1])

    def compute_word_residues(self, word: Word) -> list[frozenset[tuple[int, int | Fraction]]]:
        """Return the residues of ``word`` as unsigned, as signed, and as a truncated sum."""
        forms = [word_to_form(word), word_to_form(word, True)]
        sums = self._sums.get(word[-1], ())
        forms += [
            self._expand_wrapping_sums(operands, len(word))
            for total, operands in sums
            if total[: len(word)] == word
        ]
        return [self.compute_residue(form, len(word)) for form in forms]

    def record_range(self, word: Word, value_range: Range) -> None:
        """Record that the signed value of ``word`` always lies in ``value_range``."""
        operand = trim_word(word, True)
        known_range = self._get_range(operand)
        self._ranges[operand] = Range(
            max(known_range.low, value_range.low), min(known_range.high, value_range.high)
        )

    def reduce_or(self, literals: Iterable[Literal]) -> Literal:
        """OR ``literals`` in a chain, which ABC solves faster than ``Aig.or_all``'s tree."""
        return reduce(self.aig.or_, literals, FALSE)

    def xor(self, a: Literal, b: Literal) -> Literal:
        """Build an XOR that is canonical under inversion, and shares an AND gate with a carry."""
        aig, is_inverted, a, b = self.aig, (a ^ b) & 1, a & ~1, b & ~1
        return aig.and_(aig.or_(a, b), aig.and_(a, b) ^ 1) ^ is_inverted

    def select_word(self, select: Literal, high: Word, low: Word) -> Word:
        """Return ``high`` where ``select`` is 1, and otherwise ``low``."""
        word = [self.aig.mux(select, *pair) for pair in zip(high, low, strict=True)]
        if len(word) > 1 and select > TRUE:
            self.record_range(
                word, self._get_range(trim_word(high, True)) | self._get_range(trim_word(low, True))
            )
        return word

    def compare_not_equal(self, a: Word, b: Word, signed: bool) -> Literal:
        width = max(len(a), len(b))
        pairs = zip(extend_word(a, width, signed), extend_word(b, width, signed), strict=True)
        return self.reduce_or(self.xor(*pair) for pair in dict.fromkeys(pairs))

    def compare_greater(self, a: Word, b: Word, signed: bool) -> Literal:
        operands = [trim_word(word, signed) for word in (a, b)]
        width = max(len(bits) + (not sign) for bits, sign in operands) + 1
        a, b = (extend_word(bits, width, sign) for bits, sign in operands)
        result = self._build_ripple_adder(b, [bit ^ 1 for bit in a], TRUE)[-1]  # the sign of b − a
        self._comparisons[result].append((a, b))
        return result

    def multiply(self, a: Word, b: Word, signed: bool, width: int) -> Word:
        for constant_word, other in ((a, b), (b, a)):
            if max(constant_word) <= TRUE:
                factor = int(word_to_form(constant_word, signed).get(0, 0))
                return self.add_terms([(factor, extend_word(other, width, signed))])
        first, second = sorted(
            (trim_word(a, signed), trim_word(b, signed)),
            key=lambda operand: (len(operand[0]), operand),
        )
        value_range = self._get_range(first) * self._get_range(second)
        size = value_range.shape.width
        if (key := (first, second, value_range)) not in self._word_cache:
            is_abstract = self.abstract_products and len(first[0]) + len(second[0]) > 4
            word = (
                self.aig.add_variables(size)
                if is_abstract
                else self._build_product(first, second, size)
            )
            self._word_cache[key] = word
            self.record_range(extend_word(word, size + 1, value_range.low < 0), value_range)
        return extend_word(self._word_cache[key], width, value_range.low < 0)

    def add_terms(self, terms: Terms) -> Word:
        """Return ``Σ factor·word`` modulo ``2**width``, where all words have ``width`` bits."""
        width = len(terms[0][1])
        operands, value_range = self._select_signedness(terms, width)
        is_exact = value_range.shape.width <= width
        size, signed = min(width, value_range.shape.width), value_range.low < 0
        if (key := (operands, size, is_exact, signed)) not in self._word_cache:
            total, form = self._build_sum(operands, size), _operands_to_form(operands)
            top_bit = next((bit for bit in reversed(total) if bit > TRUE), None)
            if is_exact and top_bit and word_to_form(total, signed) != form:
                # The equation must define the top bit, since a circuit may ignore the lower ones.
                buffered_top = self.aig.add_buffer(top_bit)
                total = [buffered_top if bit == top_bit else bit for bit in total]
                self.equations.add_equation(
                    combine_forms((1, word_to_form(total, signed)), (-1, form))
                )
            if not is_exact:
                entry = len(self._word_cache), size, operands
                for is_signed in False, True:
                    self._wrapping_sums.setdefault(trim_word(total, is_signed), entry)
            self._word_cache[key] = total
            for bit in {*total} - {FALSE, TRUE}:
                self._sums[bit].append((total, operands))
        if is_exact:
            self.record_range(extend_word(self._word_cache[key], size + 1, signed), value_range)
        return extend_word(self._word_cache[key], width, signed)

    def _expand_wrapping_sums(self, operands: Operands, width: int) -> LinearForm:
        """Return a form that is congruent to the sum of ``operands`` modulo ``2**width``.

        An adder that may overflow has no equation. If it has at least ``width`` bits, its result
        is still congruent to the sum of its own operands, which replace it, newest adder first.
        """
        factors = Counter[Operand]()
        for factor, operand in operands:
            factors[operand] += factor
        sums, last_number = self._wrapping_sums, len(self._word_cache)
        while pending := [
            x for x in factors if x in sums and sums[x][0] < last_number and sums[x][1] >= width
        ]:
            last_number = max(sums[x][0] for x in pending)
            for result in (x for x in pending if sums[x][0] == last_number):
                outer_factor = factors.pop(result)
                for factor, operand in sums[result][2]:
                    factors[operand] += outer_factor * factor
        return _operands_to_form(tuple((factor, x) for x, factor in factors.items()))

    def _select_signedness(self, terms: Terms, width: int) -> tuple[Operands, Range]:
        """Interpret each term as signed or unsigned so that the sum has the narrowest range.

        Both interpretations of a word are congruent modulo ``2**width``.
        """
        interpretations = [
            [(factor, trim_word(word, signed)) for signed in {False, bool(word[-1])}]
            for factor, word in terms
        ]
        candidates = []
        for operands in product(*interpretations):
            ranges = (Range.from_value(factor) * self._get_range(x) for factor, x in operands)
            candidates.append((operands, sum(ranges, Range.from_value(0))))
        if all(value_range.shape.width > width for _, value_range in candidates):
            # The sum of operands that share inputs may still fit, as 8·x − x does.
            for index, (operands, _) in enumerate(candidates):
                form = self.equations.expand_form(_operands_to_form(operands))
                candidates[index] = operands, _compute_integer_range(form)
        return min(candidates, key=lambda candidate: candidate[1].shape.width)

    def _get_range(self, operand: Operand) -> Range:
        return self._ranges.get(operand) or _compute_integer_range(word_to_form(*operand))

    def _build_sum(self, operands: Operands, width: int) -> Word:
        total = encode_constant(0, width)
        for factor, (bits, signed) in operands:
            word = extend_word(bits, width, signed)
            for shift in range(min(abs(factor).bit_length(), width)):
                if abs(factor) >> shift & 1:
                    row = [bit ^ (factor < 0) for bit in [FALSE] * shift + word[: width - shift]]
                    is_first_row = factor > 0 and not any(total)
                    total = (
                        row
                        if is_first_row
                        else self._build_ripple_adder(total, row, int(factor < 0))
                    )
        return total

    def _build_product(self, multiplier: Operand, multiplicand: Operand, width: int) -> Word:
        (bits, signed), other = multiplier, extend_word(multiplicand[0], width, multiplicand[1])
        rows = []
        for bit_index, bit in enumerate(bits):
            factor = -(1 << bit_index) if signed and bit_index == len(bits) - 1 else 1 << bit_index
            rows.append(
                (factor, (tuple(self.aig.and_(bit, other_bit) for other_bit in other), False))
            )
        return self._build_sum(tuple(rows), width)

    def _build_ripple_adder(self, a: Word, b: Word, carry: Literal) -> Word:
        aig, total = self.aig, []
        for left, right in zip(a, b, strict=True):
            half_sum = self.xor(left, right)
            total.append(self.xor(half_sum, carry))
            carry = aig.or_(aig.and_(left, right), aig.and_(half_sum, carry))
        return total


def _operands_to_form(operands: Operands) -> LinearForm:
    return combine_forms(*((factor, word_to_form(*operand)) for factor, operand in operands))


def _compute_integer_range(form: LinearForm) -> Range:
    low, high = compute_bounds(form)
    return Range(ceil(low), floor(high))
