"""Reuses engines among the short runs of a sweep, where compilation dominates the time."""

from collections.abc import Callable, Hashable

from .engine import Engine, SimulationBench, create_engine


class EngineCache:
    """A cache of engines for sequential runs. Values that differ between runs must be stimulus."""

    def __init__(self) -> None:
        self._engines: dict[Hashable, Engine] = {}

    def start_engine(
        self, key: Hashable, build_bench: Callable[[], SimulationBench], engine: str
    ) -> Engine:
        """Return an engine of type ``engine`` in its initial state.

        ``key`` must include everything that the netlist depends on. ``build_bench`` is called only
        on a cache miss.
        """
        if cached := self._engines.get((key, engine)):
            cached.reset()
            return cached
        self._engines[key, engine] = create_engine(build_bench(), engine)
        return self._engines[key, engine]
