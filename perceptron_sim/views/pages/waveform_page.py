"""The waveform page. It holds every change that fits, and omits whole intervals otherwise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf, isfinite, isnan

import numpy as np

from ...simulation.waves.waveform import Track, Waveform, merge_adjacent_ranges, pluralize_unit
from ...support.text_formatting import escape_unprintable
from .column_packing import MAX_EXACT_INTEGER, ChunkPacker, Column, encode_column
from .page_template import MAX_DATA_SIZE, render_page
from .track_prediction import EncodedTracks

_CHANGES_PER_CHUNK = 1 << 20
_SAMPLING_STRIDE = 64  # chunk boundaries are estimated from one change in this many
_MIN_PREDICTED_CHANGES = 100  # prediction saves little on shorter tracks
_PREFIX_FRACTION = 0.94  # of the size limit; the rest is for the end and the focus position


type TrackPredictor = Callable[[Track, np.ndarray, Column, EncodedTracks], Column | None]
"""Predicts a track's values from its times and the tracks that are already encoded.

A prediction is used only if it is exact, so a wrong one affects only the size of the page.
"""


def render_waveform_page(title: str, waveform: Waveform) -> tuple[str, Waveform]:
    """Return the page's HTML, and ``waveform`` with the intervals and notes that the page has."""
    truncation_hint = "Select fewer signals with --signals, or another range with --cycles A:B."
    data, included = build_waveform_data(waveform, MAX_DATA_SIZE, truncation_hint)
    return render_page("waveform", title=title, data=data), included


def build_waveform_data(
    waveform: Waveform,
    max_size: float,
    truncation_hint: str,
    *,
    focus_position: int | None = None,
    predictor: TrackPredictor | None = None,
) -> tuple[dict[str, object], Waveform]:
    """Return the data for timeline.js, and ``waveform`` restricted to the intervals it includes.

    Parameters
    ----------
    max_size
        The size limit of the data, in characters.
    truncation_hint
        Text that is appended to the note about omitted intervals.
    focus_position
        A position whose surroundings are included even if the waveform exceeds ``max_size``.
    predictor
        Predicts tracks from other tracks, to reduce their size.
    """
    axis, span, packer = waveform.axis, waveform.span, ChunkPacker()
    header_chunk = packer.pack_chunk(
        {
            "axis": {
                "times": encode_column(axis.times),
                "positions": encode_column(axis.positions),
            },
            "tracks": [_describe_track(track) for track in waveform.tracks],
        }
    )

    def pack_interval(interval: range, size_limit: float) -> str | None:
        start, stop = axis.to_times([interval.start, interval.stop])
        slices = _encode_tracks(
            [track.slice_time(start, stop) for track in waveform.tracks], predictor
        )
        return packer.pack_chunk({"start": start, "stop": stop, "slices": slices}, size_limit)

    chunks = _pack_intervals(
        waveform, pack_interval, max_size - len(header_chunk or ""), focus_position
    )
    included = replace(
        waveform,
        intervals=merge_adjacent_ranges(sorted(chunks, key=lambda interval: interval.start)),
    )
    if included.intervals != (span,):
        ranges = ", ".join(
            f"{interval.start:,} to {interval.stop - 1:,}" for interval in included.intervals
        )
        unit = pluralize_unit(axis.unit)
        note = f"The size limit restricts this page to {unit} {ranges}. {truncation_hint}"
        included = replace(included, notes=(*included.notes, note))
    data = {
        "span": axis.to_times([span.start, span.stop]).tolist(),
        "unit": axis.unit,
        "timescale": axis.timescale,
        "notes": [escape_unprintable(note) for note in included.notes],
        "chunks": [header_chunk, *chunks.values()],
    }
    return data, included


def _pack_intervals(
    waveform: Waveform,
    pack_interval: Callable[[range, float], str | None],
    max_size: float,
    focus_position: int | None,
) -> dict[range, str]:
    """Pack chunks from the start while they fit, then around ``focus_position`` and the end."""
    times = np.concatenate([track.times[::_SAMPLING_STRIDE] for track in waveform.tracks])
    positions = np.append(waveform.axis.to_positions(np.sort(times)), waveform.span.stop)

    def select_window(
        available: range, position: int, changes_before: int, changes_after: int
    ) -> range:
        """Return the part of ``available`` with about the given changes around ``position``."""
        first = int(positions.searchsorted(position)) - changes_before // _SAMPLING_STRIDE
        last = int(positions.searchsorted(position, "right")) + changes_after // _SAMPLING_STRIDE
        start = (
            available.start
            if first < 0
            else min(position, int(positions[min(first, len(positions) - 1)]))
        )
        stop = available.stop if last >= len(positions) else max(position + 1, int(positions[last]))
        return range(
            max(available.start, start if changes_before else position), min(available.stop, stop)
        )

    chunks: dict[range, str] = {}
    remaining, change_count, reserved_size = (
        list(waveform.intervals),
        _CHANGES_PER_CHUNK,
        max_size * (1 - _PREFIX_FRACTION),
    )
    max_size -= reserved_size
    while remaining and change_count > (_CHANGES_PER_CHUNK // 16 if chunks else 0):
        interval = select_window(remaining[0], remaining[0].start, 0, change_count)
        if chunk := pack_interval(interval, max_size):
            chunks[interval], max_size = chunk, max_size - len(chunk)
            remaining[:1] = filter(None, [remaining[0][len(interval) :]])
        else:
            change_count //= 2

    for center in filter(None, (focus_position, waveform.span.stop - 1)):
        for index, available in enumerate(remaining):
            change_count = _CHANGES_PER_CHUNK // 4 if center in available else 0
            while change_count and not (
                chunk := pack_interval(
                    select_window(available, center, change_count, change_count), reserved_size / 2
                )
            ):
                change_count //= 2
            if change_count and chunk:
                interval = select_window(available, center, change_count, change_count)
                chunks[interval], remaining[index] = chunk, range(interval.stop, available.stop)
    return chunks


def _describe_track(track: Track) -> dict[str, object]:
    variable = track.variable
    return {
        "scope": escape_unprintable(".".join(variable.scope)),
        "name": escape_unprintable(variable.name),
        "width": variable.width,
        "signed": variable.signed,
        "bitRange": variable.bit_range,
        "isAnalog": variable.is_analog,
        "isEvent": variable.is_event,
    }


def _encode_tracks(tracks: Sequence[Track], predictor: TrackPredictor | None) -> list[object]:
    """Return the times, values and labels of each of ``tracks``."""
    slices: dict[int, object] = {}
    encoded_tracks: dict[str, tuple[Column, Column]] = {}
    for index, track in sorted(enumerate(tracks), key=lambda item: _get_encoding_order(item[1])):
        times, (values, labels) = encode_column(track.times), _encode_values(track)
        predictions = (
            predict(track, values, times, encoded_tracks)
            for predict in (_predict_from_codes, predictor)
            if predict and len(values) > _MIN_PREDICTED_CHANGES and not labels
        )
        prediction = next(
            (column for column in predictions if column and column.equals(values)), None
        )
        encoded_tracks[track.variable.path] = times, prediction or encode_column(values)
        slices[index] = *encoded_tracks[track.variable.path], labels
    return [slices[index] for index in range(len(tracks))]


def _get_encoding_order(track: Track) -> tuple[bool, bool]:
    """Return a sort key that puts each track after those from which it is predicted."""
    return not track.variable.width, track.variable.name == "u"


def _encode_values(track: Track) -> tuple[np.ndarray, list[float | str | None]]:
    """Return the values of ``track`` as floats, and its labels.

    A value that float64 cannot represent becomes ``labels[i]``, and is encoded as ``i + 0.5``. In a
    string track, every value is a label.
    """
    width = track.variable.width
    if track.values.dtype != object:
        values = track.to_floats()
        if not width or np.abs(values).max(initial=0) < MAX_EXACT_INTEGER:
            return values, []
    entries = track.values.tolist()
    sign_bit = 1 << width - 1 if width and track.variable.signed else inf
    encoded = {
        value: value - 2 * sign_bit if value >= sign_bit else value
        for value in set(entries)
        if isinstance(value, int)
    }
    encoded = {
        value: number
        for value, number in encoded.items()
        if width and abs(number) < MAX_EXACT_INTEGER
    }
    labeled_values = sorted(set(entries) - encoded.keys(), key=str)
    encoded |= {value: index + 0.5 for index, value in enumerate(labeled_values)}
    return np.array([encoded[value] for value in entries], float), list(
        map(_to_json_label, labeled_values)
    )


def _predict_from_codes(
    track: Track, values: np.ndarray, times: Column, encoded_tracks: EncodedTracks
) -> Column | None:
    """Predict a signal in the scope ``real`` as its counterpart in ``codes`` times a unit."""
    _, codes = encoded_tracks.get(track.variable.path.replace(".real.", ".codes."), (None, None))
    if codes is None or len(codes.values) != len(values) or not codes.values.any():
        return None
    largest_index = np.abs(codes.values).argmax()
    if not isfinite(ratio := values[largest_index] / codes.values[largest_index]):
        return None
    unit = Fraction(ratio).limit_denominator(10**9)
    return codes * encode_column([float(unit.numerator)]) / encode_column([float(unit.denominator)])


def _to_json_label(value: int | float | str) -> float | str | None:
    """Convert ``value`` for JSON, which has no infinity and whose integers are exact to 53 bits."""
    if isinstance(value, int):
        return f"#{value:x}"
    if isinstance(value, float) and (isfinite(value) or isnan(value)):
        return None if isnan(value) else value
    return escape_unprintable(str(value))
