"""Equivalent structures of an and-inverter graph, which are the starting points of the mapper."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from ..aig import Aig
from ..cones import Cone
from .bdd import BddLimitError, BddManager

if TYPE_CHECKING:
    from aigverse.networks import Aig as Graph

_MAX_BDD_STEPS = 150_000
# Below this range, loading the rewriting library takes longer than the whole search. Above it,
# or above the depth limit, rewriting is too slow.
_REWRITE_GATE_RANGE = range(40, 20_000)
_MAX_REWRITE_DEPTH = 600
_MAX_BALANCE_GATES = 2_500  # balancing is slow


def generate_structures(source: Aig) -> Iterator[Aig]:
    """Yield ``source``, its BDD structure if that is small, and its aigverse rewrites."""
    yield source
    smallest = source
    with suppress(BddLimitError):
        diagram = _rebuild_from_bdds(source)
        if len(diagram.gates) <= 3 * len(source.gates) + 20:
            yield diagram
            smallest = min(source, diagram, key=len)

    if (
        len(smallest.gates) not in _REWRITE_GATE_RANGE
        or _compute_depth(smallest) > _MAX_REWRITE_DEPTH
    ):
        return
    from aigverse import algorithms

    resubstitute, balance = algorithms.aig_resubstitution, algorithms.balancing
    area_passes = (
        resubstitute,
        algorithms.aig_cut_rewriting,
        algorithms.sop_refactoring,
        resubstitute,
    )
    graph = to_aigverse(smallest, list(smallest.outputs.values()))
    for steps in area_passes, (balance, *area_passes):
        for step in steps:
            graph = algorithms.cleanup_dangling(step(graph) or graph)
        yield from_aigverse(graph, source)
        if graph.num_gates > _MAX_BALANCE_GATES:
            return


def _rebuild_from_bdds(source: Aig) -> Aig:
    """Rebuild ``source`` from BDDs: adders become ripple-carry, parities and comparisons chains."""
    names = sorted(source.outputs, key=_compute_support_sizes(source).__getitem__)
    signals = [x for name in names for x in (source.outputs[name], source.cares.get(name, 1))]
    manager = BddManager(source, signals, _MAX_BDD_STEPS)
    manager.roots = list(
        map(manager.restrict_to_care_set, manager.roots[::2], manager.roots[1::2], strict=True)
    )
    manager.sift_variables()
    aig = Aig(source.inputs)
    output_literals = dict(zip(names, manager.build_multiplexers(aig, manager.roots), strict=True))
    aig.outputs = {name: output_literals[name] for name in source.outputs}
    return aig


def _compute_support_sizes(aig: Aig) -> dict[str, int]:
    """Return the size of each output's structural support."""
    supports = {0: 0} | {x >> 1: 1 << index for index, x in enumerate(aig.inputs.values())}
    for node, (a, b) in aig.gates.items():
        supports[node] = supports[a >> 1] | supports[b >> 1]
    return {name: supports[x >> 1].bit_count() for name, x in aig.outputs.items()}


def _compute_depth(aig: Aig) -> int:
    depths: dict[int, int] = {}
    for node, literals in aig.gates.items():
        depths[node] = 1 + max(depths.get(x >> 1, 0) for x in literals)
    return max(depths.values())


def to_aigverse(aig: Aig, outputs: list[int]) -> Graph:
    """Convert the cone of ``outputs`` in ``aig`` to an aigverse graph."""
    from aigverse.networks import Aig as Graph

    graph = Graph()
    nodes = {0: graph.get_constant(False)}
    nodes |= {x >> 1: graph.create_pi() for x in aig.inputs.values()}
    for gate, *fanins in Cone(aig, outputs).gates:
        nodes[gate >> 1] = graph.create_and(*(nodes[x >> 1] ^ bool(x & 1) for x in fanins))
    for x in outputs:
        graph.create_po(nodes[x >> 1] ^ bool(x & 1))
    return graph


def from_aigverse(graph: Graph, template: Aig) -> Aig:
    """Convert ``graph`` to an AIG with the port names of ``template``."""
    aig = Aig(template.inputs)
    nodes = {0: 0} | dict(zip(graph.pis(), aig.inputs.values(), strict=True))
    for node in graph.gates():
        nodes[node] = aig.and_(*(nodes[x.index] ^ x.complement for x in graph.fanins(node)))
    outputs = (nodes[x.index] ^ x.complement for x in graph.pos())
    aig.outputs = dict(zip(template.outputs, outputs, strict=True))
    return aig
