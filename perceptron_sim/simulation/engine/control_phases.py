"""Finds the phases that a machine's control logic cycles through, from a trace of a run.

Code specialized for one phase has no control logic, and skips the logic that is idle in it. The
trace only selects what to specialize: the generated code checks each transition that it cannot
prove.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from .expression_graph import Node, sort_topologically
from .known_bits import KnownBits, KnownBitsAnalysis
from .machine_ir import Machine, Register
from .simulation_bench import Array

MAX_CONTROL_BITS = 16  # a wider register is treated as data
MAX_PHASES = 32
# A flag is periodic if this fraction of its high and low durations repeats.
MIN_PERIODIC_SHARE = 0.97
MAX_SLOW_TRANSITIONS = 6  # the most transitions per trace window of a slowly changing flag
# A slow control flag has about the same duty cycle in every trace window, unlike data. This is the
# largest accepted difference.
MAX_DUTY_CYCLE_SPREAD = 0.1


class ControlFlags(NamedTuple):
    """The ``mask`` bits of a register, or of a ``test`` that compares it with a constant."""

    register: Register
    mask: int
    test: Node | None = None

    @property
    def current(self) -> Node:
        return self.test or self.register.current

    @property
    def next(self) -> Node:
        if self.test is None:
            return self.register.next
        args = (
            self.register.next if arg is self.register.current else arg for arg in self.test.args
        )
        return Node(self.test.op, tuple(args), self.test.range)


@dataclass(eq=False)
class Phase:
    """A value for each control flag, and the observed successor phases, most frequent first."""

    values: dict[ControlFlags, int]
    successors: list[Phase]
    share: float = 0  # of the traced cycles

    def analyze_known_bits(self) -> KnownBitsAnalysis:
        given = {}
        for flags, value in self.values.items():
            all_bits = (1 << flags.current.range.high.bit_length()) - 1
            given[flags.current] = KnownBits(value, all_bits & ~flags.mask)
        for flags, value in self.values.items():
            if flags.current.op == "slt" and not value:  # an unsigned value that is not above 0
                given[flags.register.current] = KnownBits(0)
        return KnownBitsAnalysis(given)


def create_generic_phases() -> list[Phase]:
    """Return a single phase that assumes nothing and is its own successor."""
    phase = Phase({}, [])
    phase.successors.append(phase)
    return [phase]


def find_phases(
    machine: Machine,
    registers: list[Register],
    get_trace: Callable[[Register], Array],
    max_miss_rate: float,
) -> list[Phase]:
    """Return the phases of ``machine``, most frequent first.

    Flags are selected greedily, by descending transition count, as long as the phases of the first
    half of the trace cover the second half.

    Parameters
    ----------
    registers
        The candidates for control registers.
    get_trace
        Returns a register's values, with one row for each trace window.
    max_miss_rate
        The fraction of cycles that the phases may leave uncovered.
    """
    candidates = list(_find_candidate_flags(machine, registers, get_trace))
    candidates.sort(key=lambda candidate: -np.count_nonzero(np.diff(candidate[1])))
    selected: dict[ControlFlags, Array] = {}
    phase_ids: Array = np.zeros((), int)
    for flags, values in candidates:
        refined_ids = np.unique(phase_ids << MAX_CONTROL_BITS | values, return_inverse=True)[1]
        refined_ids = refined_ids.reshape(values.shape)
        first_half, second_half = np.array_split(refined_ids, 2)
        if (
            np.isin(second_half, _select_frequent_phases(first_half, max_miss_rate)).mean()
            >= 1 - max_miss_rate
        ):
            selected[flags], phase_ids = values, refined_ids
    if not selected:
        return []

    phases = {}
    for phase_id in _select_frequent_phases(phase_ids, max_miss_rate):
        in_phase = phase_ids == phase_id
        flag_values = {
            flags: int(values.flat[in_phase.argmax()]) for flags, values in selected.items()
        }
        phases[phase_id] = Phase(flag_values, [], float(in_phase.mean()))
    transitions = Counter(zip(phase_ids[:, :-1].flat, phase_ids[:, 1:].flat, strict=True))
    for (source, target), _ in transitions.most_common():
        if source in phases and target in phases:
            phases[source].successors.append(phases[target])
    return list(phases.values())


def find_loop_headers(phases: list[Phase]) -> list[Phase]:
    """Return a subset of ``phases`` that reaches all others and intersects every loop."""
    headers, visited = [], set()

    def visit_phase(phase: Phase, path: list[Phase]) -> None:
        if phase in path or not (path or phase in visited):
            headers.append(phase)
        if phase not in visited:
            visited.add(phase)
            for successor in phase.successors:
                visit_phase(successor, [*path, phase])

    for phase in phases:
        visit_phase(phase, [])
    return list(dict.fromkeys(headers))


def _select_frequent_phases(phase_ids: Array, max_miss_rate: float) -> list[int]:
    """Return the ids of up to ``MAX_PHASES`` phases that are frequent enough to specialize."""
    counts = np.bincount(phase_ids.ravel())
    order = np.argsort(-counts, kind="stable")[:MAX_PHASES]
    return [
        int(phase_id) for phase_id in order if counts[phase_id] > phase_ids.size * max_miss_rate / 8
    ]


def _find_candidate_flags(
    machine: Machine, registers: list[Register], get_trace: Callable[[Register], Array]
) -> Iterator[tuple[ControlFlags, Array]]:
    """Yield the periodic flags and their traces. A branch on any other would be mispredicted."""
    nodes = sort_topologically(machine.get_roots())
    counters = {arg for node in nodes if node.op in ("add", "sub") for arg in node.args}
    while (
        delayed := {register.current for register in registers if register.next in counters}
        - counters
    ):
        counters |= delayed
    equality_tests = [node for node in nodes if node.op == "eq" and node.args[1].op == "const"]
    nonzero_tests = {n.args[1]: n for n in nodes if n.op == "slt" and n.args[0].value == 0}
    outputs = _find_output_registers(machine)
    for register in registers:
        current, values = register.current, get_trace(register)
        width = current.range.high.bit_length()
        if current in outputs:  # controls nothing, but its logic is dead if it is stuck
            first = KnownBits(int(values.flat[0]))
            if (
                width == 1
                and KnownBitsAnalysis({current: first}).get_known_bits(register.next) == first
            ):
                yield ControlFlags(register, 1), values
            continue
        if current.range.low == 0 and width <= MAX_CONTROL_BITS:
            mask = sum(_is_periodic(values >> bit & 1) << bit for bit in range(width))
            is_periodic_counter = mask == current.range.high and np.diff(values).any()
            if is_periodic_counter if current in counters else mask:
                yield ControlFlags(register, mask), values & mask
        for test in (
            node for node in equality_tests if node.args[0] is current and current in counters
        ):
            if _is_periodic(equal := (values == test.args[1].value).astype(int)):
                yield ControlFlags(register, 1, test), equal
        # Logic is idle during the long intervals in which a register, such as an enable mask, is 0.
        high = values > 0
        if current in nonzero_tests and current.range.low == 0 and _is_slowly_changing(high):
            yield ControlFlags(register, 1, nonzero_tests[current]), high.astype(int)


def _find_output_registers(machine: Machine) -> set[Node]:
    """Return the registers that only their own next-state logic reads."""
    register_masks = {register.current: 1 << n for n, register in enumerate(machine.registers)}
    read_masks = machine.compute_read_masks(register_masks)
    other_roots = replace(machine, registers=[]).get_roots()
    read_mask = reduce(or_, (read_masks[root] for root in other_roots))
    read_mask = reduce(
        or_,
        (
            read_masks[register.next] & ~register_masks[register.current]
            for register in machine.registers
        ),
        read_mask,
    )
    return {current for current, bit in register_masks.items() if not read_mask & bit}


def _is_periodic(bit: Array) -> bool:
    """Return whether ``bit`` has repeating pulse widths, or is slow with a steady duty cycle."""
    window, edge_cycles = np.nonzero(np.diff(bit))
    pulse_widths = np.diff(edge_cycles)
    for lag in range(2, min(len(pulse_widths) // len(bit) // 2, MAX_PHASES), 2):
        comparable = window[lag + 1 :] == window[: -lag - 1]
        if (pulse_widths[lag:] == pulse_widths[:-lag])[comparable].mean() >= MIN_PERIODIC_SHARE:
            return True
    return _is_slowly_changing(bit) and bool(np.ptp(bit.mean(axis=1)) <= MAX_DUTY_CYCLE_SPREAD)


def _is_slowly_changing(bit: Array) -> bool:
    return bool(np.count_nonzero(np.diff(bit)) <= MAX_SLOW_TRANSITIONS * len(bit))
