"""Finds register updates that are worth skipping with a branch while their clock enable is low.

Hardware computes every next value and then selects. A CPU is faster if it skips a discarded
computation, provided that the computation costs more than the branch.
"""

from collections import defaultdict
from collections.abc import Iterable

from ...support.graph_traversal import StackSafeCache, traverse_postorder
from .expression_graph import Node
from .llvm_expressions import LlvmExpressionWriter

MIN_BRANCH_OPERATIONS = 6
MAX_BRANCH_NESTING = 16


def group_packs_by_enable(
    writer: LlvmExpressionWriter, packs: list[int], active_enables: frozenset[Node]
) -> tuple[list[tuple[Node, list[int]]], list[int]]:
    """Return the enables to branch on, each with its packs, and the remaining ``packs``.

    ``active_enables`` are known to be high, and are not tested again.
    """
    if len(active_enables) >= MAX_BRANCH_NESTING:
        return [], list(packs)
    registers = writer.plan.packs
    guarded = defaultdict(list)
    for pack in packs:
        first, *others = (
            _find_enables(writer.known.resolve_selects(register.next), register.current)
            for register in registers[pack]
        )
        for enable in first:
            is_undecided = (
                enable not in active_enables and writer.known.get_constant(enable) is None
            )
            if is_undecided and all(enable in other for other in others):
                guarded[enable].append(pack)

    branches, unguarded = [], dict.fromkeys(packs)
    for enable, members in sorted(guarded.items(), key=lambda item: -len(item[1])):
        members = [pack for pack in members if pack in unguarded]
        if (
            _count_operations(writer, [registers[pack][0].next for pack in members], enable)
            >= MIN_BRANCH_OPERATIONS
        ):
            branches.append((enable, members))
            for pack in members:
                del unguarded[pack]
    return branches, list(unguarded)


def _find_enables(node: Node, current: Node) -> dict[Node, None]:
    """Return, as an ordered set, the conditions that each force ``node == current`` when low."""

    def compute_enables(node: Node) -> dict[Node, None]:
        if node.op != "select":
            return {}
        condition, new, old = node.args
        required = _collect_conjuncts(condition) | enables[new]
        if old is current:
            return required
        return {enable: None for enable in enables[old] if enable in required or new is current}

    enables = StackSafeCache(compute_enables)
    return enables[node]


def _collect_conjuncts(condition: Node) -> dict[Node, None]:
    """Return, as an ordered set, ``condition`` and all operands of its tree of single-bit ANDs."""
    conjuncts, stack = dict[Node, None](), [condition]
    while stack:
        if (node := stack.pop()) not in conjuncts:
            conjuncts[node] = None
            if node.op == "and" and all(arg.bits == 1 for arg in node.args):
                stack += reversed(node.args)
    return conjuncts


def _count_operations(writer: LlvmExpressionWriter, roots: list[Node], enable: Node) -> int:
    """Return the number of operations that ``roots`` require in addition to those of ``enable``."""

    def filter_pending(nodes: Iterable[Node]) -> list[Node]:
        resolved = map(writer.known.resolve_selects, nodes)
        return [node for node in resolved if node.args and not writer.is_available(node)]

    def collect_operations(nodes: list[Node]) -> set[Node]:
        return {*traverse_postorder(filter_pending(nodes), lambda node: filter_pending(node.args))}

    return len(collect_operations(roots) - collect_operations([enable]))
