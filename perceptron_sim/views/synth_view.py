"""Terminal output of ``synth``."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ..backends.synthesis.synthesis_results import BoardDemoInfo, SynthResult
from ..support.text_formatting import escape_unprintable, format_count
from .terminal_formatting import build_table, show_command, show_heading

CONTROL_DESCRIPTIONS = {
    "converged": "lights once a whole pass makes no mistake",
    "mistake": "lights on each mistake until then",
    "shown_x1": "shows x1",
    "shown_x2": "shows x2",
    "y": "shows the output",
    "x1": "is x1, once it has learned",
    "x2": "is x2",
    "restart": "starts again from zero weights",
}


def show_synth(console: Console, result: SynthResult) -> None:
    subject = f"A demo that learns the table {result.demo.table}" if result.demo else result.module
    show_heading(console, f"{subject}, on {result.target}")
    rows = [
        ("LUTs", f"{result.luts:,}", f"and {format_count(result.carries, 'carry cell')}"),
        ("flip-flops", f"{result.flip_flops:,}", ""),
        ("DSPs", f"{result.dsps:,}", ""),
        ("RAMs", f"{result.rams:,}", ""),
        ("logic cells", f"{result.logic_cells:,}", "after packing"),
    ]
    if result.fmax_mhz:
        seeds = ", ".join(f"{rate:.1f}" for rate in sorted(result.seed_mhz))
        note = f"the median of {seeds}" if len(result.seed_mhz) > 1 else "the maximum frequency"
        rows.append(("clock, MHz", f"{result.fmax_mhz:.1f}", note))
    throughputs = {f"{entry.samples_per_second / 1e6:.3g}": entry for entry in result.throughput}
    for index, (millions, throughput) in enumerate(throughputs.items()):
        note = (
            f"at {throughput.mistake_rate:.0%} mistakes"
            if len(throughputs) > 1
            else "at any mistake rate"
        )
        rows.append(("" if index else "M samples/s", millions, note))
    _show_table(console, rows, 1)

    if result.wrapper_flip_flops:
        console.print(
            f"Not counted: {format_count(result.wrapper_flip_flops, 'flip-flop')} added to its "
            "ports, to time it from register to register."
        )
    for shortage in result.shortages:
        usage = f"{shortage.needed:,} {shortage.resource}, and the chip has {shortage.available:,}"
        console.print(Text(f"It does not fit: with those it needs {usage}.", "bold red"))
    if result.advice:
        console.print(result.advice)
    elif not result.fmax_mhz:
        console.print("It has no clock rate, as no input can change its output.")
    if result.demo:
        _show_demo(console, result.demo)
    elif result.files:
        log_directory = Path(result.files[-1]).parent
        console.print(
            f"The netlist and the logs are in {escape_unprintable(str(log_directory))}",
            soft_wrap=True,
        )


def _show_demo(console: Console, demo: BoardDemoInfo) -> None:
    console.print("After reset it goes through the table, slowly enough to watch.")
    _show_table(
        console, [(demo.controls[key], role) for key, role in CONTROL_DESCRIPTIONS.items()], 2
    )
    if not demo.learnable:
        console.print("No neuron computes this table, so the mistakes will never stop.")
    console.print("This demo has been simulated, but never run on a physical board. To load it:")
    show_command(console, demo.load)


def _show_table(console: Console, rows: Sequence[tuple[str, ...]], label_column_count: int) -> None:
    table = build_table([""] * len(rows[0]), rows, label_column_count)
    table.columns[-1].justify = "left"
    console.print(Padding(table, (1, 0), expand=False))
