"""A component with its module name and header, and the functions that write its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from amaranth.lib.wiring import Component

from ...support.output_files import OutputTransaction
from ...support.result_repr import add_repr_methods
from .fixed_module import FixedModule
from .project_files import render_constraints, render_core_file
from .verilog_conversion import get_ports, to_verilog
from .verilog_testbench import render_testbench_files

type CompanionFiles = dict[str, tuple[str, str]]
"""The suffix and the text of each file, by its field in :class:`ExportResult`."""


@add_repr_methods("module", "verilog", "testbench")
@dataclass(frozen=True)
class ExportResult:
    """The module's name, and the paths of its Verilog, testbench, vectors and FuseSoC core file.

    A clocked module also has the SDC file ``constraints``, and a core on a bus has a C ``driver``
    and a ``register_map``.
    """

    module: str
    verilog: str
    testbench: str
    vectors: str
    driver: str | None = None
    register_map: str | None = None
    core_file: str | None = None
    constraints: str | None = None


@dataclass(frozen=True)
class VerilogModule:
    """``component``, to be written as the module ``name`` under the comment ``header``."""

    name: str
    component: Component
    header: str

    @property
    def description(self) -> str:
        """The one-line summary in the core file."""
        if isinstance(self.component, FixedModule):
            return "A perceptron circuit with fixed weights"
        return "A perceptron that learns"

    @property
    def clock_port(self) -> str | None:
        """The name of the clock input, or None for a combinational module."""
        if isinstance(self.component, FixedModule):
            return "clk" if self.component.clock_ports else None
        return "aclk" if "aclk" in get_ports(self.component) else "clk"

    def render(self) -> str:
        return self.header + to_verilog(self.component, self.name)

    def render_testbench(self) -> tuple[str, str]:
        """Return the text of the testbench and of its vectors."""
        return render_testbench_files(self.component, self.name)

    def render_software_files(self) -> CompanionFiles:
        """Return the files for the processor that drives the module, if it has any."""
        return {}

    def render_companion_files(self, clock_mhz: Fraction) -> CompanionFiles:
        """Return all files except the Verilog, with constraints for a clock of ``clock_mhz``."""
        (testbench, vectors), software = self.render_testbench(), self.render_software_files()
        files = {"testbench": ("_tb.v", testbench), "vectors": ("_tb.hex", vectors), **software}
        if self.clock_port is not None:
            files["constraints"] = ".sdc", render_constraints(self.name, self.clock_port, clock_mhz)
        core_file = render_core_file(
            self.name,
            self.description,
            has_constraints="constraints" in files,
            software_files=[self.name + suffix for suffix, _ in software.values()],
        )
        return files | {"core_file": (".core", core_file)}


def write_verilog(
    outputs: OutputTransaction, output_directory: Path, modules: Sequence[VerilogModule]
) -> list[Path]:
    """Write ``NAME.v`` for each of ``modules`` into ``output_directory``, and return the paths."""
    paths = [output_directory / f"{module.name}.v" for module in modules]
    for path, module in zip(paths, modules, strict=True):
        outputs.write_text(path, module.render())
    return paths


def write_export(
    outputs: OutputTransaction, output_directory: Path, module: VerilogModule, clock_mhz: Fraction
) -> ExportResult:
    """Write ``module`` and its companion files, for ``clock_mhz``, into ``output_directory``."""
    (verilog,), paths = write_verilog(outputs, output_directory, [module]), {}
    for field_name, (suffix, text) in module.render_companion_files(clock_mhz).items():
        paths[field_name] = str(output_directory / f"{module.name}{suffix}")
        outputs.write_text(paths[field_name], text)
    return ExportResult(module.name, str(verilog), **paths)
