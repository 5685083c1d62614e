"""Sequential logic as one and-inverter graph, for bit-parallel simulation and model checking."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random

from ...logic.aig import TRUE, Literal
from ...logic.bit_columns import find_first_row, read_row_value
from ...logic.cones import Cone
from ...support.errors import CheckFailed
from .abc_solver import Deadline, encode_aiger, find_counterexample
from .cell_netlist import CellNetlist, Net
from .time_frames import TimeFrames
from .word_arithmetic import Word, WordArithmetic

type CycleValues = dict[str, list[int]]
"""For each observed word in one cycle, a column per bit that has one row per run."""
type Trace = list[dict[str, int]]
"""The value of each observed word in each cycle of one run."""

_FAULT_KEY = "any fault"  # no port name contains a space


class TransitionSystem:
    """The logic of one clock cycle, with ``latches`` that start at 0 and free ``inputs``.

    Call :meth:`add_netlist`, add any further ``latches``, and then call :meth:`finalize`.

    Attributes
    ----------
    latches
        The next-state literal of each state variable.
    started
        0 in the first cycle, and 1 afterwards.
    """

    def __init__(self, arithmetic: WordArithmetic, deadline: Deadline) -> None:
        self.arithmetic, self.aig, self.deadline = arithmetic, arithmetic.aig, deadline
        self.started = self.aig.add_variable()
        self.latches = {self.started: TRUE}
        self._registers: list[tuple[TimeFrames, Net, Literal]] = []

    def add_netlist(
        self, netlist: CellNetlist, free_state: Mapping[Net, Literal] = {}
    ) -> TimeFrames:
        """Add ``netlist``. Each register becomes a latch, unless ``free_state`` has its literal.

        A register without an initial value may hold either value in the first cycle.
        """

        def create_state_literal(net: Net) -> Literal:
            if net in free_state:
                return free_state[net]
            latch = self.aig.add_variable()
            self._registers.append((frames, net, latch))
            if net in netlist.initial_values:
                return latch ^ netlist.initial_values[net]
            return self.aig.mux(self.started, latch, self.aig.add_variable())

        frames = TimeFrames(netlist, self.arithmetic, self.deadline, create_state_literal)
        return frames

    def finalize(
        self, observed: Mapping[str, Word], fault: Literal, cut_points: Iterable[int] = ()
    ) -> None:
        """Extract the cone of ``observed`` and ``fault``. Nodes in ``cut_points`` become inputs."""
        self.observed, self.fault = {**observed, _FAULT_KEY: [fault]}, fault
        for frames, net, latch in self._registers:  # read_net appends the registers that it reaches
            initial_value = frames.netlist.initial_values.get(net, 0)
            self.latches[latch] = frames.read_net(net, 1) ^ initial_value
        roots = (bit for word in (*self.observed.values(), self.latches.values()) for bit in word)
        self.cone = Cone(self.aig, roots, cut_points)
        self.inputs = [bit for bit in self.cone.variables if bit not in self.latches]
        if not self.inputs:  # ABC requires at least one input
            self.inputs.append(self.aig.add_variable())

    def generate_stimulus(
        self, next_column: Callable[[], int], cycle_count: int
    ) -> Iterator[dict[Literal, int]]:
        """Assign the result of ``next_column`` to each input in each cycle."""
        return ({bit: next_column() for bit in self.inputs} for _ in range(cycle_count))

    def simulate(
        self, stimulus: Iterable[Mapping[Literal, int]], run_count: int
    ) -> Iterator[CycleValues]:
        """Simulate ``run_count`` runs in parallel, up to the first fault in any of them."""
        state: dict[Literal, int] = {}
        for inputs in stimulus:
            self.deadline.check_remaining_seconds()
            values = self.cone.simulate({**state, **inputs}, run_count)
            yield {name: [values[bit] for bit in word] for name, word in self.observed.items()}
            if values[self.fault]:
                return
            state = {latch: values[next_state] for latch, next_state in self.latches.items()}

    def simulate_random_runs(self, run_count: int, cycle_count: int) -> list[CycleValues]:
        rng = Random(0)
        stimulus = self.generate_stimulus(lambda: rng.getrandbits(run_count), cycle_count)
        return list(self.simulate(stimulus, run_count))

    def find_failing_run(self, max_cycles: int | None = None) -> list[CycleValues] | None:
        """Return a run that ends in a fault, or None if none exists within ``max_cycles``."""
        problem = encode_aiger(self.cone, self.inputs, self.latches, self.fault)
        input_bits = find_counterexample(problem, self.deadline, max_cycles)
        if input_bits is None:
            return None
        cycle_count = len(input_bits) // len(self.inputs)
        stimulus = self.generate_stimulus(map(int, input_bits).__next__, cycle_count)
        run = list(self.simulate(stimulus, 1))
        if not ends_in_fault(run):
            raise CheckFailed("the solver's counterexample does not reproduce in simulation")
        return run

    def find_failing_trace(self, run_count: int, cycle_count: int) -> Trace | None:
        """Search for a fault by random simulation, then by PDR. None means that none exists."""
        cycles = self.simulate_random_runs(run_count, cycle_count)
        failing_run = cycles if ends_in_fault(cycles) else self.find_failing_run()
        return extract_failing_trace(failing_run) if failing_run else None


def ends_in_fault(cycles: list[CycleValues]) -> bool:
    return any(cycles[-1][_FAULT_KEY])


def extract_failing_trace(cycles: list[CycleValues]) -> Trace:
    """Return the trace of the first run that ends in a fault."""
    run_index = find_first_row(*cycles[-1][_FAULT_KEY])
    return [
        {name: read_row_value(columns, run_index) for name, columns in cycle.items()}
        for cycle in cycles
    ]
