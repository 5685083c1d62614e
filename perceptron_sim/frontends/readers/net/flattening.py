"""Expansion of a circuit's blocks and buses, so that every bit has one definition.

The values within an assignment are literals of one AIG whose inputs are the named signals, so
inverting an input of a neuron or a block adds no neuron.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import chain

from perceptron_hdl.circuit import Register

from ....logic import TruthTable
from ....logic.aig import TRUE, Aig, Literal
from ....logic.boolean_expressions import build_step_literal, check_call
from ....logic.cones import Cone
from ....logic.expression_syntax import Token, create_syntax_error
from ....support.text_formatting import format_count
from ..format_detection import DELAY_KEYWORD
from ..source_netlist import SourceNetlist, check_gate_count
from .block_checks import check_nesting, count_block_instances
from .block_scope import Bits, BlockScope, ParsedAssignment
from .bus_arithmetic import Bus, ColumnSum, apply_operator, find_arithmetic_steps, reduce_to_bus
from .inequality_parser import Inequality
from .signal_definitions import (
    Definition,
    Expression,
    MintermList,
    build_weighted_neuron,
    get_gate_weights,
)
from .statement_parser import Block, check_assigned_signal_count


class FlatCircuit:
    """A circuit file with its blocks and buses expanded.

    Attributes
    ----------
    logic
        The AIG that holds the expressions of ``netlist``.
    signals
        The signal name of each input of ``logic``.
    """

    def __init__(self, circuit: Block, blocks: Mapping[str, Block]) -> None:
        self.blocks = {
            name: BlockScope(block, {*blocks, DELAY_KEYWORD}) for name, block in blocks.items()
        }
        check_nesting(self.blocks)
        scope = BlockScope(circuit, {*blocks, DELAY_KEYWORD})
        self.netlist, self.logic = SourceNetlist[Definition](), Aig()
        self.signals: dict[Literal, str] = {}
        self._counts = Counter[str]()

        for bit in chain(*scope.inputs):
            self.netlist.add_input(bit, scope.definition_lines[bit])
        lines = [line for line, _ in circuit.outputs or ()] or [1] * len(scope.outputs)
        for line, bits in zip(lines, scope.outputs, strict=True):
            for bit in bits:
                self.netlist.add_output(bit, line)
        self.add_instance(scope, "", {})

    def add_instance(
        self, scope: BlockScope, prefix: str, ports: Mapping[str, Literal]
    ) -> dict[str, Literal]:
        """Instantiate the block ``scope`` on ``ports``, and return the literal of each of its bits.

        The names of its internal signals start with ``prefix``.
        """
        internal = {
            bit: self.get_literal(prefix + bit)
            for bit in scope.definition_lines
            if bit not in ports
        }
        literals = {**ports, **internal}
        for assignment in scope.assignments:
            with assignment.statement.annotate_errors():
                _AssignmentFlattener(self, scope, prefix, literals, assignment).define_targets()
        return literals

    def get_literal(self, signal: str) -> Literal:
        literal = self.logic.input(signal)
        self.signals[literal] = signal
        return literal

    def allocate_numbered_name(self, stem: str) -> str:
        """Return the next of ``stem1``, ``stem2``, …"""
        self._counts[stem] += 1
        separator = "_" if stem[-1].isdigit() else ""
        return f"{stem}{separator}{self._counts[stem]}"


class _AssignmentFlattener:
    """Defines the signals of one assignment, in a block instance whose bits are ``literals``."""

    def __init__(
        self,
        flat: FlatCircuit,
        scope: BlockScope,
        prefix: str,
        literals: dict[str, Literal],
        assignment: ParsedAssignment,
    ) -> None:
        self.flat, self.scope, self.prefix = flat, scope, prefix
        self.literals, self.assignment, self.text = literals, assignment, assignment.statement.text
        self.targets = [
            [flat.signals[literals[bit]] for bit in bits] for bits in assignment.targets
        ]

    def define_targets(self) -> None:
        value, names = self.assignment.value, self.targets[0]
        if len(self.targets) > 1 and not (isinstance(value, list) and self._is_block(value[-1])):
            raise ValueError("only a block with several outputs can assign several names")
        if isinstance(value, Inequality):
            self._flatten_inequality(value, names)
        elif isinstance(value, TruthTable):
            (name,) = _broadcast(names, 1)
            inputs = [self._ensure_signal(self.literals[bit], name) for bit in value.names]
            self._define_signal(name, MintermList(inputs, value.outputs))
        else:
            self._flatten_expression(value, names)

    def _flatten_inequality(self, inequality: Inequality, names: Bits) -> None:
        """Define a neuron for each target bit. For a single target, a bus is an unsigned number."""
        terms: list[list[tuple[Fraction, Literal]]] = [[] for _ in names]
        for weight, signal in inequality.terms:
            bus = [literal ^ (signal.kind == "~") for literal in self._resolve_bus(signal)]
            if len(names) == 1:
                terms[0] += [(weight * 2 ** (len(bus) - n), x) for n, x in enumerate(bus, 1)]
            else:
                for bit_terms, literal in zip(terms, _broadcast(bus, len(names)), strict=True):
                    bit_terms.append((weight, literal))
        for name, bit_terms in zip(names, terms, strict=True):
            inputs = [self._get_neuron_input(literal, name) for _, literal in bit_terms]
            coefficients = [inequality.bias, *(weight for weight, _ in bit_terms)]
            self._define_signal(
                name, build_weighted_neuron(inputs, coefficients, strict=inequality.strict)
            )

    def _flatten_expression(self, steps: list[Token], names: Bits) -> None:
        """Keep blocks and registers as written, and gates too unless an operator reads them."""
        stack: list[Bus | ColumnSum] = []
        arithmetic = find_arithmetic_steps(self.text, steps, len(names), self._compute_width)
        structural = _find_structural_calls(steps)
        for index, step in enumerate(steps):
            values = [stack.pop() for _ in range(step.operand_count)][::-1]
            if index in arithmetic:
                sums = [ColumnSum.from_bus(x) if isinstance(x, list) else x for x in values]
                stack.append(apply_operator(self.flat.logic, step, sums, len(names)))
                continue
            operands = [self._convert_to_bus(value) for value in values]
            is_last = index == len(steps) - 1
            if step.kind == "name":
                stack.append(self._resolve_bus(step))
            elif self._is_block(step):
                stack.append(
                    self._instantiate_block(step, operands, self.targets if is_last else [])
                )
            else:
                width = len(names) if is_last else max(map(len, operands), default=1)
                bits = self._split_by_bit(step, operands, width)
                if index in structural or (step.kind, step.text) == ("call", DELAY_KEYWORD):
                    stem = f"{names[0]}.{step.text}"
                    outputs = (
                        names if is_last else [self.flat.allocate_numbered_name(stem) for _ in bits]
                    )
                    stack.append(
                        [
                            self._add_gate(step, *arguments)
                            for arguments in zip(outputs, bits, strict=True)
                        ]
                    )
                else:
                    stack.append(
                        [build_step_literal(self.flat.logic, self.text, step, x) for x in bits]
                    )
                    check_gate_count(self.flat.logic)
        if steps[-1].kind != "call":
            result = _broadcast(self._convert_to_bus(stack[0]), len(names))
            for name, literal in zip(names, result, strict=True):
                self._define_logic(name, literal)

    def _convert_to_bus(self, value: Bus | ColumnSum) -> Bus:
        """Reduce the result of arithmetic to the width of the first target."""
        if isinstance(value, list):
            return value
        return reduce_to_bus(self.flat.logic, value, len(self.targets[0]))

    def _compute_width(self, step: Token, operand_widths: list[int]) -> int:
        """Return the width of ``step`` as an operand, if it is not arithmetic."""
        if step.kind == "name":
            return len(self.scope.resolve_bits(step))
        if not self._is_block(step):
            return max(operand_widths, default=1)
        block = self.flat.blocks[step.text]
        pairs = zip(operand_widths, block.inputs, strict=False)
        return len(block.outputs[0]) * max([1, *(width // len(port) for width, port in pairs)])

    def _split_by_bit(self, step: Token, operands: list[Bus], width: int) -> list[list[Literal]]:
        """Return the operands of each of the ``width`` bits of a bitwise ``step``."""
        alternatives = {
            "+": "| for the OR of each bit, or assign the sum to a bus first",
            "*": "& for the AND of each bit, or assign the product to a bus first",
            "1": "~0 for a 1 in every bit, or 1 + 0 for the number",
        }
        if width > 1 and step.text in alternatives:
            remedy = alternatives[step.text]
            problem = f"on a bus, {step.text} can be read two ways; write {remedy},"
            raise create_syntax_error(self.text, step.offset, problem)
        buses = [_broadcast(operand, width) for operand in operands]
        return [[bus[bit] for bus in buses] for bit in range(width)]

    def _add_gate(self, call: Token, name: str, operands: list[Literal]) -> Literal:
        if call.text == DELAY_KEYWORD:
            if len(operands) != 1:
                raise create_syntax_error(
                    self.text, call.offset, f"{DELAY_KEYWORD} takes one input"
                )
            return self._define_signal(
                name, Register(name, (self._ensure_signal(operands[0], name),))
            )
        check_call(self.text, call)
        terms = [self._get_neuron_input(literal, name) for literal in operands]
        if coefficients := get_gate_weights(call.text, len(operands)):
            return self._define_signal(name, build_weighted_neuron(terms, coefficients))
        # This gate needs several neurons, and is mapped separately from its inputs.
        literals = [self.flat.get_literal(signal) ^ inverted for signal, inverted in terms]
        return self._define_logic(
            name, build_step_literal(self.flat.logic, self.text, call, literals), name
        )

    def _instantiate_block(self, call: Token, operands: list[Bus], targets: list[Bits]) -> Bus:
        """Instantiate a block once, or once per slice of buses that are wider than its ports."""
        block, flat = self.flat.blocks[call.text], self.flat
        input_widths, output_widths = (
            [len(bus) for bus in operands],
            [len(names) for names in targets],
        )
        result: Bus = []
        for instance in reversed(
            range(count_block_instances(self.text, call, block, input_widths, output_widths))
        ):
            # Build the lowest bits first, since carries propagate upwards.
            prefix, ports = flat.allocate_numbered_name(self.prefix + call.text) + ".", {}
            for bit, literal in _connect_port_bits(block.inputs, operands, instance):
                is_logic = literal > TRUE and literal & ~1 not in flat.signals
                ports[bit] = self._define_logic(prefix + bit, literal) if is_logic else literal
            for bit, name in _connect_port_bits(block.outputs, targets, instance):
                if bit in ports:  # The output is also an input of the block.
                    self._define_logic(name, ports[bit])
                else:
                    ports[bit] = flat.get_literal(name)
            literals = flat.add_instance(block, prefix, ports)
            result[:0] = [literals[bit] for bit in block.outputs[0]]
        return result

    def _is_block(self, step: Token) -> bool:
        return step.kind == "call" and step.text in self.flat.blocks

    def _resolve_bus(self, name: Token) -> Bus:
        return [self.literals[bit] for bit in self.scope.resolve_bits(name)]

    def _get_neuron_input(self, literal: Literal, consumer: str) -> tuple[str, bool]:
        """Return the signal for a neuron's input ``literal``, and whether it is inverted."""
        if literal & ~1 in self.flat.signals:
            return self.flat.signals[literal & ~1], bool(literal & 1)
        return self._ensure_signal(literal, consumer), False

    def _ensure_signal(self, literal: Literal, consumer: str) -> str:
        """Return a signal that carries ``literal``. A new one is named after its ``consumer``."""
        if literal not in self.flat.signals:
            literal = self._define_logic(
                self.flat.allocate_numbered_name(f"{consumer}.in"), literal
            )
        return self.flat.signals[literal]

    def _define_logic(self, name: str, literal: Literal, group: str | None = None) -> Literal:
        inputs = [self.flat.signals[x] for x in sorted(Cone(self.flat.logic, [literal]).variables)]
        return self._define_signal(name, Expression(inputs, literal, group or self.prefix))

    def _define_signal(self, name: str, definition: Definition | Register) -> Literal:
        self.flat.netlist.define_signal(name, self.assignment.statement.line, definition)
        check_assigned_signal_count(len(self.flat.netlist.definitions))
        return self.flat.get_literal(name)


def _find_structural_calls(steps: Sequence[Token]) -> set[int]:
    """Return the indices of the outermost call, and of the calls nested directly within it."""
    structural, parents = set(), [True]
    for index in reversed(range(len(steps))):
        step = steps[index]
        is_structural = parents.pop() and step.kind == "call"
        if is_structural:
            structural.add(index)
        parents += [is_structural] * step.operand_count
    return structural


def _connect_port_bits[T](
    ports: list[Bits], buses: list[list[T]], instance: int
) -> list[tuple[str, T]]:
    """Pair each port bit of a block's ``instance`` with the bus bit that it connects to."""
    return [
        (bit, bus[(instance * len(port) + index) % len(bus)])
        for port, bus in zip(ports, buses, strict=False)
        for index, bit in enumerate(port)
    ]


def _broadcast[T](bus: list[T], width: int) -> list[T]:
    """Return a value for each of ``width`` bits. A single bit is replicated."""
    if len(bus) not in (1, width):
        raise ValueError(
            f"a bus of {len(bus)} bits meets {format_count(width, 'bit')}; "
            f"select bits as in a[0], or assign a bus as in y[{len(bus) - 1}:0] = ..."
        )
    return bus * (width // len(bus))
