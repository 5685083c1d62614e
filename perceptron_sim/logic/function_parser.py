"""Parsing of gate names, truth tables, minterm lists and expressions."""

import difflib
import re

from ..model.input_vectors import MAX_TABLE_INPUTS
from .aig import Aig
from .boolean_expressions import build_truth_table, parse_expression
from .minterms import is_minterm_list, parse_minterms
from .truth_tables import NAMED_FUNCTIONS, TruthTable

_TABLE_PREFIX = "table:"
_SINGLE_OPERAND = re.compile(r"\w\d*|true|false")


def parse_function(text: str) -> TruthTable:
    """Parse a Boolean function of at most 16 inputs into a truth table.

    Parameters
    ----------
    text
        A case-insensitive gate name, ``table:0110``, ``Σm(1, 2)``, or an expression.

    Raises
    ------
    ValueError
        If ``text`` is malformed or ambiguous, or has too many inputs.
    """
    function = parse_logic(text)
    if not isinstance(function, TruthTable):
        raise ValueError(
            f"this function has {len(function.inputs):,} inputs, past a truth table's limit of "
            f"{MAX_TABLE_INPUTS} inputs"
        )
    return function


def parse_logic(text: str) -> TruthTable | Aig:
    """Parse ``text`` like :func:`parse_function`, but return an AIG above ``MAX_TABLE_INPUTS``."""
    word = text.strip().lower()
    if word in NAMED_FUNCTIONS:
        return NAMED_FUNCTIONS[word]
    if word.startswith(_TABLE_PREFIX):
        return _parse_table(text.strip()[len(_TABLE_PREFIX) :])
    if is_minterm_list(text):
        return parse_minterms(text)
    if len(word) > 1 and not word.strip("01"):
        raise ValueError(
            f"write {_TABLE_PREFIX} in front of a truth table's outputs, as in {_TABLE_PREFIX}0110"
        )
    # A single word is more likely a mistyped gate name than the identity function.
    if word.isidentifier() and not _SINGLE_OPERAND.fullmatch(word):
        suggestions = difflib.get_close_matches(word, NAMED_FUNCTIONS, n=1)
        raise ValueError(
            f"unknown gate {text.strip()[:40]!r}; "
            + (f"did you mean {suggestions[0]}? Give " if suggestions else "give ")
            + f"one of {', '.join(NAMED_FUNCTIONS)}, a table ({_TABLE_PREFIX}0110) "
            + 'or an expression ("a & ~b")'
        )
    logic = parse_expression(text)
    return logic if len(logic.inputs) > MAX_TABLE_INPUTS else build_truth_table(logic)


def _parse_table(outputs: str) -> TruthTable:
    row_count, max_rows = len(outputs), 1 << MAX_TABLE_INPUTS
    if invalid := re.search("[^01xX-]", outputs):
        raise ValueError(
            f"a table holds only 0, 1 and x or - for a don't-care, "
            f"but output {invalid.start() + 1:,} is {invalid[0]!r}"
        )
    if row_count > max_rows:
        raise ValueError(
            f"a table of {row_count:,} outputs is past the limit of {MAX_TABLE_INPUTS} inputs "
            f"({max_rows:,} outputs)"
        )
    if row_count < 2 or row_count.bit_count() != 1:
        raise ValueError(
            f"a table's length must be a power of two from 2 to {max_rows:,} "
            f"(1 to {MAX_TABLE_INPUTS} inputs), not {row_count:,}; give one output for each row"
        )
    return TruthTable.from_outputs(outputs.lower().replace("-", "x"))
