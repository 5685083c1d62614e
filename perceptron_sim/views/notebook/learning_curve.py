"""Plots the mistakes per epoch of the circuit and of the float reference."""

from collections.abc import Sequence

from ...simulation.epoch_statistics import Epoch
from .svg_plot import Plot, PlotAxis, get_color

_MAX_MARKED_EPOCHS = 30


def draw_learning_curve(circuit: Sequence[Epoch], reference: Sequence[Epoch]) -> str:
    """Return an SVG of the epoch histories ``circuit`` and ``reference``."""
    epochs = (*circuit, *reference)
    last_epoch, max_mistakes = (
        max(epoch.epoch for epoch in epochs),
        max(epoch.mistakes for epoch in epochs),
    )
    plot = Plot(
        PlotAxis.with_round_ticks("epoch", 0, last_epoch * 1.03, 1),
        PlotAxis.with_round_ticks("mistakes", 0, max(max_mistakes, 1) * 1.05, 1),
    )
    marks = []
    # The reference is wider and underneath, so that it stays visible where the curves overlap.
    for history, stroke, width in ((reference, get_color(0), 4), (circuit, get_color(1), 1.5)):
        positions = [plot.to_pixels(epoch.epoch, epoch.mistakes) for epoch in history]
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in positions)
        line_style = f'fill="none" stroke="{stroke}" stroke-width="{width}" stroke-linejoin="round"'
        marks.append(f'<polyline points="{points}" {line_style}/>')
        if last_epoch <= _MAX_MARKED_EPOCHS:
            marker_style = f'r="{width / 2 + 2}" fill="{stroke}"'
            marks += [f'<circle cx="{x:.1f}" cy="{y:.1f}" {marker_style}/>' for x, y in positions]
    legend = [(get_color(1), "circuit"), (get_color(0), "float reference")]
    return plot.render_svg("Learning curve", marks, legend)
