"""Formats a sum of products as one signed Verilog expression.

Verilog sign-extends all operands of such an expression to at least the width of its target, so the
result equals Amaranth's in every bit that is assigned.
"""

from amaranth.hdl import Const, Signal, Value, _ast

from perceptron_hdl.signal_attributes import ARITHMETIC

from .verilog_expressions import ExpressionFormatter, format_range, format_signed_literal

NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"  # keeps a term on one line, until the line has been wrapped


class ArithmeticFormatter(ExpressionFormatter):
    """Also formats the sums that are assigned to signals with the attribute ``ARITHMETIC``.

    A product with a single bit calls a function that has an ``if``. In a simulator, ``*`` and
    ``?:`` would give X for an unknown bit, even if the known inputs determine the neuron's output.
    """

    _function_name: str | None = None
    _weight_bits = 0

    def format_right_hand_side(
        self, value: Value, low: int, width: int, like: Signal | None = None
    ) -> str:
        if like is None or ARITHMETIC not in like.attrs or low:
            return super().format_right_hand_side(value, low, width, like)
        self.lint_waivers.add("WIDTH")
        first, *others = (term.replace(" ", NO_BREAK_SPACE) for term in self._format_terms(value))
        signed_terms = (
            f"-{NO_BREAK_SPACE}{term[1:]}" if term.startswith("-") else f"+{NO_BREAK_SPACE}{term}"
            for term in others
        )
        return " ".join([first, *signed_terms])

    def format_functions(self) -> list[str]:
        """Return the declaration of the function, if a sum has called it."""
        if (name := self._function_name) is None:
            return []
        weight, x = (self.scope.namespace.allocate(word, word) for word in ("weight", "x"))
        shape = f"signed {format_range(self._weight_bits)}"
        return [
            f"// {weight} * {x}. An unknown {x} counts as 0, so that cross-coupled gates settle.",
            f"function {shape}{name}(input {shape}{weight}, input {x});",
            f"  if ({x}) {name} = {weight};",
            f"  else {name} = 0;",
            "endfunction",
        ]

    def _format_terms(self, value: Value) -> list[str]:
        value = self.scope.resolve(value)
        match value:
            case _ast.Operator(operator="+", operands=(left, right)):
                return self._format_terms(left) + self._format_terms(right)
            case _ast.Operator(operator="*", operands=(weight, x)):
                return [self._format_product(weight, x)]
        return [self._format_operand(value)]

    def _format_product(self, weight: Value, x: Value) -> str:
        weight_text = self._format_operand(weight)
        if len(x) > 1 or x.shape().signed:
            return f"{weight_text} * {self._format_operand(x)}".removeprefix("1 * ")
        if self._function_name is None:
            self._function_name = self.scope.namespace.allocate("multiply", "multiply")
        weight_bits = len(weight) if weight.shape().signed else len(weight) + 1
        self._weight_bits = max(self._weight_bits, weight_bits)
        return f"{self._function_name}({weight_text}, {self.format_bits(x)})"

    def _format_operand(self, value: Value) -> str:
        value = self.scope.resolve(value)
        if isinstance(value, Const):
            return format_signed_literal(value.value)
        return self.format_signed_operand(value)
