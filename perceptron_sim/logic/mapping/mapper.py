"""The mapper's entry points and top-level search."""

from collections.abc import Iterator, Mapping

from perceptron_hdl.circuit import Circuit

from ...support.errors import CheckFailed
from ..aig import Aig
from ..truth_tables import TruthTable
from .aig_covering import cover_aig
from .circuit_naming import build_named_circuit
from .mapping_proof import prove_mapping
from .network_search import NetworkSearch
from .resubstitution import Resubstitution
from .threshold_network import ThresholdNetwork

DEFAULT_FAN_IN = 16
MAX_GATES = 50_000


def map_logic(source: Aig, *, fan_in: int | None = None, objective: str = "neurons") -> Circuit:
    """Map combinational logic to neurons, and prove the result equivalent to it.

    A neuron that drives an output has the output's name. The others are ``h1``, ``h2``, …

    Parameters
    ----------
    source
        The logic, with at most ``MAX_GATES`` gates.
    fan_in
        The maximum number of inputs per neuron. The default is 16.
    objective
        What to minimise first: ``"neurons"`` or ``"depth"``.
    """
    if objective not in ("neurons", "depth"):
        raise ValueError(f"`objective` must be 'neurons' or 'depth'; got {objective!r}")
    fan_in = DEFAULT_FAN_IN if fan_in is None else fan_in
    if fan_in < 2:
        raise ValueError(f"`fan_in` must be at least 2; got {fan_in}")
    if len(source.gates) > MAX_GATES:
        raise ValueError(
            f"this logic has {len(source.gates):,} two-input gates, and the limit is "
            f"{MAX_GATES:,}; split it into smaller circuits"
        )
    for network in _generate_candidates(source, fan_in, objective):
        circuit = build_named_circuit(network, source)
        if prove_mapping(circuit, source):
            return circuit
    raise CheckFailed("no network could be proved equal to this logic; split it into smaller parts")


def map_tables(
    tables: Mapping[str, TruthTable], *, fan_in: int | None = None, objective: str = "neurons"
) -> Circuit:
    """Map ``tables``, one per output name, which may have don't-cares.

    ``fan_in`` and ``objective`` are as in :func:`map_logic`.
    """
    source = Aig(name for table in tables.values() for name in table.names)
    for name, table in tables.items():
        inputs = [source.inputs[input_name] for input_name in table.names]
        source.outputs[name] = source.add_truth_table(inputs, table.values)
        source.cares[name] = source.add_truth_table(inputs, table.cares)
    return map_logic(source, fan_in=fan_in, objective=objective)


def _generate_candidates(source: Aig, fan_in: int, objective: str) -> Iterator[ThresholdNetwork]:
    """Yield the best networks found, then a fallback that is closer to ``source`` for the proof."""
    search = NetworkSearch(source, fan_in)
    smallest = search.minimize_neurons()
    if objective == "depth":
        yield search.minimize_depth(smallest)
    yield smallest
    network, _ = cover_aig(source, min(fan_in, 3))
    Resubstitution(network, fan_in, effort=0).remove_until_stable()
    yield network
