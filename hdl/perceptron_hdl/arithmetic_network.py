# amaranth: UnusedElaboratable=no
"""The hardware of a :class:`Circuit`, with every sum as a multiply-accumulate of named weights."""

from collections.abc import Sequence
from itertools import batched, count

from amaranth.hdl import Const, Module, Signal, Value, signed

from .circuit import Circuit, CombinationalNode, Neuron, Sum
from .multiply_accumulate import Term
from .network import Network
from .pipeline_schedule import Timing
from .ranges import Range
from .signal_attributes import ARITHMETIC, LOCAL_PARAMETER, PARAMETER

MIN_WEIGHT_BITS = 8  # leaves room to try other weights
MAX_TERMS_PER_SUM = 32  # a longer sum is a tree of partial sums


class ArithmeticNetwork(Network):
    """A :class:`Network` that is written to be read: ``u = BIAS + W1·x1 + …`` and ``y = u > 0``.

    It has the same members, outputs, latency and reset, and leaves optimization to synthesis.

    The weights of a neuron become module parameters, and its ``u`` cannot overflow for any values
    of their width. The weights of any other sum are local parameters, because the widths of later
    nodes derive from their values. If there are several sums, each name starts with the node's.

    Parameters
    ----------
    circuit
        The nodes to build.
    pipeline
        The number of register stages between ``x`` and ``y``. They have no reset.

    Attributes
    ----------
    constants : dict of list of Signal
        The bias and then the weights of each sum that names them, by the name of its node.
    """

    def __init__(self, circuit: Circuit, *, pipeline: int = 0) -> None:
        super().__init__(circuit, pipeline=pipeline)
        sums = [node for node in circuit.nodes if isinstance(node, Sum)]
        weighted = [node for node in sums if isinstance(node, Neuron) or len(node.inputs) > 1]
        self._prefixes = {node.name: f"{node.name}_" for node in sums}
        if len(weighted) == 1:
            self._prefixes[weighted[0].name] = ""
        self.constants = {node.name: self._declare_constants(node) for node in weighted}

    def _prepare_sum(self, node: Sum) -> Sum:
        return node  # with affine inputs and zero weights

    def _count_levels(self, node: CombinationalNode) -> int:
        if isinstance(node, Sum) and (isinstance(node, Neuron) or len(node.inputs) > 1):
            return max(len(node.inputs).bit_length(), 1)  # a binary tree, with the bias
        return super()._count_levels(node)

    def _needs_adders(self, node: Sum) -> bool:
        return False

    def _declare_constants(self, node: Sum) -> list[Signal]:
        """Return undriven signals, which keep their initial values: the bias, then the weights."""
        weight_range = Range(min(node.weights, default=0), max(node.weights, default=0))
        weight_bits = max(MIN_WEIGHT_BITS, weight_range.signed_bits)
        bias_bits = max(weight_bits, Range.from_value(node.bias).signed_bits)
        attribute = PARAMETER if isinstance(node, Neuron) else LOCAL_PARAMETER

        def declare_constant(name: str, value: int, width: int) -> Signal:
            name = self._prefixes[node.name].upper() + name
            return Signal(signed(width), init=value, name=name, attrs={attribute: 1})

        weights = [declare_constant(f"W{i}", w, weight_bits) for i, w in enumerate(node.weights, 1)]
        return [declare_constant("BIAS", node.bias, bias_bits), *weights]

    def _build_node(
        self, m: Module, node: CombinationalNode, inputs: list[Value], timing: Timing
    ) -> tuple[Value, int]:
        if not isinstance(node, Sum):
            return super()._build_node(m, node, inputs, timing)
        name = f"{self._prefixes[node.name]}u"
        total, latency = _build_sum_tree(m, self._build_terms(node, inputs), len(timing.cuts), name)
        if isinstance(node, Neuron):
            u = _declare_sum(m, total, name).value
            return u >= 0 if node.tie else u > 0, latency
        output = self.signals[node.name]
        assert isinstance(output, Signal)
        output.attrs[ARITHMETIC] = 1
        return total.value, latency

    def _build_terms(self, node: Sum, inputs: Sequence[Value]) -> list[Term]:
        """Return the bias and the products of ``node``. Only a neuron keeps those that are 0."""
        codes = (node.bias, *node.weights)
        constants: Sequence[Value] = self.constants.get(node.name) or [*map(Const, codes)]
        operands = [None, *zip(inputs, node.inputs, strict=True)]
        terms = []
        for code, constant, operand in zip(codes, constants, operands, strict=True):
            if isinstance(node, Neuron):
                term = Term(constant, Range.from_shape(constant.shape()))
            elif code:
                term = Term(constant, Range.from_value(code))
            else:
                continue
            if operand is not None:
                x, input_name = operand
                term = Term(constant * x, term.range * self.circuit.ranges[input_name])
            terms.append(term)
        return terms or [Term(Const(0), Range.from_value(0))]


def _build_sum_tree(
    m: Module, terms: Sequence[Term], register_count: int, name: str
) -> tuple[Term, int]:
    """Return the sum of ``terms``, and its latency of at most ``register_count`` cycles."""
    min_level_count = next(n for n in count(1) if MAX_TERMS_PER_SUM**n >= len(terms))
    level_count, level = max(min_level_count, register_count + 1), 0
    while True:
        fan_in = next(n for n in count(2) if n ** (level_count - level) >= len(terms))
        if fan_in >= len(terms):
            return _add_terms(terms), min(level, register_count)
        level += 1
        is_register = level <= register_count
        prefix = f"{name}_{'stage' if is_register else 'part'}{level}"
        terms = [
            _declare_sum(m, _add_terms(group), f"{prefix}_{index}", is_register=is_register)
            for index, group in enumerate(batched(terms, fan_in, strict=False), 1)
        ]


def _add_terms(terms: Sequence[Term]) -> Term:
    first, *others = terms
    value = sum((term.value for term in others), first.value)
    return Term(value, sum((term.range for term in others), first.range))


def _declare_sum(m: Module, term: Term, name: str, *, is_register: bool = False) -> Term:
    """Assign ``term`` to a new signed wire, or to a register without a reset."""
    shape = signed(term.range.signed_bits)
    signal = Signal(shape, name=name, reset_less=is_register, attrs={ARITHMETIC: 1})
    m.d["sync" if is_register else "comb"] += signal.eq(term.value)
    return Term(signal, term.range)
