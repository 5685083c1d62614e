"""Checks on a learner's ports that need no monitor: combinational paths and equivalence."""

from ...logic.aig import TRUE
from ...logic.cones import Cone
from .abc_solver import Deadline
from .cell_netlist import CellNetlist
from .learner_properties import COMBINATIONAL_PATHS
from .time_frames import TimeFrames
from .transition_system import TransitionSystem
from .word_arithmetic import WordArithmetic

RARE_INPUTS = {"rst": 6, "weight_valid": 3}
"""Each of these is the AND of so many free variables, so that it is rare in random runs."""


def find_undocumented_path(netlist: CellNetlist, deadline: Deadline) -> tuple[str, str] | None:
    """Return an input and an output that a path outside ``COMBINATIONAL_PATHS`` connects."""
    arithmetic = WordArithmetic()
    aig = arithmetic.aig
    frames = TimeFrames(netlist, arithmetic, deadline, lambda _: aig.add_variable())
    inputs = {port: aig.add_variables(len(nets)) for port, nets in netlist.inputs.items()}
    for port, word in inputs.items():
        frames.drive_input(port, word)
    for output in netlist.outputs:
        support = set(Cone(aig, frames.read_output(output)).variables)
        for port, word in inputs.items():
            if port not in COMBINATIONAL_PATHS.get(output, ()) and not support.isdisjoint(word):
                return port, output
    return None


def build_miter(
    netlist: CellNetlist, reference: CellNetlist, deadline: Deadline, *, assume_reset: bool
) -> TransitionSystem:
    """Drive both netlists with the same unconstrained inputs. A fault is any differing output.

    The system observes the ports of ``netlist``, and ``"mismatch PORT"`` for each output.
    """
    system = TransitionSystem(WordArithmetic(), deadline)
    aig, arithmetic = system.aig, system.arithmetic
    actual, expected = system.add_netlist(netlist), system.add_netlist(reference)
    is_checked = system.started if assume_reset else TRUE
    observed = {
        port: [aig.and_all(aig.add_variables(RARE_INPUTS.get(port, 1))) for _ in nets]
        for port, nets in reference.inputs.items()
        if port != "clk"
    }
    observed["rst"] = [aig.or_(observed["rst"][0], is_checked ^ 1)]
    for port, word in observed.items():
        actual.drive_input(port, word)
        expected.drive_input(port, word)
    mismatches = []
    for port in reference.outputs:
        observed[port] = actual.read_output(port)
        differs = arithmetic.compare_not_equal(observed[port], expected.read_output(port), False)
        mismatches.append(aig.and_(is_checked, differs))
        observed[f"mismatch {port}"] = mismatches[-1:]
    system.finalize(observed, arithmetic.reduce_or(mismatches))
    return system
