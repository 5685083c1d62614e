"""The engine that runs a bench on Amaranth's own simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth.sim import Simulator

from .simulation_bench import Array, BatchResult, BenchModule, SimulationBench, fits_int64


class AmaranthEngine:
    def __init__(self, bench: SimulationBench) -> None:
        self._bench_module = BenchModule(bench)
        self.reset()

    def reset(self) -> None:
        simulator = Simulator(self._bench_module.module)
        simulator.add_testbench(self._capture_context)
        simulator.run()

    async def _capture_context(self, context: Any) -> None:
        # A testbench's `set` settles the design before it returns. Driving the clock through it
        # therefore needs no `await`, and a batch is a synchronous call.
        self._context = context

    def run(self, stimulus: Sequence[Array], limits: Sequence[int], cycles: int) -> BatchResult:
        bench_module, get_value, set_value = (
            self._bench_module,
            self._context.get,
            self._context.set,
        )
        feeds = list(
            zip(
                bench_module.feeds,
                bench_module.indices,
                bench_module.to_byte_rows(stimulus, cycles),
                strict=True,
            )
        )
        records: list[list[list[int]]] = [[] for _ in bench_module.taps]
        cycle, stopped, is_tap_full = 0, False, False
        while cycle < cycles and not stopped and not is_tap_full:
            for signal, index, rows in feeds:
                row = rows[cycle if index is None else get_value(index)]
                set_value(signal, int.from_bytes(row.tobytes(), "little"))
            for (condition, signals), tap_records, limit in zip(
                bench_module.taps, records, limits, strict=True
            ):
                if get_value(condition):
                    tap_records.append([get_value(signal) for signal in signals])
                    is_tap_full |= len(tap_records) == limit
            stopped = bool(get_value(bench_module.stop))
            set_value(bench_module.domain.clk, 1)
            set_value(bench_module.domain.clk, 0)
            cycle += 1
        columns: list[list[Array]] = [
            [
                np.array(
                    [record[i] for record in tap_records],
                    np.int64 if fits_int64(signal) else object,
                )
                for i, signal in enumerate(signals)
            ]
            for (_, signals), tap_records in zip(bench_module.taps, records, strict=True)
        ]
        return BatchResult(cycle, stopped, columns)

    def read_state(self) -> list[int]:
        return [self._context.get(value) for value in self._bench_module.state]
