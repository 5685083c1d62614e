"""Terminal output of ``view``."""

from rich.console import Console

from ..simulation.waves.waveform import ViewResult, pluralize_unit
from ..support.text_formatting import escape_unprintable, format_count
from .terminal_formatting import show_heading
from .terminal_waveform import show_notes, show_waveform


def show_view(console: Console, result: ViewResult) -> None:
    extent = f"{pluralize_unit(result.unit)} {result.start:,} to {result.stop - 1:,}"
    summary = f"{format_count(len(result.signals), 'signal')}, {extent}"
    if result.page is None:
        show_heading(console, result.file, f": {summary}")
        console.print()
        show_waveform(console, result.waveform)
    else:
        console.print(f"Wrote {escape_unprintable(result.page)}: {summary}. Open it in a browser.")
        show_notes(console, result.waveform.notes)
