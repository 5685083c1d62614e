"""A tensor of signals with NumPy's arithmetic operators, which add stages to a ``GraphBuilder``.

Elementwise operations on one tensor and scalars are composed first, and become a stage only when
their result is needed. So an activation that an exporter wrote as several nodes is one table.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from scipy.sparse import csr_array, eye_array, kron

from ...model.code_arrays import Array
from .float_graph import ClipActivation, TableActivation
from .graph_builder import GraphBuilder, check_network_size

type ElementwiseFunction = Callable[[Array], Array]
type Operand = TracedTensor | Array | float

_IDENTITY = Polynomial([0.0, 1.0])
_MAX_POLYNOMIAL_DEGREE = 8


@dataclass(frozen=True, eq=False)
class TracedTensor:
    """The values ``function(base)``, where ``base`` holds signal numbers.

    Attributes
    ----------
    function_name
        The name of the lookup table, if ``function`` needs one.
    """

    builder: GraphBuilder
    base: Array
    function: ElementwiseFunction = field(default_factory=lambda: _IDENTITY)
    function_name: str = "table"

    __array_ufunc__ = None  # makes NumPy arrays defer to the reflected operators

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape

    @property
    def ndim(self) -> int:
        return self.base.ndim

    @cached_property
    def signals(self) -> Array:
        """The signal numbers of the values. The first access adds a stage for ``function``."""
        if self.function is _IDENTITY:
            return self.base
        if not isinstance(self.function, Polynomial) or self.function.degree() > 2:
            table = TableActivation(self.function_name, self.function)
            return self.builder.add_activation(self.base, table)
        offset, *gains = self.function.coef.tolist()
        powers = [self.base]
        if len(gains) > 1:
            powers.append(self.builder.add_product(self.base, self.base))
        terms = list(zip(powers, gains or [0.0], strict=True))
        return self.builder.add_weighted_sum(terms, offset)

    def replace_signals(self, signals: Array) -> TracedTensor:
        """Return a tensor of the same graph that holds ``signals``."""
        return TracedTensor(self.builder, signals)

    def apply_function(self, function: ElementwiseFunction, name: str) -> TracedTensor:
        """Return ``function`` of each element. ``name`` is the name of its lookup table."""
        return replace(self, function=lambda x: function(self.function(x)), function_name=name)

    def clip(self, low: float = -np.inf, high: float = np.inf) -> TracedTensor:
        """Return each element limited to the interval from ``low`` to ``high``."""
        activation = ClipActivation(min(low, high), high)
        if not isinstance(self.function, Polynomial):
            return self.apply_function(activation, self.function_name)
        return self.replace_signals(self.builder.add_activation(self.signals, activation))

    def sum(self, axis: tuple[int, ...], keepdims: bool) -> TracedTensor:
        """Return the sum along each of the axes in ``axis``."""
        grouped = np.moveaxis(self.signals, axis, range(-len(axis), 0))
        shape = grouped.shape[: self.ndim - len(axis)]
        rows = self.replace_signals(grouped.reshape(prod(shape), -1))
        sums = (rows @ np.ones(rows.shape[1])).signals.reshape(shape)
        return self.replace_signals(np.expand_dims(sums, axis) if keepdims else sums)

    def mean(self, axis: tuple[int, ...], keepdims: bool) -> TracedTensor:
        """Return the mean along each of the axes in ``axis``."""
        return self.sum(axis, keepdims) / prod(self.shape[index] for index in axis)

    def reshape(self, *shape: int) -> TracedTensor:
        """Return the same elements in another ``shape``."""
        return self.replace_signals(self.signals.reshape(shape))

    def transpose_matrix(self) -> TracedTensor:
        """Return the tensor with its last two axes swapped."""
        return self.replace_signals(self.signals.mT)

    def __add__(self, other: Operand) -> TracedTensor:
        if composed := self._compose(operator.add, other):
            return composed
        if isinstance(other, TracedTensor):
            return self._add_terms([(self.signals, 1.0), (other.signals, 1.0)])
        return self._add_terms([(self.signals, 1.0)], other)

    def __mul__(self, other: Operand) -> TracedTensor:
        if composed := self._compose(operator.mul, other):
            return composed
        if isinstance(other, TracedTensor):
            product = self.builder.add_product(self.signals, other.signals)
            return self.replace_signals(product)
        return self._add_terms([(self.signals, other)])

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> TracedTensor:
        return self * -1.0

    def __sub__(self, other: Operand) -> TracedTensor:
        return self + -other

    def __rsub__(self, other: Operand) -> TracedTensor:
        return -self + other

    def __truediv__(self, other: Operand) -> TracedTensor:
        return self * (1.0 / other)

    def __rtruediv__(self, other: Operand) -> TracedTensor:
        name = "rsqrt" if self.function_name == "sqrt" else "reciprocal"
        return self.apply_function(np.reciprocal, name) * other

    def __pow__(self, exponent: Operand) -> TracedTensor:
        if isinstance(exponent, TracedTensor) or np.size(exponent) != 1:
            raise ValueError("the exponent must be one constant")
        power = float(np.asarray(exponent).item())
        if isinstance(self.function, Polynomial) and power in (1, 2, 3):
            return self if power == 1 else self * self ** (power - 1)
        return self.apply_function(lambda x: x**power, "sqrt" if power == 0.5 else "power")

    def __matmul__(self, matrix: Operand) -> TracedTensor:
        if isinstance(matrix, TracedTensor):
            raise ValueError("a matrix product needs one constant operand")
        weights, length = np.asarray(matrix, np.float64), self.shape[-1]
        if weights.ndim > 2 and prod(weights.shape[:-2]) == 1 and weights.ndim <= self.ndim:
            weights = weights.reshape(weights.shape[-2:])
        if weights.ndim not in (1, 2) or len(weights) != length:
            raise ValueError(f"weights of shape {weights.shape} do not fit the shape {self.shape}")
        vector_count = prod(self.shape[:-1])
        check_network_size(vector_count * int(np.count_nonzero(weights)))
        blocks = kron(eye_array(vector_count), csr_array(weights.reshape(length, -1).T))
        outputs = self.builder.add_dense(self.signals, blocks)
        return self.replace_signals(outputs.reshape(self.shape[:-1] + weights.shape[1:]))

    def __rmatmul__(self, matrix: Array) -> TracedTensor:
        if self.ndim == 1:
            return self @ matrix.T
        product = self.transpose_matrix() @ (matrix.mT if matrix.ndim > 1 else matrix)
        return product.transpose_matrix() if matrix.ndim > 1 else product

    def _add_terms(
        self, terms: list[tuple[Array, Array | float]], offset: Array | float = 0.0
    ) -> TracedTensor:
        return self.replace_signals(self.builder.add_weighted_sum(terms, offset))

    def _compose(self, combine: Callable[[Any, Any], Any], other: Operand) -> TracedTensor | None:
        """Return ``combine(self, other)`` as a function of ``base``, or None if it is not one."""
        left, name = self.function, self.function_name
        right: ElementwiseFunction
        if isinstance(other, TracedTensor):
            if not np.array_equal(self.base, other.base):
                return None
            right = other.function
            name = "table"
        elif np.size(other) == 1 and np.ndim(other) <= self.ndim and np.isfinite(other).all():
            right = Polynomial(np.ravel(other).astype(np.float64))
        else:
            return None
        if isinstance(left, Polynomial) and isinstance(right, Polynomial):
            polynomial = combine(left, right)
            if polynomial.degree() <= _MAX_POLYNOMIAL_DEGREE:
                return replace(self, function=polynomial)
        return replace(self, function=lambda x: combine(left(x), right(x)), function_name=name)
