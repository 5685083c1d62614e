"""A core wrapped for a bus, and the files that ``export`` writes for it."""

from dataclasses import dataclass

from perceptron_hdl import Core
from perceptron_hdl.bus import BUSES, BusLearner

from ...data.input_encoding import Encoding
from ...model.learner_setup import LearnerSetup
from ..verilog.verilog_module import CompanionFiles, VerilogModule
from .bus_header import render_bus_header, render_code_notes
from .bus_testbench import render_bus_testbench
from .c_driver import render_c_driver
from .register_map import render_register_map


@dataclass(frozen=True)
class BusModule(VerilogModule):
    """A bus wrapper to export. ``notes`` holds the header lines that the driver repeats."""

    component: BusLearner
    notes: str

    @property
    def description(self) -> str:
        return f"{super().description}, on {self.component.title}"

    def render_testbench(self) -> tuple[str, str]:
        return render_bus_testbench(self.component, self.name)

    def render_software_files(self) -> CompanionFiles:
        """Render the C driver and the register map."""
        name, wrapper = self.name, self.component
        parameters, registers = wrapper.core.parameters, wrapper.registers
        return {
            "driver": (".h", render_c_driver(name, parameters, registers, self.notes)),
            "register_map": ("_registers.md", render_register_map(name, parameters, registers)),
        }


def build_bus_module(
    name: str, bus: str, core: Core, setup: LearnerSetup, encoding: Encoding
) -> BusModule:
    """Wrap ``core``, which needs a margin port, as module ``name`` on the protocol ``bus``."""
    if bus not in BUSES:
        raise ValueError(f"`bus` must be {' or '.join(BUSES)}; got {bus!r}")
    wrapper = BUSES[bus](core)
    header = render_bus_header(name, wrapper, setup, encoding)
    return BusModule(name, wrapper, header, render_code_notes(setup, encoding))
