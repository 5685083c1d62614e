"""Linear forms over the bits of a circuit, and substitution of equations in them."""

from collections.abc import Container, Sequence
from fractions import Fraction
from heapq import heappop, heappush

from ...logic.aig import TRUE, Literal

type Coefficient = int | Fraction
type LinearForm = dict[int, Coefficient]
"""A coefficient for each node, whose value is 0 or 1. Key 0 holds the constant term."""


def combine_forms(*terms: tuple[Coefficient, LinearForm]) -> LinearForm:
    """Return ``Σ factor·form`` over the pairs in ``terms``."""
    total: LinearForm = {}
    for factor, form in terms:
        for node, coefficient in form.items():
            total[node] = total.get(node, 0) + factor * coefficient
    return {node: coefficient for node, coefficient in total.items() if coefficient}


def word_to_form(word: Sequence[Literal], signed: bool = False) -> LinearForm:
    """Return the integer value of ``word``, least significant bit first, as a linear form."""
    form: LinearForm = {0: 0}
    for bit_index, literal in enumerate(word):
        weight = -(1 << bit_index) if signed and bit_index == len(word) - 1 else 1 << bit_index
        if literal & 1:  # ~bit = 1 − bit
            form[0] += weight
            weight = -weight
        if literal > TRUE:
            form[literal >> 1] = form.get(literal >> 1, 0) + weight
    return {node: coefficient for node, coefficient in form.items() if coefficient}


def compute_bounds(form: LinearForm) -> tuple[Coefficient, Coefficient]:
    """Return the minimum and maximum of ``form``, treating its nodes as independent bits."""
    low = high = form.get(0, 0)
    for node, coefficient in form.items():
        if node and coefficient < 0:
            low += coefficient
        elif node:
            high += coefficient
    return low, high


class LinearEquations:
    """Forms that equal 0 for every input. Each defines its newest node in terms of older ones."""

    def __init__(self) -> None:
        self._equation_by_node: dict[int, LinearForm] = {}

    def add_equation(self, zero_form: LinearForm) -> None:
        self._equation_by_node[max(zero_form)] = zero_form

    def expand_form(self, form: LinearForm, keep: Container[int] = ()) -> LinearForm:
        """Return ``form`` with every defined node outside ``keep`` replaced by its definition."""
        form = dict(form)
        heap = sorted(-node for node in form)  # negated, so that the newest node pops first
        while heap:
            node = -heappop(heap)
            equation = self._equation_by_node.get(node)
            if equation and form[node] and node not in keep:
                quotient, remainder = divmod(form[node], equation[node])
                factor = Fraction(form[node], equation[node]) if remainder else quotient
                for other, coefficient in equation.items():
                    if other not in form:
                        heappush(heap, -other)
                    form[other] = form.get(other, 0) - factor * coefficient
        return combine_forms((1, form))
