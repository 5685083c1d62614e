"""The ``export`` command: writes a design as Verilog, with a testbench."""

from ..backends.module_builder import build_verilog_module, validate_output_directory
from ..backends.verilog.verilog_module import ExportResult, write_export
from ..frontends.design import DesignLike
from ..options.command_options import ExportOptions
from ..options.declaration import accept_options
from ..support.output_files import OutputTransaction


@accept_options(ExportOptions)
def export(design: DesignLike | None = None, *, options: ExportOptions) -> ExportResult:
    """Write ``NAME.v``, ``NAME_tb.v``, ``NAME_tb.hex`` and ``NAME.core`` into ``output``.

    A clocked module also gets ``NAME.sdc``. With a ``bus``, also write ``NAME.h`` and
    ``NAME_registers.md``.

    Parameters
    ----------
    design : str, path, Classifier, result of gate or train, or fitted estimator
        A gate's name, a truth table, an expression, a circuit or a model.
    {options}
    """
    output_directory = validate_output_directory(options.output)
    module = build_verilog_module(design, options.hardware)
    with OutputTransaction([design, *options.hardware.circuit.source]) as files:
        return write_export(files, output_directory, module, options.clock_mhz)
