"""The engine that compiles a design's netlist to machine code with LLVM.

It starts with generic code, which compiles quickly. Once a run has lasted about as long as a second
compilation takes, it adds specialized code for each control phase observed in a trace.
"""

import ctypes
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...support.llvm_jit import JitFunction
from .control_phases import Phase, create_generic_phases, find_phases
from .machine_ir import Machine
from .simulation_bench import Array, BatchResult, BenchModule, fits_int64
from .simulation_loop import DISPATCH_FUNCTION, CodeSizeError, count_words, generate_loop_function
from .state_layout import StateLayout
from .vectorization import VectorizationPlan
from .vectorized_engine import ArrayEvaluator

SPECIALIZATION_THRESHOLD_CYCLES = 1 << 23
# After a specialization fails, the next is tried when the run is this many times longer.
RETRY_BACKOFF_FACTOR = 16
# A trace samples a few windows of cycles. The gap is prime to avoid aliasing with periodic control
# signals.
TRACE_WINDOW_COUNT, TRACE_WINDOW_CYCLES, TRACE_GAP_CYCLES = 8, 1024, 50_021

# LLVM's optimization time is superlinear, and reaches seconds above this line count. Larger code
# runs unoptimized until the time lost is about equal to the optimization time.
MAX_EAGERLY_OPTIMIZED_LINES, OPTIMIZATION_CYCLES_PER_LINE = 10_000, 16
MAX_BASIC_BLOCK_LINES = 128

# The maximum fraction of cycles outside the phases: in a trace, and in a run. A miss is slow if it
# copies all registers in and out, and cheap if they stay in place.
MISS_RATE_LIMITS, MISS_RATE_LIMITS_IN_PLACE = (1 / 500, 1 / 16), (1 / 6, 1 / 2)


class CompiledEngine:
    def __init__(self, bench_module: BenchModule, machine: Machine) -> None:
        self._bench_module, self._machine, self._state_evaluator = (
            bench_module,
            machine,
            ArrayEvaluator(machine.state),
        )
        self._plan = VectorizationPlan(machine)
        self._layout = StateLayout(self._plan)
        self._max_trace_miss_rate, self._max_run_miss_rate = (
            MISS_RATE_LIMITS_IN_PLACE if self._layout.in_place else MISS_RATE_LIMITS
        )
        source = self._generate_source(create_generic_phases())
        self._optimization_cycle = OPTIMIZATION_CYCLES_PER_LINE * source.count("\n")
        self._deferred_source = source if source.count("\n") > MAX_EAGERLY_OPTIMIZED_LINES else None
        if self._deferred_source:
            source = _split_basic_blocks(source)
        self._generic_code = JitFunction(
            source, "run", argument_count=2, optimize=not self._deferred_source
        )
        self._specialized_code: JitFunction | None = None
        self._cycle_count, self._specialization_cycle, self._miss_budget = (
            0,
            SPECIALIZATION_THRESHOLD_CYCLES,
            0.0,
        )
        self._word_counts = [
            [count_words(node.bits) for node in nodes] for _, nodes in self._machine.taps
        ]
        self._fits_int64 = [[*map(fits_int64, signals)] for _, signals in bench_module.taps]
        self._buffers = [np.empty((0, sum(sizes)), np.int64) for sizes in self._word_counts]

    def _generate_source(self, phases: list[Phase]) -> str:
        return generate_loop_function(
            self._machine, self._plan, self._layout, self._bench_module.strides, phases
        )

    def run(self, stimulus: Sequence[Array], limits: Sequence[int], cycles: int) -> BatchResult:
        if min(cycles, *limits, 1) < 1:
            raise IndexError(f"cycles and limits must be at least 1; got {cycles} and {limits}")
        if self._deferred_source and self._cycle_count >= self._optimization_cycle:
            self._generic_code = JitFunction(self._deferred_source, "run", argument_count=2)
            self._deferred_source = None
        if self._specialized_code is None and self._cycle_count >= self._specialization_cycle:
            self.specialize(stimulus, cycles)
        feeds = self._bench_module.to_byte_rows(stimulus, cycles)
        argument_block, miss_count = (
            self._build_argument_block(feeds, limits, cycles),
            ctypes.c_int64(),
        )
        pointers = self._layout.buffer.ctypes.data, argument_block.ctypes.data
        if self._specialized_code:
            stopped = self._specialized_code.call(
                *pointers, self._generic_code.address, ctypes.byref(miss_count)
            )
        else:
            stopped = self._generic_code.call(*pointers)

        cycles = int(argument_block[0])
        self._cycle_count += cycles
        self._miss_budget = min(
            self._miss_budget + cycles * self._max_run_miss_rate - miss_count.value,
            TRACE_GAP_CYCLES,
        )
        if self._miss_budget < 0:
            self._specialized_code = None
        records = [
            self._decode_records(tap, int(argument_block[2 + 3 * tap]))
            for tap in range(len(limits))
        ]
        return BatchResult(cycles, bool(stopped), records)

    def _build_argument_block(
        self, feeds: list[Array], limits: Sequence[int], cycles: int
    ) -> Array:
        arguments = [0, cycles]
        for tap, (buffer, limit) in enumerate(zip(self._buffers, limits, strict=True)):
            if len(buffer) < limit:
                self._buffers[tap] = np.empty((limit, buffer.shape[1]), np.int64)
            arguments += [0, limit, self._buffers[tap].ctypes.data]
        return np.array([*arguments, *(rows.ctypes.data for rows in feeds)], np.uint64)

    def specialize(self, stimulus: Sequence[Array], cycles: int) -> None:
        """Trace up to ``cycles`` of ``stimulus``, and compile the phases found.

        :meth:`run` calls this automatically in a long simulation.
        """
        elapsed_cycles = max(self._cycle_count, SPECIALIZATION_THRESHOLD_CYCLES)
        self._specialization_cycle = RETRY_BACKOFF_FACTOR * elapsed_cycles
        self._miss_budget = TRACE_GAP_CYCLES
        trace = self._record_trace(self._bench_module.to_byte_rows(stimulus, cycles), cycles)
        offset = self._layout.offset
        registers = [
            register
            for register, *others in self._plan.packs
            if not others and register.current.bits <= 32
        ]
        phases = find_phases(
            self._machine,
            registers,
            lambda register: trace[..., offset[register.current] // 4].astype(int),
            self._max_trace_miss_rate,
        )
        if phases:
            with suppress(CodeSizeError):
                source = self._generate_source(phases) + DISPATCH_FUNCTION
                self._specialized_code = JitFunction(source, "dispatch", argument_count=4)

    def _record_trace(self, feeds: list[Array], cycles: int) -> Array:
        """Return the register words in each traced cycle, simulated on a copy of the state."""
        state, window_cycles = self._layout.buffer.copy(), min(TRACE_WINDOW_CYCLES, cycles)
        register_words = state[: self._layout.register_bytes].view(np.int32)
        trace = np.empty((TRACE_WINDOW_COUNT, window_cycles, len(register_words)), np.int32)
        argument_block = self._build_argument_block(
            feeds, [TRACE_WINDOW_CYCLES] * len(self._buffers), 0
        )
        pointers, counts = (
            (state.ctypes.data, argument_block.ctypes.data),
            argument_block[2::3][: len(self._buffers)],
        )
        for rows in trace:
            argument_block[:2] = 0, min(TRACE_GAP_CYCLES, cycles)
            while argument_block[0] < argument_block[1]:
                counts[:] = 0
                if self._generic_code.call(*pointers):
                    break
            argument_block[0] = counts[:] = 0
            for cycle in range(window_cycles):
                rows[cycle], argument_block[1] = register_words, cycle + 1
                self._generic_code.call(*pointers)
        return trace

    def _decode_records(self, tap: int, record_count: int) -> list[Array]:
        columns, offset, rows = [], 0, self._buffers[tap][:record_count].T
        for fits, word_count in zip(self._fits_int64[tap], self._word_counts[tap], strict=True):
            if fits:
                column = rows[offset]
            else:
                column = rows[offset + word_count - 1].astype(object)
                for part in rows[offset : offset + word_count - 1][::-1]:
                    column = column << 64 | part.view(np.uint64).astype(object)
            columns.append(column)
            offset += word_count
        return columns

    def reset(self) -> None:
        self._layout.buffer[:] = self._layout.initial

    def read_state(self) -> list[int]:
        values = self._state_evaluator.evaluate(
            lambda node: np.array([self._layout.read_value(node)], object)
        )
        return [int(value[0]) for value in values]


def _split_basic_blocks(source: str) -> str:
    """Split long basic blocks, whose compile time is quadratic even without optimization."""
    lines = source.split("\n")
    for index in range(0, len(lines), MAX_BASIC_BLOCK_LINES):
        if lines[index].startswith("%v"):  # an emitted instruction, which is never a phi
            lines[index] = f"br label %block{index}\nblock{index}:\n{lines[index]}"
    return "\n".join(lines)
