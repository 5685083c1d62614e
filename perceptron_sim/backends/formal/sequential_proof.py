"""Proofs that a module equals a circuit with registers, in every cycle from power-up."""

from collections import defaultdict
from dataclasses import replace

from perceptron_hdl import LOGIC
from perceptron_hdl.circuit import Circuit

from ...logic.aig import FALSE, TRUE, Literal
from ..verilog.fixed_module import FixedModule
from ..verilog.identifiers import to_identifier
from .abc_solver import Deadline
from .cell_netlist import FLIP_FLOP, CellNetlist, Net
from .circuit_specification import CircuitSpecification
from .combinational_proof import CombinationalProof
from .port_binding import drive_inputs, read_outputs
from .reset_model import ResetModel
from .time_frames import TimeFrames
from .transition_system import TransitionSystem
from .verify_result import VerifyResult
from .word_arithmetic import WordArithmetic, decode_input_code, extend_word

RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT = 256, 64
RESET_VARIABLE_COUNT = 5  # rst is the NOR of these, so that it is rare in random runs


def prove_sequential(
    netlist: CellNetlist, module: FixedModule, deadline: Deadline, resets: ResetModel
) -> VerifyResult:
    """Decide whether the outputs of ``netlist`` equal those of ``module`` in every cycle."""
    circuit = module.circuit
    circuit = replace(circuit.extract_cone(circuit.drivers), outputs=circuit.outputs)
    has_reset = _has_added_reset(netlist, module)
    properties = ["every output equals the model's in every cycle, from power-up"]
    assumptions = []
    if has_reset and resets.is_rst_asynchronous(netlist):
        properties.append("rst clears the state")
        assumptions.append("rst is asynchronous, so outputs are not compared while it is high")
    elif has_reset:
        properties.append("rst clears the state at the next clock edge, and has no other effect")
    proved = VerifyResult(
        result="proved",
        reason="by induction over clock cycles",
        properties=tuple(properties),
        assumptions=tuple(assumptions),
    )
    if _prove_by_register_correspondence(netlist, module, circuit, deadline):
        reason = "it has the model's registers, and the logic between them is the model's"
        return replace(proved, reason=reason)

    miter = _build_miter(netlist, module, circuit, deadline, resets)
    trace = miter.find_failing_trace(RANDOM_RUN_COUNT, RANDOM_CYCLE_COUNT)
    if trace is None:
        return proved
    last_cycle = trace[-1]
    output_name = next(
        name for index, (name, _) in enumerate(circuit.outputs) if last_cycle[f"mismatch {index}"]
    )
    ports = [*(["rst"] if has_reset else []), *module.inputs, *module.outputs]
    return VerifyResult(
        result="refuted",
        counterexample=[
            decode_input_code(last_cycle[f"input {index}"], input_format.code_range)
            for index, input_format in enumerate(circuit.input_formats)
        ],
        reason=f"in cycle {len(trace) - 1}, {output_name} is not what the model gives",
        trace=tuple({port: cycle[port] for port in ports} for cycle in trace),
    )


def _has_added_reset(netlist: CellNetlist, module: FixedModule) -> bool:
    """Return whether ``netlist`` has the optional ``rst`` that is not an input of the circuit."""
    return module.has_reset and "rst" in netlist.inputs


def _match_registers(netlist: CellNetlist, module: FixedModule, circuit: Circuit) -> list[Net]:
    """Guess each register's flip-flop from the outputs and wire names. "x" marks no match."""
    output_nets: dict[str, Net] = {}
    for port, mapping in module.outputs.items():
        driver_names = (circuit.drivers[index] for index in mapping.indices)
        output_nets.update(zip(driver_names, netlist.outputs[port], strict=False))
    flip_flops = {net for net, cell in netlist.drivers.items() if cell.kind == FLIP_FLOP}
    matches = []
    for register in circuit.registers:
        named_nets = [wire[0] for wire in netlist.wires.get(to_identifier(register.name), ())]
        candidates = (output_nets.get(register.name, "x"), *named_nets)
        matches.append(next((net for net in candidates if net in flip_flops), "x"))
    return matches


def _prove_by_register_correspondence(
    netlist: CellNetlist, module: FixedModule, circuit: Circuit, deadline: Deadline
) -> bool:
    """Return True if each register is a flip-flop that starts at 0 and has equivalent logic."""
    nets = _match_registers(netlist, module, circuit)
    all_start_at_zero = all(netlist.initial_values.get(net) == 0 for net in nets)
    is_bit_level = all(x_format == LOGIC for x_format in circuit.input_formats) and all(
        circuit.ranges[register.name] == LOGIC.code_range for register in circuit.registers
    )
    if not is_bit_level or len(set(nets)) < len(nets) or not all_start_at_zero:
        return False

    arithmetic = WordArithmetic()
    state: defaultdict[Net, Literal] = defaultdict(arithmetic.aig.add_variable)
    x = [[arithmetic.aig.add_variable()] for _ in circuit.inputs]

    def create_frames(reset: Literal) -> TimeFrames:
        frames = TimeFrames(netlist, arithmetic, deadline, state.__getitem__)
        drive_inputs(frames, module, x)
        if _has_added_reset(netlist, module):
            frames.drive_input("rst", [reset])
        return frames

    running = create_frames(FALSE)
    outputs = read_outputs(running, module)
    if _has_added_reset(netlist, module):
        resetting = create_frames(TRUE)
        clears_state = all(resetting.read_net(net, 1) == FALSE for net in nets)
        if not clears_state or read_outputs(resetting, module) != outputs:
            return False
    # Each register's output becomes a primary input, and its next value a primary output.
    drivers = (*circuit.drivers, *(register.inputs[0] for register in circuit.registers))
    transition_logic = Circuit(
        (*circuit.inputs, *(register.name for register in circuit.registers)),
        circuit.combinational_nodes,
        tuple((str(index), driver) for index, driver in enumerate(drivers)),
    )
    current_state = [[state[net]] for net in nets]
    next_state = [[running.read_net(net, 1)] for net in nets]
    proof = CombinationalProof(running, transition_logic, x + current_state, outputs + next_state)
    result = proof.check_by_enumeration() or proof.prove_by_algebra()
    return result is not None and result.result == "proved"


def _build_miter(
    netlist: CellNetlist,
    module: FixedModule,
    circuit: Circuit,
    deadline: Deadline,
    resets: ResetModel,
) -> TransitionSystem:
    """Drive ``netlist`` and ``circuit`` with the same inputs. A fault is any differing output."""
    system = TransitionSystem(WordArithmetic(), deadline)
    aig, frames = system.aig, system.add_netlist(netlist)

    def constrain_power_up(net: Net, literal: Literal) -> Literal:
        level = resets.power_up_inputs.get(net)
        return literal if level is None else aig.mux(system.started, literal, level)

    x = [aig.add_variables(input_format.width) for input_format in circuit.input_formats]
    observed = {}
    for port, mapping in module.inputs.items():
        nets = iter(netlist.inputs[port])
        for index in mapping.indices:
            x[index] = [constrain_power_up(next(nets), bit) for bit in x[index]]
        observed[port] = [bit for index in mapping.indices for bit in x[index]]
    drive_inputs(frames, module, x)
    is_checked, reset = system.started if resets.power_up_inputs else TRUE, FALSE
    if _has_added_reset(netlist, module):
        reset = system.arithmetic.reduce_or(aig.add_variables(RESET_VARIABLE_COUNT)) ^ 1
        reset = constrain_power_up(netlist.inputs["rst"][0], reset)
        observed["rst"] = [reset]
        frames.drive_input("rst", [reset])
        if resets.is_rst_asynchronous(netlist):
            is_checked = aig.and_(is_checked, reset ^ 1)

    specification = CircuitSpecification(system.arithmetic, circuit, x, deadline)
    state = {
        register: aig.add_variables(circuit.ranges[register.name].shape.width)
        for register in circuit.registers
    }
    for register, latches in state.items():
        specification.assign_word(register.name, latches)
    specification.build_all()
    for register, latches in state.items():
        next_value = extend_word(specification.get_word(register.inputs[0]), len(latches), True)
        for latch, bit in zip(latches, next_value, strict=True):
            system.latches[latch] = aig.and_(reset ^ 1, bit)

    outputs = read_outputs(frames, module)
    mismatches = [aig.and_(is_checked, bit) for bit in specification.build_mismatches(outputs)]
    observed |= {port: frames.read_output(port) for port in module.outputs}
    observed |= {f"input {index}": word for index, word in enumerate(x)}
    observed |= {f"mismatch {index}": [bit] for index, bit in enumerate(mismatches)}
    system.finalize(observed, system.arithmetic.reduce_or(mismatches))
    return system
