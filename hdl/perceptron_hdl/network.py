# amaranth: UnusedElaboratable=no
"""The hardware of a :class:`Circuit`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from amaranth.hdl import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .adders.adder_plan import AdderPlan
from .adders.layer_plan import LayerPlan, LayerPlanner
from .adders.plan_elaboration import elaborate_layer
from .circuit import BIT, CONSTANTS, Circuit, CombinationalNode, Neuron, Sum
from .feature_maps import Inputs
from .node_logic import build_node_logic, count_node_levels
from .pipeline_schedule import DelayLine, Operation, Timing, schedule_pipeline, validate_pipeline

MAX_AND_OR_INPUTS = 8
EXPORT_EFFORT = 200_000  # the total cell count of the plans to try, which takes under a second


class Network(wiring.Component):
    """A circuit with constant weights, which are built from adders without multipliers.

    It accepts new inputs in every cycle. Each adder keeps its carry out, so none can overflow. A
    neuron on up to ``MAX_AND_OR_INPUTS`` single-bit inputs is built from AND and OR gates. Reset
    clears the circuit's own registers.

    Parameters
    ----------
    circuit
        The nodes to build.
    pipeline
        The number of register stages between ``x`` and ``y``. They have no reset.
    effort
        The budget of the search for a small adder tree. It changes no output. Above 0, the sums of
        a layer also share subexpressions. ``export`` uses ``EXPORT_EFFORT``.

    Members
    -------
    x : In(circuit.format.shape).array(len(circuit.inputs))
        The input codes. An input of a narrower format uses only the low bits.
    y : Out(...)
        The output. Several outputs form an array, in a shape that holds them all.

    Attributes
    ----------
    outputs : list of Signal
        ``y`` as a list, for any number of outputs.
    signals : dict of Value
        Every signal of the circuit by name, for a simulation to observe.
    latency : int
        Clock cycles from ``x`` to ``y``: the same as ``pipeline``.
    """

    def __init__(self, circuit: Circuit, *, pipeline: int = 0, effort: int = 0) -> None:
        self.circuit, self.latency = circuit, pipeline
        validate_pipeline(circuit, pipeline)
        ranges, output_count = circuit.ranges, len(circuit.outputs)
        y = Out(reduce(or_, (ranges[name] for name in circuit.drivers)).shape)
        x = In(circuit.format.shape).array(len(circuit.inputs))
        super().__init__({"x": x, "y": y if output_count == 1 else y.array(output_count)})
        self.outputs = [self.y] if output_count == 1 else list(self.y)
        inputs = set(circuit.inputs)  # an output can be wired directly to an input
        names = [*circuit.inputs, *(f"{y}_out" if y in inputs else y for y in circuit.drivers)]
        for port, name in zip([*self.x, *self.outputs], names, strict=True):
            port.name = name

        self.signals: dict[str, Value] = {name: Const(bit, 1) for name, bit in CONSTANTS.items()}
        for name, port in zip(circuit.inputs, self.x, strict=True):
            shape = ranges[name].shape
            bits = port[: shape.width].as_signed() if shape.signed else port[: shape.width]
            self.signals[name] = port if shape == port.shape() else bits
        self.signals |= {n.name: Signal(ranges[n.name].shape, name=n.name) for n in circuit.nodes}
        self._sums = {n.name: self._prepare_sum(n) for n in circuit.nodes if isinstance(n, Sum)}
        self._timings: dict[str, Timing] = {}
        self._steps = self._plan_steps(effort)
        self._adders: dict[str, tuple[AdderPlan, Signal]] = {
            name: (plan, Signal(len(plan.total), name=f"{name}_total"))
            for step in self._steps
            if isinstance(step, LayerPlan)
            for name, plan in step.plans.items()
        }

    def get_sum(self, name: str) -> Value:
        """Return the sum of the node ``name``, including its bias.

        It is valid only without a pipeline, and costs no logic unless it is used.
        """
        node = self._sums[name]
        if not isinstance(node, Neuron):
            return self.signals[name]
        if name in self._adders:
            plan, total = self._adders[name]
            value = (total if plan.scale == 1 else total * plan.scale) + plan.offset
        else:
            products = (self.signals[x] * w for x, w in zip(node.inputs, node.weights, strict=True))
            value = sum(products, Const(node.bias))
        return self.circuit.compute_sum_range(node).truncate_value(value)

    @property
    def u(self) -> Value:
        """The last neuron's sum."""
        return self.get_sum(self.circuit.compared_sums[-1].name)

    def _prepare_sum(self, node: Sum) -> Sum:
        return self.circuit.inline_affine_inputs(node)

    def _count_levels(self, node: CombinationalNode) -> int:
        return count_node_levels(node, self.circuit.ranges)

    def _needs_adders(self, node: Sum) -> bool:
        if isinstance(node, Neuron):
            is_logic = all(self.circuit.ranges[name] == BIT for name in node.inputs)
            return not is_logic or len(node.inputs) > MAX_AND_OR_INPUTS
        # A sum that only shifts and offsets one signal needs no plan.
        return len(node.inputs) > 1 or any(w < 0 or w.bit_count() > 1 for w in node.weights)

    def _group_nodes(self) -> list[list[Sum] | CombinationalNode]:
        """Return the nodes in topological order, with those that need adders in layers.

        A layer is the sums with the same number of such sums on their longest input path. A sum
        that drives nothing, such as one that its readers have inlined, forms a layer of its own.
        """
        nodes = [self._sums.get(node.name, node) for node in self.circuit.combinational_nodes]
        used = set(self.circuit.endpoints)
        for node in reversed(nodes):
            if node.name in used:
                used.update(node.inputs)
        depths = defaultdict[str, int](int)
        layers = defaultdict[int, list[Sum]](list)
        followers = defaultdict[int, list[list[Sum] | CombinationalNode]](list)
        for node in nodes:
            depth = depths[node.name] = max((depths[name] for name in node.inputs), default=0)
            if not isinstance(node, Sum) or not self._needs_adders(node):
                followers[depth].append(node)
            elif node.name in used:
                depths[node.name] = depth + 1
                layers[depth + 1].append(node)
            else:
                followers[depth].append([node])
        groups = followers[0]
        for depth in sorted(layers):
            groups += [layers[depth], *followers[depth]]
        return groups

    def _plan_steps(self, effort: int) -> list[LayerPlan | CombinationalNode]:
        """Schedule the pipeline, and return the nodes with a plan in place of each layer."""
        ranges, groups = self.circuit.ranges, self._group_nodes()
        steps = [
            LayerPlanner(group, ranges, share=effort > 0) if isinstance(group, list) else group
            for group in groups
        ]
        operations = [
            Operation(step.inputs, [*step.default_plan.plans], step.default_plan.depth)
            if isinstance(step, LayerPlanner)
            else Operation(step.inputs, [step.name], self._count_levels(step))
            for step in steps
        ]
        if self.latency:
            self._timings = schedule_pipeline(operations, self.circuit.drivers, self.latency)
        sum_count = sum(len(group) for group in groups if isinstance(group, list))
        # A sum that is the only scheduled logic may change its depth.
        has_fixed_depth = len(self._timings) > 1

        def plan_layer(planner: LayerPlanner, operation: Operation) -> LayerPlan:
            cuts = self._timings.get(operation.outputs[0], Timing()).cuts
            max_depth = operation.level_count if has_fixed_depth else None
            return planner.find_plan(cuts, effort // sum_count, max_depth)

        return [
            plan_layer(step, operation) if isinstance(step, LayerPlanner) else step
            for step, operation in zip(steps, operations, strict=True)
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        delay_lines = {name: DelayLine(m, name, value) for name, value in self.signals.items()}
        for step in self._steps:
            inputs = [delay_lines[name] for name in step.inputs]
            for name, value, cycle in self._build_step(m, step, inputs):
                m.d.comb += self.signals[name].eq(value)
                delay_lines[name] = DelayLine(m, name, self.signals[name], cycle)
        for register in self.circuit.registers:
            m.d.sync += self.signals[register.name].eq(self.signals[register.inputs[0]])
        for port, name in zip(self.outputs, self.circuit.drivers, strict=True):
            m.d.comb += port.eq(delay_lines[name].get_value_at(self.latency))
        return m

    def _build_step(
        self, m: Module, step: LayerPlan | CombinationalNode, inputs: list[DelayLine]
    ) -> Iterator[tuple[str, Value, int]]:
        """Yield the name, the value and the cycle of each node of ``step``."""
        first_name = next(iter(step.plans)) if isinstance(step, LayerPlan) else step.name
        ready_cycle = max((word.ready_cycle for word in inputs), default=0)
        timing = self._timings.get(first_name, Timing(ready_cycle))
        start = timing.start_cycle
        if isinstance(step, LayerPlan):
            totals = elaborate_layer(m, step, inputs, start, use_prefixes=len(self._adders) > 1)
            for name, total, cycle in totals:
                m.d.comb += self._adders[name][1].eq(total)
                yield name, self._derive_output(name), cycle
        else:
            operands = [word.get_value_at(start) for word in inputs]
            value, latency = self._build_node(m, step, operands, timing)
            yield step.name, value, start + latency

    def _derive_output(self, name: str) -> Value:
        """Return the value of the node ``name`` from the total of its adders."""
        node, (plan, total) = self._sums[name], self._adders[name]
        if plan.output_width:
            bits, top_bit_mask = total[: plan.output_width], plan.offset % (1 << plan.output_width)
            return bits ^ top_bit_mask if top_bit_mask else bits
        assert isinstance(node, Neuron)
        if plan.threshold_bit is None:
            return Const(self.circuit.compute_sum_range(node).low + node.tie > 0)
        return total[plan.threshold_bit :] >= 1

    def _build_node(
        self, m: Module, node: CombinationalNode, inputs: list[Value], timing: Timing
    ) -> tuple[Value, int]:
        """Return the value of a ``node`` without an adder plan, and its latency in clock cycles."""
        value_range = self.circuit.ranges[node.name]
        if value_range.low == value_range.high:
            return Const(value_range.low), 0
        ranges = [self.circuit.ranges[name] for name in node.inputs]
        return build_node_logic(m, node, inputs, ranges, timing)


class FeatureMap(Network):
    """Maps the codes ``x`` of ``inputs`` to the list of feature codes ``phi``. Combinational."""

    def __init__(self, *, inputs: Inputs) -> None:
        super().__init__(inputs.circuit)
        self.phi = self.outputs


Gate = fixed_circuit = Network  # a gate is a network of one neuron
