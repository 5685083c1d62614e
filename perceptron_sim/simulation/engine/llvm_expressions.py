"""Emits the LLVM instructions for a machine's expressions, vectorized where possible."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_

from ...support.graph_traversal import StackSafeCache
from .expression_graph import Node
from .known_bits import KnownBitsAnalysis
from .llvm_instructions import InstructionBuilder, Operand, make_constant_operand
from .machine_ir import MemoryColumn
from .state_layout import StateLayout
from .vectorization import Bundle, VectorizationPlan, group_by, is_contiguous_feed

# The low bits of these operations' results depend on all bits of their operands.
FULL_WIDTH_OPS = ("eq", "slt", "ashr", "shl", "smin", "smax")


class LlvmExpressionWriter(InstructionBuilder):
    """Emits expressions. Unless the layout is in place, pack ``n`` is the local ``%pack{n}``."""

    def __init__(self, plan: VectorizationPlan, layout: StateLayout, strides: list[int]) -> None:
        super().__init__()
        self.plan, self.layout, self._strides = plan, layout, strides
        self.begin_cycle(KnownBitsAnalysis({}))

    def begin_cycle(self, known: KnownBitsAnalysis) -> None:
        """Start the code of a cycle in which the bits in ``known`` hold."""
        self.known = known
        self._emitted = StackSafeCache(self._emit_bundle)
        self._overwritten_packs: set[int] = set()  # packs already overwritten in the state buffer
        self._vector_by_node: dict[
            Node, Bundle
        ] = {}  # the first emitted vector that holds each node

    def load_pack(self, pack_index: int) -> Operand:
        """Emit a load of the value that the pack has at this point in the code."""
        registers = self.plan.get_pack_nodes(pack_index)
        if self.layout.in_place:
            return self.load_state(registers)
        return self.load(f"ptr %pack{pack_index}", registers[0].bits, len(registers))

    def preserve_pack(self, pack_index: int) -> None:
        """Load a pack before it is overwritten, for the expressions that are emitted later."""
        self._overwritten_packs.add(pack_index)
        self.emit_value(self.plan.get_pack_nodes(pack_index))

    def store_pack(self, pack_index: int, value: Operand) -> None:
        first = self.plan.get_pack_nodes(pack_index)[0]
        if self.layout.in_place:  # `volatile` stops LLVM from promoting it to a local
            self.store_state(first, value, "store volatile")
        else:
            self.store(self.resize(value, first.bits), f"ptr %pack{pack_index}")

    def load_state(self, registers: Bundle, opcode: str = "load") -> Operand:
        """Load adjacent ``registers``, with range metadata that lets LLVM fold comparisons."""
        first, values = registers[0], reduce(or_, (node.range for node in registers))
        words = Operand("", self.layout.bits[first], len(registers))
        load = f"{opcode} {words.type}, {self.emit_address('%state', self.layout.offset[first])}"
        if values.high - values.low + 1 < 1 << words.bits:
            load += f", !range !{{i{words.bits} {values.low}, i{words.bits} {values.high + 1}}}"
        return self.unpack_words(self.emit(load, words.bits, words.lanes), first.bits)

    def store_state(self, first: Node, value: Operand, opcode: str = "store") -> None:
        words = self.resize(value, self.layout.bits[first])
        self.lines.append(
            f"{opcode} {words}, {self.emit_address('%state', self.layout.offset[first])}"
        )

    def emit_value(self, bundle: Bundle, bits: int = 0) -> Operand:
        """Return the value of ``bundle`` in lanes of ``bits`` bits, or of its natural width."""
        natural_bits = max(node.bits for node in bundle)
        if all(self.known.get_constant(node) is not None for node in bundle):
            values = [self.known.get_known_bits(node).ones for node in bundle]
            return self.resize(make_constant_operand(values, natural_bits), bits or natural_bits)
        return self.resize(self._emitted[bundle], bits or natural_bits)

    def _emit_bundle(self, bundle: Bundle) -> Operand:
        bits = max(node.bits for node in bundle)
        result = self.resize(self._emit_expression(bundle, bits), bits)
        if len(bundle) > 1:
            for node in bundle:
                self._vector_by_node.setdefault(node, bundle)
        return result

    def is_available(self, node: Node) -> bool:
        """Return whether ``node`` is a constant or has already been emitted as a scalar."""
        return (node,) in self._emitted or self.known.get_constant(node) is not None

    @contextmanager
    def emit_branch(self, condition: Node) -> Iterator[None]:
        """Make the code emitted within the context conditional on ``condition``."""
        test, n = self.emit_value((condition,), 1), len(self.lines)
        outer_values, outer_vectors = dict(self._emitted), dict(self._vector_by_node)
        self.lines += [f"br {test}, label %then{n}, label %end{n}", f"then{n}:"]
        self._emitted[(condition,)] = make_constant_operand([1], 1)
        yield
        self.lines += [f"br label %end{n}", f"end{n}:"]
        self._emitted.clear()
        self._emitted.update(outer_values)
        self._vector_by_node = outer_vectors

    def emit_row_address(self, column: MemoryColumn, row: Operand) -> str:
        offset, stride = self.layout.offset[column], self.layout.stride[column]
        return self.emit_address("%state", offset, row.name, stride)

    def _emit_expression(self, bundle: Bundle, bits: int) -> Operand:
        first, lane_count, plan = bundle[0], len(bundle), self.plan
        distinct = list(dict.fromkeys(bundle))
        if lane_count > 1 and len(distinct) == 1:
            return self._emit_gather(bundle, bits)
        if first.op == "register" and bundle == plan.get_stored_vector(first):
            return self.load_pack(plan.pack_position[first][0])
        if lane_count == 1 and self._is_in_state(first):
            # A scalar load is faster than extracting a lane.
            return self.load_state(bundle, "load volatile")
        if first.op == "row" and (lane_count == 1 or bundle == plan.get_stored_vector(first)):
            address = self.emit_row_address(first.detail, self.emit_value(first.args, 64))
            return self.unpack_words(
                self.load(address, self.layout.bits[first.detail], lane_count), bits
            )
        if is_contiguous_feed(bundle):
            feed, byte, size, signed = first.detail
            row = self.emit_value(first.args, 64).name
            address = self.emit_address(f"%feed{feed}", byte, row, self._strides[feed])
            return self.resize(self.load(address, 8 * size, lane_count), bits, signed)
        if all(node.op == "register" or node in self._vector_by_node for node in bundle):
            return self._emit_gather(bundle, bits)
        if (size := 1 << (len(distinct) - 1).bit_length()) < lane_count:  # compute duplicates once
            deduplicated = self.emit_value(
                (*distinct, *distinct[-1:] * (size - len(distinct))), bits
            )
            return self.shuffle(deduplicated, [distinct.index(node) for node in bundle])
        if lane_count > 1 and (not plan.is_isomorphic(bundle) or plan.is_vector_reduction(first)):
            return self._emit_gather(bundle, bits)
        if first.op == "cycle":
            return self.load("ptr %cycles", 64, 1)
        if lane_count == 1 and first.op in ("add", "or"):
            return self._emit_reduction(first.op, plan.collect_reduction_terms(first), bits)
        return self._emit_operation(
            first, list(zip(*(node.args for node in bundle), strict=True)), bits
        )

    def _emit_operation(self, first: Node, args: list[Bundle], bits: int) -> Operand:
        op, lane_count = first.op, len(args[0])
        if op == "select":
            if (tests := set(map(self.known.get_constant, args[0]))) in ({0}, {1}):
                return self.emit_value(args[1 if 1 in tests else 2], bits)
            test = self.emit_value(args[0], 1)
            a, b = (self.emit_value(arg, bits) for arg in args[1:])
            return self.emit(f"select {test}, {a}, {b}, !unpredictable !{{}}", bits, lane_count)
        if op == "wrap":
            width, signed = first.detail
            low = self.resize(self.emit_value(args[0]), width)
            if signed and width == 1:
                return self.emit(f"sext {low} to {low._replace(bits=bits).type}", bits, lane_count)
            return self.resize(low, bits, signed)
        if op in FULL_WIDTH_OPS:
            bits = max(bits, *(node.bits for arg in args for node in arg), 1 if op == "eq" else 32)
        a, b = (self.emit_value(arg, bits) for arg in args)
        if op in ("eq", "slt"):
            return self.emit(f"icmp {op} {a}, {b.name}", 1, lane_count)
        if op in ("smin", "smax"):
            return self.call_intrinsic(f"{op}.{a.suffix}", a, [a, b])
        return self.emit(f"{op} {a}, {b.name}", bits, lane_count)

    def _emit_reduction(self, op: str, terms: list[Bundle], bits: int) -> Operand:
        parts = []
        for term in terms:
            part = self.emit_value(term, bits)
            if part.lanes > 1:
                part = self.call_intrinsic(
                    f"vector.reduce.{op}.{part.suffix}", Operand("", bits), [part]
                )
            parts.append(part)
        while len(parts) > 1:
            parts.append(self.emit(f"{op} {parts.pop(0)}, {parts.pop(0).name}", bits))
        return parts[0]

    def _emit_gather(self, bundle: Bundle, bits: int) -> Operand:
        """Assemble ``bundle`` with one shuffle per source vector, and one insertion per scalar."""
        lane_count = len(bundle)
        vector = Operand("poison", bits, lane_count)
        all_scalar = all(len(self._find_source_vector(node) or ()) <= 1 for node in bundle)
        if bits == 1 and all_scalar and len(set(bundle)) > 1:
            return self._emit_bit_mask(bundle)
        for group in group_by(
            range(lane_count), lambda i: id(self._find_source_vector(bundle[i]) or bundle[i])
        ):
            node, group_lanes = bundle[group[0]], set(group)
            source = self._find_source_vector(node) or (node,)
            is_loadable = node.op == "row" or self._is_in_state(node)
            if is_loadable and len({bundle[i] for i in group}) == 1:
                source = (node,)
            if len(source) == 1 and len(group) == 1:
                element = self.emit_value(source, bits)
                vector = self.emit(
                    f"insertelement {vector}, {element}, i32 {group[0]}", bits, lane_count
                )
                continue
            lane_by_node = {member: i for i, member in enumerate(source)}
            lane_indices = [
                lane_by_node[bundle[i]] if i in group_lanes else lane_by_node[node]
                for i in range(lane_count)
            ]
            part = self.resize(self.shuffle(self.emit_value(source), lane_indices), bits)
            if len(group) == lane_count:
                return part
            blend = make_constant_operand(
                [i + lane_count if i in group_lanes else i for i in range(lane_count)], 32
            )
            vector = self.emit(f"shufflevector {vector}, {part}, {blend}", bits, lane_count)
        return vector

    def _emit_bit_mask(self, bundle: Bundle) -> Operand:
        """Assemble a vector of single bits in an integer, which is faster than inserting lanes."""
        lane_count, word = len(bundle), make_constant_operand([0], len(bundle))
        for group in group_by(range(lane_count), bundle.__getitem__):
            bit, lane_mask = (
                self.emit_value((bundle[group[0]],), 1),
                sum(1 << lane for lane in group),
            )
            part = self.emit(
                f"select {bit}, i{lane_count} {lane_mask}, i{lane_count} 0", lane_count
            )
            word = self.emit(f"or {word}, {part.name}", lane_count)
        return self.emit(f"bitcast {word} to <{lane_count} x i1>", 1, lane_count)

    def _is_in_state(self, node: Node) -> bool:
        """Return whether ``node`` is a register whose current value can be loaded in place."""
        in_place = self.layout.in_place and node.op == "register"
        return in_place and self.plan.pack_position[node][0] not in self._overwritten_packs

    def _find_source_vector(self, node: Node) -> Bundle | None:
        """Return a stored or already emitted vector that contains ``node``, if any."""
        return self.plan.get_stored_vector(node) or self._vector_by_node.get(node)
