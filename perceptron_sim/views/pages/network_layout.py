"""A layered, left-to-right layout of boxes and wires.

A wire that skips a column gets a lane (a dummy node) there, so that it never passes behind a box.
Each column is sorted by the barycenter of its neighbors, which reduces crossings.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

BOX_GAP = 18
LANE_GAP = 7
MIN_COLUMN_GAP, MAX_COLUMN_GAP = 56, 160
MAX_SEGMENTS = 6000  # more wires would be illegible, so none are drawn
_SWEEP_COUNT = 4


@dataclass(eq=False)
class Box:
    """A rectangle in one column. A lane is a box of height 0.

    ``output_signal`` leaves it at ``output_offset`` below its top. ``inputs`` has the signal and
    the offset of each input. A column is not sorted if one of its boxes ``has_fixed_order``.
    """

    column: int
    width: float = 0
    height: float = 0
    output_signal: str | None = None
    output_offset: float = 0
    inputs: Sequence[tuple[str, float]] = ()
    has_fixed_order: bool = False
    x: float = 0
    y: float = 0
    segments: list[Segment] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Segment:
    """The wire of ``signal`` between adjacent columns, ending at ``input_offset`` of ``target``."""

    signal: str
    source: Box
    target: Box
    input_offset: float


def compute_layout(boxes: Sequence[Box]) -> tuple[list[Segment], float, float]:
    """Set the positions of ``boxes``, and return the segments and the total width and height."""
    lanes, segments = _route_wires(boxes)
    columns: list[list[Box]] = [[] for _ in range(1 + max(box.column for box in boxes))]
    for box in (*boxes, *lanes):
        columns[box.column].append(box)
    for segment in segments:
        segment.source.segments.append(segment)
        segment.target.segments.append(segment)

    for column in columns:
        _stack_boxes(column, [0] * len(column))
        # Without wires, the columns are top-aligned.
        y_offset = 0 if segments or not column else column[0].y
        for box in column:
            box.y -= y_offset
    last_column = len(columns) - 1
    for sweep in range(_SWEEP_COUNT if segments else 0):
        order = range(last_column + 1) if sweep % 2 == 0 else range(last_column, -1, -1)
        for index in order:
            target_ys = {
                box: _compute_target_y(box, include_outgoing=sweep > 0) for box in columns[index]
            }
            if not any(box.has_fixed_order for box in columns[index]):
                columns[index].sort(key=lambda box: target_ys[box] + box.height / 2)
            _stack_boxes(columns[index], [target_ys[box] for box in columns[index]])

    top, x = min(box.y for column in columns for box in column), 0.0
    for column in columns:
        width = max((box.width for box in column), default=0)
        for box in column:
            box.x, box.y, box.width = x, box.y - top, width
        outgoing = (segment for box in column for segment in box.segments if segment.source is box)
        x += width + _compute_column_gap(outgoing)
    bottom = max(box.y + box.height for column in columns for box in column)
    return segments, x - MIN_COLUMN_GAP, bottom


def _route_wires(boxes: Sequence[Box]) -> tuple[list[Box], list[Segment]]:
    """Return the lanes and segments of all wires, or empty lists above ``MAX_SEGMENTS``."""
    paths = {box.output_signal: [box] for box in boxes if box.output_signal is not None}
    lanes, segments = [], []
    for box in boxes:
        for signal, input_offset in box.inputs:
            if not (path := paths.get(signal)):
                continue
            while path[-1].column < box.column - 1:
                lanes.append(Box(path[-1].column + 1))
                segments.append(Segment(signal, path[-1], lanes[-1], 0))
                path.append(lanes[-1])
            segments.append(
                Segment(signal, path[box.column - 1 - path[0].column], box, input_offset)
            )
            if len(segments) > MAX_SEGMENTS:
                return [], []
    return lanes, segments


def _compute_target_y(box: Box, *, include_outgoing: bool) -> float:
    """Return the y coordinate at which the wires of ``box`` are horizontal on average."""
    level_ys = [
        segment.source.y + segment.source.output_offset - segment.input_offset
        for segment in box.segments
        if segment.target is box
    ]
    if include_outgoing:
        level_ys += [
            segment.target.y + segment.input_offset - box.output_offset
            for segment in box.segments
            if segment.source is box
        ]
    return sum(level_ys) / len(level_ys) if level_ys else box.y


def _stack_boxes(column: Sequence[Box], target_ys: Sequence[float]) -> None:
    """Stack the boxes in order without overlap, as close to ``target_ys`` as possible."""
    offsets, next_offset = [], 0.0
    for previous_box, box in zip([None, *column], column, strict=False):
        if previous_box:
            next_offset += previous_box.height + (
                BOX_GAP if previous_box.height and box.height else LANE_GAP
            )
        offsets.append(next_offset)
    # Pool adjacent violators: overlapping boxes move as a group, to the mean of their targets.
    groups: list[tuple[float, int]] = []
    for target_y, offset in zip(target_ys, offsets, strict=True):
        total, count = target_y - offset, 1
        while groups and groups[-1][0] / groups[-1][1] > total / count:
            previous_group = groups.pop()
            total, count = total + previous_group[0], count + previous_group[1]
        groups.append((total, count))
    shifts = (total / count for total, count in groups for _ in range(count))
    for box, offset, shift in zip(column, offsets, shifts, strict=True):
        box.y = offset + shift


def _compute_column_gap(segments: Iterable[Segment]) -> float:
    """Return the horizontal gap for ``segments``. Steep wires need a wider one to stay distinct."""
    vertical_distances = (
        abs(
            segment.target.y
            + segment.input_offset
            - segment.source.y
            - segment.source.output_offset
        )
        for segment in segments
    )
    return min(max(max(vertical_distances, default=0) / 4, MIN_COLUMN_GAP), MAX_COLUMN_GAP)
