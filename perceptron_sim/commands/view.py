"""The ``view`` command: draws a VCD in the terminal, or as a page."""

from pathlib import Path

from ..options.command_options import ViewOptions
from ..options.declaration import accept_options
from ..simulation.waves.trace_variables import parse_cycle_range
from ..simulation.waves.vcd_reader import read_vcd
from ..simulation.waves.waveform import ViewResult
from ..support.output_files import OutputTransaction, PathLike
from ..views.pages.waveform_page import render_waveform_page


@accept_options(ViewOptions)
def view(file: PathLike, *, options: ViewOptions) -> ViewResult:
    """Read a VCD from any simulator and, given ``output``, write it as a self-contained page.

    Parameters
    ----------
    file : str or path
        The VCD file.
    {options}
    """
    path, output = Path(file), options.output
    waveform, truncated = read_vcd(
        path,
        signals=options.signals,
        cycles=None if options.cycles is None else parse_cycle_range(options.cycles),
        clock=options.clock,
        max_signals=100 if output is None else 1000,
    )
    if output is not None:
        with OutputTransaction(sources=[file]) as outputs:
            page, waveform = render_waveform_page(path.name, waveform)
            outputs.write_text(output, page)
    return ViewResult(
        file=str(file),
        signals=tuple(track.variable.path for track in waveform.tracks),
        start=waveform.span.start,
        stop=waveform.span.stop,
        unit=waveform.unit,
        truncated=truncated,
        page=None if output is None else str(output),
        waveform=waveform,
    )
