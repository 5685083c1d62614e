"""Formats Amaranth values as Verilog expressions.

Verilog derives an expression's width and signedness from its context, and Amaranth does not. So
every operand here is unsigned and of an exact width, and each addition or product is an entire
right-hand side.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from amaranth.hdl import Const, Signal, Value, _ast

from .module_scope import ModuleScope

ARITHMETIC = {"+": "+", "-": "-", "*": "*", "<<": "<<", ">>": ">>>"}
COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}
BIT_SELECT_PATTERN = re.compile(r"(\w+)\[(\d+)(?::(\d+))?\]")
MAX_OPERAND_LENGTH = 72  # a longer operand gets a wire of its own


class ExpressionFormatter:
    """Formats the values of one module. Compound expressions are returned in parentheses.

    Attributes
    ----------
    target
        The name of the signal being assigned, which is the prefix of intermediate wires.
    wires
        The declarations of those wires. The caller must write them before the text that uses them.
    states
        The name and the literal of each FSM state that has been formatted.
    lint_waivers
        The Verilator warnings that the formatted text can cause.
    lsb_indices
        The declared index of a port's lowest bit, by the ``id`` of its signal.
    """

    def __init__(
        self, scope: ModuleScope, use_counts: Mapping[int, int], lsb_indices: Mapping[int, int]
    ) -> None:
        self.scope, self.use_counts, self.lsb_indices = scope, use_counts, lsb_indices
        self.target = ""
        self.lint_waivers: set[str] = set()
        self.wires: list[str] = []
        self.states: dict[tuple[int, int], tuple[str, str]] = {}
        self._wire_names: dict[tuple[str, int], str] = {}
        self._text_cache: dict[tuple[int, int, int], tuple[Value, str]] = {}

    def format_right_hand_side(
        self, value: Value, low: int, width: int, like: Signal | None = None
    ) -> str:
        """Return ``width`` bits of ``value`` from ``low`` up, for assignment to ``like``."""
        while not low and self.use_counts.get(id(value), 0) < 2:
            value = self.scope.resolve(value)
            if _get_operator(value) in ARITHMETIC:
                return self._format_arithmetic(value)
            if _get_operator(value) in ("s", "u") and len(value) >= width:
                value = value.operands[0]
            elif isinstance(value, _ast.Slice) and not value.start and value.stop >= width:
                value = value.value
            else:
                break
        if like is not None and len(like) == width and isinstance(value, Const):
            return self.format_constant(value.value >> low, like)
        return strip_parentheses(self._format_cached(value, low, low + width))

    def format_bits(self, value: Value, low: int = 0, high: int | None = None) -> str:
        """Return ``value[low:high]``, with sign or zero extension past its width."""
        high = max(len(value), 1) if high is None else high
        text = self._format_cached(value, low, high)
        return (
            self._add_wire(strip_parentheses(text), high - low)
            if len(text) > MAX_OPERAND_LENGTH
            else text
        )

    def format_constant(self, number: int, like: Value) -> str:
        """Return ``number`` at the width of ``like``, or its name if it is a state of an FSM."""
        text = format_literal(number, len(like))
        if getattr(like, "decoder", None) is None or not like.name.endswith("_state"):
            return text
        if (id(like), number) not in self.states:
            name = self.scope.namespace.allocate(
                like.decoder(number).rpartition("/")[0].upper(), "STATE"
            )
            self.states[id(like), number] = name, text
        return self.states[id(like), number][0]

    def format_match(self, test: Value, patterns: Sequence[str]) -> str:
        """Return the condition that ``test`` matches one of ``patterns``; ``-`` is a don't-care."""
        test, alternatives = self.scope.resolve(test), []
        for pattern in patterns:
            terms = []
            for run in re.finditer("[01]+", pattern[::-1]):
                text, number = self.format_bits(test, *run.span()), int(run[0][::-1], 2)
                if len(run[0]) == 1:
                    terms.append(text if number else _invert_expression(text))
                else:
                    like = test if len(run[0]) == len(test) else Const(0, len(run[0]))
                    terms.append(
                        f"({_isolate_width(text)} == {self.format_constant(number, like)})"
                    )
            alternatives.append(_join_terms("&", terms) or "1'b1")
        return _join_terms("|", alternatives) or "1'b0"

    def format_bit_select(self, name: str, value: Value, low: int, high: int) -> str:
        """Return bits ``low`` to ``high``, exclusive, of the wire ``name`` that holds ``value``."""
        if high - low == len(value):
            return name
        low, high = (end + self.lsb_indices.get(id(value), 0) for end in (low, high))
        return f"{name}[{low}]" if high - low == 1 else f"{name}[{high - 1}:{low}]"

    def format_signed_operand(self, value: Value) -> str:
        """Return ``value``, which must be resolved, as an operand of signed type."""
        if self.scope.is_declared_signed(value):
            return self.scope.get_name(value)
        width = len(value) if value.shape().signed else len(value) + 1
        return f"$signed({strip_parentheses(self.format_bits(value, 0, width))})"

    def _format_cached(self, value: Value, low: int, high: int) -> str:
        value = self.scope.resolve(value)
        if (key := (id(value), low, high)) not in self._text_cache:
            # The cache keeps a reference to the value, so that its id is not reused.
            self._text_cache[key] = value, self._format_value(value, low, high)
        return self._text_cache[key][1]

    def _format_value(self, value: Value, low: int, high: int) -> str:
        operator = _get_operator(value)
        if isinstance(value, Const):
            return format_literal(value.value >> low, high - low)
        if isinstance(value, _ast.SwitchValue):
            return self._format_conditional(value, low, high)
        if operator in ("&", "|", "^"):
            texts = [(x, self.format_bits(x, low, high)) for x in value.operands]
            return _join_terms(
                operator,
                [strip_parentheses(t) if _get_operator(x) == operator else t for x, t in texts],
            )
        width, signed = value.shape().width, value.shape().signed
        if high > width:
            extension_bit = self.format_bits(value, width - 1, width) if signed else "1'b0"
            low_bits = [self._format_cached(value, low, width)] if low < width else []
            return format_concatenation([*low_bits, *[extension_bit] * (high - max(low, width))])
        if high - low == width and self.scope.is_declared_signed(value):
            return f"{self.scope.get_name(value)}[{width - 1}:0]"  # a part select is unsigned
        if isinstance(value, Signal):
            return self.format_bit_select(self.scope.get_name(value), value, low, high)
        if isinstance(value, _ast.Slice):
            return self._format_cached(value.value, value.start + low, value.start + high)
        if isinstance(value, _ast.Concat):
            return format_concatenation(self._format_parts(value, low, high))
        if isinstance(value, _ast.Part):
            shift = value.offset if value.stride == 1 else value.offset * value.stride
            return self._format_cached(value.value >> shift, low, high)
        first = value.operands[0]
        if operator in ("s", "u") or (operator in REDUCTIONS and len(first) == 1):
            return self._format_cached(first, low, high)
        if operator == "~":
            return _invert_expression(self.format_bits(first, low, high))
        if operator in REDUCTIONS and not len(first):
            return format_literal(1 if operator == "r&" else 0, 1)
        if operator in REDUCTIONS:
            return f"({REDUCTIONS[operator]}{_isolate_width(self.format_bits(first))})"
        if operator in COMPARISONS:
            return self._format_comparison(value)
        if operator in ARITHMETIC:
            return self.format_bit_select(
                self._add_wire(self._format_arithmetic(value), width), value, low, high
            )
        raise NotImplementedError(f"{operator} cannot be written as Verilog")

    def _format_parts(self, value: _ast.Concat, low: int, high: int) -> Iterable[str]:
        for part in value.parts:
            width = len(part)
            if max(low, 0) < min(high, width):
                yield self.format_bits(part, max(low, 0), min(high, width))
            low, high = low - width, high - width

    def _format_conditional(self, value: _ast.SwitchValue, low: int, high: int) -> str:
        cases, test = list(value.cases), value.test
        patterns = [case_patterns for case_patterns, _ in cases]
        if patterns == [("0" * len(test),), None]:  # a Mux
            cases, test = [(("1",), cases[1][1]), (None, cases[0][1])], test.bool()
        elif None not in patterns:
            cases.append((None, Const(0)))
        text = ""
        for case_patterns, choice in reversed(cases):
            option = self.format_bits(choice, low, high)
            if case_patterns is None:
                text = strip_parentheses(option) if isinstance(choice, _ast.SwitchValue) else option
            else:
                text = f"{self.format_match(test, case_patterns)} ? {option} : {text}"
        return f"({text})"

    def _format_comparison(self, value: _ast.Operator) -> str:
        left, right = operands = [self.scope.resolve(operand) for operand in value.operands]
        left_text, right_text = self._format_operands(operands)
        if self.scope.is_declared_signed(left) and isinstance(right, Const):
            right_text = format_signed_literal(right.value)
            widths_match = len(right) < len(left) or right.value == 0
        elif left.shape().signed or right.shape().signed:
            widths_match = left.shape() == right.shape() and not isinstance(right, Const)
        else:
            widths_match = len(left) == len(right) or (
                isinstance(right, Const) and len(right) < len(left)
            )
            if _can_be_constant(value.operator, left, right):
                self.lint_waivers |= {"CMPCONST", "UNSIGNED"}
        if not widths_match:
            self.lint_waivers.add("WIDTH")
        return f"({left_text} {value.operator} {right_text})"

    def _format_arithmetic(self, value: _ast.Operator) -> str:
        """Return text that is correct at any width, but only as an entire right-hand side."""
        self.lint_waivers.add("WIDTH")
        operator, (first, *second) = ARITHMETIC[value.operator], value.operands
        if value.operator in ("<<", ">>"):
            return f"{self._format_operands([first])[0]} {operator} {self.format_bits(*second)}"
        a, *b = self._format_operands(value.operands)
        return f"{a} {operator} {b[0]}" if b else f"{operator}{a}"

    def _format_operands(self, values: Sequence[Value]) -> list[str]:
        """Format ``values`` as all signed or all unsigned, so Verilog extends each correctly."""
        values = [self.scope.resolve(value) for value in values]
        signed, texts = any(value.shape().signed for value in values), []
        for value in values:
            if isinstance(value, Const) and signed:
                text = f"{abs(value.value).bit_length() + 1}'sd{abs(value.value)}"
                texts.append(f"(-{text})" if value.value < 0 else text)
            elif isinstance(value, Const):
                texts.append(self.format_constant(value.value, max([*values, value], key=len)))
            elif signed:
                texts.append(self.format_signed_operand(value))
            else:
                texts.append(_isolate_width(self.format_bits(value)))
        return texts

    def _add_wire(self, text: str, width: int) -> str:
        if (text, width) not in self._wire_names:
            self._wire_names[text, width] = name = self.scope.namespace.allocate_numbered(
                f"{self.target}_t"
            )
            self.wires.append(f"wire {format_range(width)}{name} = {text};")
        return self._wire_names[text, width]


def format_range(width: int, lsb_index: int = 0) -> str:
    return f"[{lsb_index + width - 1}:{lsb_index}] " if width > 1 else ""


def format_literal(number: int, width: int) -> str:
    width = max(width, 1)
    number %= 1 << width
    if width == 1:
        return f"1'b{number}"
    return f"{width}'d{number}" if number < 1 << 10 else f"{width}'h{number:x}"


def format_signed_literal(number: int) -> str:
    """Return ``number`` in decimal, with a width only if an unsized literal cannot hold it."""
    if (magnitude := abs(number)) < 1 << 31:
        return str(number)
    return f"{'-' if number < 0 else ''}{magnitude.bit_length() + 1}'sd{magnitude}"


def strip_parentheses(text: str) -> str:
    """Return ``text`` without its enclosing parentheses."""
    return text[1:-1] if text.startswith("(") else text


def _can_be_constant(operator: str, left: Value, right: Value) -> bool:
    """Return whether a linter may find the unsigned comparison to be always true or false."""
    if operator in ("==", "!="):
        return False
    if isinstance(left, Const) or not isinstance(right, Const):
        return True
    threshold = right.value if operator in ("<", ">=") else right.value + 1
    return not 0 < threshold < 1 << len(left)


def _get_operator(value: Value) -> str | None:
    return value.operator if isinstance(value, _ast.Operator) else None


def _invert_expression(text: str) -> str:
    return text[1:] if text.startswith("~") else f"~{text}"


def _isolate_width(text: str) -> str:
    """Enclose an inversion in braces, as a wider context would extend it with ones."""
    return f"{{{strip_parentheses(text)}}}" if "~" in text else text


def _join_terms(operator: str, terms: Sequence[str]) -> str:
    return f"({f' {operator} '.join(terms)})" if len(terms) > 1 else "".join(terms)


def format_concatenation(parts: Iterable[str]) -> str:
    """Concatenate ``parts``, lowest first. Repeats are replicated, and adjacent slices merged."""
    texts: list[str] = []
    for text, run in groupby(parts):
        count = len(list(run))
        below = BIT_SELECT_PATTERN.fullmatch("".join(texts[-1:]))
        above = BIT_SELECT_PATTERN.fullmatch(text)
        if count > 1:
            texts.append(
                format_literal(0, count)
                if text == "1'b0"
                else f"{{{count}{{{strip_parentheses(text)}}}}}"
            )
        elif (
            below
            and above
            and (below[1], int(below[2]) + 1) == (above[1], int(above[3] or above[2]))
        ):
            texts[-1] = f"{above[1]}[{above[2]}:{below[3] or below[2]}]"
        else:
            texts.append(text)
    return (
        texts[0] if len(texts) == 1 else f"{{{', '.join(map(strip_parentheses, reversed(texts)))}}}"
    )
