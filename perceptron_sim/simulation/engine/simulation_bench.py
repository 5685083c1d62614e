"""The interface of an engine: a design, its input feeds, and the signals to record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from amaranth.hdl import ClockDomain, Elaboratable, Module, Signal, Value
from numpy.typing import NDArray

type Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class InputFeed:
    """Drives ``target`` from one row of an array, which holds the value as little-endian bytes.

    ``index`` is the register that selects the row, and must stay within the array's bounds. Without
    an ``index``, each cycle of a batch reads the next row.
    """

    target: Value
    index: Signal | None = None


@dataclass(frozen=True, eq=False)
class SignalTap:
    """Records ``values`` just before the clock edge of each cycle in which ``condition`` is high.

    Each record ends with the values of ``state``: registers, memory rows, or slices of them.
    """

    values: Sequence[Value]
    condition: Value | int = 1
    state: Sequence[Value] = ()


@dataclass(frozen=True, eq=False)
class SimulationBench:
    """A design in the ``sync`` domain. Inputs without a feed keep their initial values.

    A batch ends early after a cycle in which ``stop`` is high. ``state`` lists the values that
    :meth:`Engine.read_state` returns between batches.
    """

    design: Elaboratable
    feeds: Sequence[InputFeed]
    taps: Sequence[SignalTap]
    stop: Value | int = 0
    state: Sequence[Value] = ()


@dataclass(frozen=True)
class BatchResult:
    """The result of one :meth:`Engine.run`.

    ``records[tap][value]`` is a column of ``int64``, or of Python integers for a wider value. A
    single bit may be ``int8``. The columns are valid only until the next run.
    """

    cycles: int
    stopped: bool
    records: list[list[Array]]


class Engine(Protocol):
    def run(self, stimulus: Sequence[Array], limits: Sequence[int], cycles: int) -> BatchResult:
        """Simulate one batch, starting from the state that the previous batch left.

        Parameters
        ----------
        stimulus
            One array for each feed.
        limits
            The maximum record count of each tap. The batch ends when any tap reaches it.
        cycles
            The maximum cycle count. The bench's ``stop`` signal also ends the batch.
        """

    def reset(self) -> None:
        """Restore the initial state."""

    def read_state(self) -> list[int]:
        """Return the values of the bench's ``state`` after the last clock edge."""


class BenchModule:
    """A bench as one module, with a dedicated signal for every feed, tap and condition."""

    def __init__(self, bench: SimulationBench) -> None:
        self.module = m = Module()
        m.domains.sync = self.domain = ClockDomain()
        m.submodules.design = bench.design
        self.feeds = [Signal(len(feed.target), name="feed") for feed in bench.feeds]
        self.strides = [-(-len(signal) // 8) for signal in self.feeds]
        self.indices = [feed.index for feed in bench.feeds]
        for feed, signal in zip(bench.feeds, self.feeds, strict=True):
            m.d.comb += feed.target.eq(signal)
        self.state = [Value.cast(value) for value in bench.state]
        self.stop = self._add_probe(Value.cast(bench.stop).any())
        self.taps = [
            (
                self._add_probe(Value.cast(tap.condition).any()),
                [*map(self._add_probe, tap.values), *tap.state],
            )
            for tap in bench.taps
        ]

    def _add_probe(self, value: Value) -> Signal:
        signal = Signal(Value.cast(value).shape(), name="watch")
        self.module.d.comb += signal.eq(value)
        return signal

    def to_byte_rows(self, stimulus: Sequence[Array], cycles: int) -> list[Array]:
        """Return each array of ``stimulus`` as byte rows, validated for ``cycles`` cycles."""
        arrays = []
        for stride, index, array in zip(self.strides, self.indices, stimulus, strict=True):
            rows = np.ascontiguousarray(array).reshape(len(array), -1).view(np.uint8)
            if rows.shape[1] != stride or (index is None and len(rows) < cycles):
                raise IndexError(
                    f"the feed requires {stride} bytes per cycle for {cycles} cycles; "
                    f"got a {array.dtype} array of shape {array.shape}"
                )
            arrays.append(rows)
        return arrays


def fits_int64(signal: Value) -> bool:
    """Return whether every value of ``signal`` fits in an ``int64``."""
    return len(signal) <= (64 if signal.shape().signed else 63)
