"""Generates the LLVM function that simulates a machine for one batch.

    bool run(state, arguments)

``arguments`` is an array of 64-bit words: the cycle count and its limit; each tap's record count,
limit and buffer address; each feed's address. The function advances the counts, and returns whether
the machine's ``stop`` signal was high.

The function has one copy of the cycle's code for each phase. It returns when the machine leaves
those phases, or when another pass through them could exceed a limit.
"""

from .clock_edge import ClockEdgeWriter
from .control_phases import ControlFlags, Phase, find_loop_headers
from .liveness import find_dead_registers
from .llvm_expressions import LlvmExpressionWriter
from .llvm_instructions import Operand, make_constant_operand
from .machine_ir import Machine
from .state_layout import StateLayout
from .vectorization import VectorizationPlan

# A record of up to this many words is stored in every cycle, which is faster than a branch.
MAX_BRANCHLESS_TAP_WORDS = 4
# Liveness analysis is skipped for a phase with a smaller fraction of the cycles.
MIN_LIVENESS_ANALYSIS_SHARE = 1 / 20
MAX_LINES = 16_000  # longer code overflows the CPU's caches, and is slower than generic code
UNLIKELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'
LIKELY = ', !prof !{!"branch_weights", i32 2000, i32 1}'

SIGNATURE = (
    "define i32 @run(ptr noalias %state, ptr noalias %arguments) noinline nounwind alignstack(64) {"
)

# Runs the specialized code, and one cycle of generic code whenever that returns early. `misses`
# counts the generic cycles.
DISPATCH_FUNCTION = """
define i32 @dispatch(ptr %state, ptr %arguments, ptr %generic, ptr %misses) nounwind {
entry:
  %limit.address = getelementptr i64, ptr %arguments, i64 1
  %limit = load i64, ptr %limit.address
  br label %phases
phases:
  %stopped = call i32 @run(ptr %state, ptr %arguments)
  %cycle = load i64, ptr %arguments
  %running = icmp eq i32 %stopped, 0
  %early = icmp ult i64 %cycle, %limit
  %more = and i1 %running, %early
  br i1 %more, label %step, label %done
step:
  %next = add i64 %cycle, 1
  store i64 %next, ptr %limit.address
  %stopped.now = call i32 %generic(ptr %state, ptr %arguments)
  store i64 %limit, ptr %limit.address
  %counted = load i64, ptr %misses
  %count = add i64 %counted, 1
  store i64 %count, ptr %misses
  %reached = load i64, ptr %arguments
  %moved = icmp eq i64 %reached, %next
  %running.now = icmp eq i32 %stopped.now, 0
  %again = and i1 %moved, %running.now
  br i1 %again, label %phases, label %done
done:
  %result = phi i32 [%stopped, %phases], [%stopped.now, %step]
  ret i32 %result
}
"""


class CodeSizeError(Exception):
    """The specialized code exceeds ``MAX_LINES``."""


def count_words(bits: int) -> int:
    """Return the number of 64-bit words that a value of ``bits`` bits takes in a record."""
    return -(-bits // 64)


def generate_loop_function(
    machine: Machine,
    plan: VectorizationPlan,
    layout: StateLayout,
    strides: list[int],
    phases: list[Phase],
) -> str:
    """Return the LLVM source of ``run`` for ``machine``, specialized for each of ``phases``.

    ``plan`` and ``layout`` give the vectors and the state offsets. ``strides`` is the row size of
    each feed, in bytes.
    """
    return _LoopFunctionWriter(machine, LlvmExpressionWriter(plan, layout, strides), phases).render(
        len(strides)
    )


class _LoopFunctionWriter:
    """Emits ``run``. Counters, and packs that are not in place, are locals for LLVM to promote."""

    def __init__(self, machine: Machine, writer: LlvmExpressionWriter, phases: list[Phase]) -> None:
        self.machine, self.writer = machine, writer
        self.edge_writer = ClockEdgeWriter(machine, writer)
        self.known = {phase: phase.analyze_known_bits() for phase in phases}
        self.labels = {phase: f"phase{n}" for n, phase in enumerate(phases)}
        self.loop_headers = find_loop_headers(phases)
        self.counts = ["%cycles", *(f"%records{n}" for n in range(len(machine.taps)))]

    def render(self, feed_count: int) -> str:
        writer, taps = self.writer, self.machine.taps
        names = ["%cycles.first", "%cycles.limit"]
        for n in range(len(taps)):
            names += [f"%records{n}.first", f"%records{n}.limit", f"%tap{n}"]
        names += [f"%feed{n}" for n in range(feed_count)]
        slots = {name: writer.emit_address("%arguments", 8 * i) for i, name in enumerate(names)}
        writer.lines += [f"{n} = load {'i64' if '.' in n else 'ptr'}, {slots[n]}" for n in names]

        for count in self.counts:
            writer.lines += [f"{count} = alloca i64", f"store i64 {count}.first, ptr {count}"]
        writer.lines += ["%horizon = alloca i64", "store i64 -1, ptr %horizon"]
        local_packs = [] if writer.layout.in_place else range(len(writer.plan.packs))
        for n in local_packs:
            first = writer.load_state(writer.plan.get_pack_nodes(n))
            writer.lines += [f"%pack{n} = alloca {first.type}", f"store {first}, ptr %pack{n}"]
        for header in self.loop_headers:
            tests = [
                (self._load_flags(flags), flags.mask, value)
                for flags, value in header.values.items()
            ]
            self._emit_jump_if(self._emit_masked_comparisons(tests), self.labels[header])
        writer.lines.append("ret i32 0")

        for phase in self.known:
            if len(writer.lines) > MAX_LINES and phase is not self.loop_headers[0]:
                raise CodeSizeError
            self._emit_phase(phase)

        writer.lines += ["stop:", "br label %exit", "leave:", "br label %exit", "exit:"]
        writer.lines.append("%stopped = phi i32 [1, %stop], [0, %leave]")
        for n in local_packs:
            writer.store_state(writer.plan.get_pack_nodes(n)[0], writer.load_pack(n))
        for count in self.counts:
            writer.store(writer.load(f"ptr {count}", 64, 1), slots[f"{count}.first"])
        lines = [
            *sorted(writer.declarations),
            SIGNATURE,
            "entry:",
            *writer.lines,
            "ret i32 %stopped",
            "}",
        ]
        return "\n".join(lines)

    def _emit_phase(self, phase: Phase) -> None:
        machine, writer, known = self.machine, self.writer, self.known[phase]
        writer.lines.append(f"{self.labels[phase]}:")
        writer.begin_cycle(known)
        cycle, *counts = (writer.load(f"ptr {count}", 64, 1) for count in self.counts)
        if phase in self.loop_headers:
            self._emit_limit_check([cycle, *counts])

        stop = writer.emit_value((machine.stop,), 1)
        for n, ((condition, nodes), count) in enumerate(zip(machine.taps, counts, strict=True)):
            if known.get_constant(condition) != 0:
                values = [writer.emit_value((node,), 64 * count_words(node.bits)) for node in nodes]
                _emit_record(writer, n, count, writer.emit_value((condition,), 1), values)
        control = [*{flags.register.current for flags in phase.values}]
        dead_registers = (
            find_dead_registers(machine, known, control)
            if phase.share >= MIN_LIVENESS_ANALYSIS_SHARE
            else set()
        )
        live_packs = [
            n
            for n, pack in enumerate(writer.plan.packs)
            if any(r.current not in dead_registers for r in pack)
        ]
        self.edge_writer.write(live_packs)
        writer.store(writer.emit(f"add {cycle}, 1"), "ptr %cycles")

        transitions = self._emit_transitions(phase)
        self._emit_jump_if(stop, "stop", UNLIKELY)
        for ordinal, (label, test) in enumerate(transitions.items(), 1):
            self._emit_jump_if(test, label, LIKELY if ordinal == len(transitions) else "")
        writer.lines.append("br label %leave")

    def _emit_limit_check(self, counts: list[Operand]) -> None:
        """Emit an exit for the case that the path to the next loop header could exceed a limit.

        No count grows faster than the cycle count, so the check is skipped until cycle
        ``%horizon``.
        """
        writer, (cycle, *_), n = self.writer, counts, len(self.writer.lines)
        is_due = writer.emit(f"icmp sgt {cycle}, {writer.load('ptr %horizon', 64, 1).name}", 1)
        writer.lines += [f"br {is_due}, label %check{n}, label %body{n}{UNLIKELY}", f"check{n}:"]
        analyses = self.known.values()
        # A batch ends on the record that fills a tap, so later idle cycles need one free record.
        records = [
            sum(known.get_constant(condition) != 0 for known in analyses)
            for condition, _ in self.machine.taps
        ]
        growth = [min(max_increase + 1, len(analyses)) for max_increase in records]
        headroom = make_constant_operand([2**62], 64)
        for name, count, max_increase in zip(
            self.counts, counts, [len(analyses), *growth], strict=True
        ):
            remaining = writer.emit(
                f"sub i64 {name}.limit, {writer.emit(f'add {count}, {max_increase}').name}"
            )
            headroom = writer.call_intrinsic("smin.i64", headroom, [headroom, remaining])
        writer.store(writer.emit(f"add {cycle}, {headroom.name}"), "ptr %horizon")
        is_full = writer.emit(f"icmp slt {headroom}, 0", 1)
        writer.lines += [f"br {is_full}, label %leave, label %body{n}", f"body{n}:"]

    def _emit_transitions(self, phase: Phase) -> dict[str, Operand]:
        """Return, by each successor's label, the condition that the next cycle is in that phase."""
        transitions = {}
        for successor in phase.successors:
            tests = []
            for flags, value in successor.values.items():
                ones, unknown = self.known[phase].get_known_bits(flags.next)
                if (ones ^ value) & flags.mask & ~unknown:
                    break
                if mask := flags.mask & unknown:
                    tests.append((self._load_flags(flags), mask, value & mask))
            else:
                transitions[self.labels[successor]] = self._emit_masked_comparisons(tests)
        return transitions

    def _load_flags(self, flags: ControlFlags) -> Operand:
        writer = self.writer
        value = writer.resize(
            writer.load_pack(writer.plan.pack_position[flags.register.current][0]), 32
        )
        if flags.test:
            a, b = (value.name if arg.value is None else arg.value for arg in flags.test.args)
            value = writer.emit(f"icmp {flags.test.op} i32 {a}, {b}", 1)
        return writer.resize(value, 32)

    def _emit_masked_comparisons(self, tests: list[tuple[Operand, int, int]]) -> Operand:
        """Emit the AND of ``operand & mask == value`` over ``tests``."""
        writer, result = self.writer, make_constant_operand([1], 1)
        for operand, mask, value in tests:
            equal = writer.emit(f"icmp eq {writer.emit(f'and {operand}, {mask}', 32)}, {value}", 1)
            result = writer.emit(f"and {result}, {equal.name}", 1)
        return result

    def _emit_jump_if(self, test: Operand, label: str, branch_weights: str = "") -> None:
        fallthrough = f"fallthrough{len(self.writer.lines)}"
        self.writer.lines += [
            f"br {test}, label %{label}, label %{fallthrough}{branch_weights}",
            f"{fallthrough}:",
        ]


def _emit_record(
    writer: LlvmExpressionWriter,
    tap: int,
    count: Operand,
    condition: Operand,
    values: list[Operand],
) -> None:
    size, n = sum(value.bits // 8 for value in values), len(writer.lines)
    needs_branch = size > 8 * MAX_BRANCHLESS_TAP_WORDS
    if needs_branch:
        writer.lines += [f"br {condition}, label %record{n}, label %recorded{n}", f"record{n}:"]
    offset = 0
    for value in values:
        writer.store(value, writer.emit_address(f"%tap{tap}", offset, count.name, size))
        offset += value.bits // 8
    if needs_branch:
        writer.lines += [f"br label %recorded{n}", f"recorded{n}:"]
    writer.store(
        writer.emit(f"add {count}, {writer.resize(condition, 64).name}"), f"ptr %records{tap}"
    )
