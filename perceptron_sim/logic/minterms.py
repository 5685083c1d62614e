"""Parsing of minterm and maxterm lists: ``Σm(1, 2, 7) + d(0)`` or ``ΠM(3, 4)``."""

import re
from collections.abc import Sequence

from ..model.input_vectors import MAX_TABLE_INPUTS
from .expression_syntax import create_syntax_error
from .truth_tables import TruthTable

_SIGN = r"(?:[Σ∑Π∏π]|(?i:sum|sigma|prod|product|pi))"
_OPENING = rf"\s*+(?:{_SIGN}[\s_]*+[mM]?|[mM])\s*+\("
_START = re.compile(rf"{_OPENING}\s*[0-9)]")
_ROWS = re.compile(rf"({_OPENING})([^()]*)\)")
_DONT_CARES = re.compile(rf"\s*+[+,*·.]?\s*+{_SIGN}?[\s_]*+(?i:dc|d|x)\s*\(([^()]*)\)")
_ITEM = re.compile(r"\s*([0-9]{1,9})(?:\s*[-–]\s*([0-9]{1,9}))?\s*(?:,|$|(?<=\s))")


def is_minterm_list(text: str, start: int = 0) -> bool:
    """Return whether a minterm or maxterm list begins at offset ``start`` of ``text``."""
    return bool(_START.match(text, start))


def parse_minterms(text: str, start: int = 0, names: Sequence[str] = ()) -> TruthTable:
    """Parse the list in ``text[start:]`` into a truth table over the inputs ``names``.

    If ``names`` is empty, the table has the fewest inputs that contain every listed row.
    """
    rows_match = _ROWS.match(text, start)
    if not rows_match:
        raise create_syntax_error(
            text, text.index("(", start), "this list of rows needs one closing )"
        )
    dont_cares_match = _DONT_CARES.match(text, rows_match.end())
    if rest := text[(dont_cares_match or rows_match).end() :].strip():
        offset = text.rindex(rest)
        raise create_syntax_error(
            text, offset, "only don't-cares, such as + d(0, 3), can follow a list of rows"
        )
    if len(names) > MAX_TABLE_INPUTS:
        raise ValueError(f"a list of rows takes up to {MAX_TABLE_INPUTS} inputs, not {len(names)}")

    max_inputs = len(names) or MAX_TABLE_INPUTS
    rows = _parse_row_indices(text, *rows_match.span(2), max_inputs)
    dont_cares = (
        _parse_row_indices(text, *dont_cares_match.span(1), max_inputs)
        if dont_cares_match
        else set()
    )
    if overlap := rows & dont_cares:
        raise ValueError(f"row {min(overlap)} is listed both with a value and as a don't-care")
    input_count = len(names) or max({1, *rows, *dont_cares}).bit_length()
    opening = rows_match[1].strip()
    is_maxterm_list = opening[0] in "Π∏πpPM"
    listed_output, default_output = "01" if is_maxterm_list else "10"
    outputs = "".join(
        listed_output if row in rows else "x" if row in dont_cares else default_output
        for row in range(1 << input_count)
    )
    return TruthTable(tuple(names), outputs) if names else TruthTable.from_outputs(outputs)


def _parse_row_indices(text: str, offset: int, end: int, input_count: int) -> set[int]:
    rows = bytearray(1 << input_count)
    end = offset + len(text[offset:end].rstrip())
    while offset < end:
        item = _ITEM.match(text, offset, end)
        if not item:
            raise create_syntax_error(
                text, offset, "expected a row's number, or a range such as 10-15,"
            )
        first, last = sorted((int(item[1]), int(item[2] or item[1])))
        if last >= len(rows):
            problem = f"{input_count} inputs have only the rows 0 to {len(rows) - 1:,}"
            raise create_syntax_error(text, item.start(1), problem)
        rows[first : last + 1] = b"\1" * (last + 1 - first)
        offset = item.end()
    return {row for row, listed in enumerate(rows) if listed}
