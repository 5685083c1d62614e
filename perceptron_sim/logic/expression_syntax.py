"""Tokenizer and shunting-yard parser for Boolean expressions.

No pass is recursive, so the nesting depth is unlimited.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..support.text_formatting import escape_unprintable

GATES = ("and", "nand", "or", "nor", "xor", "xnor", "not", "maj", "majority", "mux")
REFERENCE = r"(?P<name>\w+)(?:\[ *(?P<first>[0-9]{1,6}) *(?:: *(?P<last>[0-9]{1,6}) *)?\])?"
PRIMES = "'’′´`"

_TOKEN = re.compile(rf"{REFERENCE}|<[-=]>|[-=]>|&&|\|\||\S")
_SPELLINGS = {
    "~": "~ ! ¬ not",
    "'": " ".join(PRIMES),
    "&": "& && * . · ⋅ • ∙ × ∧ and",
    "nand": "↑ ⊼ nand",
    "^": "^ ⊕ ⊻ xor",
    "xnor": "⊙ xnor",
    "|": "| || + ∨ or",
    "nor": "↓ ⊽ nor",
    "->": "-> => → ⇒",
    "<->": "<-> <=> ↔ ⇔ ≡",
    "0": "0 false",
    "1": "1 true",
}
_KINDS = {sign: kind for kind, signs in _SPELLINGS.items() for sign in signs.split()}
_PRECEDENCE = {
    **{"~": 6, "negate": 6, "&": 5, "nand": 5, "^": 4, "xnor": 4},
    **{"|": 3, "nor": 3, "-": 3, "->": 2, "<->": 1},
}
_NUMBER = re.compile(r"[1-9][0-9]{0,99}|0x[0-9a-f]{1,99}|0b[01]{1,300}")
_NOT_ASSOCIATIVE = ("nand", "nor", "->")
_ENDS_OPERAND = ("name", "number", "0", "1", ")", "'")
_EXPECTED_OPERAND = "a variable, 0, 1, ~ or ("
_CONTEXT_LENGTH = 24  # characters quoted on each side of an error


class ExpressionSyntaxError(ValueError):
    """A syntax error at the character ``offset`` of an expression."""

    offset: int


class Token(NamedTuple):
    """A token of an expression.

    Attributes
    ----------
    kind
        ``name``, ``call``, ``number``, a constant, a bracket, or one spelling for each operator.
    text, offset
        The source text and its character offset.
    bits
        The bit indices that a name selects: (2,) for ``a[2]``, and (3, 1) for ``a[3:1]``.
    operand_count
        In postfix order, the number of operands.
    is_parenthesized
        In postfix order, whether it is the outermost step within a pair of brackets.
    """

    kind: str
    text: str
    offset: int
    bits: tuple[int, ...] = ()
    operand_count: int = 0
    is_parenthesized: bool = False

    @property
    def source_text(self) -> str:
        return self.text + (f"[{':'.join(map(str, self.bits))}]" if self.bits else "")


def create_reference_token(match: re.Match[str]) -> Token:
    """Return the name token for a ``match`` of ``REFERENCE``."""
    bits = tuple(int(number) for number in match.group("first", "last") if number)
    return Token("name", match["name"], match.start("name"), bits)


def tokenize(
    text: str, start: int = 0, blocks: Container[str] = (), *, arithmetic: bool = False
) -> list[Token]:
    """Return the tokens of ``text[start:]``.

    A gate name or a name in ``blocks`` followed by ``(`` is a call. If ``arithmetic`` is true,
    integers and the minus sign are also accepted.
    """
    tokens: list[Token] = []
    for match, following in pairwise([*_TOKEN.finditer(text, start), None]):
        assert match
        word = match[0].lower()
        after_operand = bool(tokens) and tokens[-1].kind in _ENDS_OPERAND
        kind = _KINDS.get(word, "")
        is_callable = (word in GATES or match[0] in blocks) and not (kind and after_operand)
        if is_callable and following and following[0] == "(":
            tokens.append(Token("call", word if word in GATES else match[0], match.start()))
        # Unlike `and` and `or`, these three keywords are also valid variable names.
        elif kind and (after_operand or word not in ("nand", "nor", "xnor")):
            tokens.append(Token(kind, match[0], match.start()))
        elif match["name"] and match["name"].isidentifier():
            tokens.append(create_reference_token(match))
        elif arithmetic and word in ("-", "−", "–"):
            tokens.append(Token("-" if after_operand else "negate", match[0], match.start()))
        elif arithmetic and _NUMBER.fullmatch(word):
            tokens.append(Token("number", word, match.start()))
        else:
            tokens.append(Token(word if word in ("(", ")", ",") else "?", match[0], match.start()))
    return tokens


def is_implicit_product(left: Token, right: Token) -> bool:
    """Return whether adjacent tokens ``left`` and ``right`` form a product, as in ``A'B``."""
    starts = right.kind in ("name", "call", "(", "~") and right.text.lower() != "not"
    return starts and left.kind in ("name", ")", "'")


def to_postfix(text: str, tokens: Sequence[Token]) -> list[Token]:
    """Return ``tokens`` in postfix order. ``text`` is the expression, for error messages."""
    output: list[Token] = []
    operator_stack: list[Token] = []
    after_operand = False

    def pop_operators(precedence: int) -> None:
        while operator_stack and _PRECEDENCE.get(operator_stack[-1].kind, 0) >= precedence:
            output.append(operator_stack.pop())

    for token in _insert_product_operators(tokens):
        kind = token.kind
        if not after_operand:
            if operator_stack and operator_stack[-1].text == "=>" and token.text[0].isdigit():
                alternatives = '>= for "at least", or -> for "implies"'
                raise create_syntax_error(
                    text,
                    operator_stack[-1].offset,
                    f"=> can be read two ways; write {alternatives},",
                )
            if kind in ("name", "number", "0", "1"):
                output.append(token)
                after_operand = True
            elif kind in ("~", "negate", "(", "call"):
                operator_stack.append(token._replace(operand_count=1))
            else:
                raise create_syntax_error(text, token.offset, f"expected {_EXPECTED_OPERAND}")
        elif kind == "'":
            output.append(token._replace(kind="~", operand_count=1))
        elif kind in _PRECEDENCE and kind != "~":
            _check_grouping(text, operator_stack, token)
            pop_operators(_PRECEDENCE[kind])
            operator_stack.append(token._replace(operand_count=2))
            after_operand = False
        elif kind in (")", ","):
            pop_operators(1)
            is_call = len(operator_stack) > 1 and operator_stack[-2].kind == "call"
            if kind == "," and is_call:
                operator_stack[-2] = operator_stack[-2]._replace(
                    operand_count=operator_stack[-2].operand_count + 1
                )
                after_operand = False
            elif kind == ",":
                raise create_syntax_error(
                    text, token.offset, "a comma belongs between the inputs of a gate"
                )
            elif not operator_stack:
                raise create_syntax_error(text, token.offset, "this ) closes nothing")
            else:
                operator_stack.pop()
                if is_call:
                    output.append(operator_stack.pop())
                else:
                    output[-1] = output[-1]._replace(is_parenthesized=True)
        else:
            raise create_missing_operator_error(text, token)

    if not after_operand:
        raise create_syntax_error(
            text, len(text), f"the expression ends early: expected {_EXPECTED_OPERAND}"
        )
    pop_operators(1)
    if operator_stack:
        raise create_syntax_error(text, operator_stack[-1].offset, "this ( is never closed")
    return output


def _insert_product_operators(tokens: Sequence[Token]) -> Iterator[Token]:
    yield from tokens[:1]
    for left, right in pairwise(tokens):
        if is_implicit_product(left, right):
            yield Token("&", "", right.offset)
        yield right


def _check_grouping(text: str, operator_stack: Sequence[Token], second: Token) -> None:
    """Raise a syntax error if the grouping of ``second`` differs between common notations."""
    for first in reversed(operator_stack):
        if first.kind not in _PRECEDENCE:
            return
        pair = (first, second)
        chained = _PRECEDENCE[first.kind] == _PRECEDENCE[second.kind] and any(
            token.kind in _NOT_ASSOCIATIVE for token in pair
        )
        # In C and Verilog, && has lower precedence than | and ^.
        if chained or {token.text for token in pair} in ({"&&", "|"}, {"&&", "^"}):
            one, other = (token.text or "&" for token in pair)
            alternatives = f'"(a {one} b) {other} c" or "a {one} (b {other} c)"'
            raise create_syntax_error(
                text, second.offset, f"this can be read two ways; write it like {alternatives},"
            )


def format_postfix(steps: Sequence[Token]) -> str:
    """Format the postfix ``steps`` as infix text in which every operator is explicit."""
    stack: list[tuple[str, int]] = []
    for step in steps:
        parts = [stack.pop() for _ in range(step.operand_count)][::-1]
        precedence = _PRECEDENCE.get(step.kind, 9)
        min_precedence = 6 if step.kind in _NOT_ASSOCIATIVE else precedence
        operands = [
            f"({part})" if part_precedence < min_precedence else part
            for part, part_precedence in parts
        ]
        if step.kind == "call":
            formatted = f"{step.text}({', '.join(part for part, _ in parts)})"
        elif step.kind in ("~", "negate"):
            formatted = step.kind.replace("negate", "-") + operands[0]
        else:
            formatted = f" {step.kind} ".join(operands) or step.source_text
        stack.append((formatted, 0 if step.kind in _NOT_ASSOCIATIVE else precedence))
    return stack[0][0]


def create_missing_operator_error(text: str, token: Token) -> ValueError:
    """Return the error for a missing operator before ``token`` in ``text``."""
    return create_syntax_error(
        text, token.offset, "expected an operator (such as & | ^ +, and, or, xor)"
    )


def create_syntax_error(text: str, offset: int, problem: str) -> ValueError:
    """Return an error that states ``problem`` and marks ``offset`` in an excerpt of ``text``."""
    before = ("..." if offset > _CONTEXT_LENGTH else "") + text[
        max(offset - _CONTEXT_LENGTH, 0) : offset
    ]
    after = text[offset : offset + _CONTEXT_LENGTH] + (
        "..." if len(text) > offset + _CONTEXT_LENGTH else ""
    )
    error = ExpressionSyntaxError(
        escape_unprintable(f'{problem} at position {offset + 1}: "{before}>>>{after}"')
    )
    error.offset = offset
    return error
