"""Liveness analysis: finds registers whose next value is unobservable, as in an empty pipeline."""

from .expression_graph import Node, sort_topologically
from .known_bits import KnownBits, KnownBitsAnalysis
from .machine_ir import Machine

LOOKAHEAD_CYCLES = 8  # every register is assumed live after this many cycles


def find_dead_registers(
    machine: Machine, known: KnownBitsAnalysis, control: list[Node]
) -> set[Node]:
    """Return the registers whose update can be skipped in this cycle, for any future inputs.

    The bits in ``known`` are propagated forward through the ``control`` registers. Liveness is then
    propagated backward from the taps, the memory writes and the bench's state, through only the
    selected operand of each multiplexer whose condition is known.
    """
    next_values = {register.current: register.next for register in machine.registers}
    analyses = [known]
    for _ in range(LOOKAHEAD_CYCLES):
        bits: dict[Node, KnownBits] = {
            current: analyses[-1].get_known_bits(next_values[current]) for current in control
        }
        analyses.append(KnownBitsAnalysis(bits))

    # A feed is loaded even if its value is unused, so its index must always stay in bounds.
    indices = [
        node.args[0] for node in sort_topologically(machine.get_roots()) if node.op == "feed"
    ]
    observed = _find_read_registers(
        [node for node in machine.state if node.op != "row"], KnownBitsAnalysis({})
    )
    live = set(next_values)
    for analysis in reversed(analyses[1:]):
        roots = [machine.stop, *observed, *indices, *map(next_values.__getitem__, live)]
        roots += [node for column in machine.columns for write in column.writes for node in write]
        for condition, values in machine.taps:
            if analysis.get_constant(condition) != 0:
                roots += [condition, *values]
        live = _find_read_registers(roots, analysis)
    return set(next_values) - live - set(control)


def _find_read_registers(roots: list[Node], known: KnownBitsAnalysis) -> set[Node]:
    visited: set[Node] = set()
    while roots:
        node = known.resolve_selects(roots.pop())
        if node not in visited and not (node.bits == 1 and known.get_constant(node) is not None):
            visited.add(node)
            roots += node.args
    return {node for node in visited if node.op == "register"}
