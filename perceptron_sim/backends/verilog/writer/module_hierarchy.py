"""Removes logic that no output depends on, and infers the ports between module instances."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from amaranth.hdl import (
    Fragment,
    MemoryInstance,
    Signal,
    Value,
    _ast,
)

from .module_instances import Assignment, ModuleInstance, build_instance_tree, get_operands


class ModuleHierarchy:
    """The part of ``fragment`` that its ``outputs`` depend on.

    Attributes
    ----------
    top
        The top-level instance.
    use_counts
        How often each expression is an operand, by its ``id``.
    """

    def __init__(
        self, fragment: Fragment, inputs: Sequence[Signal], outputs: Sequence[Signal]
    ) -> None:
        self.top, self.use_counts = build_instance_tree(fragment), Counter[int]()
        self.top.inputs = {id(signal): signal for signal in inputs}
        self.top.outputs = {id(signal): signal for signal in outputs}
        self._ancestry = {self.top: [self.top]}  # the path from the top to each instance
        for instance in self.top.walk():
            self._ancestry |= {
                child: [*self._ancestry[instance], child] for child in instance.children
            }

        # The drivers and the driving instance of each signal, by its id.
        self._drivers: defaultdict[int, list[Assignment | MemoryInstance]] = defaultdict(list)
        self._owners = dict.fromkeys(self.top.inputs, self.top)
        for instance in self.top.walk():
            for signal, driver in instance.iter_drivers():
                self._drivers[id(signal)].append(driver)
                self._owners[id(signal)] = instance
        self._prototype_signals: dict[int, Signal] = {}  # by the id of a repeat's counterpart
        for instance in reversed(self._ancestry):
            self._find_counterpart_owners(instance)
        self._remove_dead_logic(outputs)

    def _find_counterpart_owners(self, instance: ModuleInstance) -> None:
        """Record the driving instance of each signal of a repeated instance.

        A repeat drives the counterparts of what its prototype drives. Its other signals are inputs,
        even if they are constant.
        """
        if instance.prototype is None:
            return
        for signal in instance.prototype.prototype_signals:
            counterpart, owner = (
                instance.get_counterpart(signal),
                self._owners.get(id(signal), self.top),
            )
            self._prototype_signals[id(counterpart)] = signal
            if instance.prototype not in self._ancestry[owner]:
                for equivalent in signal, counterpart:
                    self._owners.setdefault(id(equivalent), self._ancestry[instance][-2])
            elif counterpart.init == signal.init or (
                id(signal) in self._drivers and owner is instance.prototype
            ):
                self._owners[id(counterpart)] = instance
            else:
                raise NotImplementedError(
                    f"{signal.name} is not a register of {instance.prototype.name}"
                )

    def _remove_dead_logic(self, outputs: Sequence[Signal]) -> None:
        """Traverse back from ``outputs``, add the ports crossed, and remove unreached logic."""
        worklist: list[tuple[ModuleInstance, Value]] = [(self.top, signal) for signal in outputs]
        visited, live = set(), set()
        for instance, value in worklist:  # the list grows during the traversal
            value = instance.resolve_domain_signal(value)
            self.use_counts[id(value)] += 1
            if (instance, id(value)) in visited:
                continue
            visited.add((instance, id(value)))
            if not isinstance(value, Signal):
                worklist += [(instance, operand) for operand in get_operands(value)]
            elif len(value) and (owner := self._owners.get(id(value))):
                if owner is not instance:
                    worklist += self._route_signal(value, owner, instance)
                if id(value) not in live:
                    live.add(id(value))
                    drivers = self._drivers.get(id(value), ())
                    worklist += [
                        (owner, read) for driver in drivers for read in _iter_read_values(driver)
                    ]
        for instance in list(self.top.walk()):
            instance.assignments = [
                assignment for assignment in instance.assignments if id(assignment.signal) in live
            ]
            instance.memories = {
                name: memory
                for name, memory in instance.memories.items()
                if any(id(port._data) in live for port in memory._read_ports)
            }
            instance.children = [child for child in instance.children if child.outputs]

    def _route_signal(
        self, signal: Signal, owner: ModuleInstance, reader: ModuleInstance
    ) -> Iterator[tuple[ModuleInstance, Signal]]:
        """Add the ports that carry ``signal`` from ``owner`` to ``reader``.

        Yields the reads that give repeats and their prototype the same ports.
        """
        owner_path, reader_path = self._ancestry[owner], self._ancestry[reader]
        for instance in owner_path:
            if instance not in reader_path and id(signal) not in instance.outputs:
                instance.outputs[id(signal)], parent = signal, self._ancestry[instance][-2]
                if instance.repeats and instance.repeats[0].get_counterpart(signal) is signal:
                    raise NotImplementedError(f"{signal.name} is not a port of {instance.name}")
                yield from ((parent, repeat.get_counterpart(signal)) for repeat in instance.repeats)
                yield from (
                    [(parent, self._prototype_signals[id(signal)])] if instance.prototype else []
                )
        for instance in reader_path:
            if instance not in owner_path and id(signal) not in instance.inputs:
                instance.inputs[id(signal)] = signal
                yield from ((repeat, repeat.get_counterpart(signal)) for repeat in instance.repeats)


def _iter_read_values(driver: Assignment | MemoryInstance) -> Iterator[Value]:
    if isinstance(driver, Assignment):
        yield from (driver.value, *(switch.test for switch, _ in driver.branches))
        if driver.domain != "comb":
            yield _ast.ClockSignal(driver.domain)
            if not driver.signal.reset_less:
                yield _ast.ResetSignal(driver.domain, allow_reset_less=True)
        return
    yield from (port._data for port in driver._write_ports)
    for port in (*driver._read_ports, *driver._write_ports):
        yield from (port._addr, port._en)
        if port._domain != "comb":
            yield _ast.ClockSignal(port._domain)
