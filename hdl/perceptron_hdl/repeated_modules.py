"""Marks identical submodules, so that a hierarchical back end elaborates only the first."""

from collections.abc import Hashable, Iterator, Mapping

from amaranth.hdl import Elaboratable, Module, Signal, Value
from amaranth.lib import wiring


class RepeatableComponent(wiring.Component):
    """A component that a design may instantiate thousands of times.

    Attributes
    ----------
    structure_key
        Instances of one class with equal keys differ only in the ``init`` of their ``registers``.
    registers
        The registers that have an instance-specific ``init``, or that are read from outside.
    """

    structure_key: Hashable
    registers: tuple[Signal, ...] = ()

    def iter_signals(self) -> Iterator[Signal]:
        """Yield the ports and ``registers``, the only signals that other modules may use."""
        yield from (Value.cast(port) for _, _, port in self.signature.flatten(self))
        yield from self.registers


class RepeatedInstance(Elaboratable):
    """Wraps ``part``, which has the same ``structure_key`` as its sibling ``first``.

    It elaborates to ``part``, unless the platform has ``get_repeat``, as the Verilog writer's does.
    """

    def __init__(self, part: RepeatableComponent, first: RepeatableComponent) -> None:
        self.part, self.first = part, first

    def elaborate(self, platform: object) -> Elaboratable:
        return platform.get_repeat(self) if hasattr(platform, "get_repeat") else self.part


def add_repeated_submodules(m: Module, parts: Mapping[str, RepeatableComponent]) -> None:
    """Add ``parts`` to ``m`` under their names, and mark each that repeats an earlier one."""
    first_instances: dict[tuple[type, Hashable], RepeatableComponent] = {}
    for name, part in parts.items():
        first = first_instances.setdefault((type(part), part.structure_key), part)
        m.submodules[name] = part if part is first else RepeatedInstance(part, first)
