"""Renders results as HTML for Jupyter: the terminal output, figures and embedded pages."""

from collections.abc import Iterator
from html import escape
from io import StringIO
from typing import Any

from ...simulation.command_results import GateResult, TrainResult
from ...simulation.waves.waveform import ViewResult
from ..pages.network_drawing import render_network_svg
from ..pages.report_page import render_report_page
from ..pages.waveform_page import render_waveform_page
from ..result_console import ResultConsole
from .decision_boundary import draw_decision_boundary
from .learning_curve import draw_learning_curve

_MAX_DRAWN_NODES = 200  # inputs and neurons
_TEXT_TEMPLATE = '<pre style="line-height:1.3;overflow-x:auto">{code}</pre>'


def render_html(result: Any) -> str | None:
    """Return the HTML of a command's ``result``, or None for any other object."""
    if isinstance(result, ViewResult):
        return _render_iframe(
            render_waveform_page(result.file, result.waveform)[0], "Waveform", 560
        )
    command = type(result).__name__.removesuffix("Result")
    if command == type(result).__name__:
        return None
    figures = "".join(filter(None, _render_figures(result)))
    html = _render_terminal_output(command.lower(), result)
    html += f'<div style="display:flex;flex-wrap:wrap;gap:1em">{figures}</div>'
    if isinstance(result, TrainResult) and result.story:
        html += _render_iframe(render_report_page([result]), "Report", 900)
    return html


def _render_terminal_output(command: str, result: Any) -> str:
    console = ResultConsole(file=StringIO(), record=True, width=96, force_jupyter=False)
    console.show_result(command, result)
    return console.export_html(inline_styles=True, code_format=_TEXT_TEMPLATE)


def _render_figures(result: Any) -> Iterator[str | None]:
    if isinstance(result, GateResult):
        if result.inputs + result.neurons <= _MAX_DRAWN_NODES:
            drawing = render_network_svg(result.classifier)
            yield f'<div style="max-width:100%;max-height:600px;overflow:auto">{drawing}</div>'
        if result.table and result.inputs == 2 and len(result.outputs) == 1:
            yield draw_decision_boundary(
                result.classifier, result.run.codes, [*map(int, result.table)]
            )
    elif isinstance(result, TrainResult):
        yield draw_learning_curve(result.history, result.float.history)
        values = result.classifier.encoding.encode(result.examples).values
        yield draw_decision_boundary(result.classifier, values, result.examples.targets)


def _render_iframe(page: str, title: str, height: int) -> str:
    """Embed ``page`` in an iframe, which isolates its scripts and styles from the notebook."""
    return (
        f'<iframe title="{title}" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        f'style="width:100%;height:{height}px;border:1px solid #8884;resize:vertical"></iframe>'
    )
