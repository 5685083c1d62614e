"""Groups isomorphic registers, memory columns and reduction terms into SIMD vectors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from ...support.graph_traversal import StackSafeCache
from .expression_graph import Node, sort_topologically
from .machine_ir import Machine, MemoryColumn, Register

type Bundle = tuple[Node, ...]  # a node for each lane of a vector, or one node for a scalar

MIN_LANES, MAX_LANES = 4, 64
MAX_REFINEMENT_ITERATIONS = 64
MIN_DEDICATED_LANES = 8
MIN_PADDED_OCCUPANCY = 5 / 8  # the fraction of lanes that a padded vector must use
MAX_PADDING_LANES = 12


def group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _split_by_owner[T](groups: list[list[T]], get_owner: Callable[[T], Hashable]) -> list[list[T]]:
    """Split from ``groups`` the items of each owner that has ``MIN_DEDICATED_LANES`` or more.

    Instances of one module then have matching vectors, whose lanes align without shuffles.
    """
    parts = []
    for group in groups:
        owned_groups = group_by(group, get_owner)
        minor_owners = {
            get_owner(owned[0]) for owned in owned_groups if len(owned) < MIN_DEDICATED_LANES
        }
        parts += [owned for owned in owned_groups if get_owner(owned[0]) not in minor_owners]
        parts.append([item for item in group if get_owner(item) in minor_owners])
    return parts


def _split_into_vectors[T](
    groups: list[list[T]], get_bits: Callable[[T], int], *, pad: bool = False
) -> list[list[T]]:
    """Split ``groups`` into vectors and single items.

    Each vector's length is a power of two, because LLVM 22 miscompiles other lengths for AVX-512.
    With ``pad``, a group that nearly fills a vector is padded by repeating its last item.
    """
    parts = []
    for group in groups:
        while len(group) >= MIN_LANES and get_bits(group[0]) <= 64:
            size = min(1 << len(group).bit_length() - 1, MAX_LANES)
            min_padded_count = max(2 * size * MIN_PADDED_OCCUPANCY, 2 * size - MAX_PADDING_LANES)
            if pad and size < MAX_LANES and len(group) >= min_padded_count:
                size *= 2
                group = group + group[-1:] * (size - len(group))
            parts.append(group[:size])
            group = group[size:]
        parts += [[item] for item in group]
    return parts


class VectorizationPlan:
    """Assigns storage to vectors. Nodes with structurally equal expressions share a color.

    Attributes
    ----------
    packs
        The registers of each vector. A scalar register is a pack of one.
    pack_position
        The pack index and the lane of each register node.
    stripes
        The memory columns of each vector, whose rows are stored interleaved.
    """

    def __init__(self, machine: Machine) -> None:
        roots = [*machine.get_roots(), *(register.current for register in machine.registers)]
        self._order = sort_topologically(roots)
        self._use_counts = Counter([*roots, *(arg for node in self._order for arg in node.args)])

        # Partition refinement: a register's color depends on its next value's, which depends on
        # other registers' colors. A shift register would need one iteration per stage. Colors are
        # only a heuristic, so the iteration count is capped.
        register_classes = dict.fromkeys((register.current for register in machine.registers), 0)
        for _ in range(MAX_REFINEMENT_ITERATIONS):
            self._assign_colors(register_classes)
            groups = group_by(
                machine.registers,
                lambda register: (self._colors[register.current], self._colors[register.next]),
            )
            if len(groups) == len(set(register_classes.values())):
                break
            register_classes = {
                register.current: class_index
                for class_index, group in enumerate(groups)
                for register in group
            }
        self._assign_colors(register_classes)

        groups = _split_by_owner(groups, lambda register: register.module)
        self.packs: list[list[Register]] = _split_into_vectors(
            groups, lambda register: register.current.bits, pad=True
        )
        self.pack_position = {
            register.current: (pack_index, lane)
            for pack_index, pack in enumerate(self.packs)
            for lane, register in enumerate(pack)
        }
        column_groups = group_by(
            sorted(machine.columns, key=lambda column: (column.memory, column.start)),
            lambda column: (
                len(column.init),
                column.bits,
                *((address, self._colors[data]) for address, data in column.writes),
            ),
        )
        column_groups = _split_by_owner(column_groups, lambda column: column.memory)
        self.stripes: list[list[MemoryColumn]] = _split_into_vectors(
            column_groups, lambda column: column.bits, pad=True
        )
        self._vector_by_node = {
            node: vector for vector in self._iter_stored_vectors() for node in vector
        }
        self.is_vectorizable = StackSafeCache(self._check_vectorizable).__getitem__

    def get_pack_nodes(self, pack: int) -> Bundle:
        return tuple(register.current for register in self.packs[pack])

    def _iter_stored_vectors(self) -> Iterator[Bundle]:
        """Yield each pack, and each stripe row whose columns are all read."""
        yield from map(self.get_pack_nodes, range(len(self.packs)))
        reads: dict[MemoryColumn, dict[Node, Node]] = defaultdict(dict)
        for node in self._order:
            if node.op == "row":
                reads[node.detail][node.args[0]] = node
        for stripe in self.stripes:
            for address in reads[stripe[0]]:
                if all(address in reads[column] for column in stripe):
                    yield tuple(reads[column][address] for column in stripe)

    def _assign_colors(self, register_classes: dict[Node, int]) -> None:
        self._colors: dict[Node, int] = {}
        color_by_signature: dict[Hashable, int] = {}
        for node in self._order:
            detail = node.detail if node.op == "wrap" else register_classes.get(node)
            args = () if node.op == "slt" else node.args  # see `_is_comparison_mask`
            signature = (node.op, node.bits, detail, *(self._colors[arg] for arg in args))
            self._colors[node] = color_by_signature.setdefault(
                node.op == "const" or signature, len(color_by_signature)
            )

    def collect_reduction_terms(self, node: Node) -> list[Bundle]:
        """Return the leaves of the add or OR tree at ``node``, with isomorphic leaves bundled."""
        leaves, pending = [], list(node.args)
        while pending:
            term = pending.pop()
            if term.op == node.op and self._use_counts[term] == 1:
                pending += term.args
            else:
                leaves.append(term)
        leaf_groups = group_by(leaves[::-1], self._colors.get)
        groups = _split_into_vectors(leaf_groups, lambda leaf: leaf.bits, pad=node.op == "or")
        bundles: list[Bundle] = []
        for group in map(tuple, groups):
            bundles += (
                [group]
                if self.is_vectorizable(group)
                else [(leaf,) for leaf in dict.fromkeys(group)]
            )
        return bundles

    def is_vector_reduction(self, node: Node) -> bool:
        """Return whether ``node`` is an add or OR tree wide enough to reduce as a vector."""
        return (
            node.op in ("add", "or")
            and max(map(len, self.collect_reduction_terms(node))) >= MIN_DEDICATED_LANES
        )

    def is_isomorphic(self, bundle: Bundle) -> bool:
        """Return whether one vector instruction can compute all nodes of ``bundle``."""
        operations = {(node.op, node.op == "wrap" and node.detail) for node in bundle}
        is_storage = bundle[0].op in ("register", "feed", "row")
        fits = all(node.bits <= 64 for node in bundle)
        return (
            len(operations) == 1
            and not is_storage
            and fits
            and not self._is_comparison_mask(bundle)
        )

    def _is_comparison_mask(self, bundle: Bundle) -> bool:
        """Return whether ``bundle`` consists of comparisons with differently colored operands.

        Their result bits are cheap to gather, so a comparison's color excludes its operands.
        """
        if any(node.op != "slt" for node in bundle):
            return False
        return len({tuple(map(self._colors.get, node.args)) for node in bundle}) > 1

    def _check_vectorizable(self, bundle: Bundle) -> bool:
        """Return whether ``bundle`` can be computed without inserting lanes one by one."""
        if len(set(bundle)) == 1:
            return True
        if self.is_isomorphic(bundle):
            return all(map(self.is_vectorizable, zip(*(node.args for node in bundle), strict=True)))
        stored = self.get_stored_vector(bundle[0])
        share_storage = stored is not None and all(
            self.get_stored_vector(node) is stored for node in bundle
        )
        return share_storage or is_contiguous_feed(bundle) or self._is_comparison_mask(bundle)

    def get_stored_vector(self, node: Node) -> Bundle | None:
        """Return the pack or the stripe row that stores ``node``, if any."""
        return self._vector_by_node.get(node)


def is_contiguous_feed(bundle: Bundle) -> bool:
    """Return whether the nodes of ``bundle`` read consecutive values in one row of a feed."""
    first = bundle[0]
    if first.op != "feed":
        return False
    feed, byte, size, signed = first.detail
    return (len(bundle) == 1 or size in (1, 2, 4)) and all(
        node.args == first.args and node.detail == (feed, byte + lane * size, size, signed)
        for lane, node in enumerate(bundle)
    )
