"""The netlist of fixed logic: named inputs, scalar integer nodes and named outputs.

The hardware, the integer model, the float reference, the export, the proof and the drawings all
traverse it. It holds only codes, as the hardware does not depend on their real values.

Every node has ``compute_range``. Every node but a sum also has ``describe``, which returns its
formula in terms of the given operand names for headers, the terminal and drawings.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, Literal

from amaranth.hdl import Shape

from .number_format import LOGIC, MAX_BITS, Format
from .ranges import Range

MAX_SIGNAL_BITS = 512
MAX_TABLE_ENTRIES = 4096
BIT = Range(0, 1)
CONSTANTS = {"0": 0, "1": 1}  # signals that every circuit has

type CodeFormatter = Callable[[str, int], str]
"""Takes the name of a signal and one of its codes, and returns the real value as text."""


@dataclass(frozen=True)
class Sum:
    """``bias + Σ weight·input``. The level ``2x − 1`` of a bipolar wire is also a sum."""

    name: str
    inputs: tuple[str, ...]
    weights: tuple[int, ...]
    bias: int = 0

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.inputs):
            raise ValueError(
                f"{len(self.inputs)} weights are needed, one for each input or feature, "
                f"not {len(self.weights)}"
            )

    def compute_sum_range(self, input_ranges: Sequence[Range]) -> Range:
        low = high = self.bias
        for weight, x in zip(self.weights, input_ranges, strict=True):
            low += weight * (x.low if weight > 0 else x.high)
            high += weight * (x.high if weight > 0 else x.low)
        return Range(low, high)

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return self.compute_sum_range(input_ranges)


@dataclass(frozen=True)
class Neuron(Sum):
    """1 for a positive sum, 0 for a negative sum, and ``tie`` for a sum of 0."""

    tie: Literal[0, 1] = 0

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return BIT


@dataclass(frozen=True)
class Product:
    """The product of two signals."""

    name: str
    inputs: tuple[str, str]

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return input_ranges[0] * input_ranges[1]

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        return "*".join(operands)


@dataclass(frozen=True)
class Requantize:
    """``floor(input / 2**shift)``, saturated at ``low`` and ``high``."""

    name: str
    inputs: tuple[str]
    shift: int
    low: int
    high: int

    def __post_init__(self) -> None:
        if abs(self.shift) > MAX_BITS or self.low > self.high:
            raise ValueError(
                f"node {self.name!r} requires abs(shift) <= {MAX_BITS} and low <= high, "
                f"but has shift={self.shift}, low={self.low}, high={self.high}"
            )

    def apply_shift(self, x: Any) -> Any:
        """Shift ``x``, an integer, an array or an Amaranth value, without saturating it."""
        return x >> self.shift if self.shift >= 0 else x * (1 << -self.shift)

    def compute_shifted_range(self, input_range: Range) -> Range:
        return Range(self.apply_shift(input_range.low), self.apply_shift(input_range.high))

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return self.compute_shifted_range(input_ranges[0]).clip_to(self.low, self.high)

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        unit, low, high = (format_code(self.name, code) for code in (1, self.low, self.high))
        rounding = f", rounded down to a multiple of {unit}" if self.shift > 0 else ""
        return f"{operands[0]}{rounding}, clipped to {low}..{high}"


@dataclass(frozen=True)
class Clip:
    """``min(max(input, low), high)``, where None is no bound. The defaults give ReLU.

    Unlike the saturation of :class:`Requantize`, this is part of the function that the circuit
    approximates, so the float reference applies it too.
    """

    name: str
    inputs: tuple[str]
    low: int | None = 0
    high: int | None = None

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(
                f"node {self.name!r} requires low <= high, but has low={self.low}, high={self.high}"
            )

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return input_ranges[0].clip_to(self.low, self.high)

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        text = operands[0]
        if self.low is not None:
            text = f"max({text}, {format_code(self.name, self.low)})"
        if self.high is not None:
            text = f"min({text}, {format_code(self.name, self.high)})"
        return text


@dataclass(frozen=True)
class Lookup:
    """``entries[input - first_code]``. The table must cover the range of the input."""

    name: str
    inputs: tuple[str]
    first_code: int
    entries: tuple[int, ...]

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        (x,), entry_count = input_ranges, len(self.entries)
        first, last = x.low - self.first_code, x.high - self.first_code
        if first < 0 or last >= entry_count or entry_count > MAX_TABLE_ENTRIES:
            raise ValueError(
                f"node {self.name!r} needs a table of at most {MAX_TABLE_ENTRIES:,} entries for "
                f"the codes {x.low} to {x.high}, but has {entry_count:,} from {self.first_code}"
            )
        reachable = self.entries[first : last + 1]
        return Range(min(reachable), max(reachable))

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        return f"table({operands[0]})"


@dataclass(frozen=True)
class Argmax:
    """The index of the largest input. The lowest index wins a tie."""

    name: str
    inputs: tuple[str, ...]

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return Range(0, len(input_ranges) - 1)

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        return f"the number of the highest of {', '.join(operands)}"


@dataclass(frozen=True)
class RangeCheck:
    """1 if any input lies outside its entry of ``bounds``, and otherwise 0."""

    name: str
    inputs: tuple[str, ...]
    bounds: tuple[Range, ...]

    def __post_init__(self) -> None:
        if not self.inputs or len(self.bounds) != len(self.inputs):
            raise ValueError(
                f"node {self.name!r} requires at least one input and one range per input; "
                f"got {len(self.inputs)} inputs and {len(self.bounds)} ranges"
            )

    def compute_range(self, input_ranges: Sequence[Range]) -> Range:
        return BIT

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        conditions = (
            f"{operand} is outside {format_code(name, bound.low)}..{format_code(name, bound.high)}"
            for operand, name, bound in zip(operands, self.inputs, self.bounds, strict=True)
        )
        return f"1 when {' or '.join(conditions)}, else 0"


@dataclass(frozen=True)
class Register:
    """The input, one clock cycle later. It may read any node, and starts at 0.

    It holds the codes from ``low`` to ``high``, which must include 0 and the range of the input.
    """

    name: str
    inputs: tuple[str]
    low: int = 0
    high: int = 1

    def compute_range(self, input_ranges: Sequence[Range] = ()) -> Range:
        return Range(self.low, self.high)

    def describe(self, operands: Sequence[str], format_code: CodeFormatter) -> str:
        return f"{operands[0]}, one clock cycle later"


type CombinationalNode = Sum | Neuron | Product | Requantize | Clip | Lookup | Argmax | RangeCheck
type Node = CombinationalNode | Register


@dataclass(frozen=True)
class Circuit:
    """Fixed logic. A gate is a circuit of one neuron.

    Parameters
    ----------
    inputs
        The inputs' names. ``a[0]``, ``a[1]``, … are the bits of a bus ``a``; likewise for outputs.
    nodes
        In evaluation order: a node other than a register reads only inputs, ``CONSTANTS``,
        registers and earlier nodes.
    outputs
        Each output's name, and the signal that drives it. Its type is in ``output_shapes``.
    input_formats
        The format of each input. By default all inputs are single bits.
    """

    inputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[tuple[str, str], ...]
    input_formats: tuple[Format, ...] = ()

    def __post_init__(self) -> None:
        if not self.input_formats:
            object.__setattr__(self, "input_formats", (LOGIC,) * len(self.inputs))
        if len(self.input_formats) != len(self.inputs):
            raise ValueError(f"input_formats needs {len(self.inputs)} formats, one for each input")
        names = [*CONSTANTS, *self.inputs, *(node.name for node in self.nodes)]
        if len(set(names)) < len(names) or len(dict(self.outputs)) < len(self.outputs):
            raise ValueError("two signals of the circuit have the same name")
        if not self.outputs or any(isinstance(n, Argmax) and not n.inputs for n in self.nodes):
            raise ValueError("a circuit needs an output, and an argmax needs inputs")
        if unknown := set(self.endpoints) - self.ranges.keys():
            raise ValueError(f"the circuit has no signal called {min(unknown)!r}")
        for register in self.registers:
            needed = self.ranges[register.inputs[0]] | Range.from_value(0)
            if needed.low < register.low or needed.high > register.high:
                raise ValueError(
                    f"register {register.name!r} holds the codes {register.low} to "
                    f"{register.high}, but needs {needed.low} to {needed.high}"
                )

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The codes that each signal can take."""
        ranges = {name: Range.from_value(value) for name, value in CONSTANTS.items()}
        code_ranges = {key: key.code_range for key in set(self.input_formats)}
        ranges |= zip(self.inputs, map(code_ranges.__getitem__, self.input_formats), strict=True)
        nodes: tuple[Node, ...] = (*self.registers, *self.combinational_nodes)
        for node in nodes:
            inputs = () if isinstance(node, Register) else node.inputs
            try:
                ranges[node.name] = node.compute_range([ranges[name] for name in inputs])
            except KeyError as error:
                raise ValueError(f"{node.name!r} reads {error} before it has a value") from None
            if ranges[node.name].signed_bits > MAX_SIGNAL_BITS:
                raise ValueError(f"{node.name!r} exceeds the limit of {MAX_SIGNAL_BITS} bits")
        return ranges

    @cached_property
    def format(self) -> Format:
        """The format that all inputs share.

        If they differ, it is the narrowest integer format that holds every input's codes.
        """
        formats = set(self.input_formats) or {LOGIC}
        if len(formats) == 1:
            return formats.pop()
        shape = reduce(or_, (number_format.code_range for number_format in formats)).shape
        return Format(shape.signed, shape.width, 0)

    @property
    def output_shapes(self) -> tuple[Shape, ...]:
        """The width and signedness of each output."""
        return tuple(self.ranges[driver].shape for driver in self.drivers)

    @cached_property
    def nodes_by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def neurons(self) -> tuple[Neuron, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Neuron))

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Register))

    @property
    def combinational_nodes(self) -> tuple[CombinationalNode, ...]:
        return tuple(node for node in self.nodes if not isinstance(node, Register))

    @cached_property
    def compared_sums(self) -> tuple[Sum, ...]:
        """The sums that feed a comparator: the neurons, and the operands of an argmax."""
        operands = {name for node in self.nodes if isinstance(node, Argmax) for name in node.inputs}
        sums = (node for node in self.nodes if isinstance(node, Sum))
        return tuple(node for node in sums if isinstance(node, Neuron) or node.name in operands)

    @property
    def drivers(self) -> tuple[str, ...]:
        """The signal that drives each output."""
        return tuple(driver for _, driver in self.outputs)

    @property
    def endpoints(self) -> tuple[str, ...]:
        """The signals at which combinational paths end: ``drivers``, then the registers' inputs."""
        return *self.drivers, *(register.inputs[0] for register in self.registers)

    def compute_depths(self, counted_nodes: Container[str]) -> dict[str, int]:
        """Return each signal's maximum number of ``counted_nodes`` on a combinational path."""
        depths = dict.fromkeys(self.ranges, 0)
        for node in self.combinational_nodes:
            depth = max((depths[name] for name in node.inputs), default=0)
            depths[node.name] = depth + 1 if node.name in counted_nodes else depth
        return depths

    @cached_property
    def depth(self) -> int:
        """The most neurons on a combinational path."""
        depths = self.compute_depths({neuron.name for neuron in self.neurons})
        return max(depths[name] for name in self.endpoints)

    def compute_sum_range(self, node: Sum) -> Range:
        """Return the range of the sum of ``node``, before any threshold."""
        return node.compute_sum_range([self.ranges[name] for name in node.inputs])

    def inline_affine_inputs(self, node: Sum) -> Sum:
        """Return ``node`` with single-input affine nodes folded in, and without zero weights."""
        terms, bias = Counter[str](), node.bias
        for name, weight in zip(node.inputs, node.weights, strict=True):
            while affine := self._get_affine_form(name):
                name, gain, offset = affine
                weight, bias = weight * gain, bias + weight * offset
            if name in CONSTANTS:
                bias += weight * CONSTANTS[name]
            else:
                terms[name] += weight
        inputs = tuple(name for name, weight in terms.items() if weight)
        return replace(node, inputs=inputs, weights=tuple(terms[x] for x in inputs), bias=bias)

    def _get_affine_form(self, name: str) -> tuple[str, int, int] | None:
        """Return the input, gain and offset, if the node ``name`` is ``gain·input + offset``."""
        node = self.nodes_by_name.get(name)
        if type(node) is Sum and len(node.inputs) == 1:
            return node.inputs[0], node.weights[0], node.bias
        if isinstance(node, Requantize) and self.is_lossless(node):
            return node.inputs[0], node.apply_shift(1), 0
        return None

    def is_lossless(self, node: Requantize) -> bool:
        """Return whether ``node`` only changes the unit: it neither rounds nor saturates."""
        shifted_range = node.compute_shifted_range(self.ranges[node.inputs[0]])
        return node.shift <= 0 and self.ranges[node.name] == shifted_range

    def extract_cone(self, drivers: Sequence[str]) -> Circuit:
        """Return the fan-in cone of ``drivers``, with those signals as its outputs."""
        needed, pending = set(drivers), list(drivers)
        while pending:
            if node := self.nodes_by_name.get(pending.pop()):
                pending += set(node.inputs) - needed
                needed.update(node.inputs)
        nodes = tuple(node for node in self.nodes if node.name in needed)
        return replace(self, nodes=nodes, outputs=tuple((x, x) for x in dict.fromkeys(drivers)))

    def append_nodes(self, nodes: Sequence[Node], drivers: Sequence[str]) -> Circuit:
        """Return the circuit with ``nodes`` added, and with ``drivers`` as its outputs."""
        return replace(self, nodes=(*self.nodes, *nodes), outputs=tuple((x, x) for x in drivers))
