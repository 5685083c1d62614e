"""Proofs that a netlist implements a learning core."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from perceptron_hdl import Learner

from ...logic.aig import Literal
from .abc_solver import Deadline
from .cell_netlist import CellNetlist
from .datapath_extraction import Datapath, find_datapath
from .directed_simulation import simulate_directed_cases
from .learner_properties import COVERS, FAULTS, list_properties
from .monitored_core import MonitoredCore
from .port_binding import validate_ports
from .port_checks import build_miter, find_undocumented_path
from .transition_system import CycleValues, ends_in_fault, extract_failing_trace
from .verify_result import VerifyResult
from .word_arithmetic import decode_input_code

RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT = 1024, 60
INDUCTION_REASON = "by induction over clock cycles, under any stalls, resets and weight writes"
BOUNDED_REASON = (
    "for two steps in a row from any weights and samples, without stalls or resets. "
    "Longer runs were only simulated"
)
EQUIVALENCE_PROPERTY = "every output equals that of a fresh export in every cycle, for any inputs"


def prove_learner(
    netlist: CellNetlist,
    core: Learner,
    deadline: Deadline,
    *,
    reference: CellNetlist | None = None,
    assume_reset: bool = False,
) -> VerifyResult:
    """Decide whether ``netlist`` satisfies the properties of ``core`` in runs of any length.

    Random simulation finds most faults, and directed simulation those at extreme values. Then
    property-directed reachability (PDR) searches for an inductive invariant that excludes faults.

    Parameters
    ----------
    reference
        Also require equivalence to this netlist, which fixes the timing that the monitor of a
        pipelined or folded core leaves open.
    assume_reset
        Assume that ``rst`` is high in the first cycle.
    """
    if result := prove_compositionally(netlist, core, deadline, assume_reset=assume_reset):
        return result
    system = MonitoredCore(netlist, core, deadline, assume_reset=assume_reset)
    cycles = system.simulate_random_runs(RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT + 8 * core.beats)
    if ends_in_fault(cycles):
        return _report_fault(system, cycles)
    directed_cycles = simulate_directed_cases(system)
    if ends_in_fault(directed_cycles):
        return _report_fault(system, directed_cycles)
    if reference and (result := _check_equivalence(system, netlist, reference)):
        return result
    if failing_run := system.find_failing_run():
        return _report_fault(system, failing_run)
    result = _conclude_proof(system, netlist, cycles + directed_cycles)
    if reference and result.result == "proved":
        return replace(result, properties=(*result.properties, EQUIVALENCE_PROPERTY))
    return result


def prove_compositionally(
    netlist: CellNetlist, core: Learner, deadline: Deadline, *, assume_reset: bool = False
) -> VerifyResult | None:
    """Prove a parallel core of any size with its sums abstracted, or return None.

    A fault of the abstraction may be unreachable in the module, so it refutes nothing.
    """
    validate_ports(netlist, core)
    datapath = find_datapath(netlist, core, deadline) if core.kind == "parallel" else None
    if datapath is None:
        return None
    system = MonitoredCore(netlist, core, deadline, assume_reset=assume_reset, datapath=datapath)
    cycles = []
    for cycle in system.simulate(_generate_saturating_inputs(system, datapath), RANDOM_RUN_COUNT):
        cycles.append(cycle)
        if not _list_missed_covers(cycles):
            break
    if ends_in_fault(cycles) or system.find_failing_run():
        return None
    return _conclude_proof(system, netlist, cycles)


def check_bounded_steps(
    netlist: CellNetlist, core: Learner, deadline: Deadline
) -> VerifyResult | None:
    """Return None if two consecutive steps are correct for all weights and samples.

    With the control inputs fixed, bounded model checking handles wider words than PDR does.
    """
    system = MonitoredCore(netlist, core, deadline, scripted=True)
    failing_run = system.find_failing_run(system.monitor.script_cycle_count)
    return _report_fault(system, failing_run) if failing_run else None


def prove_bounded_steps(netlist: CellNetlist, core: Learner, deadline: Deadline) -> VerifyResult:
    """Return "partial" if random runs find no fault and :func:`check_bounded_steps` passes."""
    system = MonitoredCore(netlist, core, deadline)
    cycles = system.simulate_random_runs(RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT + 4 * core.period)
    if ends_in_fault(cycles):
        return _report_fault(system, cycles)
    return check_bounded_steps(netlist, core, deadline) or system.create_result(
        result="partial", reason=BOUNDED_REASON
    )


def _check_equivalence(
    system: MonitoredCore, netlist: CellNetlist, reference: CellNetlist
) -> VerifyResult | None:
    """Return a refutation, or None if ``netlist`` and ``reference`` are equivalent."""
    assume_reset = system.monitor.assume_reset
    miter = build_miter(netlist, reference, system.deadline, assume_reset=assume_reset)
    trace = miter.find_failing_trace(RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT + 8 * system.core.beats)
    if trace is None:
        return None
    port = next(port for port in reference.outputs if trace[-1][f"mismatch {port}"])
    return system.create_result(
        result="refuted",
        reason=f"in cycle {len(trace) - 1}, {port} differs from that of a fresh export",
        trace=tuple({name: cycle[name] for name in system.port_names} for cycle in trace),
    )


def _generate_saturating_inputs(
    system: MonitoredCore, datapath: Datapath
) -> Iterator[dict[Literal, int]]:
    """Generate random inputs with each weight at an end of its range and each sum within range."""
    rng, all_runs = Random(0), (1 << RANDOM_RUN_COUNT) - 1
    stimulus = system.generate_stimulus(
        lambda: rng.getrandbits(RANDOM_RUN_COUNT), RANDOM_CYCLE_COUNT
    )
    for inputs in stimulus:
        for *low_bits, sign_bit in datapath.weights:
            inputs |= dict.fromkeys(low_bits, inputs[sign_bit] ^ all_runs)
        for u in datapath.sums:
            signs = rng.getrandbits(RANDOM_RUN_COUNT)
            inputs |= {bit & ~1: signs ^ all_runs if bit & 1 else signs for bit in u[-3:]}
        yield inputs


def _list_missed_covers(cycles: list[CycleValues]) -> list[str]:
    return [event for event in COVERS.values() if not any(cycle[event][0] for cycle in cycles)]


def _conclude_proof(
    system: MonitoredCore, netlist: CellNetlist, cycles: list[CycleValues]
) -> VerifyResult:
    """Check the combinational paths and the covers of a module that has no reachable fault."""
    if path := find_undocumented_path(netlist, system.deadline):
        reason = f"it has an undocumented combinational path from {path[0]} to {path[1]}"
        return system.create_result(result="refuted", reason=reason)
    if missed := _list_missed_covers(cycles):
        reason = f"no run was found in which {missed[0]}, so the proof might be vacuous"
        return system.create_result(result="undecided", reason=reason)
    return system.create_result(
        result="proved",
        reason=INDUCTION_REASON,
        properties=list_properties(system.core),
        covers=tuple(COVERS.values()),
    )


def _report_fault(system: MonitoredCore, cycles: list[CycleValues]) -> VerifyResult:
    trace = extract_failing_trace(cycles)
    fault = next(name for name in FAULTS if trace[-1][name])
    if fault == "queue_overflow":
        return system.create_result(result="undecided", reason=FAULTS[fault])
    features = system.core.parameters.features
    input_format, sample = features.format, trace[-1]["sample"]
    codes = [
        decode_input_code(sample >> index * input_format.width, input_format.code_range)
        for index in range(len(features.inputs))
    ]
    return system.create_result(
        result="refuted",
        counterexample=codes,
        reason=f"in cycle {len(trace) - 1}, {FAULTS[fault]}",
        trace=tuple({name: cycle[name] for name in system.port_names} for cycle in trace),
    )
