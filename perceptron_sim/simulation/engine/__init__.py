"""Cycle-based simulation of any synchronous Amaranth design, independent of perceptrons.

The ``compiled`` engine translates the design's netlist to machine code, and the ``amaranth`` engine
uses Amaranth's own simulator. Both return the same values for the same :class:`SimulationBench`.
"""

from . import netlist_lowering
from .simulation_bench import (
    BatchResult,
    BenchModule,
    Engine,
    InputFeed,
    SignalTap,
    SimulationBench,
)
from .vectorized_engine import VectorizedEngine, is_stateless

__all__ = [
    "ENGINES",
    "BatchResult",
    "Engine",
    "InputFeed",
    "SignalTap",
    "SimulationBench",
    "create_engine",
]

ENGINES = ("compiled", "amaranth")


def create_engine(bench: SimulationBench, engine: str = "compiled") -> Engine:
    """Return an engine that simulates ``bench`` from its initial state.

    Parameters
    ----------
    bench
        The design, its inputs and the signals to record.
    engine
        One of ``ENGINES``.
    """
    if engine == "compiled":
        bench_module = BenchModule(bench)
        machine = netlist_lowering.lower_netlist(bench_module)
        if is_stateless(machine, bench_module):
            return VectorizedEngine(bench_module, machine)
        from .compiled_engine import CompiledEngine  # deferred: llvmlite is slow to import

        return CompiledEngine(bench_module, machine)
    if engine == "amaranth":
        from .amaranth_engine import AmaranthEngine

        return AmaranthEngine(bench)
    raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
