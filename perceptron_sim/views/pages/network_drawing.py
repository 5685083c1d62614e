"""A circuit as an SVG drawing, with a box for each node and a weight at each of its inputs.

The SVG is standalone, for use in a notebook. On a page, a script writes values to the elements with
a ``data-signal`` attribute, which holds an index from ``get_signal_indices``.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from importlib.resources import files
from typing import NamedTuple

from perceptron_hdl import Circuit
from perceptron_hdl.circuit import Argmax, Neuron, Node, Product, Sum

from ...model.formula_names import find_conversions, get_formula_names
from ...model_file import Classifier
from ...support.text_formatting import escape_unprintable
from ..terminal_formatting import format_number
from .network_layout import Box, Segment, compute_layout

MAX_BOXES = 10_000
MAX_TERMS = 20  # per box

_CHARACTER_WIDTH, _ROW_HEIGHT, _HEADER_HEIGHT, _MARGIN = 7.3, 16, 26, 8
_MAX_NAME_LENGTH = 22
_MAX_INPUTS_WITH_ZEROS = 8  # a wider node omits its zero weights
_MIN_WEIGHT_LENGTH, _MIN_TEXT_LENGTH = 4, 14  # characters; they leave room for edited weights


class _Row(NamedTuple):
    """A row of a box. ``slot`` is 0 for the bias, counts the weights from 1, or is None."""

    weight: str
    name: str
    slot: int | None = None


@dataclass(frozen=True)
class _Shape:
    """A box and its contents. ``rows`` has an entry for each drawn input of a node."""

    kind: str
    signal: str
    title: str
    box: Box
    rows: Sequence[_Row] = ()
    footer: str = ""


def get_signal_indices(circuit: Circuit) -> dict[str, int]:
    return {name: index for index, name in enumerate(circuit.ranges)}


def render_network_svg(classifier: Classifier) -> str:
    """Draw inputs and registers on the left, and outputs and next states on the right."""
    circuit = classifier.model.circuit
    box_count = len(circuit.inputs) + len(classifier.model.weighted_nodes) + len(circuit.registers)
    if box_count > MAX_BOXES:
        raise ValueError(
            f"a drawing is limited to {MAX_BOXES:,} inputs, neurons and registers; "
            f"got {box_count:,}"
        )
    shapes, signal_indices = _ShapeBuilder(classifier).shapes, get_signal_indices(circuit)
    segments, width, height = compute_layout([shape.box for shape in shapes])
    size = f"{width + 2 * _MARGIN:.0f}", f"{height + 2 * _MARGIN:.0f}"
    style = (files(__package__) / "assets" / "network_drawing.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="perceptron-network" width="{size[0]}" '
            f'height="{size[1]}" viewBox="{-_MARGIN} {-_MARGIN} {size[0]} {size[1]}">',
            f"<style>{style}</style>",
            *_render_wires(segments, signal_indices),
            *(_render_shape(shape, signal_indices[shape.signal]) for shape in shapes),
            "</svg>",
        ]
    )


class _ShapeBuilder:
    """Builds the ``shapes`` of a circuit, each in the column after that of its latest input."""

    def __init__(self, classifier: Classifier) -> None:
        self._model = model = classifier.model
        circuit = model.circuit
        self._names = get_formula_names(model, classifier.encoding.names, "·")
        if len(model.output_nodes) > 1:
            sums = (node.name for node in model.output_nodes)
            self._names |= zip(sums, classifier.encoding.classes, strict=False)
        self.shapes: list[_Shape] = []
        self._weighted_names = {node.name for node in model.weighted_nodes}
        self._columns = dict.fromkeys(circuit.ranges, 0)
        # Conversion nodes (bipolar levels, alignment) are not drawn. Wires go to their source.
        self._sources = {name: name for name in circuit.ranges}

        for name in circuit.inputs:
            self._add_port("input", name, self._names[name], 0)
        for register in circuit.registers:
            self._add_port("register", register.name, self._names[register.name], 0)
        conversions = find_conversions(circuit, self._weighted_names)
        for node in circuit.combinational_nodes:
            if node.name in conversions:
                self._sources[node.name] = self._sources[node.inputs[0]]
            else:
                self._add_node(node)
        last_column = 1 + max(self._columns.values())
        for name, driver in circuit.outputs:
            self._add_port("output", driver, name, last_column)
        for register in circuit.registers:
            self._add_port(
                "next", register.inputs[0], f"next {self._names[register.name]}", last_column
            )

    def _add_port(self, kind: str, signal: str, title: str, column: int) -> None:
        title = _truncate_name(title)
        value_length = 2 if self._model.circuit.ranges[signal].shape.width == 1 else 9
        box = Box(
            column,
            (len(title) + value_length + 3) * _CHARACTER_WIDTH,
            _HEADER_HEIGHT + 2,
            output_offset=_HEADER_HEIGHT / 2 + 1,
            has_fixed_order=True,
        )
        if column:
            box.inputs = [(self._sources[signal], box.output_offset)]
        else:
            box.output_signal = signal
        footer = signal if signal in ("0", "1") else ""
        self.shapes.append(_Shape(kind, signal, title, box, footer=footer))

    def _get_footer(self, node: Node) -> str:
        match node:
            case Neuron():
                return f"u {'≥' if node.tie else '>'} 0"
            case Sum():
                return "u"
            case Argmax():
                return "highest"
            case Product():
                return "product"
        units = self._model.signal_units
        operands = ["x"] * len(node.inputs)
        return _truncate_name(
            node.describe(operands, lambda x, code: format_number(code * units[x], 4))
        )

    def _build_rows(self, node: Node) -> tuple[list[_Row], list[str]]:
        """Return the rows of the box of ``node``, and the signals that are wired to it."""
        names = [_truncate_name(self._names[name]) for name in node.inputs]
        rows, bias_rows = [_Row("", name) for name in names], []
        indices = list(range(len(names)))
        if isinstance(node, Sum):
            is_editable = node.name in self._weighted_names
            values = self._model.row(node)
            bias_row, *rows = (
                _Row(_format_weight(value), name, slot if is_editable else None)
                for slot, (value, name) in enumerate(zip(values, ["bias", *names], strict=True))
            )
            bias_rows = [bias_row]
            if len(names) > _MAX_INPUTS_WITH_ZEROS:
                indices = [index for index in indices if values[index + 1]]
        rows = [rows[index] for index in indices[:MAX_TERMS]]
        if len(indices) > MAX_TERMS:
            rows.append(_Row("", f"{len(indices) - MAX_TERMS:,} more"))
        return rows + bias_rows, [self._sources[node.inputs[index]] for index in indices]

    def _add_node(self, node: Node) -> None:
        rows, sources = self._build_rows(node)
        title, footer = _truncate_name(self._names[node.name]), self._get_footer(node)
        row_length = _measure_weight_column(rows) + 1 + max(len(row.name) for row in rows)
        value_length = 3 if isinstance(node, Sum | Argmax) else 10  # shown beside the title
        text_length = max(row_length, len(title) + value_length, len(footer), _MIN_TEXT_LENGTH)
        self._columns[node.name] = 1 + max((self._columns[name] for name in sources), default=0)
        box = Box(
            self._columns[node.name],
            (text_length + 2) * _CHARACTER_WIDTH,
            _HEADER_HEIGHT + _ROW_HEIGHT * (len(rows) + 1) + 12,
            output_signal=node.name,
            output_offset=_HEADER_HEIGHT / 2,
            has_fixed_order=type(node) is Sum,
            inputs=[
                (source, _get_row_center(min(row, MAX_TERMS))) for row, source in enumerate(sources)
            ],
        )
        kind = "sum" if type(node) is Sum else "neuron"
        self.shapes.append(_Shape(kind, node.name, title, box, rows, footer))


def _truncate_name(name: str) -> str:
    name = escape_unprintable(name[:100])
    return name if len(name) <= _MAX_NAME_LENGTH else "…" + name[1 - _MAX_NAME_LENGTH :]


def _format_weight(weight: Fraction) -> str:
    return ("−" if weight < 0 else "+" if weight else "") + format_number(abs(weight), 4)


def _measure_weight_column(rows: Sequence[_Row]) -> int:
    length = max(len(row.weight) for row in rows)
    return max(length, _MIN_WEIGHT_LENGTH) if length else 0


def _get_row_center(row: int) -> float:
    return _HEADER_HEIGHT + 3 + _ROW_HEIGHT * (row + 0.5)


def _render_wires(segments: Sequence[Segment], signal_indices: dict[str, int]) -> Iterator[str]:
    """Yield one SVG path for each signal."""
    paths: dict[str, list[str]] = {}
    for segment in segments:
        source, target = segment.source, segment.target
        x0, y0, x1, y1 = (
            source.x + source.width,
            source.y + source.output_offset,
            target.x,
            target.y + segment.input_offset,
        )
        middle = (x0 + x1) / 2
        curve = f"M{x0:.0f} {y0:.0f}C{middle:.0f} {y0:.0f} {middle:.0f} {y1:.0f} {x1:.0f} {y1:.0f}"
        lane = "" if target.height else f"H{x1 + target.width:.0f}"
        paths.setdefault(segment.signal, []).append(curve + lane)
    for signal, parts in paths.items():
        yield f'<path class="wire" data-signal="{signal_indices[signal]}" d="{"".join(parts)}"/>'


def _render_shape(shape: _Shape, signal_index: int) -> str:
    box, padding = shape.box, _CHARACTER_WIDTH
    title_y = (_HEADER_HEIGHT if shape.rows else box.height) / 2
    parts = [
        f'<g class="{shape.kind}" data-signal="{signal_index}" '
        f'transform="translate({box.x:.0f} {box.y:.0f})">',
        f'<rect class="body" width="{box.width:.0f}" height="{box.height:.0f}" '
        f'rx="{14 if shape.kind in ("input", "output") else 6 if shape.rows else 1}"/>',
        _render_text("title", padding * 1.4, title_y, shape.title),
        _render_text(
            "value", box.width - padding * 1.4, title_y, "" if shape.rows else shape.footer
        ),
    ]
    if shape.rows:
        footer_y, right = box.height - _ROW_HEIGHT - 6, round(box.width) - 2
        parts.append(f'<path class="rule" d="M2 {_HEADER_HEIGHT}H{right}M2 {footer_y}H{right}"/>')
        parts.append(
            _render_text("total", box.width / 2, footer_y + _ROW_HEIGHT / 2 + 3, shape.footer)
        )
        indent = padding * (_measure_weight_column(shape.rows) + 1)
        for row, (weight, name, slot) in enumerate(shape.rows):
            css_class = "weight negative" if weight.startswith("−") else "weight"
            parts.append(_render_text(css_class, indent, _get_row_center(row), weight, slot))
            parts.append(_render_text("source", indent + padding, _get_row_center(row), name))
    return "".join(parts) + "</g>"


def _render_text(css_class: str, x: float, y: float, text: str, slot: int | None = None) -> str:
    attribute = "" if slot is None else f' data-slot="{slot}"'
    return f'<text class="{css_class}" x="{x:.0f}" y="{y:.0f}"{attribute}>{escape(text)}</text>'
