"""Parser for a neuron that is written as a comparison of two weighted sums."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ....logic.expression_syntax import (
    PRIMES,
    REFERENCE,
    Token,
    create_reference_token,
    create_syntax_error,
)
from ....model.exact_numbers import MAX_EXPONENT, parse_exact_number
from ..format_detection import COMPARISON_PATTERN

_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"(?P<number>{_DECIMAL}(?: */ *{_DECIMAL})?)|{REFERENCE}|[<>]=|\S")
_LEFT_ARROW = re.compile(r"<-(?![0-9.])")
_TIMES = ("*", "·", "⋅", "×")
_MINUS = ("-", "−", "–")
_MAX_BRACKET_DEPTH = 50
_MAX_COEFFICIENT = 10**MAX_EXPONENT

type _Terms = list[tuple[Fraction, Token | None]]
"""Each weight with its signal, or with None if it is a constant."""


@dataclass(frozen=True)
class Inequality:
    """``bias + Σ weight·signal > 0``, or ``≥ 0`` if it is not ``strict``.

    A signal whose kind is ``~`` is inverted.
    """

    terms: list[tuple[Fraction, Token]]
    bias: Fraction
    strict: bool


def parse_inequality(text: str, start: int) -> Inequality:
    """Parse ``text`` from the offset ``start`` on."""
    if arrow := _LEFT_ARROW.search(text, start):
        alternatives = '"b -> a" for "implies", or "a < -b" for "less than"'
        raise create_syntax_error(
            text, arrow.start(), f"<- can be read two ways; write it like {alternatives},"
        )
    parser = _InequalityParser(text, start)
    bracketed = parser.strip_brackets()
    left = parser.parse_sum()
    if not COMPARISON_PATTERN.fullmatch(sign := parser.peek()):
        raise parser.make_syntax_error("expected +, - or a comparison such as >= 2")
    parser.position += 1
    right = parser.parse_sum()
    if parser.peek() != (")" if bracketed else ""):
        raise parser.make_syntax_error("a weighted sum needs a line of its own, and must end")
    direction = Fraction(1 if sign[0] in ">≥" else -1)
    terms = _scale_terms(left, direction) + _scale_terms(right, -direction)
    bias = sum((weight for weight, signal in terms if not signal), Fraction(0))
    return Inequality([(w, signal) for w, signal in terms if signal], bias, sign in "<>")


class _InequalityParser:
    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._tokens = list(_TOKEN.finditer(text, start))
        self._depth = self.position = 0

    def peek(self) -> str:
        return self._tokens[self.position][0] if self.position < len(self._tokens) else ""

    def accept(self, *signs: str) -> bool:
        """Consume the next token if it is one of ``signs``, and return whether it was."""
        matches = self.peek() in signs
        if matches:
            self.position += 1
        return matches

    def make_syntax_error(self, problem: str) -> ValueError:
        offset = self._tokens[self.position].start() if self.peek() else len(self._text)
        return create_syntax_error(self._text, offset, problem)

    def strip_brackets(self) -> bool:
        """Consume an opening bracket that encloses the whole comparison, if there is one."""
        depth = 0
        for token in self._tokens[:-1]:
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth <= 0:
                return False
        return self.accept("(")

    def parse_sum(self) -> _Terms:
        self.accept("+")
        terms = self._parse_product()
        while self.accept("+") or self.peek() in _MINUS:
            terms += self._parse_product()
        return terms

    def _parse_product(self) -> _Terms:
        sign = Fraction(1)
        while self.accept(*_MINUS):
            sign = -sign
        terms = _scale_terms(self._parse_factor(), sign)
        while self.accept(*_TIMES) or (
            _is_constant(terms) and re.match(r"[^\W\d]|[(~!¬]", self.peek())
        ):
            factor_position = self.position
            negated = self.accept(*_MINUS)
            factor = _scale_terms(self._parse_factor(), Fraction(-1 if negated else 1))
            number, other = (terms, factor) if _is_constant(terms) else (factor, terms)
            if not _is_constant(number):
                self.position = factor_position
                raise self.make_syntax_error(
                    "a neuron cannot multiply two signals; name their AND first,"
                )
            terms = _scale_terms(other, sum((weight for weight, _ in number), Fraction(0)))
            if any(max(abs(w.numerator), w.denominator) > _MAX_COEFFICIENT for w, _ in terms):
                raise self.make_syntax_error(f"this product has more than {MAX_EXPONENT} digits")
        return terms

    def _parse_factor(self) -> _Terms:
        inverted = self.accept("~", "!", "¬")
        token = self._tokens[self.position] if self.peek() else None
        if token and token["name"] and token["name"].isidentifier():
            self.position += 1
            kind = "~" if inverted != self.accept(*PRIMES) else "name"
            return [(Fraction(1), create_reference_token(token)._replace(kind=kind))]
        if token and token["number"] and not inverted:
            self.position += 1
            return [(parse_exact_number(token["number"].replace(" ", ""), "a weight"), None)]
        if inverted or self._depth == _MAX_BRACKET_DEPTH or not self.accept("("):
            raise self.make_syntax_error(
                "expected a name" if inverted else "expected a number or a name"
            )
        self._depth += 1
        terms = self.parse_sum()
        self._depth -= 1
        if not self.accept(")"):
            raise self.make_syntax_error(
                "a weighted sum needs a line of its own; expected + or - or )"
            )
        return terms


def _is_constant(terms: _Terms) -> bool:
    return not any(signal for _, signal in terms)


def _scale_terms(terms: _Terms, factor: Fraction) -> _Terms:
    return [(weight * factor, signal) for weight, signal in terms]
