"""Text formatting shared by messages, comments and tables."""

import re
import shlex
from collections.abc import Container

ASCII_REPLACEMENTS = {
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "−": "-",
    "±": "+/-",
    "×": "x",
    "·": "*",
    "…": "...",
    "→": "->",
    "η": "eta",
    "θ": "theta",
}


def replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    """Handle an encoding ``error``: write ``≤`` as ``<=``, and other characters as escapes."""
    assert isinstance(error, UnicodeEncodeError)
    replacement = error.object[error.start : error.end].translate(str.maketrans(ASCII_REPLACEMENTS))
    return replacement.encode("ascii", "backslashreplace").decode(), error.end


def escape_unprintable(text: str) -> str:
    """Return ``text`` on one line, with control characters replaced by escape sequences."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in text
    )


def replace_keywords_with_flags(message: str, options: Container[str]) -> str:
    """Rewrite each of ``options`` that ``message`` names in backticks as a command-line flag.

    `input_bits` becomes --input-bits, and `input_bits=8` becomes --input-bits 8.
    """

    def format_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-") + match[2].replace("=", " ", 1)
        return flag if match[1] in options else match[0]

    # A shell-quoted value may contain a backtick.
    return re.sub(r"""`(\w+)(|=(?:"'"|'[^']*'|[^`])*+)`""", format_flag, message)


def format_option_value(option: str, value: str) -> str:
    """Format ``option=value`` for a message, with the user's ``value`` quoted for a shell."""
    return f"`{option}={escape_unprintable(shlex.quote(value))}`"


def format_count(count: int, noun: str) -> str:
    """Format ``count`` with ``noun`` in the singular or plural: ``1 row``, ``1,000 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_weight_label(factors: tuple[int, ...]) -> str:
    """Return the label for the zero-based ``factors``: ``w3`` for (2,), and ``w1,2`` for (0, 1)."""
    return "w" + ",".join(str(index + 1) for index in factors)
