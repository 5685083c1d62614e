"""The supported ONNX operators. Each is one function of its inputs, with attributes as keywords.

An input is a ``TracedTensor``, a constant array, or None if it is omitted. At least one is traced,
because nodes on constants are evaluated by ONNX's reference implementation.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto
from scipy.special import erf, expit

from ...model.code_arrays import Array
from .traced_tensor import ElementwiseFunction, Operand, TracedTensor

LAYOUT_OPERATORS = frozenset(
    [
        "Concat",
        "Expand",
        "Flatten",
        "Gather",
        "Reshape",
        "Slice",
        "Split",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
        "ArrayFeatureExtractor",
    ]
)
"""Operators that only rearrange elements. The reference runs them on the signal numbers."""

SHAPE_OPERATORS = frozenset({"Shape", "Size"})
"""Operators whose result is a constant, as it depends only on the shape of their input."""

_FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def _define_table(function: ElementwiseFunction, name: str) -> Callable[..., TracedTensor]:
    return lambda x: x.apply_function(function, name)


def _trace_cast(x: TracedTensor, *, to: int, **_rounding: Any) -> TracedTensor:
    if to not in _FLOAT_TYPES:
        raise ValueError(f"a cast to {TensorProto.DataType.Name(to)} is not supported")
    return x


def _trace_dropout(
    x: TracedTensor, _ratio: Any = None, is_training: Any = False, **_attributes: Any
) -> TracedTensor:
    _reject_training_mode(is_training)
    return x


def _trace_gemm(
    a: Any,
    b: Any,
    c: Operand | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    def transpose(x: Any) -> Any:
        return x.transpose_matrix() if isinstance(x, TracedTensor) else x.T

    product = (transpose(a) if transA else a) @ (transpose(b) if transB else b) * alpha
    return product if c is None else product + c * beta


def _trace_clip(
    x: TracedTensor,
    low: Any = None,
    high: Any = None,
    *,
    min: float = -np.inf,
    max: float = np.inf,
) -> TracedTensor:
    return x.clip(
        _get_bound(min if low is None else low), _get_bound(max if high is None else high)
    )


def _trace_bound(keyword: str, a: Any, b: Any) -> TracedTensor:
    """Trace ``Max`` or ``Min`` of a tensor and a constant, which is the ``keyword`` of a clip."""
    x, bound = (a, b) if isinstance(a, TracedTensor) else (b, a)
    return x.clip(**{keyword: _get_bound(bound)})


def _get_bound(value: Any) -> float:
    if isinstance(value, TracedTensor) or np.size(value) != 1 or np.isnan(value):
        raise ValueError("a bound must be one constant number")
    bound = float(np.asarray(value).item())
    # Exporters write the largest float32 for no bound.
    return bound * np.inf if abs(bound) >= np.finfo(np.float32).max else bound


def _trace_leaky_relu(x: TracedTensor, slope: Any = None, *, alpha: Any = 0.01) -> TracedTensor:
    slope = alpha if slope is None else slope
    gain: Array = np.asarray(slope)
    return x.clip(0.0) * (1 - gain) + x * gain


def _trace_gelu(x: TracedTensor, *, approximate: bytes = b"none") -> TracedTensor:
    def compute_gelu(v: Array) -> Array:
        if approximate == b"tanh":
            return np.asarray(v / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3))))
        return np.asarray(v / 2 * (1 + erf(v / np.sqrt(2))))

    return x.apply_function(compute_gelu, "gelu")


def _trace_elu(x: TracedTensor, *, alpha: float = 1.0, gamma: float = 1.0) -> TracedTensor:
    return x.apply_function(lambda v: gamma * np.where(v > 0, v, alpha * np.expm1(v)), "elu")


def _trace_reduction(
    method: Callable[..., TracedTensor],
    x: TracedTensor,
    axes_input: Array | None = None,
    *,
    axes: Any = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TracedTensor:
    selected = tuple(map(int, np.ravel(axes if axes_input is None else axes_input)))
    if not selected and noop_with_empty_axes:
        return x
    return method(x, selected or tuple(range(x.ndim)), bool(keepdims))


def _trace_batch_normalization(
    x: TracedTensor,
    *statistics: Any,
    epsilon: float = 1e-5,
    training_mode: int = 0,
    **_attributes: Any,
) -> TracedTensor:
    _reject_training_mode(training_mode)
    scale, bias, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in statistics)
    # tf2onnx writes layer normalization as this operator, with a traced mean and variance.
    result: TracedTensor = (x - mean) * (scale / (variance + epsilon) ** 0.5) + bias
    return result


def _trace_layer_normalization(
    x: TracedTensor,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    **_attributes: Any,
) -> TracedTensor:
    axes = tuple(range(axis % x.ndim, x.ndim))
    centred = x - x.mean(axes, True)
    normalized = centred / ((centred * centred).mean(axes, True) + epsilon) ** 0.5 * scale
    return normalized if bias is None else normalized + bias


def _reject_training_mode(is_training: Any) -> None:
    if is_training:
        raise ValueError("it is in training mode; export the network in evaluation mode")


OPERATORS: dict[str, Callable[..., Any]] = {
    "Identity": lambda x: x,
    "Cast": _trace_cast,
    "CastLike": lambda x, _like, **_rounding: x,
    "Dropout": _trace_dropout,
    "Add": operator.add,
    "Sum": lambda *terms: reduce(operator.add, terms),
    "Sub": operator.sub,
    "Neg": operator.neg,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Reciprocal": lambda x: 1.0 / x,
    "Pow": operator.pow,
    "MatMul": operator.matmul,
    "Gemm": _trace_gemm,
    "Scaler": lambda x, *, offset=0.0, scale=1.0: (x - np.array(offset)) * np.array(scale),
    "ReduceSum": partial(_trace_reduction, TracedTensor.sum),
    "ReduceMean": partial(_trace_reduction, TracedTensor.mean),
    "ReduceSumSquare": lambda x, *rest, **keys: OPERATORS["ReduceSum"](x * x, *rest, **keys),
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), True),
    "BatchNormalization": _trace_batch_normalization,
    "LayerNormalization": _trace_layer_normalization,
    "Relu": lambda x: x.clip(0.0),
    "LeakyRelu": _trace_leaky_relu,
    "PRelu": _trace_leaky_relu,
    "Clip": _trace_clip,
    "Max": partial(_trace_bound, "low"),
    "Min": partial(_trace_bound, "high"),
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: (x * alpha + beta).clip(0.0, 1.0),
    "HardSwish": _define_table(lambda v: v * (v / 6 + 0.5).clip(0, 1), "hardswish"),
    "Tanh": _define_table(np.tanh, "tanh"),
    "Sigmoid": _define_table(expit, "sigmoid"),
    "Gelu": _trace_gelu,
    "Erf": _define_table(erf, "erf"),
    "Elu": _trace_elu,
    "Selu": partial(_trace_elu, alpha=1.6732632, gamma=1.050701),
    "Softplus": _define_table(lambda v: np.logaddexp(v, 0), "softplus"),
    "Sqrt": _define_table(np.sqrt, "sqrt"),
    "Abs": _define_table(np.abs, "abs"),
}
"""The operators that compute, by ONNX name."""
