"""Disambiguation of implicit products, such as ``AB`` in ``AB + A'C``, from multi-letter names.

An expression that uses only ``~ & ^ |`` and their keywords has no implicit products. In textbook
notation, a word is split if its context is unambiguous, and is an error otherwise.
"""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from ..support.text_formatting import escape_unprintable
from .expression_syntax import (
    GATES,
    Token,
    create_missing_operator_error,
    create_syntax_error,
    format_postfix,
    is_implicit_product,
    to_postfix,
)

_LETTER = re.compile(r"[^\W\d_]_?\d*")
_VARIABLE = re.compile(rf"[A-Z][a-z]+\d*|{_LETTER.pattern}")  # Cin, a, x1
_MAX_WORD_LENGTH = 64  # longer words are never products
_MAX_QUOTED_TOKENS = 60  # an error quotes only the ambiguous word of a longer expression


class ImplicitProducts:
    """Classifies the words of expressions that share variables as names or products.

    Parameters
    ----------
    expressions
        The tokens of each expression.
    declared
        The names that a circuit declares or assigns, or None for a standalone expression.
    closed
        Whether the circuit declares all its inputs, so that no other word can be an input.
    """

    def __init__(
        self,
        expressions: Iterable[Sequence[Token]],
        declared: Collection[str] | None = None,
        *,
        closed: bool = False,
    ) -> None:
        expressions = list(expressions)
        tokens = [token for expression in expressions for token in expression]
        self._declared = declared or ()
        words = {t.text for t in tokens if t.kind == "name" and not t.bits} - {*self._declared}
        single = set() if closed else {word for word in words if _VARIABLE.fullmatch(word)}
        self._known = single | {*self._declared}
        self._closed = closed
        pairs = (pair for expression in expressions for pair in pairwise(expression))
        self._omits_and = any(is_implicit_product(*pair) for pair in pairs)  # as in A'B
        self._writes_and = any(token.kind == "&" for token in tokens)
        self._is_textbook_notation = self._omits_and or any(
            t.kind == "'" or t.text == "+" for t in tokens
        )

        self._factors: dict[str, list[str]] = {}
        self._ambiguous: dict[str, list[str]] = {}
        if self._is_textbook_notation or declared is not None:
            self._classify_words(
                words - single, {word for word in single if _LETTER.fullmatch(word)}
            )

    def _classify_words(self, words: set[str], letters: set[str]) -> None:
        """Record which multi-letter ``words`` are products or ambiguous. The others are names."""
        unknown = {}
        for word in words:
            factors = self._find_known_factors(word)
            if not factors:
                unknown[word] = _split_variables(word)
            elif (self._is_textbook_notation or self._closed) and not self._writes_and:
                self._factors[word] = factors
            elif not self._closed:
                self._ambiguous[word] = factors
        if self._closed or not self._is_textbook_notation:
            return

        # Textbooks use consecutive letters as variables: A to D, or w to z.
        used = [*letters, *(letter for parts in unknown.values() for letter in parts)]
        in_alphabet_range, letters_recur = _is_alphabet_range(used), len(set(used)) < len(used)
        all_candidates = all(_is_product_candidate(word, parts) for word, parts in unknown.items())
        is_plausible = in_alphabet_range if self._writes_and else all_candidates or self._omits_and
        for word, factors in unknown.items():
            if not factors:
                continue
            if self._omits_and:
                is_unambiguous = in_alphabet_range or len({*factors} - letters) == 1
            else:
                resembles_name = len(unknown) == 1 and len(word) > 2 and word.islower()  # s + rst
                is_unambiguous = in_alphabet_range and letters_recur and not resembles_name
            if all_candidates and not self._writes_and and (is_unambiguous or word[-1].isdigit()):
                self._factors[word] = factors
            elif is_plausible:
                self._ambiguous[word] = factors

    def _find_known_factors(self, word: str) -> list[str]:
        """Return the unique factorization of ``word`` into distinct known names, or ``[]``."""
        if len(word) > _MAX_WORD_LENGTH:
            return []
        factorizations: list[list[list[str]]] = [[[]]]
        for end in range(1, len(word) + 1):
            starts = (start for start in range(end) if word[start:end] in self._known)
            factorizations.append(
                [
                    [*prefix, word[start:end]]
                    for start in starts
                    for prefix in factorizations[start]
                ][:2]
            )
        found = factorizations[-1]
        return found[0] if len(found) == 1 and len({*found[0]}) == len(found[0]) else []

    def parse_tokens(self, text: str, tokens: Sequence[Token]) -> list[Token]:
        """Return the ``tokens`` of ``text`` in postfix order, with products split."""
        for token in tokens:
            decomposed = unicodedata.normalize("NFD", token.text)
            if {*decomposed} & {"\u0304", "\u0305"} and (
                self._is_textbook_notation or token.kind == "?"
            ):
                raise create_syntax_error(
                    text, token.offset, "for a bar over A or AB, write A' or (AB)',"
                )
        for left, right in pairwise(tokens):
            self._check_pair(text, left, right)
        as_names = _split_products(tokens, self._factors)
        steps = to_postfix(text, as_names)
        for token in tokens:
            if token.text in self._ambiguous and token.kind == "name" and not token.bits:
                as_products = to_postfix(text, _split_products(as_names, self._ambiguous))
                if len(as_products) > _MAX_QUOTED_TOKENS:
                    steps, as_products = (
                        [token],
                        to_postfix(text, _split_products([token], self._ambiguous)),
                    )
                raise ValueError(
                    escape_unprintable(
                        f"{token.text} can be read two ways; "
                        f'write "{format_postfix(as_products)}" for a product, '
                        f'or "{format_postfix(steps)}" for one input called {token.text}'
                        + (", and list it on an input line" if self._declared else "")
                    )
                )
        return steps

    def _check_pair(self, text: str, left: Token, right: Token) -> None:
        """Raise a syntax error if an implicit product's factor is a mistyped operator or gate."""
        if not is_implicit_product(left, right):
            return
        unknown_words = [token for token in (left, right) if self._is_unknown_word(token)]
        is_call = right.kind == "(" and left in unknown_words
        if is_call and not _is_alphabet_range(self._ambiguous.get(left.text, ())):
            raise _create_unknown_gate_error(text, left)
        if text[right.offset - 1].isspace():
            if unknown_words and (
                left.kind == right.kind or unknown_words[-1].text not in self._ambiguous
            ):
                raise create_missing_operator_error(text, right)
            if right.text in ("v", "V") and text[right.offset + 1 : right.offset + 2].isspace():
                alternatives = f'write | for "or", or & {right.text} & for a product,'
                raise create_syntax_error(
                    text, right.offset, f"{right.text} can be read two ways; {alternatives}"
                )

    def _is_unknown_word(self, token: Token) -> bool:
        """Return whether ``token`` is a word other than a declared name, a letter or a product."""
        word = token.text
        if token.kind != "name" or token.bits or word in self._declared:
            return False
        return not _LETTER.fullmatch(word) and word not in self._factors


def _create_unknown_gate_error(text: str, token: Token) -> ValueError:
    suggestions = difflib.get_close_matches(token.text.lower(), [*GATES, "delay"], n=1)
    hint = (
        f"did you mean {suggestions[0]}?" if suggestions else "for a product, write & before the ("
    )
    return create_syntax_error(
        text, token.offset, f"unknown gate or block {token.text[:40]!r} ({hint})"
    )


def _split_variables(word: str) -> list[str]:
    """Split ``word`` into variable names, or return ``[]`` if it does not have that form."""
    parts = _VARIABLE.findall(word) if len(word) <= _MAX_WORD_LENGTH else []
    numbered = {part[-1].isdigit() for part in parts}
    return parts if "".join(parts) == word and len(numbered) == 1 else []


def _is_product_candidate(word: str, letters: list[str]) -> bool:
    """Return true for words like ``AB``, ``abd`` and ``x1x2``; false for ``rain`` or ``ENABLE``."""
    if not letters or len({*letters}) < len(letters):
        return False
    return (
        len(letters) == 2 or not word.islower() or word[-1].isdigit() or _is_alphabet_range(letters)
    )


def _is_alphabet_range(letters: Iterable[str]) -> bool:
    """Return whether ``letters`` are consecutive in the alphabet, with at most two omitted."""
    code_points = {ord(letter[0]) for letter in letters}
    return bool(code_points) and max(code_points) - min(code_points) <= len(code_points) + 1


def _split_products(tokens: Iterable[Token], factors: dict[str, list[str]]) -> list[Token]:
    split = []
    for token in tokens:
        parts = factors.get(token.text) if token.kind == "name" and not token.bits else None
        split += [token._replace(text=part) for part in parts] if parts else [token]
    return split
