"""An elaborated design as a tree of modules, each with a flat list of assignments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from amaranth.hdl import (
    ClockDomain,
    Const,
    Fragment,
    MemoryInstance,
    ResetInserter,
    Signal,
    Value,
    _ast,
)
from amaranth.lib.wiring import Component

from perceptron_hdl.repeated_modules import RepeatedInstance

type Branches = tuple[tuple[_ast.Switch, int], ...]
"""The switches that enclose a statement, outermost first, each with the index of its case."""

INSERTER_FILE = ResetInserter._insert_control.__code__.co_filename


class Platform:
    """The elaboration platform of the writer. It leaves each repeated submodule empty."""

    def get_repeat(self, repeat: RepeatedInstance) -> Fragment:
        return Fragment()


@dataclass
class Assignment:
    """Assigns the bits of ``value`` from ``offset`` up to ``signal[start:stop]``.

    ``is_reset`` marks an assignment of the signal's ``init`` that a ``ResetInserter`` has added.
    """

    signal: Signal
    start: int
    stop: int
    value: Value
    offset: int
    domain: str
    branches: Branches = ()
    is_reset: bool = False


@dataclass(eq=False)
class ModuleInstance:
    """One instance of a module.

    Attributes
    ----------
    source
        The component that it was elaborated from, if any.
    inputs, outputs
        The signals that cross its boundary, by their ``id``.
    prototype, repeats
        The sibling that it repeats, or the siblings that repeat it. A repeat is empty, and is
        written as another instance of its prototype's module.
    prototype_signals
        The ports and registers of a prototype.
    counterparts
        A repeat's equivalent of each of the prototype's signals, by the ``id`` of the latter.
    """

    name: str
    source: Component | None
    domains: dict[str, ClockDomain]
    assignments: list[Assignment] = field(default_factory=list)
    memories: dict[str, MemoryInstance] = field(default_factory=dict)
    children: list[ModuleInstance] = field(default_factory=list)
    inputs: dict[int, Signal] = field(default_factory=dict)
    outputs: dict[int, Signal] = field(default_factory=dict)
    prototype: ModuleInstance | None = None
    repeats: list[ModuleInstance] = field(default_factory=list)
    prototype_signals: list[Signal] = field(default_factory=list)
    counterparts: dict[int, Signal] = field(default_factory=dict)

    def walk(self) -> Iterator[ModuleInstance]:
        yield self
        for child in self.children:
            yield from child.walk()

    def iter_drivers(self) -> Iterator[tuple[Signal, Assignment | MemoryInstance]]:
        """Yield each signal that this instance drives, with the driving assignment or memory."""
        yield from ((assignment.signal, assignment) for assignment in self.assignments)
        for memory in self.memories.values():
            yield from ((port._data, memory) for port in memory._read_ports)

    def get_counterpart(self, signal: Signal) -> Signal:
        """Return the equivalent of the prototype's ``signal``, or the signal itself if shared."""
        return self.counterparts.get(id(signal), signal)

    def resolve_domain_signal(self, value: Value) -> Value:
        """Return the signal that a ``ClockSignal`` or ``ResetSignal`` refers to, or ``value``."""
        if isinstance(value, _ast.ClockSignal):
            return self.domains[value.domain].clk
        if isinstance(value, _ast.ResetSignal):
            reset = self.domains[value.domain].rst
            return Const(0) if reset is None else reset
        return value


def get_operands(value: Value) -> Sequence[Value]:
    match value:
        case _ast.Operator():
            return list(value.operands)
        case _ast.Slice():
            return [value.value]
        case _ast.Part():
            return [value.value, value.offset]
        case _ast.Concat():
            return list(value.parts)
        case _ast.SwitchValue():
            return [value.test, *(choice for _, choice in value.cases)]
    return []


def to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def build_instance_tree(fragment: Fragment) -> ModuleInstance:
    """Return the instances of ``fragment``. Each signal has one driving instance and domain."""
    top = _build_instance(fragment, "", {})
    _split_shared_signals(top)
    return top


def _build_instance(
    fragment: Fragment, name: str | None, domains: Mapping[str, ClockDomain]
) -> ModuleInstance:
    if type(fragment) is not Fragment:
        raise NotImplementedError(f"{type(fragment).__name__} cannot be written as Verilog")
    if any(domain.async_reset or domain.clk_edge != "pos" for domain in fragment.domains.values()):
        raise NotImplementedError("only rising edges and synchronous resets can be written")
    origins = fragment.origins or ()
    source = next((origin for origin in origins if isinstance(origin, Component)), None)
    name = name or (to_snake_case(type(source).__name__) if source else "part")
    instance = ModuleInstance(name, source, {**domains, **fragment.domains})
    for domain, statements in fragment.statements.items():
        instance.assignments += _flatten_statements(instance, statements, domain, ())
    for index, (child, child_name, _) in enumerate(fragment.subfragments):
        if isinstance(child, MemoryInstance):
            instance.memories[child_name or f"memory{index}"] = child
        else:
            instance.children.append(_build_instance(child, child_name, instance.domains))
            for origin in child.origins or ():
                if isinstance(origin, RepeatedInstance):
                    _link_repeat(instance.children, origin)
    return instance


def _link_repeat(siblings: Sequence[ModuleInstance], repeat: RepeatedInstance) -> None:
    """Mark the last of ``siblings`` as a repeat of an earlier one."""
    instance = siblings[-1]
    instance.source = repeat.part
    instance.prototype = prototype = next(
        sibling for sibling in siblings if sibling.source is repeat.first
    )
    prototype.repeats.append(instance)
    prototype.prototype_signals = prototype.prototype_signals or list(repeat.first.iter_signals())
    instance.counterparts = dict(
        zip(map(id, prototype.prototype_signals), repeat.part.iter_signals(), strict=True)
    )


def _flatten_statements(
    instance: ModuleInstance, statements: Iterable[Any], domain: str, branches: Branches
) -> Iterator[Assignment]:
    def split_assignment(
        target: Value, low: int, high: int, value: Value, offset: int, branches: Branches
    ) -> Any:
        """Yield the assignments to ``target[low:high]``."""
        target, high = instance.resolve_domain_signal(target), min(high, len(target))
        if low >= high:
            return
        if isinstance(target, Signal):
            yield Assignment(target, low, high, value, offset, domain, branches)
        elif isinstance(target, _ast.Concat):
            for part in target.parts:
                yield from split_assignment(
                    part, max(low, 0), high, value, offset - min(low, 0), branches
                )
                low, high = low - len(part), high - len(part)
        elif isinstance(target, _ast.SwitchValue | _ast.Part):
            test, choices = _list_target_choices(target)
            switch = _ast.Switch(test, [(patterns, [], None) for patterns, _ in choices])
            switch._MustUse__used = True
            for case, (_, choice) in enumerate(choices):
                yield from split_assignment(
                    choice, low, high, value, offset, (*branches, (switch, case))
                )
        else:
            start = getattr(target, "start", 0)  # a slice, or a signedness conversion
            yield from split_assignment(
                get_operands(target)[0], start + low, start + high, value, offset, branches
            )

    for statement in statements:
        if isinstance(statement, _ast.Assign):
            for assignment in split_assignment(
                statement.lhs, 0, len(statement.lhs), statement.rhs, 0, branches
            ):
                assignment.is_reset = statement.src_loc[0] == INSERTER_FILE
                yield assignment
        elif isinstance(statement, _ast.Switch):
            for case, (_, body, _) in enumerate(statement.cases):
                yield from _flatten_statements(
                    instance, body, domain, (*branches, (statement, case))
                )
        else:
            raise NotImplementedError(f"{type(statement).__name__} cannot be written as Verilog")


def _list_target_choices(
    target: _ast.SwitchValue | _ast.Part,
) -> tuple[Value, Sequence[tuple[Any, Value]]]:
    """Return the selector of a dynamic assignment ``target``, and the target for each pattern."""
    if isinstance(target, _ast.SwitchValue):
        return target.test, target.cases
    starts = range(0, len(target.value), target.stride)[: 1 << len(target.offset)]
    return target.offset, [
        (n, target.value[start:][: target.width]) for n, start in enumerate(starts)
    ]


def _split_shared_signals(top: ModuleInstance) -> None:
    """Split each signal with several drivers into one copy per driver, and merge the copies."""
    drivers = defaultdict[int, dict[tuple[ModuleInstance, str], list[Assignment]]](dict)
    for instance in top.walk():
        for assignment in instance.assignments:
            drivers[id(assignment.signal)].setdefault((instance, assignment.domain), []).append(
                assignment
            )
    for groups in (groups for groups in drivers.values() if len(groups) > 1):
        owner, _ = next(iter(groups))
        for assignments in groups.values():
            original = assignments[0].signal
            copy = Signal.like(
                original, name=f"{original.name}_from{min(w.start for w in assignments)}"
            )
            for assignment in assignments:
                assignment.signal = copy
                owner.assignments.append(
                    Assignment(
                        original, assignment.start, assignment.stop, copy, assignment.start, "comb"
                    )
                )
