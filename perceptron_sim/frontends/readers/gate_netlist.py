"""Netlists of logic gates and flip-flops, which are mapped to neurons as a whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from perceptron_hdl.circuit import Register

from ...data.cell_parsing import quote_text
from ...logic.aig import Aig
from ...logic.boolean_expressions import build_gate_literal
from ...logic.cones import Cone, extract_cone
from ...logic.mapping import map_logic
from ...options.option_groups import MappingOptions
from .circuit_builder import SourceCircuit, build_named_circuit
from .source_netlist import LineError, SourceNetlist, check_gate_count


@dataclass(frozen=True)
class LogicGate:
    """A gate whose literal ``build`` computes from the literals of its ``inputs``."""

    inputs: Sequence[str]
    build: Callable[[Aig, Sequence[int]], int]

    @staticmethod
    def from_name(name: str, inputs: Sequence[str] = ()) -> LogicGate:
        """Return a gate such as ``and``, ``not`` or ``0``. An ``and`` of one input is a wire."""
        return LogicGate(inputs, lambda aig, literals: build_gate_literal(aig, name, literals))


class GateNetlist(SourceNetlist[LogicGate]):
    """A netlist of gates, and of flip-flops with an initial value and an optional clock."""

    def __init__(self) -> None:
        super().__init__()
        self.renumbered_buses: list[str] = []
        self.signed_buses: list[str] = []
        self._initially_high: set[str] = set()
        self._clocks: dict[str, str] = {}

    def add_flip_flop(
        self,
        signal: str,
        line: int,
        next_signal: str,
        *,
        initial_value: int = 0,
        clock: str | None = None,
    ) -> None:
        """Define ``signal`` as a register that stores ``next_signal`` on each rising edge."""
        self.define_signal(signal, line, Register(signal, (next_signal,)))
        if initial_value:
            self._initially_high.add(signal)
        if clock is not None:
            self._clocks[signal] = clock

    def map_to_neurons(self, options: MappingOptions) -> SourceCircuit:
        """Map the logic to neurons according to ``options``, and remove the clock input."""
        states = [register.name for register in self.registers]
        aig, literals = self._build_aig(states)
        # Registers start at 0, so one that must start at 1 holds the inverse of its signal.
        roots = [literals[signal] for signal in self.outputs.values()]
        roots += [literals[r.inputs[0]] ^ (r.name in self._initially_high) for r in self.registers]
        clock = self._find_clock(literals, Cone(aig, roots).variables)
        inputs = [signal for signal in self.inputs if signal != clock]
        cone = extract_cone(aig, [literals[signal] & ~1 for signal in (*inputs, *states)], roots)

        circuit = build_named_circuit(
            map_logic(cone, fan_in=options.fan_in, objective=options.objective),
            [self.get_label(signal) for signal in inputs],
            list(self.outputs),
            [self._get_register_name(signal) for signal in states],
        )
        return replace(
            circuit,
            renumbered_buses=tuple(self.renumbered_buses),
            signed_buses=tuple(self.signed_buses),
        )

    def _build_aig(self, states: Sequence[str]) -> tuple[Aig, dict[str, int]]:
        """Return an AIG of the inputs and the registers ``states``, and each signal's literal."""
        aig = Aig([*self.inputs, *states])
        literals = {
            signal: literal ^ (signal in self._initially_high)
            for signal, literal in aig.inputs.items()
        }
        for level in self.iter_levels():
            for signal, gate in level.items():
                literals[signal] = gate.build(aig, [literals[operand] for operand in gate.inputs])
                check_gate_count(aig)
        return aig, literals

    def _get_register_name(self, signal: str) -> str:
        name = self.get_label(signal) or "state"
        return f"not_{name}" if signal in self._initially_high else name

    def _find_clock(self, literals: dict[str, int], logic_inputs: Sequence[int]) -> str | None:
        """Return the input that clocks every flip-flop. It must not be in ``logic_inputs``."""
        inputs = {literals[signal]: signal for signal in self.inputs}
        clock = None
        for register in sorted(self._clocks, key=self.lines.__getitem__):
            line, literal = self.lines[register], literals.get(self._clocks[register], -1)
            name = quote_text(
                self.get_label(inputs.get(literal, self._clocks[register])) or "logic"
            )
            if literal ^ 1 in inputs:
                raise make_falling_edge_error(line)
            if literal not in inputs or clock not in (None, inputs[literal]):
                description = "a second clock" if clock else "a clock that is not an input"
                raise LineError(line, f"{name} is {description}; use one clock input, with enables")
            if clock is None and literal in logic_inputs:
                raise LineError(line, f"the clock {name} also feeds logic; it can only be a clock")
            clock = inputs[literal]
        return clock


def make_falling_edge_error(line: int) -> LineError:
    problem = "a falling edge counts as a second clock; registers take the clock's rising edge"
    return LineError(line, problem)


def build_cube_literal(aig: Aig, cube: str, literals: Sequence[int]) -> int:
    """Return the literal that is 1 where ``literals`` match ``cube``, of ``0``, ``1`` and ``-``."""
    pairs = zip(cube, literals, strict=True)
    literal = aig.and_all(x ^ (bit == "0") for bit, x in pairs if bit != "-")
    check_gate_count(aig)
    return literal
