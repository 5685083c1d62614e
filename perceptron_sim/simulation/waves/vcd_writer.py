"""A streaming writer for value change dumps (IEEE 1364, clause 18)."""

import json
import re
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from .trace_variables import PERIOD_NS, Variable, find_change_indices

WRITER_NAME = "perceptron-sim"
_BLOCK_CYCLES = 8192  # cycles formatted at once, which bounds memory use
_MAX_NAME_LENGTH = 64


def list_declared_variables(variables: Sequence[Variable]) -> list[Variable]:
    """Return the clock, ``variables`` and their aliases, with sanitized and unique names."""
    aliases = [
        replace(variable, scope=(*variable.scope, "named"), name=variable.alias)
        for variable in variables
        if variable.alias
    ]
    variable_by_path: dict[str, Variable] = {}
    for variable in (Variable(variables[0].scope[:1], "clk", 1), *variables, *aliases):
        scope, name = (
            tuple(map(_sanitize_identifier, variable.scope)),
            _sanitize_identifier(variable.name),
        )
        renamed, suffix = replace(variable, scope=scope, name=name), 1
        while renamed.path in variable_by_path:
            suffix += 1
            renamed = replace(renamed, name=f"{name}_{suffix}")
        variable_by_path[renamed.path] = renamed
    return list(variable_by_path.values())


class VcdWriter:
    """A trace sink that streams to ``file``. Cycle ``c`` starts with a rising edge at ``10c`` ns.

    Signed variables are declared as ``integer``, the only way in which a VCD can record a sign.
    """

    def __init__(self, file: BinaryIO, variables: Sequence[Variable]) -> None:
        self._file = file
        self._variables = list(variables)
        self._clock_code, *self._codes = codes = [
            _make_identifier_code(index) for index in range(len(variables) + 1)
        ]
        self._last_values: list[np.ndarray | None] = [None] * len(variables)
        self._stop_cycle: int | None = None
        # Short batches are buffered, to amortize the per-column overhead of formatting.
        self._pending_batches: list[list[np.ndarray]] = []
        self._pending_cycles = range(0)
        file.write(_format_header(list_declared_variables(variables), codes).encode())

    def write(self, first_cycle: int, columns: Sequence[np.ndarray]) -> None:
        """Append one value per cycle for each variable, starting at ``first_cycle``."""
        for start in range(0, len(columns[0]), _BLOCK_CYCLES):
            self._pending_batches.append(
                [column[start : start + _BLOCK_CYCLES].copy() for column in columns]
            )
            stop = first_cycle + start + len(self._pending_batches[-1][0])
            self._pending_cycles = range(
                self._pending_cycles.start if self._pending_cycles else first_cycle + start, stop
            )
            if len(self._pending_cycles) >= _BLOCK_CYCLES:
                self._flush()

    def close(self) -> None:
        """Flush the pending cycles and write the final timestamp. The file stays open."""
        if self._pending_batches:
            self._flush()
        if self._stop_cycle is not None:
            self._file.write(f"#{self._stop_cycle * PERIOD_NS}\n".encode())

    def _flush(self) -> None:
        columns = [np.concatenate(parts) for parts in zip(*self._pending_batches, strict=True)]
        self._file.write(self._format_cycles(self._pending_cycles.start, columns).encode())
        self._pending_batches, self._pending_cycles = [], range(0)

    def _format_cycles(self, first_cycle: int, columns: Sequence[np.ndarray]) -> str:
        cycle_count = len(columns[0])
        lines = np.empty((cycle_count, len(columns) + 2), dtype=object)
        is_present = np.zeros(lines.shape, dtype=bool)
        for index, column in enumerate(columns):
            indices = find_change_indices(column, self._last_values[index])
            self._last_values[index] = column[-1:].copy()
            lines[indices, index + 1] = _format_changes(
                self._variables[index], self._codes[index], column[indices]
            )
            is_present[indices, index + 1] = True

        edge_times = range(
            first_cycle * PERIOD_NS, (first_cycle + cycle_count) * PERIOD_NS, PERIOD_NS
        )
        lines[:, 0] = [f"#{time}\n1{self._clock_code}\n" for time in edge_times]
        lines[:, -1] = [f"#{time + PERIOD_NS // 2}\n0{self._clock_code}\n" for time in edge_times]
        is_present[:, 0] = is_present[:, -1] = True
        if self._stop_cycle is None:
            lines[0, 0] = f"#{edge_times[0]}\n$dumpvars\n1{self._clock_code}\n"
            lines[0, -1] = "$end\n" + lines[0, -1]
        self._stop_cycle = first_cycle + cycle_count
        return "".join(lines[is_present].tolist())


def _format_changes(variable: Variable, code: str, values: np.ndarray) -> np.ndarray:
    """Return the value change line for each of ``values``, formatting each distinct value once."""
    unique_values, inverse_indices = np.unique(values, return_inverse=True)
    if variable.width == 0:
        # Adding 0 turns −0.0 into 0.0, so that the output is independent of the batching.
        lines = [f"r{value!r} {code}\n" for value in (unique_values + 0.0).tolist()]
    elif variable.width == 1:
        lines = [f"{value & 1}{code}\n" for value in unique_values.tolist()]
    else:
        mask = (1 << variable.width) - 1
        lines = [f"b{value & mask:b} {code}\n" for value in unique_values.tolist()]
    return np.array(lines, dtype=object)[inverse_indices]


def _format_header(variables: Sequence[Variable], codes: Sequence[str]) -> str:
    # An alias shares its variable's code, so it adds nothing to the body of the file.
    aliased = [
        (variable, code) for variable, code in zip(variables, codes, strict=False) if variable.alias
    ]
    codes = [*codes, *(code for _, code in aliased)]

    def format_scope(scope: tuple[str, ...]) -> list[str]:
        lines = [
            _format_declaration(variable, code)
            for variable, code in zip(variables, codes, strict=True)
            if variable.scope == scope
        ]
        nested_scopes = (
            variable.scope[: len(scope) + 1]
            for variable in variables
            if variable.scope[: len(scope)] == scope
        )
        for child_scope in dict.fromkeys(nested_scopes):
            if child_scope != scope:
                lines += [
                    f"$scope module {child_scope[-1]} $end",
                    *format_scope(child_scope),
                    "$upscope $end",
                ]
        return lines

    preamble = [f"$version {WRITER_NAME} $end", "$timescale 1 ns $end"]
    preamble += [
        f"$comment {variable.path} is {_quote_comment_text(variable.alias)} $end"
        for variable, _ in aliased
    ]
    return "\n".join([*preamble, *format_scope(()), "$enddefinitions $end\n"])


def _format_declaration(variable: Variable, code: str) -> str:
    if variable.width == 0:
        return f"$var real 64 {code} {variable.name} $end"
    var_type = "integer" if variable.signed else "wire"
    bit_range = f" [{variable.width - 1}:0]" if variable.width > 1 else ""
    return f"$var {var_type} {variable.width} {code} {variable.name}{bit_range} $end"


def _sanitize_identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name[:_MAX_NAME_LENGTH], flags=re.ASCII) or "_"


def _quote_comment_text(text: str) -> str:
    """Return ``text`` as a JSON string with "$" escaped, so that it cannot end a ``$comment``."""
    return json.dumps(text).replace("$", "\\u0024")


def _make_identifier_code(index: int) -> str:
    """Return a code of letters only, which no parser can confuse with a timestamp or keyword."""
    quotient, remainder = divmod(index, len(string.ascii_letters))
    return string.ascii_letters[remainder] + (
        _make_identifier_code(quotient - 1) if quotient else ""
    )
