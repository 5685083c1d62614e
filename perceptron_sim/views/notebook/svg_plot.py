"""Static SVG plots. They use no script, so they also render in saved notebooks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from ...support.text_formatting import escape_unprintable
from ..terminal_formatting import format_number

# The Okabe-Ito palette, which is distinguishable with the common color vision deficiencies.
_PALETTE = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
LEFT, TOP, WIDTH, HEIGHT = 56, 30, 280, 240
_MAX_LABEL_LENGTH = 22


def get_color(index: int) -> str:
    return _PALETTE[index] if index < len(_PALETTE) else f"hsl({index * 137.5 % 360:.0f} 60% 50%)"


def _render_svg_element(title: str, width: float, height: float, parts: Iterable[str]) -> str:
    """Wrap ``parts`` in an SVG element that inherits the text color of the notebook's theme."""
    return (
        f'<svg role="img" aria-label="{escape(title)}" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" fill="currentColor" '
        'style="max-width:100%;height:auto;font:12px sans-serif">'
        f'<text x="4" y="14" font-weight="bold">{escape(title)}</text>{"".join(parts)}</svg>'
    )


def _render_text(x: float, y: float, label: str, anchor: str = "middle", angle: int = 0) -> str:
    """Render ``label`` at (``x``, ``y``). A long one is abbreviated, and gets a tooltip."""
    visible_text = label = escape_unprintable(label)
    tooltip = ""
    if len(label) > _MAX_LABEL_LENGTH:
        visible_text = f"{label[: _MAX_LABEL_LENGTH // 2]}…{label[1 - _MAX_LABEL_LENGTH // 2 :]}"
        tooltip = f"<title>{escape(label)}</title>"
    transform = f"translate({x:.1f} {y:.1f})" + (f" rotate({angle})" if angle else "")
    content = escape(visible_text) + tooltip
    return f'<text transform="{transform}" dy=".35em" text-anchor="{anchor}">{content}</text>'


@dataclass(frozen=True)
class PlotAxis:
    """An axis from ``low`` to ``high``. ``ticks`` holds pairs of a value and its label."""

    name: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @staticmethod
    def with_round_ticks(name: str, low: float, high: float, min_step: float = 0) -> PlotAxis:
        """Build an axis with up to six ticks at round values, at least ``min_step`` apart."""
        approximate_step = max((high - low) / 5, min_step)
        power = 10.0 ** math.floor(math.log10(approximate_step))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= approximate_step)
        values = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
        return PlotAxis(name, low, high, [(value, format_number(value)) for value in values])

    def normalize_value(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Plot:
    x_axis: PlotAxis
    y_axis: PlotAxis

    def to_pixels(self, x: float, y: float) -> tuple[float, float]:
        return LEFT + WIDTH * self.x_axis.normalize_value(x), TOP + HEIGHT * (
            1 - self.y_axis.normalize_value(y)
        )

    def render_svg(
        self, title: str, marks: Iterable[str], legend: Sequence[tuple[str, str]]
    ) -> str:
        """Render the SVG elements ``marks`` with axes and a ``legend`` of (color, name) pairs."""
        bottom, right = TOP + HEIGHT, LEFT + WIDTH
        parts = [
            *marks,
            f'<path d="M{LEFT} {TOP}V{bottom}H{right}" fill="none" stroke="currentColor"/>',
            *(
                _render_text(self.to_pixels(x, 0)[0], bottom + 12, label)
                for x, label in self.x_axis.ticks
            ),
            *(
                _render_text(LEFT - 5, self.to_pixels(0, y)[1], label, "end")
                for y, label in self.y_axis.ticks
            ),
            _render_text(LEFT + WIDTH / 2, bottom + 30, self.x_axis.name),
            _render_text(9, TOP + HEIGHT / 2, self.y_axis.name, angle=-90),
        ]
        for row, (fill, name) in enumerate(legend):
            y = TOP + 6 + 17 * row
            parts.append(f'<circle cx="{right + 16}" cy="{y}" r="5" fill="{fill}"/>')
            parts.append(_render_text(right + 26, y, name, "start"))
        legend_length = min(_MAX_LABEL_LENGTH, max(len(name) for _, name in legend))
        height = max(bottom + 42, TOP + 17 * len(legend))
        return _render_svg_element(title, right + 34 + 7 * legend_length, height, parts)
