"""Names the signals of one module."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from amaranth.hdl import Const, Signal, Value, _ast

from perceptron_hdl.signal_attributes import ARITHMETIC, LOCAL_PARAMETER, PARAMETER

from ..identifiers import Namespace
from .module_instances import Assignment, ModuleInstance


class ModuleScope:
    """Names each signal as in the source, and prefixes a submodule's ports with its name.

    A wire that only forwards a value is inlined or merged with its source.

    Attributes
    ----------
    assignments
        The instance's assignments that remain after inlining and merging.
    inlined
        The value that replaces each inlined signal, by the signal's ``id``.
    constants
        The parameters and local parameters that have been resolved, by their ``id``.
    driven
        The ``id`` of each signal that has a driver, inside or outside this module.
    """

    def __init__(
        self, instance: ModuleInstance, ports: Mapping[int, str], reserved: Iterable[str]
    ) -> None:
        self.instance, self.namespace = instance, Namespace([*reserved, *ports.values()])
        self._names, self._pin_names = dict(ports), dict(_iter_pin_names(instance))
        self._ports = instance.inputs | instance.outputs
        self.inlined: dict[int, Value] = {}
        self.driven = {*instance.inputs, *(id(signal) for signal, _ in instance.iter_drivers())}
        self.driven |= {key for child in instance.children for key in child.outputs}
        self.constants: dict[int, Signal] = {}
        self._port_names = {self.get_name(signal) for signal in self._ports.values()}

        counts = Counter(id(assignment.signal) for assignment in instance.assignments)
        candidates = [
            w for w in instance.assignments if counts[id(w.signal)] == 1 and _is_unconditional(w)
        ]
        dropped = {id(assignment) for assignment in candidates if self._try_inline(assignment)}
        dropped |= {
            id(assignment)
            for assignment in candidates
            if id(assignment) not in dropped and self._try_merge(assignment)
        }
        self.assignments = [
            assignment for assignment in instance.assignments if id(assignment) not in dropped
        ]

    def get_name(self, signal: Signal) -> str:
        if id(signal) not in self._names:
            preferred = self._pin_names.get(id(signal), signal.name)
            self._names[id(signal)] = self.namespace.allocate(
                re.sub("__+", "_", preferred), "signal"
            )
        return self._names[id(signal)]

    def resolve(self, value: Value) -> Value:
        """Return ``value`` after inlining. An undriven signal is a literal or a parameter."""
        value = self.instance.resolve_domain_signal(value)
        while id(value) in self.inlined:
            value = self.instance.resolve_domain_signal(self.inlined[id(value)])
        if not isinstance(value, Signal) or id(value) in self.driven:
            return value
        if value.attrs.keys().isdisjoint((PARAMETER, LOCAL_PARAMETER)):
            return Const(value.init, value.shape())
        return self.constants.setdefault(id(value), value)

    def is_declared_signed(self, value: Value) -> bool:
        """Return whether ``value`` is a named constant or a sum that is declared ``signed``."""
        if not isinstance(value, Signal) or not value.shape().signed or len(value) == 1:
            return False
        is_number = ARITHMETIC in value.attrs or id(value) in self.constants
        return is_number and self.get_name(value) not in self._port_names

    def _try_inline(self, assignment: Assignment) -> bool:
        """Inline a signal that is unnamed or is only a submodule's pin. Return whether it was."""
        signal, value = assignment.signal, assignment.value
        is_simple = isinstance(value, Signal | Const | _ast.Slice | _ast.ClockSignal)
        is_pin = (id(signal) in self._pin_names or self._is_clock(signal)) and is_simple
        if (
            id(signal) in self._ports
            or not (is_pin or not signal.name)
            or len(value) != len(signal)
        ):
            return False
        if value.shape() != signal.shape():
            value = value.as_signed() if signal.shape().signed else value.as_unsigned()
        self.inlined[id(signal)] = value
        return True

    def _try_merge(self, assignment: Assignment) -> bool:
        """Merge a signal with its copy if one is a port or a pin. Return whether they were."""
        copy, source = assignment.signal, self.resolve(assignment.value)
        while isinstance(source, _ast.Operator) and source.operator in ("s", "u"):
            source = self.resolve(source.operands[0])
        if not isinstance(source, Signal) or id(source) in self._names or len(source) != len(copy):
            return False
        if id(copy) not in self._ports and id(source) not in self._pin_names:
            return False
        self._names[id(source)] = self.get_name(copy)
        return True

    def _is_clock(self, signal: Signal) -> bool:
        return any(
            signal is domain.clk or signal is domain.rst
            for domain in self.instance.domains.values()
        )


def _is_unconditional(assignment: Assignment) -> bool:
    is_full_width = (assignment.start, assignment.stop, assignment.offset) == (
        0,
        len(assignment.signal),
        0,
    )
    return is_full_width and assignment.domain == "comb" and not assignment.branches


def _iter_pin_names(instance: ModuleInstance) -> Iterator[tuple[int, str]]:
    """Yield the ``id`` and local name of each port of the instance's memories and submodules."""
    for name, memory in instance.memories.items():
        for direction, ports in (("read", memory._read_ports), ("write", memory._write_ports)):
            for index, port in enumerate(ports):
                prefix = f"{name}_{direction}{index if len(ports) > 1 else ''}"
                for part in ("addr", "data", "en"):
                    yield id(getattr(port, f"_{part}")), f"{prefix}_{part}"
    for child in instance.children:
        members = child.source.signature.flatten(child.source) if child.source else ()
        for signal in (*(Value.cast(value) for _, _, value in members), *child.outputs.values()):
            if isinstance(signal, Signal):
                yield id(signal), f"{child.name}_{signal.name}"
