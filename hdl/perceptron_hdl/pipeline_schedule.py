"""The placement of a fixed circuit's pipeline registers.

Delay is counted in *levels*. One level is about the delay of an adder or of a multiplexer.
"""

from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Module, Signal, Value

from .circuit import Circuit

MAX_PIPELINE_STAGES = 64


class DelayLine:
    """A ``value`` that is valid in ``ready_cycle``, with registers that delay it on demand."""

    def __init__(self, m: Module, name: str, value: Value, ready_cycle: int = 0) -> None:
        self.ready_cycle, self._m, self._name, self._stages = ready_cycle, m, name, [value]
        self.width = len(value)

    def get_value_at(self, cycle: int) -> Value:
        """Return the value delayed to ``cycle``, and add the registers that this needs."""
        for stage in range(self.ready_cycle + len(self._stages), cycle + 1):
            value = self._stages[-1]
            # A pipeline flushes itself, so its registers have no reset.
            register = Signal(value.shape(), name=f"{self._name}_stage{stage}", reset_less=True)
            self._m.d.sync += register.eq(value)
            self._stages.append(register)
        return self._stages[cycle - self.ready_cycle]


class Operation(NamedTuple):
    """Logic that computes the signals ``outputs`` from ``inputs`` in ``level_count`` levels."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    level_count: int


class Timing(NamedTuple):
    """The first cycle of an operation, and its own levels that are followed by registers."""

    start_cycle: int = 0
    cuts: tuple[int, ...] = ()


def validate_pipeline(circuit: Circuit, pipeline: int) -> None:
    """Raise ``ValueError`` unless ``circuit`` can have ``pipeline`` register stages."""
    if not 0 <= pipeline <= MAX_PIPELINE_STAGES:
        raise ValueError(f"a pipeline has 0 to {MAX_PIPELINE_STAGES} stages, not {pipeline}")
    if pipeline and circuit.registers:
        raise ValueError("a circuit with registers has its own timing, and takes no pipeline")


def distribute_cuts(level_count: int, register_count: int) -> tuple[int, ...]:
    """Return the levels after which up to ``register_count`` registers make equal stages."""
    stage_count = min(register_count + 1, level_count)
    return tuple(-(-stage * level_count // stage_count) for stage in range(1, stage_count))


def schedule_pipeline(
    operations: Sequence[Operation], outputs: Sequence[str], pipeline: int
) -> dict[str, Timing]:
    """Return the timing of the operation that computes each signal.

    ``operations`` are in topological order, and each starts as soon as its inputs are computed.
    The ``pipeline`` registers divide the longest path to ``outputs`` into equal parts. Operations
    without levels are omitted, as they can run in any cycle.
    """
    end_levels = defaultdict[str, int](int)
    for inputs, names, level_count in operations:
        start = max((end_levels[name] for name in inputs), default=0)
        end_levels.update(dict.fromkeys(names, start + level_count))
    cuts = distribute_cuts(max(end_levels[name] for name in outputs), pipeline)
    timings: dict[str, Timing] = {}
    for _, names, level_count in operations:
        if level_count:
            end = end_levels[names[0]]
            start = end - level_count
            start_cycle = bisect(cuts, start)
            own_cuts = tuple(cut - start for cut in cuts[start_cycle : bisect_left(cuts, end)])
            timings |= dict.fromkeys(names, Timing(start_cycle, own_cuts))
    return timings
