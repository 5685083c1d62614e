"""Reading selected signals and cycles of any simulator's VCD into a ``Waveform``."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import ceil, floor
from pathlib import Path

from ...support.text_formatting import escape_unprintable, format_count
from .clock_axis import build_axis
from .trace_variables import UNBOUNDED_STOP, Variable
from .vcd_file import SignalHistory, open_vcd
from .waveform import (
    MAX_CHANGES,
    SIGN_SUFFIXES,
    Track,
    Waveform,
    pluralize_unit,
    select_variables,
)

MAX_WIDTH = 65_536


def read_vcd(
    path: Path,
    *,
    signals: Sequence[str] = (),
    cycles: range | None = None,
    clock: str | None = None,
    max_signals: int = 1000,
    max_changes: int = MAX_CHANGES,
) -> tuple[Waveform, bool]:
    """Read the VCD at ``path``, and return its waveform and whether the file is truncated.

    Parameters
    ----------
    signals
        Patterns for ``select_variables``. The default selects all signals.
    cycles
        The range of axis positions to read. The default is the whole file.
    clock
        The pattern of the signal that defines the cycles. The default detects it by name.
    max_signals, max_changes
        Limits on the size of the waveform. Its ``notes`` report what they omit.
    """
    file_name = escape_unprintable(str(path))
    signals = [signals] if isinstance(signals, str) else signals
    with open_vcd(path) as vcd:
        if vcd.first_time is None:
            raise ValueError(f"{file_name} ends before its first value; rerun the simulation")
        axis, axis_notes = build_axis(vcd, vcd.first_time, clock)
        file_span = range(
            int(axis.positions[0]), (floor if vcd.truncated else ceil)(axis.positions[-1])
        )
        if not file_span:
            raise ValueError(f"{file_name} ends within its first time step; rerun the simulation")
        if file_span.stop > UNBOUNDED_STOP:
            raise ValueError(
                f"{file_name} is longer than {UNBOUNDED_STOP:.0e} {axis.unit}; "
                "use a coarser $timescale"
            )
        requested_span = _intersect_span(file_span, cycles, axis.unit)
        all_declarations = vcd.header.declarations
        matches = select_variables(
            [declaration.variable for declaration in all_declarations], signals
        )
        variables = dict(islice(matches.items(), max_signals))
        _check_widths(list(variables.values()))
        declarations = [all_declarations[index] for index in variables]
        limit_position = axis.to_positions(
            [
                vcd.find_time_after_changes(
                    declarations, axis.to_times([requested_span.start])[0], max_changes
                )
            ]
        )[0]
        span = requested_span[: max(1, ceil(limit_position) - requested_span.start)]
        histories = vcd.read_histories(declarations, *axis.to_times([span.start, span.stop]))
    tracks = tuple(
        Track(
            _infer_variable_type(variable, history, file_name), axis, history.times, history.values
        )
        for variable, history in zip(variables.values(), histories, strict=True)
    )

    notes = (
        ["The file is truncated. It is shown up to its last complete timestamp."]
        if vcd.truncated
        else []
    )
    notes += axis_notes
    has_unsigned_bus = any(
        track.variable.width > 1 and not track.variable.signed for track in tracks
    )
    has_sign_suffix = any(
        pattern.strip()[-2:] in SIGN_SUFFIXES for text in signals for pattern in text.split(",")
    )
    if has_unsigned_bus and not has_sign_suffix and not vcd.header.is_own_trace:
        notes.append(
            "A VCD records no signs, so buses are unsigned. Use --signals NAME:s for signed."
        )
    if len(matches) > len(variables):
        omitted = format_count(len(matches) - len(variables), "more signal")
        notes.append(f"{omitted} omitted. Select signals with --signals.")
    if span != requested_span:
        notes.append(f"The limit on value changes is reached. --cycles {span.stop}: continues.")
    return Waveform(tracks, axis, span, (span,), tuple(notes)), vcd.truncated


def _intersect_span(span: range, requested: range | None, unit: str) -> range:
    """Return the part of ``span`` that is ``requested``, or raise ValueError if it is empty."""
    if requested is None:
        return span
    if intersection := range(max(span.start, requested.start), min(span.stop, requested.stop)):
        return intersection
    stop = "" if requested.stop == UNBOUNDED_STOP else requested.stop
    raise ValueError(
        f"`cycles` must overlap the trace's range {span.start}:{span.stop} "
        f"({pluralize_unit(unit)}); got {requested.start}:{stop}"
    )


def _check_widths(variables: Sequence[Variable]) -> None:
    widest = max(variables, key=lambda variable: variable.width)
    if widest.width > MAX_WIDTH:
        raise ValueError(
            f"{escape_unprintable(widest.path)} is {widest.width:,} bits wide, and the limit is "
            f"{MAX_WIDTH:,}; exclude it with `signals`"
        )


def _infer_variable_type(variable: Variable, history: SignalHistory, file_name: str) -> Variable:
    """Return ``variable`` with the type of its values, which can differ from the declared type."""
    values = history.values
    if not history.is_bits:
        return replace(variable, width=0, signed=False, is_analog=values.dtype == float)
    values_to_measure = values.tolist() if values.dtype == object else [int(values.max(initial=0))]
    value_width = max(
        (
            len(value) if isinstance(value, str) else value.bit_length()
            for value in values_to_measure
        ),
        default=0,
    )
    if not variable.width:
        return replace(variable, width=max(1, value_width), is_analog=False)
    if value_width > variable.width:
        raise ValueError(
            f"{file_name} assigns a value of {value_width:,} bits to "
            f"{escape_unprintable(variable.path)}, "
            f"whose declared width is {variable.width:,}"
        )
    return variable
