"""Parsing of a cell's text as a number, name or missing value, and quoting for messages."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

MISSING_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "?"})
BOOLEAN_VALUES = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.I | re.A)
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", re.A)
_MAX_NUMBER_LENGTH = 400


def strip_quotes(text: str) -> str:
    """Remove the whitespace and double quotes around ``text``."""
    text = text.strip().strip("\0\ufeff\u200b")
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def normalize_name(text: str) -> str:
    """Return the key that equivalent spellings share: ``OK`` and ``ok.``, ``+1`` and ``1.0``."""
    value = parse_number(text)
    if value is not None and abs(value) < 2**53:
        return format_number(value)
    folded = " ".join(unicodedata.normalize("NFKC", strip_quotes(text)).casefold().split())
    return folded.rstrip(".") or folded


def is_missing(text: str) -> bool:
    """Whether ``text`` is a missing-value marker, such as ``NA`` or an empty cell."""
    return strip_quotes(text).lower() in MISSING_MARKERS


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """Return the number in ``text``, or None if it is not a number.

    The ``decimal`` mark disambiguates ``1,234`` and ``1.234``. If it is None, ``1.234`` has a
    decimal point and ``1,234`` is not parsed.
    """
    if len(text := strip_quotes(text)) > _MAX_NUMBER_LENGTH:
        return None
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    plain, grouped = _PLAIN_NUMBER.fullmatch(text), _GROUPED_NUMBER.fullmatch(text)
    if plain and grouped and decimal is None:
        return float(text) if grouped[1] == "." else None
    if grouped and not (plain and grouped[1] == decimal):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return float(text.replace(",", ".")) if plain else None


def format_number(value: float) -> str:
    """Return the shortest text that round-trips to ``value``."""
    return repr(float(value) + 0.0).removesuffix(".0")


def quote_text(text: str) -> str:
    """Quote ``text`` for a message, truncated and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def create_infinity_error(location: str, column: str) -> ValueError:
    return ValueError(
        f"{location}, column {quote_text(column)}: "
        "the value is infinite; correct it, or mark it as missing with NaN"
    )


def format_list(texts: Iterable[str], max_count: int = 12) -> str:
    """Quote and join the first ``max_count`` of ``texts``, with an ellipsis if there are more."""
    items = [quote_text(text) for text in islice(texts, max_count + 1)]
    if len(items) > max_count:
        items[-1] = "…"
    return ", ".join(items)
