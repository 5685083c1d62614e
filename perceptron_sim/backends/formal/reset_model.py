"""A module's asynchronous reset inputs, and the assumption about reset at power-up."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...logic.aig import TRUE, Literal
from ...support.text_formatting import escape_unprintable
from .abc_solver import Deadline
from .cell_netlist import FLIP_FLOP, CellNetlist, Net
from .time_frames import TimeFrames
from .word_arithmetic import WordArithmetic


@dataclass(frozen=True)
class ResetModel:
    """How a module is reset. Both mappings give the active level of an input net.

    Attributes
    ----------
    asynchronous_inputs
        The inputs that reset some register asynchronously.
    power_up_inputs
        The inputs that are assumed to be active in the first cycle, which is then not checked.
    """

    asynchronous_inputs: Mapping[Net, int] = field(default_factory=dict)
    power_up_inputs: Mapping[Net, int] = field(default_factory=dict)

    def is_rst_asynchronous(self, netlist: CellNetlist) -> bool:
        return any(net in self.asynchronous_inputs for net in netlist.inputs.get("rst", ()))

    def describe_power_up(self, netlist: CellNetlist) -> tuple[str, ...]:
        """Return one assumption for each of the ``power_up_inputs``."""
        return tuple(
            f"{escape_unprintable(port if len(nets) == 1 else f'bit {index} of {port}')} is "
            f"{self.power_up_inputs[net]} in the first cycle, whose outputs are not compared"
            for port, nets in netlist.inputs.items()
            for index, net in enumerate(nets)
            if net in self.power_up_inputs
        )


def infer_reset_model(
    netlist: CellNetlist, deadline: Deadline, assume_reset: bool | None = None
) -> ResetModel:
    """Find the reset inputs of ``netlist``.

    ``assume_reset`` says whether the module is reset in its first cycle. None assumes so if an
    asynchronously reset register has no initial value, which is the idiom for a power-on reset.
    """
    asynchronous_inputs = _find_asynchronous_inputs(netlist, deadline)
    if assume_reset is None:
        assume_reset = bool(netlist.asynchronous_resets.keys() - netlist.initial_values.keys())
    elif assume_reset and not asynchronous_inputs and "rst" not in netlist.inputs:
        raise ValueError(
            "`assume_reset` requires an input rst or an asynchronous reset, "
            f"and module {netlist.module} has neither"
        )
    power_up_inputs = dict.fromkeys(netlist.inputs.get("rst", ()), 1) | asynchronous_inputs
    return ResetModel(asynchronous_inputs, power_up_inputs if assume_reset else {})


def count_uninitialized_registers(netlist: CellNetlist) -> int:
    """Count the flip-flops that are read, but have no initial value."""
    cell_inputs = (nets for cell in netlist.drivers.values() for nets in cell.inputs.values())
    read_nets = set[Net]().union(*netlist.outputs.values(), *cell_inputs)
    return sum(
        netlist.drivers[net].kind == FLIP_FLOP
        for net in read_nets & netlist.drivers.keys() - netlist.initial_values.keys()
    )


def _find_asynchronous_inputs(netlist: CellNetlist, deadline: Deadline) -> dict[Net, int]:
    """Return the active level of each input that drives an asynchronous reset.

    A reset from any other logic is refused. It can pulse between clock edges, which a model with
    one value per cycle cannot represent.
    """
    if not netlist.asynchronous_resets:
        return {}
    arithmetic = WordArithmetic()
    aig = arithmetic.aig
    frames = TimeFrames(netlist, arithmetic, deadline, lambda _: aig.add_variable())
    input_nets: dict[Literal, Net] = {}
    for port, nets in netlist.inputs.items():
        if port != "clk":
            word = aig.add_variables(len(nets))
            frames.drive_input(port, word)
            input_nets.update(zip(word, nets, strict=True))

    active_levels: dict[Net, int] = {}
    for reset_net, active_level in netlist.asynchronous_resets.values():
        literal = frames.read_net(reset_net, 0)
        if literal & ~1 in input_nets:
            active_levels[input_nets[literal & ~1]] = active_level ^ (literal & 1)
        elif literal > TRUE:
            names = (name for name, wires in netlist.wires.items() if [reset_net] in wires)
            name = escape_unprintable(next((name for name in names if "$" not in name), "signal"))
            raise ValueError(
                f"in module {netlist.module}, the asynchronous reset {name} comes from internal "
                "logic; drive it directly from an input, or make it synchronous"
            )
    return active_levels
