"""The ``gate`` command: builds a fixed-weight circuit and simulates it."""

from ..frontends.design import DesignLike, resolve_design
from ..options.command_options import GateOptions
from ..options.declaration import accept_options
from ..simulation.command_results import UNNAMED_DESIGN_NAME, GateResult
from ..simulation.gate_run import run_gate
from ..simulation.gate_trace import trace_gate
from ..simulation.trace_recording import Recording
from ..support.output_files import OutputTransaction
from .gate_result import build_gate_result, log_tie_hint


@accept_options(GateOptions)
def gate(design: DesignLike | None = None, *, options: GateOptions) -> GateResult:
    """Simulate a design, or the neuron that ``weights`` and ``bias`` or ``threshold`` define.

    A combinational circuit of up to 16 logic inputs is simulated exhaustively. Any other is
    simulated on extreme values and on seeded random rows.

    Parameters
    ----------
    design : str, path, Classifier, result of gate or train, or fitted estimator
        A gate's name, a truth table, an expression, a circuit or a model.
    {options}
    """
    resolved = resolve_design(design, options.circuit)
    model, unrounded = resolved.model, resolved.unrounded_model
    with (
        OutputTransaction([design, *options.circuit.source]) as files,
        Recording(files, options.vcd) as recording,
    ):
        if options.output is not None:
            files.write_text(options.output, resolved.classifier.to_text())
        page_path = None if options.report is None else files.create_temporary_file(options.report)
        run = run_gate(model, unrounded, options.engine, record_all_neurons=bool(recording))
        if recording:
            trace_gate(run, model, unrounded, resolved.encoding, recording)
        result = build_gate_result(resolved, run, files.targets)
        if page_path:
            from ..views.pages.network_page import render_network_page

            page_path.write_text(render_network_page(result), encoding="utf-8", newline="")
    if resolved.name == UNNAMED_DESIGN_NAME and options.circuit.tie is None:
        log_tie_hint(run)
    return result
