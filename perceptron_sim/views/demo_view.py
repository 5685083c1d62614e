"""Terminal output of ``demo``: an introduction that assumes no knowledge of the manual."""

import shlex
from pathlib import Path

from rich.console import Console

from ..simulation.command_results import DemoResult, TrainResult
from ..support.text_formatting import escape_unprintable, format_count
from .certificate_view import show_certificate
from .gate_table import show_gate_table
from .gate_view import show_neurons
from .terminal_formatting import build_table, format_number, show_heading, show_paragraph
from .terminal_waveform import show_waveform
from .train_view import show_epochs

WAVEFORM_SIGNALS = (
    "codes.x1",
    "codes.x2",
    "codes.target",
    "codes.y",
    "real.w?",
    "real.b",
    "converged",
)


def show_demo(console: Console, result: DemoResult) -> None:
    show_heading(console, "1. A perceptron is a logic gate")
    show_paragraph(
        console,
        "It weighs its inputs, adds a bias, and outputs y = 1 when that sum u is above 0. "
        "These circuits hold their weights in SQ4.4, in sixteenths, so 0.6 becomes 0.625. "
        "The sums differ a little from a float program's, and the outputs do not.",
    )
    for gate in result.gates:
        console.print()
        show_heading(console, gate.name.upper())
        show_neurons(console, gate)
        show_gate_table(console, gate)

    console.print()
    show_heading(console, "2. The circuit can learn its weights")
    show_paragraph(
        console,
        "It starts from zero and takes one row each clock cycle. After a mistake it moves "
        "each weight by 0.1 times its input, toward the right answer. An epoch is one pass "
        "over the table, and the criterion adds up the sizes of the sums that were on the "
        "wrong side of 0.",
    )
    for run in result.learned:
        console.print()
        if run.converged:
            show_heading(
                console, run.name.upper(), f" converges in {format_count(run.epochs, 'epoch')}"
            )
            show_epochs(console, run)
            _show_float_tie(console, run)
        elif run.certificate:
            show_heading(console, f"3. {run.name.upper()} never converges")
            show_epochs(console, run, max_rows=6)
            console.print()
            show_certificate(console, run.certificate, run.classifier.encoding)

    shortest = min(result.learned, key=lambda run: run.cycles)
    if shortest.story:
        console.print()
        show_heading(console, "4. Inside the chip", f" while it learns {shortest.name.upper()}")
        show_waveform(console, shortest.story.waveform, signals=WAVEFORM_SIGNALS)
    console.print()
    _show_next_steps(console, result)


def _show_float_tie(console: Console, run: TrainResult) -> None:
    if run.divergence and run.divergence.cause == "float-tie":
        show_paragraph(
            console,
            f"At step {run.divergence.step} the sum is exactly 0, a tie, so the circuit outputs 0. "
            f"A float program gets {run.divergence.float_u:.2g} there, because float64 cannot hold "
            f"0.1, and outputs 1. It stops after {run.float.epochs} epochs with b = "
            f"{run.float.bias!r}: a gate that works only by a rounding error. The circuit counts "
            f"in exact tenths, and goes on to b = {format_number(run.bias)}.",
            style="yellow",
        )


def _show_next_steps(console: Console, result: DemoResult) -> None:
    output_directory = Path(result.folder)
    show_heading(console, "5. What to try next")
    console.print(
        escape_unprintable(f"The Verilog and the waveforms (VCD) are in {output_directory}/.")
    )
    if result.report:
        console.print(escape_unprintable(f"Open {result.report} in a browser to watch these runs."))
    commands = {
        f"view {shlex.quote(str(output_directory / 'learn_nand.vcd'))}": "every signal of a run",
        "demo --report demo.html": "watch it learn, in a browser",
        "gate xor": "XOR from three neurons",
        "train xor --features pairs": "one neuron learns XOR",
        'gate "a & (b | ~c)"': "any function you like",
    }
    rows = [(f"perceptron-sim {command}", purpose) for command, purpose in commands.items()]
    console.print(build_table(["", ""], rows, 2))
