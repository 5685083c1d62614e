"""Plots the decision region of each class in a plane, with a marker for each row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from perceptron_hdl import LOGIC

from ...data.input_encoding import Encoding, Input
from ...model.code_arrays import Array
from ...model.evaluation import evaluate_float
from ...model.model import Model
from ...model_file import Classifier
from ..decision_thresholds import center_thresholds
from .svg_plot import HEIGHT, LEFT, TOP, WIDTH, Plot, PlotAxis, get_color

_MAX_GRID_SIZE = 240  # cells per axis
_MAX_NODE_EVALUATIONS = 10**7  # cells times nodes


def draw_decision_boundary(classifier: Classifier, values: Array, targets: Any) -> str | None:
    """Return an SVG of the regions of ``classifier``, or None if no plane shows them exactly.

    ``values`` holds the scaled inputs of each row, and ``targets`` its class index.
    """
    model, encoding, input_format = (
        classifier.model,
        classifier.encoding,
        classifier.encoding.format,
    )
    values = values.clip(
        float(input_format.code_range.low * input_format.unit),
        float(input_format.code_range.high * input_format.unit),
    )
    is_planar = values.shape[1] == 2
    basis = np.eye(2) if is_planar else _find_projection_basis(model, values)
    if basis is None or model.circuit.registers:
        return None
    points = values @ basis.T
    padding_ratio = 0.2 if input_format == LOGIC else 0.07
    padding = padding_ratio * np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
    limits = np.c_[points.min(axis=0) - padding, points.max(axis=0) + padding].tolist()
    if is_planar:
        axes = [
            _build_input_axis(x, encoding, *end)
            for x, end in zip(encoding.inputs, limits, strict=True)
        ]
    else:
        axes = [PlotAxis("", *limit) for limit in limits]
    plot = Plot(*axes)
    positions = (plot.to_pixels(*point) for point in points.tolist())
    radius = 7 if len(points) <= 16 else 3
    markers = [
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{get_color(int(target))}" '
        'stroke="#fff" stroke-width=".6"/>'
        for (x, y), target in zip(positions, targets, strict=True)
    ]
    title = "Decision boundary" + (
        "" if is_planar else f", with the {basis.shape[1]} inputs projected"
    )
    legend = [(get_color(index), name) for index, name in enumerate(encoding.classes)]
    return plot.render_svg(title, [*_render_regions(model, basis, limits), *markers], legend)


def _find_projection_basis(model: Model, values: Array) -> Array | None:
    """Return an orthonormal basis of a plane that determines the class, or None if none exists.

    One exists for a linear model of up to three classes. For a single neuron, the first vector is
    its normal, and the second is the principal axis of the residuals of ``values``.
    """
    if (
        values.shape[1] < 2
        or len(model.output_nodes) > 3
        or model.output_nodes[0].inputs != model.circuit.inputs
    ):
        return None
    weights = np.array([model.row(node)[1:] for node in model.output_nodes], float)
    if len(weights) == 3:
        directions = weights[1:] - weights[0]
    else:
        normal = weights[0] / (np.linalg.norm(weights[0]) or 1)
        residuals = values - np.outer(values @ normal, normal)
        principal_axis = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False).Vh[
            0
        ]
        directions = np.array([normal, principal_axis])
    return np.asarray(np.linalg.qr(directions.T).Q.T)


def _build_input_axis(x: Input, encoding: Encoding, low: float, high: float) -> PlotAxis:
    """Build the axis of input ``x`` in scaled values, with tick labels in raw values."""
    if encoding.format == LOGIC and not x.scaled:
        return PlotAxis(x.name, low, high, [(0, "-1" if encoding.bipolar else "0"), (1, "1")])
    raw = PlotAxis.with_round_ticks(x.name, x.centre + low * x.scale, x.centre + high * x.scale)
    ticks = [((value - x.centre) / x.scale, label) for value, label in raw.ticks]
    return replace(raw, low=low, high=high, ticks=ticks)


def _render_regions(model: Model, basis: Array, limits: list[list[float]]) -> Iterator[str]:
    """Yield an SVG path for each class, covering the grid cells that ``model`` assigns to it."""
    circuit = model.circuit
    grid_size = min(
        _MAX_GRID_SIZE,
        math.isqrt(_MAX_NODE_EVALUATIONS // (len(circuit.nodes) + len(circuit.inputs))),
    )
    x_values, y_values = (
        low + (np.arange(grid_size) + 0.5) * (high - low) / grid_size for low, high in limits
    )
    grid = np.stack(np.meshgrid(x_values, y_values[::-1]), axis=-1).reshape(-1, 2)
    signals = evaluate_float(center_thresholds(model, model.hidden_neurons), grid @ basis).signals
    y = signals[circuit.drivers[0]].reshape(grid_size, grid_size)
    paths: dict[int, list[str]] = {}
    for row_index, row in enumerate(y):
        starts = np.flatnonzero(np.diff(row, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], grid_size], strict=True):
            paths.setdefault(int(row[start]), []).append(f"M{start} {row_index}H{stop}v1H{start}z")
    transform = f"translate({LEFT} {TOP}) scale({WIDTH / grid_size:.5f} {HEIGHT / grid_size:.5f})"
    for target, runs in paths.items():
        style = f'fill="{get_color(target)}" opacity=".25"'
        yield f'<path transform="{transform}" {style} d="{"".join(runs)}"/>'
