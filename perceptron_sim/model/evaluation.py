"""Vectorized evaluation of a circuit's signals, as the integer model or as the float reference."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from operator import mul
from typing import Any, NamedTuple, assert_never

import numpy as np

from perceptron_hdl.circuit import (
    CONSTANTS,
    Argmax,
    Circuit,
    Clip,
    CombinationalNode,
    Lookup,
    Neuron,
    Product,
    RangeCheck,
    Requantize,
    Sum,
)

from .code_arrays import Array, dequantize_codes
from .decision_diagrams import build_circuit_diagrams, evaluate_diagrams
from .model import Model

_INTEGER_DTYPES = {8: np.int8, 16: np.int16, 32: np.int32, 64: np.int64}
TRANSPOSE_BLOCK_COLUMNS = 64  # a block of this many columns stays in the cache

type RegisterState = Mapping[str, Array]
"""The code in each register, for each row."""


class SignalValues(NamedTuple):
    """A column for each signal, and one for the sum of each ``Sum`` and ``Neuron`` node."""

    signals: dict[str, Array]
    sums: dict[str, Array]

    def stack_columns(self, names: Sequence[str]) -> Array:
        """Return the signals ``names`` as the columns of one array."""
        columns = [self.signals[name] for name in names]
        rows = np.empty((len(columns[0]), len(names)), np.result_type(*{c.dtype for c in columns}))
        for start in range(0, len(names), TRANSPOSE_BLOCK_COLUMNS):
            block = slice(start, start + TRANSPOSE_BLOCK_COLUMNS)
            rows[:, block] = np.array(columns[block]).T
        return rows


class IntegerModel:
    """The bit-exact results that the hardware must give for rows of input codes.

    Parameters
    ----------
    circuit
        The circuit to evaluate.
    keep, sums
        The signals besides the outputs, and the sums, that a call must return. Any other column is
        freed after its last use, which is much faster than keeping all.
    """

    def __init__(
        self, circuit: Circuit, keep: Iterable[str] = (), sums: Iterable[str] = ()
    ) -> None:
        sum_names, nodes = set(sums), circuit.combinational_nodes
        self.circuit, self._keep = circuit, {*circuit.drivers, *keep, *sum_names}
        self._diagrams = build_circuit_diagrams(circuit)
        if self._diagrams:  # they compute the signals, so only the requested sums remain
            nodes = tuple(node for node in nodes if node.name in sum_names)
            self._keep.update(name for node in nodes for name in node.inputs)
        self._steps = _plan_steps(nodes, partial(_plan_integer_step, circuit), self._keep)

    def __call__(self, codes: Any, state: RegisterState) -> SignalValues:
        signals = _get_source_columns(self.circuit, codes, state)
        if self._diagrams:
            signals |= evaluate_diagrams(self.circuit, self._diagrams, signals, self._keep)
        return _run_steps(self._steps, signals, _evaluate_integer_node)

    def compute_outputs(self, codes: Any) -> Array:
        """Return a column for each output. Each row is a clock cycle, and registers start at 0."""
        if self.circuit.drivers == self.circuit.inputs:
            return np.asarray(codes)
        state = _compute_register_state(self.circuit, codes)
        return self(codes, state).stack_columns(self.circuit.drivers)


def evaluate_circuit(
    circuit: Circuit, codes: Any, state: RegisterState | None = None
) -> SignalValues:
    """Return every signal and sum of the integer model for rows of input ``codes``.

    Without a ``state``, each row is a clock cycle, and the registers start at 0.
    """
    if state is None:
        state = _compute_register_state(circuit, codes)
    steps = _plan_steps(circuit.combinational_nodes, partial(_plan_integer_step, circuit))
    return _run_steps(steps, _get_source_columns(circuit, codes, state), _evaluate_integer_node)


def evaluate_float(
    model: Model,
    values: Array,
    state: RegisterState | None = None,
    keep: Iterable[str] | None = None,
) -> SignalValues:
    """Return the float reference's real signals and sums for rows of real input ``values``.

    It applies activations, but no requantization. Each sum starts at the bias, and adds the
    products in order. If ``keep`` is given, only those signals and the outputs are kept.
    """
    circuit, units = model.circuit, model.signal_units
    keep = None if keep is None else {*keep, *circuit.drivers}
    steps = _plan_steps(circuit.combinational_nodes, partial(_plan_float_step, model), keep)
    real_state = {x: dequantize_codes(codes, units[x]) for x, codes in (state or {}).items()}
    signals = _get_source_columns(circuit, values, real_state)
    return _run_steps(steps, signals, partial(_evaluate_float_node, model))


def compute_outputs(circuit: Circuit, codes: Any) -> Array:
    """Return a column of codes for each output, such as each feature of a feature map."""
    return IntegerModel(circuit).compute_outputs(codes)


def compute_float_outputs(features: Circuit, values: Array) -> Array:
    """Return a real column for each output of a feature map, for rows of real input ``values``."""
    if features.drivers == features.inputs:
        return values
    reference = evaluate_float(Model.from_circuit(features), values, keep=())
    return reference.stack_columns(features.drivers).astype(float, copy=False)


def classify_rows(circuit: Circuit, codes: Any) -> Array:
    """Return the first output for each row of input ``codes``."""
    return compute_outputs(circuit, codes)[:, 0]


class _Step(NamedTuple):
    """A node, the dtype to compute it in, a sum's bias and weights, and the signals to free."""

    node: CombinationalNode
    dtype: type
    row: Sequence[Any]
    dead_signals: list[str]


def _plan_steps(
    nodes: Sequence[CombinationalNode],
    plan_step: Callable[[CombinationalNode], _Step],
    keep: Set[str] | None = None,
) -> list[_Step]:
    steps = [plan_step(node) for node in nodes]
    if keep is not None:
        last_uses = {name: step for step in steps for name in step.node.inputs}
        for name in last_uses.keys() - keep:
            last_uses[name].dead_signals.append(name)
    return steps


def _plan_integer_step(circuit: Circuit, node: CombinationalNode) -> _Step:
    """Select the narrowest dtype that holds the inputs, the constants and every partial result."""
    magnitudes = [max(circuit.ranges[name].magnitude, 1) for name in node.inputs]
    bound = max([circuit.ranges[node.name].magnitude, *magnitudes])
    row: tuple[int, ...] = ()
    if isinstance(node, Sum):
        row = node.bias, *node.weights
        bound += abs(node.bias) + sum(map(mul, magnitudes, map(abs, node.weights), strict=True))
    elif isinstance(node, Requantize):
        bound = max(node.apply_shift(bound), bound, abs(node.low), abs(node.high))
    dtypes = (dtype for bits, dtype in _INTEGER_DTYPES.items() if bound.bit_length() < bits)
    return _Step(node, next(dtypes, object), row, [])


def _plan_float_step(model: Model, node: CombinationalNode) -> _Step:
    row = [*map(float, model.row(node))] if isinstance(node, Sum) else []
    return _Step(node, float, row, [])


def _get_source_columns(circuit: Circuit, rows: Any, state: RegisterState) -> dict[str, Array]:
    """Return the columns of the constants, the inputs and the registers."""
    constants = {name: np.full(len(rows), bit, np.int8) for name, bit in CONSTANTS.items()}
    inputs = zip(circuit.inputs, np.ascontiguousarray(np.transpose(rows)), strict=True)
    return {**constants, **dict(inputs), **state}


type _UnweightedNode = Product | Requantize | Clip | Lookup | Argmax | RangeCheck


def _run_steps(
    steps: list[_Step],
    signals: dict[str, Array],
    evaluate_node: Callable[[_UnweightedNode, list[Array]], Array],
) -> SignalValues:
    row_count = len(signals["0"])
    sums: dict[str, Array] = {}
    value: Array
    for node, dtype, row, dead_signals in steps:
        x: Iterator[Array] = (signals[name].astype(dtype, copy=False) for name in node.inputs)
        if isinstance(node, Sum):
            bias, *weights = row
            sums[node.name] = value = np.full(row_count, bias, dtype)
            for weight, column in zip(weights, x, strict=True):
                if weight == -1:
                    value -= column
                else:
                    value += column if weight == 1 else weight * column
            if isinstance(node, Neuron):
                value = (value >= 0 if node.tie else value > 0).view(np.int8)
            signals[node.name] = value
        else:
            signals[node.name] = evaluate_node(node, list(x))
        for name in dead_signals:
            del signals[name]
            sums.pop(name, None)
    return SignalValues(signals, sums)


def _evaluate_integer_node(node: _UnweightedNode, x: list[Array]) -> Array:
    match node:
        case Product():
            return np.asarray(x[0] * x[1])
        case Requantize():
            return _clip_column(node.apply_shift(x[0]), node.low, node.high)
        case Clip():
            return _clip_column(x[0], node.low, node.high)
        case Lookup():
            indices = (x[0].astype(object) - node.first_code).astype(np.intp)
            return np.asarray(np.array(node.entries, object)[indices], x[0].dtype)
        case Argmax():
            return np.asarray(np.argmax(x, axis=0))
        case RangeCheck():
            return _check_bounds(x, [(bound.low, bound.high) for bound in node.bounds])
        case _:
            assert_never(node)


def _evaluate_float_node(model: Model, node: _UnweightedNode, x: list[Array]) -> Array:
    units = model.signal_units
    match node:
        case Product() | Argmax():
            return _evaluate_integer_node(node, x)
        case Requantize():
            return x[0]
        case Clip():
            low = None if node.low is None else float(node.low * units[node.name])
            high = None if node.high is None else float(node.high * units[node.name])
            return _clip_column(x[0], low, high)
        case Lookup():
            positions = x[0] / float(units[node.inputs[0]]) - node.first_code
            entries = dequantize_codes(np.array(node.entries, object), units[node.name])
            return np.asarray(np.interp(positions, np.arange(len(entries)), entries))
        case RangeCheck():
            limits = [
                (float(bound.low * units[name]), float(bound.high * units[name]))
                for name, bound in zip(node.inputs, node.bounds, strict=True)
            ]
            return _check_bounds(x, limits)
        case _:
            assert_never(node)


def _clip_column(column: Array, low: float | None, high: float | None) -> Array:
    return np.asarray(np.clip(column, low, high))


def _check_bounds(columns: list[Array], limits: Sequence[tuple[float, float]]) -> Array:
    is_outside = np.zeros(len(columns[0]), np.int8)
    for column, (low, high) in zip(columns, limits, strict=True):
        is_outside |= (column < low) | (column > high)
    return is_outside


def _compute_register_state(circuit: Circuit, codes: Any) -> RegisterState:
    """Return the registers' codes in each cycle. This loop is sequential, in Python integers."""
    if not circuit.registers:
        return {}
    names, next_states = zip(*((r.name, r.inputs[0]) for r in circuit.registers), strict=True)
    nodes = circuit.extract_cone(names).combinational_nodes
    bit_width = max(circuit.ranges[name].signed_bits for name in names)
    dtype = next((dtype for bits, dtype in _INTEGER_DTYPES.items() if bit_width <= bits), object)
    state: Array = np.zeros((len(names), len(codes)), dtype)
    signals = dict(CONSTANTS)
    for cycle, row in enumerate(np.asarray(codes)[:-1].tolist()):
        signals.update(zip((*circuit.inputs, *names), row + state[:, cycle].tolist(), strict=True))
        for node in nodes:
            signals[node.name] = _evaluate_scalar(node, [signals[name] for name in node.inputs])
        state[:, cycle + 1] = [signals[name] for name in next_states]
    return dict(zip(names, state, strict=True))


def _evaluate_scalar(node: CombinationalNode, x: list[int]) -> int:
    if isinstance(node, Sum):
        u: int = sum(map(mul, node.weights, x, strict=True), node.bias)
        return int(u + node.tie > 0) if isinstance(node, Neuron) else u
    return int(_evaluate_integer_node(node, [np.array([code], object) for code in x])[0])
