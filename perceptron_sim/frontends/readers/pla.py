"""Reader for Espresso's PLA format, for two-valued logic."""

import logging
import re
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from ...data.cell_parsing import format_list, quote_text
from ...support.text_formatting import format_count
from .blif import iter_statements
from .cube_table import CubeRow, CubeTable
from .source_netlist import MAX_SIGNALS, LineError, check_port_count

log = logging.getLogger(__name__)

_KEYWORDS = (".i", ".o", ".ilb", ".ob", ".p", ".type", ".phase", ".pair", ".model", ".name")
_COUNT_KEYWORD = {".ilb": ".i", ".ob": ".o"}
_TYPES = ("f", "fd", "fr", "fdr", "r", "dr")
_ROW_TEXT = re.compile(r"[-~0-4xX]+")
_INPUT_SYNONYMS = str.maketrans("2xX", "---")
_OUTPUT_SYNONYMS = str.maketrans("42xX3", "1---~")
_COMPLEMENT = str.maketrans("01", "10")


class _Directive(NamedTuple):
    line: int
    arguments: list[str]


type _Directives = dict[str, _Directive]


def read_pla(text: str) -> CubeTable:
    """Parse the PLA file ``text``.

    ``.type`` selects the sets that the rows list: the on-set (f), the don't-care set (d) and the
    off-set (r). As in Espresso's reader, a 0 in ``.phase`` swaps an output's on-set and off-set.
    """
    directives, row_lines = _split_sections(text)
    if ".i" not in directives or ".o" not in directives:
        raise ValueError("a PLA must declare its numbers of inputs and outputs, as in .i 3, .o 2")
    inputs, outputs = _parse_port_names(directives, ".ilb"), _parse_port_names(directives, ".ob")
    pla_type = _parse_type(directives)
    phase = _parse_phase(directives, outputs)

    value_meanings = str.maketrans(
        {
            "1": "1" if "f" in pla_type else "~",
            "0": "0" if "r" in pla_type else "~",
            "-": "x" if "d" in pla_type else "~",
        }
    )
    rows = [
        row._replace(outputs=_apply_phase(row.outputs.translate(value_meanings), phase))
        for row in _parse_rows(row_lines, len(inputs), len(outputs))
    ]
    if ".p" in directives and (declared := _parse_count(directives, ".p")) != len(rows):
        log.warning(
            f"Line {directives['.p'].line}: .p declares {format_count(declared, 'row')}, but the "
            f"file has {len(rows):,}. Espresso ignores .p too; check that the file is complete."
        )
    default = {"r": "1", "dr": "1", "fr": "x", "fdr": "x"}.get(pla_type, "0")
    return CubeTable(inputs, outputs, rows, _apply_phase(default * len(outputs), phase))


def _split_sections(text: str) -> tuple[_Directives, list[tuple[int, str]]]:
    """Return the directives by keyword, and the number and symbols of each line of rows."""
    directives: _Directives = {}
    row_lines: list[tuple[int, str]] = []
    keyword = ""
    for (line, *_), words in iter_statements(text):
        symbols = "".join(words).replace("|", "")
        if words[0] in (".e", ".end"):
            break
        if words[0].startswith("."):
            keyword = words[0]
            if keyword in directives:
                raise LineError(line, f"{keyword} is given twice")
            if keyword not in _KEYWORDS:
                problem = f"cannot read {quote_text(keyword)}; only two-valued logic is supported"
                raise LineError(line, problem)
            directives[keyword] = _Directive(line, words[1:])
        elif _ROW_TEXT.fullmatch(symbols):
            row_lines.append((line, symbols))
            keyword = ""
        elif _is_name_list_incomplete(directives, keyword) and not symbols[:1].isdigit():
            directives[keyword].arguments.extend(words)
        elif symbols and (directives or row_lines):  # Espresso skips a title above the directives.
            row_lines.append((line, symbols))
        if len(row_lines) > MAX_SIGNALS:
            raise LineError(line, f"the table passes the limit of {MAX_SIGNALS:,} rows")
    return directives, row_lines


def _is_name_list_incomplete(directives: _Directives, keyword: str) -> bool:
    """Whether ``keyword`` starts a list of names that may continue on the next line."""
    count_keyword = _COUNT_KEYWORD.get(keyword, "")
    if count_keyword not in directives:
        return False
    return len(directives[keyword].arguments) < _parse_count(directives, count_keyword)


def _parse_rows(
    row_lines: list[tuple[int, str]], input_count: int, output_count: int
) -> Iterator[CubeRow]:
    """Yield the rows. A row may span several lines, but must end at the end of one."""
    row_length = input_count + output_count
    pending, first_line, first_wrapped_line = "", 0, None

    def create_row_error(line: int, symbols: str) -> LineError:
        problem = f"a row needs a 0, 1 or - for {input_count} inputs and {output_count} outputs"
        return LineError(line, f"{problem}, not {quote_text(symbols)}")

    for line, symbols in row_lines:
        if not _ROW_TEXT.fullmatch(symbols):
            raise create_row_error(line, symbols)
        if not pending:
            first_line = line
        elif len(pending) + len(symbols) > row_length:
            raise create_row_error(first_line, pending)
        pending += symbols
        if len(pending) < row_length:
            first_wrapped_line = first_wrapped_line or line
            continue
        cube = pending[:input_count].translate(_INPUT_SYNONYMS)
        if len(pending) > row_length or cube.strip("01-"):
            raise create_row_error(first_line, pending)
        yield CubeRow(first_line, cube, pending[input_count:].translate(_OUTPUT_SYNONYMS))
        pending = ""
    if pending:
        raise create_row_error(first_line, pending)
    if first_wrapped_line:
        log.info(f"Joining rows that span several lines, the first on line {first_wrapped_line}.")


def _parse_count(directives: _Directives, keyword: str) -> int:
    line, arguments = directives[keyword]
    if not re.fullmatch("[0-9]{1,12}", " ".join(arguments)):
        raise LineError(line, f"{keyword} needs one whole number")
    return int(arguments[0])


def _parse_type(directives: _Directives) -> str:
    if ".type" not in directives:
        return "fd"
    line, arguments = directives[".type"]
    if (pla_type := " ".join(arguments)) not in _TYPES:
        raise LineError(
            line, f".type must be one of {', '.join(_TYPES)}; got {quote_text(pla_type)}"
        )
    return pla_type


def _parse_phase(directives: _Directives, outputs: list[str]) -> str | None:
    if ".phase" not in directives:
        return None
    line, arguments = directives[".phase"]
    phase = "".join(arguments)
    if len(phase) != len(outputs) or phase.strip("01"):
        problem = f".phase needs a 0 or 1 for each of {format_count(len(outputs), 'output')}"
        raise LineError(line, f"{problem}; got {quote_text(phase)}")
    if inverted := list(compress(outputs, (bit == "0" for bit in phase))):
        log.warning(
            f"Line {line}: .phase inverts {format_list(inverted)}, as it does in Espresso. "
            "Remove that line for the outputs as the rows list them."
        )
    return phase


def _apply_phase(values: str, phase: str | None) -> str:
    """Complement the output ``values`` whose bit in ``phase`` is 0."""
    if phase is None:
        return values
    pairs = zip(values, phase, strict=True)
    return "".join(value.translate(_COMPLEMENT) if bit == "0" else value for value, bit in pairs)


def _parse_port_names(directives: _Directives, keyword: str) -> list[str]:
    """Return the names that ``.ilb`` or ``.ob`` lists, with numbered names for the other ports."""
    count_keyword = _COUNT_KEYWORD[keyword]
    count, count_line = _parse_count(directives, count_keyword), directives[count_keyword].line
    check_port_count(count, count_line)
    if not count:
        raise LineError(count_line, f"{count_keyword} must be at least 1")
    prefix = "x" if keyword == ".ilb" else "y"
    default_names = [f"{prefix}{number}" for number in range(1, count + 1)]
    if keyword not in directives:
        return ["y"] if default_names == ["y1"] else default_names

    line, names = directives[keyword]
    if len(names) > count or len(set(names)) < len(names):
        raise LineError(line, f"{keyword} needs {count:,} different names")
    if len(names) == count:
        return names
    listed, added = set(names), []
    for name in default_names[len(names) :]:
        while name in listed:
            name += "_"
        added.append(name)
    log.warning(
        f"Line {line}: {keyword} names {len(names):,} of {count:,} ports. "
        f"The rest are called {format_list(added, 3)}."
    )
    return [*names, *added]
