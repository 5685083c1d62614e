"""The ``synth`` command: measures area and clock rate, or builds a board's demo bitstream."""

from pathlib import Path

from ..backends.module_builder import (
    build_verilog_module,
    resolve_demo_table,
    validate_output_directory,
)
from ..backends.synthesis.flows import synthesize_for_board, synthesize_for_device
from ..backends.synthesis.synthesis_results import SynthResult
from ..backends.synthesis.targets import BOARDS, DEVICES
from ..frontends.design import DesignLike
from ..options.command_options import SynthOptions
from ..options.declaration import accept_options
from ..support import external_tools
from ..support.output_files import OutputTransaction


@accept_options(SynthOptions)
def synth(design: DesignLike | None = None, *, options: SynthOptions) -> SynthResult:
    """Synthesize, place and route the module that ``export`` would write.

    For a board, build a demo that learns the two-input ``design`` (default: AND), and write its
    bitstream into ``output`` (default: build).

    Parameters
    ----------
    design : str, path, Classifier, result of gate or train, or fitted estimator
        A gate's name, a truth table, an expression, a circuit or a model.
    {options}
    """
    target, targets = options.target, DEVICES | BOARDS
    if target not in targets:
        raise ValueError(f"there is no target {target!r}; use one of {', '.join(targets)}")
    external_tools.require_packages(*external_tools.TOOL_PACKAGES.values())
    output_directory = None if options.output is None else validate_output_directory(options.output)
    with OutputTransaction([design, *options.hardware.circuit.source]) as files:
        if target in DEVICES:
            module = build_verilog_module(design, options.hardware)
            return synthesize_for_device(module, target, output_directory, files)
        truth_table, name = resolve_demo_table(design, options.hardware)
        stem = (output_directory or Path("build")) / name
        return synthesize_for_board(truth_table, target, stem, files)
