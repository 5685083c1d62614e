"""Renders the FuseSoC core file and the clock constraint of an exported module."""

from collections.abc import Sequence
from fractions import Fraction

from .templates import render_template

TEMPLATE_DIRECTORY = "backends/verilog/project_templates"


def render_core_file(
    name: str, description: str, *, has_constraints: bool, software_files: Sequence[str] = ()
) -> str:
    """Return ``NAME.core``, with the targets default, sim, lint, vivado and quartus.

    Parameters
    ----------
    name, description
        The module's name and a one-line summary. Neither may contain a quote or a backslash.
    has_constraints
        Give ``NAME.sdc`` to the vendors' targets. A core that depends on this one does not get it,
        as its top level has other ports.
    software_files
        The files that the default target has in addition to the Verilog.
    """
    default_filesets, synthesis_filesets, optional_filesets = ["rtl"], ["rtl"], ""
    if software_files:
        default_filesets.append("software")
        optional_filesets += _format_fileset("software", software_files, "user")
    if has_constraints:
        synthesis_filesets.append("constraints")
        optional_filesets += _format_fileset("constraints", [f"{name}.sdc"], "SDC")
    return render_template(
        f"{TEMPLATE_DIRECTORY}/fusesoc.core",
        name=name,
        description=description,
        optional_filesets=optional_filesets,
        default_filesets=", ".join(default_filesets),
        synthesis_filesets=", ".join(synthesis_filesets),
    )


def render_constraints(name: str, clock_port: str, clock_mhz: Fraction) -> str:
    """Return ``NAME.sdc``. The period is rounded down to 1 ps, so it is never too lenient."""
    nanoseconds, picoseconds = divmod(1_000_000 // clock_mhz, 1000)
    return render_template(
        f"{TEMPLATE_DIRECTORY}/clock.sdc",
        name=name,
        clock_port=clock_port,
        clock_mhz=f"{clock_mhz:.10g}",
        period_ns=f"{nanoseconds}.{picoseconds:03d}",
    )


def _format_fileset(fileset: str, file_names: Sequence[str], file_type: str) -> str:
    files = ", ".join(f'"{file_name}"' for file_name in file_names)
    return f"  {fileset}:\n    files: [{files}]\n    file_type: {file_type}\n"
