"""The ``demo`` command: builds and trains AND, NAND and OR, and fails to learn XOR."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..backends.module_builder import build_verilog_module, validate_output_directory
from ..backends.verilog.verilog_module import write_verilog
from ..options.command_options import DemoOptions
from ..options.declaration import accept_options
from ..options.option_groups import HardwareOptions
from ..simulation.command_results import DemoResult
from ..simulation.waves.gtkwave import is_saved_by_gtkwave
from ..support.output_files import OutputTransaction
from .gate import gate
from .train import train

GATES = ("and", "nand", "or")
WEIGHT_FORMAT = "SQ4.4"
WEIGHT_BITS = 8
EPOCHS = 20


@accept_options(DemoOptions)
def demo(*, options: DemoOptions) -> DemoResult:
    """Build and train the basic gates, and write their Verilog and VCD files.

    Parameters
    ----------
    {options}
    """
    output_directory = validate_output_directory(options.output)
    fixed = HardwareOptions.from_keywords(weight_format=WEIGHT_FORMAT)
    learner = HardwareOptions.from_keywords(
        learner=True, inputs=2, input_format="u1", weight_bits=WEIGHT_BITS
    )
    with OutputTransaction() as files, TemporaryDirectory() as trace_directory:
        modules = [build_verilog_module(name, fixed) for name in GATES]
        modules.append(build_verilog_module(None, learner))
        write_verilog(files, output_directory, modules)

        gates = [
            gate(name, weight_format=WEIGHT_FORMAT, vcd=Path(trace_directory, f"{name}.vcd"))
            for name in GATES
        ]
        runs = [
            train(
                name,
                epochs=EPOCHS,
                weight_bits=WEIGHT_BITS,
                vcd=Path(trace_directory, f"learn_{name}.vcd"),
                keep_trace=True,
            )
            for name in (*GATES, "xor")
        ]
        for trace_path in sorted(Path(trace_directory).iterdir()):
            destination = output_directory / trace_path.name
            if not is_saved_by_gtkwave(destination):
                shutil.copyfile(trace_path, files.create_temporary_file(destination))
        if options.report is not None:
            from ..views.pages.report_page import render_report_page

            page = render_report_page(runs)
            files.write_text(options.report, page)
    return DemoResult(
        gates=tuple(replace(result, files=()) for result in gates),
        learned=tuple(replace(result, files=()) for result in runs),
        folder=str(output_directory),
        report=None if options.report is None else str(options.report),
        files=files.targets,
    )
