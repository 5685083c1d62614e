"""Lowers Amaranth's netlist to a :class:`Machine`.

The netlist API is private to Amaranth and changes after 0.5, so only this module uses it.

The netlist has single-bit nets, which are regrouped into integers. Lowering starts at the signals
that the bench observes, so dead logic is never built. An *unwrapped* node is correct only in its
low bits; :meth:`_NetlistLowering.lower_nets` wraps it to the exact value.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from amaranth.hdl import Fragment, MemoryData, Value, _ast, _ir, _mem, _nir

from perceptron_hdl import Range

from ...support.graph_traversal import CyclicDependencyError, StackSafeCache
from .expression_graph import ExpressionGraph, Node, compute_integer_range
from .machine_ir import Machine, MemoryColumn, Register
from .simulation_bench import BenchModule

type Nets = tuple[int, ...]  # 0 and 1 are constants; any other net is cell index << 16 | bit

# Wider storage and multiplexers are split into the slices that are read.
MAX_UNSPLIT_BITS = 32
ARITHMETIC = {"+": "add", "-": "sub", "*": "mul"}
BITWISE = {"&": "and", "|": "or", "^": "xor"}
CLOCKED_CELLS = (_nir.FlipFlop, _nir.SyncReadPort, _nir.SyncWritePort)
SUPPORTED_CELLS = (
    *CLOCKED_CELLS,
    *(_nir.Top, _nir.Operator, _nir.Part, _nir.Memory, _nir.AsyncReadPort),
    *(_nir.Matches, _nir.PriorityMatch, _nir.AssignmentList),
)


def lower_netlist(bench_module: BenchModule) -> Machine:
    """Elaborate ``bench_module`` and return its machine."""
    return _NetlistLowering(bench_module).build_machine()


def _create_unsupported_error(feature: str) -> NotImplementedError:
    return NotImplementedError(
        f"the compiled engine cannot simulate {feature}; use `engine=amaranth`"
    )


def _split_runs(nets: Nets) -> Iterator[tuple[int, Nets]]:
    """Yield the offset and the nets of each run of constants or of consecutive bits of one cell."""
    start = 0
    for i in range(1, len(nets) + 1):
        last = nets[i - 1]
        if i == len(nets) or not (nets[i] < 2 if last < 2 else nets[i] == last + 1):
            yield start, nets[start:i]
            start = i


class _NetlistLowering:
    def __init__(self, bench_module: BenchModule) -> None:
        ports = [bench_module.domain.clk, *bench_module.feeds]
        design = Fragment.get(bench_module.module, None).prepare(
            ports=[(f"in{i}", port, _ir.PortDirection.Input) for i, port in enumerate(ports)]
        )
        # The rest of `build_netlist` only infers module ports, and takes twice as long.
        netlist = _nir.Netlist()
        _ir._emit_netlist(netlist, design)
        netlist.resolve_all_nets()

        self.bench_module, self.graph = bench_module, ExpressionGraph()
        self.cells, self.signals = netlist.cells, netlist.signals
        self.signed = {
            nets[-1] for signal, nets in self.signals.items() if nets and signal.shape().signed
        }
        self.signed -= {0, 1}
        self.memories = dict(
            zip(
                (
                    fragment._data
                    for fragment in design.fragments
                    if isinstance(fragment, _mem.MemoryInstance)
                ),
                (i for i, cell in enumerate(self.cells) if isinstance(cell, _nir.Memory)),
                strict=True,
            )
        )
        self.write_ports = [
            i for i, cell in enumerate(self.cells) if isinstance(cell, _nir.SyncWritePort)
        ]
        self.original_memory = self.find_duplicate_memories()
        self.get_cell_width = cache(lambda index: len(self.cells[index].output_nets(index)))
        self.nodes = StackSafeCache[tuple[int, int, int, bool], Node](
            lambda key: self.lower_cell(*key)
        )
        self.registers: list[Register] = []
        self.columns: dict[tuple[int, int, int, bool], MemoryColumn] = {}
        self.pending_storage: list[tuple[Register | MemoryColumn, int, int, int, bool]] = []

        (clock,) = self.signals[bench_module.domain.clk]
        for cell in self.cells:
            if not isinstance(cell, SUPPORTED_CELLS):
                raise _create_unsupported_error(f"a cell of type {type(cell).__name__}")
            if isinstance(cell, CLOCKED_CELLS) and (cell.clk, cell.clk_edge) != (clock, "pos"):
                raise _create_unsupported_error("a second clock")
            if isinstance(cell, _nir.FlipFlop) and cell.arst != 0:
                raise _create_unsupported_error("an asynchronous reset")

    def find_duplicate_memories(self) -> dict[int, int]:
        """Map each memory to the first with equal contents and writes, as in a register file."""
        ports = [self.cells[index] for index in self.write_ports]
        first_by_contents: dict[tuple[Any, ...], int] = {}
        originals = {}
        for index in self.memories.values():
            writes = [(port.addr, port.data, port.en) for port in ports if port.memory == index]
            cell = self.cells[index]
            originals[index] = first_by_contents.setdefault(
                (cell.width, tuple(cell.init), *writes), index
            )
        return originals

    def get_module_id(self, index: int) -> int:
        """Return the module id of cell ``index``. Each memory read port has an id of its own."""
        cell = self.cells[index]
        return int(cell.module_idx) if isinstance(cell, _nir.FlipFlop) else -index

    def build_machine(self) -> Machine:
        bench_module = self.bench_module
        taps = [
            (self.lower_value(condition), [self.lower_value(value) for value in values])
            for condition, values in bench_module.taps
        ]
        state, stop = (
            [self.lower_value(value) for value in bench_module.state],
            self.lower_value(bench_module.stop),
        )
        while self.pending_storage:
            self.lower_next_state(*self.pending_storage.pop())
        self.registers.sort(key=lambda register: register.current.detail)
        return Machine(self.registers, list(self.columns.values()), taps, stop, state)

    # Nets

    def lower_value(self, value: Value) -> Node:
        """Lower ``value``: a signal, a memory row, or a slice of either."""
        return self.lower_slice(value, 0, len(value), value.shape().signed)

    def lower_nets(self, nets: Nets, signed: bool = False) -> Node:
        """Return a node with the exact value of ``nets``."""
        if not nets:
            return self.graph.make_constant(0)
        return self.graph.wrap(self.lower_unwrapped(nets, signed), len(nets), signed)

    def lower_unwrapped(self, nets: Nets, signed: bool) -> Node:
        """Return an unwrapped node for ``nets``. ``signed`` is a hint of how it will be read."""
        graph, nets = self.graph, tuple(nets)
        if max(nets, default=0) < 2:
            value = graph.make_constant(sum(bit << bit_index for bit_index, bit in enumerate(nets)))
            return graph.wrap(value, len(nets) or 1, signed)
        significant_count = len(nets)
        while nets[significant_count - 1] == nets[-1] and significant_count:
            significant_count -= 1
        if nets[-1] == 0:
            return self.lower_nets(nets[:significant_count])
        if significant_count + 1 < len(nets):
            return self.lower_nets(nets[: significant_count + 1], signed=True)
        *lower, (bit_index, run) = _split_runs(nets)
        if len(nets) == 1:
            return graph.wrap(
                self.get_cell_output(run[0] >> 16, run[0] & 0xFFFF, 1, False), 1, False
            )
        if not lower:
            return self.get_cell_output(run[0] >> 16, run[0] & 0xFFFF, len(run), signed)
        parts = [graph.apply("shl", self.lower_nets(low), offset) for offset, low in lower]
        return graph.reduce_balanced(
            "or", [*parts, graph.apply("shl", self.lower_unwrapped(run, signed), bit_index)]
        )

    def lower_reduce_or(self, nets: Nets) -> Node:
        graph = self.graph
        parts = [self.lower_nets(run) for _, run in _split_runs(tuple(nets))]
        return graph.reduce_balanced(
            "or",
            [
                part if part.bits == 1 else graph.apply("slt", graph.make_constant(0), part)
                for part in parts
            ],
        )

    # Cells

    def get_cell_output(self, index: int, start: int, width: int, signed: bool) -> Node:
        """Return an unwrapped node for ``width`` bits of cell ``index``, from bit ``start``."""
        try:
            return self.nodes[index, start, width, signed]
        except CyclicDependencyError:
            raise _create_unsupported_error("a combinational loop through a signal") from None

    def lower_cell(self, index: int, start: int, width: int, signed: bool) -> Node:
        graph, cell = self.graph, self.cells[index]
        if isinstance(cell, _nir.Top):
            return self.lower_feed(start, width, signed)
        if isinstance(cell, _nir.PriorityMatch):
            grants = [
                self.lower_priority_match(cell, bit_index)
                for bit_index in range(start, start + width)
            ]
            return graph.reduce_balanced(
                "or",
                [graph.apply("shl", grant, bit_index) for bit_index, grant in enumerate(grants)],
            )
        if isinstance(cell, _nir.Matches):
            return graph.reduce_balanced(
                "or", [self.lower_pattern(cell.value, pattern) for pattern in cell.patterns]
            )

        cell_width = self.get_cell_width(index)
        is_computed = isinstance(cell, _nir.Part | _nir.Operator) and not _is_mux(cell)
        if is_computed or cell_width <= MAX_UNSPLIT_BITS:
            cell_signed = (index << 16 | cell_width - 1) in self.signed
            cell_signed = (
                cell_signed if isinstance(cell, CLOCKED_CELLS) or width < cell_width else signed
            )
            if (start, width, signed) != (0, cell_width, cell_signed):
                word = self.get_cell_output(index, 0, cell_width, cell_signed)
                return (
                    graph.extract_bit(word, start) if width == 1 else graph.shift_right(word, start)
                )

        if isinstance(cell, CLOCKED_CELLS):
            current = graph.intern_node(
                "register", (), compute_integer_range(width, signed), (index, start, width, signed)
            )
            init = graph.wrap(graph.make_constant(getattr(cell, "init", 0) >> start), width, signed)
            self.registers.append(Register(current, init.range.low, self.get_module_id(index)))
            self.pending_storage.append((self.registers[-1], index, start, width, signed))
            return current
        if isinstance(cell, _nir.AsyncReadPort):
            return self.lower_row(cell.memory, self.lower_nets(cell.addr), start, width, signed)
        if isinstance(cell, _nir.AssignmentList):
            node = self.lower_nets(cell.default[start : start + width], signed)
            for assignment in cell.assignments:
                node = self.lower_assignment(
                    node, assignment.cond, assignment.start - start, assignment.value, width, signed
                )
            return node
        if isinstance(cell, _nir.Part):
            offset = graph.apply("mul", self.lower_nets(cell.offset), cell.stride)
            return graph.shift_right(self.lower_nets(cell.value, cell.value_signed), offset)
        if _is_mux(cell):
            test, *sides = cell.inputs
            a, b = (self.lower_nets(side[start : start + width], signed) for side in sides)
            return graph.select(self.lower_nets(test), a, b)
        if len(cell.inputs) == 1:
            return self.lower_unary(cell.operator, cell.inputs[0], signed)
        return self.lower_binary(cell.operator, cell.inputs[0], cell.inputs[1], signed)

    def lower_unary(self, operator: str, a: Nets, signed: bool) -> Node:
        graph = self.graph
        match operator:
            case "-":
                return graph.apply(
                    "sub", graph.make_constant(0), self.lower_unwrapped(a, signed=True)
                )
            case "~":
                return graph.apply(
                    "xor", self.lower_unwrapped(a, signed), -1 if signed else (1 << len(a)) - 1
                )
            case "b" | "r|":
                return self.lower_reduce_or(a)
            case "r&":
                return self.lower_pattern(a, "1" * len(a))
            case "r^":
                return graph.reduce_balanced("xor", [self.lower_nets((net,)) for net in a])
        raise _create_unsupported_error(f"the operator {operator}")

    def lower_binary(self, operator: str, a: Nets, b: Nets, signed: bool) -> Node:
        graph = self.graph
        if operator in ARITHMETIC:
            return graph.apply(
                ARITHMETIC[operator], self.lower_unwrapped(a, True), self.lower_unwrapped(b, True)
            )
        if operator in BITWISE:
            return graph.apply(
                BITWISE[operator], self.lower_unwrapped(a, signed), self.lower_unwrapped(b, signed)
            )
        if operator == "<<":
            return graph.apply("shl", self.lower_unwrapped(a, signed), self.lower_nets(b))
        if operator in ("u>>", "s>>"):
            return graph.shift_right(self.lower_nets(a, operator == "s>>"), self.lower_nets(b))
        if operator in ("==", "!="):
            signed = any(_is_sign_extended(n) or (n and n[-1] in self.signed) for n in (a, b))
            equal = graph.apply("eq", self.lower_nets(a, signed), self.lower_nets(b, signed))
            return equal if operator == "==" else graph.invert(equal)
        x, y = (self.lower_nets(nets, operator[0] == "s") for nets in (a, b))
        match operator[1:]:
            case "<":
                return graph.apply("slt", x, y)
            case ">":
                return graph.apply("slt", y, x)
            case "<=":
                return graph.invert(graph.apply("slt", y, x))
            case ">=":
                return graph.invert(graph.apply("slt", x, y))
        raise _create_unsupported_error(f"the operator {operator}")

    def lower_pattern(self, nets: Nets, pattern: str) -> Node:
        compared = [(net, bit) for net, bit in zip(nets, pattern[::-1], strict=True) if bit != "-"]
        expected = sum(int(bit) << bit_index for bit_index, (_, bit) in enumerate(compared))
        return self.graph.apply("eq", self.lower_nets(tuple(net for net, _ in compared)), expected)

    def lower_priority_match(self, cell: Any, bit_index: int) -> Node:
        graph = self.graph
        matched = graph.apply(
            "and", self.lower_nets((cell.en,)), self.lower_nets((cell.inputs[bit_index],))
        )
        return graph.apply(
            "and", matched, graph.invert(self.lower_reduce_or(cell.inputs[:bit_index]))
        )

    def lower_assignment(
        self, old: Node, enable: int | Node, offset: int, nets: Nets, width: int, signed: bool
    ) -> Node:
        """Return ``old``, of ``width`` bits, with ``nets`` assigned at ``offset`` if ``enable``."""
        graph = self.graph
        nets, offset = nets[max(-offset, 0) : max(width - offset, 0)], max(offset, 0)
        if not nets:
            return old
        condition = enable if isinstance(enable, Node) else self.lower_nets((enable,))
        if condition.value == 0:
            return old
        if len(nets) == width:
            return graph.select(condition, self.lower_nets(nets, signed), old)
        unassigned_bits = graph.apply("and", old, ~((1 << len(nets)) - 1 << offset))
        return graph.select(
            condition,
            graph.apply("or", unassigned_bits, graph.apply("shl", self.lower_nets(nets), offset)),
            old,
        )

    # Storage

    def lower_feed(self, start: int, width: int, signed: bool) -> Node:
        graph, bench_module = self.graph, self.bench_module
        for feed_index, (signal, index) in enumerate(
            zip(bench_module.feeds, bench_module.indices, strict=True)
        ):
            offset = start - self.signals[signal][0]
            if not 0 <= offset < len(signal):
                continue
            if offset + width > len(signal):  # the bits span several feeds
                starts = (self.signals[feed][0] for feed in bench_module.feeds if len(feed))
                boundaries = [first for first in starts if start < first < start + width]
                low_width = boundaries[len(boundaries) // 2] - start
                high = self.lower_feed(start + low_width, width - low_width, signed)
                low = graph.wrap(self.lower_feed(start, low_width, False), low_width, False)
                return graph.apply("or", low, graph.apply("shl", high, low_width))
            byte, shift = divmod(offset, 8)
            size = min(1 << ((shift + width - 1) // 8).bit_length(), (len(signal) + 7) // 8 - byte)
            row = (
                graph.intern_node("cycle", (), Range(0, 2**62))
                if index is None
                else self.lower_value(index)
            )
            loaded = graph.intern_node(
                "feed",
                (row,),
                compute_integer_range(8 * size, signed),
                (feed_index, byte, size, signed),
            )
            return graph.shift_right(loaded, shift)
        raise _create_unsupported_error("logic that reads the clock")

    def lower_row(self, memory: int, address: Node, start: int, width: int, signed: bool) -> Node:
        """Return a slice of the memory row at ``address``, before this cycle's writes."""
        graph, memory = self.graph, self.original_memory[memory]
        key = (memory, start, width, signed)
        values = compute_integer_range(width, signed)
        if key not in self.columns:
            cell = self.cells[memory]
            init = [(word >> start) - values.low for word in cell.init]
            init = [word % (1 << width) + values.low for word in init]
            init += [0] * ((1 << max(cell.depth - 1, 0).bit_length()) - cell.depth)
            self.columns[key] = MemoryColumn(memory, start, values, init)
            self.pending_storage.append((self.columns[key], *key))
        return graph.intern_node("row", (address,), values, self.columns[key])

    def apply_writes(self, ports: list[int], memory: int, address: Node, *bits: Any) -> Node:
        """Return the slice ``bits`` of the row at ``address``, after the writes of ``ports``."""
        graph, (start, width, signed) = self.graph, bits
        node = self.lower_row(memory, address, *bits)
        exists = graph.apply("slt", address, self.cells[memory].depth)
        for port in (self.cells[index] for index in ports):
            hit = graph.apply("and", exists, graph.apply("eq", self.lower_nets(port.addr), address))
            edges = [i for i in range(len(port.en)) if not i or port.en[i] != port.en[i - 1]]
            for low, high in zip(edges, [*edges[1:], len(port.en)], strict=True):
                enable = graph.apply("and", hit, self.lower_nets((port.en[low],)))
                node = self.lower_assignment(
                    node, enable, low - start, port.data[low:high], width, signed
                )
        return graph.wrap(node, width, signed)

    def lower_next_state(self, storage: Register | MemoryColumn, index: int, *bits: Any) -> None:
        """Lower the next value of a register, or the writes of a memory column."""
        (start, width, signed), cell = bits, self.cells[index]
        if isinstance(storage, MemoryColumn):
            ports = [port for port in self.write_ports if self.cells[port].memory == index]
            for count, port in enumerate(ports, 1):
                address = self.lower_nets(self.cells[port].addr)
                storage.writes.append(
                    (address, self.apply_writes(ports[:count], index, address, *bits))
                )
        elif isinstance(cell, _nir.FlipFlop):
            storage.next = self.lower_nets(cell.data[start : start + width], signed)
        else:
            ports = sorted(cell.transparent_for)
            word = self.apply_writes(ports, cell.memory, self.lower_nets(cell.addr), *bits)
            storage.next = self.graph.select(self.lower_nets((cell.en,)), word, storage.current)

    def lower_slice(self, value: Value, start: int, width: int, signed: bool) -> Node:
        if isinstance(value, _ast.Slice):
            return self.lower_slice(value.value, value.start + start, width, signed)
        if isinstance(value, _ast.Operator) and value.operator in ("s", "u"):
            return self.lower_slice(value.operands[0], start, width, signed)
        if isinstance(value, MemoryData._Row):
            address = self.graph.make_constant(value._index)
            return self.lower_row(self.memories[value._memory], address, start, width, signed)
        return self.lower_nets(self.signals[value][start : start + width], signed)


def _is_sign_extended(nets: Nets) -> bool:
    return len(nets) > 1 and nets[-1] == nets[-2] > 1


def _is_mux(cell: Any) -> bool:
    return isinstance(cell, _nir.Operator) and bool(cell.operator == "m")
