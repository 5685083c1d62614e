"""The ``verify`` command: proves the Verilog equivalent to the model, or finds a counterexample."""

from dataclasses import replace
from pathlib import Path

from ..backends.formal.proof_dispatch import prove_component
from ..backends.formal.verify_result import VerifyResult
from ..backends.module_builder import build_verilog_module
from ..frontends.design import DesignLike
from ..frontends.readers.format_detection import is_verilog_file
from ..options.command_options import VerifyOptions
from ..options.declaration import accept_options


@accept_options(VerifyOptions)
def verify(design: DesignLike | None = None, *, options: VerifyOptions) -> VerifyResult:
    """Prove the file ``verilog``, or else what ``export`` would write, equivalent to the design.

    ``name`` selects the module in a file with several top-level modules, and so does ``top``
    unless the design is Verilog too. ``source`` adds files to both. Without a file, a pipelined
    or folded core is proved only at small sizes, which the result names.

    Parameters
    ----------
    design : str, path, Classifier, result of gate or train, or fitted estimator
        A gate's name, a truth table, an expression, a circuit or a model.
    {options}
    """
    verilog, hardware = options.verilog, options.hardware
    if verilog is not None and not Path(verilog).is_file():
        raise ValueError(f"there is no file {verilog}; give `verilog` a file that export wrote")
    if hardware.learning.bus is not None:
        raise ValueError(
            "verify proves a core, but not a bus wrapper; drop `bus` to prove the core, "
            "and check the wrapped module with the testbench that export writes"
        )
    source_paths, top_name = hardware.circuit.source, hardware.name
    if verilog is not None and not is_verilog_file(design):
        top_name = hardware.circuit.top or top_name
        hardware = replace(hardware, circuit=replace(hardware.circuit, source=(), top=None))
    module = build_verilog_module(design, hardware)
    path, name = (None, module.name) if verilog is None else (Path(verilog), top_name)
    return prove_component(
        module.component,
        path,
        name,
        options.time_limit,
        source_paths=source_paths,
        assume_reset=options.assume_reset,
    )
