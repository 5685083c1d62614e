"""Selects the proof for a component, and runs it under a timeout."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perceptron_hdl import BackpropParameters, Learner

from ...support import external_tools
from ...support.text_formatting import format_count
from ..verilog.fixed_module import FixedModule, get_pin_names
from .abc_solver import Deadline
from .cell_netlist import CellNetlist, read_component, read_netlist
from .feedforward_proof import FeedforwardProof
from .learner_proof import check_bounded_steps, prove_bounded_steps, prove_learner
from .port_binding import validate_ports
from .reduced_cores import (
    get_configuration,
    reduce_backprop_core,
    reduce_for_bounded_check,
    reduce_for_induction,
)
from .reset_model import count_uninitialized_registers, infer_reset_model
from .sequential_proof import prove_sequential
from .verify_result import VerifyResult

log = logging.getLogger(__name__)


def prove_component(
    component: FixedModule | Learner,
    verilog: Path | None,
    name: str | None,
    timeout_seconds: float,
    *,
    source_paths: Sequence[Path] = (),
    assume_reset: bool | None = None,
) -> VerifyResult:
    """Check module ``name`` of the file ``verilog``, or a fresh export, against ``component``."""
    external_tools.prepare_yosys()
    deadline = Deadline(timeout_seconds)
    try:
        if verilog is not None:
            netlist = read_netlist(verilog, deadline, name, source_paths)
        elif isinstance(component, Learner) and component.kind != "parallel":
            return _prove_reduced_cores(component, str(name), deadline)
        else:
            netlist = read_component(component, deadline, str(name))
        return prove_netlist(netlist, component, deadline, assume_reset=assume_reset)
    except TimeoutError:
        reason = f"there was no verdict within {timeout_seconds:g} s; raise --time-limit"
        if isinstance(component, Learner) and component.kind != "parallel" and verilog is not None:
            reason += f", or drop --verilog: only a very small {component.kind} core can be proved"
        return VerifyResult(result="undecided", reason=reason)


def prove_netlist(
    netlist: CellNetlist,
    component: FixedModule | Learner,
    deadline: Deadline,
    *,
    assume_reset: bool | None = None,
) -> VerifyResult:
    """Check ``netlist`` against ``component``. :func:`infer_reset_model` has ``assume_reset``."""
    validate_ports(netlist, component)
    resets = infer_reset_model(netlist, deadline, assume_reset)
    assume_reset = bool(resets.power_up_inputs)
    uninitialized_count = 0 if assume_reset else count_uninitialized_registers(netlist)
    if isinstance(component, Learner):
        reference = None if component.kind == "parallel" else read_component(component, deadline)
        if reference:  # the read registers of its memories need no initial value
            uninitialized_count -= count_uninitialized_registers(reference)
        result = prove_learner(
            netlist, component, deadline, reference=reference, assume_reset=assume_reset
        )
    else:
        if component.circuit.registers:
            result = prove_sequential(netlist, component, deadline, resets)
        else:
            result = FeedforwardProof(netlist, component, deadline, resets).compute_verdict()
        inputs = tuple(get_pin_names(component.inputs)) if result.counterexample else ()
        result = replace(result, module=netlist.module, inputs=inputs)
    if result.result == "proved":
        return replace(result, assumptions=resets.describe_power_up(netlist) + result.assumptions)
    return _add_power_up_hint(result, netlist, uninitialized_count)


def _add_power_up_hint(
    result: VerifyResult, netlist: CellNetlist, register_count: int
) -> VerifyResult:
    """Mention ``register_count`` uninitialized flip-flops if the trace fails before any reset."""
    was_reset = any(cycle.get("rst") for cycle in result.trace[:-1])
    if not result.trace or was_reset or register_count <= 0:
        return result
    hint = f"There is no initial value for {format_count(register_count, 'flip-flop')}"
    if "rst" in netlist.inputs:
        hint += "; give --assume-reset if the module is always reset first"
    return replace(result, reason=f"{result.reason}. {hint}")


def _prove_reduced_cores(core: Learner, name: str, deadline: Deadline) -> VerifyResult:
    """Check two small cores of the kind of ``core``: one by induction and one for two steps."""
    log.info("Proving small %s cores.", core.kind)
    if isinstance(core.parameters, BackpropParameters):  # too many states for induction
        small_core = reduce_backprop_core(core)
        netlist = read_component(small_core, deadline, name)
        return replace(prove_bounded_steps(netlist, small_core, deadline), reduced=True)
    induction_core, bounded_core = reduce_for_induction(core), reduce_for_bounded_check(core)
    checked_core = bounded_core
    result = check_bounded_steps(
        read_component(checked_core, deadline, name), checked_core, deadline
    )
    if result is None:
        checked_core = induction_core
        result = prove_learner(read_component(checked_core, deadline, name), checked_core, deadline)
        result = replace(result, step_parameters=get_configuration(bounded_core))
    if (checked_core.parameters, checked_core.lanes) == (core.parameters, core.lanes):
        return result
    verdict = "partial" if result.result == "proved" else result.result
    return replace(result, result=verdict, reduced=True)
